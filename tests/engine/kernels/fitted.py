"""Tables that are awkward for trees, and a comparison of everything that two fits have stored."""

import numpy as np
import pytest

from foldwise.engine.kernels.loading import KERNELS, SUPPORTED
from tests.oracle import rows


def compiled(name):
    """The kernel's module, ready for use."""
    if not SUPPORTED:
        pytest.skip("Kernels only run on x86-64")
    KERNELS[name].compile()
    return KERNELS[name].module


def one_of(rng, options):
    return options[rng.integers(len(options))]


def drawn(rng, options):
    """One value for each parameter."""
    return {name: one_of(rng, values) for name, values in options.items()}


def awkward_table(rng, n, classes):
    """Wide and narrow columns, twins, a constant, values too close to part, and one-hot columns."""
    X, y = rows(n, classes, seed=int(rng.integers(1000)), levels=one_of(rng, [None, None, 7]))
    close = 1e-7 * rng.integers(9, size=n) * one_of(rng, [0.4, 1.0, 1.3])
    extra = [np.round(X[:, 0]), X[:, 1] > 0, X[:, 1] <= 0, np.ones(n), close, 1 + close]
    levels = one_of(rng, [1, 3, 25])
    X = np.column_stack([X, *extra, np.eye(levels)[rng.integers(levels, size=n)]])
    return X[:, rng.permutation(X.shape[1])], y


def assert_same_state(found, expected, path="model"):
    """Every attribute is equal to the bit, however deeply it is held."""
    assert type(found) is type(expected), path
    if isinstance(expected, np.ndarray) and expected.dtype != object:
        assert found.dtype == expected.dtype, path
        for field in expected.dtype.names or [...]:
            np.testing.assert_array_equal(found[field], expected[field], f"{path} {field}")
    elif isinstance(expected, dict):
        assert found.keys() == expected.keys(), path
        for key in expected:
            assert_same_state(found[key], expected[key], f"{path}.{key}")
    elif isinstance(expected, list | tuple | np.ndarray):
        for at, pair in enumerate(zip(found, expected, strict=True)):
            assert_same_state(*pair, f"{path}[{at}]")
    elif isinstance(expected, np.random.Generator):
        assert_same_state(found.bit_generator.state, expected.bit_generator.state, path)
    elif type(expected).__module__.startswith(("sklearn", "numpy.random")):
        assert_same_state(found.__getstate__(), expected.__getstate__(), path)
    elif not callable(expected):
        np.testing.assert_equal(found, expected, path)
