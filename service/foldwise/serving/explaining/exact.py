"""Exact Shapley values of linear models and trees, for the columns of the estimator's own input.

Trees use path-dependent TreeSHAP, whose background is the count of training rows in each node.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from foldwise.columns.steps.kind import require
from foldwise.engine.fast_paths import FastPathUnavailable

_FORESTS = ("DecisionTree", "RandomForest", "ExtraTrees")
_MOST_NODES_FOR_SHAP = 30_000


class Additive(NamedTuple):
    """The output of an estimator that is a sum, and its terms."""

    output: Callable[[Any], np.ndarray] | None
    """The margin of each row; None where the terms add up to the prediction or probabilities."""
    terms: Callable[[Any], np.ndarray]
    """By row, input column and output."""


def additive(model: Any, background: Any) -> Additive:
    """Raises `FastPathUnavailable` for other kinds. `background` is rows of the model's input."""
    name = type(model).__name__.removesuffix("Classifier").removesuffix("Regressor")
    if name in _FORESTS:
        members = getattr(model, "estimators_", [model])
        return Additive(None, _sklearn_terms(members, 1 / len(members)))
    match name:
        case "GradientBoosting":
            by_class = [_sklearn_terms(each, model.learning_rate) for each in model.estimators_.T]
            return Additive(getattr(model, "decision_function", None), partial(_joined, by_class))
        case "HistGradientBoosting":
            return Additive(model._raw_predict, _histogram_terms(model))
        case "LGBM":
            predict = partial(model.booster_.predict, num_threads=1)
            return Additive(
                partial(predict, raw_score=True),
                lambda X: _without_bias(predict(_dense(X), pred_contrib=True), X),
            )
        case "XGB":
            predict = partial(_ask_xgboost, model)
            return Additive(
                partial(predict, output_margin=True),
                lambda X: _without_bias(predict(X, pred_contribs=True), X),
            )
    return _linear(model, background)


def _linear(model: Any, background: Any) -> Additive:
    if not hasattr(model, "coef_"):
        raise FastPathUnavailable
    require(type(model).__name__ != "SVC" or len(model.classes_) == 2)  # or they are for pairs
    weights, mean = np.atleast_2d(_dense(model.coef_)).T, _dense(background).mean(axis=0)
    margin = (
        model.decision_function
        if is_classifier(model)
        else getattr(model, "_linear_predictor", None)
    )
    return Additive(margin, lambda X: (_dense(X) - mean)[:, :, None] * weights)


class _TreeShap:
    """`shap.TreeExplainer` for a sum of trees."""

    def __init__(self, trees: list[dict[str, np.ndarray]], dtype: type) -> None:
        from shap import TreeExplainer  # which takes seconds to import

        self._explainer = TreeExplainer({"trees": trees, "input_dtype": dtype})
        self.thresholds: np.ndarray = self._explainer.model.thresholds

    def __call__(self, X: Any) -> np.ndarray:
        values = self._explainer.shap_values(_dense(X), check_additivity=False)
        return values.reshape(*X.shape, -1)


def _tree(is_leaf: Any, left: Any, right: Any, gaps_left: Any, **rest: Any) -> dict[str, Any]:
    left, right = (np.where(is_leaf, -1, side.astype(np.int32)) for side in (left, right))
    default = np.where(gaps_left, left, right)
    return {"children_left": left, "children_right": right, "children_default": default, **rest}


def _sklearn_terms(members: Any, weight: float) -> Callable[[Any], np.ndarray]:
    """For a weighted sum of scikit-learn's trees. Past a size, shap is too slow for one row."""
    trees = [_sklearn_tree(each.tree_, weight) for each in members]
    if sum(each.tree_.node_count for each in members) <= _MOST_NODES_FOR_SHAP:
        return _TreeShap(trees, np.float32)
    from foldwise.serving.explaining.quadrature import shapley_values  # which loads Numba

    depths = [each.tree_.max_depth for each in members]
    zeros = np.zeros((1, members[0].n_features_in_))
    expected = _TreeShap(trees[:1], np.float32)(zeros)
    found = shapley_values(trees[:1], depths[:1], zeros)
    if not np.allclose(found, expected, 0, 1e-6 * np.abs(trees[0]["values"]).max()):
        raise ValueError("The values differ from shap's.")
    return lambda X: shapley_values(trees, depths, _dense(X))


