"""What monitoring adds to a prediction, and how long compare and drift take through HTTP.

python -m benchmarks.monitoring [--rows N]

The first part takes turns at answering with and without the input warnings and drift's recorder,
for logistic regression, the quickest model. It counts processor time, and leaves out HTTP, which
would make the shares smaller. `counting` is the later work of another thread.

The second part runs at a usual size and at ten times that. Its models are trained on 2,000 rows,
and each figure is the median of three requests.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import orjson

from benchmarks.predict_models import mixed
from foldwise.serving.drift.counting import InputRecorder
from foldwise.serving.drift.profile import training_profile
from foldwise.serving.features import known_categories
from foldwise.serving.inputs import InputValidator
from foldwise.serving.usual_requests import UsualRequests
from foldwise.tables.rows import to_rows
from tests.server import Server, ok
from tests.serving.fitting import Fitted, table_of


def added_costs(fitted: Fitted, size: int, requests: int) -> tuple[float, float]:
    """The shares that monitoring adds to so many requests: in them, and in counting afterwards."""
    known = known_categories(fitted.pipeline)
    profile = training_profile(fitted.pipeline, fitted.problem)
    recorder = InputRecorder(profile, known)
    validator = InputValidator(SimpleNamespace(columns=fitted.columns), known, imputes=True)
    validator.ranges |= profile.plausible
    reader = UsualRequests(fitted.columns, validator.usual)
    body = orjson.dumps({"rows": to_rows(mixed(size, 1).drop(columns="target"))})
    spent: dict[bool, list[float]] = {False: [], True: []}
    for _ in range(requests):
        for watched, times in spent.items():
            started = time.thread_time()
            values, outputs = reader.read(body, True)
            predictions = fitted.predictor.at_once(values, outputs)["predictions"].tolist()
            if watched:
                validator.check_gaps_and_ranges(values, {})
                recorder.record(values, predictions)
            del values
            times.append(time.thread_time() - started)
    started = time.thread_time()
    recorder.take()
    counting = (time.thread_time() - started) / requests
    added = statistics.median(new / old for old, new in zip(*spent.values(), strict=True))
    return added - 1, counting / statistics.median(spent[False])


def print_added_costs() -> None:
    fitted = Fitted(table_of(mixed(2000, 0)), "target", "LogisticRegression")
    print("Rows in a request, requests between two countings, and what monitoring adds")
    for size, requests in ((1, 200), (1, 5000), (1, 15_000), (1000, 5), (1000, 50), (1000, 500)):
        inside, counting = added_costs(fitted, size, requests)
        print(f"{size:>9,}{requests:>9,}  in a request {inside:6.1%}, counting {counting:6.1%}")


def median_seconds(request: Callable[[], object]) -> float:
    spent = []
    for _ in range(3):
        started = time.perf_counter()
        ok(request())
        spent.append(time.perf_counter() - started)
    return statistics.median(spent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5000, help="the usual size")
    usual = parser.parse_args().rows
    sys.stdout.reconfigure(line_buffering=True)
    print_added_costs()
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
