"""Random searches give stock `GridSearchCV`'s scores and ranks. SEARCH_SEEDS=200 runs more."""

import os
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

from foldwise.engine.candidates import CandidateReader
from foldwise.engine.kernels import saga, svm_training
from foldwise.engine.kernels.histogram_trees import HistogramGrower
from foldwise.engine.kernels.loading import KERNELS, SUPPORTED
from foldwise.engine.kernels.network_training import NetworkTrainer
from foldwise.engine.kernels.regression_trees import RegressionBuilder
from foldwise.engine.shared_fits import _GroupFitter
from foldwise.engine.sweeps import sharing
from tests.engine.draws import FAMILIES, Draw
from tests.oracle import assert_like_stock, counting

SEEDS = int(os.environ.get("SEARCH_SEEDS", 3))
COMPILED = {  # a family's kernel, and a call that shows it has run
    "forest": ("regression_trees", RegressionBuilder, "grow"),
    "extra trees": ("regression_trees", RegressionBuilder, "grow"),
    "tree": ("regression_trees", RegressionBuilder, "grow"),
    "gradient boosting": ("gradient_boosting", RegressionBuilder, "grow"),
    "histogram boosting": ("histogram_boosting", HistogramGrower, "grow"),
    "linear": ("saga", saga, "solve"),
    "perceptron": ("network", NetworkTrainer, "train"),
    "svm": ("svm", svm_training, "_solve"),
}


@pytest.fixture
def swept(monkeypatch):
    """The keys of the models that sweeps have answered for."""
    keys, run_sweep = set(), _GroupFitter._run_sweep

    def recording(self, sweep):
        cells, failure = run_sweep(self, sweep)
        keys.update(repr(self._steps[at].changes) for at in cells)
        return cells, failure

    monkeypatch.setattr(_GroupFitter, "_run_sweep", recording)
    return keys


def meant_to_be_swept(family, draw, cells):
    """The models that docs/sweeps.md promises to a sweep, on any processor."""
    weights, reader = draw.work.sample_weight, CandidateReader(draw.work.estimator)
    has_gaps = np.any(pd.isna(draw.work.X))
    if any(cell.error for row in cells for cell in row):
        return []  # one candidate that cannot be fitted ends its whole sweep
    if "svm" in family and weights is not None and weights.min() == 0:
        return []
    models = [reader.read(candidate).model for candidate in draw.candidates]
    return [
        model
        for model in models
        if sharing(model).sweep
        and not (family == "tree" and has_gaps)
        and model.params.get("kernel") != "sigmoid"  # saturated, its votes hang on rounding
        and not (family == "ridge" and model.params["alpha"] < 0.1)  # it may be singular
        and (SUPPORTED or model.params.get("solver") != "saga")
    ]


def meant_for_kernel(family, draw, model):
    """Whether docs/sweeps.md promises a swept model to its family's kernel."""
    params, has_gaps = model.params, np.any(pd.isna(draw.work.X))
    if family in ("forest", "extra trees", "tree"):
        return params["criterion"] == "squared_error" and not has_gaps
    return params.get("solver") == "saga" if family == "linear" else family in COMPILED


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("family", FAMILIES)
def test_a_random_search_equals_stock(family, seed, swept):
    draw, watched = Draw(family, seed), nullcontext()
    if family in COMPILED:
        name, *calls = COMPILED[family]
        KERNELS[name].compile()
        watched = counting(*calls)
    with watched as kernel_calls:
        cells = assert_like_stock(draw.work, draw.candidates, draw.splits, threads=draw.threads)
    meant = meant_to_be_swept(family, draw, cells)
    assert not meant or swept & {repr(model.changes) for model in meant}
    if SUPPORTED and any(meant_for_kernel(family, draw, model) for model in meant):
        assert kernel_calls
