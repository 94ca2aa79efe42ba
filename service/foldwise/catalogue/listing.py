"""The catalogue as `GET /estimators` shows it."""

import math
from functools import cache
from typing import Any

from foldwise.catalogue.constraints import Allowed
from foldwise.catalogue.entry import Entry
from foldwise.catalogue.parameters import NESTED, own_defaults, settable
from foldwise.catalogue.registry import ENTRIES, find_entry
from foldwise.errors import Invalid, NotFound
from foldwise.schemas.estimators import Estimator, Parameter

_IN_WORDS = dict.fromkeys(NESTED, '{"estimator": NAME, "params": {...}}') | {
    "estimators": 'a list of {"name": ..., "estimator": NAME, "params": {...}}'
}


def describe_all() -> list[Estimator]:
    """Everything that this server can build."""
    return [_describe(entry) for entry in ENTRIES.values() if entry.installed]


def describe(name: str) -> Estimator:
    """One entry; `NotFound` offers the nearest name."""
    try:
        return _describe(find_entry(name, "estimator"))
    except Invalid as error:
        raise NotFound(error.detail) from None


@cache
def _describe(entry: Entry) -> Estimator:
    return Estimator(
        name=entry.name,
        kind=entry.kind,
        summary=entry.summary,
        parameters=[_parameter(entry, *each) for each in settable(entry.cls).items()],
        suggested_grid=entry.grid,
    )


def _parameter(entry: Entry, name: str, allowed: Allowed) -> Parameter:
    return Parameter(
        name=name,
        default=_as_json((own_defaults(entry.cls) | entry.defaults).get(name)),
        allowed=_IN_WORDS.get(name, str(allowed)),
        choices=allowed.choices,
    )


def _as_json(default: Any) -> Any:
    if isinstance(default, tuple):
        return list(default)
    if isinstance(default, float) and not math.isfinite(default):
        return None
    return default.__name__ if callable(default) else default
