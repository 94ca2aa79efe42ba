"""Run candidates on one split."""

import math
from collections.abc import Sequence
from typing import Any

from sklearn.base import clone
from sklearn.utils import _safe_indexing

from service.tuning.work import Cell, Split, Work


def run_unit(work: Work, split: Split, candidates: Sequence[dict], threads: int = 1) -> list[Cell]:
    """A cell for each candidate."""
    return [_cell(work, split, candidate) for candidate in candidates]


def run_stock(work: Work, split: Split, candidates: Sequence[dict]) -> list[Cell]:
    """A cell for each candidate, with nothing shared."""
    return run_unit(work, split, candidates)


def fit_candidate(
    work: Work, candidate: dict, X: Any, y: Any, sample_weight: Any, threads: int = 1
) -> Any:
    """The candidate, fitted on these rows."""
    weights = {} if sample_weight is None else {"model__sample_weight": sample_weight}
    return clone(work.estimator).set_params(**clone(candidate, safe=False)).fit(X, y, **weights)


def _cell(work: Work, split: Split, candidate: dict) -> Cell:
    def rows(at: Any) -> list:
        return [
            a if a is None else _safe_indexing(a, at) for a in (work.X, work.y, work.sample_weight)
        ]

    def scores(X: Any, y: Any, w: Any) -> tuple:
        return tuple(float(s(model, X, y, sample_weight=w)) for s in work.scorers.values())

    try:
        model = fit_candidate(work, candidate, *rows(split.train))
        train = scores(*rows(split.train)) if work.return_train_score else None
        return Cell(scores(*rows(split.test)), train)
    except Exception as error:
        failed = (math.nan,) * len(work.scorers)
        return Cell(failed, failed if work.return_train_score else None, error=str(error))
