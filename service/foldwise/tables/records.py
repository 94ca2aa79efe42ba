"""Reads files of JSON records and JSON Lines."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, TextIO

import pyarrow as pa

from foldwise.errors import Invalid
from foldwise.interrupts import checkpoint
from foldwise.tables.cells import RawColumn, from_python, joined
from foldwise.tables.long_json import (
    PackedItems,
    PackedList,
    PackedObject,
    json_values,
    packed,
    unpacked,
)
from foldwise.tables.names import NameIndex, fold, place_columns, shown, unique_names, unnamed
from foldwise.tables.source import Block, Source

_LIST, _OBJECT = (list, PackedList), (dict, PackedObject)
_CELLS_AT_ONCE = 10_000
STARTS_AS_JSON = re.compile(r'\ufeff?\s*(?:(?:```|//|#).*\n\s*)*(\[\s*([\[{\]]|$)|\{\s*["}])')

Record = dict[str, Any]


def read_records(source: Source) -> Iterator[Block]:
    """The rows of a JSON or JSON Lines file."""
    with source.path.open(encoding="utf-8-sig") as file:
        records = _records(file, source)
        if source.block_rows is None:
            yield _whole(records, source)
            return
        first = 1
        while part := list(islice(records, source.block_rows)):
            yield _block(part, range(first, first + len(part)), source)
            first += len(part)


def _records(file: TextIO, source: Source) -> Iterator[Record]:
    values = json_values(file)
    head = list(islice(values, 2))
    source.read_as.format = "jsonl" if len(head) == 2 else "json"
    rows = chain(head, values) if len(head) != 1 else _rows_in(head[0], source)
    return (_record(row, number, source) for number, row in enumerate(rows, 1))


def _rows_in(document: Any, source: Source) -> Iterable[Any]:
    """The rows of a list, of an object that wraps one, or of one of pandas' layouts."""
    if not isinstance(document, _OBJECT):
        return document
    if isinstance(document, PackedObject):
        if len(document) > source.settings.max_columns and _all_are(_OBJECT, document.values()):
            return document.values()
        document = {key: packed(value) for key, value in document.items()}
    names, data = document.get("columns"), document.get("data")
    if isinstance(names, _LIST) and isinstance(data, _LIST) and _all_are(_LIST, data):
        names = unique_names([str(name) for name in names], [])
        return (_named(names, row, number) for number, row in enumerate(data, 1))
    lists = [value for value in document.values() if isinstance(value, _LIST)]
    tables = [rows for rows in lists if _all_are(_OBJECT, rows) or _all_are(_LIST, rows)]
    if len(tables) == 1:
        return tables[0]
    if tables:
        raise Invalid("The JSON holds several lists of rows. Send just one of them.", "file")
    if lists and len(lists) == len(document):
        if len(set(map(len, lists))) > 1:
            raise Invalid("The JSON's columns differ in length. Use null for missing.", "file")
        return (dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True))
    if _all_are(_OBJECT, document.values()):
        return _rows_by_index(document)
    return [{key: unpacked(value) for key, value in document.items()}]


def _rows_by_index(document: dict[str, Any]) -> Iterable[Any]:
    """pandas writes an object for each row, or one for each column, keyed by row number."""
    parts = list(document.values())
    is_by_column = len(set(map(len, parts))) == 1 and not all(map(str.isdigit, document))
    if not (is_by_column and all(map(str.isdigit, chain.from_iterable(parts)))):
        return parts
    if all(len(set(keys)) == 1 for keys in zip(*parts, strict=True)):
        rows = zip(*(cells.values() for cells in parts), strict=True)
    else:
        parts = [unpacked(cells) for cells in parts]
        index = dict.fromkeys(chain.from_iterable(parts))
        rows = zip(*(map(cells.get, index) for cells in parts), strict=True)
    return (dict(zip(document, row, strict=True)) for row in rows)


def _all_are(kinds: tuple[type, ...], values: Iterable[Any]) -> bool:
    unread = iter(values)
    return isinstance(next(unread, None), kinds) and all(isinstance(v, kinds) for v in unread)


def _named(names: list[str], row: Any, number: int) -> Record:
    if len(row) != len(names):
        message = f"Row {number} has {len(row)} values for {len(names)} columns."
        raise Invalid(message, "file", number)
    return dict(zip(names, row, strict=True))


def _record(row: Any, number: int, source: Source) -> Record:
    if isinstance(row, PackedItems):
        row = unpacked(row)
    if isinstance(row, dict):
        return row
    if not isinstance(row, list):
        raise Invalid(f"Row {number} is not a JSON object. Send a list of objects.", "file", number)
    source.check_columns(len(row))
    source.read_as.header = False
    if source.expect:
        places = place_columns(source.expect, len(row), source.target)
        return {column.name: row[at] for column, at in zip(source.expect, places, strict=True)}
    return {unnamed(at): value for at, value in enumerate(row)}


def _whole(records: Iterator[Record], source: Source) -> Block:
    """All the records as one block, though only a few at a time are Python objects."""
    parts: dict[str, list[RawColumn]] = {}
    spellings: dict[str, str] = {}
    count = 0
    while part := list(islice(records, _CELLS_AT_ONCE // len(parts) + 100 if parts else 100)):
        checkpoint()
        rows = range(count + 1, count + len(part) + 1)
        keys = _keys(part, spellings, source)
        source.check_shape(rows[-1], len(parts.keys() | keys))
        for key in keys:
            if key not in parts:
                parts[key] = [
                    RawColumn(key, pa.chunked_array([pa.nulls(count, pa.string())]), rows)
                ]
        for key, column in parts.items():
            column.append(_column(key, key, part, rows, source))
        count += len(part)
    names = unique_names(list(parts), source.notices)
    return [
        replace(joined(parts.pop(key), range(1, count + 1)), name=name)
        for key, name in zip(list(parts), names, strict=True)
    ]


def _block(records: list[Record], rows: range, source: Source) -> Block:
    keys = _keys(records, {}, source)
    source.check_shape(len(records), len(keys))
    by_name = dict(zip(unique_names(keys, source.notices), keys, strict=True))
    if source.expect and rows[0] > 1:
        # Records may leave out what is missing, even for a whole block.
        index = NameIndex(by_name)
        by_name |= {c.name: c.name for c in source.expect if not index.candidates(c.name)}
    chosen = source.choose(list(by_name))
    return [_column(name, by_name[given], records, rows, source) for given, name in chosen]


def _column(name: str, key: str, records: list[Record], rows: range, source: Source) -> RawColumn:
    values = [record.get(key) for record in records]
    if nested := {*_LIST, *_OBJECT} & set(map(type, values)):
        at = next(at for at, value in enumerate(values) if type(value) in nested)
        source.warn_of_nesting(f"Row {rows[at]}, column {shown(name)}")
        values = list(map(unpacked, values))
    return from_python(name, values, rows)


def _keys(records: list[Record], spellings: dict[str, str], source: Source) -> list[str]:
    """Every key. One that some records merely spell another way is respelled in them.

    `spellings` holds the first spelling of each key, and is added to.
    """
    keys = dict.fromkeys(chain.from_iterable(records))
    source.check_columns(len(keys))
    if re.search("[\ud800-\udfff]", "".join(keys)):
        raise Invalid("A column name is not valid Unicode.", "file")
    for key in list(keys):
        first = spellings.setdefault(fold(key), key)
        if first != key and not any(key in record and first in record for record in records):
            del keys[key]
            keys.setdefault(first)
            for record in (record for record in records if key in record):
                record[first] = record.pop(key)
    return list(keys)
