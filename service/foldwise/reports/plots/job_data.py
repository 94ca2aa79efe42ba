"""The data that the plots of one job are drawn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from foldwise.diagnostics import formatting
from foldwise.diagnostics.dependence import Dependence
from foldwise.diagnostics.factors import UNSET, Factor, factors
from foldwise.diagnostics.importance import variance_share
from foldwise.schemas.jobs import Job
from foldwise.schemas.results import Importance
from foldwise.search.results import Leaderboard
from foldwise.search.trials import Trial, estimated_means


@dataclass(frozen=True, eq=False)
class JobData:
    """A job's candidates, predictions and importances. Scores are in its first metric."""

    job: Job
    trials: Sequence[Trial]
    predictions: pd.DataFrame | None = None
    importances: Sequence[Importance] | None = None
    dependence: Sequence[Dependence] = ()
    having: frozenset[str] = frozenset()  # parameters that the compared trials must set

    @cached_property
    def leaderboard(self) -> Leaderboard:
        """Means, ranks and the winner, with scikit-learn's sign."""
        return Leaderboard(self.trials, self.job)

    @cached_property
    def means(self) -> np.ndarray:
        """Each trial's mean. That of a candidate which a race dropped is an estimate."""
        is_race = self.job.spec.search.kind == "race" or self.job.spec.is_automatic
        return estimated_means(self.trials) if is_race else self.leaderboard.means

    @cached_property
    def estimated(self) -> np.ndarray:
        """Which trials' means are estimates."""
        return np.isfinite(self.means) & ~self.leaderboard.complete

    @cached_property
    def scored(self) -> np.ndarray:
        """The indices of the trials that have a mean score."""
        return np.flatnonzero(np.isfinite(self.means))

    @cached_property
    def compared(self) -> np.ndarray:
        """Of those, the ones to compare parameters on: in halving, the first round."""
        trials = [self.trials[index] for index in self.scored]
        keys = self.having - {"model"}
        kept = [t.n_resources == trials[0].n_resources and keys <= t.params.keys() for t in trials]
        return self.scored[np.array(kept, dtype=bool)]

    @cached_property
    def factors(self) -> list[Factor]:
        """The parameters that vary among the compared trials, the most important first."""
        means, unswapped = self.means[self.compared], {"model": self.job.spec.estimator}
        candidates = [unswapped | self.trials[index].params for index in self.compared]
        if self.job.spec.is_automatic:  # each candidate is a model of its own, so compare classes
            candidates = [{"model": self.job.spec.estimator_of(each)} for each in candidates]
        found = factors(candidates)
        return sorted(found, key=lambda factor: -variance_share(factor, means))

    def narrowed_to(self, chosen: Sequence[Factor]) -> "tuple[JobData, list[Factor]] | None":
        """Narrowed to the trials that set these parameters; None unless each still varies."""
        if all(UNSET not in factor.levels for factor in chosen):
            return self, list(chosen)
        narrowed = replace(self, having=frozenset(factor.key for factor in chosen))
        varied = {factor.key: factor for factor in narrowed.factors}
        if narrowed.having <= varied.keys():
            return narrowed, [varied[factor.key] for factor in chosen]
        return None

    @cached_property
    def shown(self) -> np.ndarray:
        """Each trial's mean as people read it: an error is positive."""
        return self.sign * self.means

    @property
    def succeeded(self) -> bool:
        """Whether there is a winner to predict with."""
        return self.job.status == "succeeded"

    @property
    def sign(self) -> int:
        """-1 where the metric is an error."""
        return formatting.sign(self.job.spec.metrics[0])

    @property
    def metric_name(self) -> str:
        """The metric's name, for a title."""
        return formatting.metric_name(self.job.spec.metrics[0])

    @property
    def metric_label(self) -> str:
        """The metric's name and which way is better, for an axis."""
        return formatting.metric_label(self.job.spec.metrics[0])

    def slug(self, factor: Factor) -> str:
        """The parameter's name in a URL. A step's name can be any text; then a number stands in."""
        if factor.key.isascii() and factor.key.isidentifier():
            return factor.key
        return str(sorted(other.key for other in self.factors).index(factor.key))
