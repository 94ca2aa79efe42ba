"""Reads a file into a typed table. Its content decides the format; its name plays no part."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from foldwise.errors import Invalid, did_you_mean
from foldwise.interrupts import checkpoint
from foldwise.schemas.common import Notice
from foldwise.schemas.datasets import Column, ColumnType, ReadOptions
from foldwise.settings import MB, Settings
from foldwise.tables.arff import is_arff, read_arff
from foldwise.tables.cast import ParseContext, ParsedColumn, cast
from foldwise.tables.data_rows import is_empty
from foldwise.tables.delimited import read_delimited
from foldwise.tables.encoding import is_unicode, to_utf8, wrong_encoding
from foldwise.tables.frames import frame_of
from foldwise.tables.infer import infer
from foldwise.tables.memory import allocate_tightly
from foldwise.tables.names import NameIndex, listed, shown
from foldwise.tables.numbers import file_decimal, narrowed
from foldwise.tables.parquet_input import read_parquet
from foldwise.tables.profile import describe, review_numbers
from foldwise.tables.records import STARTS_AS_JSON, read_records
from foldwise.tables.source import Block, Source, no_rows
from foldwise.tables.table import SAME_FOR_OTHERS, Table
from foldwise.tables.unpack import GZIP, ZIP, gunzip, unzip
from foldwise.tables.xls import XLS, read_xls
from foldwise.tables.xlsx import read_xlsx

_OTHER_FORMATS = {
    b"%PDF-": "a PDF",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"\x1f\x8b": "packed twice",
    b"BZh9": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
    b"ARROW1": "a Feather file",
    b"<!DOCTYPE": "a web page",
    b"<!doctype": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
}
_MOST_OF_A_KIND = 5
_LARGE = 8 * MB


def read_table(path: Path, options: ReadOptions, settings: Settings) -> Table:
    """Read a whole file, and decide the type of each column."""
    try:
        return _table(Source(path, options, settings))
    finally:
        allocate_tightly(False)


def _table(source: Source) -> Table:
    (block,) = _blocks(source)
    _drop_unnamed_empty_columns(block, source)
    width = len(block) if source.read_as.header is False else None
    is_large = sum(cells.values.get_total_buffer_size() for cells in block) > _LARGE
    readings, columns = zip(*_typed(block, source, width, is_large), strict=True)
    _record_decisions(columns, source)
    names = [column.name for column in columns]
    frame = frame_of(names, [reading.values for reading in readings], shared=is_large)
    return Table(frame, list(columns), source.read_as, _warnings(source, columns, readings))


def read_batches(
    path: Path,
    options: ReadOptions,
    settings: Settings,
    expect: Sequence[Column],
    rows: int = 50_000,
    target: str | None = None,
    warnings: list[Notice] | None = None,
    known_words: Iterable[str] = (),
    keep: Sequence[str] = (),
) -> Iterator[pd.DataFrame]:
    """Read just the columns in `expect`, under their names and types, `rows` rows at a time.

    `target` names a model's target, which helps to place the columns of a file with no header.
    A fault late in the file is raised when it is reached. Warnings are added to `warnings`.
    `known_words` are those that the model saw in training. Each column in `keep` is added as the
    file has it, with its position in `keep` for a label, since the model may take it too.
    """
    names, width = [column.name for column in expect], expect[0].headerless_width
    wanted = list(expect) + [
        Column(name=name, type="text", missing=0, distinct=0, headerless_width=width)
        for name in keep
        if name not in names
    ]
    source = Source(path, options, settings, wanted, target, rows, known_words)
    source.notices = [] if warnings is None else warnings
    columns, context, settled = list(expect), None, dict[tuple[str, str], str]()
    for block in _blocks(source):
        as_sent = {column.name: cells.values for column, cells in zip(wanted, block, strict=True)}
        context = context or _parse_context(block[: len(names)], source)
        readings = [cast(*pair, context) for pair in zip(block, columns, strict=False)]
        columns = [_carry_over(*pair, settled) for pair in zip(columns, readings, strict=True)]
        for start in range(0, len(block[0].rows), rows):
            frame = frame_of(names, [reading.values.slice(start, rows) for reading in readings])
            for at, name in enumerate(keep):
                frame[at] = pd.arrays.ArrowExtensionArray(as_sent[name].slice(start, rows))
            yield frame


def _carry_over(
    column: Column, reading: ParsedColumn, settled: dict[tuple[str, str], str]
) -> Column:
    """Hold later batches to the way that earlier ones were read."""
    learnt = {key: value for key in ("date_format", "decimal") if (value := reading.hints.get(key))}
    for option, value in learnt.items():
        if (before := settled.setdefault((column.name, option), value))[:2] != value[:2]:
            raise Invalid(
                f"Column {shown(column.name)} reads as {before!r} in its first rows, but as "
                f"{value!r} further down. Write it one way, or set {option}.",
                option,
                column=column.name,
            )
    return column.model_copy(update=learnt)


def _blocks(source: Source) -> Iterator[Block]:
    """The blocks that hold any rows. There is at least one."""
    has_rows = False
    with ExitStack() as cleanup:
        try:
            for block in _by_format(source, cleanup):
                if block and len(block[0].rows):
                    has_rows = True
                    yield block
        except UnicodeError:
            raise wrong_encoding(source.read_as.encoding) from None
    if not has_rows:
        raise no_rows()


def _by_format(source: Source, cleanup: ExitStack) -> Iterable[Block]:
    if _start(source.path).startswith(GZIP):
        gunzip(source, cleanup)
    if _start(source.path).startswith(ZIP):
        unzip(source, cleanup)
    start = _start(source.path)
    if start.startswith(b"PAR1\x15") or (start.startswith(b"PAR1") and b"\0" in start):
        return read_parquet(source)
    if start.startswith(ZIP[0]):
        return read_xlsx(source)
    if start.startswith(XLS):
        return read_xls(source)
    for signature, what in _OTHER_FORMATS.items():
        if start.lstrip().startswith(signature):
            raise Invalid(f"The file is {what}. Send CSV, xlsx, Parquet or JSON.", "file")
    to_utf8(source, cleanup)
    if is_arff(source):
        return read_arff(source)
    is_json = STARTS_AS_JSON.match(_start(source.path).decode(errors="ignore"))
    return read_records(source) if is_json else read_delimited(source)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _drop_unnamed_empty_columns(block: Block, source: Source) -> None:
    spare = [cells.name in source.unnamed and is_empty(cells.values) for cells in block]
    if source.read_as.header:
        block[:] = [cells for cells, is_spare in zip(block, spare, strict=True) if not is_spare]
        source.read_as.empty_columns = [at + 1 for at, empty in enumerate(spare) if empty] or None
    else:
        # Without names a column is known by its place, so only the last ones can go.
        while len(block) > 1 and spare.pop():
            block.pop()
    source.check_columns(len(block))


def _parse_context(block: Block, source: Source) -> ParseContext:
    written = [cells.values for cells in block if not cells.has_floats]
    decimal = source.options.decimal or file_decimal(written)
    return ParseContext(source.options, source.read_as.separator, decimal, source.expect is None)


def _typed(
    block: Block, source: Source, width: int | None, is_large: bool
) -> list[tuple[ParsedColumn, Column]]:
    """Empties `block`, so that the text of each column is freed as soon as it has been read."""
    context = replace(_parse_context(block, source), is_large=is_large)
    given = _given_types(source.options, [cells.name for cells in block])
    waiting = dict(enumerate(block))
    # Each column in hand has its working copies, which weigh much in a table of few columns.
    threads = min(pa.cpu_count(), 4, len(block) // 4 + 1)
    is_narrow = len(block) < 4
    block.clear()

    def read(at: int) -> tuple[ParsedColumn, Column]:
        checkpoint()
        cells = waiting.pop(at)
        reading = infer(cells, context, given.get(cells.name))
        if reading.type == "number":
            review_numbers(cells, reading)
        name = cells.name
        del cells
        if is_large and is_narrow:
            pa.default_memory_pool().release_unused()
        column = describe(name, reading, width)
        if is_large and not column.missing:
            reading.values = narrowed(reading.values)
        return reading, column

    if not is_large or is_narrow:
        return [read(at) for at in range(len(waiting))]
    with ThreadPoolExecutor(threads) as pool:
        # `checkpoint` finds its signal in the caller's context.
        futures = [pool.submit(copy_context().run, read, at) for at in range(len(waiting))]
        typed = [future.result() for future in futures]
    pa.default_memory_pool().release_unused()
    return typed


def _given_types(options: ReadOptions, names: list[str]) -> dict[str, ColumnType]:
    index, given = NameIndex(names), dict[str, Any]()
    for entry in options.types or ():
        name, _, kind = entry.rpartition(":")
        if (found := index.find(name)) is None:
            hint = did_you_mean(name, names)
            raise Invalid(f"types names {shown(name)}, which is not a column.{hint}", "types")
        given[found] = kind
    return given


def _record_decisions(columns: Sequence[Column], source: Source) -> None:
    encoding = source.read_as.encoding
    for column in columns if encoding and not is_unicode(encoding) else ():
        if column.type in ("category", "text") or not column.name.isascii():
            column.encoding = encoding
    for column in columns:
        column.subheader = source.subheaders.get(column.name) or None
    formats = {column.name: column.date_format for column in columns if column.date_format}
    source.read_as.date_formats = formats or None
    if any(column.decimal == "," for column in columns):
        source.read_as.decimal = ","
    elif source.read_as.format == "csv":
        source.read_as.decimal = "."


def _warnings(
    source: Source, columns: Sequence[Column], readings: Sequence[ParsedColumn]
) -> list[Notice]:
    """Those of the file, then a few of each kind for its columns, and the names of the rest."""
    by_code: dict[str, list[tuple[str, Notice]]] = {}
    for column, reading in zip(columns, readings, strict=True):
        for notice in reading.notices:
            by_code.setdefault(notice.code, []).append((column.name, notice))
    warnings = list(source.notices)
    for code, found in by_code.items():
        warnings += [notice for _, notice in found[:_MOST_OF_A_KIND]]
        if rest := [name for name, _ in found[_MOST_OF_A_KIND:]]:
            warnings.append(Notice(code=code, message=f"{SAME_FOR_OTHERS}{listed(rest, 50)}."))
    return warnings
