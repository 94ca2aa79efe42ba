"""The requests of docs/workflows.md give the figures that it states."""

import json

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

from tests.manual import blocks
from tests.server import ok

SCALED, CONDITIONAL, PLAIN, LEAVE_ONE_OUT, REPEATED, THREE_WAY, SHUFFLED = map(
    json.loads, blocks("docs/workflows.md", "json")
)


def run(server, spec):
    job = ok(server.http.post("/jobs?wait=300", json=spec), 202)
    assert job["status"] == "succeeded", job
    return job


def predictions(server, job, part):
    items = ok(server.http.get(f"/jobs/{job['id']}/predictions"))["items"]
    return [item for item in items if item["part"] == part]


def test_scale_tune_and_score_a_holdout(server):
    job = run(server, SCALED)
    assert job["best_params"] == {"n_neighbors": 1}
    assert job["best_score"] == pytest.approx(0.96420, abs=5e-6)
    assert job["holdout_score"] == 37 / 38
    assert server.results(job["id"])[0]["scores"]["accuracy"]["train_mean"] == 1
    _, held = train_test_split(load_iris(as_frame=True).frame, test_size=0.25, random_state=22)
    rows = {"rows": held.to_dict("records")}
    scored = ok(server.http.post(f"/models/{job['model_id']}/score", json=rows))
    assert (scored["rows"], scored["score"]) == (38, 37 / 38)


def test_a_conditional_grid_on_one_split(server):
    results = server.results(run(server, CONDITIONAL)["id"])
    assert ["p" in result["params"] for result in results] == [False] * 10 + [True] * 50
    assert {len(result["scores"]["accuracy"]["splits"]) for result in results} == {1}


def test_cross_validate_one_model(server):
    job = run(server, PLAIN)
    splits = server.results(job["id"])[0]["scores"]["accuracy"]["splits"]
    assert splits == pytest.approx([0.9667, 1, 0.9333, 0.9667, 1], abs=5e-5)
    folded = predictions(server, job, "cv")
    assert sorted(item["row"] for item in folded) == list(range(150))
    assert sum(item["actual"] == item["predicted"] for item in folded) == 146
    for cv in (LEAVE_ONE_OUT, REPEATED):
        assert run(server, PLAIN | {"cv": cv})["best_score"] == pytest.approx(0.9667, abs=5e-5)


def test_eight_to_one_to_one(server):
    job = run(server, THREE_WAY)
    assert job["rows"] == {"train": 135, "holdout": 15, "dropped": 0}
    validation, test = ({p["row"] for p in predictions(server, job, x)} for x in ("cv", "holdout"))
    assert len(validation) == len(test) == 15
    assert not validation & test


@pytest.mark.parametrize(("size", "seed", "train"), [(0.2, 0, 120), (0.3, 0, 105), (0.2, 7, 120)])
def test_a_holdout_repeats_from_its_seed(server, size, seed, train):
    job = run(server, SHUFFLED | {"holdout": SHUFFLED["holdout"] | {"size": size}, "seed": seed})
    assert (job["rows"]["train"], job["rows"]["holdout"]) == (train, 150 - train)
    _, expected = train_test_split(np.arange(150), test_size=size, random_state=seed)
    assert {item["row"] for item in predictions(server, job, "holdout")} == set(expected)
