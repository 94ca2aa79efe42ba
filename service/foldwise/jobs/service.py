"""Where jobs are checked, queued, cancelled and read."""

from functools import lru_cache, partial

from foldwise.errors import Conflict, Invalid, NotFound, did_you_mean
from foldwise.jobs import idempotency, repeats
from foldwise.jobs.datasets import Datasets
from foldwise.jobs.runner import JobRunner
from foldwise.problem.definition import Problem
from foldwise.problem.grids import as_list
from foldwise.schemas.column_plan import ColumnPlan
from foldwise.schemas.common import Notice, Params
from foldwise.schemas.jobs import Job, JobCheck, Progress, RefitRequest, RowCounts
from foldwise.schemas.spec import JobSpec
from foldwise.search.strategies import count
from foldwise.search.trials import Trial
from foldwise.settings import Settings
from foldwise.store import cells, endings, jobs
from foldwise.store.database import Database
from foldwise.store.tables import new_id, now
from foldwise.tables.samples import SAMPLES
from foldwise.workers import Pool

# Every reading of a job parses all its grids, and holds the interpreter meanwhile.
_MOST_GRIDS = 5000
_CANDIDATES_FOR_A_GRID = 20


class JobService:
    """Checks, queues, reads and cancels jobs for the API. Every method blocks."""

    def __init__(
        self,
        db: Database,
        settings: Settings,
        datasets: Datasets,
        pool: Pool,
        runner: JobRunner,
    ) -> None:
        self._db = db
        self._settings = settings
        self._datasets = datasets
        self._pool = pool
        self._runner = runner
        self._final_trials = lru_cache(maxsize=2)(partial(cells.trials, db))

    def check(self, spec: JobSpec) -> JobCheck:
        """What a job would do. Raises `Invalid` if it cannot succeed."""
        return _summary(self._problem(spec, None))

    def submit(
        self,
        spec: JobSpec,
        idempotency_key: str | None,
        plan: ColumnPlan | None = None,
        request: Params | None = None,
    ) -> Job:
        """Check a job and queue it.

        One that repeats an earlier job has that one's `plan`, and a `request` that stands for it.
        """
        if idempotency_key and (
            earlier := idempotency.earlier_job(self._db, idempotency_key, spec)
        ):
            return earlier
        problem = self._problem(spec, plan)
        check = _summary(problem)
        job = Job(
            id=new_id("job"),
            name=spec.name,
            tags=spec.tags,
            status="queued",
            spec=check.spec,
            request=request or repeats.as_request(spec),
            task=check.task,
            features=check.features,
            column_plan=check.column_plan,
            rows=check.rows,
            progress=Progress(total=check.cells),
            warnings=check.warnings,
            created_at=now(),
        )
        digest = idempotency.request_digest(spec)
        job = jobs.add(self._db, job, idempotency_key, digest, self._settings.max_queued_jobs)
        self._runner.offer(job.id, problem)
        return self._with_trouble(job)

    def submit_candidate(
        self, job_id: str, choice: RefitRequest, idempotency_key: str | None
    ) -> Job:
        """Queue a job whose grid is one candidate of another. It reuses that one's cells."""
        if choice.candidate is None and choice.threshold is None:
            raise Invalid("Give a candidate's index, a threshold, or both.", "candidate")
        job = self.succeeded(job_id) if choice.candidate is None else self.get(job_id)
        index = (job.best_index or 0) if choice.candidate is None else choice.candidate
        trials = self.trials(job)
        if index >= len(trials):
            raise Invalid(
                f"Job {job_id} has {len(trials)} candidates so far, counted from 0, so there is "
                f"no candidate {index}.",
                "candidate",
            )
        if error := trials[index].error:
            raise Invalid(f"Candidate {index} failed, so choose another. {error}", "candidate")
        spec = repeats.of_candidate(job.spec, trials[index].params)
        if choice.threshold is not None:
            spec = spec.changed(threshold=choice.threshold)
        return self.submit(spec, idempotency_key, job.column_plan, repeats.request_after(job, spec))

    def get(self, job_id: str) -> Job:
        return self._with_trouble(jobs.get(self._db, job_id))

    def succeeded(self, job_id: str) -> Job:
        """A job that has a winner."""
        job = self.get(job_id)
        if job.status != "succeeded":
            raise Conflict(f"Job {job_id} has no winner, as its status is {job.status}.")
        return job

    def trials(self, job: Job) -> list[Trial]:
        """A job's candidates with their cells so far."""
        return self._final_trials(job.id) if job.ended else cells.trials(self._db, job.id)

    def cancel(self, job_id: str) -> Job:
        """End a job now, keeping its results so far."""
        job = endings.cancel(self._db, job_id)
        self._runner.stop(job_id)
        return job

    def _problem(self, spec: JobSpec, plan: ColumnPlan | None) -> Problem:
        most = max(_MOST_GRIDS, self._settings.max_candidates // _CANDIDATES_FOR_A_GRID)
        if (grids := len(as_list(spec.param_grid))) > most:
            raise Invalid(
                f"param_grid is a list of {grids:,} grids, and may have {most:,}. Join grids that "
                'set the same parameters, use a "random" search, or raise FOLDWISE_MAX_CANDIDATES.',
                "param_grid",
            )
        try:
            return self._datasets.problem(repeats.with_candidate_in_grid(spec), plan)
        except NotFound:
            hint = did_you_mean(spec.dataset, SAMPLES)
            raise Invalid(
                f"There is no dataset {spec.dataset[:100]!r}. Give an upload's id or a sample's."
                f"{hint}",
                "dataset",
            ) from None

    def _with_trouble(self, job: Job) -> Job:
        if not job.ended and (trouble := self._pool.trouble):
            job.warnings = [*job.warnings, Notice(code="waiting_for_workers", message=trouble)]
        return job


def _summary(problem: Problem) -> JobCheck:
    candidates, cell_count = count(problem)
    holdout = len(problem.holdout.y) if problem.holdout else 0
    return JobCheck(
        spec=problem.spec,
        task=problem.task,
        features=[column.name for column in problem.columns],
        column_plan=problem.column_plan,
        rows=RowCounts(train=len(problem.train.y), holdout=holdout, dropped=problem.dropped),
        candidates=candidates,
        splits=len(problem.splits),
        cells=cell_count,
        warnings=problem.warnings,
    )
