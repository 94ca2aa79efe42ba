import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from sqlalchemy import select

from foldwise.engine.search_data import Cell
from foldwise.errors import Conflict
from foldwise.store import cells, endings, jobs, queue
from foldwise.store.database import Database
from foldwise.store.migrate import open_database
from foldwise.store.tables import JobRow
from tests.store.records import add_job, claimed, contents, succeed, together


@pytest.fixture(autouse=True)
def leases_end_only_when_told(monkeypatch):
    monkeypatch.setattr(queue, "LEASE_SECONDS", 3600)


def lapse(db, claim):
    assert queue.renew(db, [claim], seconds=-1) == {claim.job.id}


def test_jobs_are_claimed_oldest_first_and_once(db):
    queued = [add_job(db).id for _ in range(3)]
    claims = [queue.claim(db, []) for _ in queued]
    assert [claim.job.id for claim in claims] == queued
    assert {(claim.job.status, claim.resumed) for claim in claims} == {("running", False)}
    assert queue.claim(db, []) is None


def test_racing_servers_never_claim_the_same_job(db, location):
    queued = [add_job(db).id for _ in range(40)]

    def drain(_):
        with closing(Database(location)) as own:
            return [claim.job.id for claim in iter(lambda: queue.claim(own, []), None)]

    assert sorted(job_id for ids in together(6, drain) for job_id in ids) == sorted(queued)


def test_a_lapsed_job_is_taken_over_with_what_it_stored(db):
    first = claimed(db)
    with queue.holding(db, first, done=1, searched_seconds=2.5) as session:
        cells.put_cells(session, first.job.id, None, {"a0": Cell((0.5,))})
    lapse(db, first)
    assert queue.claim(db, [first.job.id]) is None, "its own server still runs it"
    second = queue.claim(db, [])
    assert (second.job.id, second.resumed, second.searched_seconds) == (first.job.id, True, 2.5)
    assert (second.job.started_at, second.job.progress.done) == (first.job.started_at, 1)
    assert cells.of_job(db, first.job.id) == {"a0": Cell((0.5,))}


def test_a_lapsed_lease_that_nobody_took_is_kept_by_renewing_or_writing(db):
    claim = claimed(db)
    lapse(db, claim)
    assert queue.renew(db, [claim], seconds=3600) == {claim.job.id}
    assert queue.claim(db, []) is None
    lapse(db, claim)
    with queue.holding(db, claim):
        pass
    assert queue.claim(db, []) is None


@pytest.mark.parametrize("loss", ["takeover", "cancel", "end"])
def test_a_lost_claim_can_neither_write_nor_renew(db, loss):
    claim = claimed(db)
    lapse(db, claim)
    {
        "takeover": lambda: queue.claim(db, []),
        "cancel": lambda: endings.cancel(db, claim.job.id),
        "end": lambda: succeed(db, claim),
    }[loss]()
    before = contents(db)
    with pytest.raises(queue.ClaimLost):
        succeed(db, claim)
    assert queue.renew(db, [claim]) == set()
    assert contents(db) == before
    assert queue.claim(db, []) is None


def test_a_job_is_either_cancelled_or_has_its_model(db):
    def race(claim):
        def end(number):
            with suppress(Conflict, queue.ClaimLost):
                return succeed(db, claim) if number else endings.cancel(db, claim.job.id)

        return together(2, end)

    succeeded = 0
    for _ in range(15):
        claim = claimed(db)
        cancelled, model = race(claim)
        assert bool(cancelled) != bool(model)
        assert jobs.get(db, claim.job.id).status == ("succeeded" if model else "cancelled")
        succeeded += bool(model)
    assert len(contents(db)["models"]) == succeeded


def test_one_jobs_long_write_does_not_cost_the_others_their_leases(postgres_url):
    with closing(open_database(postgres_url)) as db, ThreadPoolExecutor() as threads:
        slow, other = claimed(db), claimed(db)
        lapse(db, slow)
        lapse(db, other)
        with queue.holding(db, slow):
            renewed = threads.submit(queue.renew, db, [slow, other], 3600)
            assert renewed.result(10) == {slow.job.id, other.job.id}
            assert threads.submit(queue.claim, db, []).result(10) is None


def test_a_lease_counts_from_the_end_of_a_long_write(db, monkeypatch):
    claim = claimed(db)
    monkeypatch.setattr(queue, "LEASE_SECONDS", 0.1)
    with queue.holding(db, claim) as session:
        time.sleep(0.2)
        last_moment = session.scalar(select(db.clock))
    with db.read() as session:
        assert session.get(JobRow, claim.job.id).lease_until > last_moment
