"""Metrics with arguments, and estimator defaults that follow the job."""

import pickle

import numpy as np
import pytest
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import cross_val_score

from foldwise.catalogue.metric_functions import _METHODS
from foldwise.catalogue.parameters import settable
from foldwise.catalogue.registry import ENTRIES
from foldwise.diagnostics.findings import findings
from foldwise.errors import Invalid
from foldwise.schemas.jobs import Job
from foldwise.search.refit import refit
from tests.finished import finish, job_of, trials_of
from tests.made_tables import numeric_table, pipeline_of, problem_of, stock_search, table_of
from tests.server import ok

CHURN = numeric_table(400, ("churned", *["stayed"] * 5))
AMOUNTS = table_of(numeric_table(150, None).frame.assign(target=lambda f: f.target + 20))
F2 = {"name": "f2", "metric": "fbeta_score", "params": {"beta": 2}}
COST = {"metric": "cost", "params": {"false_positive": 1, "false_negative": 12}}
ARGUMENTS = {
    "fbeta_score": {"beta": 2},
    "top_k_accuracy_score": {"k": 1},
    "cost": COST["params"],
    "mean_pinball_loss": {"alpha": 0.9},
    "d2_tweedie_score": {"power": 1.5},
}


def stock_scores(problem, scorer, estimator=None):
    estimator = problem.search_data.estimator if estimator is None else estimator
    cv = [(split.train, split.test) for split in problem.splits]
    return cross_val_score(estimator, problem.train.X, problem.train.y, cv=cv, scoring=scorer)


@pytest.mark.parametrize("task", _METHODS)
def test_every_function_scores_as_its_scorer_does_in_scikit_learn(task):
    table, model = (AMOUNTS, "Ridge") if task == "regression" else (CHURN, "LogisticRegression")
    scoring = [{"metric": name, "params": ARGUMENTS.get(name, {})} for name in _METHODS[task]]
    problem = problem_of(table, model, scoring=scoring, cv=2)
    [trial], job = finish(problem)
    fitted, held = pipeline_of(problem), problem.holdout
    for at, (name, scorer) in enumerate(problem.search_data.scorers.items()):
        assert [cell.test[at] for cell in trial.cells] == pytest.approx(
            stock_scores(problem, scorer)
        )
        assert job.holdout_scores[name] == pytest.approx(scorer(fitted, held.X, held.y))
        assert (job.holdout_scores[name] < 0) == name.startswith("neg_"), name


def test_cost_is_minus_the_mean_cost_and_its_baseline_is_the_cheaper_constant():
    problem = problem_of(CHURN, "LogisticRegression", scoring=[COST, F2])
    _, job = finish(problem)
    actual, said = problem.holdout.y, pipeline_of(problem).predict(problem.holdout.X)
    [[_, missed], [false_alarms, _]] = metrics.confusion_matrix(actual, said)
    assert job.holdout_scores == pytest.approx(
        {
            "neg_cost": -(12 * missed + false_alarms) / len(actual),
            "f2": metrics.fbeta_score(actual, said, beta=2, pos_label="churned"),
        }
    )
    assert job.holdout_baseline_score == pytest.approx(-np.mean(actual == "stayed"))
    assert job.holdout_interval.low < job.holdout_score < job.holdout_interval.high < 0


@pytest.mark.parametrize(
    ("estimator", "params"),
    [
        ("HistGradientBoostingRegressor", {"loss": "quantile", "quantile": 0.9, "max_iter": 9}),
        ("GradientBoostingRegressor", {"loss": "quantile", "n_estimators": 9}),
        ("LGBMRegressor", {"objective": "quantile", "alpha": 0.9, "n_estimators": 9}),
        ("XGBRegressor", {"objective": "reg:quantileerror", "quantile_alpha": 0.9, "max_depth": 1}),
    ],
)
def test_a_quantile_model_is_judged_by_its_pinball_loss(estimator, params):
    problem = problem_of(AMOUNTS, estimator, params=params, cv=2)
    [trial], job = finish(problem)
    scorer = metrics.make_scorer(metrics.mean_pinball_loss, alpha=0.9, greater_is_better=False)
    assert problem.spec.metrics == ["neg_mean_pinball_loss"]
    assert trial.scores() == pytest.approx(stock_scores(problem, scorer))
    dummy = DummyRegressor(strategy="quantile", quantile=0.9)
    assert job.baseline_score == pytest.approx(stock_scores(problem, scorer, dummy).mean())
    in_grid = problem_of(AMOUNTS, estimator, param_grid={k: [v] for k, v in params.items()})
    assert in_grid.spec.scoring == problem.spec.scoring


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"scoring": {"metric": "os.system"}}, "not a metric function"),
        ({"scoring": {"metric": "r2_score"}}, "does not suit"),
        ({"scoring": {"metric": "fbeta_score"}}, "needs beta"),
        ({"scoring": F2 | {"params": {"beta": "two"}}}, "'beta' parameter"),
        ({"scoring": F2 | {"params": {"beta": 2, "averge": "macro"}}}, "'average'"),
        ({"scoring": F2 | {"params": {"beta": 2, "average": None}}}, "one number"),
        ({"scoring": F2 | {"params": {"beta": 2, "pos_label": "gone"}}}, "not a class"),
        ({"scoring": F2 | {"name": 'f"]'}}, "cannot name"),
        ({"scoring": [F2, F2]}, "only once"),
        ({"scoring": "cost"}, "needs arguments"),
        ({"scoring": COST | {"params": {"false_positive": -1, "false_negative": 1}}}, "0 or more"),
        ({"table": "iris", "scoring": COST}, "two classes"),
        ({"table": "iris", "scoring": F2}, "average"),
        ({"estimator": "XGBClassifier", "params": {"early_stopping_rounds": 9}}, '"range"'),
        ({"estimator": "XGBClassifier", "params": {"objective": "multi:softprob"}}, "Leave it"),
        ({"estimator": "RidgeClassifier", "param_grid": {"alpha": [[1, 2, 3]]}}, "each value"),
        ({"table": AMOUNTS, "estimator": "Ridge", "params": {"alpha": [1, 2]}}, "each value"),
        (
            {
                "table": numeric_table(60, None),
                "estimator": "XGBRegressor",
                "params": {"objective": "reg:tweedie"},
            },
            "goes down to",
        ),
        (
            {
                "table": AMOUNTS,
                "estimator": "GradientBoostingRegressor",
                "params": {"loss": "quantile"},
                "param_grid": {"alpha": [0.1, 0.9]},
            },
            "different quantiles",
        ),
    ],
)
def test_a_bad_metric_or_objective_is_refused_with_the_fix(fields, said):
    with pytest.raises(Invalid, match=said):
        problem_of(**{"table": CHURN, "estimator": "LogisticRegression"} | fields)


