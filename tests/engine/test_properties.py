"""Random searches give stock `GridSearchCV`'s scores and ranks. SEARCH_SEEDS=200 runs more."""

import os

import numpy as np
import pandas as pd
import pytest

from foldwise.engine.candidates import CandidateReader
from foldwise.engine.kernels import svm_training
from foldwise.engine.kernels.loading import KERNELS, SUPPORTED
from foldwise.engine.kernels.network_training import NetworkTrainer
from foldwise.engine.shared_fits import _GroupFitter
from foldwise.engine.sweeps import sharing
from tests.engine.draws import FAMILIES, Draw
from tests.oracle import assert_like_stock, counting

SEEDS = int(os.environ.get("SEARCH_SEEDS", 3))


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
    """The keys of the models that docs/sweeps.md promises to a sweep, on any processor."""
    weights, reader = draw.work.sample_weight, CandidateReader(draw.work.estimator)
    has_gaps = np.any(pd.isna(draw.work.X))
    if any(cell.error for row in cells for cell in row):
        return set()  # one candidate that cannot be fitted ends its whole sweep
    if "svm" in family and weights is not None and weights.min() == 0:
        return set()
    models = [reader.read(candidate).model for candidate in draw.candidates]
    return {
        repr(model.changes)
        for model in models
        if sharing(model).sweep
        and not (family == "tree" and (has_gaps or model.params["ccp_alpha"]))
        and not (family == "ridge" and model.params["alpha"] < 0.1)  # it may be singular
    }


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("family", FAMILIES)
def test_a_random_search_equals_stock(family, seed, swept):
    draw = Draw(family, seed)
    if trains_networks := SUPPORTED and family == "perceptron":
        KERNELS["network"].compile()
    if family == "svm":
        KERNELS["svm"].compile()
    with counting(NetworkTrainer, "train") as trained, counting(svm_training, "_solve") as solved:
        cells = assert_like_stock(draw.work, draw.candidates, draw.splits, threads=draw.threads)
    meant = meant_to_be_swept(family, draw, cells)
    assert not meant or meant & swept
    assert trained or not (meant and trains_networks)
    assert solved or not (meant and SUPPORTED and family == "svm")
