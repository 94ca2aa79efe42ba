"""Reads uploaded Parquet files into raw columns. `parquet` is for stored datasets."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldwise.errors import Invalid
from foldwise.tables.cells import RawColumn, from_python, in_slices, joined
from foldwise.tables.names import shown, unique_names
from foldwise.tables.source import Block, Source

PARQUET = b"PAR1"


def read_parquet(source: Source) -> Iterator[Block]:
    """The rows of a Parquet file."""
    source.read_as.format = "parquet"
    try:
        yield from _blocks(source)
    except (pa.ArrowException, OSError, OverflowError, ValueError) as error:
        detail = str(error).partition("\n")[0][:200]
        raise Invalid(
            f"The Parquet file cannot be read. Save it again. ({detail})", "file"
        ) from None


def _blocks(source: Source) -> Iterator[Block]:
    with pq.ParquetFile(source.path) as plain:
        source.check_shape(plain.metadata.num_rows, plain.metadata.num_columns)
        source.check_bytes(unpacked_size(plain.metadata))
        schema, metadata = plain.schema_arrow, plain.metadata
    # Text stays in dictionaries until its full size is known.
    leaves = [metadata.schema.column(at) for at in range(metadata.num_columns)]
    texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
    index = {name: at for at, name in enumerate(unique_names(schema.names, source.notices))}
    # pandas stores an unnamed index as a column, which it never shows.
    names = [name for name in index if not re.fullmatch(r"__index_level_\d+__", name)]
    chosen = [(index[given], name) for given, name in source.choose(names)]
    with pq.ParquetFile(source.path, metadata=metadata, read_dictionary=texts) as file:
        size = source.block_rows
        first, unpacked = 1, 0
        for part in file.iter_batches(size) if size else [file.read()]:
            table = pa.table(part)
            rows = range(first, first + len(table))
            first += len(rows)
            unpacked += sum(_text_size(c) for at, _ in chosen for c in table.column(at).chunks)
            source.check_bytes(unpacked)
            yield [
                _cells(name, table.column(at), schema.types[at], rows, source)
                for at, name in chosen
            ]


def unpacked_size(metadata: pq.FileMetaData) -> int:
    """About how many bytes the values take in memory, at eight or more each."""
    groups = (metadata.row_group(at) for at in range(metadata.num_row_groups))
    chunks = (group.column(at) for group in groups for at in range(group.num_columns))
    return sum(max(c.total_uncompressed_size, 8 * c.num_values) for c in chunks)


def _text_size(values: pa.Array) -> int:
    if pa.types.is_struct(values.type):
        return sum(map(_text_size, values.flatten()))
    if pa.types.is_nested(values.type):
        return _text_size(values.values)
    if pa.types.is_dictionary(values.type) and _is_text(values.dictionary.type):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    return values.nbytes


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _cells(
    name: str, values: pa.ChunkedArray, declared: pa.DataType, rows: range, source: Source
) -> RawColumn:
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    kind = values.type
    if _is_text(kind) or kind == pa.string_view():
        texts = values.cast(pa.large_string())
        texts.validate(full=True)
        return RawColumn(name, texts, rows, is_category=pa.types.is_dictionary(declared))
    if pa.types.is_decimal(kind):
        return RawColumn(name, values.cast(pa.string()), rows, has_floats=True)
    if pa.types.is_duration(kind):
        per_second = np.timedelta64(1, "s") / np.timedelta64(1, kind.unit)
        return RawColumn(name, pc.divide(values.cast(pa.int64()), float(per_second)), rows)
    if pa.types.is_primitive(kind) and not pa.types.is_time(kind) and kind != pa.null():
        return RawColumn(name, values, rows)
    if pa.types.is_nested(kind):
        source.warn_of_nesting(f"Column {shown(name)}")
    parts = [from_python(name, part.to_pylist(), rows) for part in in_slices(values)]
    return joined(parts, rows) if parts else from_python(name, [], rows)
