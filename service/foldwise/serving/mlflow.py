"""Converts the input formats of MLflow's scoring protocol to rows."""

from typing import Any

from foldwise.errors import Invalid
from foldwise.schemas.lazy_list import Items, LazyList, mapped
from foldwise.schemas.protocols import Invocation, SplitFrame
from foldwise.serving.inputs import by_column
from foldwise.tables.names import listed


def rows_of(request: Invocation) -> Items:
    """Objects, or lists in the model's column order."""
    given = [value for _, value in request if value is not None]
    if len(given) != 1:
        raise Invalid(f"Send exactly one of the fields {listed(list(Invocation.model_fields))}.")
    match given[0]:
        case SplitFrame() as frame:
            return _of_split(frame)
        case dict() as columns:
            return by_column({name: _as_list(cells) for name, cells in columns.items()})
        case rows:
            return mapped(lambda row: row if isinstance(row, dict) else _as_list(row), rows)


def _of_split(frame: SplitFrame) -> Items:
    rows = mapped(_as_list, frame.data)
    # A frame made from an array numbers its columns, which says no more than their order.
    if frame.columns is None or frame.columns == list(range(len(frame.columns))):
        return rows
    names = list(map(str, frame.columns))
    if len(set(names)) < len(names) or any(len(row) != len(names) for row in rows):
        raise Invalid(
            f"Name each column once, and give each row of data {len(names)} values.",
            "dataframe_split",
        )
    return mapped(lambda row: dict(zip(names, row, strict=True)), rows)


def _as_list(value: Any) -> Items:
    return value if isinstance(value, list | LazyList) else [value]
