"""A database of each released format opens whole, and all that it holds still works."""

import json

import numpy as np
import pytest
from alembic.script import ScriptDirectory

from foldwise.store.migrate import alembic_config
from tests.forking.slow_fits import AWAKE
from tests.formats.frozen import HERE, assert_repeats, restore
from tests.server import Server, ok, problem

FORMATS = [s.revision for s in ScriptDirectory.from_config(alembic_config()).walk_revisions()]


def holds(reply, frozen):
    """Whether a reply says all that the frozen one did. Later versions may add fields."""
    if isinstance(frozen, dict):
        return all(key in reply and holds(reply[key], frozen[key]) for key in frozen)
    if isinstance(frozen, list):
        return len(reply) == len(frozen) and all(map(holds, reply, frozen))
    if isinstance(frozen, float):
        return isinstance(reply, float) and reply == pytest.approx(frozen, abs=1e-12)
    return type(reply) is type(frozen) and reply == frozen


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FORMATS)
def test_a_released_database_opens_whole(tmp_path, location, name):
    frozen = json.loads((HERE / f"{name}.json").read_text())
    restore(name, location, tmp_path)
    with Server(tmp_path, AWAKE, db=location, workers=2) as server:
        problem(server.http.get("/jobs"), 401)
        server.http.headers["Authorization"] = f"Bearer {frozen['key']}"
        for path, reply in frozen["replies"].items():
            assert holds(ok(server.http.get(path)), reply), path

        predicted = ok(server.http.post("/models/returns/predict", json=frozen["asked"]))
        assert holds(predicted, frozen["predicted"])

        for reply in frozen["replies"].values():
            if "best_index" in reply and not reply.get("members"):
                assert_repeats(server, reply)

        resumed = server.finish(frozen["unfinished"])
        assert resumed["progress"]["done"] == resumed["progress"]["total"] == 12
        assert np.isfinite(resumed["holdout_score"])
        ok(server.http.put("/aliases/returns", json={"model_id": resumed["model_id"]}))
