"""Jobs that take long enough to be interrupted."""

from tests.server import eventually

FOREVER = 10**8

# Never converges, so `max_iter` alone sets how long a fit takes.
PATIENT = {
    "estimator": "MLPClassifier",
    "params": {"hidden_layer_sizes": [8], "tol": 0, "n_iter_no_change": FOREVER},
}
ENDLESS = PATIENT | {"param_grid": {"max_iter": [FOREVER]}}
LONG = PATIENT | {"param_grid": {"max_iter": {"range": [300, 316]}}}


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
