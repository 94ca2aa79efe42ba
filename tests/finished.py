"""Searches run to their end in this process, and trials made up from scores."""

import math
from datetime import UTC, datetime
from functools import partial

from foldwise.diagnostics.dummy import baseline
from foldwise.engine.fitting import run_unit
from foldwise.engine.grouping import plan
from foldwise.engine.search_data import Cell
from foldwise.schemas.jobs import Job, Progress, RowCounts
from foldwise.search.refit import refit
from foldwise.search.strategies import choose, search
from foldwise.search.trials import Trial


def evaluate(problem, proposed):
    """As a job does, this fails a candidate that cannot run without asking how it fared."""
    built = [problem.space.build(params) for params in proposed.candidates]
    groups = plan(problem.search_data, built)

    def cells_on(split):
        cells = {}
        for group in groups:
            unit = run_unit(problem.search_data, split, [built[at] for at in group])
            cells.update(zip(group, unit, strict=True))
        return [cells[at] for at in range(len(built))]

    by_split = map(cells_on, proposed.splits)
    rows, failed = (
        min(s.train_size for s in proposed.splits),
        (math.nan,) * len(problem.spec.metrics),
    )
    trials = []
    for params, *cells in zip(proposed.candidates, *by_split, strict=True):
        if reason := problem.space.obstacle(params, rows):
            cells = [Cell(failed, failed, error=reason)] * len(cells)
        trials.append(Trial(params, cells, proposed.iteration, proposed.n_resources))
    return trials


def trials_of(problem):
    return search(problem, partial(evaluate, problem))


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


def made_up(scores, params=None, **fields):
    """A trial with these scores; None is a split that has not run."""
    return Trial(params or {}, [None if s is None else Cell((s,)) for s in scores], **fields)
