"""A tree's limits in rows and levels, as scikit-learn's `BaseDecisionTree` reads them."""

import math
from numbers import Integral
from typing import Any

import numpy as np

UNLIMITED = int(np.iinfo(np.int32).max)


def depth_limit(model: Any) -> int:
    """A model's `max_depth` as a number."""
    return UNLIMITED if model.max_depth is None else int(model.max_depth)


def fewest_rows(model: Any, rows: int) -> tuple[int, int]:
    """A model's `min_samples_split` and `min_samples_leaf` in effect, among so many rows."""
    split, leaf = (
        int(size) if isinstance(size, Integral) else math.ceil(size * rows)
        for size in (model.min_samples_split, model.min_samples_leaf)
    )
    return max(split, 2 * leaf), leaf
