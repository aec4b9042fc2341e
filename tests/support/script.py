"""Training that stalls or crashes on demand. A job picks its fate with its `seed`.

Only the training function is replaced. Whatever survives goes on to train a real model.
"""

import os
import resource
import signal
import sqlite3
import time
from pathlib import Path

from keynodes.errors import TrainingError
from keynodes.monitor import Event, Monitor, Point

# HELD finishes two rounds, starts a third, and stays there until it is released.
# PAUSES trains for real, but waits after its second round until it is released.
# DEAF never calls `check`. FREEZES does so once, while it holds SQLite's lock.
HELD, DEAF, BRIEF, SEGFAULT, KILLED, NO_MEMORY, BUG, DIVERGES, FREEZES, PAUSES = range(9001, 9011)

SECRET_CELL = "a-cell-of-the-table"
CHECKPOINT = b"\0\xff" * 1000


class Script:
    def __init__(self, folder):
        self.folder = folder

    def install(self, deployment):
        site = Path(__file__).parent / "site"
        paths = [site, site.parents[2], *filter(None, [os.environ.get("PYTHONPATH")])]
        deployment.variables |= {
            "PYTHONPATH": os.pathsep.join(map(str, paths)),
            "SCRIPT_FOLDER": str(self.folder),
            "OPENBLAS_NUM_THREADS": "1",
        }
        return deployment

    def release(self):
        (self.folder / "release").touch()

    @property
    def notes(self):
        """What held jobs have noted: `round 0`, `threads 2`, `stopped`."""
        file = self.folder / "notes"
        return file.read_text().splitlines() if file.exists() else []


def scripted(train, folder):
    def note(words):
        with (folder / "notes").open("a") as notes:
            notes.write(f"{words}\n")

    def hold(monitor, threads):
        saved = monitor.saved_rounds()
        assert list(saved) == [CHECKPOINT + bytes([index]) for index in range(len(saved))]
        for index in range(len(saved), 2):
            note(f"round {index}")
            monitor.point(_point(index))
            monitor.event(Event(kind="round", stage="full", epoch=index, detail=str(index)))
            monitor.save_round(index, CHECKPOINT + bytes([index]))
        monitor.point(_point(2))
        monitor.progress(0.5)
        share = None
        while not (folder / "release").exists():
            if share != (share := threads()):
                note(f"threads {share}")
            try:
                monitor.check()
            except Exception:
                note("stopped")
                raise
            time.sleep(0.02)
        monitor.point(_point(3))

    def wait_for_release():
        while not (folder / "release").exists():
            time.sleep(0.02)

    def pause_after_second_round(monitor):
        save_round = monitor.save_round

        def save_and_pause(index, checkpoint):
            save_round(index, checkpoint)
            if index == 1:
                wait_for_release()

        monitor.save_round = save_and_pause

    def scripted_train(table, options, *, monitor, threads, **rest):
        if options.seed == HELD:
            hold(monitor, threads)
            monitor = Monitor()
        elif options.seed == DEAF:
            monitor.progress(0.5)
            wait_for_release()
        elif options.seed == PAUSES:
            pause_after_second_round(monitor)
        elif options.seed == BRIEF:
            time.sleep(0.1)
        elif options.seed == SEGFAULT:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.kill(os.getpid(), signal.SIGSEGV)
        elif options.seed == KILLED:
            os.kill(os.getpid(), signal.SIGKILL)
        elif options.seed == NO_MEMORY:
            bytearray(2**60)
        elif options.seed == BUG:
            raise KeyError(SECRET_CELL)
        elif options.seed == DIVERGES:
            raise TrainingError("The network diverged.\0")
        elif options.seed == FREEZES and not (folder / "notes").exists():
            note("frozen")
            connection = sqlite3.connect(folder / "data" / "keynodes.db")
            connection.execute("BEGIN EXCLUSIVE")
            os.kill(os.getpid(), signal.SIGSTOP)
            signal.pause()
        return train(table, options, monitor=monitor, threads=threads, **rest)

    return scripted_train


def _point(epoch):
    return Point(
        stage="full",
        epoch=epoch,
        training_error=1,
        validation_error=1,
        learning_rate=0.1,
        momentum=0.9,
        hidden_nodes=4,
        skipped=0,
    )