@pytest.mark.parametrize("estimator", ["LGBMClassifier", "XGBClassifier"])
def test_scale_pos_weight_follows_the_positive_label(estimator):
    def recall(weight, **fields):
        params = {"scale_pos_weight": weight, "n_estimators": 15, "max_depth": 2}
        problem = problem_of(CHURN, estimator, params=params, scoring="recall", cv=2, **fields)
        return finish(problem)[1].best_score

    assert recall(8) > recall(1) + 0.15
    assert recall(8, estimator_defaults="library") < recall(1)


def test_lightgbms_subsample_takes_effect_or_is_not_shown_as_tuned():
    grid = {"subsample": [0.3, 0.6, 1.0], "n_estimators": [3, 6]}
    for defaults, inert in ((None, False), ("library", True)):
        fields = {"params": {"min_child_samples": 3}, "estimator_defaults": defaults}
        problem = problem_of(AMOUNTS, "LGBMRegressor", param_grid=grid, **fields)
        trials, job = finish(problem)
        assert len({trial.mean() for trial in trials}) == (2 if inert else 6)
        said = [each.message for each in findings(problem, trials, job) if each.code == "no_effect"]
        assert [text.startswith("Changing subsample changed") for text in said] == [True] * inert


@pytest.mark.parametrize("scoring", ["f1", COST, ["roc_auc", F2]])
def test_a_threshold_is_tuned_for_the_jobs_metric_and_stored_as_stock_objects(scoring):
    problem = problem_of(CHURN, "TunedThresholdClassifierCV", scoring=scoring)
    plain = pipeline_of(problem)
    assert repr(plain[-1].scoring) == repr([*problem.search_data.scorers.values()][-1])
    stored = pickle.dumps(refit(problem, {}).pipeline)
    assert b"foldwise" not in stored
    X = problem.holdout.X
    assert (pickle.loads(stored).predict(X) == plain.predict(X)).all()


def test_a_stored_spec_without_the_field_keeps_the_librarys_defaults():
    problem = problem_of(CHURN, "TunedThresholdClassifierCV", scoring="f1")
    stored = job_of(problem).model_dump()
    assert stored["spec"].pop("estimator_defaults") == "job"
    old = problem_of(CHURN, **Job.model_validate(stored).spec.model_dump())
    assert old.search_data.estimator[-1].scoring == "balanced_accuracy"


def test_a_job_reuses_only_its_own_metric_and_its_model_scores_by_it(server):
    dataset = server.upload(CHURN.frame)["id"]
    fields = {"dataset": dataset, "estimator": "LogisticRegression", "param_grid": {"C": [1]}}
    job, again = (server.tune(**fields, scoring=[F2, COST]) for _ in range(2))
    other = server.tune(**fields, scoring=[F2 | {"params": {"beta": 0.5}}, COST])
    assert again["progress"]["reused"] == 3 and other["progress"]["reused"] == 0
    assert other["best_score"] != job["best_score"]

    def post(verb, **body):
        path = f"/models/{job['model_id']}/{verb}"
        return ok(server.http.post(path, json={"dataset": dataset} | body))

    said = post("predict")["predictions"]
    f2 = metrics.fbeta_score(CHURN.frame.target, said, beta=2, pos_label="churned")
    for scoring in (None, "f2", F2, [F2 | {"params": {"beta": 2, "pos_label": "churned"}}]):
        assert post("score", scoring=scoring)["scores"]["f2"] == pytest.approx(f2)


@pytest.mark.parametrize("estimator", ["LGBMRegressor", "XGBRegressor"])
def test_every_objective_scores_as_in_grid_search(estimator):
    objectives = settable(ENTRIES[estimator].cls)["objective"].choices
    grid = {"objective": objectives, "n_estimators": [2, 4]}
    params = {"quantile_alpha": 0.7} if estimator.startswith("XGB") else {"alpha": 0.7}
    problem = problem_of(AMOUNTS, estimator, params=params, param_grid=grid, cv=2)
    stock = stock_search(problem).cv_results_["mean_test_r2"]
    assert [trial.mean() for trial in trials_of(problem)] == pytest.approx(stock, abs=1e-9)
