"""Chooses the cut-off between two classes out of fold, and checks it on the hold-out."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from foldwise.catalogue.scorers import make_scorers, response_methods
from foldwise.engine import sklearn_private as private
from foldwise.engine.prediction_scorer import attempt
from foldwise.errors import Invalid
from foldwise.schemas.jobs import Job
from foldwise.schemas.scoring import name_of
from foldwise.schemas.thresholds import BestThreshold, Threshold, Thresholds
from foldwise.search.trials import finite

_HUNDREDTHS = np.arange(101) / 100


class Costs(NamedTuple):
    """What each kind of mistake costs."""

    false_positive: float
    false_negative: float


class Counts(NamedTuple):
    """The weighted confusion matrix at each of several thresholds."""

    tn: np.ndarray
    fp: np.ndarray
    fn: np.ndarray
    tp: np.ndarray

    @classmethod
    def of(cls, rows: pd.DataFrame, positive: Any, thresholds: np.ndarray) -> "Counts":
        ranked = rows.sort_values(name := f"probability_{positive}")
        weights, actual = ranked.get("weight", 1.0), ranked["actual"] == positive
        below = ranked[name].searchsorted(thresholds)
        no, yes = (np.append(0, (weights * each).cumsum()) for each in (~actual, actual))
        return cls(no[below], no[-1] - no[below], yes[below], yes[-1] - yes[below])

    @property
    def f1(self) -> np.ndarray:
        return _ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    def cost(self, costs: Costs) -> np.ndarray:
        return _ratio(costs.false_positive * self.fp + costs.false_negative * self.fn, sum(self))


def check_two_classes(job: Job) -> None:
    """Refuse a job that has no positive class."""
    if job.spec.positive_label is None:
        raise Invalid("A threshold divides two classes, and this job's target does not have two.")


def thresholds(
    job: Job, predictions: pd.DataFrame, costs: Costs | None = None, scoring: str | None = None
) -> Thresholds:
    """The table, and its best item by `costs`, or else by `scoring`, or else by F1."""
    positive: Any = job.spec.positive_label
    rows, holdout = (predictions[predictions["part"] == part] for part in ("cv", "holdout"))
    scoring = scoring or ("cost" if costs else "f1")
    seen = np.unique(rows[f"probability_{positive}"])
    # Percentiles keep the table fine where a rare class has all its probabilities near 0.
    tried = [*_HUNDREDTHS, *np.quantile(seen, _HUNDREDTHS, method="lower")]
    score: Callable[[Counts], np.ndarray]
    if scoring == "f1" or (costs and scoring == "cost"):

        def score(counts: Counts) -> np.ndarray:
            return -counts.cost(costs) if costs and scoring == "cost" else counts.f1

        tried.append(seen[_highest(score(Counts.of(rows, positive, seen)))])
    else:
        score = _metric(job, predictions, scoring)

    def table(part: pd.DataFrame, at: np.ndarray) -> list[Threshold]:
        counts = Counts.of(part, positive, at)
        figures = {
            "threshold": at,
            "precision": _ratio(counts.tp, counts.tp + counts.fp),
            "recall": _ratio(counts.tp, counts.tp + counts.fn),
            "f1": counts.f1,
            "flagged": np.nan_to_num(_ratio(counts.tp + counts.fp, sum(counts))),
            "cost": counts.cost(costs) if costs else np.full(len(at), np.nan),
            "score": score(counts),
        }
        return [
            Threshold.model_validate({name: finite(each[i]) for name, each in figures.items()})
            for i in range(len(at))
        ]

    items = table(rows, np.unique(np.clip(tried, 0, 1)))
    best = items[_highest(np.array([item.score for item in items], dtype=float))]
    checked = table(holdout, np.array([best.threshold]))[0] if len(holdout) else None
    return Thresholds(
        items=items,
        total=len(items),
        positive_label=positive,
        scoring=scoring,
        best=BestThreshold(**dict(best), holdout=checked),
    )


def _metric(job: Job, predictions: pd.DataFrame, name: str) -> Callable[[Counts], np.ndarray]:
    """One of the job's metrics, or any scorer, on four rows that weigh as the matrix's cells."""
    entry = next((each for each in job.spec.scoring_entries if name_of(each) == name), name)
    positive: Any = job.spec.positive_label
    labels = sorted({*predictions["actual"].unique().tolist(), positive})
    [scorer] = make_scorers([entry], job.task, labels, positive, weighted=True).values()
    if response_methods(scorer) != ("predict",):
        raise Invalid(
            f"{name} is the same at every threshold. Use a metric of labels, such as f1 or "
            "balanced_accuracy, or give false_positive and false_negative.",
            "scoring",
        )
    parts = private.scorer_parts(scorer)
    pair = np.array(sorted(labels, key=lambda label: label == positive))
    actual, predicted = pair[[0, 0, -1, -1]], pair[[0, -1, 0, -1]]

    def one(cells: np.ndarray) -> float:
        options = parts.options | {"sample_weight": cells}
        return parts.sign * attempt(name, lambda: parts.metric(actual, predicted, **options))[0]

    return lambda counts: np.array([one(cells) for cells in np.transpose(counts)])


def _highest(scores: np.ndarray) -> int:
    """The middle one of those that tie, which is the furthest from doing worse."""
    scores = np.nan_to_num(scores, nan=-np.inf)
    tied = np.flatnonzero(scores == scores.max())
    return int(tied[len(tied) // 2])


def _ratio(part: np.ndarray, whole: Any) -> np.ndarray:
    return np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)
