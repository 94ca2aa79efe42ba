import math

import pytest

from foldwise.schemas.spec import JobSpec, Search
from foldwise.search.strategies import choose
from tests.finished import made_up

SPEC = JobSpec(dataset="d", target="t", estimator="SVC")
SIMPLEST = SPEC.changed(select="one_standard_error")
HALVING = SPEC.changed(search=Search(kind="halving"))


def test_the_first_of_the_best_finite_complete_trials_wins():
    scores = [[math.nan, 9], [9, None], [math.inf, 1], [1, 2], [2, 3], [3, 2]]
    assert choose([made_up(each) for each in scores], SPEC) == 4


@pytest.mark.parametrize("spec", [SPEC, SIMPLEST, HALVING])
def test_no_score_no_winner(spec):
    assert choose([], spec) is None
    assert choose([made_up([math.nan]), made_up([None])], spec) is None


def test_halving_takes_the_last_whole_round():
    first = [made_up([0.8]), made_up([0.9])]
    assert choose([*first, made_up([0.1], iteration=1)], HALVING) == 2
    assert choose([*first, made_up([1], iteration=1), made_up([None], iteration=1)], HALVING) == 1
    assert choose([*first, made_up([None])], HALVING) == 1


def test_one_standard_error_is_the_bound():
    best = made_up([0.8, 1.0], {"C": 100})  # 0.9, with a standard error of 0.1
    trials = [made_up([0.79] * 2, {"C": 0.1}), made_up([0.81] * 2, {"C": 1}), best]
    assert choose(trials, SIMPLEST) == 1


@pytest.mark.parametrize(
    ("complex", "simple"),
    [
        ({"n_neighbors": 3}, {"n_neighbors": 9}),
        ({"max_depth": None}, {"max_depth": 30}),
        ({"max_depth": -1}, {"max_depth": 30}),
        ({"pca__n_components": 9}, {"pca__n_components": 2}),
        ({"hidden_layer_sizes": [8, 8]}, {"hidden_layer_sizes": [10]}),
        ({"C": 1, "gamma": 1}, {"C": 1, "gamma": 0.1}),
        ({"model": "XGBClassifier", "gamma": 0}, {"model": "XGBClassifier", "gamma": 1}),
        ({"model": "RandomForestClassifier"}, {"model": {"estimator": "LogisticRegression"}}),
    ],
)
def test_the_order_of_simplicity(complex, simple):
    assert choose([made_up([0.8, 1], complex), made_up([0.85] * 2, simple)], SIMPLEST) == 1


def test_equally_simple_candidates_go_by_score():
    trials = [made_up([0.85] * 2, {"kernel": "a"}), made_up([0.8, 1], {"kernel": "b"})]
    assert choose(trials, SIMPLEST) == 1
