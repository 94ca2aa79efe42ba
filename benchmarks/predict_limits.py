"""What unusual models and requests cost the server in memory.

python -m benchmarks.predict_limits [--quick]
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import psutil

from benchmarks.search import measure, resident
from foldwise.settings import MB
from tests.server import Server, ok


def model_of(server: Server, frame: pd.DataFrame, estimator: str, **spec: object) -> str:
    dataset = server.upload(frame)["id"]
    job = server.tune(dataset=dataset, estimator=estimator, param_grid={}, cv=2, **spec)
    return f"/models/{job['model_id']}"


def report(server: Server, title: str, work: Callable[[], int]) -> None:
    process = psutil.Process(server.pid)
    before = resident(process) / MB
    _, peak, size = measure(work, {process})
    print(f"{title:52}adds {peak - before:5.0f} MB, for a reply of {size / MB:.1f} MB")


def received(server: Server, url: str, **request: object) -> int:
    with server.http.stream("POST", url, **request) as reply:
        return sum(map(len, reply.raise_for_status().iter_bytes()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows")
    rows, rng = 6500 if parser.parse_args().quick else 65_000, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder, Server(folder, workers=1) as server:
        codes = np.arange(5000) % 1000
        classes = pd.DataFrame(
            {"x": codes + rng.normal(size=5000), "target": [f"k{c}" for c in codes]}
        )
        wide = pd.DataFrame(rng.normal(size=(60, 8000)).round(2)).add_prefix("c")
        many = model_of(server, classes, "GaussianNB", holdout=None)
        broad = model_of(server, wide.assign(target=[0, 1] * 30), "LogisticRegression")
        server.stop()
        server.start()

        ok(server.http.post(f"{many}/predict", json=[[1]]))
        first = partial(received, server, f"{broad}/predict", json=[[0] * 8000])
        report(server, "8,000 columns, loading and one row", first)
        cells = rng.integers(0, 1000, (rows, 1)).tolist()
        tensor = {"name": "x", "shape": [rows, 1], "datatype": "FP64", "data": cells}
        file = "x\n" + "".join(f"{x}\n" for [x] in cells)
        for title, url, request in (
            ("JSON", f"{many}/predict?probabilities=true", {"json": cells}),
            ("a file", f"{many}/predict?probabilities=true", {"content": file}),
            ("CSV", f"{many}/predict?probabilities=true&format=csv", {"json": cells[: rows // 10]}),
            ("/v2", f"/v2{many}/infer", {"json": {"inputs": [tensor]}}),
            ("MLflow", f"{many}/invocations", {"json": {"inputs": cells}}),
        ):
            report(server, f"1,000 classes, {title}", partial(received, server, url, **request))


if __name__ == "__main__":
    main()
