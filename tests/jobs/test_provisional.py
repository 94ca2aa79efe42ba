"""Scores before any candidate is complete."""

import numpy as np
import pytest

from foldwise.search.results import Leaderboard, page
from foldwise.store import endings, jobs
from tests.finished import job_of, made_up, trials_of
from tests.jobs.simulated import ServerKilled
from tests.made_tables import problem_of


def test_a_sweep_has_a_leader_from_its_first_split_and_keeps_it_after_a_cancel(simulate):
    grid = {"n_estimators": [1, 6, 3]}
    problem = problem_of("diabetes", "GradientBoostingRegressor", param_grid=grid)
    first = [trial.scores()[0] for trial in trials_of(problem)]
    simulated = simulate(problem)
    with pytest.raises(ServerKilled):
        simulated.run(width=1, killed_at=1.5)
    leader = jobs.get(simulated.db, simulated.id).leader
    assert (leader.index, leader.params) == (1, {"n_estimators": 6})
    assert (leader.score, leader.splits, leader.provisional) == (first[1], 1, True)

    job = endings.cancel(simulated.db, simulated.id)
    assert job.leader == leader
    items = page(simulated.trials(), job, "rank", 0, 3).items
    assert [item.index for item in items] == [1, 2, 0]
    for item in items:
        scores = item.scores["r2"]
        assert (item.rank, scores.mean, scores.std) == (None, None, None)
        assert scores.provisional_mean == first[item.index]


def test_the_winner_takes_the_leaders_place(simulate):
    job = simulate(problem_of(param_grid={"n_neighbors": [1, 5]})).run()
    assert job.leader is None and job.best_index is not None


def test_complete_candidates_come_first_and_a_failure_has_no_provisional_mean():
    job = job_of(problem_of(cv=3))
    rows = [[None] * 3, [0.9, np.nan, None], [0.5, 0.7, None], [0.8, None, None], [0.1] * 3]
    trials = [made_up(row) for row in rows]
    items = page(trials, job, "rank", 0, 5).items
    assert [item.index for item in items] == [4, 3, 2, 0, 1]
    means = [item.scores["accuracy"].provisional_mean for item in items]
    assert means == [None, 0.8, 0.6, None, None]
    assert Leaderboard(trials, job).leader.provisional is False
    assert Leaderboard(trials[:4], job).leader.index == 3
    assert Leaderboard(trials[:2], job).leader is None
