"""Stored files are changed here as another release of a library would change what they mean."""

import asyncio
import io
import json
import weakref
from contextlib import closing

import joblib
import pytest

from foldwise.models.cache import ModelCache
from foldwise.serving.packing import PIPELINE_FILE, library_versions
from foldwise.serving.probes import ANSWERS_FILE
from foldwise.settings import Settings
from foldwise.store import models
from foldwise.store.database import Database
from tests.server import Server, eventually, ok, problem
from tests.serving.deployed import FEATURES, ROWS, Deployed, codes, deployed
from tests.serving.fitting import TARGETS, customers

GONE_CLASS = b"csklearn.since_removed\nEstimator\n."


@pytest.fixture
def db(server):
    with closing(Database(str(server.settings["db"]))) as database:
        yield database


def from_another_release(db, model, files):
    stored = models.get(db, model.id)
    stored.versions["scikit-learn"] = "0.1"
    models.replace(db, stored, files)


def drifted(model):
    pipeline = joblib.load(io.BytesIO(model.http.get(f"{model.url}/download").content))
    pipeline[-1].coef_ *= -1
    joblib.dump(pipeline, file := io.BytesIO())
    return file.getvalue()


def orphan(server):
    dataset = server.upload(customers().drop(columns=TARGETS[1:]))["id"]
    model = Deployed(server, dataset=dataset)
    ok(server.http.delete(f"/datasets/{dataset}"), 204)
    return model


def test_a_model_that_passes_its_probes_is_served_as_it_is(server, db):
    model = orphan(server)
    from_another_release(db, model, {})
    assert model.predict(ROWS)["warnings"] == []
    assert ok(server.http.get(model.url))["versions"]["scikit-learn"] == "0.1"


@pytest.mark.parametrize("spoil", [drifted, lambda _: GONE_CLASS])
def test_a_model_that_fails_them_is_rebuilt_to_its_old_answers(server, db, spoil):
    model = Deployed(server)
    from_another_release(db, model, {PIPELINE_FILE: spoil(model)})
    reply = model.predict(ROWS)
    assert reply["predictions"] == model.pipeline.predict(FEATURES).tolist()
    assert reply["warnings"] == []
    assert models.get(db, model.id).versions == library_versions()


def test_changed_answers_are_announced_in_the_model_and_every_reply(server, db):
    model = Deployed(server)
    answers = json.loads(models.read_file(db, model.id, ANSWERS_FILE))
    answers["predict_proba"][0][0] += 1e-6
    from_another_release(db, model, {ANSWERS_FILE: json.dumps(answers).encode()})
    replies = [
        ok(server.http.get(model.url)),
        model.predict(ROWS[:1]),
        ok(model.post("predict", content=FEATURES.to_csv(index=False))),
        ok(model.post("invocations", json={"inputs": ROWS})),
        ok(model.post("score", json={"rows": [ROWS[0] | {"churn": "no"}]})),
        models.get(db, model.id).model_dump(),
    ]
    assert [codes(reply) for reply in replies] == [["answers_changed"]] * len(replies)
    assert "scikit-learn 0.1 to" in (message := replies[0]["warnings"][0]["message"])
    assert "1 of 48" in message


def test_with_its_dataset_gone_a_changed_model_says_so_and_a_broken_one_is_refused(server, db):
    changed, broken = orphan(server), orphan(server)
    from_another_release(db, changed, {PIPELINE_FILE: drifted(changed)})
    from_another_release(db, broken, {PIPELINE_FILE: GONE_CLASS})
    assert codes(changed.predict(ROWS)) == ["not_rebuilt"]
    assert "was deleted" in problem(broken.post("predict", json={"rows": ROWS}), 503)
    assert server.http.get(f"{broken.url}/download").content == GONE_CLASS
    ok(server.http.delete(broken.url), 204)


def test_a_model_deleted_by_another_process_stops_answering(server, db):
    model = Deployed(server)
    model.predict(ROWS)
    models.delete(db, model.id)
    eventually(lambda: model.post("predict", json={"rows": ROWS}).status_code == 404)


def test_the_cache_loads_once_and_lets_go_of_what_was_used_longest_ago(server, db, monkeypatch):
    monkeypatch.setattr("foldwise.models.cache._MOST_PRELOADED", 0)
    ids = [deployed(server, seed=seed).id for seed in range(4)]

    async def use(registry):
        first, again = await asyncio.gather(registry.get(ids[0]), registry.get(ids[0]))
        assert first is again
        order = *ids[:3], ids[0], ids[3]
        held = {ref: weakref.ref((await registry.get(ref)).predictor.model) for ref in order}
        eventually(lambda: held[ids[1]]() is None, 10)
        assert [ref for ref in ids if held[ref]()] == [ids[0], *ids[2:]]
        assert (await registry.get(ids[1])).model.id == ids[1]

    with closing(ModelCache(db, Settings(model_cache_mb=1), None)) as registry:
        asyncio.run(use(registry))


def test_a_model_with_an_alias_is_checked_at_start_before_anyone_asks(tmp_path):
    with Server(tmp_path, workers=1) as server, closing(Database(f"{tmp_path}/foldwise.db")) as db:
        model = Deployed(server)
        ok(server.http.put("/aliases/churn", json={"model_id": model.id}))
        server.stop()
        from_another_release(db, model, {PIPELINE_FILE: GONE_CLASS})
        server.start()
        eventually(lambda: models.get(db, model.id).versions == library_versions())
