import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import clone, config_context
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, RobustScaler, StandardScaler

from foldwise import SharedGridSearchCV
from foldwise.columns.training import TrainingColumns
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.numeric_columns import NumericColumns
from tests.made_tables import problem_of, table_of
from tests.oracle import mixed_frame


def preprocessing_of(frame, estimator="Ridge"):
    table = table_of(frame.assign(target=np.arange(len(frame)) % 2))
    work = problem_of(table, estimator, holdout=None, features=list(frame)).search_data
    return work.estimator["preprocessing"], work.X, work.y


def assert_identical(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert found.flags.f_contiguous == expected.flags.f_contiguous
    np.testing.assert_array_equal(found, expected)


def assert_like_column_transformer(step, X, y):
    branches = TrainingColumns(step, X)
    for seed in range(3):
        train, test = np.split(np.random.default_rng(seed).permutation(len(X)), [len(X) // 2])
        stock = clone(step)
        expected = stock.fit_transform(X.iloc[train], y[train]), stock.transform(X.iloc[test])
        for pair in zip(branches.transform([train, test], y[train]), expected, strict=True):
            assert_identical(*pair)


@pytest.mark.parametrize(
    "columns",
    [slice(None), ["size", "price"], ["visits"], ["plan", "town"], ["active", "size", "visits"]],
)
def test_the_automatic_preprocessing_is_equal_to_the_bit(columns):
    step, X, y = preprocessing_of(mixed_frame(300).loc[:, columns])
    assert_like_column_transformer(*pickle.loads(pickle.dumps((step, X))), y)


@pytest.mark.parametrize("order", "CF")
def test_sums_follow_the_layout_of_the_frame(order):
    values = np.asarray(np.random.default_rng(0).normal(size=(300, 5)), order=order)
    X = pd.DataFrame(values, columns=list("abcde"), copy=False)
    step, _, y = preprocessing_of(X)
    assert_like_column_transformer(step, X, y)
    rows = np.arange(0, 300, 2)
    assert_identical(NumericColumns(X)([rows])[0], np.asarray(X.iloc[rows]))


def test_columns_that_are_constant_or_empty_in_a_fold():
    frame = mixed_frame(40).assign(
        once=[1.5] + [np.nan] * 39,
        flat=[0.3] + [0.1] * 39,
        unsure=pd.array([True] + [None] * 39, "boolean"),
    )
    assert_like_column_transformer(*preprocessing_of(frame))


def test_other_steps_in_a_branch_run_as_they_are():
    towns = pd.Series([f"town {n % 70}" for n in range(300)], dtype="str")
    step, X, y = preprocessing_of(mixed_frame(300).assign(town=towns), "MultinomialNB")
    assert_like_column_transformer(step, X, y)
    assert_like_column_transformer(step.set_params(number__scale=RobustScaler()), X, y)


@pytest.mark.parametrize(
    "change",
    [
        {"remainder": "passthrough"},
        {"transformer_weights": {"number": 2}},
    ],
)
def test_anything_else_is_left_to_scikit_learn(change):
    step, X, _ = preprocessing_of(mixed_frame())
    with pytest.raises(FastPathUnavailable):
        TrainingColumns(step.set_params(**change), X)


def test_a_search_over_a_users_own_column_transformer_takes_the_training_forms(monkeypatch):
    X, y = mixed_frame(60), np.arange(60.0) % 7
    impute = SimpleImputer(strategy="median", keep_empty_features=True)
    columns = make_column_transformer(
        (make_pipeline(impute, StandardScaler()), ["size", "price"]),
        (OneHotEncoder(handle_unknown="ignore"), ["plan"]),
    )
    arguments = make_pipeline(columns, Ridge()), {"ridge__alpha": [1, 10]}
    expected = GridSearchCV(*arguments, refit=False).fit(X, y).cv_results_
    monkeypatch.setattr(SimpleImputer, "fit", lambda *_: pytest.fail("The stock imputer ran."))
    found = SharedGridSearchCV(*arguments, refit=False).fit(X, y).cv_results_
    np.testing.assert_allclose(found["mean_test_score"], expected["mean_test_score"], 1e-9)


def test_frames_as_output_are_left_to_scikit_learn():
    step, X, _ = preprocessing_of(mixed_frame())
    with config_context(transform_output="pandas"), pytest.raises(FastPathUnavailable):
        TrainingColumns(step, X)
