import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server import ok, problem
from tests.serving.deployed import FEATURES, ROWS, Deployed, deployed


def point(server, name, model, **fields):
    return ok(server.http.put(f"/aliases/{name}", json={"model_id": model.id, **fields}))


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
    assert "?force=true" in problem(server.http.delete(new.url), 409)
    ok(server.http.delete(new.url, params={"force": True}), 204)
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


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ({"features": ["age", "visits", "zip"]}, "needs 'zip'"),
        ({"features": ["visits", "age"]}, "another order"),
        ({"features": ["age", "visits"], "target": "tier"}, "predicts"),
        ({"features": ["age"], "target": "spend", "estimator": "Ridge"}, "numbers"),
    ],
)
def test_an_alias_refuses_a_model_that_its_callers_could_not_use(server, other, reason):
    old, new = Deployed(server, features=["age", "visits"]), Deployed(server, **other)
    point(server, "guarded", old, force=True)
    assert reason in problem(server.http.put("/aliases/guarded", json={"model_id": new.id}), 409)
    assert answer(server, "guarded")["model_id"] == old.id
    point(server, "guarded", new, force=True)
    assert ok(server.http.post("/aliases/guarded/rollback"))["model_id"] == old.id


def test_if_match_lets_one_of_two_switches_win(server):
    first, *others = deployed(server), Deployed(server), Deployed(server, features=["age"])

    def switch(model, tag):
        body, headers = {"model_id": model.id}, {"If-Match": tag}
        return server.http.put("/aliases/matched", json=body, headers=headers)

    problem(switch(first, "*"), 412)
    point(server, "matched", first)
    tag = server.http.get("/aliases/matched").headers["etag"]
    with ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(switch, others, [tag, f"W/{tag}"]))
    won, lost = sorted(replies, key=lambda reply: reply.status_code)
    assert ok(won)["model_id"] in problem(lost, 412)
    problem(server.http.post("/aliases/matched/rollback", headers={"If-Match": tag}), 412)
    problem(server.http.delete("/aliases/matched", headers={"If-Match": tag}), 412)
    ok(server.http.delete("/aliases/matched", headers={"If-Match": won.headers["etag"]}), 204)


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
                point(server, "busy", model, force=True)
                assert answer(server, "busy")["model_id"] == model.id
        finally:
            done.set()
    for caller in callers:
        caller.result()
