"""Processor time to type and answer JSON rows, for every estimator and step in the catalogue.

python -m benchmarks.predict_costs [--rows N] [NAME ...]

There is no HTTP here. `stock` is the stored pipeline's own `predict` on a DataFrame of one row.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks.predict_models import mixed
from foldwise.catalogue.registry import ENTRIES
from foldwise.serving.features import known_categories
from foldwise.serving.outputs import PREDICTIONS
from foldwise.serving.reading import BatchReader
from foldwise.tables.rows import to_frame, to_rows
from tests.serving.fitting import Fitted, table_of, tickets

PARAMS: dict[str, Any] = {
    "QuadraticDiscriminantAnalysis": {"solver": "eigen", "shrinkage": 0.3},
    "MLPClassifier": {"max_iter": 5},
    "MLPRegressor": {"max_iter": 5},
}


def microseconds(work: Callable[[], object], times: int) -> float:
    spent = []
    for _ in range(times):
        started = time.process_time()
        work()
        spent.append(time.process_time() - started)
    return min(spent) * 1e6


def cases(rows: int) -> Iterator[tuple[str, Callable[[], Fitted], list[dict]]]:
    frame, new = mixed(rows, 0), to_rows(mixed(1000, 1))
    classes = table_of(frame)
    amounts = table_of(frame.assign(target=frame.target + frame.number_0.abs() + 1))
    for name, entry in ENTRIES.items():
        if entry.kind == "transformer":
            steps = [{"name": "step", "estimator": name}]
            yield name, partial(Fitted, classes, "target", "LogisticRegression", steps=steps), new
        elif entry.installed:
            table = classes if entry.kind == "classifier" else amounts
            yield name, partial(Fitted, table, "target", name, params=PARAMS.get(name, {})), new
    for name, other in (("dates", "note"), ("text", "opened")):
        table = table_of(tickets(rows).drop(columns=other))
        yield name, partial(Fitted, table, "churn", "LogisticRegression"), to_rows(tickets(1000, 1))


def report(name: str, fitted: Fitted, rows: list[dict]) -> None:
    reader = BatchReader(fitted.columns, known_categories(fitted.pipeline))

    def answer(some: list[dict]) -> object:
        return fitted.predictor.answer(reader.read(some), PREDICTIONS)

    frame = to_frame(reader.read(rows[:1]), fitted.columns)
    one, batch = microseconds(partial(answer, rows[:1]), 20), microseconds(partial(answer, rows), 3)
    stock = microseconds(partial(fitted.pipeline.predict, frame), 2)
    inline = "yes" if fitted.predictor.inline_rows > 0 else "no"
    print(f"{name:32}{one:10.0f}{batch:12.0f}{stock:10.0f}{inline:>10}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="catalogue names, dates or text; by default all")
    parser.add_argument("--rows", type=int, default=4000, help="to train on")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{'Microseconds':32}{'1 row':>10}{'1,000 rows':>12}{'stock':>10}{'on loop':>10}")
    with threadpool_limits(1):
        for name, fit, rows in cases(options.rows):
            if name in options.names or not options.names:
                report(name, fit(), rows)


if __name__ == "__main__":
    main()
