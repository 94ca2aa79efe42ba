"""Direct models that measure each row against centres: kernel machines and Gaussian classes.

Like the linear ones, they match scikit-learn to within rounding, and decline near-ties.
"""

from itertools import combinations
from typing import Any

import numpy as np
from sklearn import discriminant_analysis, kernel_ridge, naive_bayes, svm

from foldwise.serving.direct.base import (
    DirectModel,
    RowScores,
    max_magnitude,
    products,
    require_margin,
)

_KERNELS = ("rbf", "linear", "poly", "polynomial", "sigmoid")
_KERNEL_CELLS = 65_536  # at a time, so that they stay in the processor's cache
_MOST_PAIRED_CLASSES = 16  # each pair has a weight for every support vector here


def derive_distances(model: Any) -> DirectModel | None:
    match type(model):
        case svm.SVR if _is_covered(model, model.support_vectors_):
            return _support_vectors(_KernelMachine, model, model.dual_coef_)
        case svm.SVC if _is_covered(model, model.support_vectors_):
            if len(model.classes_) == 2:
                return _support_vectors(_KernelMachine, model, model.dual_coef_)
            if len(model.classes_) <= _MOST_PAIRED_CLASSES and not model.break_ties:
                return _support_vectors(_PairedClasses, model, _weights_by_pair(model))
        case kernel_ridge.KernelRidge if _is_covered(model, model.X_fit_):
            gamma = 1 / model.n_features_in_ if model.gamma is None else model.gamma
            return _KernelMachine(model, model.X_fit_, gamma, model.dual_coef_, 0.0)
        case naive_bayes.GaussianNB:
            return _GaussianClasses(model, model.theta_, model.var_, None, model.class_prior_)
        case discriminant_analysis.QuadraticDiscriminantAnalysis:
            axes = [np.ascontiguousarray(rotation.T) for rotation in model.rotations_]
            return _GaussianClasses(model, model.means_, model.scalings_, axes, model.priors_)
    return None


def _is_covered(model: Any, centres: Any) -> bool:
    is_dense = isinstance(centres, np.ndarray) and centres.dtype == np.float64 and len(centres) > 0
    return is_dense and model.kernel in _KERNELS and not hasattr(model, "predict_proba")


def _support_vectors(kind: type["_KernelMachine"], model: Any, weights: np.ndarray) -> DirectModel:
    return kind(model, model.support_vectors_, model._gamma, weights, model.intercept_)


def _weights_by_pair(model: Any) -> np.ndarray:
    """libsvm packs a class's weights against each other class into the rows of `dual_coef_`."""
    owner = np.repeat(np.arange(len(model.classes_)), model.n_support_)
    return np.array(
        [
            model.dual_coef_[j - 1] * (owner == i) + model.dual_coef_[i] * (owner == j)
            for i, j in combinations(range(len(model.classes_)), 2)
        ]
    )


class _KernelMachine(DirectModel):
    """Matches SVR, a two-class SVC and kernel ridge: a weighted sum of kernel values."""

    def __init__(
        self, model: Any, centres: np.ndarray, gamma: float, weights: np.ndarray, intercept: Any
    ) -> None:
        super().__init__(model)
        self._model, self._gamma, self._intercept = model, gamma, intercept
        self._centres = np.asfortranarray(centres)
        self._squares = np.vecdot(centres, centres)
        self._reach = self._squares.max()
        self._weights = np.ascontiguousarray(np.atleast_2d(weights))
        self._sizes = np.abs(self._weights).max(axis=0)

    def scores(self, X: Any) -> RowScores:
        max_magnitude(X)
        X = np.ascontiguousarray(X, np.float64)
        squares, step = np.vecdot(X, X), _KERNEL_CELLS // len(self._centres) + 1
        sums, terms = np.empty((len(X), len(self._weights))), 0.0
        for at in range(0, len(X), step):
            kernel = self._kernel(X[at : at + step], squares[at : at + step, None])
            sums[at : at + step] = products(kernel, self._weights)
            terms = max((np.abs(kernel, out=kernel) @ self._sizes).max(), terms)
        # A kernel value is itself a function of a sum whose terms can cancel.
        inner = 1 + self._gamma * (squares.max() + self._reach) / 2
        return self.rounded(sums + self._intercept, terms * inner)

    def _kernel(self, X: np.ndarray, squares: np.ndarray) -> np.ndarray:
        model, dots = self._model, products(X, self._centres)
        if model.kernel == "linear":
            return dots
        if model.kernel == "rbf":
            return np.exp((2 * dots - squares - self._squares) * self._gamma)
        inner = self._gamma * dots + model.coef0
        return np.tanh(inner) if model.kernel == "sigmoid" else inner**model.degree


class _PairedClasses(_KernelMachine):
    """Matches an SVC of several classes. Each pair votes, and the first class wins a tie."""

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        is_class = np.eye(len(self.classes))
        first, second = np.array(list(combinations(is_class, 2))).transpose(1, 2, 0)
        self._signs, self._as_second = first - second, second.sum(axis=1)

    def predict(self, scores: RowScores) -> np.ndarray:
        return self.classes.take(self._votes(scores).argmax(axis=1))

    def decision_function(self, scores: RowScores) -> np.ndarray:
        if self._model.decision_function_shape == "ovo":
            return scores.values
        # scikit-learn adds to the votes a confidence that is squeezed to within a third.
        leads = products(scores.values, self._signs)
        return self._votes(scores) + leads / (3 * (np.abs(leads) + 1))

    def _votes(self, scores: RowScores) -> np.ndarray:
        require_margin(*scores)
        return (scores.values > 0) @ self._signs.T + self._as_second


class _GaussianClasses(DirectModel):
    """Matches Gaussian naive Bayes and, with each class's own `axes`, quadratic discriminants."""

    def __init__(self, model: Any, means: Any, variances: Any, axes: Any, priors: Any) -> None:
        super().__init__(model)
        self._means, self._axes = means, axes
        self._precisions = [1 / each for each in variances]
        self._constants = np.log(priors) - [np.log(each).sum() / 2 for each in variances]

    def scores(self, X: Any) -> RowScores:
        max_magnitude(X)
        X, squares = np.ascontiguousarray(X), np.empty((len(X), len(self._means)))
        for at, (mean, precision) in enumerate(zip(self._means, self._precisions, strict=True)):
            offsets = X - mean if self._axes is None else products(X - mean, self._axes[at])
            squares[:, at] = np.vecdot(offsets * offsets, precision)
        # Squares do not cancel, so only the nearest class's can be large enough to matter.
        terms = squares.min(axis=1).max() + np.abs(self._constants).max()
        return self.rounded(self._constants - squares / 2, terms)

    def decision_function(self, scores: RowScores) -> np.ndarray:
        values = scores.values
        return values[:, 1] - values[:, 0] if values.shape[1] == 2 else values
