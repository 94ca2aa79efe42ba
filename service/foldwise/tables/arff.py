"""Reads ARFF, the format of Weka and OpenML, with dense or sparse rows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa

from foldwise.errors import Invalid
from foldwise.interrupts import checkpoint
from foldwise.tables.cells import RawColumn, joined
from foldwise.tables.names import unique_names
from foldwise.tables.source import Block, Source

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_VALUE = re.compile(rf"(?:^|[,\t])\s*({_QUOTED}|[^,\t]*) *")
_SPARSE_VALUE = re.compile(rf"(\d{{1,9}})\s+({_QUOTED}|[^,}}]*)")
_WEIGHT = re.compile(r",\s*\{[\d.]+\}$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_CELLS_AT_ONCE = 100_000

Lines = Iterator[tuple[int, str]]


def is_arff(source: Source) -> bool:
    """Whether the first line that is no comment is `@relation`."""
    with source.path.open(encoding="utf-8-sig") as file:
        lines = (line.strip() for line in iter(lambda: file.readline(10_000), ""))
        first = next((line for line in lines if line and line[0] != "%"), "")
    return bool(re.match(r"(?i)@relation\s", first))


def read_arff(source: Source) -> Iterator[Block]:
    """Rows are numbered as the file's lines are."""
    source.read_as.format = "arff"
    with source.path.open(encoding="utf-8-sig") as file:
        stripped = enumerate(map(str.strip, file), 1)
        lines = ((number, line) for number, line in stripped if line and line[0] != "%")
        kinds = _attributes(lines, source)
        blocks = _blocks(lines, kinds, source)
        if source.block_rows:
            yield from blocks
        elif parts := list(zip(*blocks, strict=True)):
            rows = np.concatenate([part.rows for part in parts[0]])
            block = [joined(column, rows) for column in parts]
            parts.clear()
            yield block


def _attributes(lines: Lines, source: Source) -> dict[str, str]:
    """Each column's declared type, by name. Reads up to the line `@data`."""
    found = []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            found.append(attribute)
            source.check_columns(len(found))
    if not found or any(one[2].lower().startswith("relational") for one in found):
        raise Invalid("The ARFF file is not one flat table. Save it as CSV.", "file")
    names = unique_names([_unquoted(one[1]) for one in found], source.notices)
    return {name: one[2] for name, one in zip(names, found, strict=True)}


def _blocks(lines: Lines, kinds: dict[str, str], source: Source) -> Iterator[Block]:
    # A sparse row leaves out zeros, and the first value of a nominal attribute.
    zeros = [_values(k[1:].rstrip("} "))[0] if k[:1] == "{" else "0" for k in kinds.values()]
    chosen, count = source.choose(list(kinds)), 0
    while batch := list(islice(lines, _CELLS_AT_ONCE // len(kinds) + 100)):
        checkpoint()
        source.check_shape(count := count + len(batch), len(kinds))
        rows = np.array([number for number, _ in batch], np.int32)
        cells = zip(*(_row(number, line, zeros) for number, line in batch), strict=True)
        columns = dict(zip(kinds, cells, strict=True))
        block = []
        for given, name in chosen:
            column = RawColumn(name, pa.chunked_array([columns[given]], pa.string()), rows)
            is_nominal = kinds[given][:1] == "{"
            block.append(replace(column, has_floats=not is_nominal, is_category=is_nominal))
        yield block


def _row(number: int, line: str, zeros: list[str]) -> list[str]:
    line = _WEIGHT.sub("", line) if line[-1] == "}" else line
    if line[0] == "{":
        given = {int(at): _unquoted(value) for at, value in _SPARSE_VALUE.findall(line)}
        values = [given.pop(at, zero) for at, zero in enumerate(zeros)] + list(given.values())
    else:
        values = _values(line.removesuffix(","))
        values = line.split() if len(values) == 1 < len(zeros) else values
    if len(values) != len(zeros):
        message = f"Line {number} has {len(values)} values for {len(zeros)} attributes."
        raise Invalid(f"{message} Quote any value that holds a comma.", "file", number)
    return values


def _values(line: str) -> list[str]:
    if not re.search("['\"\t]", line):
        return line.split(",")
    return [_unquoted(value) for value in _VALUE.findall(line)]


def _unquoted(value: str) -> str:
    value = value.strip()
    if not re.fullmatch(_QUOTED, value):
        return value
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])
