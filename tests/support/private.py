"""Servers of a test's own, which it may stop, freeze and wipe."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import redis
from sqlalchemy import make_url

from tests.support.api import eventually
from tests.support.backends import missing


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def program(name):
    # Debian keeps PostgreSQL's server programs off the PATH.
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders), "/usr/sbin"])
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


class TlsRedis:
    """Its certificate is signed by nobody, and is for 127.0.0.1 unless `address` says."""

    def __init__(self, folder, address="127.0.0.1"):
        port, key, self.certificate = (
            free_port(),
            folder / f"{address}.key",
            folder / f"{address}.pem",
        )
        make = [
            program("openssl"),
            "req",
            "-x509",
            "-nodes",
            "-newkey",
            "ed25519",
            "-subj",
            "/CN=x",
        ]
        make += [
            "-addext",
            f"subjectAltName=IP:{address}",
            "-keyout",
            key,
            "-out",
            self.certificate,
        ]
        subprocess.run(make, check=True, capture_output=True)
        self.url = f"rediss://127.0.0.1:{port}/0"
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", "0", "--save", ""]
        command += ["--tls-port", str(port), "--tls-auth-clients", "no"]
        command += ["--tls-key-file", key, "--tls-cert-file", self.certificate]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        eventually(lambda: is_listening(port))

    def close(self):
        self.process.kill()
        self.process.wait()


class PgBouncer:
    """In transaction mode, before the database at `url`. Successive statements change sessions."""

    def __init__(self, url):
        behind, port = make_url(url), free_port()
        self.url = behind.set(host="127.0.0.1", port=port).render_as_string(hide_password=False)
        self._folder = Path(tempfile.mkdtemp(prefix="keynodes-pgbouncer-"))
        password = f"password={behind.password}" if behind.password else ""
        (self._folder / "config.ini").write_text(
            f"[databases]\n* = host={behind.host} port={behind.port or 5432} "
            f"user={behind.username} {password}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
            "default_pool_size = 3\n"
        )
        self.process = subprocess.Popen(
            [program("pgbouncer"), "-q", "config.ini"], **_unprivileged(self._folder)
        )
        eventually(lambda: is_listening(port))

    def close(self):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self._folder)


def _unprivileged(folder):
    """Options for a program that does not run as root."""
    options = {"cwd": folder, "stdout": subprocess.DEVNULL}
    if os.geteuid() == 0:
        options["user"] = pwd.getpwnam("nobody").pw_uid
        shutil.chown(folder, "nobody")
    return options


class PrivatePostgres:
    def __init__(self):
        initdb, postgres, port = program("initdb"), program("postgres"), free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        self._folder = tempfile.mkdtemp(prefix="keynodes-postgres-")
        self._options = _unprivileged(self._folder)
        create = [initdb, "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*create, "--no-locale"], check=True, **self._options)
        self._command = [postgres, "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        self._command += ["-c", "fsync=off"]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL, **self._options)
        eventually(self._answers)

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        main = psutil.Process(self.process.pid)
        processes = [*main.children(), main]
        try:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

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
