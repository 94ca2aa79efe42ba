import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from foldwise.errors import Invalid
from foldwise.serving.batching import Batcher
from foldwise.serving.drift.counting import InputRecorder
from foldwise.serving.outputs import PREDICTIONS, WITH_PROBABILITIES
from foldwise.tables.rows import to_rows
from tests.fast_paths import failed_paths
from tests.serving.fitting import Fitted, customers, table_of

ROWS = to_rows(customers(12, seed=1))


def tree():
    return Fitted(table_of(customers()), "tier", "DecisionTreeClassifier")


def together(fitted, requests):
    async def ask():
        with ThreadPoolExecutor(1) as threads:
            batcher = Batcher(fitted.predictor, InputRecorder(None, {}), threads)
            asked = [batcher.submit(fitted.read(r), len(r), wanted) for r, wanted in requests]
            return await asyncio.gather(*asked, return_exceptions=True)

    return asyncio.run(ask())


def alone(fitted, requests):
    return [together(fitted, [request])[0] for request in requests]


@pytest.mark.parametrize("inline_rows", [0, 100])
def test_waiting_requests_take_one_pass_and_each_gets_its_own_answers(inline_rows):
    fitted, passes = tree(), []
    requests = [(ROWS[:1], PREDICTIONS), (ROWS[1:5], WITH_PROBABILITIES), (ROWS[5:], PREDICTIONS)]
    expected = alone(fitted, requests)
    features = fitted.predictor.features
    fitted.predictor.features = lambda values: passes.append(1) or features(values)
    fitted.predictor.inline_rows = inline_rows
    assert together(fitted, requests) == expected
    assert [set(answers) for answers in expected] == [outputs for _, outputs in requests]
    assert len(passes) == 1


@pytest.mark.parametrize("inline_rows", [0, 100])
def test_a_bad_request_spoils_no_other(inline_rows):
    fitted = tree()
    fitted.predictor.inline_rows = inline_rows
    good = [(ROWS[:2], WITH_PROBABILITIES), (ROWS[2:], PREDICTIONS)]
    first, bad, last = together(
        fitted, [good[0], ([ROWS[0] | {"age": 1e300}], PREDICTIONS), good[1]]
    )
    assert isinstance(bad, Invalid)
    assert [first, last] == alone(fitted, good)


@pytest.mark.parametrize("inline_rows", [0, 100])
def test_a_failure_of_the_shared_pass_alone_is_reported_and_everyone_is_answered(inline_rows):
    fitted = tree()
    requests = [(ROWS[:2], WITH_PROBABILITIES), (ROWS[2:], PREDICTIONS)]
    expected = alone(fitted, requests)
    fitted.predictor.inline_rows = inline_rows
    fitted.predictor.at_once = lambda values, outputs: 1 / 0
    assert together(fitted, requests) == expected
    assert failed_paths() == {"serving.batching"}


def test_answers_that_depend_on_company_are_worked_out_apart():
    params = {"strategy": "uniform"}
    fitted = Fitted(table_of(customers()), "tier", "DummyClassifier", params=params)
    requests = [([row], PREDICTIONS) for row in ROWS]
    assert together(fitted, requests) == alone(fitted, requests)


def test_a_slow_model_leaves_the_loop_free_and_outlasts_a_caller_that_left():
    fitted = Fitted(table_of(customers()), "tier", "NearestCentroid")
    features, release = fitted.predictor.features, threading.Event()
    fitted.predictor.features = lambda values: release.wait(30) and features(values)

    async def ask():
        with ThreadPoolExecutor(1) as threads:
            batcher = Batcher(fitted.predictor, InputRecorder(None, {}), threads)
            left = batcher.submit(fitted.read(ROWS[:1]), 1, PREDICTIONS)
            await asyncio.sleep(0.01)
            assert not left.done()
            stays = batcher.submit(fitted.read(ROWS), len(ROWS), PREDICTIONS)
            left.cancel()
            release.set()
            return await stays

    assert asyncio.run(ask()) == alone(fitted, [(ROWS, PREDICTIONS)])[0]
