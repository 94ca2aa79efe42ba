"""Reads files of JSON records and JSON Lines."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, TextIO

import numpy as np

from foldwise.errors import Invalid
from foldwise.tables.cells import from_python
from foldwise.tables.names import NameIndex, fold, place_columns, shown, unique_names, unnamed
from foldwise.tables.source import Block, Source

# A code fence or a comment on a line of its own.
_ASIDE = re.compile(r"^[ \t]*(?:```|//|#).*", re.MULTILINE)
STARTS_AS_JSON = re.compile(r'\ufeff?\s*(?:(?:```|//|#).*\n\s*)*(\[\s*([\[{\]]|$)|\{\s*["}])')

Record = dict[str, Any]


def read_records(source: Source) -> Iterator[Block]:
    with source.path.open(encoding="utf-8-sig") as file:
        records = _records(file, source)
        first = 1
        while part := list(islice(records, source.block_rows)):
            yield _block(part, np.arange(first, first + len(part)), source)
            first += len(part)


def _records(file: TextIO, source: Source) -> Iterator[Record]:
    lines = (line for line in enumerate(file, 1) if line[1].strip() and not _ASIDE.match(line[1]))
    head = list(islice(lines, 2))
    if len(head) == 2 and head[0][1].strip()[-1] in "}]" and head[1][1].strip()[0] in "{[":
        source.read_as.format = "jsonl"
        rows: Any = (_parse(text, number) for number, text in chain(head, lines))
    else:
        source.read_as.format = "json"
        file.seek(0)
        rows = _rows_in(_parse(_ASIDE.sub("", file.read()), 1))
    return (_record(row, number, source) for number, row in enumerate(rows, 1))


def _parse(text: str, first_line: int) -> Any:
    try:
        # The hook lets other threads run during a long parse.
        return json.loads(text, object_hook=lambda record: record)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, character {error.colno}"
        raise Invalid(f"The JSON is not valid at {place}: {error.msg}.", "file") from None
    except (RecursionError, ValueError):
        raise Invalid("The JSON is nested too deeply, or a number is too long.", "file") from None


def _rows_in(document: Any) -> list[Any]:
    """The rows of a list, of an object that wraps one, or of one of pandas' layouts."""
    if not isinstance(document, dict):
        return document
    names, data = document.get("columns"), document.get("data")
    if isinstance(names, list) and isinstance(data, list) and _all_are(list, data):
        return [_named(names, row, number) for number, row in enumerate(data, 1)]
    lists = [value for value in document.values() if isinstance(value, list)]
    tables = [rows for rows in lists if _all_are(dict, rows) or _all_are(list, rows)]
    if len(tables) == 1:
        return tables[0]
    if tables:
        raise Invalid("The JSON holds several lists of rows. Send just one of them.", "file")
    if lists and len(lists) == len(document):
        if len(set(map(len, lists))) > 1:
            raise Invalid("The JSON's columns differ in length. Use null for missing.", "file")
        return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]
    if _all_are(dict, list(document.values())):
        if all(key.isdigit() for key in document):
            return list(document.values())
        index = dict.fromkeys(chain.from_iterable(document.values()))
        if all(key.isdigit() for key in index) and len(set(map(len, document.values()))) == 1:
            return [{name: cells.get(key) for name, cells in document.items()} for key in index]
        return list(document.values())
    return [document]


def _all_are(kind: type, values: list[Any]) -> bool:
    return bool(values) and all(isinstance(value, kind) for value in values)


def _named(names: list[Any], row: list[Any], number: int) -> Record:
    if len(row) != len(names):
        raise Invalid(f"Row {number} has {len(row)} values for {len(names)} columns.", "file")
    return dict(zip(unique_names([str(name) for name in names], []), row, strict=True))


def _record(row: Any, number: int, source: Source) -> Record:
    if isinstance(row, dict):
        return row
    if not isinstance(row, list):
        raise Invalid(f"Row {number} is not a JSON object. Send a list of objects.", "file")
    source.check_columns(len(row))
    source.read_as.header = False
    if source.expect:
        places = place_columns(source.expect, len(row), source.target)
        return {column.name: row[at] for column, at in zip(source.expect, places, strict=True)}
    return {unnamed(at): value for at, value in enumerate(row)}


def _block(records: list[Record], rows: np.ndarray, source: Source) -> Block:
    keys = _keys(records, source)
    by_name = dict(zip(unique_names(keys, source.notices), keys, strict=True))
    if source.expect and rows[0] > 1:
        # Records may leave out what is missing, even for a whole block.
        index = NameIndex(by_name)
        by_name |= {c.name: c.name for c in source.expect if not index.candidates(c.name)}
    block = []
    for given, name in source.choose(list(by_name)):
        key = by_name[given]
        values = [record.get(key) for record in records]
        _warn_of_nesting(name, values, rows, source)
        block.append(from_python(name, values, rows))
    return block


def _keys(records: list[Record], source: Source) -> list[str]:
    """Every key. One that some records merely spell another way is respelled in them."""
    keys = dict.fromkeys(chain.from_iterable(records))
    source.check_shape(len(records), len(keys))
    if re.search("[\ud800-\udfff]", "".join(keys)):
        raise Invalid("A column name is not valid Unicode.", "file")
    first_spelling: dict[str, str] = {}
    for key in list(keys):
        first = first_spelling.setdefault(fold(key), key)
        if first != key and not any(key in record and first in record for record in records):
            del keys[key]
            for record in (record for record in records if key in record):
                record[first] = record.pop(key)
    return list(keys)


def _warn_of_nesting(name: str, values: list[Any], rows: np.ndarray, source: Source) -> None:
    if {dict, list} & set(map(type, values)):
        at = next(at for at, value in enumerate(values) if isinstance(value, dict | list))
        source.warn_of_nesting(f"Row {rows[at]}, column {shown(name)}")
