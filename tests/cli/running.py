"""Running `foldwise`, as its own process or, where imports would dominate, in this one."""

import io
import json
import os
import signal
import subprocess
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from foldwise.cli import main
from tests.server import COMMAND, environment

KNN = ("--target", "target", "--estimator", "KNeighborsClassifier", "--cv", "3")
ENDLESS = (
    *("--target", "target", "--estimator", "RandomForestClassifier"),
    *("--param", "n_estimators=5000", "--cv", "leave_one_out"),
)


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def text(self):
        """The output of a command that succeeded."""
        assert self.code == 0, self.err
        return self.out

    @property
    def json(self):
        return json.loads(self.text)

    def error(self, code):
        """The one line of a command that failed with this code."""
        assert (self.code, self.out, self.err.count("\n")) == (code, "", 1), self
        return self.err


@contextmanager
def interruptible():
    """A shell's background jobs ignore SIGINT, and their children would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


@interruptible()
def start(*args, cwd=None, **settings):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [COMMAND, *map(str, args)]
    env = environment(**settings)
    return subprocess.Popen(command, env=env, cwd=cwd, text=True, start_new_session=True, **pipes)


def finish(process, typed=""):
    try:
        out, err = process.communicate(typed, timeout=180)
    finally:
        process.kill()
    return Ran(process.returncode, out, err)


def run(*args, **settings):
    return finish(start(*args, **settings))


def call(*args, **settings):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf_8", write_through=True) for _ in range(2))
    with (
        patch.dict(os.environ, environment(**settings), clear=True),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        code = main(list(map(str, args)))
    return Ran(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
