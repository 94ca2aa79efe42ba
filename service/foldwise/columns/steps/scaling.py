"""Steps that rescale numbers."""

from typing import Any, ClassVar

import numpy as np
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from foldwise.columns.steps.inputs import DenseNumbers, ServingInput, TrainingInput
from foldwise.columns.steps.kind import ANY, Coverage, StepKind
from foldwise.engine.step_fitter import Parts, fit_and_transform

_EPSILON = np.finfo(np.float64).eps
_ANYWHERE = (-np.inf, np.inf)


class StandardScalerKind(StepKind):
    """Scales to mean 0 and variance 1."""

    name, cls = "StandardScaler", StandardScaler
    serving_covers: ClassVar[Coverage] = {"with_mean": ANY, "with_std": ANY}

    def training(self, step: Any, source: TrainingInput) -> TrainingInput:
        return lambda split: standardise(source(split))

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        return _scaled(source, step.mean_ if step.with_mean else None, step.scale_)


class RobustScalerKind(StepKind):
    """Scales by the median and a range of quantiles."""

    name, cls = "RobustScaler", RobustScaler
    serving_covers: ClassVar[Coverage] = dict.fromkeys(
        ("with_centering", "with_scaling", "quantile_range", "unit_variance"), ANY
    )

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        return _scaled(source, step.center_, step.scale_)


class MinMaxScalerKind(StepKind):
    """Scales into a range, for estimators that refuse negative values."""

    name, cls = "MinMaxScaler", MinMaxScaler
    serving_covers: ClassVar[Coverage] = {"clip": ANY, "feature_range": ANY}

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        numbers, (low, high) = source.numbers(), step.feature_range if step.clip else _ANYWHERE
        return DenseNumbers(
            lambda cells: (numbers(cells) * step.scale_ + step.min_).clip(low, high)
        )


def _scaled(source: ServingInput, centre: Any, scale: Any) -> ServingInput:
    numbers = source.numbers()
    centre, scale = 0.0 if centre is None else centre, 1.0 if scale is None else scale
    return DenseNumbers(lambda cells: (numbers(cells) - centre) / scale)


def standardise(parts: Parts) -> Parts:
    """What a default `StandardScaler`, fitted on the first part, makes of each part."""
    if not all(map(_are_finite_doubles, parts)):
        return fit_and_transform(StandardScaler(), parts, None)
    X, rows = parts[0], len(parts[0])
    mean = X.sum(axis=0) / rows
    centred = X - mean
    # scikit-learn's variance is the corrected two-pass one, and it leaves a column unscaled
    # if that is within the method's bound on rounding error.
    variance = ((centred**2).sum(axis=0) - centred.sum(axis=0) ** 2 / rows) / rows
    constant = variance <= rows * _EPSILON * variance + (rows * mean * _EPSILON) ** 2
    scale = np.sqrt(np.where(constant, 1.0, variance))
    centred /= scale
    return [centred, *((part - mean) / scale for part in parts[1:])]


def _are_finite_doubles(X: Any) -> bool:
    is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.size > 0
    return is_matrix and X.dtype == np.float64 and np.isfinite(X.sum())
