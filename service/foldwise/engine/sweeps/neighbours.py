"""The nearest neighbours sweep: one query serves every `n_neighbors` and weighting."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.extmath import weighted_mode

from foldwise.engine.sweeps.base import Fold, Predict, Predictors, Sweep
from foldwise.engine.sweeps.nearest import NeighbourLists

_ROUNDING = 1e-12
_CLOSE_TARGETS = 1e-4  # of their size; a sum's last bit is then over 1e-12 of their range
_SMALL_FOLD = 100_000  # pairs of rows, below which asking again costs next to nothing


class Neighbours(Sweep):
    """Sweeps k by cutting the longest list. Rows where a tie could matter are queried again."""

    estimators = ("sklearn.KNeighborsClassifier", "sklearn.KNeighborsRegressor")
    axes = ("n_neighbors", "weights")
    one_fit = True
    example = ({"n_neighbors": 3, "weights": "distance"}, {"n_neighbors": 5})

    def accepts(self, params: Mapping[str, Any]) -> bool:
        named = isinstance(params["metric"], str) and params["metric"] != "precomputed"
        counted = params["n_neighbors"] is not None and not callable(params["weights"])
        return named and counted and not params["metric_params"]

    def cost(self, params: Mapping[str, Any]) -> float:
        # Euclidean distances come from a matrix product, and other powers call `pow`.
        return {2: 1.0, 1: 3.0}.get(params["p"], 30.0)

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        rows = len(fold.y)
        order = sorted(range(len(models)), key=lambda at: models[at].n_neighbors)
        # With algorithm="auto", a k of half the rows or more turns to brute force.
        few = [at for at in order if models[at].n_neighbors < rows // 2]
        many = [at for at in order[len(few) :] if models[at].n_neighbors <= rows]
        for members in filter(None, (few, many)):
            largest = fold.fit(models[members[-1]])
            by_query = _neighbours_of(fold, largest, exact=False)
            for at in members:
                yield at, partial(_predict, by_query, models[at])

    def predictor(self, fold: Fold, fitted: Any) -> Predict:
        return partial(_predict, _neighbours_of(fold, fitted, exact=True), fitted)


def _neighbours_of(fold: Fold, fitted: Any, exact: bool) -> list[Any]:
    kind: Any = _Votes if hasattr(fitted, "classes_") else partial(_Averages, exact=exact)
    return [kind(fitted, NeighbourLists(fitted, query, fold.threads)) for query in fold.queries]


def _predict(by_query: Sequence[Any], model: Any, method: str, query: int) -> np.ndarray:
    return getattr(by_query[query], method)(model.n_neighbors, model.weights == "distance")


def distance_weights(distances: np.ndarray) -> np.ndarray:
    """As scikit-learn's `_get_weights`: neighbours at distance zero take all of the weight."""
    with np.errstate(divide="ignore"):
        weights = 1.0 / distances
    coincide = np.isinf(weights[:, 0])
    weights[coincide] = np.isinf(weights[coincide])
    return weights


class _Votes:
    """A classifier's votes, counted on from one k to the next larger."""

    def __init__(self, model: Any, nearest: NeighbourLists) -> None:
        self._classes, self._nearest = model.classes_, nearest
        self._rows = np.arange(len(nearest.targets))
        self._weights = {
            False: np.ones_like(nearest.distances),
            True: distance_weights(nearest.distances),
        }
        self._counted = {False: 0, True: 0}
        self._votes = {
            key: np.zeros((len(self._rows), len(self._classes))) for key in (False, True)
        }

    def _up_to(self, k: int, weighted: bool) -> np.ndarray:
        votes, targets = self._votes[weighted], self._nearest.targets
        for column in range(self._counted[weighted], k):
            votes[self._rows, targets[:, column]] += self._weights[weighted][:, column]
        self._counted[weighted] = k
        return votes

    def _recount(self, distances: np.ndarray, targets: np.ndarray, weighted: bool) -> np.ndarray:
        votes = np.zeros((len(targets), len(self._classes)))
        weights = distance_weights(distances) if weighted else 1.0
        np.add.at(votes, (np.arange(len(targets))[:, None], targets), weights)
        return votes

    def predict_proba(self, k: int, weighted: bool) -> np.ndarray:
        votes = self._up_to(k, weighted).copy()
        if (unsure := self._nearest.tied_at_cut(k).nonzero()[0]).size:
            votes[unsure] = self._recount(*self._nearest.query_again(unsure, k), weighted)
        return votes / votes.sum(axis=1)[:, None]

    def predict(self, k: int, weighted: bool) -> np.ndarray:
        votes = self._up_to(k, weighted)
        winners = votes.argmax(axis=1)
        if (unsure := self._too_close(votes, k, weighted)).size:
            distances, targets = self._nearest.query_again(unsure, k)
            if weighted:
                winners[unsure] = weighted_mode(targets, distance_weights(distances), axis=1)[
                    0
                ].ravel()
            else:
                winners[unsure] = self._recount(distances, targets, False).argmax(axis=1)
        return self._classes[winners]

    def _too_close(self, votes: np.ndarray, k: int, weighted: bool) -> np.ndarray:
        """The rows whose winner could change with the tied neighbours, or the order of adding."""
        tied = self._nearest.tied_at_cut(k)
        if votes.shape[1] < 2 or not (weighted or tied.any()):
            return self._rows[:0]
        ranked = np.sort(votes, axis=1)
        swing = 2 * tied * self._weights[weighted][:, k - 1] + _ROUNDING * ranked[:, -1]
        close = ranked[:, -1] - ranked[:, -2] <= swing
        return (close if weighted else close & (tied > 0)).nonzero()[0]


class _Averages:
    """A regressor's predictions: the mean of the first k neighbours' targets."""

    def __init__(self, model: Any, nearest: NeighbourLists, exact: bool) -> None:
        self._nearest = nearest
        self._exact = exact or len(nearest.targets) * model.n_samples_fit_ <= _SMALL_FOLD

    def predict(self, k: int, weighted: bool) -> np.ndarray:
        nearest = self._nearest
        distances, targets = nearest.distances[:, :k].copy(), nearest.targets[:, :k].copy()
        unsure = nearest.tied_at_cut(k) > 0
        # The order of tied neighbours only rounds a sum. But on few rows that settles ranks, and
        # among large, close targets such as timestamps it is a visible share of the error.
        tied = nearest.order_is_tied(k).nonzero()[0]
        if not self._exact:
            some = targets[tied].astype(np.float64)
            tied = tied[np.ptp(some, axis=1) < _CLOSE_TARGETS * np.abs(some).max(axis=1)]
        unsure[tied] = True
        if unsure.any():
            distances[unsure], targets[unsure] = nearest.query_again(unsure.nonzero()[0], k)
        if not weighted:
            return targets.mean(axis=1)
        weights = distance_weights(distances)
        return (targets * weights).sum(axis=1) / weights.sum(axis=1)
