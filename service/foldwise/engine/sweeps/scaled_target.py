"""Lets a network that is fitted to a standardised target use the perceptron's kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

from foldwise.engine.candidates import CandidateStep
from foldwise.engine.sweeps.base import Fold, Predictors, Sweep, copy_with
from foldwise.engine.sweeps.perceptron import Perceptron


class ScaledTarget(Sweep):
    """Fits a `TransformedTargetRegressor` of an `MLPRegressor` and a `StandardScaler`."""

    estimators = ("sklearn.TransformedTargetRegressor",)
    axes = ()

    def examples(self, kind: type) -> list[Any]:
        networks = Perceptron().examples(MLPRegressor)
        return [kind(network, transformer=StandardScaler()) for network in networks]

    def accepts(self, params: Mapping[str, Any]) -> bool:
        kinds = type(params["regressor"]), type(params["transformer"])
        if kinds != (MLPRegressor, StandardScaler):
            return False
        network = CandidateStep(params["regressor"], {})
        return network.valid and Perceptron().accepts(network.params)

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        for at, model in enumerate(models):
            self.refit(fold, model)
            yield at, fold.predictor(model)

    def refit(self, fold: Fold, model: Any) -> None:
        if np.ndim(fold.y) != 1:
            fold.fit(model)
            return
        # Around a dummy, scikit-learn itself checks the target and fits the scaler.
        shell = fold.fit(copy_with(model, regressor=DummyRegressor()))
        scaled = shell.transformer_.transform(np.asarray(fold.y).reshape(-1, 1))[:, 0]
        Perceptron().refit(replace(fold, y=scaled), network := clone(model.regressor))
        vars(model).update(vars(shell), regressor=model.regressor, regressor_=network)
