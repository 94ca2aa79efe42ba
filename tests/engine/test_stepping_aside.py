"""A sweep that fails, differs or lacks a private name costs speed, and nothing else."""

import ast
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils import all_estimators

from foldwise.engine import sklearn_private
from foldwise.engine.sweeps import SWEEPS, ridge
from foldwise.engine.sweeps.self_check import compare_with_library, passes_self_check
from tests.fast_paths import failed_paths
from tests.oracle import assert_like_stock, fits_per_split, grid_of, rows, work_of

ROOT = Path(__file__).parents[2]
ALPHAS = grid_of({"alpha": [0.1, 1, 9]})


@pytest.fixture
def unchecked_sweeps():
    passes_self_check.cache_clear()
    yield
    passes_self_check.cache_clear()


@pytest.mark.parametrize(
    ("sweep", "name"), [pytest.param(s, name, id=name) for s in SWEEPS for name in s.estimators]
)
def test_every_sweep_passes_its_self_check(sweep, name):
    package, _, kind = name.partition(".")
    classes = dict(all_estimators()) if package == "sklearn" else vars(import_module(package))
    compare_with_library(sweep, classes[kind])


def test_a_sweep_that_differs_from_the_library_steps_aside_alone(monkeypatch, unchecked_sweeps):
    solver = ridge._solver
    monkeypatch.setattr(ridge, "_solver", lambda X, y, weights: solver(X, y * 1.001, weights))
    assert_like_stock(work_of(Ridge(), *rows(classes=0)), ALPHAS)
    logistic = work_of(LogisticRegression(), *rows())
    assert fits_per_split(logistic, grid_of({"C": [1, 2]}), LogisticRegression) == 0
    assert failed_paths() == {"sweep.Ridge"}


def test_a_sweep_that_fails_after_its_self_check_is_reported(monkeypatch):
    work = work_of(Ridge(), *rows(classes=0))
    assert fits_per_split(work, ALPHAS, Ridge) == 0
    monkeypatch.setattr(ridge, "_solver", None)
    assert_like_stock(work, ALPHAS)
    assert failed_paths() == {"sweep.Ridge"}


def test_only_one_module_imports_private_names_and_none_is_bound_early():
    found = []
    for path in (ROOT / "service").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                parent = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                found += [(path.name, parent + alias.name) for alias in node.names]
    private = [each for each in found if each[1].startswith("sklearn.") and "._" in each[1]]
    assert private + [each for each in found if "sklearn_private." in each[1]] == []


def test_every_listed_private_name_exists():
    for names in sklearn_private.NAMES_BY_MODULE.values():
        assert all(getattr(sklearn_private, name) is not None for name in names)


WITHOUT_PRIVATE_NAMES = """
from importlib import import_module
from sklearn.utils import all_estimators
from foldwise.engine import sklearn_private

all_estimators()
removed = {}
for module, names in sklearn_private.NAMES_BY_MODULE.items():
    for name in names:
        removed[module, name] = vars(import_module(module)).pop(name)
import foldwise.api.app, foldwise.jobs.tasks
from foldwise.catalogue.constraints import Allowed, one_of, whole

allowed = Allowed([whole(1), one_of("auto")])
assert 3 in allowed and "auto" in allowed and "other" not in allowed

gone = ("_preprocess_data", "_fit_and_score")
for (module, name), value in removed.items():
    if name not in gone:
        setattr(import_module(module), name, value)

from sklearn.linear_model import LogisticRegression, Ridge
from foldwise import SharedGridSearchCV
from tests.oracle import assert_like_stock, fits_per_split, grid_of, rows, work_of

assert_like_stock(work_of(Ridge(), *rows(classes=0)), grid_of({"alpha": [1, 9]}))
logistic = work_of(LogisticRegression(), *rows())
assert fits_per_split(logistic, grid_of({"C": [1, 2]}), LogisticRegression) == 0
assert SharedGridSearchCV(Ridge(), {"alpha": [1e9, 1]}).fit(*rows(classes=0)).best_index_ == 1
"""


def test_the_api_imports_with_no_private_name_and_only_what_needs_one_steps_aside():
    subprocess.run([sys.executable, "-c", WITHOUT_PRIVATE_NAMES], cwd=ROOT, check=True)
    assert failed_paths() == {"sweep.Ridge", "SharedGridSearchCV", "parameter_constraints"}
