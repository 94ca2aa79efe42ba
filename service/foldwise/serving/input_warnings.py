"""Warnings about values that a model accepts, but that are unlike any it was trained on."""

from collections.abc import Mapping
from typing import Any

from foldwise.schemas.common import Notice
from foldwise.tables.names import listed, shown

UNSEEN, MISSING, FAR = "unseen_category", "unexpected_missing", "out_of_range"
Unusual = dict[tuple[str, str], set[Any]]
"""A few of the values at fault, under the warning's code and the column's name."""

_MOST_VALUES = 5
_MOST_OF_A_KIND = 20


def note(found: Unusual, code: str, column: str, values: set[Any]) -> None:
    """Add to what was found, keeping no more values than a message needs."""
    found[code, column] = set(sorted(found.get((code, column), set()) | values)[: _MOST_VALUES + 1])


def input_warnings(found: Mapping[tuple[str, str], set[Any]]) -> list[Notice]:
    """A warning for each column and fault. In a wide table, the last speaks for the others."""
    warnings = []
    for kind in (UNSEEN, MISSING, FAR):
        texts = [_message(code, name, found[code, name]) for code, name in found if code == kind]
        if kind != UNSEEN and (others := len(texts[_MOST_OF_A_KIND:])):
            texts[_MOST_OF_A_KIND - 1 :] = [f"The same holds for {others + 1:,} more columns."]
        warnings += [Notice(code=kind, message=text) for text in texts]
    return warnings


def _message(code: str, column: str, values: set[Any]) -> str:
    if code == MISSING:
        return (
            f"Column {shown(column)} has missing values, and had none in training. Those rows' "
            "predictions may be far off, so check where the values were lost."
        )
    some = listed(sorted(values)[:_MOST_VALUES]) + " and more" * (len(values) > _MOST_VALUES)
    if code == FAR:
        return (
            f"Column {shown(column)} holds {some}, far outside its range in training. Check the "
            "unit and the decimal mark; those rows' predictions may be far off."
        )
    return (
        f"Column {shown(column)} holds {some}, which the model did not see in training. Check the "
        "spelling; those rows were predicted as of no known category."
    )
