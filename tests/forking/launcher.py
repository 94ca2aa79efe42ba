"""Starts Python commands by forking a template process that has already imported the libraries.

A new server spends six processor seconds on imports, and its workers more on warming up. A forked
one runs the same script with the same arguments, in a real process that can be signalled.
"""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from multiprocessing.connection import Pipe
from pathlib import Path

ROOT = Path(__file__).parents[2]

CAN_FORK = sys.platform == "linux"
REPORTS = -1  # stands for the pipe on which a command's parent reports

_templates = []


def start(command, log, env, cwd, fresh=False, own_group=False):
    """Run a console script with its output going to the file `log`.

    It gets a new interpreter if `fresh` is set, outside `forking`, or on a system but Linux.
    """
    if fresh or not _templates or not CAN_FORK:
        streams, group = {"stdout": log, "stderr": log}, 0 if own_group else None
        return subprocess.Popen(command, env=env, cwd=cwd, process_group=group, **streams)
    reports, theirs = Pipe(duplex=False)
    with theirs:
        files = {1: log.fileno(), 2: log.fileno(), REPORTS: theirs.fileno()}
        send_command(_templates[-1].channel(), command, env, cwd, files, own_group)
    return ForkedProcess(command, reports)


@contextmanager
def forking():
    """Let `start` fork. The template is started on first use, and ends with the block."""
    _templates.append(template := _Template())
    try:
        yield
    finally:
        _templates.remove(template)
        template.close()


def send_command(channel, argv, env, cwd, files, own_group=False):
    """`files` maps the descriptors that the command will have to this process's."""
    command = {"argv": argv, "env": dict(env), "cwd": str(cwd)}
    command |= {"numbers": list(files), "own_group": own_group}
    socket.send_fds(channel, [json.dumps(command).encode()], list(files.values()))


def message_channel():
    """Two connected sockets that keep messages apart, and notice when the other end closes."""
    return socket.socketpair(type=socket.SOCK_SEQPACKET)


class _Template:
    """The handle on `tests.forking.template`."""

    def __init__(self):
        self._process = None
        self._environment = dict(os.environ)

    def channel(self):
        if not self._process:
            self._channel, theirs = message_channel()
            with theirs:
                command = [sys.executable, "-m", "tests.forking.template"]
                self._process = subprocess.Popen(
                    command, stdin=theirs, cwd=ROOT, env=self._environment
                )
        return self._channel

    def close(self):
        if self._process:
            self._channel.close()
            self._process.wait()


class ForkedProcess:
    """What tests use of `subprocess.Popen`. The process's parent reports its id, then its end."""

    def __init__(self, command, reports):
        self.args, self._reports, self.returncode = command, reports, None
        self.pid = reports.recv()

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            if not self._reports.poll(timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._reports:
                self.returncode = self._reports.recv()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)
