"""Direct forms of scikit-learn's trees, forests and boosting."""

from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.utils import get_tags

from foldwise.serving.direct.base import (
    ROUNDING,
    DirectModel,
    ProbabilityModel,
    RowScores,
    logistic,
)
from foldwise.serving.direct.layout import CategorySets, Nodes, Trees

_TREES = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
BAGGING = (ensemble.BaggingClassifier, ensemble.BaggingRegressor)
_ADABOOST = (ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor)
_GRADIENT = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_HISTOGRAM = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
WALKED = (*_TREES, *_FORESTS, *BAGGING, *_ADABOOST, *_GRADIENT, *_HISTOGRAM)


def derive_trees(model: Any) -> DirectModel | None:
    kind = type(model)
    if kind in _TREES + _FORESTS:
        members = model.estimators_ if kind in _FORESTS else [model]
        return _Forest(model, [_nodes(member) for member in members])
    if kind in BAGGING and type(model.estimator_) in _TREES:
        members = zip(model.estimators_, model.estimators_features_, strict=True)
        return _Forest(model, [_bagged(model, *member) for member in members])
    if kind in _ADABOOST and type(model.estimator_) in _TREES:
        return _AdaBoostVote(model) if hasattr(model, "classes_") else _AdaBoostMedian(model)
    if kind in _GRADIENT and model.init in (None, "zero") and model.loss != "exponential":
        stages = [_nodes(member, model.learning_rate) for member in model.estimators_.flat]
        start = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))
        return Boosted(model, _laid_out(model, stages), start, model._loss.link.inverse)
    if kind in _HISTOGRAM and all(known.dtype.kind in "iuf" for known in _categories(model)):
        return _HistogramBoosted(model)
    return None


def _nodes(member: Any, rate: float = 1.0) -> Nodes:
    t = member.tree_
    links = t.children_left < 0, t.children_left, t.children_right
    tests = t.feature, t.threshold, t.missing_go_to_left
    return Nodes(*links, *tests, rate * t.value[:, 0], np.zeros(t.node_count, bool))


def _bagged(model: Any, member: Any, features: np.ndarray) -> Nodes:
    """A bagged tree knows only some of the columns, and perhaps only some of the classes."""
    nodes = _nodes(member)
    values = nodes.values
    if hasattr(model, "classes_"):
        values = np.zeros((len(values), model.n_classes_))
        values[:, member.classes_] = nodes.values
    return nodes._replace(column=features[nodes.column.clip(0)], values=values)


def _laid_out(model: Any, trees: list[Nodes]) -> Trees:
    return Trees(trees, np.float32, get_tags(model).input_tags.allow_nan)


class _Forest(ProbabilityModel):
    """Matches `predict` and `predict_proba` of a tree, a forest or bagged trees bit for bit.

    As scikit-learn does with `n_jobs=1`, it adds the trees in order and then divides by their
    number, so even a tied vote falls the same way.
    """

    def __init__(self, model: Any, trees: list[Nodes]) -> None:
        super().__init__(model)
        self._trees = _laid_out(model, trees)
        self._zeros = np.zeros(self._trees.values.shape[1])

    def scores(self, X: Any) -> RowScores:
        trees = self._trees
        return RowScores(trees.add_leaves(trees.checked(X), self._zeros) / trees.count)


