"""A request's values as the matrix that a stored pipeline's first step makes of them."""

from collections.abc import Sequence
from typing import Any

from foldwise.columns.serving import Features, ServingColumns, encoded_categories, stock_features
from foldwise.columns.steps.inputs import as_floats
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.schemas.datasets import Column


def derive_features(step: Any, columns: Sequence[Column]) -> Features:
    """What the fitted `step.transform` does, by the serving forms where they cover it."""
    try:
        return ServingColumns(step, columns)
    except FastPathUnavailable:
        return stock_features(step, columns)


def known_categories(step: Any) -> dict[str, frozenset[str | None]]:
    """The values of each encoded column that are not unseen: those of training, and missing."""
    return {name: frozenset([*seen, None]) for name, seen in encoded_categories(step)}


def as_matrix(columns: Sequence[Column]) -> Features:
    """Numbers and booleans as they are, with NaN for missing."""
    return as_floats([column.name for column in columns])
