"""Fitted steps that take a matrix, without their input checks on every call.

Each does scikit-learn's own operations in its order, since a tree can tell the last bit.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri
from sklearn import decomposition, impute, preprocessing
from sklearn.feature_selection import SelectorMixin

from foldwise.columns.steps import kind_of
from foldwise.columns.steps.inputs import DenseNumbers
from foldwise.columns.steps.kind import covered, require
from foldwise.engine.fast_paths import FastPathUnavailable

Transform = Callable[[Any], Any]

_EPSILON = np.finfo(np.float64).eps
_QUANTILE_MARGIN = 1e-7  # scikit-learn's, which keeps normal scores finite


def fast_step(step: Any) -> Transform:
    """The step's `transform`. Any input but finite float64 is left to the step."""
    try:
        fast = _arithmetic(step)
    except FastPathUnavailable:
        return step.transform

    def transform(X: Any) -> Any:
        is_plain = type(X) is np.ndarray and X.dtype == np.float64 and np.isfinite(X).all()
        return fast(X) if is_plain else step.transform(X)

    return transform


def _arithmetic(step: Any) -> Transform:
    require(not getattr(step, "_sklearn_output_config", None))
    if isinstance(step, SelectorMixin):
        return partial(np.take, indices=step.get_support(indices=True), axis=1)
    match type(step):
        case impute.SimpleImputer | impute.KNNImputer if _only_fills_nan(step):
            return np.asarray
        case preprocessing.MaxAbsScaler if not step.clip:
            return lambda X: X / step.scale_
        case preprocessing.Normalizer if step.norm == "l2":
            return _unit_rows
        case preprocessing.PowerTransformer if step.method == "yeo-johnson":
            return _yeo_johnson(step)
        case preprocessing.PolynomialFeatures if step.powers_.sum(axis=1).max() <= 2:
            return _products_of_two(step.powers_)
        case preprocessing.KBinsDiscretizer if step.dtype is None:
            return _bins(step)
        case preprocessing.Binarizer:
            return lambda X: np.greater(X, step.threshold).astype(np.float64)
        case preprocessing.QuantileTransformer:
            return _quantiles(step)
        case preprocessing.SplineTransformer if step.extrapolation == "constant":
            return _splines(step)
        case decomposition.TruncatedSVD:
            return lambda X: X @ step.components_.T
        case decomposition.PCA if not step.whiten:
            centre = step.mean_.reshape(1, -1) @ step.components_.T
            return lambda X: X @ step.components_.T - centre
    require(covered(step, (kind := kind_of(step)).serving_covers))
    return kind.serving(step, DenseNumbers(np.asarray)).numbers()


def _only_fills_nan(step: Any) -> bool:
    """Whether an imputer leaves a matrix with no gaps as it is."""
    keeps_columns = (
        not step.add_indicator and len(step.get_feature_names_out()) == step.n_features_in_
    )
    return (
        keeps_columns and isinstance(step.missing_values, float) and np.isnan(step.missing_values)
    )


def _unit_rows(X: np.ndarray) -> np.ndarray:
    norms = np.sqrt(np.einsum("ij,ij->i", X, X))
    return X / np.where(norms < 10 * _EPSILON, 1.0, norms)[:, None]


def _yeo_johnson(step: Any) -> Transform:
    """SciPy's formula for all the columns at once, but not its special cases at powers 0 and 2."""
    above, below = step.lambdas_, 2 - step.lambdas_
    require(min(np.abs(above).min(), np.abs(below).min()) > _EPSILON)
    scale = fast_step(step._scaler) if step.standardize else np.asarray

    def transform(X: np.ndarray) -> np.ndarray:
        powers = np.where(X >= 0, above, below)
        sizes = np.expm1(powers * np.log1p(np.abs(X))) / powers
        return scale(np.where(X >= 0, sizes, -sizes))

    return transform


def _products_of_two(powers: np.ndarray) -> Transform:
    """Each output is a product of two columns, either of which may be an added column of ones."""
    padded = np.column_stack([powers, 2 - powers.sum(axis=1)])
    first, second = (padded > 0).argmax(axis=1), (padded.cumsum(axis=1) > 1).argmax(axis=1)

    def transform(X: np.ndarray) -> np.ndarray:
        X = np.column_stack([X, np.ones(len(X))])
        return X.take(first, axis=1) * X.take(second, axis=1)

    return transform


def _quantiles(step: Any) -> Transform:
    """A tied value gets the mean of the ranks that interpolating up and down give it."""
    is_normal, ranks = step.output_distribution == "normal", step.references_
    tables = [(each.copy(), -each[::-1]) for each in step.quantiles_.T]
    lowest, highest, reversed_ranks = step.quantiles_[0], step.quantiles_[-1], -ranks[::-1]
    limits = ndtri([_QUANTILE_MARGIN - _EPSILON, 1 - (_QUANTILE_MARGIN - _EPSILON)])

    def transform(X: np.ndarray) -> np.ndarray:
        found = np.empty_like(X)
        for x, into, (up, down) in zip(X.T, found.T, tables, strict=True):
            into[:] = (np.interp(x, up, ranks) - np.interp(-x, down, reversed_ranks)) / 2
        found[highest < X + _QUANTILE_MARGIN if is_normal else highest == X] = 1
        found[lowest > X - _QUANTILE_MARGIN if is_normal else lowest == X] = 0
        return ndtri(found).clip(*limits) if is_normal else found

    return transform


def _splines(step: Any) -> Transform:
    """Between distinct knots, constant extrapolation is the same as clipping to their range."""
    splines, degree = step.bsplines_, step.degree
    require(degree and step.order == "C" and step.include_bias and not step.sparse_output)
    require(all((np.diff(each.t) > 0).all() for each in splines))
    ends = np.transpose([each.t[[degree, -degree - 1]] for each in splines])

    def transform(X: np.ndarray) -> np.ndarray:
        pairs = zip(splines, X.clip(*ends).T, strict=True)
        return np.concatenate([spline(x) for spline, x in pairs], axis=1)

    return transform


def _bins(step: Any) -> Transform:
    inner, starts = [edges[1:-1] for edges in step.bin_edges_], np.cumsum([0, *step.n_bins_])

    def transform(X: np.ndarray) -> Any:
        pairs = zip(inner, X.T, strict=True)
        bins = np.array([edges.searchsorted(column, "right") for edges, column in pairs]).T
        if step.encode == "ordinal":
            return bins.astype(np.float64)
        hot = np.zeros((len(X), starts[-1]))
        np.put_along_axis(hot, bins + starts[:-1], 1.0, axis=1)
        return sparse.csr_matrix(hot) if step.encode == "onehot" else hot

    return transform
