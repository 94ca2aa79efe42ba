"""Time limits, blame and candidates' statuses, in simulated time."""

import io
import math

import pandas as pd
import pytest

from foldwise.jobs.execution import NoModel
from foldwise.reports.csv import results_csv
from foldwise.search.results import page
from foldwise.store import endings, models
from tests.finished import trials_of
from tests.jobs.simulated import CRASH, ServerKilled
from tests.made_tables import problem_of

WIDTHS = [1, 2, 3, 8]


def sweep(sizes, **fields):
    """Candidates that share one fit."""
    grid = {"n_estimators": sizes}
    return problem_of("diabetes", "GradientBoostingRegressor", param_grid=grid, cv=3, **fields)


def separate(sizes, **fields):
    """Candidates that share nothing."""
    grid = {"var_smoothing": sizes}
    return problem_of("iris", "GaussianNB", param_grid=grid, cv=3, **fields)


def nine_takes(seconds):
    return lambda params: seconds if 9 in params.values() else 0.1


def codes(job):
    return [warning.code for warning in job.warnings]


def scores(trials):
    return [trial.scores().tolist() for trial in trials]


@pytest.mark.parametrize("width", WIDTHS)
def test_the_scores_do_not_depend_on_the_workers_and_each_cell_is_fitted_once(simulate, width):
    problem = separate([1, 2, 3, 4, 9])
    simulated = simulate(problem)
    job = simulated.run(nine_takes(3), width)
    assert scores(simulated.trials()) == scores(trials_of(problem))
    assert len(simulated.pool.fits) == job.progress.done == 15


@pytest.mark.parametrize(("width", "early"), [(1, False), (2, True)])
def test_the_leader_is_refitted_beside_the_last_fits_of_busy_workers(simulate, width, early):
    simulated = simulate(separate([1e-9, 20, 40, 80]))
    job = simulated.run(lambda params: 1, width)
    [started] = simulated.pool.refits
    assert (job.best_index, simulated.pool.idle_seconds) == (0, 0)
    assert (started < simulated.pool.time) == early


@pytest.mark.parametrize("width", WIDTHS)
def test_fit_time_limit_fails_only_the_slow_candidate_of_a_sweep(simulate, width):
    simulated = simulate(sweep([2, 4, 9], fit_time_limit=2))
    job = simulated.run(nine_takes(math.inf), width)
    assert simulated.statuses() == ["complete", "complete", "failed"]
    assert "fit_time_limit" in simulated.trials()[2].error
    assert job.best_params == {"n_estimators": 4}

    again = simulate(sweep([2, 4, 9], fit_time_limit=5))
    job = again.run(nine_takes(3), width)
    assert (job.progress.reused, job.best_params) == (6, {"n_estimators": 9})


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize(
    ("kind", "sizes"), [(sweep, [2, 4, 9]), (separate, [2, 4, 9]), (separate, [9, 2, 4])]
)
def test_time_limit_refits_the_best_complete_candidate(simulate, kind, sizes, width):
    simulated = simulate(kind(sizes, time_limit=60))
    job = simulated.run(nine_takes(math.inf), width)
    assert "time_limit" in codes(job)
    assert (job.progress.done, job.progress.total) == (6, 9)
    assert simulated.pool.time == pytest.approx(60, abs=0.11)
    assert not simulated.pool.calls, "the endless fits were stopped"
    results = page(simulated.trials(), job, "index", 0, 3).items
    assert results[job.best_index].rank == 1
    slow = results[sizes.index(9)]
    assert (slow.status, slow.rank) == ("dropped", None)
    assert models.get(simulated.db, job.model_id).params == job.best_params


def test_a_candidate_that_was_put_last_still_completes_if_there_is_time(simulate):
    simulated = simulate(separate([9, 2, 4], time_limit=60))
    tries = iter([math.inf])
    job = simulated.run(lambda params: next(tries, 1), width=1)
    assert "time_limit" not in codes(job)
    assert simulated.pool.fits[-3:] == [{"var_smoothing": 9}] * 3


def test_time_limit_with_no_complete_candidate_says_why(simulate):
    with pytest.raises(NoModel, match="time_limit, 5 s"):
        simulate(separate([9], time_limit=5)).run(nine_takes(math.inf))


def test_a_resumed_job_has_only_the_time_that_was_left(simulate):
    simulated = simulate(separate(list(range(1, 30)), time_limit=20))
    with pytest.raises(ServerKilled):
        simulated.run(killed_at=12.5)
    simulated.lose_server()
    assert "time_limit" in codes(simulated.run())
    assert simulated.pool.time == pytest.approx(8, abs=0.25)


def test_time_limit_during_nested_cv_keeps_the_model(simulate):
    job = simulate(separate([1, 2], nested_cv=2, time_limit=5)).run()
    assert (job.status, job.nested_score, codes(job)) == ("succeeded", None, ["time_limit"])


@pytest.mark.parametrize("width", WIDTHS)
def test_only_the_candidate_that_kills_its_worker_fails(simulate, width):
    simulated = simulate(sweep([2, 9, 4]))
    assert "candidates_failed" in codes(simulated.run(nine_takes(CRASH), width))
    assert [trial.error for trial in simulated.trials()] == [None, "Its worker process died.", None]


def test_a_worker_that_dies_once_fails_nothing(simulate):
    simulated, tries = simulate(separate([1])), iter([CRASH])
    simulated.run(lambda params: next(tries, 1))
    assert simulated.statuses() == ["complete"]


def test_another_server_sees_each_candidate_wait_run_and_complete(simulate):
    simulated = simulate(separate([1, 2]))
    simulated.run(lambda params: 5, width=1)
    assert simulated.seen == [
        ["running", "pending"],
        ["complete", "running"],
        ["complete", "complete"],
    ]


def test_a_later_rounds_fits_are_shown_on_its_own_candidates(simulate):
    simulated = simulate(separate([1, 2, 3, 4], search={"kind": "halving", "factor": 2}))
    simulated.run(lambda params: 5, width=1)
    assert ["complete"] * 4 + ["running", "pending"] in simulated.seen


def test_nothing_is_fitting_once_the_server_is_gone_and_a_cancel_drops_the_rest(simulate):
    simulated = simulate(separate([1, 2, 3]))
    with pytest.raises(ServerKilled):
        simulated.run(lambda params: 5, width=1, killed_at=17)
    assert simulated.statuses() == ["complete", "running", "pending"]
    simulated.lose_server()
    assert simulated.statuses() == ["complete", "pending", "pending"]
    job = endings.cancel(simulated.db, simulated.id)
    table = pd.read_csv(io.BytesIO(results_csv(simulated.trials(), job)))
    assert table["status"].tolist() == ["complete", "dropped", "dropped"]
