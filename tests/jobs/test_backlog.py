import random

import pytest

from foldwise.jobs.backlog import Backlog, Lane, Unit


def grid(splits, candidates):
    return [Unit(split, (c,)) for split in range(splits) for c in range(candidates)]


@pytest.mark.parametrize("seed", range(50))
def test_every_unit_runs_once_whatever_is_handed_back(seed):
    rng = random.Random(seed)
    units = grid(rng.randint(1, 12), rng.randint(1, 30))
    backlog, lanes = Backlog(units, stay_seconds=1), [Lane() for _ in range(rng.randint(1, 5))]
    ran = []
    while backlog:
        batches = [(lane, backlog.take(lane, len(lanes))) for lane in lanes if backlog]
        for lane, batch in batches:
            finished = rng.randint(1, len(batch))
            ran += batch[:finished]
            backlog.report(lane, finished, rng.choice([0.001, 0.1, 2]))
            backlog.put_back(batch[finished:])
    assert sorted(ran) == units


def order(seconds_each):
    backlog, lane, ran = Backlog(grid(3, 4), stay_seconds=1), Lane(), []
    while backlog:
        batch = backlog.take(lane, 1)
        backlog.report(lane, len(batch), seconds_each * len(batch))
        ran += [unit.split for unit in batch]
    return ran


def test_quick_units_stay_on_their_split():
    assert order(0.01) == [0] * 4 + [1] * 4 + [2] * 4


def test_slow_units_complete_one_candidate_before_the_next():
    assert order(5) == [0, 1, 2] * 4
