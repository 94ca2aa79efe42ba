"""Functions for workers to run. Each takes its session's value first."""

import os
import time


def occupy(folder, name, megabytes):
    """Leave a mark, and hold some memory until the folder holds `go`."""
    (folder / f"{name}.{os.getpid()}.started").touch()
    held = [b"x" * 2**20 + bytes([n % 256]) for n in range(megabytes)]
    while not (folder / "go").exists():
        time.sleep(0.02)
    return name if len(held) == megabytes else None
