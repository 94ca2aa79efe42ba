"""A worker checks the sweeps between calls, so that a first job need not."""

from types import SimpleNamespace

from sklearn.linear_model import Ridge

from foldwise.workers import worker


def test_waiting_calls_are_answered_before_each_check(monkeypatch):
    events, waiting = [], iter([True, False, True, True])
    monkeypatch.setattr(worker, "passes_self_check", lambda sweep, kind: events.append(kind))
    connection = SimpleNamespace(poll=lambda seconds: next(waiting, False))
    worker._check_sweeps_while_idle(connection, lambda: events.append("call"))
    assert [event == "call" for event in events[:5]] == [True, False, True, True, False]
    kinds = [event for event in events if event != "call"]
    assert Ridge in kinds
    assert all(kind.__module__.startswith("sklearn.") for kind in kinds)
