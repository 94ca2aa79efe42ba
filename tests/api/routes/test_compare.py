"""Two models on the same rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import sem
from sklearn.metrics import roc_auc_score

from foldwise.tables.rows import to_rows
from tests.server import ok, problem
from tests.serving.deployed import Deployed, codes, deployed
from tests.serving.fitting import customers

FRESH = customers(600, seed=3).dropna(subset="age")  # or some rows would equal training rows


def compare(first, second, frame, **query):
    sent = {"content": frame.to_csv(index=False), "params": {"with": second.id, **query}}
    return ok(first.post("compare", **sent))


def width(reply):
    return reply["interval"]["high"] - reply["interval"]["low"]


def test_the_interval_is_paired_and_names_the_better_model(server):
    good, poor = deployed(server), Deployed(server, features=["member", "visits"])
    reply = compare(poor, good, FRESH.sort_values("churn"), scoring="accuracy")
    a, b = (1.0 * (each.pipeline.predict(FRESH) == FRESH.churn) for each in (poor, good))
    assert reply["scores"] == pytest.approx([a.mean(), b.mean()])
    assert reply["difference"] == pytest.approx((a - b).mean())
    assert width(reply) == pytest.approx(4 * sem(a - b), rel=0.35)
    assert (reply["better"], reply["warnings"]) == (good.id, [])

    body = {"rows": to_rows(FRESH), "scoring": "roc_auc"}
    same = ok(good.post("compare", json=body, params={"with": good.id}))
    auc = roc_auc_score(FRESH.churn, good.pipeline.predict_proba(FRESH)[:, 1])
    assert (same["scores"], width(same), same["better"]) == (pytest.approx([auc] * 2), 0, None)
    # The other model's two columns take so few values that any row would match one of its own.
    [seen] = compare(poor, good, customers())["warnings"]
    assert seen["code"] == "training_rows" and good.id in seen["message"]
    lists = {"json": {"rows": [[True, 1, "no"]]}, "params": {"with": good.id}}
    assert "objects" in problem(poor.post("compare", **lists), 422)
    tier = {"json": body, "params": {"with": deployed(server, "tier", "LogisticRegression").id}}
    assert "one target" in problem(good.post("compare", **tier), 422)


@pytest.mark.parametrize(("role", "kind"), [("groups", "group"), ("order_by", "time_block")])
def test_the_interval_follows_groups_and_time(server, role, kind):
    def visits(seed):
        days = customers(40, seed)[["age", "visits", "spend"]]
        days["day"] = pd.date_range("2024-01-01", periods=40).strftime("%d/%m/%Y")
        frame = pd.concat([days] * 16).sample(frac=1, random_state=0)
        return frame.assign(spend=frame.spend + np.random.default_rng(seed).normal(0, 0.01, 640))

    spec = {"dataset": server.upload(visits(0))["id"], role: "day"}
    pair = [Deployed(server, "spend", "Ridge", features=[x], **spec) for x in ("age", "visits")]
    following, blind = compare(*pair, visits(1)), compare(*pair, visits(1).drop(columns="day"))
    assert (following["interval"]["method"], codes(following)) == (f"paired_{kind}_jackknife", [])
    assert codes(blind) == ["split_column_missing"]
    assert width(following) > 2 * width(blind)
