"""The inside of a local worker process."""

import fcntl
import gc
import multiprocessing
import os
import pickle
import signal
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from foldwise.engine import fast_paths
from foldwise.workers.warm_up import warm_up


def serve(connection: Connection) -> None:
    """Answer calls until the server goes away."""
    settle()
    values: dict[int, Any] = {}
    with suppress(EOFError, ConnectionError):
        warm_up(connection, lambda: _answer(connection, values))
        while True:
            _answer(connection, values)


def settle() -> None:
    """Prepare a new process to work for the server."""
    end_with_server()
    _yield_to_server()
    fast_paths.log.disabled = True  # the server logs the failures that it is sent
    gc.freeze()


def _answer(connection: Connection, values: dict[int, Any]) -> None:
    verb, session, *call = connection.recv()
    if verb == "keep":
        values[session] = connection.recv()
    elif verb == "forget":
        del values[session]
    else:
        function, args = call
        try:
            result = function(values[session], *args)
            reply = pickle.dumps((result, None, fast_paths.take_failures()), protocol=5)
        except Exception as error:
            reply = pickle.dumps((None, _portable(error), fast_paths.take_failures()))
        connection.send_bytes(reply)


def _portable(error: Exception) -> Exception:
    """The error, with where it came from, in a form that the server can unpickle."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(frames)
    return error


def end_with_server() -> None:
    """Make this process end when its parent does, and not before."""
    server = multiprocessing.parent_process()
    assert server is not None
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group
    # On Linux the kernel now ends us when the pipe closes, even in native code that holds the GIL.
    fcntl.fcntl(server.sentinel, fcntl.F_SETOWN, os.getpid())
    if hasattr(fcntl, "F_SETSIG"):  # no other signal ends a process that is paused
        fcntl.fcntl(server.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(server.sentinel, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        server.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _yield_to_server() -> None:
    """Take one core, give way to requests, and be first to go when memory runs out."""
    os.environ["OMP_NUM_THREADS"] = "1"  # for libraries that load later
    threadpool_limits(1)
    os.nice(10)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
