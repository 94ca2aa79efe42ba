"""Freezes the present storage format: `python -m tests.formats.make`, once for each format.

It leaves a database with one of everything, and what the server said of each, beside this file.
To try it, give another folder as its argument.
"""

import json
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from alembic.script import ScriptDirectory

from foldwise.store.migrate import alembic_config
from tests.formats.frozen import HERE, freeze
from tests.jobs.slow import PATIENT, brought_along, wait_for_cells
from tests.server import COMMAND, Server, environment, ok

BOOSTING = {
    "estimator": "HistGradientBoostingClassifier",
    "params": {"max_iter": 5, "min_samples_leaf": 3, "monotonic_cst": {"size": 1}},
    "param_grid": {},
}
AUTOMATIC = {"estimator": "auto", "param_grid": {}, "families": ["linear", "neighbours"]}
# Candidates that differ in `alpha` share no fit, so their cells are stored one after another.
SLOW = PATIENT | {"param_grid": {"alpha": [0.001, 0.01, 0.1, 1], "max_iter": [1000]}}


def orders(rows=90):
    rng = np.random.default_rng(0)
    size, shop = rng.normal(10, 3, rows).round(2), rng.choice(["north", "süd", "007"], rows)
    return pd.DataFrame(
        {
            "size": np.where(rng.random(rows) < 0.1, np.nan, size),
            "shop": shop,
            "gift": rng.random(rows) < 0.3,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, rows), "D"),
            "returned": np.where(size + 3 * (shop == "north") > 11, "yes", "no"),
        }
    )


def fill(server):
    """Store one of everything, and return the replies that must never change."""
    dataset = server.upload(orders(), name="orders.csv")["id"]
    on_orders = {"dataset": dataset, "target": "returned"}
    tree = {"estimator": "DecisionTreeClassifier", "param_grid": {"max_depth": [1, 2, None]}}
    specs = [
        on_orders | tree | {"scoring": ["f1", "roc_auc"], "name": "first", "tags": {"team": "ß"}},
        on_orders | tree | {"order_by": "day"},
        on_orders | tree | {"search": {"kind": "race"}, "cv": 5},
        on_orders | BOOSTING,
        brought_along(server),
        on_orders | AUTOMATIC,
    ]
    jobs = [server.tune(**spec) for spec in specs]
    at_threshold = ok(
        server.http.post(f"/jobs/{jobs[3]['id']}/models", json={"threshold": 0.3}), 202
    )
    for job in server.finish(at_threshold["id"]), jobs[0]:
        ok(server.http.put("/aliases/returns", json={"model_id": job["model_id"]}))
    ok(server.http.post("/aliases/returns/rollback"))
    paths = [f"/datasets/{dataset}", f"/datasets/{dataset}/rows", "/aliases/returns"]
    paths += [f"/jobs/{job['id']}{part}" for job in jobs for part in ("", "/results")]
    paths += [f"/jobs/{jobs[0]['id']}/predictions"]
    asked = {"dataset": dataset, "probabilities": True}
    return {
        "replies": {path: ok(server.http.get(path)) for path in paths},
        "asked": asked,
        "predicted": ok(server.http.post("/models/returns/predict", json=asked)),
        "unfinished": wait_for_cells(server, server.submit(**on_orders | SLOW)["id"], 1)["id"],
    }


def main(destination=HERE):
    name = ScriptDirectory.from_config(alembic_config()).get_current_head()
    if (replies := Path(destination, f"{name}.json")).exists():
        raise SystemExit(f"Format {name} is frozen already.")
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder, workers=1).start()
        try:
            expected = fill(server)
        finally:
            server.kill()
        path = server.settings["db"]
        create = [COMMAND, "keys", "create", "frozen"]
        expected["key"] = subprocess.check_output(
            create, env=environment(db=path), text=True
        ).strip()
        with closing(sqlite3.connect(path)) as connection:
            [(done,)] = connection.execute("SELECT done FROM jobs WHERE status = 'running'")
        assert 0 < done < 12, "The last job was to be stopped midway."
        freeze(path, replies.with_suffix(".db.gz"))
    replies.write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
