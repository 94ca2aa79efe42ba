import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server import ok, problem
from tests.serving.deployed import FEATURES, ROWS, Deployed, deployed


def point(server, name, model):
    return ok(server.http.put(f"/aliases/{name}", json={"model_id": model.id}))


def answer(server, name):
    return ok(server.http.post(f"/models/{name}/predict", json={"rows": ROWS[:1]}))


def test_an_alias_switches_keeps_its_history_and_rolls_back(server):
    old, new = deployed(server), Deployed(server)
    point(server, "history", old)
    assert "never named another" in problem(server.http.post("/aliases/history/rollback"), 409)
    assert point(server, "history", new) == point(server, "history", new)
    assert answer(server, "history")["model_id"] == new.id
    assert "'history'" in problem(server.http.delete(new.url), 409)
    alias = ok(server.http.post("/aliases/history/rollback"))
    assert [change["model_id"] for change in alias["history"]] == [old.id, new.id, old.id]
    assert alias == ok(server.http.get("/aliases/history"))
    assert alias in ok(server.http.get("/aliases"))["items"]
    assert answer(server, "history")["model_id"] == old.id
    point(server, "history", new)
    point(server, "history", old)
    ok(server.http.delete(new.url), 204)
    assert "was deleted" in problem(server.http.post("/aliases/history/rollback"), 409)


def test_a_rollback_can_be_retried_and_never_restores_what_it_left(server):
    first, second, bad = deployed(server), Deployed(server), Deployed(server)

    def roll_back(**query):
        return server.http.post("/aliases/retried/rollback", params=query)

    for model in (first, second, bad):
        point(server, "retried", model)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: ok(roll_back()), range(4)))
    assert replies == [replies[0]] * 4
    assert [(each["model_id"], each["is_rollback"]) for each in replies[0]["history"]] == [
        (second.id, True),
        (bad.id, False),
        (second.id, False),
        (first.id, False),
    ]
    assert ok(roll_back(from_model=bad.id)) == replies[0]
    assert "names" in problem(roll_back(from_model=first.id), 409)
    for _ in range(2):
        assert ok(roll_back(from_model=second.id))["model_id"] == first.id
    assert "rolled back from" in problem(roll_back(from_model=first.id), 409)
    point(server, "retried", second)  # which forgives it
    point(server, "retried", bad)
    assert ok(roll_back())["model_id"] == answer(server, "retried")["model_id"] == second.id


def test_a_deleted_alias_stops_answering_and_starts_afresh(server):
    point(server, "brief", deployed(server))
    answer(server, "brief")
    ok(server.http.delete("/aliases/brief"), 204)
    problem(server.http.post("/models/brief/predict", json={"rows": ROWS}), 404)
    assert len(point(server, "brief", deployed(server))["history"]) == 1


@pytest.mark.parametrize("name", ["a b", "-a", "a" * 101, "model_0123456789abcdef"])
def test_a_name_must_suit_a_url_and_not_hide_a_model(server, name):
    problem(server.http.put(f"/aliases/{name}", json={"model_id": deployed(server).id}), 422)


def test_an_alias_needs_a_model(server):
    problem(server.http.put("/aliases/empty", json={"model_id": "nobody"}), 404)
    problem(server.http.get("/aliases/empty"), 404)


def test_no_request_fails_or_mixes_models_while_an_alias_switches(server):
    pair = deployed(server), deployed(server, "tier", "LogisticRegression")
    expected = {model.id: model.pipeline.predict(FEATURES[:1]).tolist() for model in pair}
    point(server, "busy", pair[0])
    done = threading.Event()

    def call():
        while not done.is_set():
            reply = answer(server, "busy")
            assert reply["predictions"] == expected[reply["model_id"]]

    with ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(call) for _ in range(4)]
        try:
            for model in pair * 6:
                point(server, "busy", model)
                assert answer(server, "busy")["model_id"] == model.id
        finally:
            done.set()
    for caller in callers:
        caller.result()
