"""Conformal prediction intervals, from a regressor's out-of-fold errors.

Each error is divided by the size that a small model expects of it. A row's interval is its
prediction, plus its expected size times a low and a high quantile of those scaled errors.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel
from sklearn.linear_model import GammaRegressor
from sklearn.metrics import mean_gamma_deviance

from foldwise.engine.capture_warnings import capture_warnings
from foldwise.errors import Invalid
from foldwise.problem.definition import Problem, Rows
from foldwise.schemas.common import Notice
from foldwise.serving.extras import Extra
from foldwise.serving.inputs import values_of
from foldwise.tables.rows import Values

CALIBRATION_FILE = "intervals.json"
_ENOUGH_ERRORS = 5000  # a quantile of so many is within about half a point of its level
_MOST_ERRORS = 20_000
_KNOTS = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
_MOST_CATEGORIES = 20
_MOST_TERMS = 10
_PENALTIES = (1e6, 100, 10, 1)  # the first gives every row the same width
_FOLDS = 5
_LEAST_SIZE = 0.01  # of the mean error, since a gamma model takes no zeros


class ScaleTerm(BaseModel):
    """How the log of an error's size depends on one column, or with None on the prediction."""

    column: str | None
    knots: list[float] = []
    categories: list[str | bool | None] = []

    def basis(self, values: Values, predicted: np.ndarray) -> np.ndarray:
        """An indicator of each category; or straight lines between knots, and one of gaps."""
        cells = predicted if self.column is None else values[self.column]
        if not self.knots:
            codes = {category: at for at, category in enumerate(self.categories)}
            found = np.array([codes.get(cell, -1) for cell in cells])
            return (found[:, None] == np.arange(len(codes))).astype(float)
        x = np.asarray(cells, dtype=float)
        hats = [np.interp(x, self.knots, peak) for peak in np.eye(len(self.knots))]
        return np.column_stack([*(np.where(np.isnan(x), 0, hat) for hat in hats), np.isnan(x)])


class ScaleModel(BaseModel):
    """The expected size of a row's error, as a share of the mean size."""

    terms: list[ScaleTerm]
    coefficients: list[float]
    intercept: float

    def predict(self, values: Values, predicted: np.ndarray) -> np.ndarray:
        X = _design(self.terms, values, predicted)
        return np.exp((X * self.coefficients).sum(axis=1) + self.intercept)


class Calibration(BaseModel):
    """All that a model's intervals need. It is plain numbers, so no library upgrade affects it."""

    scale: ScaleModel
    errors: list[float]
    """Out of fold, scaled and sorted."""
    holdout_errors: list[float]
    """Scaled alike. They only check the intervals."""
    in_time_order: bool


class Intervals:
    """A model's intervals at one level."""

    def __init__(self, calibration: Calibration, level: float) -> None:
        errors, count = calibration.errors, len(calibration.errors)
        # As many errors are left out at each end as conformal prediction allows for this count.
        outside = math.floor((count + 1) * (1 - level) / 2 + 1e-9)
        if outside < 1:
            most = math.floor(1e4 * (count - 1) / (count + 1)) / 1e4
            raise Invalid(
                f"This model has {count:,} out-of-fold errors, which support an interval of up to "
                f"{most:g}. Ask for a lower level, or tune on more rows.",
                "interval",
            )
        self._scale, self._ends = calibration.scale, (errors[outside - 1], errors[-outside])
        self.warnings = _coverage_notices(calibration, level, *self._ends)

    def __call__(self, values: Values, predictions: np.ndarray) -> Extra:
        predicted = predictions.astype(float).ravel()
        sizes = self._scale.predict(values, predicted)
        bounds = predicted[:, None] + sizes[:, None] * self._ends
        names = ["interval_low", "interval_high"]
        return Extra("intervals", bounds, lambda: pd.DataFrame(bounds, columns=names))


def splits_to_fit(problem: Problem) -> list[int]:
    """The last splits, until they have tested enough rows, or enough groups."""
    groups, chosen = problem.train.groups, []
    units = np.arange(len(problem.train.y)) if groups is None else pd.factorize(groups)[0]
    tested = np.zeros(units.max() + 1, dtype=bool)
    for index in reversed(range(len(problem.splits))):
        chosen.append(index)
        tested[units[problem.splits[index].test]] = True
        if tested.sum() >= min(_ENOUGH_ERRORS, len(tested)):
            break
    return chosen


def calibrate(problem: Problem, predictions: pd.DataFrame) -> Calibration:
    """From `split_predictions` of those splits, and of any hold-out."""
    out_of_fold = _Errors.of(problem, problem.train, predictions[predictions["part"] == "cv"])
    in_time_order = problem.spec.order_by is not None or problem.train.periods is not None
    if in_time_order:
        # Columns such as the month would tell which split a row was in, which later rows are not.
        out_of_fold = out_of_fold._replace(values={})
    mean = np.abs(out_of_fold.errors).mean() or 1.0
    sizes = np.abs(out_of_fold.errors) / mean + _LEAST_SIZE
    with capture_warnings():
        expected = _cross_fitted(out_of_fold, sizes, problem.spec.seed)
        best = int(np.argmin([mean_gamma_deviance(sizes, each) for each in expected]))
        [scale] = _fit(out_of_fold, sizes, [_PENALTIES[best]])
    later: Any = np.empty(0)
    if problem.holdout:
        held = _Errors.of(problem, problem.holdout, predictions[predictions["part"] == "holdout"])
        later = held.errors / scale.predict(held.values, held.predicted)
    return Calibration(
        scale=scale,
        errors=np.sort(out_of_fold.errors / expected[best]).tolist(),
        holdout_errors=later.tolist(),
        in_time_order=in_time_order,
    )


