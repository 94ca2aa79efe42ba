"""The error for a part of a notebook's search that a job cannot hold."""

from typing import Any

from foldwise.errors import Invalid


def cannot_send(where: str, reason: str, fix: str = "") -> Invalid:
    """`where` is the part's path from an argument of `tune`, joined as `set_params` joins names."""
    return Invalid(f"Cannot send {where}: {reason}. {fix}".strip(), where, code="cannot_send")


def unsendable_generator(where: str) -> Invalid:
    """The error for a `random_state` that is not a seed."""
    return cannot_send(where, "a random generator has no JSON form", "Give a whole number.")


def name_of(value: Any) -> str:
    """The name of a function or a class, or else of the value's class."""
    return getattr(value, "__name__", type(value).__name__)
