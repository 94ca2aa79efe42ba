"""Direct models: common estimators' arithmetic, without their input checks on every call.

Each row is worked out on its own, so its answer is the same in any batch. Where rounding could
decide a label, `FastPathUnavailable` is raised and the estimator itself is asked.
"""

from typing import Any

from foldwise.serving.direct.base import DirectModel
from foldwise.serving.direct.linear import derive_linear
from foldwise.serving.direct.neighbours import derive_neighbours
from foldwise.serving.direct.trees import derive_trees

__all__ = ["DirectModel", "derive"]


def derive(model: Any) -> DirectModel | None:
    """A stand-in for a fitted estimator, if its kind is known."""
    return derive_linear(model) or derive_neighbours(model) or derive_trees(model)
