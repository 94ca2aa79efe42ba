import numpy as np
import pytest
from sklearn import metrics

from foldwise.catalogue.scorers import make_scorers, metric_names
from foldwise.tables.rows import to_rows
from tests.server import ok, problem
from tests.serving.deployed import FEATURES, NEW, Deployed, codes, deployed
from tests.serving.fitting import customers

ROWS = to_rows(NEW)


def score(model, rows=ROWS, **fields):
    return ok(model.post("score", json={"rows": rows, **fields}))


@pytest.mark.parametrize(
    ("target", "estimator"),
    [
        ("churn", "LogisticRegression"),
        ("tier", "LogisticRegression"),
        ("churn", "SVC"),
        ("spend", "RandomForestRegressor"),
    ],
)
def test_every_suitable_metric_is_scikit_learns(server, target, estimator):
    model = deployed(server, target, estimator)
    about = ok(server.http.get(model.url))
    facts = about["task"], about["classes"], about["spec"]["positive_label"]
    expected = {}
    for name in metric_names(about["task"]):
        if (reply := model.post("score", json={"rows": ROWS, "scoring": name})).status_code != 422:
            scorer = make_scorers([name], *facts)[name]
            expected[name] = scorer(model.pipeline, FEATURES, NEW[target])
            assert ok(reply)["score"] == pytest.approx(expected[name], abs=1e-9), name
    assert len(expected) > 10
    assert score(model, scoring=list(expected))["scores"] == pytest.approx(expected, abs=1e-9)


def test_a_classifier_gets_a_confusion_matrix_and_figures_for_each_class(server):
    model = deployed(server, "tier", "LogisticRegression")
    reply, predicted = score(model), model.pipeline.predict(FEATURES)
    assert (reply["rows"], reply["warnings"]) == (len(NEW), [])
    assert reply["score"] == reply["scores"]["accuracy"] == np.mean(predicted == NEW.tier)
    counts = metrics.confusion_matrix(NEW.tier, predicted).tolist()
    assert reply["confusion_matrix"] == {"labels": [0, 1, 2], "counts": counts}
    got = [[c[key] for c in reply["per_class"]] for key in ("precision", "recall", "f1", "support")]
    np.testing.assert_allclose(got, metrics.precision_recall_fscore_support(NEW.tier, predicted))
    assert ok(model.post("score", content=NEW.to_csv(index=False))) == reply
    assert ok(model.post("score", json={"dataset": server.upload(NEW)["id"]})) == reply


def test_a_regressor_gets_residual_figures(server):
    model = deployed(server, "spend", "Ridge")
    errors = NEW.spend - model.pipeline.predict(FEATURES)
    reply = ok(model.post("score?scoring=neg_mean_absolute_error,r2", content=NEW.to_csv()))
    assert list(reply["scores"]) == ["neg_mean_absolute_error", "r2"]
    got = [reply["residuals"][key] for key in ("mean", "median", "max", "mean_absolute")]
    assert got == pytest.approx([errors.mean(), errors.median(), errors.max(), -reply["score"]])


@pytest.mark.parametrize(("refit_on", "trained"), [("train", 120), ("all", 150)])
def test_it_says_when_rows_were_trained_on(server, refit_on, trained):
    model = Deployed(server, refit_on=refit_on)
    reply = ok(model.post("score", json={"dataset": model.job["spec"]["dataset"]}))
    assert codes(reply) == ["training_rows"]
    assert reply["warnings"][0]["message"].startswith(f"{trained} of these 150 rows")


def test_rows_with_no_target_or_a_new_one_are_told_of(server):
    rows = [ROWS[0] | {"churn": None}, ROWS[1] | {"churn": "maybe"}, *ROWS[2:]]
    reply = score(deployed(server), rows, scoring=["accuracy", "neg_log_loss"])
    assert codes(reply) == ["rows_dropped", "unseen_label", "undefined_score"]
    assert (reply["rows"], reply["scores"]["neg_log_loss"]) == (len(ROWS) - 1, None)
    assert reply["confusion_matrix"]["labels"] == ["no", "yes", "maybe"]


def test_a_score_that_one_row_cannot_give_is_null(server):
    reply = score(deployed(server, "spend", "Ridge"), ROWS[:1])
    assert (reply["score"], codes(reply)) == (None, ["undefined_score"])


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"rows": to_rows(FEATURES)}, "'churn'"),
        ({"rows": []}, "No row"),
        ({"rows": ROWS, "scoring": "r2"}, "does not suit"),
        ({"rows": ROWS, "scoring": []}, "at least one"),
        ({"rows": [ROWS[0] | {"churn": n} for n in range(200)]}, "not the model's"),
    ],
)
def test_what_cannot_be_scored_is_refused(server, body, said):
    assert said in problem(deployed(server).post("score", json=body), 422)


def test_the_jobs_weights_weight_the_scores(server):
    def weighted(frame):
        weights = np.random.default_rng(0).exponential(size=len(frame))
        return frame.drop(columns=["churn", "tier"]).assign(w=weights)

    dataset, new = server.upload(weighted(customers()))["id"], weighted(NEW)
    model = Deployed(server, "spend", "Ridge", dataset=dataset, sample_weight="w")
    predicted = model.pipeline.predict(FEATURES)
    reply = score(model, to_rows(new), scoring=["r2", "neg_max_error"])
    assert list(reply["scores"].values()) == pytest.approx(
        [
            metrics.r2_score(new.spend, predicted, sample_weight=new.w),
            -metrics.max_error(new.spend, predicted),
        ]
    )
    assert reply["warnings"] == []
    as_file = ok(model.post("score", content=new.rename(columns={"w": "W"}).to_csv(index=False)))
    assert as_file["score"] == pytest.approx(reply["score"])

    plain = score(model, to_rows(new.drop(columns="w")))
    assert plain["score"] == pytest.approx(metrics.r2_score(new.spend, predicted))
    assert codes(plain) == ["unweighted"]
    for bad in (-1, None, "heavy"):
        assert "'w'" in problem(model.post("score", json={"rows": to_rows(new.assign(w=bad))}), 422)
