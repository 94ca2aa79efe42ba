"""Thresholds, intervals and explanations through HTTP, on usual and tenfold inputs.

python -m benchmarks.explaining [ROWS]
"""

import sys
import tempfile
from functools import partial

from benchmarks.features import milliseconds, table
from tests.server import Server, ok

MODELS = {
    "linear": ("LogisticRegression", {}),
    "boosting": ("HistGradientBoostingClassifier", {}),
    "forest": ("RandomForestClassifier", {}),
    "sampled": ("GaussianNB", {}),
}


def measure(server, rows):
    """Each request's name and milliseconds. A batch is a two-hundredth of the table."""
    frame = table(rows).drop(columns="joined")
    tune = partial(server.tune, dataset=server.upload(frame)["id"], param_grid={}, cv=2)
    sent = frame.to_dict("records")

    def predicting(job, count, **options):
        url, body = f"/models/{job['model_id']}/predict", {"rows": sent[:count], **options}
        return lambda: ok(server.http.post(url, json=body))

    for name, (estimator, params) in MODELS.items():
        job = tune(target="left", estimator=estimator, params=params)
        one = predicting(job, 1, explain=True)
        yield f"explain, {name}, first", milliseconds(one, 1)
        yield f"explain, {name}, one row", milliseconds(one, 9)
        batch = predicting(job, rows // 200, explain=True)
        batch()  # which may start the process for long requests
        yield f"explain, {name}, batch", milliseconds(batch, 1)
        if name == "linear":
            url = f"/jobs/{job['id']}/thresholds?false_positive=1&false_negative=4"
            for when, repeats in (("first", 1), ("again", 3)):
                yield (
                    f"thresholds, {when}",
                    milliseconds(lambda u=url: ok(server.http.get(u)), repeats),
                )
    job = tune(target="x0", estimator="Ridge")
    yield "interval, first", milliseconds(predicting(job, 1, interval=0.9), 1)
    yield "interval, one row", milliseconds(predicting(job, 1, interval=0.9), 9)
    yield "interval, every row", milliseconds(predicting(job, rows, interval=0.9), 3)
    yield "no interval, every row", milliseconds(predicting(job, rows), 3)


def main(rows=1000):
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        for size in (rows, 10 * rows):
            for name, spent in measure(server, size):
                print(f"{size:>9,} rows  {name:<28}{spent:8} ms", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