class _AdaBoostVote(DirectModel):
    """Matches SAMME bit for bit: a tree's weight goes to its class, and comes off the others."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        trees, count = [], len(self.classes)
        for member, weight in zip(model.estimators_, model.estimator_weights_, strict=False):
            nodes = _nodes(member)
            chosen = member.classes_[nodes.values.argmax(axis=1), None] == self.classes
            trees.append(nodes._replace(values=np.where(chosen, weight, -1 / (count - 1) * weight)))
        self._trees, self._total = _laid_out(model, trees), model.estimator_weights_.sum()

    def scores(self, X: Any) -> RowScores:
        trees = self._trees
        votes = trees.add_leaves(trees.checked(X), np.zeros(len(self.classes))) / self._total
        return RowScores(votes[:, 1:] - votes[:, :1] if len(self.classes) == 2 else votes)

    def predict_proba(self, scores: RowScores) -> np.ndarray:
        votes, count = scores.values, len(self.classes)
        return logistic(np.hstack([-votes, votes]) / 2 if count == 2 else votes / (count - 1))


class _AdaBoostMedian(DirectModel):
    """Matches `AdaBoostRegressor`: the weighted median of its trees' predictions."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._trees = _laid_out(model, [_nodes(member) for member in model.estimators_])
        self._weights = model.estimator_weights_

    def scores(self, X: Any) -> RowScores:
        trees = self._trees
        each = trees.add_leaves(trees.checked(X), np.zeros(trees.count))
        order, rows = each.argsort(axis=1), np.arange(len(each))
        reached = self._weights[order].cumsum(axis=1)
        median = (reached >= reached[:, -1:] / 2).argmax(axis=1)
        return RowScores(each[rows, order[rows, median], None])


class Boosted(DirectModel):
    """Matches gradient boosting: the baseline plus each stage in order, then the inverse link."""

    def __init__(self, model: Any, trees: Trees, start: np.ndarray, inverse_link: Any) -> None:
        super().__init__(model)
        self._trees, self._start, self._inverse_link = trees, start, inverse_link

    def scores(self, X: Any) -> RowScores:
        sums = self._trees.add_leaves(self._features(X), self._start)
        if self.classes is None:
            return RowScores(self._inverse_link(sums))
        # The sums are the same bits, but the libraries differ in softmax, and in who wins a tie.
        return RowScores(sums, ROUNDING)

    def _features(self, X: Any) -> np.ndarray:
        return self._trees.checked(X)


def _categories(model: Any) -> list[np.ndarray]:
    """The values that histogram boosting saw in each of its categorical columns."""
    if model.is_categorical_ is None:
        return []
    return model._preprocessor.named_transformers_["encoder"].categories_


class _HistogramBoosted(Boosted):
    """Matches histogram boosting.

    That moves its categorical columns to the front, and replaces each of their values by its
    position among those of training. An unseen value becomes NaN.
    """

    def __init__(self, model: Any) -> None:
        is_categorical = model.is_categorical_
        if is_categorical is None:
            is_categorical = np.zeros(model.n_features_in_, bool)
        self._categorical = np.flatnonzero(is_categorical)
        columns, sets = np.argsort(~is_categorical, kind="stable"), CategorySets()
        stages = [_histogram_nodes(t, columns, sets) for stage in model._predictors for t in stage]
        trees = Trees(stages, np.float64, True, sets.words)
        super().__init__(model, trees, model._baseline_prediction, model._loss.link.inverse)
        # Complex numbers sort by their real part first, so one search serves all the columns.
        known = [each[~np.isnan(each)] for each in _categories(model)]
        pairs = zip(self._categorical, known, strict=True)
        self._keys = np.concatenate([*(column + 1j * each for column, each in pairs), [np.inf]])
        self._codes = np.concatenate([*(np.arange(len(each)) for each in known), [np.nan]])

    def _features(self, X: Any) -> np.ndarray:
        X = self._trees.checked(X)
        if len(self._categorical):
            X, keys = X.copy(), self._categorical + 1j * X[:, self._categorical]
            at = self._keys[:-1].searchsorted(keys)
            X[:, self._categorical] = np.where(self._keys[at] == keys, self._codes[at], np.nan)
        return X


def _histogram_nodes(predictor: Any, columns: np.ndarray, sets: CategorySets) -> Nodes:
    n = predictor.nodes
    leaf, thresholds = n["is_leaf"] > 0, n["num_threshold"].copy()
    by_category = (n["is_categorical"] > 0) & ~leaf
    left_sets = predictor.raw_left_cat_bitsets[n["bitset_idx"][by_category]]
    thresholds[by_category] = [sets.add(bits) for bits in left_sets.tolist()]
    tests = columns[n["feature_idx"]], thresholds, n["missing_go_to_left"]
    return Nodes(leaf, n["left"], n["right"], *tests, n["value"][:, None], by_category)
