"""A tree's limits in rows and levels, as scikit-learn's `BaseDecisionTree` reads them."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

UNLIMITED = int(np.iinfo(np.int32).max)


class TreeLimits(NamedTuple):
    """The limits in effect, in the order that the kernels' parameters have them."""

    max_depth: int
    min_samples_split: int
    min_samples_leaf: int

    @classmethod
    def of(cls, model: Any, rows: int) -> "TreeLimits":
        """A model's limits on a table of so many rows."""
        split, leaf = (
            int(size) if isinstance(size, Integral) else math.ceil(size * rows)
            for size in (model.min_samples_split, model.min_samples_leaf)
        )
        depth = UNLIMITED if model.max_depth is None else int(model.max_depth)
        return cls(depth, max(split, 2 * leaf), leaf)

    def loosest_first(self) -> tuple[int, int, int]:
        """A key to sort by, so that each tree can reuse the most from those before it."""
        return self.min_samples_leaf, self.min_samples_split, -self.max_depth
