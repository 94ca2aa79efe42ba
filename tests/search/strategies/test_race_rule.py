"""The racing rule, on made-up scores."""

import numpy as np
import pytest

from foldwise.search.strategies import race
from foldwise.search.trials import Round, decide_afresh
from tests.finished import made_up
from tests.made_tables import problem_of


def kept(rows, stages=5, test_rows=500, **options):
    return race.survivors(np.array(rows, dtype=float), stages, test_rows, **options)


def test_after_one_split_the_better_half_and_its_ties_go_on():
    assert kept([[1], [8], [7], [2], [6], [5], [3], [4]]) == [1, 2, 4, 5]
    assert kept([[1], [8], [7], [5], [6], [5], [3], [np.nan]]) == [1, 2, 3, 4, 5]


def test_nothing_is_judged_on_a_few_rows():
    assert kept([[n] for n in range(8)], test_rows=9) == list(range(8))


def test_a_steady_gap_drops_a_candidate_however_much_the_splits_differ():
    steady, erratic = [0.89, 0.49, 0.69], [0.95, 0.42, 0.70]
    others = [[0.8, 0.4, 0.6]] * 12
    assert kept([[0.9, 0.5, 0.7], steady, erratic, *others]) == [0, 2]
    assert kept([[0.9, 0.5, 0.7], steady, erratic, *others], keep_close=True) == [0, 1, 2]


@pytest.mark.parametrize("splits", [1, 2, 5, 10, 11, 150])
@pytest.mark.parametrize("in_time", [False, True])
def test_the_stages_hold_each_split_once(splits, in_time):
    plan = race.stages(splits, in_time)
    assert sorted(split for stage in plan for split in stage) == list(range(splits))
    assert len(plan) <= race.MOST_STAGES


def test_splits_in_time_order_start_in_the_middle():
    assert race.stages(5, in_time=True) == [[2], [3], [1], [4], [0]]


def raced(scores):
    problem, read = problem_of("breast_cancer"), np.zeros((8, 5), dtype=bool)

    def evaluate(proposed):
        alive = [c for c in range(8) if c not in proposed.dropped]
        read[np.ix_(alive, proposed.only_splits)] = True
        return [made_up(row) for row in np.where(read, scores, None)]

    arguments = Round([{}] * 8, problem.splits), problem.spec, evaluate, decide_afresh
    return race.recheck(*arguments, race.run(*arguments))


def steady_scores():
    return np.repeat(np.arange(8.0)[:, None], 5, axis=1)


def test_if_every_survivor_fails_the_dropped_are_finished():
    scores = steady_scores()
    scores[7, 4] = np.nan
    assert raced(scores)[6].mean() == 6


def test_a_winner_with_one_very_bad_late_split_is_overtaken():
    scores = steady_scores()
    assert [trial.splits_scored for trial in raced(scores)] == [1, 1, 1, 1, 2, 3, 3, 5]
    scores[7, 4] = -20
    assert raced(scores)[6].mean() == 6
