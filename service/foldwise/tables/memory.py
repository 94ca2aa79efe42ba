"""The memory that reading a file takes: an estimate beforehand, and the choice of allocator."""

from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.parquet as pq

from foldwise.settings import MB
from foldwise.tables.parquet_input import PARQUET, unpacked_size
from foldwise.tables.unpack import GZIP, ZIP, ZIP_ERRORS

_TIMES_ITS_SIZE = 5
_FOR_ANY_FILE = 16 * MB
_ARROWS_OWN = pa.default_memory_pool()


def allocate_tightly(tightly: bool) -> None:
    """Choose between the C library's allocator and Arrow's own, which is the quicker.

    Arrow's holds up to 80 MB more than it hands out, which beside a file of short rows is much.
    Either is right for any work, so other threads may make the choice too.
    """
    pa.set_memory_pool(pa.system_memory_pool() if tightly else _ARROWS_OWN)


def memory_needed(path: Path) -> int:
    """About how many bytes an upload of this file adds at its peak."""
    size = path.stat().st_size
    # A damaged file is refused by its reader, which can say more.
    with suppress(pa.ArrowException, *ZIP_ERRORS), path.open("rb") as file:
        start = file.read(4)
        if start.startswith(GZIP):
            file.seek(-4, 2)
            size = max(size, int.from_bytes(file.read(4), "little"))
        elif start in ZIP:
            size = max(size, sum(part.file_size for part in ZipFile(file).infolist()))
        elif start == PARQUET:
            size = max(size, unpacked_size(pq.read_metadata(path)))
    return _FOR_ANY_FILE + _TIMES_ITS_SIZE * size
