import json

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
from foldwise.settings import Settings
from tests.made_tables import (
    messy_table,
    numeric_table,
    pipeline_of,
    problem_of,
    stock_search,
    table_of,
)

MESSY = messy_table()
BOOSTERS = {
    "HistGradientBoostingClassifier": {"max_iter": 8},
    "LGBMClassifier": {"n_estimators": 8, "min_child_samples": 5},
    "XGBClassifier": {"n_estimators": 8},
}


def holdout_score(problem):
    return pipeline_of(problem).score(problem.holdout.X, problem.holdout.y)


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
        "missing": ["size", "active", "joined"],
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


def test_no_negative_values_reach_an_estimator_that_refuses_them():
    step = pipeline_of(problem_of(MESSY, "MultinomialNB"))[0]
    assert (
        step.transform(MESSY.frame.assign(size=-99.0, joined=pd.Timestamp("1990-01-01"))).min() == 0
    )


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


@pytest.mark.parametrize("estimator", ["LogisticRegression", *BOOSTERS])
@pytest.mark.parametrize("kind", ["tick", "amount", "boolean", "date", "word", "text", "code"])
def test_whether_a_value_is_missing_can_decide_the_label(kind, estimator):
    rng = np.random.default_rng(0)
    present = rng.random(200) < 0.5
    values = {
        "tick": 1.0,
        "amount": rng.normal(size=200),
        "boolean": pd.array(rng.random(200) < 0.8, "boolean"),
        "date": pd.date_range("2024-01-01", periods=200, unit="us"),
        "word": "x",
        "text": [f"note number {n}" for n in range(200)],
        "code": [f"R{n}" for n in range(200)],
    }[kind]
    frame = pd.DataFrame({"noise": rng.normal(size=200), "box": values, "target": present})
    table = table_of(frame.assign(box=frame.box.where(present)), ["box"] * (kind == "text"))
    assert holdout_score(problem_of(table, estimator, params=BOOSTERS.get(estimator, {}))) == 1


@pytest.mark.parametrize(
    ("filler", "good", "bad", "space"),
    [
        ("这家店的服务很一般菜品环境价格位置", "好", "差", ""),
        ("这家店的服务很一般菜品环境价格位置", "故事", "事故", ""),
        ("このみせのりょうりはとてもです", "美味しい", "不味い", ""),
        ("อาหารร้านนี้มาก", "อร่อย", "แย่", ""),
        (["यह", "खाना", "बहुत", "है", "आज"], "दिल", "दाल", " "),
        (["the", "grade", "was", "given", "today"], "A", "F", " "),
        (["the", "meal", "was", "served", "today"], "👍", "👎", " "),
    ],
)
def test_one_word_decides_in_any_script(filler, good, bad, space):
    rng, labels = np.random.default_rng(0), np.arange(300) % 2
    texts = [
        space.join([*rng.choice(list(filler), 4), (good, bad)[n], *rng.choice(list(filler), 4)])
        for n in labels
    ]
    table = table_of({"review": texts, "target": labels}, text=["review"])
    assert holdout_score(problem_of(table, "LogisticRegression")) > 0.95


@pytest.mark.parametrize("estimator", ["LGBMClassifier", "XGBClassifier"])
@pytest.mark.parametrize("names", [["size [cm]", "b"], ['{"a": 1}', "<b>"], ["a b", "a_b"]])
def test_boosters_take_any_column_names_without_preprocessing(estimator, names):
    frame, fields = numeric_table().frame, {"params": BOOSTERS[estimator], "preprocessing": "none"}
    odd = frame.rename(columns=dict(zip("ab", names, strict=True)))
    plain, renamed = (problem_of(table_of(each), estimator, **fields) for each in (frame, odd))
    np.testing.assert_array_equal(
        pipeline_of(renamed).predict_proba(renamed.holdout.X),
        pipeline_of(plain).predict_proba(plain.holdout.X),
    )


@pytest.mark.parametrize("reducer", ["PCA", "TruncatedSVD"])
def test_more_components_than_the_encoded_table_has_columns_are_refused(reducer):
    def problem(wanted):
        steps = [{"name": "reduce", "estimator": reducer, "params": {"n_components": wanted}}]
        return problem_of(MESSY, steps=steps)

    narrow = problem(1)
    X, y, step = narrow.train.X, narrow.train.y, narrow.search_data.estimator[0]
    width = min(step.fit_transform(X.iloc[s.train], y[s.train]).shape[1] for s in narrow.splits)
    assert np.isfinite(stock_search(problem(width)).best_score_)
    with pytest.raises(Invalid, match=f"Use {width} or less"):
        problem(width + 1)


def test_a_few_gaps_do_not_outweigh_the_other_columns_in_naive_bayes():
    weight = np.random.default_rng(0).uniform(50, 150, 200)
    size = np.where(weight > 147, np.nan, np.arange(200) % 7)
    frame = pd.DataFrame({"weight": weight, "size": size, "target": weight > 100})
    assert holdout_score(problem_of(table_of(frame), "GaussianNB")) > 0.9