def _sklearn_tree(tree: Any, weight: float) -> dict[str, np.ndarray]:
    return _tree(
        tree.children_left < 0,
        tree.children_left,
        tree.children_right,
        tree.missing_go_to_left,
        features=tree.feature,
        thresholds=tree.threshold,
        values=tree.value[:, 0] * weight,
        node_sample_weight=tree.weighted_n_node_samples.copy(),
    )


class _HistogramTreeShap(_TreeShap):
    """For one class's trees of histogram boosting.

    shap would read a split on categories as one on a number. It needs only each node's column and
    the way that the row goes, so for each row such nodes get a threshold that sends it that way.
    """

    def __init__(self, predictors: list[Any]) -> None:
        trees, places, columns, bitsets = [], [], [], []
        for number, predictor in enumerate(predictors):
            nodes = predictor.nodes
            tree = _tree(
                *(nodes[name] for name in ("is_leaf", "left", "right", "missing_go_to_left")),
                features=nodes["feature_idx"],
                thresholds=nodes["num_threshold"].copy(),
                values=nodes["value"][:, None].copy(),
                node_sample_weight=nodes["count"].astype(float),
            )
            trees.append(tree)
            [at] = np.nonzero(nodes["is_categorical"].astype(bool) & (nodes["is_leaf"] == 0))
            places.append([np.full(len(at), number), at])
            columns.append(nodes["feature_idx"][at])
            bitsets.append(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][at]])
        super().__init__(trees, np.float64)
        self._places, self._columns = tuple(np.hstack(places)), np.concatenate(columns)
        self._bitsets = np.concatenate(bitsets)

    def __call__(self, X: Any) -> np.ndarray:
        if not len(self._columns):
            return super().__call__(X)
        rows, nodes = [], np.arange(len(self._columns))
        for row in X:
            codes = np.nan_to_num(row[self._columns]).astype(int)  # a gap ignores thresholds
            goes_left = self._bitsets[nodes, codes // 32] >> codes % 32 & 1
            self.thresholds[self._places] = np.where(goes_left, np.inf, -np.inf)
            rows.append(super().__call__(row[None]))
        return np.concatenate(rows)


def _histogram_terms(model: Any) -> Callable[[Any], np.ndarray]:
    by_class = [_HistogramTreeShap(list(each)) for each in zip(*model._predictors, strict=True)]
    # The model renumbers its categories, and moves their columns to the front.
    moved = np.zeros(model.n_features_in_, bool)
    moved |= False if model.is_categorical_ is None else model.is_categorical_
    back = np.argsort(np.argsort(~moved, kind="stable"))
    return lambda X: _joined(by_class, model._preprocess_X(X, reset=False))[:, back]


def _ask_xgboost(model: Any, X: Any, **kind: bool) -> np.ndarray:
    from xgboost import DMatrix

    types = {"feature_types": model.feature_types, "enable_categorical": model.enable_categorical}
    matrix = DMatrix(X, missing=model.missing, nthread=1, **types)
    return model.get_booster().predict(matrix, validate_features=False, **kind)


def _without_bias(contributions: np.ndarray, X: Any) -> np.ndarray:
    """The boosters give, for each class in turn, each column's term and then a constant."""
    return contributions.reshape(X.shape[0], -1, X.shape[1] + 1)[:, :, :-1].transpose(0, 2, 1)


def _joined(by_class: list[Any], X: Any) -> np.ndarray:
    return np.concatenate([terms(X) for terms in by_class], axis=2)


def _dense(X: Any) -> np.ndarray:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)
