"""Functions of a pandas column, put together from library callables alone.

A function defined here could not be unpickled without Foldwise. What these return holds only
`partial`, `methodcaller`, compiled patterns and pandas' own methods, so it loads anywhere.
"""

import re
from collections.abc import Callable, Collection, Mapping
from functools import partial, reduce
from operator import methodcaller
from typing import Any

import pandas as pd

ColumnFunction = Callable[[pd.Series], pd.Series]


def chain(*functions: ColumnFunction) -> ColumnFunction:
    """Each function in turn."""
    return partial(reduce, pd.Series.pipe, functions)


def as_type(dtype: Any) -> ColumnFunction:
    """`Series.astype`."""
    return methodcaller("astype", dtype)


def each(function: Callable[[Any], Any]) -> ColumnFunction:
    """The function of each value that is not missing."""
    return chain(methodcaller("map", function, na_action="ignore"), as_type(object))


def replacing(pattern: str, replacement: str) -> ColumnFunction:
    """`re.sub` on each string, ignoring case."""
    return each(partial(re.compile(pattern, re.IGNORECASE).sub, replacement))


def matching(pattern: str) -> ColumnFunction:
    """True for each string in which the pattern is found, ignoring case."""
    return chain(each(re.compile(pattern, re.IGNORECASE).search), pd.notna)


def among(values: Collection[Any]) -> ColumnFunction:
    """True for each value that is one of these."""
    return methodcaller("isin", sorted(values))


def blanking(test: ColumnFunction) -> ColumnFunction:
    """NaN wherever the test holds."""
    return methodcaller("mask", test)


def where(test: ColumnFunction, *functions: ColumnFunction) -> ColumnFunction:
    """The functions, applied only to the values for which the test holds."""
    return methodcaller("mask", test, chain(methodcaller("where", test), *functions))


def on_strings(*functions: ColumnFunction) -> ColumnFunction:
    """The functions, applied only to the values that are strings."""
    return where(chain(methodcaller("map", type), methodcaller("isin", [str])), *functions)


def looking_up(table: Mapping[Any, Any], *key: ColumnFunction) -> ColumnFunction:
    """The table's entry for each value, or for its `key`, where it has one."""
    entry = chain(*key, each(dict(table).get))
    return methodcaller("mask", chain(entry, pd.notna), entry)


def refusing(test: ColumnFunction, message: str) -> ColumnFunction:
    """Raises a `ValueError` that quotes the message if the test holds for any value.

    No library callable just raises, so the message is put where a number is needed.
    """
    numbers = methodcaller("map", {False: 0, True: message})
    return blanking(chain(test, numbers, as_type(object), as_type("float64"), as_type(bool)))
