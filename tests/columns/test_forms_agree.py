"""For drawn plans, step parameters and rows, the fast forms give what the stock pipeline gives."""

import pickle
import random
from typing import NamedTuple

import numpy as np
import pytest
from scipy import sparse
from sklearn import clone

from foldwise.columns.serving import ServingColumns
from foldwise.columns.training import TrainingColumns
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.problem.prepare import prepare
from foldwise.serving.features import known_categories
from foldwise.serving.outputs import PREDICTIONS
from foldwise.serving.predictor import Predictor
from foldwise.settings import Settings
from foldwise.tables.rows import RowReader, to_frame, to_rows
from tests.made_tables import messy_table, pipeline_of, problem_of, table_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Tuning(NamedTuple):
    """Values for one branch's steps, and whether it should then train and be served fast."""

    values: dict
    trains: bool = True
    serves: bool = True


POOLED = {"encode__handle_unknown": "infrequent_if_exist"}
TUNINGS = {
    "number": [
        Tuning({}),
        Tuning({"impute__strategy": "mean"}),
        Tuning({"impute__strategy": "most_frequent"}, trains=False),
        Tuning({"impute__strategy": "constant", "impute__fill_value": -3}, trains=False),
        Tuning({"impute__add_indicator": True}, trains=False),
        Tuning({"impute__keep_empty_features": False}),
        Tuning({"impute": "KNNImputer"}, trains=False, serves=False),
        Tuning({"scale": "passthrough"}),
        Tuning({"scale": "RobustScaler"}),
        Tuning({"scale": "MinMaxScaler"}),
        Tuning({"scale": "PowerTransformer"}, serves=False),
        Tuning({"scale": {"estimator": "FunctionTransformer", "params": {"func": "square"}}}),
        Tuning({"scale": {"estimator": "MinMaxScaler", "params": {"clip": True}}}),
        Tuning({"scale__with_mean": False}),
    ],
    "boolean": [
        Tuning({}),
        Tuning({"impute__strategy": "mean"}),
        Tuning({"impute__add_indicator": True}),
    ],
    "category": [
        Tuning({}),
        Tuning({"impute__strategy": "most_frequent"}),
        Tuning({"impute__fill_value": "plus"}),
        Tuning({"impute__add_indicator": True}, trains=False, serves=False),
        Tuning({"impute": "passthrough"}),
        Tuning({"encode__max_categories": 3}),
        Tuning({"encode__max_categories": 3, **POOLED}),
        Tuning({"encode__min_frequency": 12}),
        Tuning({"encode__min_frequency": 0.1, **POOLED}),
        Tuning({"encode__drop": "first"}),
        Tuning({"encode__sparse_output": True}),
        Tuning({"encode": "OrdinalEncoder"}),
        Tuning({"encode": "TargetEncoder"}),
    ],
    "many_categories": [
        Tuning({}),
        Tuning({"impute__strategy": "most_frequent"}),
        Tuning({"encode__smooth": 3}),
        Tuning({"encode": "OneHotEncoder"}),
        Tuning({"scale__with_std": False}),
    ],
    "datetime": [
        Tuning({}),
        Tuning({"impute__strategy": "mean"}),
        Tuning({"scale": "QuantileTransformer"}, serves=False),
    ],
    "text": [
        Tuning({}),
        Tuning({"vectorize__ngram_range": [1, 2], "vectorize__binary": True}),
        Tuning({"vectorize__ngram_range": [1, 3], "vectorize__max_features": 150}),
        Tuning({"vectorize__max_features": None, "vectorize__min_df": 9, "vectorize__max_df": 0.4}),
        Tuning({"vectorize__sublinear_tf": True, "vectorize__analyzer": "char_wb"}),
        Tuning({"vectorize__use_idf": False, "vectorize__norm": None}),
        Tuning({"vectorize__norm": "l1"}, serves=False),
        Tuning({"vectorize": "CountVectorizer"}),
        Tuning({"impute__strategy": "most_frequent"}),
    ],
    "missing": [Tuning({})],
}
ODD_VALUES = {
    "size": [None, 0.0, -1e6],
    "visits": [None, 0.5],
    "plan": [None, "", "gold"],
    "shop": [None, "new"],  # which is never missing in training
    "town": [None, "nowhere"],
    "active": [None],
    "joined": [None, "1970-01-01T23:30:00"],
    "note": [None, "", "unheard words"],
}


