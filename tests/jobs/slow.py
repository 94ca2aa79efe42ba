"""Jobs that take long enough to be interrupted."""

from tests.forking.launcher import CAN_FORK
from tests.made_tables import numeric_table
from tests.server import eventually

FOREVER = 10**8
EPOCHS = 6 if CAN_FORK else 300  # for a tenth of a second: see `tests.forking.slow_fits`

# Never converges, so `max_iter` alone sets how long a fit takes. No sweep or kernel covers
# `shuffle=False`, so every cell is a whole stock fit.
PATIENT = {
    "estimator": "MLPClassifier",
    "params": {"hidden_layer_sizes": [8], "tol": 0, "n_iter_no_change": FOREVER, "shuffle": False},
}
ENDLESS = PATIENT | {"param_grid": {"max_iter": [FOREVER]}}
LONG = PATIENT | {"param_grid": {"max_iter": {"range": [EPOCHS, EPOCHS + 16]}}}


def brought_along(server):
    """A job's fields for a user's own branch, metrics, fold column and test table."""
    frame = numeric_table(120, fold=[0, 1, 2] * 40).frame
    train, test = (server.upload(part)["id"] for part in (frame[:90], frame[90:]))
    steps = [{"name": "reduce", "estimator": "PCA", "params": {"n_components": 1}}]
    return {
        "dataset": train,
        "holdout": {"dataset": test},
        "cv": {"kind": "predefined", "column": "fold"},
        "preprocessing": {"branches": [{"name": "own", "columns": ["a", "b"], "steps": steps}]},
        "scoring": [
            {"metric": "cost", "params": {"false_positive": 1, "false_negative": 4}},
            {"metric": "fbeta_score", "params": {"beta": 2}},
            "neg_log_loss",
        ],
    }


def wait_for_cells(server, job_id, count):
    """The job, once at least `count` of its cells are stored."""
    return eventually(lambda: (job := server.job(job_id))["progress"]["done"] >= count and job)


def metric(server, name):
    line = next(x for x in server.http.get("/metrics").iter_lines() if x.startswith(name))
    return int(float(line.split()[1]))


def busy_workers(server):
    return metric(server, "foldwise_workers_busy")


def answer(server, job):
    """All of a job's outcome that an interruption must not change."""
    results = [(r["params"], r["scores"], r["rank"], r["error"]) for r in server.results(job["id"])]
    return results, job["best_params"], job["best_score"], job["holdout_score"]
