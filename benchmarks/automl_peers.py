"""Runs one AutoML peer over prepared tables. It is started with the peer's own Python.

For each table it saves the test rows' predictions, then prints the table and the seconds of `fit`.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

HOST = "127.0.0.1"


def flaml(train: pd.DataFrame, task: str, plan: dict):
    from flaml import AutoML

    model = AutoML()
    model.fit(
        train.drop(columns="target"),
        train["target"],
        task="regression" if task == "regression" else "classification",
        metric=plan["metrics"][task],
        time_budget=plan["budget"],
        n_jobs=plan["cores"],
        seed=plan["seed"],
        verbose=0,
    )
    return model.predict if task == "regression" else model.predict_proba


def autogluon(train: pd.DataFrame, task: str, plan: dict):
    from autogluon.tabular import TabularPredictor

    metric = plan["metrics"][task]
    model = TabularPredictor("target", task, metric, verbosity=0).fit(
        train,
        time_limit=plan["budget"],
        num_cpus=plan["cores"],
        excluded_model_types=["NN_TORCH", "FASTAI"],
    )
    return model.predict if task == "regression" else model.predict_proba


def h2o(train: pd.DataFrame, task: str, plan: dict):
    import h2o as client
    from h2o.automl import H2OAutoML

    client.remove_all()
    words = [name for name in train if not pd.api.types.is_numeric_dtype(train[name])]

    def uploaded(frame: pd.DataFrame, categories: list[str]):
        frame.to_csv("upload.csv", index=False)
        return client.upload_file(
            "upload.csv", header=1, col_types=dict.fromkeys(categories, "enum")
        )

    # Its leaderboard sorts by AUC for two classes, and by squared error for amounts.
    sort = "logloss" if task == "multiclass" else "AUTO"
    model = H2OAutoML(max_runtime_secs=int(plan["budget"]), seed=plan["seed"], sort_metric=sort)
    labels = [] if task == "regression" else ["target"]
    model.train(y="target", training_frame=uploaded(train, words + labels))

    assert model.leader, "H2O made no model within the budget."

    def predict(X: pd.DataFrame):
        answers = model.leader.predict(uploaded(X, words)).as_data_frame()
        classes = [f"p{label}" for label in range(train["target"].nunique())]
        return answers[classes if labels else "predict"]

    return predict


@contextmanager
def h2o_server(plan: dict) -> Iterator[None]:
    """One node on loopback. A list of nodes that holds only itself keeps it from seeking others."""
    import h2o as client

    port, jar = plan["port"], Path(client.__file__).parent / "backend" / "bin" / "h2o.jar"
    Path("nodes.txt").write_text(f"{HOST}:{port}\n")
    options = f"-ip {HOST} -web_ip {HOST} -port {port} -flatfile nodes.txt -ice_root h2o"
    command = [
        "java",
        "-Xmx4g",
        "-jar",
        str(jar),
        *options.split(),
        "-nthreads",
        str(plan["cores"]),
    ]
    java = subprocess.Popen(command, stdout=sys.stderr)
    try:
        while not client.connection() or not client.connection().connected:
            assert java.poll() is None, "H2O has exited."
            try:
                client.connect(url=f"http://{HOST}:{port}", verbose=False)
            except client.exceptions.H2OError:
                time.sleep(0.5)
        client.no_progress()
        yield
    finally:
        java.kill()
        java.wait()


def main(peer: str, plan: dict) -> None:
    fit = {"flaml": flaml, "autogluon": autogluon, "h2o": h2o}[peer]
    replies, sys.stdout = sys.stdout, sys.stderr
    import_module("autogluon.tabular" if peer == "autogluon" else peer)  # which is not timed
    with h2o_server(plan) if peer == "h2o" else nullcontext():
        for table, task in plan["tables"].items():
            train, test = (pd.read_csv(f"{table}.{part}.csv") for part in ("train", "test"))
            started = time.perf_counter()
            try:
                predict = fit(train, task, plan)
                reply = {"seconds": time.perf_counter() - started}
                np.save(f"{table}.{peer}.npy", np.asarray(predict(test), dtype=float))
            except Exception as error:
                reply = {"error": repr(error)[:300]}
            print(json.dumps({"table": table} | reply), file=replies, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
