from contextlib import closing

import pytest

from foldwise.store import queue
from foldwise.store.migrate import open_database
from tests.jobs.simulated import SimulatedJob


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    """Queues a problem as a `SimulatedJob`, whose lease ends only when the test says so."""
    monkeypatch.setattr(queue, "LEASE_SECONDS", 3600)
    with closing(open_database(str(tmp_path / "foldwise.db"))) as db:
        yield lambda problem: SimulatedJob(db, problem)
