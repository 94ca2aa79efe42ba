"""The element-wise steps of backpropagation, each fused into one pass over its arrays.

It follows backpropagation (Rumelhart, Hinton and Williams, 1986) with Adam (Kingma and Ba, 2015) or
momentum, in the order of operations of scikit-learn's multi-layer perceptron, so every rounding is
the same. `network_training.py` calls these steps, and lists what is covered.
"""

import math
import sys
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.neural_network import MLPClassifier, MLPRegressor

from foldwise.engine.kernels.jit import entry_point, inlined
from foldwise.engine.kernels.network_training import LOGISTIC, RELU, TANH, NetworkTrainer


@entry_point
def add_intercepts(values: Any, intercepts: Any, rectify: bool) -> None:
    """Add the intercepts to each row, and then apply ReLU if asked. NaN stays NaN."""
    floor = 0.0 if rectify else -math.inf
    for row in range(values.shape[0]):
        for unit in range(values.shape[1]):
            value = values[row, unit] + intercepts[unit]
            values[row, unit] = floor if value < floor else value


@inlined
def _through(activation: int, output: float, delta: float) -> float:
    """A unit's error times its activation's slope, which is known from its output."""
    if activation == RELU:
        return 0.0 if output == 0 else delta
    if activation == TANH:
        return delta * (1 - output * output)
    if activation == LOGISTIC:
        return delta * output * (1 - output)
    return delta


@entry_point
def pass_back(outputs: Any, deltas: Any, activation: int, sums: Any) -> None:
    """Replace a layer's outputs by its errors, and sum those row by row, as NumPy does."""
    sums[:] = 0.0
    for row in range(outputs.shape[0]):
        for unit in range(outputs.shape[1]):
            delta = _through(activation, outputs[row, unit], deltas[row, unit])
            outputs[row, unit] = delta
            sums[unit] += delta


@entry_point
def pass_back_from_one(outputs: Any, above: Any, coef: Any, activation: int, sums: Any) -> None:
    """`pass_back` below a layer of one unit, where the matrix product has nothing to add up."""
    sums[:] = 0.0
    for row in range(outputs.shape[0]):
        error = above[row, 0]
        for unit in range(outputs.shape[1]):
            delta = _through(activation, outputs[row, unit], error * coef[unit])
            outputs[row, unit] = delta
            sums[unit] += delta


@entry_point
def adam_step(state: Any, alphas: Any, total: float, rate: float, constants: Any) -> None:
    """Move weights by Adam. `state` has a row each for them, their gradients' sums over a batch,
    and their two running means. `alphas` has each one's L2 penalty."""
    values, sums, means, squares = state[0], state[1], state[2], state[3]
    beta_1, beta_2, epsilon = constants[0], constants[1], constants[2]
    for at in range(len(values)):
        gradient = (sums[at] + alphas[at] * values[at]) / total
        mean = beta_1 * means[at] + (1 - beta_1) * gradient
        square = beta_2 * squares[at] + (1 - beta_2) * (gradient * gradient)
        means[at], squares[at] = mean, square
        values[at] += -rate * mean / (math.sqrt(square) + epsilon)


@entry_point
def momentum_step(state: Any, alphas: Any, total: float, rate: float, constants: Any) -> None:
    """As `adam_step`, by gradient descent with plain or Nesterov's momentum."""
    values, sums, velocities = state[0], state[1], state[2]
    momentum, nesterov = constants[0], constants[1]
    for at in range(len(values)):
        descent = rate * ((sums[at] + alphas[at] * values[at]) / total)
        velocity = velocities[at] = momentum * velocities[at] - descent
        values[at] += momentum * velocity - descent if nesterov else velocity


def self_check() -> None:
    """Raise unless tiny networks of each kind get scikit-learn's weights and losses."""
    X = np.random.default_rng(0).normal(size=(30, 3))
    ranks = X.sum(axis=1).argsort().argsort()
    tiny = {"hidden_layer_sizes": (9, 5), "batch_size": 20, "max_iter": 2, "random_state": 0}
    for stock, y in (
        (MLPClassifier(activation="relu", **tiny), ranks // 15),
        (MLPClassifier(activation="logistic", solver="sgd", **tiny), ranks // 10),
        (MLPRegressor(activation="tanh", **tiny), ranks / 10),
    ):
        trainer = NetworkTrainer(sys.modules[__name__], clone(stock), X, y, None)
        found, expected = trainer.train(stock.max_iter), stock.fit(X, y)
        weights = found.coefs_ + found.intercepts_, expected.coefs_ + expected.intercepts_
        if found.loss_curve_ != expected.loss_curve_ or not all(map(np.array_equal, *weights)):
            raise RuntimeError("The trained network differs from scikit-learn's.")
