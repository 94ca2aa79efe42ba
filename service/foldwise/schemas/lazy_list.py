"""The long lists of a request, which as Python objects would take ten times their size in JSON."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pydantic import WrapValidator

MOST_VALUES_HELD = 200_000
"""A request with more values than this has its rows in a `LazyList`."""

Paths = frozenset[tuple[str, ...]]
"""Places in a JSON document, each as the keys that lead there. "*" is any key or position."""


class LazyList:
    """A list whose items are made anew, a few at a time, whenever it is gone through."""

    def __init__(self, length: int, items: Callable[[], Iterable[Any]]) -> None:
        self._length, self._items = length, items

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items())


Items = list[Any] | LazyList

OR_LAZY = WrapValidator(
    lambda value, check: value if isinstance(value, list | LazyList) else check(value)
)
"""Lets a field that takes a list of anything take a `LazyList` too. Neither is copied."""


def list_of(length: int, items: Callable[[], Iterable[Any]], width: int = 1) -> Items:
    """A list of items of `width` values each, which is lazy if that makes many."""
    return LazyList(length, items) if length * width > MOST_VALUES_HELD else list(items())


def mapped(change: Callable[[Any], Any], items: Items) -> Items:
    """Each item changed, lazily if the list is lazy."""
    if isinstance(items, LazyList):
        return LazyList(len(items), lambda: map(change, items))
    return list(map(change, items))
