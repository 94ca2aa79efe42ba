"""Fits whole decision trees with `TreeGrower`: alone, or as the members of bagging and AdaBoost."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.class_weight import compute_sample_weight

from foldwise.engine import sklearn_private as private
from foldwise.engine.kernels.overriding import fit_with
from foldwise.engine.kernels.tree_sizes import UNLIMITED, TreeLimits
from foldwise.engine.sweeps.base import Fold, copy_with
from foldwise.engine.sweeps.growing import (
    TreeGrower,
    as_float32,
    can_grow,
    is_finite_matrix,
    resampled,
    seeded,
)
from foldwise.engine.sweeps.pruning import Pruning


def fit_root(fold: Fold, model: Any) -> Any:
    """A copy that never splits, so that scikit-learn checks and describes the rows cheaply."""
    root = fold.fit(copy_with(model, min_samples_split=len(fold.y) + 1))
    root.min_samples_split = model.min_samples_split
    return root


def row_weights(fold: Fold, model: Any) -> np.ndarray | None:
    """Each row's own weight times its class's."""
    weights = fold.weights
    if weights is not None:
        weights = private._check_sample_weight(weights, fold.X, dtype=np.float64)
    if model.class_weight is None:
        return weights
    by_class = compute_sample_weight(model.class_weight, fold.y)
    return by_class if weights is None else weights * by_class


class TreeFitter:
    """Fits so many trees that differ only in their seeds, on rows of the same shape and classes."""

    def __init__(self, trees: int) -> None:
        self._trees = trees
        self._root: Any = None
        self._latest: tuple[Any, TreeGrower] | None = None  # some rows, and their grower

    def fit(self, fold: Fold, model: Any) -> None:
        """Leave the tree as its own `fit` would."""
        if not can_grow(fold, model):
            fold.fit(model)
            return
        root = self._root = self._root or fit_root(fold, model)
        if not self._latest or self._latest[0] is not fold.X:
            self._latest = fold.X, TreeGrower(root, fold, self._trees)
        limits = [TreeLimits.of(model, len(fold.y))]
        [tree] = self._latest[1].grow(model.random_state, row_weights(fold, root), limits)
        vars(model).update(vars(root) | vars(model), tree_=Pruning.of(model).apply(tree))


def has_tree_members(fold: Fold, ensemble: Any) -> bool:
    """Whether `fit_ensemble` covers this bagging or AdaBoost, and these rows."""
    kinds = (type(None), DecisionTreeClassifier, DecisionTreeRegressor)
    return type(ensemble.estimator) in kinds and is_finite_matrix(fold)


def fit_ensemble(fold: Fold, ensemble: Any, resamples: bool = False) -> None:
    """Let the ensemble's own `fit` run, on members that skip `clone` and the checks of input.

    AdaBoost's regressor `resamples` the rows. It is given their numbers, so they are ranked once.
    """
    fitter, stock = TreeFitter(ensemble.n_estimators), type(ensemble)
    kind = _TreeOnRowNumbers if resamples else _Member
    rows = replace(fold, queries=(), memo={})

    def make_member(random_state: Any, append: bool = True) -> _Member:
        random = random_state if hasattr(random_state, "randint") else seeded(random_state)
        tree = copy_with(ensemble.estimator_, random_state=random.randint(UNLIMITED))
        ensemble.estimators_ += [member := kind(tree, fitter, rows)] * append
        return member

    def boost(step: int, X: Any, *others: Any) -> Any:
        return stock._boost(ensemble, step, np.arange(len(X)) if resamples else X, *others)

    fit_with(ensemble, fold.X, fold.y, fold.weights, _make_estimator=make_member, _boost=boost)
    ensemble.estimators_ = [member.tree for member in ensemble.estimators_]


class _Member:
    """What an ensemble's `fit` uses of a tree. `fold` has the ensemble's rows."""

    def __init__(self, tree: Any, fitter: TreeFitter, fold: Fold) -> None:
        self.tree, self._fitter, self._fold = tree, fitter, fold

    @property
    def classes_(self) -> np.ndarray:
        return self.tree.classes_

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> None:
        self._fitter.fit(Fold(X, y, sample_weight, ()), self.tree)

    def predict(self, X: Any) -> np.ndarray:
        """AdaBoost asks only for the rows that it is fitted on."""
        return self.tree.predict(as_float32(self._fold)[0], check_input=False)


class _TreeOnRowNumbers(_Member):
    """A regression tree that is given the numbers of rows in place of their values."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> None:
        self._fitter.fit(resampled(self._fold, X, y), self.tree)
