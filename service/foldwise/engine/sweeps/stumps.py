"""Gini decision stumps for AdaBoost, found by tallying weights under values that are ranked once.

scikit-learn adds the weights in another order, so a stump is only used where rounding cannot have
changed what it predicts. Otherwise scikit-learn fits that one.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from foldwise.engine.sweeps.base import Fold
from foldwise.engine.sweeps.growing import as_float32

_SAME_VALUE = np.float32(1e-7)  # scikit-learn's FEATURE_THRESHOLD: closer values are never split
_ROUNDING = 1e-9  # of sums of weights, which total 1
_LEAST_WEIGHT = 1e-12  # a side that weighs less could have an impurity that is all rounding
_MOST_TIED = 8

_Rule = tuple[int, float, int, int]
"""A column, a threshold, and the positions of the classes predicted up to it and above it."""


class Cuts:
    """Every place at which a stump could part one fold's rows."""

    def __init__(self, fold: Fold) -> None:
        X, queries = as_float32(fold)
        self._rows = np.asfortranarray(np.vstack([X, *queries]))
        self.classes, codes = np.unique(fold.y, return_inverse=True)
        ranked = [np.unique(column, return_inverse=True) for column in X.T]
        values, sizes = np.concatenate([v for v, _ in ranked]), [len(v) for v, _ in ranked]
        starts = np.cumsum([0, *sizes[:-1]])
        slots = np.column_stack([ranks for _, ranks in ranked]) + starts
        slots += codes[:, None] * len(values)
        ends = np.arange(0, X.size + 1, X.shape[1])
        shape = len(self.classes) * len(values), len(X)
        self._tally = sparse.csc_array((np.ones(X.size), slots.ravel(), ends), shape)
        columns = np.arange(len(sizes)).repeat(sizes)
        is_cut = (columns[1:] == columns[:-1]) & (values[1:] > values[:-1] + _SAME_VALUE)
        self._below = np.flatnonzero(is_cut)
        self._columns, halves = columns[self._below], values.astype(np.float64) / 2
        self._thresholds = halves[self._below] + halves[self._below + 1]

    def best(self, weights: np.ndarray) -> _Rule | None:
        """The stump for these weights, or None if only scikit-learn's own sums can tell."""
        if not len(self._below) or weights.min() < _LEAST_WEIGHT:
            return None
        running = (self._tally @ weights).reshape(len(self.classes), -1).cumsum(axis=1)
        totals = running[:, -1:] / self._rows.shape[1]  # each column holds every row once
        left = running[:, self._below] - totals * self._columns
        sides = [np.maximum(side, _LEAST_WEIGHT / 1e3) for side in (left, totals - left)]
        purity = np.add(*(np.square(side).sum(axis=0) / side.sum(axis=0) for side in sides))
        tied = np.flatnonzero(purity > purity.max() - _ROUNDING)
        if len(tied) > _MOST_TIED or purity.max() < np.square(totals).sum() + _ROUNDING:
            return None
        rules = []
        for at in tied:
            shares = np.array([side[:, at] for side in sides])
            if (np.diff(np.sort(shares)[:, -2:]) < _ROUNDING).any():
                return None
            rules.append((self._columns[at], self._thresholds[at], *shares.argmax(axis=1)))
        first, *others = rules
        agree = (np.array_equal(_apply(first, self._rows), _apply(r, self._rows)) for r in others)
        return first if all(agree) else None


class Stump:
    """What AdaBoost uses of a `DecisionTreeClassifier(max_depth=1)`, on the rows of these cuts."""

    def __init__(self, cuts: Cuts, random_state: int) -> None:
        self._cuts, self._random_state, self.classes_ = cuts, random_state, cuts.classes

    def fit(self, X: np.ndarray, y: Any, sample_weight: np.ndarray) -> None:
        self._rule = self._cuts.best(sample_weight)
        if self._rule is None:
            self._tree = DecisionTreeClassifier(max_depth=1, random_state=self._random_state)
            self._tree.fit(X, y, sample_weight)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[_apply(self._rule, X)] if self._rule else self._tree.predict(X)


def _apply(rule: _Rule, X: np.ndarray) -> np.ndarray:
    column, threshold, up_to, above = rule
    return np.where(X[:, column].astype(np.float32) <= np.float64(threshold), up_to, above)
