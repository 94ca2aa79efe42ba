import pytest

from foldwise.engine.fast_paths import FastPathUnavailable, failure_counts, with_fallback
from foldwise.settings import Settings
from foldwise.workers.local import LocalPool
from tests.cluster.calls import fail_in_a_fast_path
from tests.fast_paths import failed_paths


def raising(error):
    def call():
        raise error

    return call


def test_a_fast_path_that_answers_spares_stock_code():
    assert with_fallback("test.answers", lambda: 1, raising(AssertionError())) == 1


def test_a_decline_is_not_a_failure():
    assert with_fallback("test.declines", raising(FastPathUnavailable()), lambda: 2) == 2
    assert "test.declines" not in failure_counts()


def test_an_error_that_stock_code_raises_too_is_not_a_failure():
    with pytest.raises(ValueError, match="stock"):
        with_fallback("test.bad_input", raising(KeyError()), raising(ValueError("stock")))
    assert "test.bad_input" not in failure_counts()


def test_any_other_error_is_counted_each_time_and_logged_once_without_its_message(caplog):
    for _ in range(3):
        assert with_fallback("test.fails", raising(KeyError("private")), lambda: 2) == 2
    assert failure_counts()["test.fails"] == 3
    assert failed_paths() == {"test.fails"}
    [line] = caplog.messages
    assert "test.fails" in line
    assert "KeyError" in line
    assert "private" not in line


def test_failures_in_workers_are_counted_and_logged_by_their_server(caplog):
    pool = LocalPool(Settings(workers=1))
    try:
        session = pool.session("test.in_a_worker")
        assert [session.submit(fail_in_a_fast_path).result() for _ in range(2)] == ["stock"] * 2
    finally:
        pool.close()
    assert failure_counts()["test.in_a_worker"] == 2
    assert failed_paths() == {"test.in_a_worker"}
    assert len(caplog.messages) == 1
