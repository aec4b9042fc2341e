"""Real `keynodes` processes."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.api import Api, eventually

KEYNODES = str(Path(sys.executable).with_name("keynodes"))


class Process:
    def __init__(self, command, environment, log_file):
        self._log_file = log_file
        with log_file.open("w") as log:
            self.popen = subprocess.Popen(
                command,
                env=environment,
                cwd=log_file.parent,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid = self.popen.pid

    @property
    def output(self):
        return self._log_file.read_text()

    def logged(self, message):
        """The log's entries whose message starts like this."""
        lines = self.output.split("\n")[:-1]
        entries = [json.loads(line) for line in lines if line.startswith('{"time"')]
        return [entry for entry in entries if entry["message"].startswith(message)]

    def children(self):
        return psutil.Process(self.pid).children()

    def stop(self):
        """SIGTERM, and the exit code."""
        self.popen.terminate()
        return self.popen.wait(30)

    def kill(self):
        """kill -9 of the process and all that it started."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()


class Server(Process):
    url: str
    api: Api

    def wait_until_ready(self, key=None):
        def announced():
            assert self.popen.poll() is None, self.output
            return re.search(r"ready at (http://[^\s\"]+)", self.output)

        self.url = eventually(announced)[1]
        self.api = Api(self.url, key)
        return self


class Deployment:
    """Processes on one store. Settings are named as in `Settings`: `lease_seconds=2`."""

    def __init__(self, folder, **settings):
        self.folder = folder
        self.settings = {"data_dir": folder / "data", **settings}
        self.variables = {}
        self.prefix = []
        self._processes = []

    def environment(self, **settings):
        given = (self.settings | settings).items()
        own = {f"KEYNODES_{name.upper()}": str(value) for name, value in given if value is not None}
        return os.environ | self.variables | own

    def start(self, *arguments, kind=Process, **settings):
        log_file = self.folder / f"process-{len(self._processes)}.log"
        command = list(map(str, [*self.prefix, KEYNODES, *arguments]))
        process = kind(command, self.environment(**settings), log_file)
        self._processes.append(process)
        return process

    def serve(self, *arguments, key=None, **settings):
        """`keynodes serve` on a free port, once it is ready. Its `api` sends `key`."""
        server = self.start("serve", "--port", 0, *arguments, kind=Server, **settings)
        return server.wait_until_ready(key)

    def worker(self, *arguments, **settings):
        return self.start("worker", *arguments, **settings)

    def serve_with_workers(self, count, **settings):
        """The server, and the process whose children are the workers: it, or a Celery worker."""
        if "broker_url" in self.settings:
            worker = self.worker("--workers", count, **settings)
            return self.serve(**settings), worker
        server = self.serve("--workers", count, **settings)
        return server, server

    def worker_of(self, job):
        """The process that last started this job."""
        starts = [entry for entry in self.logged("job started") if entry["job_id"] == job["id"]]
        return psutil.Process(max(starts, key=lambda entry: entry["attempt"])["pid"])

    def run(self, *arguments, **settings):
        """A command that ends by itself."""
        return subprocess.run(
            [KEYNODES, *map(str, arguments)],
            env=self.environment(**settings),
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def logged(self, message):
        return [entry for process in self._processes for entry in process.logged(message)]

    def close(self):
        for process in self._processes:
            process.kill()
            # pytest shows this if the test failed.
            print(f"--- {' '.join(process.popen.args[1:])}\n{process.output[-6000:]}")
