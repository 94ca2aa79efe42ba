"""Searches run to their end in this process, and trials made up from scores."""

import math
from datetime import UTC, datetime
from functools import partial

from service.schemas.jobs import Job, Progress, RowCounts
from service.tuning.refit import refit
from service.tuning.run import run_unit
from service.tuning.strategies import choose, search
from service.tuning.trials import Trial
from service.tuning.trust.dummy import baseline
from service.tuning.work import Cell


def evaluate(problem, proposed):
    """As a job does, this fails a candidate that cannot run without asking how it fared."""
    built = [problem.space.build(params) for params in proposed.candidates]
    by_split = [run_unit(problem.work, split, built) for split in proposed.splits]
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
