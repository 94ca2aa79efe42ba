"""Freezes the present storage format: `python -m tests.formats.make`, once for each format.

It leaves a database with one of everything, and what the server said of each, beside this file.
"""

import gzip
import json
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from alembic.script import ScriptDirectory

from foldwise.store.migrate import alembic_config
from tests.jobs.slow import PATIENT, wait_for_cells
from tests.server import COMMAND, Server, environment, ok

HERE = Path(__file__).parent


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
    job = server.tune(
        **on_orders,
        estimator="DecisionTreeClassifier",
        param_grid={"max_features": [1, 1.0], "max_depth": [2, None]},
        scoring=["f1", "roc_auc"],
    )
    ok(server.http.put("/aliases/returns", json={"model_id": job["model_id"]}))
    paths = [f"/datasets/{dataset}", f"/datasets/{dataset}/rows", "/aliases/returns"]
    paths += [f"/jobs/{job['id']}{part}" for part in ("", "/results", "/predictions")]
    asked = {"dataset": dataset, "probabilities": True}
    slow = on_orders | PATIENT | {"param_grid": {"max_iter": [400, 500, 600, 700]}}
    return {
        "replies": {path: ok(server.http.get(path)) for path in paths},
        "asked": asked,
        "predicted": ok(server.http.post("/models/returns/predict", json=asked)),
        "unfinished": wait_for_cells(server, server.submit(**slow)["id"], 1)["id"],
    }


def main():
    name = ScriptDirectory.from_config(alembic_config()).get_current_head()
    if (HERE / f"{name}.json").exists():
        raise SystemExit(f"Format {name} is frozen already.")
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder, workers=1).start()
        expected = fill(server)
        server.kill()
        path = server.settings["db"]
        create = [COMMAND, "keys", "create", "frozen"]
        expected["key"] = subprocess.check_output(
            create, env=environment(db=path), text=True
        ).strip()
        with closing(sqlite3.connect(path)) as connection:
            assert connection.execute("SELECT 1 FROM jobs WHERE status = 'running'").fetchall()
            connection.execute("VACUUM")
        (HERE / f"{name}.db.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    (HERE / f"{name}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
