"""What format 0001 stored gets the outputs that came later."""

import json
from pathlib import Path

from tests.formats.frozen import restore
from tests.server import Server, ok


def test_an_old_model_is_explained_and_an_old_job_takes_a_threshold(tmp_path):
    frozen = json.loads(Path(__file__).with_name("0001.json").read_text())
    [job] = (path for path, reply in frozen["replies"].items() if reply.get("best_params"))
    restore("0001", tmp_path / "foldwise.db", tmp_path)
    with Server(tmp_path, workers=1) as server:
        http = server.http
        http.headers["Authorization"] = f"Bearer {frozen['key']}"
        reply = ok(http.post("/models/returns/predict", json=frozen["asked"] | {"explain": True}))
        assert reply["predictions"] == frozen["predicted"]["predictions"]
        assert all(each["exact"] for each in reply["explanations"])
        assert any(reply["explanations"][0]["contributions"].values())

        threshold = ok(http.get(f"{job}/thresholds"))["best"]["threshold"]
        started = ok(http.post(f"{job}/models", json={"threshold": threshold}), 202)
        model = server.finish(started["id"])["model_id"]
        assert ok(http.get(f"/models/{model}"))["threshold"] == threshold
