"""What an ended search says: the job's fields, its warnings and its model's description."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from foldwise.diagnostics.dummy import Baseline
from foldwise.diagnostics.findings import findings
from foldwise.jobs.tasks import Fitted
from foldwise.problem.definition import Problem
from foldwise.schemas.common import Notice
from foldwise.schemas.jobs import Job
from foldwise.schemas.models import Model
from foldwise.schemas.spec import JobSpec
from foldwise.search.trials import Trial, finite
from foldwise.serving.packing import PIPELINE_FILE, Package, library_versions
from foldwise.store.tables import new_id, now

_MOST_FIT_WARNINGS = 20
_WITHOUT_DIGITS = str.maketrans("", "", "0123456789.+-")


def succeeded(
    claimed: Job,
    problem: Problem,
    trials: Sequence[Trial],
    best: int,
    fitted: Fitted,
    dummy: Baseline,
    nested: list[float] | None,
) -> Job:
    """The job as it is stored with its model."""
    job = claimed.model_copy()
    job.status, job.model_id = "succeeded", new_id("model")
    job.best_index, job.best_params, job.best_score = best, trials[best].params, trials[best].mean()
    job.baseline_score, job.holdout_baseline_score = dummy.cv_score, dummy.holdout_score
    job.holdout_scores, job.holdout_interval = fitted.holdout_scores, fitted.holdout_interval
    job.holdout_score = (fitted.holdout_scores or {}).get(job.spec.metrics[0])
    if nested:
        job.nested_scores = [finite(score) for score in nested]
        job.nested_score = finite(float(np.mean(nested)))
    if not job.spec.is_automatic:  # there, the candidates' settings are not the user's to mend
        job.warnings = [*job.warnings, *_failures(trials), *_fit_warnings(trials, fitted.warnings)]
    job.findings = findings(problem, trials, job)
    return job


def model(job: Job, problem: Problem, package: Package) -> Model:
    """The description of a succeeded job's model."""
    params = job.best_params or {}
    return Model(
        id=job.model_id or "",
        job_id=job.id,
        name=job.name,
        tags=job.tags,
        request=job.request,
        estimator=job.spec.estimator_of(params),
        task=problem.task,
        target=problem.target,
        columns=problem.columns,
        example=package.example,
        read_csv=problem.read_csv,
        classes=problem.classes,
        threshold=job.spec.threshold,
        params=params,
        spec=job.spec,
        column_plan=job.column_plan,
        cv_score=job.best_score,
        holdout_scores=job.holdout_scores,
        versions=library_versions(),
        size_bytes=len(package.files[PIPELINE_FILE]),
        created_at=now(),
    )


def why_no_winner(trials: Sequence[Trial], spec: JobSpec) -> str:
    """The error of a job in which no candidate has a finite score."""
    if not all(trial.complete or (trial.dropped and trial.error) for trial in trials):
        return (
            f"No candidate had a score on every split when time_limit, {spec.time_limit:g} s, "
            "came. Raise it and send the job again: the cells done so far will be reused."
        )
    reasons = Counter(trial.error for trial in trials if trial.error)
    commonest = "".join(f" {reason}" for reason, _ in reasons.most_common(1))
    return f"No candidate has a finite {spec.metrics[0]} on every split.{commonest}"


def unfinished(trials: Sequence[Trial], spec: JobSpec) -> Notice:
    """The warning of a search that its time limit ended."""
    complete = sum(trial.complete for trial in trials)
    search = "race" if spec.search.kind == "race" else "grid"
    state = (
        "first, so only its leader was scored on the remaining splits"
        if search == "race"
        else f"when {complete} of {len(trials)} candidates were complete, and the winner is the "
        "best of those"
    )
    return Notice(
        code="time_limit",
        message=f"The {search} was not finished: time_limit, {spec.time_limit:g} s, came {state}. "
        "Send the job again with a longer limit to go on from here.",
    )


def _failures(trials: Sequence[Trial]) -> list[Notice]:
    errors = [(index, error) for index, trial in enumerate(trials) if (error := trial.error)]
    if not errors:
        return []
    index, error = errors[0]
    message = (
        f"{len(errors)} of {len(trials)} candidates failed on at least one split; the results "
        f"give each one's reason. Candidate {index}: {error}"
    )
    return [Notice(code="candidates_failed", message=message)]


def _fit_warnings(trials: Sequence[Trial], from_refit: Iterable[str]) -> list[Notice]:
    """Each warning once, however its figures differ from fit to fit."""
    texts = [text for trial in trials for cell in trial.cells if cell for text in cell.warnings]
    kinds: dict[str, str] = {}
    for text in dict.fromkeys([*texts, *from_refit]):
        kinds.setdefault(text.translate(_WITHOUT_DIGITS), text)
    return [Notice(code="fit_warning", message=t) for t in kinds.values()][:_MOST_FIT_WARNINGS]
