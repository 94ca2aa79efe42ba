"""The process that `launcher` forks commands from. It has one thread, which makes forking safe."""

import atexit
import gc
import json
import multiprocessing.util
import os
import runpy
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from fcntl import F_DUPFD, fcntl
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType

from tests.forking.launcher import REPORTS, message_channel, send_command
from tests.forking.slow_fits import sleep_after_patient_epochs
from tests.inspecting import cache_lookups

MODULES = (
    *("foldwise.cli.commands.server", "foldwise.api.app", "foldwise.web", "foldwise.jobs.tasks"),
    *("alembic.command", "sqlalchemy.dialects.sqlite", "matplotlib.backends.backend_agg", "optuna"),
    *("shap", "narwhals._pandas_like.namespace", "narwhals.stable.v2._namespace"),
    *("psycopg", "distributed", "distributed.cli.dask_worker", "distributed.cli.dask_scheduler"),
)
_spawn = multiprocessing.util.spawnv_passfds


def warm_up():
    """Do once what each server and each of its workers would do for itself."""
    import chardet
    from threadpoolctl import threadpool_limits

    from foldwise.jobs.compiling import compile_all
    from foldwise.reports.plots.canvas import render
    from foldwise.workers.warm_up import steps

    for name in MODULES:
        with suppress(ImportError):  # of an extra
            import_module(name)
    with threadpool_limits(1):  # OpenMP's threads would not survive a fork
        compile_all()
        for _, step in steps():
            step()
        chardet.detect("café".encode("cp1252"))
        render(lambda figure: figure.subplots().plot([0, 1]), "Fonts", "svg")


def receive(channel):
    """The next command, with its open files. Ends this process once no more can come."""
    message, descriptors, _, _ = socket.recv_fds(channel, 2**20, 64)
    if not message:
        os._exit(0)
    command = json.loads(message)
    return command, dict(zip(command["numbers"], descriptors, strict=True))


def fork_commands(channel):
    """Fork for each command that comes. Only the new process returns, with its command."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        command, files = receive(channel)
        if not os.fork():
            break
        for descriptor in files.values():
            os.close(descriptor)
    channel.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with Connection(files.pop(REPORTS)) as reports:
        if pid := os.fork():
            if command["own_group"]:
                os.setpgid(pid, pid)
            with suppress(BrokenPipeError):
                reports.send(pid)
                reports.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            os._exit(0)
    if command["own_group"]:  # in both processes, as either may run first
        os.setpgid(0, 0)
    return command, files


def run(command, files):
    """Become what `python ARGV` would be."""
    moved = {number: fcntl(each, F_DUPFD, max(files) + 1) for number, each in files.items()}
    for descriptor in files.values():
        os.close(descriptor)
    for number, descriptor in moved.items():
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(command["cwd"])
    os.environ.clear()
    os.environ.update(command["env"])
    tempfile.tempdir = None
    import_module("numpy.random").seed()
    first, *rest = command["argv"]
    if first != "-c" or "forkserver" not in rest[0]:
        keep_spares(3 if "worker" in rest else 1, files)
    try:
        if first == "-c":
            sys.argv, main = [first, *rest[1:]], ModuleType("__main__")
            sys.modules["__main__"] = main
            exec(rest[0], vars(main))
        else:
            sys.argv = [first, *rest]
            runpy.run_path(first, run_name="__main__")
        sys.exit()
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            exit_without_freeing(ending.code or 0)
        raise


def exit_without_freeing(code):
    """End as Python does, but for freeing every module, which would copy the template's memory."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def keep_spares(count, files):
    """Fork children now, before there are threads, to be the next that `multiprocessing` spawns.

    Those are a server's fork server, or the worker of a Dask nanny and its replacements.
    """
    spares = []
    for _ in range(count):
        ours, theirs = message_channel()
        if not (pid := os.fork()):
            for channel in [ours, *(channel for channel, _ in spares)]:
                channel.close()
            for number in files.keys() - {1, 2}:
                os.close(number)
            with theirs:
                received = receive(theirs)
            run(*received)
        theirs.close()
        spares.append((ours, pid))

    def spawn(python, args, descriptors):
        argv = [os.fsdecode(word) for word in args[args.index("-c") :]]
        if not spares or "resource_tracker" in argv[1]:
            return _spawn(python, args, descriptors)
        channel, pid = spares.pop()
        with channel:
            send_command(channel, argv, os.environ, Path.cwd(), {n: n for n in descriptors})
        return pid

    multiprocessing.util.spawnv_passfds = spawn


if __name__ == "__main__":
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    gc.disable()
    cache_lookups()
    warm_up()
    sleep_after_patient_epochs()
    gc.freeze()
    gc.enable()
    os.nice = lambda increment: 0  # or workers would starve beside the other test processes
    run(*fork_commands(requests))
