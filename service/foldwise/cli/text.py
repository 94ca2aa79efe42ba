"""Values as text for a terminal."""

import unicodedata
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from foldwise.diagnostics.formatting import value_text

# Controls, line breaks and undecodable bytes; then the marks that reorder what follows them.
_UNSAFE_KINDS = ("Cc", "Cs", "Zl", "Zp")
_UNSAFE_DIRECTIONS = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")


def printable(text: str) -> str:
    """The text on one line, with anything that a terminal would obey spelled out."""
    return text if text.isprintable() else "".join(map(_visible, text))


def shown(value: Any) -> str:
    """Text as it is, a time as the local clock had it, and anything else as JSON."""
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    return value_text(value)


def settings_text(params: Mapping[str, Any]) -> str:
    """Such as `C=1.0 kernel=rbf`."""
    return " ".join(f"{name}={shown(value)}" for name, value in params.items())


def counted(number: int, noun: str) -> str:
    """Such as `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _visible(character: str) -> str:
    unsafe = (
        unicodedata.category(character) in _UNSAFE_KINDS
        or unicodedata.bidirectional(character) in _UNSAFE_DIRECTIONS
    )
    return ascii(character)[1:-1] if unsafe else character