class _Errors(NamedTuple):
    """Rows that a model was not fitted on, with actual minus predicted."""

    values: Values
    predicted: np.ndarray
    errors: np.ndarray
    units: np.ndarray  # equal for the rows of a group

    @classmethod
    def of(cls, problem: Problem, rows: Rows, predictions: pd.DataFrame) -> "_Errors":
        usable = predictions[np.isfinite(predictions["predicted"])].drop_duplicates("row")
        usable = usable.sample(min(len(usable), _MOST_ERRORS), random_state=problem.spec.seed)
        rows = rows.take(pd.Index(rows.positions).get_indexer(usable["row"]))
        columns = [c for c in problem.columns if c.type in ("number", "category", "boolean")]
        values: Values = {
            name: cells if isinstance(cells, np.ndarray) else np.array(cells, dtype=object)
            for name, cells in values_of(rows.X, columns).items()
        }
        predicted = usable["predicted"].to_numpy(float)
        units = rows.positions if rows.units is None else rows.units
        return cls(values, predicted, rows.y - predicted, pd.factorize(units)[0])

    def take(self, at: np.ndarray) -> "_Errors":
        values: Values = {name: np.asarray(cells)[at] for name, cells in self.values.items()}
        return _Errors(values, self.predicted[at], self.errors[at], self.units[at])


def _cross_fitted(rows: _Errors, sizes: np.ndarray, seed: int) -> np.ndarray:
    """For each penalty, the size expected of each error by a model that has not seen its group."""
    folds = np.random.default_rng(seed).permutation(rows.units.max() + 1)[rows.units] % _FOLDS
    expected = np.ones((len(_PENALTIES), len(sizes)))
    for test in (folds == fold for fold in np.unique(folds)):
        if not test.all():
            models = _fit(rows.take(~test), sizes[~test], _PENALTIES)
            expected[:, test] = [each.predict(*rows.take(test)[:2]) for each in models]
    return expected


def _fit(rows: _Errors, sizes: np.ndarray, penalties: Sequence[float]) -> list[ScaleModel]:
    """A gamma regression for each penalty, on the prediction and the columns that tell most."""
    logs = np.log(sizes) - np.log(sizes).mean()

    def evidence(term: ScaleTerm) -> float:
        X = term.basis(rows.values, rows.predicted)
        held = X.sum(axis=0)
        return ((logs @ X) ** 2 / np.maximum(held, 1)).sum() - np.count_nonzero(held) * logs.var()

    of_columns = (_term(name, np.asarray(cells)) for name, cells in rows.values.items())
    ranked = sorted(of_columns, key=evidence, reverse=True)
    terms = [_term(None, rows.predicted), *ranked[:_MOST_TERMS]]
    X = _design(terms, rows.values, rows.predicted)
    fits = (GammaRegressor(alpha=penalty / len(X)).fit(X, sizes) for penalty in penalties)
    return [
        ScaleModel(terms=terms, coefficients=fit.coef_.tolist(), intercept=fit.intercept_)
        for fit in fits
    ]


def _term(column: str | None, cells: np.ndarray) -> ScaleTerm:
    if cells.dtype == object:
        counts = pd.Series(cells, dtype=object).value_counts(dropna=False)
        return ScaleTerm(column=column, categories=counts.index[:_MOST_CATEGORIES].tolist())
    present = cells[np.isfinite(cells)]
    knots = np.unique(np.quantile(present, _KNOTS)).tolist() if len(present) else [0.0]
    return ScaleTerm(column=column, knots=knots)


def _design(terms: Sequence[ScaleTerm], values: Values, predicted: np.ndarray) -> np.ndarray:
    return np.hstack([term.basis(values, predicted) for term in terms])


def _coverage_notices(found: Calibration, level: float, low: float, high: float) -> list[Notice]:
    """What the hold-out shows: always in time order, and otherwise if it is clearly too little."""
    errors = np.array(found.holdout_errors)
    if len(errors):
        covered = np.mean((low <= errors) & (errors <= high))
        chance = math.sqrt(level * (1 - level) * (1 / len(errors) + 1 / len(found.errors)))
        is_short = level - covered > max(0.03, 3 * chance)
        said = f"On the {len(errors):,} hold-out rows, {level:g} intervals covered {covered:.3f}."
    else:
        is_short, said = False, "The job kept no hold-out to check these intervals on."
    if found.in_time_order:
        said += " In time order the level holds only while errors stay as they were."
    return [Notice(code="interval_coverage", message=said)] * bool(found.in_time_order or is_short)
