import json
import sys

import numpy as np
import pytest
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from foldwise.catalogue.build import Builder
from foldwise.catalogue.listing import describe, describe_all
from foldwise.catalogue.registry import ENTRIES
from foldwise.errors import Invalid, NotFound
from foldwise.problem.checks.obstacles import CandidateRequirements, PipelineChecker
from foldwise.problem.checks.rules import FoldShape
from tests.made_tables import numeric_table, pipeline_of, problem_of, table_of

JUNK = [None, True, -1, 0, 2, 10**30, 0.5, "", "auto", [], [1, 2], [[1]], ["x"], {}, {"x": [1]}]
WEIGHTED = [e.name for e in describe_all() if any(p.name == "class_weight" for p in e.parameters)]


def test_describes_parameters_in_words():
    parameters = {each.name: each for each in describe("KNeighborsClassifier").parameters}
    assert parameters["n_neighbors"].default == 5
    assert parameters["n_neighbors"].allowed.startswith("a whole number in the range [1, inf)")
    assert parameters["weights"].choices == ["distance", "uniform", None]
    assert "precomputed" not in parameters["metric"].choices
    assert "n_jobs" not in parameters


def test_every_description_is_complete_json():
    for described in describe_all():
        json.dumps(described.model_dump(), allow_nan=False)
        assert all(each.allowed and each.default != "deprecated" for each in described.parameters)


def test_entries_agree_with_their_classes():
    for each in (ENTRIES[described.name] for described in describe_all()):
        task = "regression" if each.kind == "regressor" else "classification"
        built = Builder(task, 7, [0, 1], 1).estimator(each.name, {}, each.kind, "params")
        checks = {"classifier": is_classifier, "regressor": is_regressor}
        assert checks[each.kind](built) if each.kind in checks else hasattr(built, "fit_transform")
        assert not each.sparse or get_tags(built).input_tags.sparse, each.name
        assert each.non_negative == get_tags(built).input_tags.positive_only
        assert built.get_params().get("random_state", 7) in (7, "deprecated")
        assert built.get_params().get("n_jobs") in (None, 1)


def test_unknown_names_offer_the_nearest():
    with pytest.raises(NotFound, match="Did you mean 'Ridge'"):
        describe("ridg")
    with pytest.raises(Invalid, match="not in the catalogue"):
        problem_of(estimator="sklearn.svm.SVC")


def test_an_absent_library_is_unlisted_and_says_how_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    assert "LGBMClassifier" not in [each.name for each in describe_all()]
    with pytest.raises(Invalid, match=r"foldwise\[lightgbm\]"):
        problem_of(estimator="LGBMClassifier")


@pytest.mark.parametrize(
    ("estimator", "params", "said"),
    [
        ("RandomForestClassifier", {"n_jobs": -1}, "cannot set n_jobs"),
        ("SVC", {"verbose": True}, "cannot set verbose"),
        ("SVC", {"kernel": "precomputed"}, "cannot be"),
        ("SVC", {"kernel": "rfb"}, "Did you mean 'rbf'"),
        ("SVC", {"C": True}, "cannot be true"),
        ("SVC", {"C": float("inf")}, "cannot be Infinity"),
        ("SVC", {"probability": True}, "CalibratedClassifierCV"),
        ("LogisticRegression", {"penalty": "l1"}, "l1_ratio"),
        ("KNeighborsClassifier", {"n_neighbours": 3}, "Did you mean 'n_neighbors'"),
        ("LGBMClassifier", {"forcedsplits_filename": "splits.json"}, "has no parameter"),
        ("XGBClassifier", {"callbacks": []}, "has no parameter"),
        ("BaggingClassifier", {"estimator": {"estimator": "Ridge"}}, "a classifier is needed"),
        ("BaggingClassifier", {"estimator__max_depth": 2}, "estimator is not set"),
        ("CalibratedClassifierCV", {"estimator__verbose": 1}, "cannot set verbose"),
        ("VotingClassifier", {"estimators": [{"name": "a__b", "estimator": "SVC"}]}, "a name"),
        ("SVC", {"class_weight": {"7": 2}}, "not a class"),
        ("PCA", {}, "Put it in steps"),
    ],
)
def test_refuses(estimator, params, said):
    with pytest.raises(Invalid, match=said):
        problem_of(estimator=estimator, params=params)


