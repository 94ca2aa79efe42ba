"""Searches run to their end in this process, and trials made up from scores."""

import math
from datetime import UTC, datetime
from functools import partial

from foldwise.diagnostics.dummy import baseline
from foldwise.diagnostics.optimism import StricterSplits, stricter_score
from foldwise.engine.fitting import run_unit
from foldwise.engine.grouping import plan
from foldwise.engine.search_data import Cell
from foldwise.problem.inner_folds import on_split
from foldwise.schemas.jobs import Job, Progress, RowCounts
from foldwise.search.refit import refit
from foldwise.search.strategies import choose, search
from foldwise.search.trials import Trial


def evaluate(problem, proposed, cells=None):
    """As a job does, this fails a candidate that cannot run without asking how it fared."""
    built = [problem.space.build(params) for params in proposed.candidates]
    alive = [at for at in range(len(built)) if at not in proposed.dropped]
    groups = [[alive[at] for at in g] for g in plan(problem.search_data, [built[c] for c in alive])]
    rows = min(split.train_size for split in proposed.splits)
    failed = (math.nan,) * len(problem.spec.metrics)
    cells = {} if cells is None else cells
    positions = range(len(proposed.splits))
    for split in positions if proposed.only_splits is None else proposed.only_splits:
        for group in groups:
            members = on_split(problem, proposed.splits[split], [built[c] for c in group])
            unit = run_unit(problem.search_data, proposed.splits[split], members)
            for at, cell in zip(group, unit, strict=True):
                reason = problem.space.obstacle(proposed.candidates[at], rows)
                cells[at, split] = Cell(failed, failed, error=reason) if reason else cell
    return [
        Trial(
            params,
            [cells.get((at, split)) for split in positions],
            proposed.iteration,
            proposed.n_resources,
            at in proposed.dropped,
        )
        for at, params in enumerate(proposed.candidates)
    ]


def evaluator(problem):
    """An `Evaluate`, which keeps a round's cells for when it is proposed again."""
    latest, cells = None, {}

    def evaluate_round(proposed):
        nonlocal latest
        if not (latest and proposed.continues(latest)):
            cells.clear()
        latest = proposed
        return evaluate(problem, proposed, cells)

    return evaluate_round


def trials_of(problem):
    return search(problem, evaluator(problem))


def job_of(problem, **fields):
    held = len(problem.holdout.y) if problem.holdout else 0
    known = {
        "id": "job",
        "status": "running",
        "spec": problem.spec,
        "task": problem.task,
        "features": [column.name for column in problem.columns],
        "rows": RowCounts(train=len(problem.train.y), holdout=held, dropped=problem.dropped),
        "progress": Progress(total=0),
        "created_at": datetime.now(UTC),
    }
    return Job(**known | fields)


def finish(problem):
    """The trials and the succeeded job."""
    trials = trials_of(problem)
    best = choose(trials, problem.spec)
    fitted, dummy = refit(problem, trials[best].params), baseline(problem)
    return trials, job_of(
        problem,
        status="succeeded",
        best_index=best,
        best_params=trials[best].params,
        best_score=trials[best].mean(),
        baseline_score=dummy.cv_score,
        holdout_baseline_score=dummy.holdout_score,
        holdout_score=(fitted.holdout_scores or {}).get(problem.spec.metrics[0]),
        holdout_scores=fitted.holdout_scores,
        holdout_interval=fitted.holdout_interval,
    )


def optimistic_splits(problem, trial):
    """The findings of the stricter splits."""

    def start(*position):
        return partial(stricter_score, problem, trial.params, *position)

    return StricterSplits(problem, trial, start).findings(baseline(problem).cv_score)


def made_up(scores, params=None, **fields):
    """A trial with these scores; None is a split that has not run."""
    return Trial(params or {}, [None if s is None else Cell((s,)) for s in scores], **fields)
