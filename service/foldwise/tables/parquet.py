"""Typed frames as Parquet bytes, which is how datasets are stored."""

import io
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from foldwise.tables.frames import to_arrow, to_pandas

ParquetData = bytes | io.RawIOBase

_GROUP_ROWS = (4096, 65_536)
_GROUP_CELLS = 4_000_000


def to_parquet(frame: pd.DataFrame) -> bytes:
    """The compact columns of a large upload are widened a group of rows at a time."""
    names = [str(name) for name in frame.columns]
    table = pa.table([to_arrow(column) for _, column in frame.items()], names=names)
    # Measurements seldom repeat, so a dictionary of them is built only to be thrown away.
    repeating = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
    schema = pa.schema(field.with_type(_widened(field.type)) for field in table.schema)
    sink, rows = io.BytesIO(), int(np.clip(_GROUP_CELLS // len(names), *_GROUP_ROWS))
    with pq.ParquetWriter(sink, schema, use_dictionary=repeating, write_statistics=False) as writer:
        for start in range(0, len(table), rows):
            writer.write_table(table.slice(start, rows).cast(schema))
    return sink.getvalue()


def from_parquet(data: bytes) -> pd.DataFrame:
    """The whole table."""
    return to_pandas(_open(data).read())


def parquet_slice(data: ParquetData, offset: int, limit: int) -> pd.DataFrame:
    """Up to `limit` rows from `offset` on, decoding only the row groups that hold them."""
    file = _open(data)
    groups, start, skipped = [], 0, 0
    for group in range(file.num_row_groups):
        end = start + file.metadata.row_group(group).num_rows
        if end <= offset:
            skipped = end
        elif start < offset + limit:
            groups.append(group)
        start = end
    if not groups:
        return to_pandas(file.schema_arrow.empty_table())
    # A wide table's row group is large, and is decoded no further than the last row asked for.
    first = next(file.iter_batches(offset - skipped + max(limit, 1), groups))
    return to_pandas(pa.table(first).slice(offset - skipped, limit))


def parquet_batches(data: ParquetData, rows: int) -> Iterator[pd.DataFrame]:
    """The table, that many rows at a time."""
    for batch in _open(data).iter_batches(batch_size=rows):
        yield to_pandas(pa.Table.from_batches([batch]))


def _widened(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return pa.large_string()
    return pa.int64() if pa.types.is_integer(kind) else kind


def _open(data: ParquetData) -> pq.ParquetFile:
    return pq.ParquetFile(pa.BufferReader(data) if isinstance(data, bytes) else data)
