"""Partial dependence: the winner's mean answer when every row is given one value of a column."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from foldwise.engine.capture_warnings import capture_warnings
from foldwise.problem.definition import Problem
from foldwise.schemas.common import Params
from foldwise.search.refit import fit_on_training_rows

MAX_COLUMNS = 6
_MAX_CLASSES = 6
_MAX_CATEGORIES = 12
_POINTS = 20
_SAMPLE_ROWS = 200


class Dependence(NamedTuple):
    """One column's curves. The index of `means` holds its values; each class has a column."""

    column: str
    is_category: bool
    output: str
    means: pd.DataFrame


def partial_dependence(problem: Problem, params: Params, names: Sequence[str]) -> list[Dependence]:
    """For the first few of these columns that are not text, on a sample of the training rows.

    These are the averages of scikit-learn's `partial_dependence(method="brute")`, which takes
    neither dates nor categories with gaps.
    """
    kinds = {column.name: column.type for column in problem.columns}
    X = problem.train.X
    chosen = [name for name in names if kinds[name] != "text" and X[name].notna().any()]
    at = np.random.default_rng(problem.spec.seed).permutation(len(X))[:_SAMPLE_ROWS]
    sample, found = problem.train.take(at), []
    weights = sample.sample_weight if np.any(sample.sample_weight) else None
    with capture_warnings():  # the job has already reported what this fit warns of
        model = fit_on_training_rows(problem, params)
        for name in chosen[:MAX_COLUMNS]:
            is_category = kinds[name] in ("category", "boolean")
            grid = _grid(X[name].dropna(), is_category)
            copies = pd.concat([sample.X] * len(grid), ignore_index=True)
            copies[name] = grid.repeat(len(at)).array
            output, answers = _answers(problem, model, copies)
            by_value = answers.to_numpy(float).reshape(len(grid), len(at), -1)
            means = pd.DataFrame(np.average(by_value, 1, weights), grid, answers.columns)
            found.append(Dependence(name, is_category, output, means))
    return found


def _grid(values: pd.Series, is_category: bool) -> pd.Series:
    """The commonest categories, or values that occur from the 5th to the 95th percentile."""
    if is_category:
        values = values[values.isin(values.value_counts().index[:_MAX_CATEGORIES])]
    ordered = values.sort_values()
    if not is_category and ordered.nunique() > _POINTS:
        ordered = ordered.iloc[(np.linspace(0.05, 0.95, _POINTS) * len(ordered)).astype(int)]
    return ordered.drop_duplicates()


def _answers(problem: Problem, model: Any, X: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    if problem.classes is None:
        return "mean prediction", pd.DataFrame({problem.target.name: np.ravel(model.predict(X))})
    labels = model.classes_.tolist()
    if hasattr(model, "predict_proba"):
        output, values = "mean probability", model.predict_proba(X)
    else:
        output, values = "share predicted", model.predict(X)[:, None] == model.classes_
    shown = pd.Series(problem.train.y).value_counts().index[:_MAX_CLASSES].tolist()
    if problem.spec.positive_label in labels:
        shown = [problem.spec.positive_label]
    return output, pd.DataFrame({str(label): values[:, labels.index(label)] for label in shown})
