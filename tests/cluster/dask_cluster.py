"""Real `dask scheduler` and `dask worker` processes on loopback, for tests and benchmarks."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.databases import free_port
from tests.forking import launcher
from tests.server import environment

DASK = str(Path(sys.executable).with_name("dask"))
ROOT = Path(__file__).parents[2]
LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


class Cluster:
    """Nothing runs until it is started, so the address can be given out before that."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.address = f"tcp://127.0.0.1:{self.port}"
        self.scheduler = None
        self.workers = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def scale(self, workers):
        """Have a scheduler, and this many workers."""
        self.scheduler = self.scheduler or self._start("scheduler", f"--port={self.port}")
        while len(self.workers) > workers:
            self.kill(self.workers[-1])
        while len(self.workers) < workers:
            self.start_worker()

    def start_worker(self, threads=1, first_on_path=(), fresh=False):
        """`first_on_path` are folders whose packages hide the installed ones.

        With those, or with `fresh`, it runs in a new interpreter and imports them for itself.
        """
        options = f"--nthreads={threads}", f"--local-directory={self.folder}"
        worker = self._start("worker", self.address, *options, path=first_on_path, fresh=fresh)
        self.workers.append(worker)
        return worker

    def kill(self, process):
        """End a process and all that it started, as if their machine had failed."""
        self.workers = [worker for worker in self.workers if worker is not process]
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def stop(self):
        for process in filter(None, [self.scheduler, *self.workers]):
            self.kill(process)
        self.scheduler = None

    def client(self):
        from distributed import Client

        return Client(self.address, set_as_default=False, timeout=120)

    def _start(self, *words, path=(), fresh=False):
        env = environment() | {"PYTHONPATH": os.pathsep.join(map(str, [*path, ROOT]))}
        fresh = fresh or bool(path)
        with (self.folder / "dask.log").open("a") as log:
            return launcher.start(
                [DASK, *words, *LOOPBACK], log, env, self.folder, fresh, own_group=True
            )


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
