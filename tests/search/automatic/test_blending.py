"""Choosing a blend's weights, and scoring it without flattery."""

import math

import numpy as np
import pytest

from foldwise.search.automatic.blending import Entrant, find_blends
from tests.made_tables import numeric_table, problem_of


def entrants_of(problem, predictions, seconds=1.0):
    return [
        Entrant(f"learner {at % 8}", [each[split.test] for split in problem.splits], seconds)
        for at, each in enumerate(predictions)
    ]


def blends_of(problem, entrants, refit_seconds=math.inf):
    return find_blends(problem, problem.splits, entrants, refit_seconds, math.inf)


def test_errors_that_cancel_are_blended_within_the_time_to_refit():
    problem = problem_of(numeric_table(200, None), "auto")
    y, noise = problem.train.y, np.random.default_rng(0).normal(size=(2, 160))
    entrants = entrants_of(problem, [y + noise[0], y + 5 * noise[1], y - 3 * noise[0]])
    blend, *_ = blends_of(problem, entrants)
    assert (blend.members, blend.weights) == ([0, 2], [0.75, 0.25])
    assert np.array(blend.scores) == pytest.approx(1)
    assert not blends_of(problem, entrants, refit_seconds=1.5)


@pytest.mark.parametrize("cv", [5, {"kind": "repeated_stratified_kfold", "n_repeats": 3}])
def test_a_blend_of_guesses_scores_as_a_guess(cv):
    problem = problem_of(numeric_table(200), "auto", scoring="roc_auc", cv=cv)
    honest, flattering = [], []
    for seed in range(1, 13):
        shares = np.random.default_rng(seed).random((60, 160))
        guesses = np.stack([1 - shares, shares], axis=2)
        for blend in blends_of(problem, entrants_of(problem, guesses)):
            honest.append(np.mean(blend.scores))
            mean, yes = blend.weights @ shares[blend.members], problem.train.y == "yes"
            flattering.append((mean[yes, None] > mean[~yes]).mean())
    assert np.mean(honest) < 0.54 < 0.65 < np.mean(flattering)
