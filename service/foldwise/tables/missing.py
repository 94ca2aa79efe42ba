"""Which values count as missing, for files and JSON rows alike."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import pyarrow as pa

from foldwise.schemas.datasets import Column
from foldwise.schemas.missing_markers import AMONG_VALUES, ANYWHERE

SPACES = "".join(chr(code) for code in range(0x3001) if chr(code).isspace()) + "\0\u200b\ufeff"
_REGIONS = {"EMEA", "APAC", "LATAM", "APJ", "ASIA", "EUROPE", "EUR", "ROW"}


def clean(text: str) -> str:
    """A value without surrounding spaces, and with its accents composed."""
    text = text.strip(SPACES)
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def na_is_a_code(others: Sequence[str]) -> bool:
    """Whether NA stands among codes like it, as North America and Namibia do."""
    if any(other.upper() in _REGIONS for other in others):
        return True
    codes = [other for other in others if re.fullmatch(r"[A-Z]{2,5}", other)]
    pairs = {code for code in codes if len(code) == 2} - {"NO", "OK", "ON"}
    return bool(pairs) and 2 * len(codes) >= len(others)


@dataclass(frozen=True)
class MissingMarkers:
    """The texts that mean missing, such as NA: the usual ones, with some added and some kept."""

    added: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()

    def with_option(self, option: Iterable[str] | None) -> "MissingMarkers":
        entries = [clean(entry) for entry in option or ()]
        kept = [entry[1:] for entry in entries if entry[1:] and entry[0] == "!"]
        added = [entry for entry in entries if not (entry[1:] and entry[0] == "!")]
        return markers((*self.added, *added), (*self.kept, *kept))

    @cached_property
    def words(self) -> frozenset[str]:
        """What is missing in a category or text column."""
        return ANYWHERE.difference(self.kept).union(self.added)

    @cached_property
    def values(self) -> frozenset[str]:
        """What is missing in a number, date or boolean column."""
        return AMONG_VALUES.union(self.added)

    @cached_property
    def numbers(self) -> frozenset[float]:
        """Added markers that are numbers, so that -200 also matches -200.0."""
        number = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|inf(inity)?)", re.IGNORECASE)
        return frozenset(float(m.replace(",", ".")) for m in self.added if number.fullmatch(m))


@lru_cache(maxsize=256)
def markers(added: tuple[str, ...] = (), kept: tuple[str, ...] = ()) -> MissingMarkers:
    """The markers with these added and kept. Columns share one object, and so its sets."""
    return MissingMarkers(added, kept)


def markers_of(column: Column) -> MissingMarkers:
    """The markers that a column was read with."""
    return markers(tuple(column.missing_values or ()), tuple(column.kept_values or ()))


@lru_cache(maxsize=256)
def value_set(texts: frozenset[str]) -> pa.Array:
    """The texts as an array, for `pc.is_in`."""
    return pa.array(sorted(texts), pa.string())
