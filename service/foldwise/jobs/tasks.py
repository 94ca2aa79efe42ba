"""What workers run. Each function takes its session's value first, and touches no database."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from foldwise.engine.fitting import run_unit
from foldwise.engine.search_data import Cell, SearchData, Split
from foldwise.engine.sklearn_fallback import run_in_sklearn
from foldwise.problem.definition import Problem
from foldwise.problem.inner_folds import on_split
from foldwise.problem.portable.threshold import scoring_at_threshold
from foldwise.schemas.common import Params
from foldwise.schemas.jobs import Interval
from foldwise.search.refit import refit
from foldwise.serving.packing import PackedPipeline, pack_pipeline


class Batch(NamedTuple):
    """The cells of each unit that there was time for."""

    cells: list[list[Cell]]
    seconds: float


@dataclass(frozen=True)
class Fitted:
    """A candidate fitted for serving."""

    packed: PackedPipeline
    holdout_scores: dict[str, float | None] | None
    holdout_interval: Interval | None
    warnings: Sequence[str]


def run_units(
    problem: Problem, units: Sequence[tuple[Split, list[dict]]], seconds: float, threads: int
) -> Batch:
    """Run units in order until `seconds` have passed. The caller hands out the rest again.

    A unit's candidates are already built, and belong to one group of the engine's plan.
    """
    started = time.monotonic()
    cells = []
    for split, candidates in units:
        built = on_split(problem, split, candidates)
        if problem.spec.threshold is not None:
            cells.append(run_in_sklearn(_scored_at_threshold(problem), split, built))
        elif problem.spec.engine == "sklearn":
            cells.append(run_in_sklearn(problem.search_data, split, built))
        else:
            cells.append(run_unit(problem.search_data, split, built, threads))
        if time.monotonic() - started > seconds:
            break
    return Batch(cells, time.monotonic() - started)


def _scored_at_threshold(problem: Problem) -> SearchData:
    data, cut = problem.search_data, (problem.spec.threshold or 0.0, problem.spec.positive_label)
    scorers = {name: scoring_at_threshold(each, *cut) for name, each in data.scorers.items()}
    return replace(data, scorers=scorers)


def fit_model(problem: Problem, params: Params, threads: int) -> Fitted:
    """Refit a candidate, score it on the hold-out, and pickle it."""
    result = refit(problem, params, threads)
    packed = pack_pipeline(result.pipeline, problem, result.holdout_predictions)
    return Fitted(packed, result.holdout_scores, result.holdout_interval, result.warnings)


def call(function: Callable[[], Any]) -> Any:
    """Run a session's value, for work that needs no problem."""
    return function()
