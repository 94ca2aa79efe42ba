"""An automatic search keeps to its budget, on a made-up machine where nothing is really fitted."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from foldwise.catalogue.learners import LEARNERS
from foldwise.engine.search_data import Cell
from foldwise.search.automatic import tuning
from foldwise.search.automatic.costs import FitTimes
from foldwise.search.automatic.portfolio import Setting
from foldwise.search.automatic.search import AutomaticSearch
from foldwise.search.trials import OutOfTime, Trial, decide_afresh
from tests.made_tables import numeric_table, problem_of

BY_CLASS = {each.model("classification", {})["estimator"]: name for name, each in LEARNERS.items()}
SECONDS_TO_STORE = 0.15  # the least that it takes to score, pickle and write a model


@cache
def prepared(rows):
    return problem_of(numeric_table(rows, (0, 1)), "auto", ensemble=False, duplicates="apart")


class MadeUpMachine:
    """A `SearchHost` on which each learner is `slowness` times slower than its formula."""

    workers = cores = 2
    decide = staticmethod(decide_afresh)

    def __init__(self, problem, slowness, improving=True):
        self.time, self.rounds = 0.0, {}
        self._problem, self._slowness, self._improving = problem, slowness, improving

    def seconds(self, candidate, rows):
        learner, params = BY_CLASS[candidate["model"]["estimator"]], candidate["model"]["params"]
        params = params["estimator"]["params"] if learner == "svm" else params
        setting = Setting(learner, {key: [value] for key, value in params.items()})
        return self._slowness(learner) * FitTimes(self._problem).formula(setting, rows)

    def seconds_left(self):
        return self._problem.spec.time_limit - self.time

    def trials(self):
        return [trial for own in self.rounds.values() for trial in own]

    def evaluator(self, seconds):
        deadline = self.time + seconds
        return lambda proposed: self._evaluate(proposed, deadline)

    def _evaluate(self, proposed, deadline):
        fresh = [Trial(each, [None] * len(proposed.splits)) for each in proposed.candidates]
        trials = self.rounds.setdefault(proposed.iteration, fresh)
        for at, trial in enumerate(trials):
            trial.dropped = at in proposed.dropped
            for split in () if trial.dropped else proposed.only_splits or range(len(trial.cells)):
                if trial.cells[split] is None:
                    seconds = self.seconds(trial.params, proposed.splits[split].train_size)
                    self.time = min(deadline, self.time + seconds / self.workers)
                    if self.time == deadline:
                        raise OutOfTime
                    trial.cells[split] = Cell((seconds if self._improving else 0.5,), None, seconds)
        return trials


def search(rows, budget, slowness, **options):
    problem = replace(prepared(rows), spec=prepared(rows).spec.changed(time_limit=budget))
    machine = MadeUpMachine(problem, slowness, **options)
    choice = AutomaticSearch(problem, machine).run()
    refit = machine.seconds(machine.trials()[choice.best].params, len(problem.train.y))
    return machine, choice, machine.time + refit + slowness("linear") * SECONDS_TO_STORE


@pytest.mark.parametrize("slowness", [0.5, 4])
@pytest.mark.parametrize(("rows", "budget"), [(150, 2), (20_000, 10), (1_000_000, 30)])
def test_the_refit_ends_within_the_budget_though_the_slowest_model_scores_best(
    rows, budget, slowness
):
    _, choice, seconds = search(rows, budget, lambda _: slowness)
    assert 0.3 * budget < seconds <= 1.1 * budget
    assert rows == 20_000 or bool(choice.notices) == (rows > 150)


def test_it_ends_early_when_nothing_improves():
    machine, _, seconds = search(150, 600, lambda _: 1, improving=False)
    assert len(machine.rounds) <= 7 and seconds < 100


def test_any_budget_gives_a_model():
    machine, choice, _ = search(150, 1e-6, lambda _: 1)
    assert math.isfinite(machine.trials()[choice.best].mean())


@pytest.mark.parametrize("learner", tuning.RANGES)
def test_draws_follow_the_seed_and_stay_in_their_ranges(learner):
    first = tuning.draw(learner, [], 7, seed=1)
    past = list(zip(first, np.arange(7.0), strict=True))
    later = tuning.draw(learner, past, 2, seed=2)
    assert later == tuning.draw(learner, past, 2, seed=2)
    ranges = tuning.RANGES[learner].items()
    assert all(low <= each[key] <= high for each in later for key, (low, high) in ranges)
