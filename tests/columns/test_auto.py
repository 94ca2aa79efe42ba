import io
import json
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldwise.columns import auto
from foldwise.errors import Invalid
from foldwise.problem.prepare import prepare
from foldwise.schemas.column_plan import ColumnPlan
from foldwise.schemas.datasets import ReadOptions
from foldwise.settings import Settings
from foldwise.tables.read import read_table
from tests.made_tables import messy_table, numeric_table, pipeline_of, problem_of

MESSY = messy_table()


@pytest.fixture(scope="module")
def fitted():
    return pipeline_of(problem_of(MESSY, "LogisticRegression"))


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_numbers_come_out_as_from_a_standard_scaler_to_the_last_bit(name):
    problem = problem_of(name)
    notebook = make_pipeline(StandardScaler()).fit(problem.train.X)
    X = problem.holdout.X
    np.testing.assert_array_equal(pipeline_of(problem)[0].transform(X), notebook.transform(X))


def test_each_type_has_its_branch(fitted):
    assert {name: columns for name, _, columns in fitted[0].transformers} == {
        "number": ["size", "visits"],
        "boolean": ["active"],
        "category": ["plan"],
        "many_categories": ["town"],
        "datetime": ["joined"],
        "text": ["note"],
    }
    assert "datetime__month__joined" in fitted[0].get_feature_names_out()


def outline(plan):
    return {b.name: [(s.estimator, s.params) for s in b.steps] for b in plan.branches}


def test_the_first_rules_never_change():
    def impute(strategy, **more):
        return "SimpleImputer", {"strategy": strategy, "keep_empty_features": True, **more}

    scale, blank = ("StandardScaler", {}), impute("constant", fill_value="")
    one_hot = {"handle_unknown": "ignore", "max_categories": None, "sparse_output": False}
    problem = problem_of(MESSY, "LogisticRegression", preprocessing_version=1)
    assert list(problem.train.X) == ["size", "visits", "plan", "town", "active", "joined", "note"]
    assert outline(problem.column_plan) == {
        "number": [impute("median"), scale],
        "boolean": [("ToFloat", {}), impute("most_frequent")],
        "category": [blank, ("OneHotEncoder", one_hot)],
        "many_categories": [blank, ("TargetEncoder", {"cv": 5, "target_type": "auto"}), scale],
        "datetime": [
            ("ParseDates", {"format": "mixed"}),
            ("DateParts", {"parts": ["year", "month", "day", "day_of_week", "hour"]}),
            impute("median"),
            scale,
        ],
        "text": [
            impute("constant", fill_value="_missing_", missing_values="<NA>"),
            ("Flatten", {}),
            ("TfidfVectorizer", {"max_features": 20_000}),
        ],
    }


def test_a_stored_plan_outlasts_a_change_of_rules(monkeypatch):
    problem = problem_of(MESSY)
    stored = ColumnPlan(**json.loads(problem.column_plan.model_dump_json()))
    monkeypatch.setattr(auto, "_MOST_ONE_HOT", 2)
    monkeypatch.setattr("foldwise.problem.features._why_useless", lambda *_: None)
    fresh, again = (prepare(problem.spec, MESSY, Settings(), plan) for plan in (None, stored))
    assert fresh.column_plan != stored and fresh.columns != problem.columns
    assert again.columns == problem.columns
    rows = problem.holdout.X
    np.testing.assert_array_equal(*(pipeline_of(p)[0].transform(rows) for p in (again, problem)))


def test_the_pipeline_predicts_from_a_plain_csv_without_this_package(fitted, tmp_path):
    joblib.dump(fitted, tmp_path / "model.joblib")
    MESSY.frame.iloc[:, ::-1].to_csv(tmp_path / "rows.csv")
    script = (
        "import sys; sys.modules['foldwise'] = None; import joblib, numpy, pandas;"
        "rows = pandas.read_csv('rows.csv', keep_default_na=False, na_values=['']);"
        "numpy.save('out.npy', joblib.load('model.joblib').predict_proba(rows))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), fitted.predict_proba(MESSY.frame))


@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_row_of_nothing_and_unseen_categories_are_predicted(fitted, gap):
    nothing = pd.DataFrame([dict.fromkeys(fitted.feature_names_in_, gap)])
    for rows in (nothing, nothing.assign(plan="new", town="new", note="new words")):
        assert np.isfinite(fitted.predict_proba(rows)).all()


def test_an_empty_category_is_a_missing_one(fitted):
    rows = MESSY.frame.head(3)
    empty, missing = (fitted.predict_proba(rows.assign(plan=v, town=v)) for v in ("", np.nan))
    np.testing.assert_array_equal(empty, missing)


@pytest.mark.parametrize(
    ("spelling", "option"),
    [
        ("%d/%m/%Y", None),
        ("%d.%m.%Y %H:%M", None),
        ("%m/%d/%Y", None),
        ("%d-%m-%y", None),
        ("%d %b %Y", None),
        ("%Y-%m-%dT%H:%M:%S+02:00", None),
        ("%y/%d/%m", "%y/%d/%m"),
    ],
)
def test_dates_are_read_as_the_file_spelt_them(spelling, option, tmp_path):
    days = pd.date_range("2023-01-01", periods=60, freq="125h").strftime(spelling)
    text = numeric_table(day=days).frame.to_csv(index=False)
    (tmp_path / "days.csv").write_text(text)
    table = read_table(tmp_path / "days.csv", ReadOptions(date_format=option), Settings())
    assert table.columns[-1].type == "datetime"
    step = pipeline_of(problem_of(table))[0]
    expected = step.transform(table.frame)
    np.testing.assert_allclose(step.transform(pd.read_csv(io.StringIO(text))), expected)
    if option is None:
        iso = table.frame.assign(day=table.frame.day.astype(str))
        np.testing.assert_allclose(step.transform(iso), expected)


def test_no_negative_values_reach_an_estimator_that_refuses_them():
    step = pipeline_of(problem_of(MESSY, "MultinomialNB"))[0]
    assert step.transform(MESSY.frame.assign(size=-99.0, joined="1990-01-01")).min() == 0


def test_large_output_is_sparse_or_else_narrow(monkeypatch):
    monkeypatch.setattr(auto, "_DENSE_CELLS", 5000)
    table = numeric_table(400, shop=[f"s{i % 40}" for i in range(400)])
    wide, narrow = (
        pipeline_of(problem_of(table, name))[0].transform(table.frame)
        for name in ("LogisticRegression", "GaussianNB")
    )
    assert sparse.issparse(wide) and wide.shape[1] == 43
    assert isinstance(narrow, np.ndarray) and narrow.shape[1] == 4


def test_text_can_be_tuned_but_not_made_to_read_files():
    key = "preprocessing__text__vectorize__"
    problem = problem_of(MESSY, param_grid={f"{key}ngram_range": [[1, 1], [1, 2]]})
    words, phrases = (
        len(pipeline_of(problem, p)[0].get_feature_names_out()) for p in problem.space
    )
    assert phrases > words + 50
    with pytest.raises(Invalid, match="cannot set input"):
        problem_of(MESSY, param_grid={f"{key}input": ["filename"]})
    with pytest.raises(Invalid, match="cannot be set"):
        problem_of(MESSY, param_grid={"preprocessing__text__flatten__func": ["log"]})
