"""Decides what an automatic search tries next, from the scores and times so far."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from foldwise.catalogue.learners import LEARNERS
from foldwise.problem.definition import Problem
from foldwise.schemas.common import Params
from foldwise.search.automatic import tuning
from foldwise.search.automatic.costs import FitTimes
from foldwise.search.automatic.portfolio import WORTH, Portfolio, Setting
from foldwise.search.strategies.selection import standard_error
from foldwise.search.trials import Trial, estimated_means

MOST_CANDIDATES = 250
_REFIT_SHARE = 0.5  # of the budget, at most
_ONE_SETTING = 0.45  # of the time that is left for searching
_UNTRIED = 0.1  # the same, for each unit of a learner's worth
_TRAILING = 0.06
_ONE_ROUND = 0.6
_HALVINGS = 2  # of a setting that is too slow, before it is passed over
_DRAWS = (3, 2, 1)  # in a round of tuning, for the learners in the order that they lead
_PATIENCE = 3  # rounds of tuning that gain nothing
_GAIN = 0.1  # of the best score's standard error
_LIKELY_MEMBERS = 4
_ROWS_WORTH_THREADS = 100_000


class Proposal(NamedTuple):
    """A setting to score. It comes from a place in the portfolio, or from a draw of choices."""

    setting: Setting
    place: int | None = None
    choices: Params | None = None

    @classmethod
    def from_json(cls, stored: Sequence) -> "Proposal":
        return cls(Setting(*stored[:2]), *stored[2:])

    def as_json(self) -> list:
        return [*self.setting, self.place, self.choices]


class Scored(NamedTuple):
    """A candidate that has a score on every split."""

    position: int  # in the job's results
    learner: str
    params: Params
    score: float
    refit_seconds: float


class Planner:
    """Keeps a search's history. Times are seconds on the clock, with all the workers in use."""

    def __init__(self, problem: Problem, workers: int, cores: int) -> None:
        self.portfolio, self.times = Portfolio(problem), FitTimes(problem)
        self.trials: list[Trial] = []
        self.rows = self.splits = 0  # of the search, once it has chosen them
        self.overhead = 1.0  # the clock's time over the fits' own, as when the pool is shared
        self._problem, self._workers = problem, workers
        # Members are refitted in threads, which on a small table mostly wait for the interpreter.
        gain = 0.7 if len(problem.train.y) > _ROWS_WORTH_THREADS else 0.15
        self.refit_threads = 1 + gain * (min(cores, 5) - 1)
        tiers = enumerate(self.portfolio.tiers())
        self._pending = dict(enumerate((tier, each) for tier, own in tiers for each in own))
        self._history: list[tuple[Proposal, range, float | None]] = []
        self._scored: list[Scored] = []
        self._fruitless = 0

    def candidates(self, setting: Setting) -> list[Params]:
        """Those of the setting, as the results show them."""
        learner, task = LEARNERS[setting.learner], self._problem.task
        return [{"model": learner.model(task, params)} for params in setting.each()]

    def record(self, proposals: Sequence[Proposal], trials: Sequence[Trial]) -> None:
        """Take in a round that has ended."""
        before, first = self.scored(), len(self.trials)
        self.trials += trials
        for proposal in proposals:
            own = range(first, first := first + len(proposal.setting.each()))
            ratio = self.times.measure(proposal.setting, self.trials[own.start : first], self.rows)
            self._history.append((proposal, own, ratio))
            self._pending.pop(-1 if proposal.place is None else proposal.place, None)
        self._scored = self._rank()
        if before and proposals[0].choices is not None:
            needed = _GAIN * standard_error(self.trials[before[0].position].scores())
            gained = self.scored()[0].score > before[0].score + needed
            self._fruitless = 0 if gained else self._fruitless + 1

    def scored(self) -> list[Scored]:
        """The best first."""
        return self._scored

    def _rank(self) -> list[Scored]:
        found = [
            Scored(at, learner, params, score, self.times.of_refit(learner, params, ratio))
            for ((learner, _), _, _), params, at, ratio in self._each_trial()
            if math.isfinite(score := self.trials[at].mean())
        ]
        return sorted(found, key=lambda each: -each.score)

    def refit_reserve(self) -> float:
        """The time to keep for refitting the likely members."""
        most, best = self._most_for_refit, dict[str, float]()
        for each in self.scored():
            if each.refit_seconds <= most:
                best.setdefault(each.learner, each.refit_seconds)
        likely = list(best.values())[: _LIKELY_MEMBERS if self._problem.spec.ensemble else 1]
        return min(most, max([sum(likely) / self.refit_threads, *likely]))

    def beyond_reserve(self, settings: Sequence[Setting]) -> float:
        """How much more than the reserve a refit would take, if the slowest of these won."""
        return max(0.0, max(map(self._longest_refit, settings)) - self.refit_reserve())

    def seconds(self, settings: Sequence[Setting]) -> float:
        """To score these on every split."""
        each = [self.times.of_split(setting, self.rows) for setting in settings]
        return self.overhead * max(sum(each) * self.splits / self._workers, *each)

    def next_round(self, left: float) -> list[Proposal]:
        """What to score in the time that is left for searching. Nothing ends the search."""
        if not self.scored():
            # Whatever the budget, a job needs one model.
            chosen = self._from_portfolio(left) if not self.trials else []
            return chosen or self._cheapest()
        if left <= 0 or len(self.trials) >= MOST_CANDIDATES:
            return []
        return self._from_portfolio(left) or self._from_draws(left)

    @property
    def _most_for_refit(self) -> float:
        return _REFIT_SHARE * (self._problem.spec.time_limit or math.inf)

    def _leaders(self) -> dict[str, Scored]:
        """The best candidate of each learner, the best first."""
        best: dict[str, Scored] = {}
        for each in self.scored():
            best.setdefault(each.learner, each)
        return best

    def _share(self, learner: str) -> float:
        """Of the time that is left, the most for one setting, so that none starves the others."""
        ahead = list(self._leaders())
        if learner not in ahead:
            return min(_ONE_SETTING, _UNTRIED * WORTH[learner])
        place = ahead.index(learner)
        return _ONE_SETTING / (1 + place) if place < len(_DRAWS) else _TRAILING

    def _each_trial(self) -> Iterator[tuple[Proposal, Params, int, float | None]]:
        for proposal, own, ratio in self._history:
            for at, params in zip(own, proposal.setting.each(), strict=True):
                yield proposal, params, at, ratio

    def _in_order(self) -> list[tuple[int, int, Setting]]:
        """The tier, place and setting of all that is left to try, each tier by cost for worth."""
        waiting = [(tier, place, setting) for place, (tier, setting) in self._pending.items()]
        return sorted(
            waiting, key=lambda each: (each[0], self.seconds([each[2]]) / WORTH[each[2].learner])
        )

    def _cheapest(self) -> list[Proposal]:
        for _, place, setting in self._in_order():
            if runnable := self._runnable(setting.shortened().shortened()):
                return [Proposal(runnable, place)]
        return []

    def _from_portfolio(self, left: float) -> list[Proposal]:
        chosen: list[Proposal] = []
        first_tier = None
        for tier, place, setting in self._in_order():
            if first_tier not in (None, tier):
                break
            if fitting := self._fitting(setting, chosen, left):
                chosen.append(Proposal(fitting, place))
                first_tier = tier
        return chosen

    def _from_draws(self, left: float) -> list[Proposal]:
        if self._fruitless >= _PATIENCE:
            return []
        leaders = {name: e.params for name, e in self._leaders().items() if name in tuning.RANGES}
        means, chosen = estimated_means(self.trials), list[Proposal]()
        for learner, count in zip(leaders, _DRAWS, strict=False):
            own = [(p, means[at]) for p, at, _ in self._history if p.setting.learner == learner]
            scored = [(p, np.nanmax(m)) for p, m in own if np.isfinite(m).any()]
            past = [(p.choices, score) for p, score in scored if p.choices]
            seed = self._problem.spec.seed + len(self.trials) + count
            for choices in tuning.draw(learner, past, count, seed):
                setting = self.portfolio.drawn(learner, choices, leaders[learner])
                if fitting := self._fitting(setting, chosen, left):
                    chosen.append(Proposal(fitting, choices=choices))
        return chosen

    def _fitting(self, setting: Setting, chosen: list[Proposal], left: float) -> Setting | None:
        """The setting or a shorter one, if there is time to score it beside those, and refit it."""
        share = self._share(setting.learner)
        most = min(self._most_for_refit, self.refit_reserve() + left / 2)
        for _ in range(_HALVINGS + 1):
            quick = self.seconds([setting]) <= share * left
            if quick and self._longest_refit(setting) <= most:
                together = [setting, *(each.setting for each in chosen)]
                room = _ONE_ROUND * (left - self.beyond_reserve(together))
                return self._runnable(setting) if self.seconds(together) <= room else None
            setting = setting.shortened()
        return None

    def _longest_refit(self, setting: Setting) -> float:
        return max(self.times.of_refit(setting.learner, each) for each in setting.each())

    def _runnable(self, setting: Setting) -> Setting | None:
        """None for one that the job rules out, as with neighbours and weights."""
        candidates = self.candidates(setting)
        blocked = self._problem.space.obstacle(candidates[-1], self.rows)
        return None if blocked else setting