@pytest.mark.parametrize("described", describe_all(), ids=lambda each: each.name)
def test_any_value_is_taken_or_refused_in_words(described):
    task = "regression" if described.kind == "regressor" else "classification"
    builder, fold = Builder(task, 0, [0, 1], 1), FoldShape(50, 5, 10**8, 2, 20)
    name = "step" if described.kind == "transformer" else "model"
    refused = 0
    for parameter in described.parameters:
        for value in JUNK + parameter.choices:
            try:
                built = builder.estimator(
                    described.name, {parameter.name: value}, described.kind, ""
                )
            except Invalid:
                refused += 1
                continue
            outline = PipelineChecker(
                Pipeline([(name, built)]), CandidateRequirements(fold, None, {}, weighted=True)
            )
            assert isinstance(outline.obstacle({}, fold), str | None)
    assert refused or not described.parameters


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("labels", [("no", "yes"), (3, 8), (False, True), ("007", "010")], ids=str)
@pytest.mark.parametrize("name", WEIGHTED)
def test_class_weight_keys_are_matched_to_labels(name, labels):
    short = {"n_estimators": 5} if "Forest" in name or "Trees" in name else {}
    key = labels[1] if isinstance(labels[1], str) else json.dumps(labels[1])
    problem = problem_of(
        numeric_table(labels=labels), name, params={"class_weight": {key: 9}, **short}
    )
    plain = problem_of(numeric_table(labels=(0, 1)), name, params=short)
    expected = plain.search_data.estimator.set_params(model__class_weight={0: 1, 1: 9})
    expected = expected.fit(plain.train.X, plain.train.y).predict(plain.train.X)
    assert pipeline_of(problem).predict(plain.train.X).tolist() == [labels[i] for i in expected]


@pytest.mark.parametrize("name", ["VotingClassifier", "StackingClassifier", "BaggingClassifier"])
def test_class_weight_reaches_the_members_of_an_ensemble(name):
    inner = {"estimator": "LogisticRegression", "params": {"class_weight": {"yes": 1000}}}
    params = {"estimator": inner} if "Bag" in name else {"estimators": [{"name": "a", **inner}]}
    problem = problem_of(numeric_table(), name, params=params)
    pipeline = pipeline_of(problem)
    assert (
        pipeline["model"].estimators_[0].predict(pipeline[0].transform(problem.train.X)).mean()
        > 0.8
    )


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (1, 2, 5), (0, 1, 2)], ids=str)
def test_xgboost_predicts_the_users_labels(labels):
    xgboost = pytest.importorskip("xgboost")
    problem = problem_of(
        numeric_table(labels=labels), "XGBClassifier", param_grid={"n_estimators": [4]}
    )
    pipeline = pipeline_of(problem, {"n_estimators": 4})
    assert pipeline.get_params()[problem.space.path("n_estimators")] == 4
    X, codes = (
        pipeline[0].transform(problem.train.X),
        np.unique(problem.train.y, return_inverse=True)[1],
    )
    stock = xgboost.XGBClassifier(n_estimators=4, random_state=0, n_jobs=1).fit(X, codes)
    assert repr(pipeline.predict(problem.train.X).tolist()) == repr(
        [labels[i] for i in stock.predict(X)]
    )
    assert isinstance(pipeline["model"], xgboost.XGBClassifier) == (labels == (0, 1, 2))


def test_a_tuned_threshold_aims_at_the_positive_label():
    table = numeric_table(labels=("fraud", "fine", "fine"))
    problem = problem_of(table, "TunedThresholdClassifierCV", params={"scoring": "recall"})
    assert (pipeline_of(problem).predict(problem.train.X) == "fraud").mean() > 0.9


def test_a_target_function_brings_its_inverse():
    x = np.random.default_rng(0).uniform(0, 4, 40)
    table = table_of({"x": x, "target": np.exp(x)})
    problem = problem_of(
        table, "TransformedTargetRegressor", params={"func": "log"}, param_grid="auto"
    )
    assert list(problem.spec.param_grid) == ["regressor__alpha"]
    predicted = pipeline_of(problem, {"regressor__alpha": 0.001}).predict(table.frame)
    np.testing.assert_allclose(predicted, np.exp(x), rtol=1e-3)


def test_score_functions_suit_the_task_and_are_seeded():
    steps = [{"name": "pick", "estimator": "SelectKBest"}]
    grid = {"pick__score_func": ["mutual_info_regression"]}
    problem = problem_of("diabetes", "Ridge", steps=steps, param_grid=grid, seed=4)
    assert problem.search_data.estimator["pick"].score_func.__name__ == "f_regression"
    built = problem.space.build(problem.space.candidates()[0])
    assert built["pick__score_func"].keywords == {"random_state": 4}
    with pytest.raises(Invalid, match="Use f_regression"):
        problem_of("diabetes", "Ridge", steps=steps, param_grid={"pick__score_func": ["chi2"]})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_lists_become_tuples_where_those_are_wanted():
    problem = problem_of(
        estimator="MLPClassifier",
        params={"max_iter": 2},
        steps=[{"name": "range", "estimator": "MinMaxScaler", "params": {"feature_range": [0, 1]}}],
        param_grid={"hidden_layer_sizes": [[8], [8, 4]]},
    )
    fitted = [pipeline_of(problem, params) for params in problem.space.candidates()]
    assert [pipeline["model"].n_layers_ for pipeline in fitted] == [3, 4]
