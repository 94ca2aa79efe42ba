import numpy as np
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor

from foldwise.catalogue.scorers import metric_names
from foldwise.diagnostics.dummy import baseline
from foldwise.engine.sweeps.forest import Forest
from foldwise.engine.sweeps.neighbours import Neighbours
from foldwise.search.refit import refit
from tests.made_tables import numeric_table, pipeline_of, problem_of, table_of
from tests.oracle import counting

WEIGHTS = np.random.default_rng(0).uniform(0.5, 3, 150)
pytestmark = pytest.mark.filterwarnings("ignore")


def problem_for(labels, scoring, **fields):
    table = numeric_table(150, labels, w=WEIGHTS)
    estimator = "Ridge" if labels is None else "LogisticRegression"
    return problem_of(table, estimator, scoring=scoring, features=["a", "b"], **fields)


def stock_score(scorer, model, rows, at=slice(None)):
    weights = {} if rows.sample_weight is None else {"sample_weight": rows.sample_weight[at]}
    return scorer(model, rows.X.iloc[at], rows.y[at], **weights)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    ("labels", "scoring"),
    [
        (("a", "b", "b"), ["f1", "roc_auc", "average_precision", "matthews_corrcoef"]),
        ((False, True, True), ["neg_log_loss", "accuracy", "neg_brier_score"]),
        ((3, 5, 5, 9), ["roc_auc_ovr", "f1_macro", "top_k_accuracy"]),
        (None, ["r2", "neg_median_absolute_error", "explained_variance"]),
    ],
)
def test_hold_out_scores_are_the_stock_scorers(labels, scoring, weight):
    problem = problem_for(labels, scoring, sample_weight=weight)
    result = refit(problem, {})
    for name, scorer in problem.search_data.scorers.items():
        expected = stock_score(scorer, result.pipeline, problem.holdout)
        assert result.holdout_scores[name] == pytest.approx(expected, abs=1e-12)
    bounds = result.holdout_interval
    assert bounds.low < result.holdout_scores[scoring[0]] < bounds.high


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_every_metric_has_a_baseline_and_an_interval_around_its_score(task):
    skipped = ("top_k_accuracy", "neg_max_error")
    frame = numeric_table(150, None if task == "regression" else (0, 1)).frame
    table = table_of(frame.assign(target=frame.target + 20))
    estimator = "Ridge" if task == "regression" else "LogisticRegression"
    for name in sorted(set(metric_names(task)) - set(skipped)):
        problem = problem_of(
            table, estimator, scoring=name, cv=2, preprocessing="none", holdout={"size": 0.5}
        )
        result = refit(problem, {})
        bounds = result.holdout_interval
        assert bounds and bounds.low < result.holdout_scores[name] < bounds.high, name
        assert baseline(problem).cv_score is not None or "likelihood" in name, name


def test_refit_on_all_scores_first_and_then_learns_the_hold_out():
    kept, everything = (
        refit(problem_of(refit_on=on), {"n_neighbors": 1}) for on in ("train", "all")
    )
    assert everything.holdout_scores == kept.holdout_scores
    assert (kept.pipeline[-1].n_samples_fit_, everything.pipeline[-1].n_samples_fit_) == (120, 150)


def test_without_a_hold_out_there_is_a_model_and_its_warnings():
    problem = problem_of("iris", "LogisticRegression", holdout=None)
    result = refit(problem, {"max_iter": 1})
    assert (
        result.holdout_scores is result.holdout_interval is baseline(problem).holdout_score is None
    )
    assert result.warnings[0].startswith("ConvergenceWarning")
    expected = pipeline_of(problem, {"max_iter": 1})[-1].coef_
    np.testing.assert_array_equal(result.pipeline[-1].coef_, expected)


@pytest.mark.parametrize(
    ("labels", "scoring", "fields"),
    [
        (("a", "b", "c"), "accuracy", {"cv": {"kind": "leave_one_out"}}),
        (("a", "b", "b"), "neg_log_loss", {"sample_weight": "w"}),
        (("a", "b", "b"), "average_precision", {}),
        (("a", "b", "b", "c"), "f1_macro", {"order_by": "w"}),
        (None, "r2", {"sample_weight": "w", "cv": {"kind": "shuffle_split"}}),
        (None, "neg_mean_absolute_error", {"sample_weight": "w"}),
    ],
)
def test_the_baseline_is_scikit_learns_dummy(labels, scoring, fields):
    problem = problem_for(labels, scoring, **fields)
    train, scorer = problem.train, problem.search_data.scorers[scoring]

    def dummy(at):
        weights = None if train.sample_weight is None else train.sample_weight[at]
        kind = DummyRegressor if labels is None else DummyClassifier
        return kind().fit(train.X.iloc[at], train.y[at], weights)

    scores = [stock_score(scorer, dummy(s.train), train, s.test) for s in problem.splits]
    held = stock_score(scorer, dummy(slice(None)), problem.holdout)
    assert baseline(problem) == pytest.approx((np.mean(scores), held))


@pytest.mark.parametrize("engine", ["shared", "sklearn"])
@pytest.mark.parametrize(
    ("estimator", "sweep", "method"),
    [
        ("RandomForestClassifier", Forest, "refit"),
        ("KNeighborsClassifier", Neighbours, "predictor"),
    ],
)
def test_the_stock_engine_refits_and_scores_with_no_fast_path(estimator, sweep, method, engine):
    with counting(sweep, method) as calls:
        refit(problem_of("iris", estimator, engine=engine), {})
    assert len(calls) == (engine == "shared")
