"""The boosting loop of scikit-learn's `HistGradientBoosting` estimators, on compiled trees.

scikit-learn itself checks and bins the rows, in a fit of one leaf, and computes every gradient.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split

from foldwise.engine import sklearn_private as private
from foldwise.engine.kernels.histogram_trees import BinnedRows, GrowthParameters, HistogramGrower
from foldwise.engine.kernels.overriding import fit_with
from foldwise.engine.kernels.percentile_losses import with_quick_percentiles
from foldwise.engine.kernels.sampling import ColumnsForEachNode

_NO_LIMIT = 2**31


class BinnedProblem:
    """What a model makes of its rows, which serves any other that differs only in how trees grow.

    Rows are in one sequence: those to train on, those that decide early stopping, then each query.
    """

    def __init__(self, model: Any, X: Any, y: Any, weights: Any, queries: Sequence[Any]) -> None:
        self.fitted = fitted = copy(model).set_params(max_iter=1, min_samples_leaf=len(y))
        blocks: list[np.ndarray] = []

        def bin_and_keep(*rows: Any, **options: Any) -> np.ndarray:
            blocks.append(type(fitted)._bin_data(fitted, *rows, **options))
            return blocks[-1]

        fit_with(fitted, X, y, weights, _bin_data=bin_and_keep)
        y = fitted._encode_y(np.asarray(y))
        weights = None if weights is None else np.ascontiguousarray(weights, dtype=np.float64)
        weights = fitted._finalize_sample_weight(weights, y)
        parts = [np.arange(len(y))]
        if fitted.do_early_stopping_ and fitted.validation_fraction is not None:
            parts = train_test_split(
                parts[0],
                test_size=fitted.validation_fraction,
                stratify=y if is_classifier(fitted) else None,
                random_state=fitted._random_seed,
            )
        self.targets = [(y[rows], None if weights is None else weights[rows]) for rows in parts]
        for query in queries:
            blocks.append(fitted._bin_mapper.transform(fitted._preprocess_X(query, reset=False)))
        self.ends = np.cumsum([len(block) for block in blocks])
        self.X = BinnedRows.of(np.concatenate(blocks), len(parts[0]), fitted._bin_mapper)


class HistogramBooster:
    """One model's run. With `keep`, it records all that the model's own `fit` would store."""

    def __init__(self, problem: BinnedProblem, model: Any, keep: bool = False) -> None:
        self._problem, self._model, self._keep = problem, model, keep
        params = GrowthParameters(
            int(model.max_leaf_nodes or _NO_LIMIT),
            int(model.max_depth or _NO_LIMIT),
            int(model.min_samples_leaf),
            float(model.l2_regularization),
            float(model.learning_rate),
        )
        generator = problem.fitted._feature_subsample_rng
        self._columns = ColumnsForEachNode(len(problem.X.bins), model.max_features, generator)
        self._grower = HistogramGrower(problem.X, params, self._columns)
        baseline = problem.fitted._baseline_prediction
        self._raw = np.zeros((problem.ends[-1], baseline.size), order="F")
        self._raw += baseline
        self._raw_parts = np.split(self._raw, problem.ends[:-1])
        self._trees: list[list[Any]] = []
        self._scores: tuple[list[float], list[float]] = ([], [])  # training, validation
        self.reached = (0, 0)  # the most leaves, and the greatest depth, of any tree so far

    def stages(self) -> Iterator[list[np.ndarray]]:
        """Each query's raw predictions after each iteration. The arrays are updated in place."""
        loss, (y, weights) = self._problem.fitted._loss, self._problem.targets[0]
        shape = (len(y), self._raw.shape[1])
        gradients, hessians = (np.ones(shape, dtype=np.float32, order="F") for _ in range(2))
        leaf_value = with_quick_percentiles(loss, self._model.loss).fit_intercept_only
        raw = self._raw[:, 0]

        def best_step(rows: np.ndarray) -> float:
            return leaf_value(y[rows] - raw[rows], None if weights is None else weights[rows])

        self._should_stop()
        for _ in range(self._model.max_iter):
            if loss.constant_hessian:
                loss.gradient(y, self._raw_parts[0], weights, gradients)
            else:
                loss.gradient_hessian(y, self._raw_parts[0], weights, gradients, hessians)
            trees = []
            for of_class in zip(gradients.T, hessians.T, self._raw.T, strict=True):
                nodes, sides = self._grower.grow(
                    *of_class, None if loss.differentiable else best_step
                )
                leaves, depth = self.reached
                self.reached = max(leaves, len(nodes) // 2 + 1), max(depth, nodes["depth"].max())
                if self._keep:
                    trees.append(_as_predictor(nodes, sides, self._problem))
            self._trees.append(trees)
            yield self._raw_parts[len(self._problem.targets) :]
            if self._should_stop():
                return

    def fitted_attributes(self) -> dict[str, Any]:
        """Run to the end. Gives what differs from the problem's fitted model, but parameters."""
        for _ in self.stages():
            pass
        training, validation = map(np.asarray, self._scores)
        return {
            "_predictors": self._trees,
            "_feature_subsample_rng": self._columns.generator(),
            "train_score_": training,
            "validation_score_": validation,
        }

    def _should_stop(self) -> bool:
        fitted, targets = self._problem.fitted, self._problem.targets
        if not fitted.do_early_stopping_:
            return False
        deciding = len(targets) - 1
        for part in range(0 if self._keep else deciding, deciding + 1):
            y, weights = targets[part]
            self._scores[part].append(-fitted._loss(y, self._raw_parts[part], weights))
        return self._model._should_stop(self._scores[deciding])


def _as_predictor(grown: np.ndarray, sides: np.ndarray, problem: BinnedProblem) -> Any:
    """scikit-learn's `TreePredictor`, whose nodes are in depth-first order."""
    X, children, order, pending = problem.X, grown["left"].tolist(), [], [0]
    while pending:
        order.append(at := pending.pop())
        if children[at]:
            pending += children[at] + 1, children[at]
    grown, place = grown[order], np.argsort(order)
    nodes = np.zeros(len(order), dtype=private.PREDICTOR_RECORD_DTYPE)
    for name in ("value", "count", "gain", "depth"):
        nodes[name] = grown[name]
    nodes["is_leaf"] = grown["left"] == 0
    inner = np.flatnonzero(grown["left"])
    splits = grown[inner]
    for name in ("feature_idx", "bin_threshold", "missing_go_to_left", "is_categorical"):
        nodes[name][inner] = splits[name]
    nodes["left"][inner], nodes["right"][inner] = place[splits["left"]], place[splits["left"] + 1]
    edges = problem.fitted._bin_mapper.bin_thresholds_
    nodes["num_threshold"][inner] = [
        # A cut above the last bin parts the missing values from all others.
        0.0 if by_category else edges[column][at] if at < len(edges[column]) else np.inf
        for column, at, by_category in splits[
            ["feature_idx", "bin_threshold", "is_categorical"]
        ].tolist()
    ]
    by_category = inner[splits["is_categorical"]]
    nodes["bitset_idx"][by_category] = np.arange(len(by_category))
    go_left = sides[np.take(order, by_category)]
    go_left[:, X.missing_bin] &= X.has_missing[grown["feature_idx"][by_category]]
    binned = np.packbits(go_left, axis=1, bitorder="little").view(np.uint32)
    go_left[:, X.missing_bin] = 0
    raw = np.packbits(go_left, axis=1, bitorder="little").view(np.uint32)
    return private.TreePredictor(nodes, binned, raw)


def self_check() -> None:
    """Raise unless a small model has scikit-learn's trees and scores. This compiles the grower."""
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=200), np.arange(200) % 10, random.random((200, 24))])
    X[:, 2:] = X[:, 2:] < 0.05
    X[::7, 0] = np.nan
    y = np.arange(200) // 10 < np.array([4, 4, 4, 4, 4, 4, 4, 16, 16, 9] * 20)  # equal categories
    model = HistGradientBoostingClassifier(
        max_iter=3, max_leaf_nodes=6, min_samples_leaf=3, categorical_features=[1], random_state=0
    )
    model.set_params(early_stopping=True, validation_fraction=None)
    _require_same_trees(model, X, y)
    small = {"max_iter": 2, "max_leaf_nodes": 3, "max_features": 0.5, "random_state": 0}
    for loss in ("absolute_error", "quantile"):
        robust = HistGradientBoostingRegressor(loss, quantile=0.7, **small)
        _require_same_trees(robust, X[:, :6], random.normal(size=200))


def _require_same_trees(model: Any, X: np.ndarray, y: np.ndarray) -> None:
    stock = clone(model).fit(X, y)
    found = HistogramBooster(BinnedProblem(model, X, y, None, ()), model, True).fitted_attributes()
    same = np.array_equal(found["train_score_"], stock.train_score_) and all(
        np.array_equal(vars(tree)[part], expected)
        for (tree,), (stock_tree,) in zip(found["_predictors"], stock._predictors, strict=True)
        for part, expected in vars(stock_tree).items()
    )
    if not same:
        raise RuntimeError("A boosted tree differs from scikit-learn's.")
