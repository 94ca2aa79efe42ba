"""Races as whole jobs, in simulated time."""

import runpy

import numpy as np
import pytest

from foldwise.diagnostics.factors import inert_parameters
from foldwise.diagnostics.importance import parameter_importance
from foldwise.errors import Invalid
from foldwise.jobs.datasets import Datasets
from foldwise.reports import plots
from foldwise.reports.script import script
from foldwise.search.results import page
from foldwise.search.strategies import nested_scores
from foldwise.search.trials import score_table
from foldwise.settings import Settings
from tests.finished import evaluator, made_up, trials_of
from tests.jobs.simulated import CRASH, ServerKilled
from tests.made_tables import problem_of

GRID = {"var_smoothing": {"logspace": [-3, 2.5, 12]}}
RACE = {"kind": "race"}


def bayes(**fields):
    """Twelve candidates that share no fit."""
    fields = {"param_grid": GRID, "scoring": "neg_log_loss", "search": RACE} | fields
    return problem_of("breast_cancer", "GaussianNB", **fields)


def same(trials, others):
    return np.array_equal(score_table(trials), score_table(others), equal_nan=True)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"cv": 10},
        {"cv": {"kind": "time_series", "n_splits": 5}},
        {"cv": {"kind": "repeated_kfold", "n_splits": 4, "n_repeats": 3}},
        {"select": "one_standard_error"},
    ],
    ids=str,
)
def test_each_score_is_the_full_grids_and_the_dropped_say_so(simulate, fields):
    simulated = simulate(bayes(**fields))
    job = simulated.run()
    raced = score_table(simulated.trials())
    full = score_table(trials_of(bayes(**fields, search={"kind": "grid"})))
    ran = np.isfinite(raced)
    assert np.array_equal(raced[ran], full[ran])
    assert job.best_score == full[job.best_index].mean()
    assert job.progress.done == job.progress.total == ran.sum() < 0.75 * full.size
    assert job.progress.dropped == full.size - ran.sum()
    results = page(simulated.trials(), job, "rank", 0, 12)
    counts = ran.sum(axis=1)[[item.index for item in results.items]].tolist()
    assert counts == sorted(counts, reverse=True)
    for item in results.items:
        scores, whole = item.scores["neg_log_loss"], ran[item.index].all()
        assert item.status == ("complete" if whole else "dropped")
        if not whole:
            assert item.rank is scores.mean is item.p_value is None
            assert scores.provisional_mean == pytest.approx(np.nanmean(raced[item.index]))


@pytest.mark.parametrize("width", [1, 3, 16])
def test_workers_kills_and_stored_cells_change_nothing(simulate, width):
    problem, rng = bayes(), np.random.default_rng(width)
    expected, simulated = trials_of(problem), simulate(problem)
    for killed_at in (1.2, 1.7):
        with pytest.raises(ServerKilled):
            simulated.run(lambda _: rng.uniform(1, 2), width, killed_at=killed_at)
        simulated.lose_server()
    job = simulated.run(lambda _: rng.uniform(0.1, 2), width)
    assert same(simulated.trials(), expected)
    assert job.progress.done == job.progress.total

    simulate(bayes(search={"kind": "grid"})).run()
    again = simulate(problem)
    again.run(width=width)
    assert same(again.trials(), expected) and not again.pool.fits


def test_idle_workers_start_on_the_next_split(simulate):
    simulated = simulate(bayes())
    simulated.run(width=8)
    assert simulated.pool.time < 5.5, "waiting for each split's last fit would take 6 s"


def test_a_crash_fails_only_its_candidate(simulate):
    simulated = simulate(bayes())
    job = simulated.run(lambda params: CRASH if params["var_smoothing"] == 0.001 else 1, width=4)
    assert simulated.statuses()[0] == "failed" and simulated.statuses().count("failed") == 1
    assert job.progress.done == job.progress.total


def test_at_the_time_limit_the_leader_is_completed(simulate):
    simulated = simulate(bayes(time_limit=7))
    job = simulated.run()
    assert "race was not finished" in job.warnings[-1].message
    assert simulated.statuses().count("complete") == 1
    assert job.best_score == simulated.trials()[job.best_index].mean()


def test_draws_race_inside_nested_cv(simulate):
    drawn = {"param_grid": {"var_smoothing": {"loguniform": [0.001, 100]}}, "cv": 4}
    with pytest.raises(Invalid, match="needs n_iter"):
        bayes(**drawn)
    problem = bayes(**drawn, search=RACE | {"n_iter": 8}, nested_cv=2)
    simulated = simulate(problem)
    job = simulated.run(width=3)
    sampled = trials_of(bayes(**drawn, search={"kind": "random", "n_iter": 8}))
    assert [t.params for t in simulated.trials()] == [t.params for t in sampled]
    assert job.nested_scores == nested_scores(problem, evaluator(problem))
    assert job.progress.done == job.progress.total == 3 * 32 + 2 - job.progress.dropped


@pytest.mark.parametrize("select", ["best", "one_standard_error"])
def test_the_script_finds_the_same_winner(simulate, tmp_path, select):
    simulated = simulate(bayes(select=select))
    job = simulated.run()
    dataset = Datasets(simulated.db, Settings()).get("breast_cancer")
    text = script(simulated.problem, dataset, simulated.trials())
    (tmp_path / "job.py").write_text(text.replace("n_jobs=-1", "n_jobs=1"))
    ran = runpy.run_path(str(tmp_path / "job.py"))
    assert ran["best_score"] == pytest.approx(job.best_score, abs=1e-12)
    assert len(ran["search"].cv_results_["params"]) == simulated.statuses().count("complete")


def test_plots_and_importances_cover_the_dropped_candidates(simulate):
    grid = {"n_neighbors": [1, 9, 99, 299], "p": [1, 2]}
    simulated = simulate(problem_of("breast_cancer", param_grid=grid, search=RACE))
    job, trials = simulated.run(), simulated.trials()
    assert parameter_importance(trials)[0].name == "n_neighbors"
    drawn = {
        name: plots.draw(name, "svg", job, trials)
        for name in ("heat_map-n_neighbors-p", "score-n_neighbors", "history", "split_scores")
    }
    assert b">299<" in drawn["heat_map-n_neighbors-p"]
    assert all(b"estimated" in drawn[name] for name in list(drawn)[:3])


def test_equal_finishers_do_not_make_their_parameter_look_idle():
    finishers = [made_up([0.9, 0.8], {"max_depth": depth}) for depth in (20, 30)]
    assert inert_parameters(finishers) == ["max_depth"]
    assert not inert_parameters([*finishers, made_up([0.5, None], {"max_depth": 1}, dropped=True)])
