"""The values that a parameter takes, read from the constraints that scikit-learn declares."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

from foldwise.engine import sklearn_private as private
from foldwise.engine.fast_paths import with_fallback

# These stand for inputs that a table cannot be: fitted objects, functions, square matrices.
_UNUSABLE = {"precomputed", "prefit", "pyfunc", "deprecated"}
_WORDS = {
    "_NoneConstraint": "null",
    "_Booleans": "true or false",
    "_ArrayLikes": "a list",
    "_RandomStates": "a whole number from 0 to 4294967295",
    "_CVObjects": "a number of folds",
}
_TYPE_WORDS: dict[Any, str] = {
    bool: "true or false",
    dict: "an object",
    list: "a list",
    tuple: "a list",
    str: "a string",
    Integral: "a whole number",
    Real: "a number",
}


class _Range(NamedTuple):
    """The arguments of scikit-learn's `Interval`, which is only imported when it is needed."""

    kind: type
    low: float
    high: float | None
    closed: str


def whole(low: int) -> Any:
    """The constraint of a whole number from `low` up."""
    return _Range(Integral, low, None, "left")


def number(low: float, high: float | None = None, closed: str = "left") -> Any:
    """The constraint of a number in a range."""
    return _Range(Real, low, high, closed)


def one_of(*names: str) -> Any:
    """The constraint of a choice among strings."""
    return frozenset(names)


def declared(cls: Any) -> dict[str, Any]:
    """The constraints that a scikit-learn class declares, by parameter."""
    return cls._parameter_constraints


class Allowed:
    """The values that one parameter accepts.

    If scikit-learn's constraints cannot be read, only our own lists of names are enforced here,
    and the estimator checks the rest when it is fitted.
    """

    def __init__(self, constraints: Sequence[Any] | str) -> None:
        listed = [Real, str, None] if constraints == "no_validation" else constraints
        self._own_names = {name for each in listed if type(each) is frozenset for name in each}
        made: list[Any] = with_fallback(
            "parameter_constraints", lambda: list(map(_make_constraint, listed)), list
        )
        self._unread = len(made) < len(listed)
        self._constraints = [each for each in made if not each.hidden]
        self._words = list(dict.fromkeys(filter(None, map(_in_words, self._constraints))))

    def __contains__(self, value: Any) -> bool:
        if isinstance(value, str) and value in _UNUSABLE:
            return False
        if self._unread:
            return not (self._own_names and isinstance(value, str)) or value in self._own_names
        # Python counts true and false as numbers; a JSON client does not mean them so.
        if isinstance(value, bool) and "true or false" not in self._words:
            return False
        if isinstance(value, dict) and "an object" not in self._words:  # it passes as a list
            return False
        try:
            return any(each.is_satisfied_by(value) for each in self._constraints)
        except (TypeError, OverflowError):  # a whole number too large for NumPy
            return False

    def __str__(self) -> str:
        return ", or ".join(self._words)

    @property
    def choices(self) -> list[Any]:
        """The values that can be listed."""
        named = [name for each in self._constraints for name in _names(each)]
        flags = [True, False] if "true or false" in self._words else []
        return named + flags + ([None] if "null" in self._words else [])


def _make_constraint(listed: Any) -> Any:
    if isinstance(listed, _Range):
        return private.Interval(listed.kind, listed.low, listed.high, closed=listed.closed)
    if isinstance(listed, frozenset):
        return private.StrOptions(set(listed))
    return private.make_constraint(listed)


def _names(constraint: Any) -> list[str]:
    if type(constraint).__name__ != "StrOptions":
        return []
    return sorted(constraint.options - constraint.deprecated - _UNUSABLE)


def _in_words(constraint: Any) -> str | None:
    """None for what JSON cannot express, such as a callable."""
    if type(constraint).__name__ in ("Options", "StrOptions"):
        names = _names(constraint)
        return ("one of " if len(names) > 1 else "") + ", ".join(map(repr, names))
    if type(constraint).__name__ == "Interval":
        return str(constraint).replace("an int", "a whole number").replace("a float", "a number")
    return _WORDS.get(type(constraint).__name__) or _TYPE_WORDS.get(getattr(constraint, "type", 0))
