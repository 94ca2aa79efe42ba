"""Reading `param_grid`: lists, ranges and distributions. Nothing large is expanded."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import stats

from foldwise.errors import Invalid, did_you_mean
from foldwise.interrupts import interruptible
from foldwise.schemas.common import Params

_RANGES = ("range", "linspace", "logspace")
_DISTRIBUTIONS = ("uniform", "loguniform", "randint")
_LARGEST = 2**53
_LARGEST_EXPONENT = 300


@dataclass(frozen=True)
class Distribution:
    """Values to draw from. As in SciPy, `randint` never draws `high`."""

    kind: Literal["uniform", "loguniform", "randint"]
    low: Any
    high: Any

    def frozen(self) -> Any:
        """The SciPy distribution."""
        if self.kind == "uniform":
            return stats.uniform(self.low, self.high - self.low)
        return getattr(stats, self.kind)(self.low, self.high)

    @property
    def extremes(self) -> list[Any]:
        """The least and the greatest value that a draw can be expected to give."""
        if self.kind == "randint":
            return [self.low, self.high - 1]
        return [math.nextafter(self.low, self.high), math.nextafter(self.high, self.low)]


Grid = dict[str, list[Any] | Distribution]


def as_list(param_grid: Params | list[Params] | Literal["auto"]) -> list[Params]:
    """The grids as they were written. `"auto"` has set no parameter yet."""
    if isinstance(param_grid, list):
        return param_grid
    return [{} if param_grid == "auto" else param_grid]


def grid_keys(param_grid: Params | list[Params] | Literal["auto"]) -> list[str]:
    """The parameters that any of the grids sets, each once."""
    return list(dict.fromkeys(key for grid in interruptible(as_list(param_grid)) for key in grid))


def read_grids(param_grid: Params | list[Params], most_values: int) -> list[Grid]:
    """The grids with their ranges expanded, provided that those hold `most_values` in all."""
    if not (listed := as_list(param_grid)):
        raise Invalid("param_grid is an empty list. Use {} to try one setting.", "param_grid")
    grids: list[Grid] = []
    left = most_values
    for written in interruptible(listed):
        grids.append({})
        for key, form in written.items():
            values = grids[-1][key] = _read(form, left, f"param_grid.{key}")
            left -= len(values) - 1 if isinstance(values, list) else 0
    return grids


def count(grids: list[Grid]) -> int | None:
    """How many candidates the grids hold; None if any draws from a distribution."""
    total = 0
    for grid in interruptible(grids):
        lengths = [len(each) for each in grid.values() if isinstance(each, list)]
        if len(lengths) < len(grid):
            return None
        total += math.prod(lengths)
    return total


def _read(form: Any, most: int, field: str) -> list[Any] | Distribution:
    if isinstance(form, list):
        _check_length(len(form), most, field)
        return form
    if not isinstance(form, dict) or len(form) != 1 or "estimator" in form:
        raise Invalid(
            f"{field} needs a list of values, or a range such as "
            '{"range": [1, 31, 2]}. Put a single value in a list.',
            field,
        )
    [(kind, arguments)] = form.items()
    if kind not in (*_RANGES, *_DISTRIBUTIONS):
        hint = did_you_mean(kind, (*_RANGES, *_DISTRIBUTIONS))
        raise Invalid(f"{kind!r:.80} is not a kind of range. Values go in a list.{hint}", field)
    if not isinstance(arguments, list) or not all(map(_is_number, arguments)):
        raise Invalid(f"{kind} takes a list of numbers, each below {_LARGEST:.0e} in size.", field)
    if kind in _DISTRIBUTIONS:
        return _distribution(kind, arguments, field)
    if kind == "range":
        return _range(arguments, most, field)
    return _spaced(kind, arguments, most, field)


def _range(arguments: list[Any], most: int, field: str) -> list[int]:
    if len(arguments) not in (2, 3) or not _whole(arguments) or arguments[2:] == [0]:
        raise Invalid(
            "range takes whole numbers: [start, stop] or [start, stop, step], where stop is "
            "left out and step is not 0. For fractions use linspace.",
            field,
        )
    values = range(*arguments)
    _check_length(len(values), most, field)
    return list(values)


def _spaced(kind: str, arguments: list[Any], most: int, field: str) -> list[float]:
    if len(arguments) != 3 or not _whole(arguments[2:]):
        raise Invalid(f"{kind} takes [first, last, how many].", field)
    if kind == "logspace" and max(map(abs, arguments[:2])) > _LARGEST_EXPONENT:
        raise Invalid("logspace takes powers of ten: [-3, 3, 7] runs from 0.001 to 1000.", field)
    _check_length(arguments[2], most, field)
    return getattr(np, kind)(*arguments).tolist()


def _distribution(kind: Any, ends: list[Any], field: str) -> Distribution:
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise Invalid(f"{kind} takes [low, high], with low below high.", field)
    if kind == "loguniform" and ends[0] <= 0:
        raise Invalid("loguniform takes the values themselves, above 0: [0.001, 1000].", field)
    if kind == "randint" and not _whole(ends):
        raise Invalid("randint takes whole numbers. For fractions use uniform.", field)
    return Distribution(kind, *ends)


def _check_length(length: int, most: int, field: str) -> None:
    if length < 1:
        raise Invalid(f"{field} has no values. Give at least one.", field)
    if length > most:
        raise Invalid(
            f"{field} has {length:,} values, which takes the grid past this server's limit of "
            "candidates (FOLDWISE_MAX_CANDIDATES). List fewer, or give a distribution to a "
            '"random" search.',
            field,
        )


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _LARGEST


def _whole(values: list[Any]) -> bool:
    return all(type(value) is int for value in values)
