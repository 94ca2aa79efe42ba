"""Jobs whose defaults have changed since release 0.1.0, and the way that its own were frozen.

With a 0.1.0 server running on a new database: python -m tests.formats.defaults URL DATABASE
"""

import sys

import httpx2
import numpy as np
import pandas as pd

from tests.formats.frozen import HERE, freeze
from tests.server import ok

NAME = "defaults_0001"
LOGISTIC = {"estimator": {"estimator": "LogisticRegression"}, "cv": 2}
AMOUNT = {"target": "amount", "features": ["size", "shop"]}
JOBS = {
    "gaps, zones and text": {"features": ["size", "at", "note"], "scoring": "neg_log_loss"},
    "target encoding by group": {"features": ["size", "item"], "groups": "buyer"},
    "calibration by group": {
        "estimator": "CalibratedClassifierCV",
        "params": LOGISTIC,
        "groups": "buyer",
        "scoring": "neg_log_loss",
    },
    "threshold": {
        "estimator": "TunedThresholdClassifierCV",
        "params": LOGISTIC | {"thresholds": 9},
        "scoring": "precision",
    },
    "xgboost": {"estimator": "XGBClassifier", "params": {"n_estimators": 3, "scale_pos_weight": 4}},
    "lightgbm": AMOUNT
    | {"estimator": "LGBMRegressor", "params": {"n_estimators": 3, "subsample": 0.5}},
    "tied times": AMOUNT | {"estimator": "Ridge", "order_by": "day"},
    "quantile": AMOUNT
    | {
        "estimator": "HistGradientBoostingRegressor",
        "params": {"max_iter": 3, "loss": "quantile", "quantile": 0.8},
    },
}


def table():
    """As CSV. A third of its rows are copies."""
    rng, rows = np.random.default_rng(0), 140
    size, shop = rng.normal(10, 3, rows).round(2), rng.choice(["north", "süd", None], rows)
    amount = (size + 3 * (shop == "north") + rng.normal(0, 2, rows)).round(2)
    columns = {
        "size": np.where(rng.random(rows) < 0.1, np.nan, size),
        "shop": shop,
        "item": [f"i{n}" for n in rng.integers(0, 70, rows)],
        "at": [f"2024-01-{n % 28 + 1:02}T{n % 24:02}:30+09:00" for n in range(rows)],
        "note": [" ".join(rng.choice(["late", "a", "box", "快递", "ok"], 7)) for _ in range(rows)],
        "buyer": rng.integers(0, 20, rows),
        "day": rng.integers(0, 9, rows),
        "amount": amount,
        "outcome": np.where(amount > 12.5, "churn", "stay"),
    }
    frame = pd.DataFrame(columns)
    return pd.concat([frame, frame[::2]]).to_csv(index=False)


def submit(http, dataset, name):
    """One of the jobs. Its name is its idempotency key, so doing this again is a retry."""
    usual = {"dataset": dataset, "target": "outcome", "estimator": "LogisticRegression"}
    spec = usual | {"features": ["size", "shop"], "cv": 2} | JOBS[name]
    return ok(http.post("/jobs?wait=200", json=spec, headers={"Idempotency-Key": name}), 202)


def refit(http, job):
    asked = {"json": {"candidate": 0}, "headers": {"Idempotency-Key": "refit"}}
    return ok(http.post(f"/jobs/{job['id']}/models?wait=200", **asked), 202)


def main(url, database):
    with httpx2.Client(base_url=url, timeout=300, trust_env=False) as http:
        dataset = ok(http.post("/datasets", content=table()), 201)["id"]
        jobs = [submit(http, dataset, name) for name in JOBS]
        refit(http, jobs[0])
        for job in jobs[:3]:
            ok(http.put("/aliases/live", json={"model_id": job["model_id"]}))
        ok(http.post("/aliases/live/rollback"))
    freeze(database, HERE / f"{NAME}.db.gz")


if __name__ == "__main__":
    main(*sys.argv[1:])
