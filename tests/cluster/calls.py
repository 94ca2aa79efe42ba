"""Functions for workers to run. Each takes its session's value first."""

import os
import signal
import time
from pathlib import Path

from threadpoolctl import threadpool_info

from foldwise.engine.fast_paths import with_fallback


class Counted:
    """A value that adds a line to a file whenever a process unpickles it."""

    def __init__(self, path):
        self.path = path

    def __setstate__(self, state):
        vars(self).update(state)
        with self.path.open("a") as file:
            print(os.getpid(), file=file)


def add(value, number):
    return value + number


def pid(value):
    return os.getpid()


def threads(value):
    return {library["num_threads"] for library in threadpool_info()}


def variable(value, name):
    return os.environ.get(name)


def fail(value, error):
    raise error


def fail_in_a_fast_path(path):
    return with_fallback(path, lambda: 1 / 0, lambda: "stock")


def crash(value):
    os.kill(os.getpid(), signal.SIGKILL)


def hold(folder, name):
    """Write this process's id to a file, and return once the folder holds `go`."""
    Path(folder, f"{name}.partial").write_text(str(os.getpid()))
    Path(folder, f"{name}.partial").rename(Path(folder, f"{name}.pid"))
    while not Path(folder, "go").exists():
        time.sleep(0.02)
    return name
