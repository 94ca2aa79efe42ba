"""Networks that the kernel trains are scikit-learn's, in every fitted attribute."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.neural_network import MLPClassifier, MLPRegressor

from foldwise.engine.capture_warnings import capture_warnings
from foldwise.engine.fitting import fit_candidate
from foldwise.engine.kernels.loading import KERNELS, SUPPORTED
from tests.oracle import assert_like_stock, counting, fits_per_split, grid_of, rows, work_of

OPTIONS = {
    "hidden_layer_sizes": [(20,), 7, [9, 5], (6, 1, 3), (1,), ()],
    "activation": ["relu", "tanh", "logistic", "identity"],
    "solver": ["adam", "adam", "sgd"],
    "alpha": [0, 1e-4, 2],
    "batch_size": ["auto", 16, 33, 1000],
    "learning_rate": ["constant", "invscaling", "adaptive"],
    "learning_rate_init": [0.001, 0.03],
    "nesterovs_momentum": [True, False],
    "early_stopping": [False, False, True],
    "n_iter_no_change": [1, 10],
    "tol": [1e-4, 0.05],
}


@pytest.fixture(autouse=True)
def compiled_steps():
    if not SUPPORTED:
        pytest.skip("Kernels are only used on x86-64")
    KERNELS["network"].compile()


def state_of(value):
    if isinstance(value, np.random.RandomState):
        return value.get_state()
    return {k: state_of(v) for k, v in vars(value).items()} if hasattr(value, "__dict__") else value


@pytest.mark.parametrize("seed", range(60))
def test_a_refitted_network_is_the_one_that_fit_makes(seed):
    rng = np.random.default_rng(seed)
    n, classes = rng.choice([34, 201, 450]), rng.choice([0, 2, 3, 11])
    X, y = rows(n, classes, rng.choice([1, 4, 30]), seed)
    X = np.asfortranarray(X) if seed % 2 else X
    weights = rng.random(n) if seed % 3 == 0 else None
    params = {name: values[rng.integers(len(values))] for name, values in OPTIONS.items()}
    model = (MLPClassifier if classes else MLPRegressor)(max_iter=6, random_state=seed, **params)
    with capture_warnings() as expected_warnings:
        expected = clone(model).fit(X, y, sample_weight=weights)
    with capture_warnings() as warnings, counting(type(model), "_backprop") as stock_steps:
        found = fit_candidate(work_of(model, X, y), {}, X, y, weights)[-1]
    assert not stock_steps
    assert warnings == expected_warnings
    np.testing.assert_equal(state_of(found), state_of(expected))


@pytest.mark.parametrize("early_stopping", [False, True])
def test_one_run_serves_every_max_iter(early_stopping):
    model = MLPClassifier((8,), learning_rate_init=0.1, n_iter_no_change=3, random_state=0)
    model.set_params(early_stopping=early_stopping, tol=0.02)
    work, candidates = work_of(model, *rows(), ["neg_log_loss"]), grid_of({"max_iter": [90, 1, 3]})
    cells = assert_like_stock(work, candidates)
    assert [len(row[0].warnings) for row in cells] == [0, 1, 1]
    assert fits_per_split(work, candidates, MLPClassifier) == 1
    assert fits_per_split(work, candidates, MLPClassifier, "_backprop") == 0


@pytest.mark.parametrize(
    ("params", "dtype"),
    [({}, np.float32), ({"shuffle": False}, float), ({"loss": "poisson"}, float)],
    ids=str,
)
def test_other_networks_are_left_to_scikit_learn(params, dtype):
    X, y = rows(classes=0)
    model = MLPRegressor(hidden_layer_sizes=4, max_iter=2, random_state=0, **params)
    work = work_of(model, X.astype(dtype), abs(y))
    assert_like_stock(work, [{}])
    assert fits_per_split(work, [{}], MLPRegressor, "_backprop") == 2


def test_a_network_that_overflows_fails_as_it_does_in_scikit_learn():
    model = MLPRegressor(hidden_layer_sizes=4, solver="sgd", max_iter=30, random_state=0)
    work = work_of(model, *rows(classes=0))
    cells = assert_like_stock(work, grid_of({"learning_rate_init": [0.01, 1e200]}))
    assert "non-finite" in cells[1][0].error
