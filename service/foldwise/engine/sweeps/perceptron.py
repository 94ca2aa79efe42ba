"""The multi-layer perceptron sweep: compiled training steps, and one run for every `max_iter`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from foldwise.engine.kernels.loading import KERNELS
from foldwise.engine.kernels.network_training import NetworkTrainer, covers
from foldwise.engine.sweeps.base import Fold, Predictors, Sweep, by_length

_ROWS_PER_SECOND = 300_000  # about how fast scikit-learn trains a small network


class Perceptron(Sweep):
    """Sweeps `MLPClassifier` and `MLPRegressor` along `max_iter`, and refits them."""

    estimators = ("sklearn.MLPClassifier", "sklearn.MLPRegressor")
    axes = ("max_iter",)
    example = ({"hidden_layer_sizes": (3,), "max_iter": 1, "random_state": 0}, {"max_iter": 2})

    def accepts(self, params: Mapping[str, Any]) -> bool:
        return covers(params)

    def cost(self, params: Mapping[str, Any]) -> float:
        layers = params["hidden_layer_sizes"]
        sizes = layers if isinstance(layers, list | tuple) else [layers]
        return params["max_iter"] * (1 + sum(abs(n) for n in sizes if isinstance(n, int)))

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        lengths = by_length(models, "max_iter")
        trainer = _trainer(fold, models[lengths[-1][1]])
        for length, at in lengths:
            yield at, fold.predictor(trainer.train(length) if trainer else fold.fit(models[at]))

    def refit(self, fold: Fold, model: Any) -> None:
        if trainer := _trainer(fold, model):
            trainer.train(model.max_iter)
        else:
            fold.fit(model)


def _trainer(fold: Fold, model: Any) -> NetworkTrainer | None:
    steps = KERNELS["network"].for_work(np.shape(fold.X)[0] * model.max_iter / _ROWS_PER_SECOND)
    return NetworkTrainer(steps, model, fold.X, fold.y, fold.weights) if steps else None
