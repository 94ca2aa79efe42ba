"""A model's input: its values by column, what it accepts of them, and its JSON Schema."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from math import inf
from typing import Any

import numpy as np
import pandas as pd

from foldwise.errors import Invalid
from foldwise.schemas.common import Notice
from foldwise.schemas.datasets import Column
from foldwise.schemas.lazy_list import Items, list_of
from foldwise.schemas.models import Model
from foldwise.serving.input_warnings import FAR, MISSING, UNSEEN, Unusual, note
from foldwise.tables.frames import to_arrow
from foldwise.tables.names import respellings, shown
from foldwise.tables.rows import Values

KnownCategories = Mapping[str, frozenset[str | None]]
FrameReader = Callable[[Sequence[Column], list[Notice]], Iterator[pd.DataFrame]]
"""Reads these columns of a table piece by piece, adding any warnings to the list."""

_JSON_TYPES = {"number": "number", "boolean": "boolean"}
_MOST_LISTED = 50


def count(values: Values) -> int:
    """The number of rows."""
    return len(next(iter(values.values())))


def part(values: Values, start: int, stop: int) -> Values:
    """Some of the rows."""
    return {name: cells[start:stop] for name, cells in values.items()}


def joined(parts: Sequence[Values]) -> Values:
    """The rows of all the parts."""
    return {name: end_to_end([each[name] for each in parts]) for name in parts[0]}


def end_to_end(parts: Sequence[Any]) -> list[Any] | np.ndarray:
    """Parts of one column as one: an array if they all are, or else a list."""
    if type(parts[0]) is not list and list not in map(type, parts):
        return np.concatenate(parts)
    return list(chain.from_iterable(parts))


def by_column(columns: Mapping[str, Items]) -> Items:
    """The rows of columns that are all of one length."""
    lengths = {len(cells): name for name, cells in columns.items()}
    if len(lengths) != 1:
        found = ", ".join(f"{shown(name)} has {n}" for n, name in list(lengths.items())[:2])
        raise Invalid(f"Send the same number of values for each column: {found or 'none came'}.")

    def rows() -> Iterator[dict[str, Any]]:
        return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))

    return list_of(min(lengths), rows, len(columns))


def values_of(frame: pd.DataFrame, columns: Sequence[Column]) -> Values:
    """A typed frame's rows, as `RowReader` gives them."""
    return {
        column.name: frame[column.name].to_numpy(np.float64)
        if column.type == "number"
        else to_arrow(frame[column.name]).to_pylist()
        for column in columns
    }


