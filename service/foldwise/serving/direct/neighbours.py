"""Direct k-nearest neighbours: a vote among those that scikit-learn, or its stand-in, finds."""

import math
from copy import copy
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.kernels.loading import KERNELS
from foldwise.engine.sweeps.nearest import TIED, scanned_rows
from foldwise.engine.sweeps.neighbours import distance_weights
from foldwise.serving.direct.base import (
    ROUNDING,
    DirectModel,
    ProbabilityModel,
    RowScores,
    max_magnitude,
)

NEIGHBOURS = (KNeighborsClassifier, KNeighborsRegressor)

_ORDERS = {"euclidean": 2, "manhattan": 1}
_FEWEST_COMPILED = 32  # rows, to repay laying out the training rows by column
_MOST_SCANNED = 256  # among more rows a tie is likely, and a second scan would double the work
# A scan finds a squared distance as a difference of large numbers. Below this share of them, too
# few of its digits are left to agree with scikit-learn on a weight.
_CANCELLATION = 1e-5


def derive_neighbours(model: Any) -> DirectModel | None:
    if type(model) not in NEIGHBOURS:
        return None
    if model._fit_method != "brute":
        return _NeighbourVote(model, _TreeSearch(model))
    if model.effective_metric_ not in _ORDERS or model.metric_params:
        return None
    scans = isinstance(model._fit_X, np.ndarray) and model.n_neighbors < model.n_samples_fit_
    return _NeighbourVote(model, _BruteSearch(model)) if scans else None


class _TreeSearch:
    """Matches `kneighbors` with a k-d or ball tree, whose ties do not depend on the batch.

    Where the tree prunes little, a batch goes to the search's `neighbours` kernel.
    """

    def __init__(self, model: Any) -> None:
        self._model, self._tree, self._count = model, model._tree, model.n_neighbors
        scans = self._count < model.n_samples_fit_ and scanned_rows(
            model, model._fit_X, self._count + 1
        )
        self._kernel = KERNELS["neighbours"].for_work(math.inf) if scans else None

    def __call__(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self._kernel or len(X) < _FEWEST_COMPILED or X.dtype != np.float64:
            return self._tree.query(X, self._count)
        known, metric = self._model._fit_X, self._model.effective_metric_
        distances, found = self._kernel.search(known, X, self._count + 1, metric)
        # Only the tree knows in which order it meets neighbours that are equally far.
        tied = (distances[:, 1:] <= distances[:, :-1] * TIED).any(axis=1)
        distances, found = distances[:, :-1].copy(), found[:, :-1].copy()
        if tied.any():
            distances[tied], found[tied] = self._tree.query(X[tied], self._count)
        return distances, found


class _BruteSearch:
    """Matches `kneighbors` by brute force, whose rounding depends on the batch.

    It asks for one more neighbour, and declines if that one is nearly as close as the last.
    """

    def __init__(self, model: Any) -> None:
        self._model = copy(model)
        vars(self._model).pop("feature_names_in_", None)  # it is given arrays here
        self._known = model._fit_X.astype(np.float64, copy=False)
        self._order = _ORDERS[model.effective_metric_]
        self._reach = np.vecdot(self._known, self._known).max()

    def __call__(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if len(X) > _MOST_SCANNED:
            raise FastPathUnavailable
        found = self._model.kneighbors(X, self._model.n_neighbors + 1, return_distance=False)
        found.sort(axis=1)
        gaps = [np.linalg.norm(self._known[at] - X, self._order, axis=1) for at in found.T]
        order = np.argsort(distances := np.column_stack(gaps), axis=1, kind="stable")
        distances, found = (np.take_along_axis(a, order, axis=1) for a in (distances, found))
        self._check(distances**2, self._reach + np.vecdot(X, X))
        return distances[:, :-1], found[:, :-1]

    def _check(self, squares: np.ndarray, sizes: np.ndarray) -> None:
        if (squares[:, -1] - squares[:, -2] <= ROUNDING * (sizes + squares[:, -1])).any():
            raise FastPathUnavailable
        cancels = self._order == 2 and self._model.weights == "distance"
        if cancels and (squares[:, 0] <= _CANCELLATION * sizes).any():
            raise FastPathUnavailable


class _NeighbourVote(ProbabilityModel):
    """Matches `predict` and `predict_proba`, with uniform or distance weights."""

    def __init__(self, model: Any, find: _TreeSearch | _BruteSearch) -> None:
        super().__init__(model)
        self._find, self._targets = find, model._y
        self._by_distance = model.weights == "distance"

    def scores(self, X: Any) -> RowScores:
        max_magnitude(X)
        distances, found = self._find(np.ascontiguousarray(X))
        targets = self._targets[found]
        weights = distance_weights(distances) if self._by_distance else None
        if self.classes is None:
            means = np.average(targets, axis=1, weights=weights, keepdims=True)
            return RowScores(means, ROUNDING * np.abs(targets).max())
        shares = _shares(targets, weights, len(self.classes))
        return RowScores(shares, 0 if weights is None else 100 * ROUNDING)


def _shares(codes: np.ndarray, weights: np.ndarray | None, classes: int) -> np.ndarray:
    size = len(codes) * classes
    slots = codes + np.arange(0, size, classes)[:, None]
    votes = np.bincount(slots.ravel(), None if weights is None else weights.ravel(), size)
    votes = votes.reshape(-1, classes)
    return votes / votes.sum(axis=1, keepdims=True)
