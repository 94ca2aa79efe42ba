"""What the gradient boosting sweeps share: one longest run, scored after each length."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from foldwise.engine.sweeps.base import EnsembleSweep, Fold, Predict, Predictors, copy_with


class StagedSweep(EnsembleSweep):
    """A sweep that reads shorter runs off the longest, as `staged_predict` does."""

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        longest, lengths = self.fit_longest(fold, models)
        sizes, positions = zip(*lengths, strict=True)
        stages = zip(positions, at_lengths(stages_of(fold, longest), sizes), strict=True)
        return ((at, from_raw(fold, longest, raw)) for at, raw in stages)


def stages_of(fold: Fold, model: Any) -> Iterator[Sequence[np.ndarray]]:
    """Each query's raw predictions after each stage of a fitted model."""
    return zip(*(model._staged_raw_predict(query) for query in fold.queries), strict=True)


def at_lengths(stages: Iterator[Any], lengths: Sequence[int]) -> Iterator[Any]:
    """A copy of the stage at each ascending length, or the last of a run that stopped early."""
    reached = 0
    stage: Sequence[np.ndarray] = ()
    for length in lengths:
        for stage in islice(stages, length - reached):  # noqa: B007
            pass
        reached = length
        yield [raw.copy() for raw in stage]


def from_raw(fold: Fold, model: Any, raw: Sequence[np.ndarray]) -> Predict:
    """The model's own methods, starting from a stage's raw predictions."""

    def predict(method: str, query: int) -> np.ndarray:
        staged = copy_with(model, _raw_predict=lambda X: raw[query].copy(order="K"))
        return fold.predictor(staged)(method, query)

    return predict