class InputValidator:
    """Refuses missing values that the pipeline does not impute, and finds unusual values."""

    def __init__(self, model: Model, known: KnownCategories, imputes: bool) -> None:
        self._model, self._known = model, known
        self._required = [] if imputes else [c.name for c in model.columns if not c.missing]
        self._by_case = {name: _by_case(categories) for name, categories in known.items()}
        self._gapless = gapless = {c.name for c in model.columns if not c.missing}
        self.usual = {n: seen - {None} if n in gapless else seen for n, seen in known.items()}
        """The values of each encoded column that need no warning."""
        self.ranges = {c.name: (-inf, inf) for c in model.columns if c.type == "number"}
        """The lowest and highest value of each number that need no warning."""
        self._others = sorted(gapless - known.keys() - self.ranges.keys())

    def check(self, values: Values, unusual: Unusual, first_row: int = 1) -> None:
        """Spell known categories as training did, and note a few values that need a warning."""
        for name, usual in self.usual.items():
            if not usual.issuperset(values[name]):
                self._check_categories(name, values, unusual)
        self.check_gaps_and_ranges(values, unusual, first_row)

    def check_gaps_and_ranges(self, values: Values, unusual: Unusual, first_row: int = 1) -> None:
        """`check`, for values whose categories are known to be `usual`."""
        for name in self._required:
            if gaps := _gaps(values[name]):
                raise Invalid(
                    f"Row {gaps[0] + first_row}, column {shown(name)} is missing, and this model "
                    'fills no gaps. Send a value, or tune with "preprocessing": "auto".',
                    f"rows.{gaps[0] + first_row - 1}.{name}",
                    gaps[0] + first_row,
                    name,
                )
        for name in self._others:
            if None in values[name]:
                note(unusual, MISSING, name, set())
        for name, (low, high) in self.ranges.items():
            cells, minds_nan = values[name], name in self._gapless
            if not isinstance(cells, list) and len(cells):
                # Either finds a NaN first, which may be hiding the extremes.
                cells, minds_nan = [cells.item(cells.argmin()), cells.item(cells.argmax())], True
            for cell in cells:
                if not low <= cell <= high and (minds_nan or cell == cell):
                    self._check_numbers(name, np.asarray(values[name]), low, high, unusual)
                    break

    def _check_numbers(
        self, name: str, numbers: np.ndarray, low: float, high: float, unusual: Unusual
    ) -> None:
        if name in self._gapless and np.isnan(numbers).any():
            note(unusual, MISSING, name, set())
        if len(far := numbers[(numbers < low) | (numbers > high)]):
            note(unusual, FAR, name, set(np.unique(far)[:_MOST_LISTED].tolist()))

    def _check_categories(self, name: str, values: Values, unusual: Unusual) -> None:
        sent = set(values[name])
        if None in sent and name in self._gapless:
            note(unusual, MISSING, name, set())
        new = sent - self._known[name]
        if changes := respellings(new, self._alike(name, new)):
            values[name] = [changes.get(cell, cell) for cell in values[name]]
        if new := new - changes.keys():
            note(unusual, UNSEEN, name, new)

    def _alike(self, name: str, texts: set[Any]) -> set[str]:
        """The known categories that differ from these in case at most, found without a search."""
        folded, by_case = {text.casefold() for text in texts}, self._by_case[name]
        return (folded & self._known[name]).union(*(by_case.get(text, ()) for text in folded))

    def known_words(self) -> Iterator[str]:
        """The names, labels, categories and common words that the model saw in training."""
        model = self._model
        names = [model.target.name, *model.example]
        for values in (names, model.classes or (), model.example.values(), *self._known.values()):
            yield from (word for v in values if isinstance(v, str) for word in v.split())

    def schema(self) -> dict[str, Any]:
        """A JSON Schema of the body of predict."""
        model = self._model
        row = {
            "title": "Row",
            "type": "object",
            "properties": {column.name: self._property(column) for column in model.columns},
            "required": [column.name for column in model.columns],
        }
        return {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": "PredictRequest",
            "type": "object",
            "properties": {
                "rows": {"type": "array", "items": row},
                "probabilities": {"type": "boolean", "default": False},
                "interval": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
                "explain": {"type": "boolean", "default": False},
                "keep": {"type": "array", "items": {"type": "string"}},
            },
            "required": ["rows"],
            "additionalProperties": False,
            "examples": [{"rows": [model.example]}],
        }

    def _property(self, column: Column) -> dict[str, Any]:
        kind = _JSON_TYPES.get(column.type, "string")
        schema: dict[str, Any] = {"type": kind if column.name in self._required else [kind, "null"]}
        if column.type == "datetime":
            schema["description"] = "An ISO 8601 date, or date and time."
        # Not an `enum`, since a new category is accepted.
        known = list(filter(None, self._known.get(column.name, ())))
        examples = (
            sorted(known) if 0 < len(known) <= _MOST_LISTED else [self._model.example[column.name]]
        )
        return schema | {"examples": examples}


def _by_case(categories: frozenset[str | None]) -> dict[str, list[str]]:
    """Those that are not in lower case, under their lower-case spelling."""
    found: dict[str, list[str]] = {}
    for text in filter(None, categories):
        if (folded := text.casefold()) != text:
            found.setdefault(folded, []).append(text)
    return found


def _gaps(cells: list[Any] | np.ndarray) -> list[int]:
    if isinstance(cells, np.ndarray):
        return np.flatnonzero(np.isnan(cells)).tolist()
    return [at for at, cell in enumerate(cells) if cell is None or cell != cell]
