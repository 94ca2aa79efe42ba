import numpy as np
import pytest
from sklearn import metrics
from sklearn.svm import SVC

from foldwise.catalogue.scorers import make_scorers, metric_names
from foldwise.errors import Invalid
from tests.made_tables import numeric_table, pipeline_of, problem_of, stock_search

LOO = {"kind": "leave_one_out"}
THREE = numeric_table(labels="xyz")
AMOUNTS = numeric_table(labels=None)
RARE = numeric_table(43, ["a"] * 20 + ["b"] * 20 + ["c"] * 3)


def scores(problem):
    pipeline, rows = pipeline_of(problem), problem.train
    return {
        name: scorer(pipeline, rows.X, rows.y)
        for name, scorer in problem.search_data.scorers.items()
    }


def suited(classes, positive=None):
    for name in metric_names("classification"):
        try:
            yield from make_scorers([name], "classification", classes, positive)
        except Invalid:
            continue


@pytest.mark.parametrize(
    "labels", [("bad", "good", "good"), ("no", "no", "yes"), (1, 2, 2)], ids=str
)
def test_every_binary_metric_treats_the_rarer_class_as_one(labels):
    rare = min(labels, key=labels.count)
    names = list(suited(sorted(set(labels)), rare))
    named = problem_of(numeric_table(labels=labels), "GaussianNB", scoring=names, holdout=None)
    flags = numeric_table(labels=[int(label == rare) for label in labels])
    plain = problem_of(flags, "GaussianNB", holdout=None)
    pipeline = pipeline_of(plain)
    expected = {
        name: metrics.get_scorer(name)(pipeline, plain.train.X, plain.train.y) for name in names
    }
    assert named.spec.positive_label == rare
    assert scores(named) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("labels", "given", "positive"),
    [((0, 1, 1), None, 1), ((False, True, True), None, True), ((0, 1), "0", 0), ("ab", "A", "a")],
)
def test_positive_label(labels, given, positive):
    resolved = problem_of(
        numeric_table(labels=list(labels)), positive_label=given
    ).spec.positive_label
    assert repr(resolved) == repr(positive)


def test_every_accepted_metric_gives_a_number():
    three = problem_of(THREE, "GaussianNB", scoring=list(suited(list("xyz"))))
    counts = problem_of("diabetes", "GammaRegressor", scoring=list(metric_names("regression")))
    assert np.isfinite([*scores(three).values(), *scores(counts).values()]).all()


@pytest.mark.parametrize(
    "name", ["neg_log_loss", "neg_brier_score", "top_k_accuracy", "roc_auc_ovo"]
)
def test_a_test_fold_that_lacks_a_class_is_scored_against_all(name):
    problem = problem_of(RARE, "LogisticRegression", scoring=name, holdout=None)
    assert min(len(set(problem.train.y[split.test])) for split in problem.splits) == 2
    assert np.isfinite(stock_search(problem).best_score_)


def test_leave_one_out_regression_defaults_to_squared_error():
    assert problem_of(AMOUNTS, "Ridge", cv=LOO).spec.scoring == "neg_mean_squared_error"
    assert problem_of(AMOUNTS, "Ridge").spec.scoring == "r2"


def test_f1_on_single_rows_is_flagged():
    [warning] = problem_of(numeric_table(), cv=LOO, scoring=["accuracy", "f1"]).warnings
    assert warning.code == "single_row_metric"


@pytest.mark.parametrize(
    ("table", "estimator", "fields", "said"),
    [
        (AMOUNTS, "Ridge", {"scoring": "r2", "cv": LOO}, "Use neg_mean_squared_error"),
        (AMOUNTS, "Ridge", {"scoring": "accuracy"}, "does not suit regression"),
        (AMOUNTS, "Ridge", {"scoring": "mean_squared_error"}, "Use neg_mean_squared_error"),
        (AMOUNTS, "Ridge", {"scoring": "neg_mean_squared_log_error"}, "goes down to -"),
        (THREE, "SVC", {"scoring": "roc_auc"}, "Use roc_auc_ovr"),
        (THREE, "SVC", {"scoring": ["accuracy", "f1"]}, "Use f1_macro"),
        (THREE, "SVC", {"scoring": "neg_log_loss"}, "CalibratedClassifierCV"),
        (THREE, "SVC", {"scoring": "r2"}, "does not suit classification"),
        (THREE, "SVC", {"scoring": "acuracy"}, "Did you mean 'accuracy'"),
        (THREE, "SVC", {"scoring": []}, "at least one"),
        (THREE, "SVC", {"positive_label": "x"}, "needs two classes"),
        (
            numeric_table(),
            "SVC",
            {"scoring": "positive_likelihood_ratio", "positive_label": "no"},
            "always takes",
        ),
        (numeric_table(), "SVC", {"positive_label": "maybe"}, "not a class"),
        (numeric_table(), "SVC", {"scoring": "roc_auc", "cv": LOO}, "2 classes in every test"),
        (RARE, "GaussianNB", {"scoring": "roc_auc_ovr"}, "3 classes in every test"),
        (
            numeric_table(41, ["a"] * 20 + ["b"] * 20 + ["c"]),
            "GaussianNB",
            {"scoring": "neg_log_loss"},
            "no rows of 'c'",
        ),
    ],
)
def test_refuses(table, estimator, fields, said):
    with pytest.raises(Invalid, match=said):
        problem_of(table, estimator, **fields)


def test_checks_a_stored_model_and_weights():
    with pytest.raises(Invalid, match="needs probabilities"):
        make_scorers(["neg_log_loss"], "classification", [0, 1], 1, estimator=SVC())
    with pytest.raises(Invalid, match="cannot weight rows"):
        make_scorers(["neg_max_error"], "regression", None, None, weighted=True)
