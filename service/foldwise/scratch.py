"""Temporary files that do not outlive the process, even if it is killed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile


@contextmanager
def scratch_file() -> Iterator[Path]:
    """The path of an empty file, which any number of readers can open during the block.

    On Linux the file has no name in the temporary folder, so the system frees it with the process.
    """
    if not Path("/proc/self/fd").is_dir():
        with NamedTemporaryFile(prefix="foldwise-") as file:
            yield Path(file.name)
        return
    with TemporaryFile(prefix="foldwise-") as unnamed:
        yield Path(f"/proc/self/fd/{unnamed.fileno()}")
