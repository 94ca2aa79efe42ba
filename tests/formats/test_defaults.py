"""Jobs that release 0.1.0 stored keep its defaults, and their idempotency keys still hold."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.formats import defaults
from tests.formats.frozen import assert_repeats, restore
from tests.server import IRIS, Server, ok, problem

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("upgraded"), workers=1)
    restore(defaults.NAME, server.settings["db"], server.folder)
    with server:
        yield server


@pytest.fixture(scope="module")
def stored(upgraded):
    """The frozen jobs, by name."""
    jobs = ok(upgraded.http.get("/jobs?order=asc"))["items"]
    return dict(zip([*defaults.JOBS, "refit"], jobs, strict=True))


@pytest.mark.parametrize("name", defaults.JOBS)
def test_a_job_refits_and_exports_as_it_would_have(upgraded, stored, name):
    assert_repeats(upgraded, stored[name])


def test_a_retry_gets_the_stored_job(upgraded, stored):
    first = next(iter(stored.values()))
    for name in defaults.JOBS:
        assert defaults.submit(upgraded.http, first["spec"]["dataset"], name) == stored[name]
    assert defaults.refit(upgraded.http, first) == stored["refit"]
    another = upgraded.http.post("/jobs", json=IRIS, headers={"Idempotency-Key": "threshold"})
    assert stored["threshold"]["id"] in problem(another, 409)


def test_a_rollback_does_not_restore_what_was_rolled_back_from(upgraded, stored):
    first, second, _ = (job["model_id"] for job in list(stored.values())[:3])
    for query, expected in ({}, second), ({"from_model": second}, first):
        alias = ok(upgraded.http.post("/aliases/live/rollback", params=query))
        assert alias["model_id"] == expected


def test_a_regressor_gets_intervals(upgraded, stored):
    regressions = [job for job in stored.values() if job["task"] == "regression"]
    assert len(regressions) == 3
    for job in regressions:
        dataset, url = job["spec"]["dataset"], f"/models/{job['model_id']}/predict"
        reply = ok(upgraded.http.post(url, json={"dataset": dataset, "interval": 0.8}))
        table = upgraded.http.get(f"/datasets/{dataset}/download").content
        actual = pd.read_parquet(io.BytesIO(table))[job["spec"]["target"]]
        assert 0.7 < actual.between(*np.transpose(reply["intervals"])).mean() < 1
