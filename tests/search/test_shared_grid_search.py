from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import check_estimator

from foldwise.search.shared_grid_search import SharedGridSearchCV
from tests.oracle import counting, rows

X, y = rows(classes=3)
_, amounts = rows(classes=0)
SCALED = make_pipeline(StandardScaler(), KNeighborsClassifier())
KS = {"kneighborsclassifier__n_neighbors": [1, 2, 3, 9]}
ALPHAS = {"alpha": [0.1, 1, 50]}
MASK = np.arange(len(y)) % 3 == 0


def assert_same_search(estimator, grid, data, fit=None, **options):
    found = SharedGridSearchCV(estimator, grid, **options).fit(*data, **fit or {})
    expected = GridSearchCV(estimator, grid, **options | {"n_jobs": None}).fit(*data, **fit or {})
    public = [{n for n in vars(each) if not n.startswith("_")} for each in (found, expected)]
    assert public[0] == public[1]
    assert list(found.cv_results_) == list(expected.cv_results_)
    for key, column in expected.cv_results_.items():
        if "time" not in key:
            np.testing.assert_array_equal(found.cv_results_[key], column, err_msg=key)
    for name in ("best_index_", "best_score_", "best_params_", "n_splits_", "multimetric_"):
        assert getattr(found, name, None) == getattr(expected, name, None)
    if expected.refit:
        np.testing.assert_array_equal(found.predict(data[0]), expected.predict(data[0]))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_jobs": 2, "cv": 3},
        {"n_jobs": 2, "cv": 11},
        {"scoring": ["f1_macro", "roc_auc_ovr"], "refit": "f1_macro", "return_train_score": True},
        {"scoring": ["accuracy", "neg_log_loss"], "refit": False},
        {"refit": lambda results: 1},
        {"cv": [(~MASK, MASK)]},
        {"scoring": lambda model, X, y: {"a": model.score(X, y)}, "refit": "a"},
    ],
)
def test_results_and_attributes_are_those_of_grid_search(options):
    assert_same_search(SCALED, KS, (pd.DataFrame(X).add_prefix("x"), pd.Series(y)), **options)


def test_groups_and_weights():
    fit = {"groups": np.arange(len(y)) % 7, "sample_weight": list(np.arange(len(y)) % 4)}
    assert_same_search(Ridge(), ALPHAS, (X, amounts), fit, cv=GroupKFold(3))


def test_searches_that_cannot_share():
    assert_same_search(KMeans(random_state=0), {"n_clusters": [2, 3]}, (X,), cv=2)
    assert_same_search(Ridge(), ALPHAS, (X, np.c_[amounts, -amounts]), cv=2)


def test_it_shares():
    with counting(KNeighborsClassifier) as fits:
        SharedGridSearchCV(SCALED, KS, cv=3).fit(X, y)
    assert len(fits) == 3 + 1


def test_failures_follow_error_score():
    with pytest.warns(FitFailedWarning):
        assert_same_search(Ridge(), {"alpha": [1, -1]}, (X, amounts), error_score=-7)
    with pytest.raises(ValueError, match="'alpha' parameter"):
        SharedGridSearchCV(Ridge(), {"alpha": [1, -1]}, error_score="raise").fit(X, amounts)
    with pytest.raises(ValueError, match="All the 5 fits failed"):
        SharedGridSearchCV(Ridge(), {"alpha": [-1]}).fit(X, amounts)


def test_warnings_of_the_fits_reach_the_caller():
    with pytest.warns(ConvergenceWarning, match="failed to converge"):
        SharedGridSearchCV(LogisticRegression(), {"max_iter": [1]}, refit=False).fit(X, y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "grid"), [(SVR(), {"C": [1, 2]}), (LogisticRegression(), {"C": [0.1, 1]})]
)
def test_scikit_learns_estimator_checks(estimator, grid):
    results = check_estimator(
        SharedGridSearchCV(estimator, grid, cv=2, error_score="raise"), on_fail=None
    )
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


def test_the_example_in_the_manual_runs():
    page = (Path(__file__).parents[2] / "docs" / "notebooks.md").read_text()
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    assert names["search"].best_score_ > 0.98
