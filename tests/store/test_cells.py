import math
import random

import numpy as np

from foldwise.engine.search_data import Cell
from foldwise.store import cells, queue
from foldwise.store.cells import StoredRound
from tests.store.records import ROUND, claimed


def store(db, claim, context, batch):
    with queue.holding(db, claim) as session:
        cells.put_cells(session, claim.job.id, context, batch)


def test_cells_come_back_to_the_last_bit(db):
    draw = random.Random(0)
    batch = {
        str(n): Cell((draw.gauss(0, 10.0**n), 1.0), (draw.random(), -0.0), draw.random(), 0.25)
        for n in range(-300, 300)
    }
    batch["failed"] = Cell((math.nan, 0.5), error="ValueError: ünï\0", warnings=("a", "b"))
    claim = claimed(db)
    store(db, claim, None, batch | {"numpy": Cell((np.float64(0.1),))})
    assert repr(cells.of_job(db, claim.job.id)) == repr(batch | {"numpy": Cell((0.1,))})


def test_only_cells_with_a_context_are_shared(db):
    first, second = claimed(db), claimed(db)
    store(db, first, "context", {"a0": Cell((1.0,))})
    store(db, first, None, {"a1": Cell((2.0,))})
    store(db, second, "context", {"b0": Cell((3.0,))})
    store(db, second, "other", {"b1": Cell((4.0,))})
    assert cells.of_context(db, "context").keys() == {"a0", "b0"}
    assert cells.of_job(db, first.job.id).keys() == {"a0", "a1"}


def test_trials_follow_their_rounds_and_a_repeated_round_replaces_its_like(db):
    claim = claimed(db)
    later = StoredRound([{"alpha": 2}], ["c"], ["0"], 1, 40)
    with queue.holding(db, claim) as session:
        for position, stored in [(0, ROUND), (1, later), (0, ROUND)]:
            cells.put_round(session, claim.job.id, position, stored)
    store(db, claim, None, {"b1": Cell((0.5,))})
    trials = cells.trials(db, claim.job.id)
    assert [repr(trial.params["alpha"]) for trial in trials] == ["1", "1.0", "2"]
    assert [trial.cells for trial in trials] == [[None, None], [None, Cell((0.5,))], [None]]
    assert (trials[2].iteration, trials[2].n_resources) == (1, 40)
