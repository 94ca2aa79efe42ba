import fcntl
import os
import subprocess

import numba
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from foldwise.engine.kernels.jit import entry_point
from foldwise.engine.kernels.loading import KERNELS, SUPPORTED, KernelLoader
from foldwise.engine.kernels.tree_sizes import TreeLimits
from foldwise.engine.sweeps import growing
from foldwise.engine.sweeps.base import Fold
from tests.fast_paths import failed_paths
from tests.oracle import assert_like_stock, counting, grid_of, rows, work_of

OPTIONS = {
    "criterion": ["gini", "entropy"],
    "splitter": ["best", "best", "random"],
    "max_depth": [None, None, 1, 6],
    "max_leaf_nodes": [None, None, None, 2, 9, 60, 10**5],
    "max_features": [None, "sqrt", 1],
    "min_samples_leaf": [1, 1, 4],
    "min_samples_split": [2, 2, 9],
    "min_weight_fraction_leaf": [0.0, 0.0, 0.02],
    "min_impurity_decrease": [0.0, 0.0, 0.004],
}


@pytest.fixture(autouse=True)
def compiled_builder():
    if not SUPPORTED:
        pytest.skip("Trees are only counted on x86-64")
    KERNELS["counting"].compile()


def awkward_rows(rng, seed):
    """Wide and narrow columns, twins, a constant, values too close to part, and one-hot ones."""
    n = rng.choice([3, 40, 300, 300, 5000])
    X, y = rows(n, rng.choice([2, 3, 11]), seed=seed)
    close = 1e-7 * rng.integers(9, size=n) * rng.choice([0.4, 1.0, 1.3])
    extra = [np.round(X[:, 0]), X[:, 1] > 0, X[:, 1] <= 0, np.ones(n), close, 1 + close]
    one_hot = rng.geometric(0.3, size=(n, 1)) == np.arange(rng.choice([0, 30]))
    return np.column_stack([X, *extra, one_hot, ~one_hot[:, 4:6]]), y


@pytest.mark.parametrize("seed", range(30 * int(os.environ.get("SEARCH_SEEDS", 3))))
def test_a_counted_tree_is_scikit_learns_node_for_node(seed):
    rng = np.random.default_rng(seed)
    X, y = awkward_rows(rng, seed)
    params = {name: values[rng.integers(len(values))] for name, values in OPTIONS.items()}
    counts = np.bincount(rng.integers(len(y), size=len(y)), minlength=len(y)) if seed % 2 else None
    stock = DecisionTreeClassifier(random_state=seed, **params).fit(X, y, sample_weight=counts)
    with counting(growing.TreeGrower, "_by_sorting") as sorted_trees:
        grower = growing.TreeGrower(stock, Fold(X, y, None, ()), 1)
        found = grower.grow(seed, counts, [TreeLimits.of(stock, len(y))])[0].__getstate__()
    assert not sorted_trees
    for part, expected in stock.tree_.__getstate__().items():
        np.testing.assert_array_equal(found[part], expected, err_msg=part)


@pytest.mark.parametrize("model", [RandomForestClassifier(6), DecisionTreeClassifier()], ids=repr)
def test_searches_on_counted_trees_equal_stock(model):
    work = work_of(model.set_params(random_state=3), *rows(200, 3, levels=5), ["neg_log_loss"])
    grid = {"max_depth": [3, 8, None], "class_weight": [None, "balanced"]}
    with counting(KERNELS["counting"].module, "grow") as counted:
        assert_like_stock(work, grid_of(grid), threads=2)
    assert counted


def test_rare_values_are_listed_only_for_nodes_that_try_many_columns():
    kernel, X = KERNELS["counting"].module, np.eye(8, dtype=np.float32)
    ranked = kernel.Ranked.of(np.column_stack([X, 1 - X[:, 0], X.argmax(axis=1)]))
    assert kernel.RareValues.of(ranked, 10).ranks.tolist() == [*[1] * 8, 0, -1]
    assert kernel.RareValues.of(ranked, 1).ranks.tolist() == [-1] * 10


@pytest.mark.parametrize(("loaded", "seconds"), [({}, 0.3), (KERNELS, 0.06)], ids=["first", "next"])
def test_the_kernel_is_loaded_once_the_work_adds_up(monkeypatch, loaded, seconds):
    monkeypatch.setattr("foldwise.engine.kernels.loading.KERNELS", loaded)
    fresh = KernelLoader("counting")
    assert [fresh.for_work(seconds) is None for _ in range(2)] == [True, False]


def test_the_self_check_compiles_the_one_signature_that_searches_use():
    work = work_of(RandomForestClassifier(2, random_state=0), *rows(width=1))
    assert_like_stock(work, grid_of({"max_depth": [np.int32(2)], "min_impurity_decrease": [0]}))
    assert len(KERNELS["counting"].module._build.signatures) == 1


def test_a_kernel_that_differs_from_scikit_learn_is_not_loaded(monkeypatch):
    module = KERNELS["counting"].module
    grow = module.grow
    monkeypatch.setattr(module, "grow", lambda *arguments: grow(*arguments[:-1], 7))
    assert KernelLoader("counting").for_work(9) is None
    assert failed_paths() == {"kernel.counting"}


def test_a_kernel_that_fails_in_a_search_steps_aside_alone(monkeypatch):
    monkeypatch.setattr(KERNELS["counting"].module, "_build", None)
    work = work_of(RandomForestClassifier(2, random_state=0), *rows())
    assert_like_stock(work, grid_of({"max_depth": [2]}))
    assert failed_paths() == {"kernel.counting"}


def test_a_search_leaves_compiling_to_another_process(monkeypatch, tmp_path):
    module, commands = KERNELS["counting"].module, []
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(module, "_build", uncached := entry_point(module._build.py_func))
    start = subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda command, **_: commands.append(command) or start(["true"])
    )
    fresh = KernelLoader("counting")
    fresh.source = tmp_path / "locked.py"
    with fresh.source.open("w") as source:
        fcntl.flock(source, fcntl.LOCK_EX)  # as while another worker's compiler runs
        assert (fresh.for_work(9), commands) == (None, [])
    assert fresh.for_work(9) is None
    assert (uncached.signatures, failed_paths()) == ([], set())
    fresh._compiler.wait()  # and has left nothing in the cache
    assert fresh.for_work(9) is None
    assert failed_paths() == {"kernel.counting"}
    assert start(*commands).wait() == 0
