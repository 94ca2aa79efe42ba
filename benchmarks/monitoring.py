"""What monitoring adds to a prediction.

python -m benchmarks.monitoring

It takes turns at answering with and without the input warnings and drift's recorder, for logistic
regression, the quickest model. It counts processor time, and leaves out HTTP, which would make the
shares smaller. `counting` is the later work of another thread.
"""

import statistics
import time
from types import SimpleNamespace

import orjson

from benchmarks.predict_models import mixed
from foldwise.serving.drift.counting import InputRecorder
from foldwise.serving.drift.profile import training_profile
from foldwise.serving.features import known_categories
from foldwise.serving.inputs import InputValidator
from foldwise.serving.usual_requests import UsualRequests
from foldwise.tables.rows import to_rows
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


def main() -> None:
    fitted = Fitted(table_of(mixed(2000, 0)), "target", "LogisticRegression")
    print("Rows in a request, requests between two countings, and what monitoring adds")
    for size, requests in ((1, 200), (1, 5000), (1, 15_000), (1000, 5), (1000, 50), (1000, 500)):
        inside, counting = added_costs(fitted, size, requests)
        print(f"{size:>9,}{requests:>9,}  in a request {inside:6.1%}, counting {counting:6.1%}")


if __name__ == "__main__":
    main()
