import math

import numpy as np
import pytest
from scipy import stats

from foldwise.search.results import caveats, page
from tests.finished import job_of, made_up, trials_of
from tests.made_tables import numeric_table, problem_of, stock_search


def candidates(trials, job):
    return page(trials, job, "index", 0, len(trials)).items


@pytest.mark.filterwarnings("ignore")
def test_means_spreads_and_ranks_are_grid_searchs():
    problem = problem_of(
        param_grid={"n_neighbors": [1, 500, 3, 5, 7, 400]},
        scoring=["accuracy", "f1_macro"],
        return_train_score=True,
        preprocessing="none",
        cv=9,
    )
    found = candidates(trials_of(problem), job_of(problem))
    stock = stock_search(problem, np.nan).cv_results_
    assert [each.rank for each in found] == stock["rank_test_accuracy"].tolist()
    assert [bool(each.error) for each in found] == [False, True, False, False, False, True]
    for metric in problem.spec.metrics:
        for field in ("mean", "std", "train_mean", "train_std"):
            column = f"{field.removeprefix('train_')}_{'train' if 'train' in field else 'test'}"
            ours = np.array([getattr(each.scores[metric], field) for each in found], dtype=float)
            np.testing.assert_array_equal(ours, stock[f"{column}_{metric}"])


def test_a_running_job_is_paged_best_first_then_failed_then_waiting():
    trials = [made_up(s) for s in ([0.9, None], [math.nan, 1], [0.1, 0.2], [0.5, 0.7])]
    job = job_of(problem_of(cv=2))
    board = page(trials, job, "rank", 0, 10).items
    assert [(each.index, each.rank) for each in board] == [(3, 1), (2, 2), (1, 3), (0, None)]
    assert board[3].scores["accuracy"].splits == [0.9, None]
    assert board[3].scores["accuracy"].mean is board[3].tied_with_best is None
    second = page(trials, job, "index", 1, 2)
    assert (second.items, second.total) == (candidates(trials, job)[1:3], 4)
    assert page(trials, job, "rank", 9, 5).items == page([], job, "rank", 0, 5).items == []


@pytest.mark.parametrize(
    "cv",
    [
        6,
        {"kind": "repeated_kfold", "n_splits": 3, "n_repeats": 2},
        {"kind": "shuffle_split", "n_splits": 6},
        {"kind": "shuffle_split", "n_splits": 6, "train_size": 0.5, "test_size": 10},
        {"kind": "stratified_shuffle_split", "n_splits": 6, "train_size": 90},
    ],
)
def test_p_values_are_the_paired_t_tests_with_the_wider_variance(cv):
    problem = problem_of(cv=cv)
    scores = np.random.default_rng(0).normal(0, 0.01, (3, 6)) + np.array([[0.9], [0.895], [0.7]])
    found = candidates([made_up(row) for row in scores], job_of(problem, best_index=0))
    split = problem.splits[0]
    t = stats.ttest_rel(scores[0], scores[1]).statistic
    t /= math.sqrt(1 + 6 * len(split.test) / split.train_size)
    assert found[1].p_value == pytest.approx(2 * stats.t.sf(abs(t), 5))
    assert [each.tied_with_best for each in found] == [True, True, False]


@pytest.mark.parametrize(
    ("cv", "reason"),
    [
        ({"kind": "leave_one_out"}, "single row"),
        ({"kind": "time_series"}, "time-series"),
        ({"kind": "shuffle_split", "n_splits": 1}, "one split"),
    ],
)
def test_where_the_test_does_not_apply_it_says_so(cv, reason):
    problem = problem_of(numeric_table(), cv=cv)
    trials, job = [made_up([score] * len(problem.splits)) for score in (0, 1)], job_of(problem)
    assert reason in caveats(trials, job)[0].message
    assert {each.tied_with_best for each in candidates(trials, job)} == {None}


def test_halving_is_compared_within_the_winners_round():
    job = job_of(problem_of(cv=2, search={"kind": "halving"}))
    trials = [made_up([1, 1], n_resources=10)]
    trials += [made_up(s, iteration=1, n_resources=30) for s in ([0.5, 0.6], [0.4, 0.8])]
    results = page(trials, job, "rank", 0, 5)
    assert [(c.index, c.tied_with_best) for c in results.items] == [(2, True), (1, True), (0, None)]
    assert results.warnings[0].code == "rounds_differ"
