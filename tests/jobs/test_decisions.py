"""A resumed job reads back what its strategy decided."""

from dataclasses import replace

import pytest

from foldwise.search.strategies import halving
from foldwise.search.trials import Round
from foldwise.store import decisions
from tests.finished import trials_of
from tests.jobs.simulated import ServerKilled
from tests.made_tables import problem_of

GRID = {"n_neighbors": [1, 2, 3, 4]}
HALVING = {"kind": "halving", "factor": 2}


def outline(trials):
    return [(trial.params, trial.scores().tolist()) for trial in trials]


def test_halving_keeps_the_candidates_that_it_kept_before_it_was_killed(simulate, monkeypatch):
    problem = problem_of(param_grid=GRID, cv=3, search=HALVING, engine="sklearn")
    expected, simulated = trials_of(problem), simulate(problem)
    with pytest.raises(ServerKilled):
        simulated.run(width=1, killed_at=13.5)
    assert len(simulated.trials()) == 6, "it was in its second round"
    simulated.lose_server()

    top = halving._top

    def sorts_otherwise(trials, keep):
        kept = top(trials, keep)
        return kept if trials[0].iteration else sorted(set(range(4)) - set(kept))

    monkeypatch.setattr(halving, "_top", sorts_otherwise)
    job = simulated.run()
    assert outline(simulated.trials()) == outline(expected)
    assert len(simulated.pool.fits) == job.progress.total - 13


def test_each_search_of_a_nested_job_has_decisions_of_its_own(simulate):
    grid = {"n_neighbors": [1, 2]}
    simulated = simulate(problem_of(param_grid=grid, cv=2, search=HALVING, nested_cv=2))
    simulated.run()
    assert decisions.of_job(simulated.db, simulated.id).keys() == {
        "kept for round 1",
        "outer split 0: kept for round 1",
        "outer split 1: kept for round 1",
    }


def test_a_round_can_be_scored_split_by_split_and_lose_candidates_on_the_way(simulate):
    problem = problem_of(param_grid=GRID, cv=3, engine="sklearn")
    whole, simulated = Round(problem.space.candidates(), problem.splits), simulate(problem)

    def race(losers, **options):
        execution, dropped = simulated.begin(width=1, **options), []
        for split in range(3):
            execution.evaluate(replace(whole, only_splits=[split], dropped=dropped))
            dropped = [*dropped, simulated.cache.decide(f"after {split}", losers.pop)]
        simulated.cache.flush()

    with pytest.raises(ServerKilled):
        race([3], killed_at=5.5)
    assert simulated.statuses() == ["running", "running", "running", "dropped"]
    simulated.lose_server()
    race([2, 0])
    assert simulated.statuses() == ["dropped", "complete", "complete", "dropped"]
    assert [3 - trial.cells.count(None) for trial in simulated.trials()] == [2, 3, 3, 1]
    assert len(simulated.pool.fits) == 9 - 5
