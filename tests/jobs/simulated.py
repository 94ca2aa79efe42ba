"""Whole jobs in this process, on a pool and a clock that the test controls.

The fits and the database are real. Only how long a fit takes, and whether it crashes, is made up.
"""

import math
from concurrent.futures import Future
from contextlib import closing

from foldwise.jobs import tasks
from foldwise.jobs.execution import JobExecution
from foldwise.jobs.result_cache import ResultCache, context_key
from foldwise.search.strategies import count
from foldwise.settings import Settings
from foldwise.store import cells, endings, jobs, queue
from foldwise.store.database import Database
from foldwise.store.tables import new_id
from foldwise.workers import Stopped, TimedOut, WorkerDied
from tests.finished import job_of

CRASH = "crash"


class ServerKilled(BaseException):
    pass


class SimulatedPool:
    """A `PoolSession` and a `Clock` in one.

    `seconds(params)` is how long a candidate's fit takes, or `CRASH`. A unit takes as long as its
    slowest candidate. Refits and baselines take no time.
    """

    cores = 1

    def __init__(self, problem, seconds, width, killed_at):
        self.width = width
        self.time = 0.0
        self.fits = []  # the parameters of each cell that was delivered
        self.calls = {}
        self.refits = []  # the time at which each was asked for
        self.idle_seconds = 0.0  # summed over the workers
        self._problem, self._seconds, self._killed_at = problem, seconds, killed_at

    def now(self):
        return self.time

    def wait(self, futures, seconds):
        until = min([self.time + seconds, *(self.calls[future][0] for future in futures)])
        self.idle_seconds += (until - self.time) * (self.width - len(self.calls))
        self.time = until
        if self.time >= self._killed_at:
            raise ServerKilled
        done = [future for future in futures if self.calls[future][0] <= self.time]
        for future in done:
            self._deliver(future, self.calls.pop(future)[1])
        return done

    def submit(self, function, *args, time_limit=None):
        future = Future()
        if function is tasks.run_units:
            taken, result = self._foresee(*args[:2], time_limit)
            self.calls[future] = self.time + taken, result
            assert len(self.calls) <= self.width
        else:
            self.refits += [self.time] * (function is tasks.fit_model)
            future.set_result(function(self._problem, *args))
        return future

    def cancel(self, future):
        if self.calls.pop(future, None):
            future.set_exception(Stopped())

    def _foresee(self, units, batch_seconds, time_limit):
        taken, reached = 0.0, []
        for split, built in units:
            costs = [self._seconds(plain(candidate)) for candidate in built]
            if CRASH in costs:
                return taken + 0.01, WorkerDied("Its worker process died.")
            taken += max(costs)
            if taken > time_limit:
                return time_limit, TimedOut("It ran past its time limit.")
            reached.append((split, built))
            if taken > batch_seconds:
                break
        return taken, (reached, taken)

    def _deliver(self, future, result):
        if isinstance(result, Exception):
            future.set_exception(result)
            return
        units, taken = result
        self.fits += [plain(candidate) for _, built in units for candidate in built]
        batch = tasks.run_units(self._problem, units, math.inf, 1)
        future.set_result(batch._replace(seconds=taken))


def plain(built):
    return {key.removeprefix("model__"): value for key, value in built.items()}


class SimulatedJob:
    """A queued job. `seen` has its candidates' statuses at each write, by another connection."""

    def __init__(self, db, problem):
        self.db, self.problem, self.id, self.seen = db, problem, new_id("job"), []
        job = job_of(
            problem, id=self.id, status="queued", spec=problem.spec.changed(dataset="iris")
        )
        job.progress.total = count(problem)[1]
        jobs.add(db, job, None, "request", 100)

    def begin(self, seconds=lambda params: 1, width=2, killed_at=math.inf):
        """Claim the job, and return its execution."""
        self.claim = queue.claim(self.db, [], only=[self.id])
        self.pool = SimulatedPool(self.problem, seconds, width, killed_at)
        context = context_key(self.problem, "data")
        self.cache = ResultCache(self.db, self.claim, context, self._look, self.pool)
        return JobExecution(Settings(), self.claim, self.problem, self.cache, self.pool, self.pool)

    def run(self, *args, **options):
        """Run it to success, and return it as it is stored."""
        success = self.begin(*args, **options).run()
        endings.succeed(self.db, self.claim, *success)
        return jobs.get(self.db, self.id)

    def lose_server(self):
        queue.renew(self.db, [self.claim], seconds=-1)

    def trials(self):
        return cells.trials(self.db, self.id)

    def statuses(self):
        return [trial.status for trial in self.trials()]

    def _look(self):
        with closing(Database(self.db.url.render_as_string(False))) as replica:
            now = [trial.status for trial in cells.trials(replica, self.id)]
        if [now] != self.seen[-1:]:
            self.seen.append(now)
