"""Direct trees, forests and gradient boosting, with all their nodes in one array for `walker`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn import ensemble, tree
from sklearn.utils import get_tags

from foldwise.serving.direct.base import (
    ROUNDING,
    DirectModel,
    best_classes,
    class_answers,
    log_odds_answers,
    max_magnitude,
)
from foldwise.serving.outputs import Answers, Outputs

_TREES = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_GRADIENT = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_HISTOGRAM = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)


def derive_trees(model: Any) -> DirectModel | None:
    kind = type(model)
    if kind in _TREES + _FORESTS:
        members = model.estimators_ if kind in _FORESTS else [model]
        return _Forest(model, _Trees(model, [_nodes_of_tree(member.tree_) for member in members]))
    if kind in _GRADIENT and model.init in (None, "zero") and model.loss != "exponential":
        stages = [
            _nodes_of_tree(member.tree_, model.learning_rate) for member in model.estimators_.flat
        ]
        start = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))
        return _Boosted(model, _Trees(model, stages), start)
    if kind in _HISTOGRAM and model.is_categorical_ is None:
        stages = [
            _nodes_of_histogram_tree(member.nodes)
            for stage in model._predictors
            for member in stage
        ]
        return _Boosted(model, _Trees(model, stages), model._baseline_prediction)
    return None


class _Nodes(NamedTuple):
    """One tree, or several end to end, as an array for each field of a node."""

    is_leaf: np.ndarray
    left: np.ndarray
    right: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    values: np.ndarray


def _nodes_of_tree(t: Any, rate: float = 1.0) -> _Nodes:
    tests = t.feature, t.threshold, t.missing_go_to_left
    return _Nodes(
        t.children_left < 0, t.children_left, t.children_right, *tests, rate * t.value[:, 0]
    )


def _nodes_of_histogram_tree(n: np.ndarray) -> _Nodes:
    tests = n["feature_idx"], n["num_threshold"], n["missing_go_to_left"]
    return _Nodes(n["is_leaf"] > 0, n["left"], n["right"], *tests, n["value"][:, None])


class _Trees:
    """An ensemble's trees, laid out for the compiled walker."""

    def __init__(self, model: Any, trees: Sequence[_Nodes]) -> None:
        from foldwise.serving.direct import walker

        self._add_leaves, self.count = walker.add_leaves, len(trees)
        self._takes_missing = get_tags(model).input_tags.allow_nan
        # scikit-learn's trees compare float32 features; histogram boosting keeps float64.
        self._precision = np.float64 if type(model) in _HISTOGRAM else np.float32
        joined = _Nodes(*map(np.concatenate, zip(*trees, strict=True)))
        places = _places(joined, np.array([len(each.left) for each in trees]))
        self._nodes = _lay_out(joined, places, np.empty(len(places), walker.NODE), len(trees))
        self.values: np.ndarray = np.empty(joined.values.shape)
        self.values[places] = joined.values

    def add_leaves(self, X: np.ndarray, sums: np.ndarray) -> np.ndarray:
        max_magnitude(X, self._takes_missing)
        rounded = np.ascontiguousarray(X.astype(self._precision, copy=False), np.float64)
        self._add_leaves(rounded, self._nodes, self.count, self.values, sums)
        return sums


def _places(nodes: _Nodes, sizes: np.ndarray) -> np.ndarray:
    """Where each node goes: the roots first, then the two children of each fork in turn."""
    roots, forks = np.cumsum(sizes) - sizes, ~nodes.is_leaf
    offsets = np.repeat(roots, sizes)[forks]
    places = np.empty(len(forks), np.intp)
    places[roots] = np.arange(len(roots))
    places[nodes.left[forks] + offsets] = np.arange(len(roots), len(places), 2)
    places[nodes.right[forks] + offsets] = np.arange(len(roots) + 1, len(places), 2)
    return places


def _lay_out(nodes: _Nodes, places: np.ndarray, into: np.ndarray, trees: int) -> np.ndarray:
    leaf = nodes.is_leaf
    into["child"][places] = np.where(leaf, places, trees + 2 * (np.cumsum(~leaf) - 1))
    into["threshold"][places] = np.where(leaf, np.inf, nodes.threshold)
    into["test"][places] = np.where(leaf, 0, 2 * nodes.column + (nodes.missing_left == 0))
    return into


class _Forest:
    """Matches a tree's or a forest's `predict` and `predict_proba` bit for bit.

    As scikit-learn does with `n_jobs=1`, it adds the trees in order and then divides by their
    number, so even a tied vote falls the same way.
    """

    def __init__(self, model: Any, trees: _Trees) -> None:
        self._trees, self._classes = trees, getattr(model, "classes_", None)

    def __call__(self, X: np.ndarray, outputs: Outputs) -> Answers:
        trees = self._trees
        means = trees.add_leaves(X, np.zeros((X.shape[0], trees.values.shape[1]))) / trees.count
        if self._classes is None:
            return {"predictions": means[:, 0]}
        return class_answers(self._classes.take(means.argmax(axis=1)), means, outputs)


class _Boosted:
    """Matches gradient boosting: the baseline plus each stage in order, then the inverse link."""

    def __init__(self, model: Any, trees: _Trees, start: np.ndarray) -> None:
        self._trees, self._start = trees, start.reshape(1, -1)
        self._classes, self._link = getattr(model, "classes_", None), model._loss.link

    def __call__(self, X: np.ndarray, outputs: Outputs) -> Answers:
        scores = self._trees.add_leaves(X, self._start.repeat(X.shape[0], axis=0))
        if self._classes is None:
            return {"predictions": self._link.inverse(scores[:, 0])}
        labels = self._classes.take(best_classes(scores, ROUNDING))
        return log_odds_answers(labels, scores, outputs)
