"""A candidate's out-of-fold and hold-out predictions."""

from typing import Any

import numpy as np
import pandas as pd

from foldwise.engine.capture_warnings import capture_warnings
from foldwise.problem.definition import Problem, Rows
from foldwise.schemas.common import Params
from foldwise.search.refit import fit_on_rows, fit_on_training_rows


def split_predictions(problem: Problem, params: Params, split_index: int | None) -> pd.DataFrame:
    """The predictions for one split's test rows, or with None for the hold-out.

    The columns are `row`, `part`, `split`, `actual`, `predicted` and `weight`, then for a
    classifier `probability_<class>` or else `decision_<class>` for every class.
    """
    with capture_warnings():  # the search has already reported what these fits warn of
        model, rows, at = _fitted(problem, params, split_index)
        X = rows.X.iloc[at]
        columns = {
            "row": rows.positions[at],
            "part": "holdout" if split_index is None else "cv",
            "split": pd.array([split_index] * len(X), dtype="Int64"),
            "actual": rows.y[at],
            "predicted": np.ravel(model.predict(X)).astype(
                rows.y.dtype if problem.classes else float
            ),
            "weight": 1.0 if rows.sample_weight is None else rows.sample_weight[at],
        }
        return pd.DataFrame(columns | _confidences(model, X, problem.classes or []))


def class_scores(predictions: pd.DataFrame, label: Any) -> np.ndarray:
    """Numbers that are higher for rows that the model thinks likelier to be of that class."""
    for name in (f"probability_{label}", f"decision_{label}"):
        if name in predictions:
            return predictions[name].rank(na_option="top").to_numpy()
    return (predictions["predicted"] == label).to_numpy(dtype=float)


def _fitted(problem: Problem, params: Params, split_index: int | None) -> tuple[Any, Rows, Any]:
    if split_index is None:
        assert problem.holdout is not None
        return fit_on_training_rows(problem, params), problem.holdout, slice(None)
    rows, split = problem.train, problem.splits[split_index]
    return fit_on_rows(problem, params, rows.take(split.train)), rows, split.test


def _confidences(model: Any, X: pd.DataFrame, classes: list[Any]) -> dict[str, np.ndarray]:
    """A class that the model never saw has probability 0, and no decision value."""
    if classes and hasattr(model, "predict_proba"):
        prefix, unseen, values = "probability", 0.0, model.predict_proba(X)
    elif classes and hasattr(model, "decision_function") and not _one_against_one(model):
        prefix, unseen, values = "decision", np.nan, model.decision_function(X)
    else:
        return {}
    columns = (-values, values) if values.ndim == 1 else values.T
    seen = dict(zip(model.classes_.tolist(), columns, strict=False))
    absent = np.full(len(X), unseen)
    return {f"{prefix}_{label}": seen.get(label, absent).astype(float) for label in classes}


def _one_against_one(model: Any) -> bool:
    """Whether the decision values are for pairs of classes."""
    shape = getattr(model[-1], "decision_function_shape", None)
    return shape == "ovo" and len(model.classes_) > 2
