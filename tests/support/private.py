"""A PostgreSQL and a Redis of a test's own, which it may stop, freeze and wipe."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import redis

from tests.support.api import eventually
from tests.support.backends import missing


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def program(name):
    # Debian keeps PostgreSQL's server programs off the PATH.
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    return shutil.which(name, path=path) or missing(f"needs {name} on the PATH")


class PrivateRedis:
    def __init__(self, folder, password=None):
        port = free_port()
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{port}/0"
        self.client = redis.Redis.from_url(self.url)
        self._command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port)]
        self._command += ["--save", "", "--dir", str(folder), "--requirepass", password or ""]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def close(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False


class PrivatePostgres:
    def __init__(self):
        initdb, postgres, port = program("initdb"), program("postgres"), free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        self._folder = tempfile.mkdtemp(prefix="keynodes-postgres-")
        self._options = {"cwd": self._folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL does not run as root.
            self._options["user"] = pwd.getpwnam("nobody").pw_uid
            shutil.chown(self._folder, "nobody")
        create = [initdb, "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*create, "--no-locale"], check=True, **self._options)
        self._command = [postgres, "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        self._command += ["-c", "fsync=off"]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL, **self._options)
        eventually(self._answers)

    def crash(self):
        """An immediate shutdown: the next start recovers from the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def close(self):
        self.crash()
        shutil.rmtree(self._folder)

    def _answers(self):
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True
