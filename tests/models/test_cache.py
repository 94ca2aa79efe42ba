"""Stored files are changed here as another release of a library would change what they mean."""

import asyncio
import io
import json
import re
import weakref
from contextlib import closing

import joblib
import pytest

from foldwise.models.cache import ModelCache
from foldwise.models.loading import AnswersChanged, ModelLoader
from foldwise.serving.packing import PIPELINE_FILE, library_versions
from foldwise.serving.probes import ANSWERS_FILE
from foldwise.settings import Settings
from foldwise.store import models, revision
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
    with db.write() as session:
        models.put(session, stored, files)
        revision.bump(session)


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


def with_scaled_probes(db, model, factor):
    answers = json.loads(models.read_file(db, model.id, ANSWERS_FILE))
    answers["predict_proba"][0] = [share * factor for share in answers["predict_proba"][0]]
    from_another_release(db, model, {ANSWERS_FILE: json.dumps(answers).encode()})


def new_id(model):
    detail = problem(model.post("predict", json={"rows": ROWS}), 503)
    [found] = set(re.findall(r"model_[0-9a-f]{16}", detail)) - {model.id}
    return found, detail


@pytest.mark.parametrize("spoil", [drifted, lambda _: GONE_CLASS])
def test_a_rebuild_with_the_old_answers_serves_and_the_original_file_is_kept(server, db, spoil):
    model = Deployed(server)
    from_another_release(db, model, {PIPELINE_FILE: (original := spoil(model))})
    before, expected = models.get(db, model.id), model.pipeline.predict(FEATURES).tolist()
    reply = model.predict(ROWS)
    assert (reply["model_id"], reply["predictions"], codes(reply)) == (model.id, expected, [])
    assert models.get(db, model.id) == before
    assert codes(ok(server.http.get(model.url))) == ["rebuilt"]
    assert server.http.get(f"{model.url}/download").content == original
    rebuilt = server.http.get(f"{model.url}/download?rebuilt=true").content
    assert joblib.load(io.BytesIO(rebuilt)).predict(FEATURES).tolist() == expected
    assert ModelLoader(db, None, before).load().file != PIPELINE_FILE  # with no second fit


def test_rounding_is_no_change(server, db):
    model = orphan(server)
    with_scaled_probes(db, model, 1 + 9e-7)
    assert codes(model.predict(ROWS)) == codes(ok(server.http.get(model.url))) == []


def test_a_rebuild_with_other_answers_is_a_new_model_until_the_alias_is_moved(server, db):
    model = Deployed(server)
    original = server.http.get(f"{model.url}/download").content
    ok(server.http.put("/aliases/upgraded", json={"model_id": model.id}))
    with_scaled_probes(db, model, 1 + 1e-5)
    eventually(lambda: model.post("predict", json={"rows": ROWS}).status_code == 503)
    new, detail = new_id(model)
    assert "scikit-learn 0.1 to" in detail
    assert "47 of 48 probe rows and the same label for 48" in detail
    assert problem(server.http.post("/models/upgraded/predict", json=ROWS), 503) == detail
    assert new in ok(model.post("invocations", json={"inputs": ROWS}), 503)["message"]
    assert ok(server.http.get(model.url))["warnings"][0]["message"] == detail
    assert server.http.get(f"{model.url}/download").content == original
    with pytest.raises(AnswersChanged, match=new):  # another server needs no fit to say so
        ModelLoader(db, None, models.get(db, model.id)).load()

    assert ok(server.http.get(f"/models/{new}"))["versions"] == library_versions()
    ok(server.http.put("/aliases/upgraded", json={"model_id": new}))
    reply = ok(server.http.post("/models/upgraded/predict", json=ROWS))
    assert (reply["model_id"], codes(reply)) == (new, [])
    assert new_id(model)[0] == new
    ok(server.http.delete("/aliases/upgraded"), 204)


def test_a_rebuild_that_only_the_holdout_tells_apart_is_a_new_model(server, db):
    model = Deployed(server)
    stored = models.get(db, model.id)
    stored.holdout_scores["accuracy"] -= 0.1
    with db.write() as session:
        models.put(session, stored, {PIPELINE_FILE: GONE_CLASS})
    assert "Hold-out accuracy went from" in new_id(model)[1]


def test_with_no_dataset_a_changed_file_is_a_new_model_and_a_broken_one_is_refused(server, db):
    changed, broken = orphan(server), orphan(server)
    from_another_release(db, changed, {PIPELINE_FILE: drifted(changed)})
    from_another_release(db, broken, {PIPELINE_FILE: GONE_CLASS})
    reply = ok(server.http.post(f"/models/{new_id(changed)[0]}/predict", json=ROWS))
    assert reply["predictions"] != changed.pipeline.predict(FEATURES).tolist()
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
        eventually(lambda: f"{model.id} failed its probes" in server.log)
