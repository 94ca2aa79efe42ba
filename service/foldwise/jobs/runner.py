"""Claims jobs from the queue, gives each a thread, and keeps their leases."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial

from foldwise.errors import FoldwiseError, StorageFull, Unavailable
from foldwise.interrupts import StopSignal, on_stop
from foldwise.jobs.clock import Clock
from foldwise.jobs.datasets import Datasets
from foldwise.jobs.execution import JobExecution, NoModel, Success
from foldwise.jobs.result_cache import ResultCache, context_key
from foldwise.jobs.transient_errors import RepeatedTask, is_transient
from foldwise.problem.definition import Problem
from foldwise.resources import usable_resources
from foldwise.schemas.jobs import Job
from foldwise.settings import Settings
from foldwise.store import endings, queue
from foldwise.store.database import Database
from foldwise.workers import Pool

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_MOST_FRUITLESS_ATTEMPTS = 8
_ALWAYS_RUNNING = 2  # jobs, however large, so that one huge job does not hold up the queue
# A running job keeps its rows in the server several times over, and an object for each cell.
_BYTES_PER_VALUE = 40
_BYTES_PER_CELL = 600


@dataclass
class _Running:
    """A job that this server has claimed, and the means to stop it."""

    claim: queue.Claim
    thread: threading.Thread = field(init=False)
    signal: StopSignal = field(default_factory=StopSignal)
    cache: ResultCache | None = None

    @property
    def is_suspect(self) -> bool:
        """Whether it may be what stopped the server before, and has not yet shown otherwise."""
        progressed = self.cache is not None and self.cache.progressed
        return self.claim.fruitless >= queue.SUSPECT_AFTER and not progressed

    def stop(self) -> None:
        self.signal.stop(queue.ClaimLost())


class JobRunner:
    """Runs the queue's jobs in this server. Several servers may each have one, on one database.

    An `embedded` one belongs to a command that will not stay to finish the queue, so it runs only
    the jobs that it is told to `adopt`.
    """

    def __init__(
        self,
        db: Database,
        settings: Settings,
        datasets: Datasets,
        pool: Pool,
        changed: Callable[[str], None],
        embedded: bool,
    ) -> None:
        self._db = db
        self._settings = settings
        self._datasets = datasets
        self._pool = pool
        self._changed = changed
        self._running: dict[str, _Running] = {}
        self._memory_bytes = usable_resources(settings).memory_bytes // 4
        self._setbacks: dict[str, str] = {}  # by job, the error that ended its latest attempt
        self._prepared: dict[str, Problem] = {}
        self._only: list[str] | None = [] if embedded else None
        self._woken = threading.Event()
        self._closing = False
        self._renewed = 0.0
        self._thread = threading.Thread(target=self._loop, name="runner", daemon=True)
        self._thread.start()

    def offer(self, job_id: str, problem: Problem) -> None:
        """Say that a job was queued. If it starts at once, it need not be prepared again."""
        self._prepared[job_id] = problem
        self._woken.set()

    def adopt(self, job_id: str) -> None:
        """Run this job here, unless someone else does."""
        if self._only is not None and job_id not in self._only:
            self._only = [*self._only, job_id]
            self._woken.set()

    def stop(self, job_id: str) -> None:
        """Say that a job was cancelled. Its fits stop, if they run here."""
        if running := self._running.get(job_id):
            running.stop()
        self._changed(job_id)

    def close(self) -> None:
        """Stop, and hand the running jobs back so that they resume with no wait."""
        self._closing = True
        self._woken.set()
        self._thread.join()
        running = list(self._running.values())
        for each in running:
            each.stop()
        for each in running:
            each.thread.join(1)
        with suppress(FoldwiseError):
            queue.release(self._db, [each.claim for each in running])

    def _loop(self) -> None:
        claiming, renewing = RepeatedTask("Claiming jobs"), RepeatedTask("Renewing leases")
        erasing = RepeatedTask("Erasing deleted values")
        while not self._closing:
            self._woken.clear()
            offered = list(self._prepared)
            with claiming.attempt():
                self._claim_all()
            with renewing.attempt():
                self._renew()
            with erasing.attempt():
                self._db.erase_deleted()
            for job_id in offered:
                self._prepared.pop(job_id, None)
            self._woken.wait(_TICK_SECONDS)

    def _claim_all(self) -> None:
        while self._has_room() and not self._pool.trouble:
            # Suspects run one at a time, so that only the one that is to blame keeps failing.
            suspects = not any(each.is_suspect for each in list(self._running.values()))
            claim = queue.claim(self._db, list(self._running), self._only, suspects)
            if not claim:
                return
            running = self._running[claim.job.id] = _Running(claim)
            work = partial(self._work, running, self._prepared.pop(claim.job.id, None))
            running.thread = threading.Thread(target=work, name=claim.job.id, daemon=True)
            running.thread.start()

    def _has_room(self) -> bool:
        held = [_bytes_held(each.claim.job) for each in list(self._running.values())]
        has_memory = len(held) < _ALWAYS_RUNNING or sum(held) < self._memory_bytes
        return has_memory and len(held) < self._settings.max_running_jobs

    def _renew(self) -> None:
        running = list(self._running.values())
        if not running:
            self._renewed = time.monotonic()
        elif time.monotonic() - self._renewed >= _TICK_SECONDS:
            held = queue.renew(self._db, [each.claim for each in running])
            self._renewed = time.monotonic()
            for each in running:
                if each.claim.job.id not in held:
                    each.stop()

    def _work(self, running: _Running, problem: Problem | None) -> None:
        job_id = running.claim.job.id
        log.info("job=%s %s", job_id, "resumed" if running.claim.resumed else "started")
        self._changed(job_id)
        try:
            setback = self._setbacks.pop(job_id, None)
            if running.claim.fruitless >= _MOST_FRUITLESS_ATTEMPTS:
                raise NoModel(_why_given_up(running.claim.fruitless, setback))
            with running.signal.watching():
                stored = running.claim.job
                problem = problem or self._datasets.problem(stored.spec, stored.column_plan)
                success = self._execute(running, problem)
            endings.succeed(self._db, running.claim, *success)
            log.info("job=%s succeeded", job_id)
        except Exception as error:
            self._fail_or_leave(running, error)
        finally:
            del self._running[job_id]
            self._changed(job_id)
            self._woken.set()

    def _execute(self, running: _Running, problem: Problem) -> Success:
        claim, clock = running.claim, Clock()
        context = context_key(problem, self._datasets.digest(claim.job.spec.dataset))
        changed = partial(self._changed, claim.job.id)
        with closing(self._pool.session(problem)) as session, on_stop(session.close):
            cache = running.cache = ResultCache(self._db, claim, context, changed, clock)
            return JobExecution(self._settings, claim, problem, cache, session, clock).run()

    def _fail_or_leave(self, running: _Running, error: Exception) -> None:
        """Fail the job if the fault is its own. Otherwise its lease runs out, and it resumes."""
        job = running.claim.job
        is_lost = running.signal.reason is not None or isinstance(error, queue.ClaimLost)
        if is_lost or is_transient(error):
            log.info("job=%s stopped here", job.id)
            if not is_lost:
                self._setbacks[job.id] = str(error)
            return
        if isinstance(error, FoldwiseError):
            log.info("job=%s failed", job.id)  # the reason may quote the user's data
            reason = error.detail
        else:
            log.error("job=%s failed", job.id, exc_info=error)
            reason = f"The job failed unexpectedly: {type(error).__name__}: {error}"
        with suppress(queue.ClaimLost, StorageFull, Unavailable):
            endings.fail(self._db, running.claim, reason)


def _bytes_held(job: Job) -> int:
    """Roughly how much of the server's own memory a running job takes."""
    values = (job.rows.train + job.rows.holdout) * len(job.features)
    return values * _BYTES_PER_VALUE + job.progress.total * _BYTES_PER_CELL


def _why_given_up(attempts: int, setback: str | None) -> str:
    cause = (
        f"The last one ended with: {setback}"
        if setback
        else "Its server stopped during them, as it would if the job took more memory than there "
        "is. Look in the server's log, and make the job smaller or give the server more memory."
    )
    return (
        f"The job was given up after {attempts} attempts in a row that made no progress. {cause} "
        "If it is sent again, the cells done so far will be reused."
    )
