"""A model's input: its values by column, what it accepts of them, and its JSON Schema."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from foldwise.errors import Invalid
from foldwise.schemas.common import Notice
from foldwise.schemas.datasets import Column
from foldwise.schemas.models import Model
from foldwise.tables.frames import to_arrow
from foldwise.tables.names import listed, respellings, shown
from foldwise.tables.rows import Values

KnownCategories = Mapping[str, frozenset[str | None]]
FrameReader = Callable[[Sequence[Column], list[Notice]], Iterator[pd.DataFrame]]
"""Reads these columns of a table piece by piece, adding any warnings to the list."""

_JSON_TYPES = {"number": "number", "boolean": "boolean"}
_MOST_LISTED = 50
_MOST_UNSEEN = 5


def count(values: Values) -> int:
    """The number of rows."""
    return len(next(iter(values.values())))


def part(values: Values, start: int, stop: int) -> Values:
    """Some of the rows."""
    return {name: cells[start:stop] for name, cells in values.items()}


def joined(parts: Sequence[Values]) -> Values:
    """The rows of all the parts."""
    return {name: [cell for each in parts for cell in each[name]] for name in parts[0]}


def by_column(columns: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """The rows of columns that are all of one length."""
    lengths = {len(cells): name for name, cells in columns.items()}
    if len(lengths) != 1:
        found = ", ".join(f"{shown(name)} has {n}" for n, name in list(lengths.items())[:2])
        raise Invalid(f"Send the same number of values for each column: {found or 'none came'}.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def values_of(frame: pd.DataFrame, columns: Sequence[Column]) -> Values:
    """A typed frame's rows, as `RowReader` gives them."""
    return {
        column.name: frame[column.name].to_numpy(np.float64)
        if column.type == "number"
        else to_arrow(frame[column.name]).to_pylist()
        for column in columns
    }


class InputValidator:
    """Refuses missing values that the pipeline does not impute, and finds unseen categories."""

    def __init__(self, model: Model, known: KnownCategories, imputes: bool) -> None:
        self._model, self._known = model, known
        self._required = [] if imputes else [c.name for c in model.columns if not c.missing]
        self._by_case = {name: _by_case(categories) for name, categories in known.items()}

    def check(self, values: Values, unseen: dict[str, set[Any]], first_row: int = 1) -> None:
        """Spell known categories as training did, and add a few new ones to `unseen`."""
        for name in self._required:
            if gaps := _gaps(values[name]):
                raise Invalid(
                    f"Row {gaps[0] + first_row}, column {shown(name)} is missing, and this model "
                    'fills no gaps. Send a value, or tune with "preprocessing": "auto".',
                    f"rows.{gaps[0] + first_row - 1}.{name}",
                    gaps[0] + first_row,
                    name,
                )
        for name, known in self._known.items():
            if not known.issuperset(values[name]):
                new = set(values[name]) - known
                if changes := respellings(new, self._alike(name, new)):
                    values[name] = [changes.get(cell, cell) for cell in values[name]]
                if new := unseen.get(name, set()) | (new - changes.keys()):
                    unseen[name] = set(sorted(new)[: _MOST_UNSEEN + 1])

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


def unseen_notices(unseen: Mapping[str, set[Any]]) -> list[Notice]:
    """A warning for each column that held new categories."""
    return [
        Notice(
            code="unseen_category",
            message=f"Column {shown(name)} holds {listed(sorted(new)[:_MOST_UNSEEN])}"
            f"{' and more' if len(new) > _MOST_UNSEEN else ''}, which the model did not see in "
            "training. Check the spelling; those rows were predicted as of no known category.",
        )
        for name, new in unseen.items()
    ]
