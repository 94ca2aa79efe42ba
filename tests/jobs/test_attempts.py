"""Which jobs a runner takes up again, and which it gives up."""

import threading
from contextlib import closing, contextmanager
from functools import partial
from types import SimpleNamespace

import pytest

from foldwise.errors import Unavailable
from foldwise.jobs import runner, scheduler
from foldwise.jobs.datasets import Datasets
from foldwise.jobs.runner import JobRunner
from foldwise.settings import Settings
from foldwise.store import endings, jobs, queue
from tests.jobs.simulated import ServerKilled
from tests.made_tables import problem_of
from tests.server import eventually

NO_WORKERS = SimpleNamespace(
    trouble=None, session=lambda _: SimpleNamespace(width=1, close=lambda: None)
)


def separate(count):
    grid = {"var_smoothing": list(range(1, count + 1))}
    return problem_of("iris", "GaussianNB", param_grid=grid, cv=2)


@contextmanager
def running(db):
    settings = Settings()
    parts = db, settings, Datasets(db, settings), NO_WORKERS
    with closing(JobRunner(*parts, changed=lambda _: None, embedded=False)) as job_runner:
        yield job_runner


def lose_servers(simulated, times):
    for _ in range(times):
        simulated.begin()
        simulated.lose_server()


def ended(simulated):
    return eventually(lambda: (job := jobs.get(simulated.db, simulated.id)).ended and job)


def test_a_job_that_keeps_stopping_its_server_fails_with_the_cause(simulate):
    simulated = simulate(separate(1))
    lose_servers(simulated, 8)
    with running(simulated.db):
        job = ended(simulated)
    assert job.status == "failed"
    assert "8 attempts in a row" in job.error and "server stopped" in job.error


def test_an_error_that_never_passes_is_named(simulate, monkeypatch):
    def never(*_):
        raise Unavailable("The value is out of range.")

    simulated = simulate(separate(1))
    monkeypatch.setattr(queue, "LEASE_SECONDS", 0)
    monkeypatch.setattr(queue, "renew", partial(queue.renew, seconds=0))
    monkeypatch.setattr(JobRunner, "_execute", never)
    with running(simulated.db):
        assert "ended with: The value is out of range." in ended(simulated).error


def test_a_job_that_progresses_between_kills_is_never_given_up(simulate):
    simulated = simulate(separate(8))
    for _ in range(12):
        lose_servers(simulated, 6)
        with pytest.raises(ServerKilled):
            simulated.run(width=1, killed_at=1.5)
        assert simulated.claim.fruitless == 6
        simulated.lose_server()
    assert simulated.run().status == "succeeded"


def test_stopping_a_server_in_good_order_is_no_attempt(simulate):
    simulated = simulate(separate(1))
    for _ in range(10):
        simulated.begin()
        queue.release(simulated.db, [simulated.claim])
    assert simulated.claim.fruitless == 0


def test_suspects_run_one_at_a_time_so_that_a_bystander_is_not_blamed(simulate, monkeypatch):
    poisonous, bystander, new = (simulate(separate(1)) for _ in range(3))
    lose_servers(poisonous, 2)
    lose_servers(bystander, 2)
    attempts = []

    def until_stopped(self, attempt, problem):
        attempts.append((attempt.claim.job.id, attempt.claim.fruitless))
        eventually(lambda: attempt.signal.reason)
        raise attempt.signal.reason

    monkeypatch.setattr(JobRunner, "_execute", until_stopped)
    with running(new.db):
        eventually(lambda: len(attempts) == 2)
        assert set(attempts) == {(poisonous.id, 2), (new.id, 0)}
        endings.cancel(new.db, poisonous.id)
        eventually(lambda: len(attempts) == 3)
    assert attempts[2] == (bystander.id, 2)


def test_large_jobs_wait_for_the_servers_memory(simulate, monkeypatch):
    queued = [simulate(separate(1)) for _ in range(3)]
    monkeypatch.setattr(runner, "_BYTES_PER_VALUE", 2**50)
    monkeypatch.setattr(JobRunner, "_work", lambda *_: None)
    with running(queued[0].db):
        eventually(lambda: jobs.count_unfinished(queued[0].db)["running"] >= 2)
    assert jobs.count_unfinished(queued[0].db) == {"queued": 1, "running": 2}


def test_cancelling_stops_the_planning_of_a_large_grid(simulate, monkeypatch):
    simulated, read, reached = simulate(separate(500)), [], threading.Event()

    def plan(data, candidates):
        for candidate in candidates:
            read.append(candidate)
            if len(read) == 10:
                endings.cancel(simulated.db, simulated.id)
                eventually(lambda: job_runner._running[simulated.id].signal.reason)
                reached.set()
        return []

    monkeypatch.setattr(scheduler, "plan", plan)
    with running(simulated.db) as job_runner:
        assert reached.wait(60)
        eventually(lambda: not job_runner._running)
    assert len(read) == 10
