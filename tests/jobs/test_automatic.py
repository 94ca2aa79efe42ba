"""Whole jobs with `"estimator": "auto"`."""

import io
import runpy
import sys

import joblib
import numpy as np
import pytest

from foldwise.catalogue.learners import blend_of
from foldwise.search.automatic import planner
from foldwise.search.trials import Round
from foldwise.store import jobs
from foldwise.store.cells import RESPONSES
from tests.finished import evaluate
from tests.jobs.simulated import ServerKilled
from tests.made_tables import numeric_table, problem_of, table_of
from tests.server import ok

QUICK = {"families": ["linear", "svm", "neighbours"], "cv": 3}


@pytest.fixture(autouse=True)
def few_candidates(monkeypatch):
    monkeypatch.setattr(planner, "MOST_CANDIDATES", 11)


def bent_table(rows=150):
    """A target that is part linear and part not, so that a blend does best."""
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, rows))
    a = a**3  # with far values, to which only a line reaches
    target = 2 * a + 4 * np.abs(b) + rng.normal(size=rows)
    return table_of({"a": a, "b": b, "c": c, "shop": np.arange(rows) % 15, "target": target})


def test_a_resumed_job_refits_nothing_and_ends_with_the_same_blend(simulate):
    problem = problem_of(bent_table(), "auto", groups="shop", time_limit=600, **QUICK)
    whole, killed = simulate(problem), simulate(problem)
    expected = whole.run(width=1)
    assert len(expected.members) > 1
    with pytest.raises(ServerKilled):
        killed.run(width=1, killed_at=whole.pool.time - 2.5)
    before, first_round = len(killed.pool.fits), killed.cache._rounds[0]
    name = RESPONSES + first_round.key(0, 0)
    assert jobs.read_file(killed.db, killed.id, name)
    killed.lose_server()

    job = killed.run(width=1)
    assert (job.members, job.best_score) == (expected.members, expected.best_score)
    assert before + len(killed.pool.fits) == len(whole.pool.fits)
    assert job.progress.done == job.progress.total
    assert jobs.read_file(killed.db, killed.id, name) is None


def test_a_learner_that_never_ends_starves_no_other(simulate):
    simulated = simulate(problem_of(bent_table(), "auto", time_limit=100, **QUICK))
    job = simulated.run(lambda params: 1e6 if "Neighbors" in repr(params["model"]) else 0.1)
    complete = {job.spec.estimator_of(t.params) for t in simulated.trials() if t.complete}
    assert complete - {"VotingRegressor"} == {"Ridge", "TransformedTargetRegressor"}
    assert simulated.pool.time <= 100


def test_the_hold_out_guides_no_choice(simulate):
    problem = problem_of(bent_table(), "auto", time_limit=600, **QUICK)
    first = simulate(problem).run()
    problem.holdout.y[:] = problem.holdout.y[::-1].copy()
    second = simulate(problem).run()
    assert (second.best_params, second.best_score) == (first.best_params, first.best_score)
    assert second.holdout_score < 0 < first.holdout_score


def test_without_an_ensemble_one_ordinary_candidate_wins(simulate):
    problem = problem_of(numeric_table(), "auto", ensemble=False, time_limit=600, **QUICK)
    job = (simulated := simulate(problem)).run()
    assert [(each.index, each.weight) for each in job.members] == [(job.best_index, 1)]
    assert not any("Voting" in repr(trial.params) for trial in simulated.trials())
    [again] = evaluate(problem, Round([job.best_params], problem.splits))
    assert again.mean() == job.best_score


@pytest.fixture
def tune(server, tmp_path, monkeypatch):
    """Runs a job on the server, and checks that its script gets the same hold-out scores."""
    frame = bent_table().frame.assign(weight=[1, 2] * 75, colour=["red", "blue", None] * 50)
    dataset = server.upload(frame)["id"]
    (tmp_path / "data").write_bytes(server.http.get(f"/datasets/{dataset}/download").content)
    monkeypatch.setattr(sys, "argv", ["job.py", str(tmp_path / "data")])

    def run(**fields):
        sent = {"dataset": dataset, "target": "target", "features": [*"ab", "colour"], "cv": 3}
        job = server.finish(ok(server.http.post("/jobs", json=sent | fields), 202)["id"])
        (tmp_path / "job.py").write_text(server.http.get(f"/jobs/{job['id']}/script").text)
        with joblib.parallel_config("sequential"):
            scores = runpy.run_path(str(tmp_path / "job.py"))["holdout_scores"]
        assert scores == pytest.approx(job["holdout_scores"])
        return job, frame

    return run


def test_a_blend_can_be_sent_back_with_weights_and_groups(tune):
    booster = {"estimator": "GradientBoostingRegressor", "params": {"n_estimators": 5}}
    blend = blend_of("regression", {"line": {"estimator": "Ridge"}, "trees": booster}, [0.7, 0.3])
    job, _ = tune(param_grid={"model": [blend["model"]]}, sample_weight="weight", groups="shop")
    assert job["best_params"] == blend


def test_a_blend_serves_like_any_winner(server, tune):
    job, frame = tune(families=["linear", "neighbours"], time_limit=600)
    path, results = f"/jobs/{job['id']}", server.results(job["id"], limit=1000)
    assert (job["spec"]["estimator"], job["task"]) == ("auto", "regression")
    assert job["best_params"]["model"]["estimator"] == "VotingRegressor"
    assert results[job["best_index"]]["rank"] == 1
    assert sum(member["weight"] for member in job["members"]) == pytest.approx(1, abs=1e-3)
    for part in ("predictions", "importances", "plots/history.svg", "results?format=csv"):
        assert server.http.get(f"{path}/{part}").status_code == 200, part

    stored = server.http.get(f"/models/{job['model_id']}/download").content
    assert b"foldwise" not in stored
    rows = frame[job["features"]].head(3)
    served = server.http.post(
        f"/models/{job['model_id']}/predict", json={"rows": rows.head(2).to_dict("records")}
    )
    assert ok(served)["predictions"] == pytest.approx(
        joblib.load(io.BytesIO(stored)).predict(rows)[:2]
    )

    def refitted(index):
        return server.finish(
            ok(server.http.post(f"{path}/models", json={"candidate": index}), 202)["id"]
        )

    assert refitted(job["members"][0]["index"])["best_score"] == job["members"][0]["score"]
    assert refitted(job["best_index"])["holdout_score"] == job["holdout_score"]
