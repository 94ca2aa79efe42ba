"""A worker checks the sweeps and loads the kernels between calls, so that a first job need not."""

from types import SimpleNamespace

from sklearn.linear_model import Ridge

from foldwise.workers import warm_up


def test_waiting_calls_are_answered_before_each_check(monkeypatch):
    events, waiting = [], iter([True, False, True, True])
    monkeypatch.setattr(warm_up, "passes_self_check", lambda sweep, kind: events.append(kind))
    kernel = SimpleNamespace(load=lambda: events.append("load"), library="")
    monkeypatch.setattr(warm_up, "KERNELS", {"counting": kernel})
    connection = SimpleNamespace(poll=lambda seconds: next(waiting, False))
    warm_up.warm_up(connection, lambda: events.append("call"))
    assert [event == "call" for event in events[:5]] == [True, False, True, True, False]
    assert events.pop() == "load"
    kinds = [event for event in events if event != "call"]
    assert Ridge in kinds
    assert all(kind.__module__.startswith("sklearn.") for kind in kinds)
