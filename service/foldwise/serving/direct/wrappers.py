"""Direct models that adjust another's output: calibration, a threshold, a transformed target."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn import calibration, compose, model_selection, preprocessing

from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.serving.direct.base import (
    Derive,
    DirectModel,
    ProbabilityModel,
    RowScores,
    logistic,
    max_magnitude,
    normalised,
    require_margin,
    with_complement,
)


def derive_wrapper(model: Any, member: Derive) -> DirectModel | None:
    match type(model):
        case calibration.CalibratedClassifierCV:
            folds = model.calibrated_classifiers_
            whole = all(len(fold.estimator.classes_) == len(model.classes_) for fold in folds)
            return _Calibrated(model, member) if whole else None
        case model_selection.FixedThresholdClassifier:
            return _Threshold(model, member, model.threshold, model.pos_label)
        case model_selection.TunedThresholdClassifierCV:
            positive = model._curve_scorer._get_pos_label()
            return _Threshold(model, member, model.best_threshold_, positive)
        case compose.TransformedTargetRegressor:
            return _TransformedTarget(model, member(model.regressor_))
    return None


class Delegating(DirectModel):
    """A direct model whose outputs are those of another, except where a subclass says."""

    def __init__(self, model: Any, inner: DirectModel) -> None:
        super().__init__(model)
        self.inner, self.rowwise = inner, inner.rowwise

    def scores(self, X: Any) -> RowScores:
        return self.inner.scores(X)

    def predict(self, scores: RowScores) -> np.ndarray:
        return self.inner.predict(scores)

    def predict_proba(self, scores: RowScores) -> np.ndarray:
        return self.inner.predict_proba(scores)

    def decision_function(self, scores: RowScores) -> np.ndarray:
        return self.inner.decision_function(scores)


class _Threshold(Delegating):
    """Matches the threshold classifiers: positive where its score is at least the threshold."""

    def __init__(self, model: Any, member: Derive, threshold: Any, positive: Any) -> None:
        super().__init__(model, member(model.estimator_))
        self._by_probability = model.response_method != "decision_function" and hasattr(
            model.estimator_, "predict_proba"
        )
        usual = 0.5 if self._by_probability else 0.0
        self._threshold = usual if isinstance(threshold, str) else threshold
        self._positive = 1 if positive is None else self.classes.tolist().index(positive)
        self._labels = self.classes[[1 - self._positive, self._positive]]

    def predict(self, scores: RowScores) -> np.ndarray:
        if self._by_probability:
            score = self.predict_proba(scores)[:, self._positive]
        else:
            score = self.decision_function(scores) * (1 if self._positive else -1)
        require_margin(score - self._threshold, scores.slack)
        return self._labels.take((score >= self._threshold).view(np.uint8))


class _Calibrated(ProbabilityModel):
    """Matches `CalibratedClassifierCV`: the mean of each fold's calibrated probabilities."""

    def __init__(self, model: Any, member: Derive) -> None:
        super().__init__(model)
        folds = model.calibrated_classifiers_
        self._folds = [(member(fold.estimator), fold.calibrators) for fold in folds]
        self.rowwise = all(inner.rowwise for inner, _ in self._folds)
        has_decisions = hasattr(folds[0].estimator, "decision_function")
        self._method = "decision_function" if has_decisions else "predict_proba"
        self._kind = model.method

    def scores(self, X: Any) -> RowScores:
        total: Any = 0.0
        slack = 0.0
        for inner, calibrators in self._folds:
            output, reach = inner.response(self._method, X)
            output = output.reshape(len(output), -1)
            if len(self.classes) == 2:
                output = output[:, -1:]
            if reach and (self._kind == "isotonic" or self._method == "predict_proba"):
                # These curves can be as steep as a step, so see how far they move within reach.
                nearby = np.concatenate([output, output - reach, output + reach])
                shares, low, high = self._shares(nearby, calibrators).reshape(3, len(output), -1)
                reach += np.abs(high - low).max()
            else:
                shares = self._shares(output, calibrators)
            total, slack = total + shares, slack + reach
        return self.within(total / len(self._folds), slack)

    def _shares(self, output: np.ndarray, calibrators: list[Any]) -> np.ndarray:
        if self._kind == "temperature":
            return _at_temperature(output, calibrators[0], self._method)
        shares = np.empty(output.shape)
        for at, each in enumerate(calibrators):
            if self._kind == "sigmoid":
                shares[:, at] = expit(-(each.a_ * output[:, at] + each.b_))
            else:  # SciPy interpolates float32, which XGBoost gives, in another way
                x, y = each.X_thresholds_, each.y_thresholds_
                column = output[:, at]
                shares[:, at] = np.interp(column, x, y) if x.itemsize == 8 else each.predict(column)
        return normalised(shares)


def _at_temperature(output: np.ndarray, calibrator: Any, method: str) -> np.ndarray:
    if output.dtype != np.float64:
        raise FastPathUnavailable
    if method == "predict_proba":
        logits = np.log((with_complement(output) if output.shape[1] == 1 else output) + 1e-12)
    else:
        logits = np.concatenate([-output, output], axis=1) if output.shape[1] == 1 else output
    return logistic(calibrator.beta_ * logits)


class _TransformedTarget(DirectModel):
    """Matches `TransformedTargetRegressor`: the inverse transform of its regressor's prediction."""

    def __init__(self, model: Any, inner: DirectModel) -> None:
        super().__init__(model)
        self._inner, self.rowwise = inner, inner.rowwise
        self._stock, self._inverse = model.transformer_, _inverse(model.transformer_)

    def scores(self, X: Any) -> RowScores:
        predictions, slack = self._inner.response("predict", X)
        column = predictions[:, None]
        max_magnitude(column)
        inverse = self._inverse if column.dtype == np.float64 else self._stock.inverse_transform
        return RowScores(values := inverse(column), slack and slack * (1 + max_magnitude(values)))


def _inverse(step: Any) -> Callable[[np.ndarray], np.ndarray]:
    """A fitted transformer's `inverse_transform`, without its checks where it is a usual one."""
    match type(step):
        case preprocessing.FunctionTransformer if not step.inv_kw_args:
            return step.inverse_func or np.asarray
        case preprocessing.StandardScaler if step.with_mean and step.with_std:
            return lambda y: y * step.scale_ + step.mean_
        case preprocessing.PowerTransformer if step.method == "yeo-johnson" and step.standardize:
            unscale = _inverse(step._scaler)
            return lambda y: step._yeo_johnson_inverse_transform(unscale(y), step.lambdas_[0])
        case preprocessing.QuantileTransformer:
            return lambda y: step._transform_col(y.copy(), step.quantiles_[:, 0], inverse=True)
    return step.inverse_transform
