"""Claims jobs from the queue, gives each a thread, and keeps their leases."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial

from foldwise.errors import FoldwiseError, StorageFull, Unavailable
from foldwise.jobs.clock import Clock
from foldwise.jobs.datasets import Datasets
from foldwise.jobs.execution import JobExecution, Success
from foldwise.jobs.result_cache import ResultCache, context_key
from foldwise.jobs.transient_errors import RepeatedTask, is_transient
from foldwise.problem.definition import Problem
from foldwise.settings import Settings
from foldwise.store import endings, queue
from foldwise.store.database import Database
from foldwise.workers import Pool, PoolSession

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5


@dataclass
class _Running:
    """A job that this server has claimed, and the means to stop it."""

    claim: queue.Claim
    thread: threading.Thread = field(init=False)
    session: PoolSession | None = None
    stopped: bool = False

    def stop(self) -> None:
        self.stopped = True
        if self.session:
            self.session.close()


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
            queue.renew(self._db, [each.claim for each in running], seconds=0)

    def _loop(self) -> None:
        claiming, renewing = RepeatedTask("Claiming jobs"), RepeatedTask("Renewing leases")
        while not self._closing:
            self._woken.clear()
            offered = list(self._prepared)
            with claiming.attempt():
                self._claim_all()
            with renewing.attempt():
                self._renew()
            for job_id in offered:
                self._prepared.pop(job_id, None)
            self._woken.wait(_TICK_SECONDS)

    def _claim_all(self) -> None:
        while len(self._running) < self._settings.max_running_jobs and not self._pool.trouble:
            claim = queue.claim(self._db, list(self._running), self._only)
            if not claim:
                return
            running = self._running[claim.job.id] = _Running(claim)
            work = partial(self._work, running, self._prepared.pop(claim.job.id, None))
            running.thread = threading.Thread(target=work, name=claim.job.id, daemon=True)
            running.thread.start()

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
            stored = running.claim.job
            problem = problem or self._datasets.problem(stored.spec, stored.column_plan)
            endings.succeed(self._db, running.claim, *self._execute(running, problem))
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
        with closing(self._pool.session(problem)) as session:
            running.session = session
            if running.stopped:
                raise queue.ClaimLost
            cache = ResultCache(self._db, claim, context, changed, clock)
            return JobExecution(self._settings, claim, problem, cache, session, clock).run()

    def _fail_or_leave(self, running: _Running, error: Exception) -> None:
        """Fail the job if the fault is its own. Otherwise its lease runs out, and it resumes."""
        job = running.claim.job
        if running.stopped or is_transient(error) or isinstance(error, queue.ClaimLost):
            log.info("job=%s stopped here", job.id)
            return
        if isinstance(error, FoldwiseError):
            log.info("job=%s failed", job.id)  # the reason may quote the user's data
            reason = error.detail
        else:
            log.error("job=%s failed", job.id, exc_info=error)
            reason = f"The job failed unexpectedly: {type(error).__name__}: {error}"
        with suppress(queue.ClaimLost, StorageFull, Unavailable):
            endings.fail(self._db, running.claim, reason)