def drawn_problem(rng, seed):
    """A job whose stored plan has some of the automatic branches, in any order."""
    task = rng.choice(["classification", "regression"])
    frame = messy_table(160, task, seed).frame
    frame["shop"] = rng.choices("abcde", [20, 10, 5, 1, 1], k=len(frame))
    if task == "classification" and rng.random() < 0.5:
        frame.loc[frame.visits > 4, "target"] = "maybe"
    table = table_of(frame, text=["note"])
    [joined] = (column for column in table.columns if column.name == "joined")
    joined.date_format = rng.choice([None, "%d/%m/%Y", "%d %b %Y"])
    estimator = "Ridge" if task == "regression" else "RidgeClassifier"
    problem = problem_of(table, estimator, cv=2, preprocessing_version=1 if seed % 7 == 3 else 2)
    branches = problem.column_plan.branches
    assert {branch.name for branch in branches} | {"missing"} == TUNINGS.keys()
    changes = {"branches": rng.sample(branches, rng.choice([1, 4, 6, 6]))}
    changes["sparse_threshold"] = float(seed % 5 < 2)
    return prepare(problem.spec, table, Settings(), problem.column_plan.model_copy(update=changes))


def assert_identical(found, expected):
    assert sparse.issparse(found) == sparse.issparse(expected)
    assert found.dtype == expected.dtype
    pair = [X.toarray() if sparse.issparse(X) else X for X in (found, expected)]
    np.testing.assert_array_equal(*pair, strict=True)
    if sparse.issparse(expected):  # whose sums follow the order of each row's values
        np.testing.assert_array_equal(found.indices, expected.indices)


def check_training(step, problem, fast):
    X, y, split = problem.train.X, problem.train.y, problem.splits[0]
    if not fast:
        with pytest.raises(FastPathUnavailable):
            TrainingColumns(step, X)
        return
    columns = TrainingColumns(step, X)
    assert columns.fast_branches == fast
    found = columns.transform([split.train, split.test], y[split.train])
    expected = [step.fit_transform(X.iloc[split.train], y[split.train])]
    expected.append(step.transform(X.iloc[split.test]))
    for ours, stock in zip(found, expected, strict=True):
        assert_identical(ours, stock)
        assert sparse.issparse(stock) or ours.flags.f_contiguous == stock.flags.f_contiguous


def check_serving(pipeline, problem, fast, rng):
    rows = [
        {name: rng.choice([value, *ODD_VALUES[name]]) for name, value in row.items()}
        for row in to_rows(problem.holdout.X)
    ] + to_rows(problem.holdout.X)
    values = RowReader(problem.columns).read(rows)
    frame = to_frame(values, problem.columns)
    predictor = Predictor(pipeline, problem.columns, problem.train.X.head(3))
    assert isinstance(predictor.features, ServingColumns)
    assert predictor.features.fast_branches == fast
    assert_identical(predictor.features(values), pipeline[0].transform(frame))
    first = RowReader(problem.columns).read(rows[:1])
    assert_identical(predictor.features(first), pipeline[0].transform(frame.head(1)))
    served, expected = predictor.answer(values, PREDICTIONS)["predictions"], pipeline.predict(frame)
    if problem.classes:
        assert served.tolist() == expected.tolist()
    else:
        np.testing.assert_allclose(served, expected, rtol=1e-9, atol=1e-9)
    if "shop" in frame:
        assert known_categories(pipeline[0])["shop"] == {*problem.train.X.shop, None}


@pytest.mark.parametrize("seed", range(30))
def test_the_fast_forms_run_where_they_cover_and_match_the_stock_pipeline(seed):
    rng = random.Random(seed)
    problem = drawn_problem(rng, seed)
    # Each branch goes through its tunings in turn, in an order drawn afresh for each round.
    tunings = {}
    for name in (branch.name for branch in problem.column_plan.branches):
        turn, at = divmod(seed, len(TUNINGS[name]))
        tunings[name] = random.Random(f"{name}{turn}").sample(TUNINGS[name], at + 1)[at]
    params = {
        f"preprocessing__{name}__{key}": value
        for name, tuning in tunings.items()
        for key, value in tuning.values.items()
    }
    pipeline = pickle.loads(pickle.dumps(pipeline_of(problem, params)))
    check_training(clone(pipeline[0]), problem, {name for name, t in tunings.items() if t.trains})
    check_serving(pipeline, problem, {name for name, t in tunings.items() if t.serves}, rng)
