"""Fitting one transformer on a split: scikit-learn's way, and the hook for faster ways."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise.engine.fast_paths import FastPathUnavailable

if TYPE_CHECKING:
    from foldwise.engine.candidates import CandidateStep

Parts = list[Any]
"""The rows to fit on, then each set of rows to transform."""


def fit_and_transform(transformer: Any, parts: Parts, y: Any) -> Parts:
    """Fit an unfitted transformer on the first part, as `Pipeline` would, and apply it to all."""
    if hasattr(transformer, "fit_transform"):
        first = transformer.fit_transform(parts[0], y)
    else:
        first = transformer.fit(parts[0], y).transform(parts[0])
    return [first, *map(transformer.transform, parts[1:])]


class StepFitter:
    """Fits the transformers of a search over `X`. A subclass may give the same matrices sooner."""

    def __init__(self, X: Any) -> None:
        self.X = X

    def on_rows(self, step: "CandidateStep", rows: Sequence[np.ndarray], y: Any) -> Parts:
        """A pipeline's first step, given row positions in `X`. If declined, stock code runs."""
        raise FastPathUnavailable

    def on_parts(self, transformer: Any, parts: Parts, y: Any) -> Parts:
        """A later step, unfitted, given what the steps before it made of the rows."""
        return fit_and_transform(transformer, parts, y)
