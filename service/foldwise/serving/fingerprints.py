"""Recognises the rows that a model was trained on, without keeping them.

The hash is spelled out here because stored fingerprints must outlive any library's release.
"""

from hashlib import blake2b

import numpy as np
import pandas as pd

_MULTIPLIERS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))
_MISSING = np.uint64(0x7FF8000000000000)
_STANDARD_ERRORS = 4


def fingerprints(X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """One 64-bit number for each row with its target."""
    mixed = np.ones(len(X), np.uint64)
    for column in (*(values for _, values in X.items()), pd.Series(y).infer_objects()):
        mixed ^= _bits(column)
        for multiplier in _MULTIPLIERS:
            mixed ^= mixed >> np.uint64(31)
            mixed *= multiplier
    return mixed


def to_bytes(prints: np.ndarray) -> bytes:
    """The stored form: sorted, little-endian, repeats included."""
    return np.sort(prints).astype("<u8").tobytes()


class TrainingRows:
    """Counts how many of the rows that it is shown were training rows."""

    def __init__(self, stored: bytes) -> None:
        prints = np.frombuffer(stored, "<u8")
        self._known, counts = np.unique(prints, return_counts=True)
        # Good and Turing's estimate of how often a new row equals a known one by chance.
        self._chance = 1 - int(np.count_nonzero(counts == 1)) / len(prints)
        self._sample = len(prints)
        self.shown = self.matched = 0

    def show(self, X: pd.DataFrame, y: np.ndarray) -> None:
        prints = fingerprints(X, y)
        nearest = self._known.take(np.searchsorted(self._known, prints), mode="clip")
        self.shown += len(prints)
        self.matched += int(np.count_nonzero(nearest == prints))

    @property
    def beyond_chance(self) -> bool:
        """Whether more rows matched than would among new rows, where values often repeat."""
        if not self.matched:
            return False
        # A sample with no repeats shows only that chance is below about one in its size.
        spread = max(self._chance, 1 / self._sample) * (1 - self._chance)
        variance = spread * (1 / self.shown + 2 / self._sample)
        return self.matched / self.shown > self._chance + _STANDARD_ERRORS * variance**0.5


def _bits(column: pd.Series) -> np.ndarray:
    """Equal for equal values, whether a number came as an integer or a float."""
    if column.dtype.kind == "M":
        return column.to_numpy("datetime64[us]").view(np.uint64)
    if column.dtype.kind in "biuf":
        numbers = column.to_numpy(np.float64, na_value=np.nan) + 0.0  # turns -0.0 into 0.0
        return np.where(np.isnan(numbers), _MISSING, numbers.view(np.uint64))
    codes, texts = pd.factorize(column)
    digests = b"".join(blake2b(str(t).encode(), digest_size=8).digest() for t in texts.tolist())
    return np.append(np.frombuffer(digests, "<u8"), _MISSING)[codes]
