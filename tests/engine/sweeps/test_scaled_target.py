from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

from foldwise.engine.sweeps.perceptron import Perceptron
from tests.oracle import assert_like_stock, counting, grid_of, rows, work_of


def test_a_network_on_a_standardised_target_goes_to_the_perceptrons_sweep():
    X, y = rows(classes=0)
    network = MLPRegressor(hidden_layer_sizes=(4,), max_iter=5, random_state=0)
    model = TransformedTargetRegressor(network, transformer=StandardScaler())
    work = work_of(model, X, 1000 * y, sample_weight=1 + abs(X[:, 0]))
    with counting(Perceptron, "refit") as refits:
        assert_like_stock(work, grid_of({"model__regressor__alpha": [0.01, 1.0]}))
    assert len(refits) >= 4
