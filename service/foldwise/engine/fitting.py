"""The engine's entry points: score candidates on a split, and fit the one that is chosen."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from typing import Any
from weakref import WeakKeyDictionary

from foldwise.engine.candidates import CandidatePipeline, CandidateReader
from foldwise.engine.fast_paths import report_failure, with_fallback
from foldwise.engine.grouping import group_key
from foldwise.engine.members import quicker_members, refit_with, refitting_sweep
from foldwise.engine.search_data import Cell, SearchData, Split
from foldwise.engine.shared_fits import SharedFitter
from foldwise.engine.sklearn_fallback import (
    fit_in_sklearn,
    run_in_sklearn,
    unfitted,
    weights_for_fit,
)
from foldwise.engine.sweeps import sharing
from foldwise.engine.sweeps.base import Fold
from foldwise.engine.sweeps.self_check import passes_self_check
from foldwise.engine.voting import fit_vote, is_vote_of_pipelines

_fitters: WeakKeyDictionary[SearchData, SharedFitter] = WeakKeyDictionary()


def run_unit(
    data: SearchData, split: Split, candidates: Sequence[dict], threads: int = 1
) -> list[Cell]:
    """A cell for each candidate, with `GridSearchCV`'s scores. A failure is a cell too.

    Candidates run in the order given, and adjacent ones share what they can, so give them in the
    order of `plan`. Consecutive calls on one split share its preprocessing. `threads` are used
    only where the answers stay the same.
    """
    fitter = _fitters.get(data) or _fitters.setdefault(data, SharedFitter(data))
    results: list[Cell | Exception | None] = []
    for key, members in groupby(map(fitter.reader.read, candidates), group_key):
        group: list[Any] = list(members)
        results += [None] * len(group) if key is None else _run_group(fitter, split, group, threads)
    return [
        result if isinstance(result, Cell) else _run_alone(data, split, candidate, result)
        for result, candidate in zip(results, candidates, strict=True)
    ]


def _run_group(
    fitter: SharedFitter, split: Split, group: Sequence[CandidatePipeline], threads: int
) -> list[Cell | Exception]:
    """The result of each candidate. Those that are the same model are fitted once."""
    keys = [sharing(pipeline.model).model_key for pipeline in group]
    distinct: dict[Hashable, CandidatePipeline] = {}
    for key, pipeline in zip(keys, group, strict=True):
        distinct.setdefault(key, pipeline)
    results = dict(zip(distinct, fitter.run(split, list(distinct.values()), threads), strict=True))
    return [results[key] for key in keys]


def _run_alone(data: SearchData, split: Split, candidate: dict, error: Exception | None) -> Cell:
    """The cell from `GridSearchCV`. If that succeeds, the shared fit's `error` was our fault."""
    [cell] = run_in_sklearn(data, split, [candidate])
    if error is not None and cell.error is None:
        report_failure("shared_fit", error)
    return cell


def fit_candidate(
    data: SearchData, candidate: dict, X: Any, y: Any, sample_weight: Any, threads: int = 1
) -> Any:
    """The candidate as `fit_in_sklearn` would leave it, by its sweep where that is quicker."""
    estimator = unfitted(data, candidate)
    pipeline = CandidateReader(estimator).read({})
    if pipeline and not pipeline.prefix and is_vote_of_pipelines(vote := pipeline.model.template):

        def fit_member(member: Any, labels: Any) -> Any:
            own = replace(data, estimator=member)
            return fit_candidate(own, {}, X, labels, sample_weight, threads)

        fit_vote(vote, y, fit_member, threads)
        return estimator
    caches_steps = getattr(estimator, "memory", None) is not None
    if not pipeline or caches_steps:
        return fit_in_sklearn(data, candidate, X, y, sample_weight)
    sweep, model = refitting_sweep(pipeline.model), pipeline.model.template
    with ExitStack() as stack:
        for step in [*pipeline.prefix, *[pipeline.model] * (not sweep)]:
            stack.enter_context(quicker_members(step.template, threads, data.kernel_bytes))
        if not sweep:
            estimator.fit(X, y, **weights_for_fit(estimator, sample_weight))
            return estimator
        if pipeline.prefix:
            X = estimator[:-1].fit_transform(X, y)  # a slice holds the pipeline's own steps
    refit_with(sweep, Fold(X, y, sample_weight, (), threads, data.kernel_bytes), model)
    return estimator


def predictor_of(fitted: Any, X: Any, threads: int = 1) -> Callable[[str], Any]:
    """What a fitted estimator's method of each name gives for rows that are transformed once."""
    pipeline = CandidateReader(fitted).read({})
    if not pipeline:
        return lambda method: getattr(fitted, method)(X)
    fold = Fold(None, None, None, [fitted[:-1].transform(X) if pipeline.prefix else X], threads)
    model, sweep = pipeline.model.template, sharing(pipeline.model).sweep
    stock = fold.predictor(model)
    if not (sweep and sweep.predicts and passes_self_check(sweep, pipeline.model.kind)):
        return lambda method: stock(method, 0)
    swept = cache(partial(sweep.predictor, fold, model))
    return lambda method: with_fallback(
        sweep.path, lambda: swept()(method, 0), partial(stock, method, 0)
    )
