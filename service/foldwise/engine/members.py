"""Gives the members of a meta-estimator, such as a vote or a stack, their own quicker fits.

The meta-estimator's own `fit` runs. It clones each member before fitting it, and scikit-learn lets
an object decide what its clone is: here, one whose `fit` is its sweep's `refit`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

from sklearn.base import BaseEstimator

from foldwise.engine.candidates import CandidateStep
from foldwise.engine.fast_paths import with_fallback
from foldwise.engine.sweeps import sharing
from foldwise.engine.sweeps.base import Fold, Sweep
from foldwise.engine.sweeps.self_check import passes_self_check

_HOLD_ONE = ("estimator", "final_estimator", "regressor")
_HOLD_NAMED = ("estimators", "steps")


def refitting_sweep(step: CandidateStep) -> Sweep | None:
    """The sweep that can fit this model sooner than its own `fit`, if there is one."""
    sweep = sharing(step).sweep
    return sweep if sweep and sweep.refits and passes_self_check(sweep, step.kind) else None


def refit_with(sweep: Sweep, fold: Fold, model: Any) -> None:
    """Fit the model by its sweep, or by its own code if that steps aside."""
    with_fallback(sweep.path, partial(sweep.refit, fold, model), partial(fold.fit, model))


@contextmanager
def quicker_members(holder: Any, threads: int = 1, kernel_bytes: int = 0) -> Iterator[None]:
    """Meanwhile, each clone of an estimator inside this one is fitted by its sweep, to the bit."""
    clones = _QuickClones(partial(Fold, queries=(), threads=threads, kernel_bytes=kernel_bytes))
    for member in filter(_exact_sweep, _members(holder)):
        clones.watch(member)
    try:
        yield
    finally:
        for member in list(clones.watched.values()):
            clones.release(member)


def _members(holder: Any) -> Iterator[BaseEstimator]:
    """At any depth, inside scikit-learn's own classes that fit them in this process."""
    own = vars(holder) if type(holder).__module__.startswith("sklearn.") else {}
    if own.get("n_jobs") not in (None, 1) or own.get("memory") is not None:
        return
    lists = (own[name] for name in _HOLD_NAMED if isinstance(own.get(name), list))
    named = [pair[-1] for pairs in lists for pair in pairs if isinstance(pair, tuple | list)]
    for member in [*map(own.get, _HOLD_ONE), *named]:
        if isinstance(member, BaseEstimator):
            yield member
            yield from _members(member)


def _exact_sweep(member: BaseEstimator) -> Sweep | None:
    """A holder may turn its member's rounding into another choice, so it must have none."""
    step = CandidateStep(member, {})
    sweep = refitting_sweep(step) if step.native else None
    return sweep if sweep and not sweep.rounds_differently else None


class _QuickClones:
    """Sets methods on single objects, and takes each off again."""

    def __init__(self, fold_of: Callable[..., Fold]) -> None:
        self._fold_of = fold_of
        self.watched: dict[int, BaseEstimator] = {}

    def watch(self, member: BaseEstimator) -> None:
        self.watched[id(member)] = member
        member.__sklearn_clone__ = partial(self._clone, member)

    def release(self, member: BaseEstimator) -> None:
        del self.watched[id(member)], member.__sklearn_clone__
        vars(member).pop("fit", None)

    def _clone(self, member: BaseEstimator) -> BaseEstimator:
        clone = type(member).__sklearn_clone__(member)

        @wraps(clone.fit)  # holders read its signature
        def fit(X: Any, y: Any, sample_weight: Any = None, **others: Any) -> BaseEstimator:
            self.release(clone)
            fold = self._fold_of(X, y, sample_weight)
            if others or not (sweep := _exact_sweep(clone)):  # the holder may have changed it
                return fold.fit(clone, **others)
            refit_with(sweep, fold, clone)
            return clone

        self.watch(clone)
        clone.fit = fit
        return clone
