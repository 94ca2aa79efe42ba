"""Processor time to type and answer JSON rows, for every estimator and step in the catalogue.

python -m benchmarks.predict_costs [--rows N] [--tickets] [NAME ...]

There is no HTTP here. `stock` is the stored pipeline's own `predict` on a DataFrame of one row. For
a model that holds others, the last two figures are its time over that of the same preprocessing
and its members alone, for one row and for 1,000.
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
from foldwise.errors import Invalid
from foldwise.serving.direct import derive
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
LINEAR = {"estimator": {"estimator": "LogisticRegression"}}
FOREST = {"estimator": {"estimator": "RandomForestClassifier", "params": {"n_estimators": 20}}}
HOLDERS: dict[str, Any] = {
    "isotonic": ("churn", "CalibratedClassifierCV", LINEAR | {"method": "isotonic"}),
    "calibrated-forest": ("churn", "CalibratedClassifierCV", FOREST),
    "bagged-linear": ("churn", "BaggingClassifier", LINEAR),
    **{
        f"{step}-target": (
            "spend",
            "TransformedTargetRegressor",
            {"transformer": {"estimator": step}},
        )
        for step in ("PowerTransformer", "QuantileTransformer")
    },
}


def microseconds(work: Callable[[], object], times: int) -> float:
    spent = []
    for _ in range(times):
        started = time.process_time()
        work()
        spent.append(time.process_time() - started)
    return min(spent) * 1e6


def cases(rows: int, make: Callable[..., Any]) -> Iterator[tuple[str, Callable[[], Fitted]]]:
    frame = make(rows, 0)
    if make is mixed:
        frame = frame.assign(spend=frame.target + frame.number_0.abs() + 1)
        frame = frame.rename(columns={"target": "churn"})
        frame.loc[::50, "number_7"] = None
    fit = partial(Fitted, table_of(frame))
    for name, entry in ENTRIES.items():
        if entry.kind == "transformer":
            steps = [{"name": "step", "estimator": name}]
            yield name, partial(fit, "churn", "LogisticRegression", steps=steps)
        elif entry.installed:
            target = "churn" if entry.kind == "classifier" else "spend"
            yield name, partial(fit, target, name, params=PARAMS.get(name, {}))
    for name, (target, estimator, params) in HOLDERS.items():
        yield name, partial(fit, target, estimator, params=params)


def members_of(model: Any) -> list[Any]:
    if hasattr(model, "calibrated_classifiers_"):
        return [fold.estimator for fold in model.calibrated_classifiers_]
    if type(model).__name__.startswith(("Voting", "Stacking", "Bagging")):
        return model.estimators_
    if type(model).__name__.endswith(("ThresholdClassifier", "ThresholdClassifierCV")):
        return [model.estimator_]
    return [model.regressor_] if hasattr(model, "regressor_") else []


def report(name: str, fitted: Fitted, rows: list[dict]) -> None:
    reader = BatchReader(fitted.columns, known_categories(fitted.pipeline))
    predictor = fitted.predictor
    members = [derive(member) for member in members_of(predictor.model)]

    def answer(some: list[dict]) -> object:
        return predictor.answer(reader.read(some), PREDICTIONS)

    def ask_members(some: list[dict]) -> object:
        X = predictor.features(reader.read(some))
        return [member(X, PREDICTIONS) for member in members]

    sizes = (rows[:1], 20), (rows, 3)
    one, batch = (microseconds(partial(answer, some), times) for some, times in sizes)
    frame = to_frame(reader.read(rows[:1]), fitted.columns)
    stock = microseconds(partial(fitted.pipeline.predict, frame), 1)
    line = f"{name:32}{one:10.0f}{batch:12.0f}{stock:10.0f}{predictor.inline_rows > 0!s:>10}"
    if members:
        alone = [microseconds(partial(ask_members, some), times) for some, times in sizes]
        line += f"{one / alone[0]:7.1f}x{batch / alone[1]:7.1f}x"
    print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="as the lines begin; by default all")
    parser.add_argument("--rows", type=int, default=4000, help="to train on")
    parser.add_argument("--tickets", action="store_true", help="a table with dates and text")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{'Microseconds':32}{'1 row':>10}{'1,000 rows':>12}{'stock':>10}{'on loop':>10}")
    make = tickets if options.tickets else mixed
    rows = to_rows(make(1000, 1))
    with threadpool_limits(1):
        for name, fit in cases(options.rows, make):
            if name in options.names or not options.names:
                try:
                    fitted = fit()
                except (Invalid, TypeError, ValueError) as error:
                    print(f"{name:32}does not fit this table: {str(error)[:50]!r}")
                else:
                    report(name, fitted, rows)


if __name__ == "__main__":
    main()
