"""Scores and fits candidates with scikit-learn's own code, with nothing shared."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from foldwise.engine.capture_warnings import capture_warnings, describe, drain
from foldwise.engine.prediction_scorer import Scored, attempt, takes_weights
from foldwise.engine.search_data import Cell, SearchData, Split


def run_in_sklearn(data: SearchData, split: Split, candidates: Sequence[dict]) -> list[Cell]:
    """A cell for each candidate, from `GridSearchCV(cv=[split], refit=False)`."""
    return [_search_one(data, split, candidate) for candidate in candidates]


def fit_in_sklearn(data: SearchData, candidate: dict, X: Any, y: Any, sample_weight: Any) -> Any:
    """The candidate after `GridSearchCV`'s refit."""
    estimator = unfitted(data, candidate)
    estimator.fit(X, y, **weights_for_fit(estimator, sample_weight))
    return estimator


def unfitted(data: SearchData, candidate: dict) -> Any:
    """A new estimator with the candidate's parameters."""
    return clone(data.estimator).set_params(**clone(candidate, safe=False))


def weights_for_fit(estimator: Any, sample_weight: np.ndarray | None) -> dict[str, Any]:
    """The argument of `fit` that gives the weights to the model alone."""
    if sample_weight is None:
        return {}
    step = f"{estimator.steps[-1][0]}__" if isinstance(estimator, Pipeline) else ""
    return {f"{step}sample_weight": sample_weight}


def scored_cell(parts: Sequence[Sequence[Scored]], **rest: Any) -> Cell:
    """The cell of scores on the test rows, and on the training rows if they follow."""
    test, *train = (tuple(score for score, _ in part) for part in parts)
    reason = next((reason for part in parts for _, reason in part if reason), None)
    return Cell(test, train[0] if train else None, error=reason, **rest)


class _Scoring:
    """Calls each stock scorer by itself, on the test rows and then on the training rows.

    Given a dict of scorers, `GridSearchCV` drops the reasons for failures, cannot weight them
    inside a pipeline, and hands one scorer the probabilities of another's positive class.
    """

    def __init__(self, data: SearchData, split: Split) -> None:
        self._data, self._split = data, split
        self.parts: list[list[Scored]] = []

    def __call__(self, estimator: Any, *data: Any) -> float:
        scores = [
            attempt(name, partial(scorer, estimator, *data, **self._weights(scorer)))
            for name, scorer in self._data.scorers.items()
        ]
        self.parts.append(scores)
        return 0.0

    def _weights(self, scorer: Any) -> dict[str, np.ndarray]:
        if self._data.sample_weight is None or not takes_weights(scorer):
            return {}
        rows = self._split.train if self.parts else self._split.test
        return {"sample_weight": self._data.sample_weight[rows]}


def _search_one(data: SearchData, split: Split, candidate: dict) -> Cell:
    scoring = _Scoring(data, split)
    search = GridSearchCV(
        data.estimator,
        {key: [value] for key, value in candidate.items()},
        scoring=scoring,
        cv=[(split.train, split.test)],
        refit=False,
        error_score="raise",
        return_train_score=data.return_train_score,
        n_jobs=1,
    )
    with capture_warnings() as log:
        try:
            search.fit(data.X, data.y, **weights_for_fit(data.estimator, data.sample_weight))
        except Exception as error:
            failed = [(math.nan, describe(error))] * len(data.scorers)
            return scored_cell([failed] * (1 + data.return_train_score))
    return scored_cell(
        scoring.parts,
        fit_seconds=float(search.cv_results_["mean_fit_time"][0]),
        score_seconds=float(search.cv_results_["mean_score_time"][0]),
        warnings=drain(log),
    )
