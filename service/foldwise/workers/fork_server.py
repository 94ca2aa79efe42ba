"""Starts the process that workers are forked from. This module imports no library itself."""

import multiprocessing.forkserver


def preload() -> None:
    """Start the fork server, which imports the libraries once for all workers.

    A replacement worker is then ready in milliseconds. Called early, this runs beside the
    server's own imports.
    """
    multiprocessing.forkserver.set_forkserver_preload(["foldwise.workers.preloaded"])
    multiprocessing.forkserver.ensure_running()
