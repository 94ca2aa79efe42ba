"""How long compare and drift take through HTTP, at a usual size and at ten times that.

python -m benchmarks.monitoring [--rows N]

Both models are trained on 2,000 rows. Each figure is the median of three requests.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.predict_models import mixed
from tests.server import Server, ok


def median_seconds(request: Callable[[], object]) -> float:
    spent = []
    for _ in range(3):
        started = time.perf_counter()
        ok(request())
        spent.append(time.perf_counter() - started)
    return statistics.median(spent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="the usual size")
    usual = parser.parse_args().rows
    with TemporaryDirectory() as folder, Server(folder, workers=1) as server:
        job = {"dataset": server.upload(mixed(2000, 0))["id"], "param_grid": {}, "cv": 2}
        first, second = (
            server.tune(**job, estimator=name, scoring="roc_auc")["model_id"]
            for name in ("LogisticRegression", "DecisionTreeClassifier")
        )
        for rows in (usual, 10 * usual):
            post = partial(server.http.post, content=mixed(rows, 1).to_csv(index=False).encode())
            requests = {
                "predict": partial(post, f"/models/{first}/predict"),
                "score": partial(post, f"/models/{first}/score"),
                "compare": partial(post, f"/models/{first}/compare?with={second}"),
                "POST drift": partial(post, f"/models/{first}/drift"),
                "GET drift": partial(server.http.get, f"/models/{first}/drift"),
            }
            for name, request in requests.items():
                print(f"{rows:>9,} rows  {name:<11}{median_seconds(request) * 1000:8.0f} ms")


if __name__ == "__main__":
    main()
