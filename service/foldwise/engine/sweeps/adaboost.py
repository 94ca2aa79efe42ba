"""The AdaBoost sweep: one fit of the longest run, whose first members are the shorter ones.

The usual members, stumps and trees, are fitted on rows that are checked and ranked once.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.tree import DecisionTreeClassifier

from foldwise.engine.kernels.overriding import fit_with
from foldwise.engine.sweeps.base import EnsembleSweep, Fold, Predictors, by_length, copy_with
from foldwise.engine.sweeps.growing import is_finite_matrix
from foldwise.engine.sweeps.stumps import Cuts, Stump
from foldwise.engine.sweeps.tree_fitting import fit_ensemble, has_tree_members


class AdaBoost(EnsembleSweep):
    """Sweeps AdaBoost along `n_estimators`. Its own code combines members' cached predictions."""

    estimators = ("sklearn.AdaBoostClassifier", "sklearn.AdaBoostRegressor")

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        lengths = by_length(models)
        longest = models[lengths[-1][1]]
        if _has_stumps(longest) and is_finite_matrix(fold):
            _fit_stumps(fold, longest)
        else:
            self.refit(fold, longest)
        members = [list(map(_CachedMember, longest.estimators_)) for _ in fold.queries]
        for length, at in lengths:

            def predict(method: str, query: int, length: int = length) -> np.ndarray:
                shorter = copy_with(
                    longest,
                    estimators_=members[query][:length],
                    estimator_weights_=longest.estimator_weights_[:length],
                )
                return fold.predictor(shorter)(method, query)

            yield at, predict

    def refit(self, fold: Fold, model: Any) -> None:
        if has_tree_members(fold, model):
            fit_ensemble(fold, model, resamples=not is_classifier(model))
        else:
            fold.fit(model)


def _has_stumps(model: Any) -> bool:
    """Whether it is a classifier whose members are the default ones, whatever their seed."""
    usual = DecisionTreeClassifier(max_depth=1)
    member = usual if model.estimator is None else model.estimator
    is_usual = type(member) is type(usual) and vars(member) | {"random_state": None} == vars(usual)
    return is_classifier(model) and is_usual


def _fit_stumps(fold: Fold, model: Any) -> None:
    """Let the model's own `fit` boost. It draws a seed for each member, as it would have."""
    cuts = fold.memo["cuts"] = fold.memo.get("cuts") or Cuts(fold)

    def make_stump(random_state: np.random.RandomState) -> Stump:
        model.estimators_.append(Stump(cuts, random_state.randint(np.iinfo(np.int32).max)))
        return model.estimators_[-1]

    fit_with(model, fold.X, fold.y, fold.weights, _make_estimator=make_stump)


class _CachedMember:
    """An ensemble's member that predicts one set of rows, and remembers the result."""

    def __init__(self, member: Any) -> None:
        self._member = member
        self._predicted: np.ndarray | None = None

    def predict(self, X: Any) -> np.ndarray:
        if self._predicted is None:
            self._predicted = self._member.predict(X)
        return self._predicted
