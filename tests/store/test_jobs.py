from contextlib import suppress

import pytest

from foldwise.errors import Busy, Conflict, NotFound
from foldwise.store import cells, datasets, endings, jobs, models
from tests.store.records import add_dataset, add_job, claimed, contents, succeed, together


def test_a_job_comes_back_as_it_was_given(db):
    job = add_job(db)
    assert jobs.get(db, job.id).model_dump_json() == job.model_dump_json()
    assert repr(jobs.get(db, job.id).spec.param_grid) == repr({"alpha": [1, 1.0, "a\0b"]})


def test_requests_with_one_idempotency_key_make_one_job(db):
    assert len({job.id for job in together(6, lambda _: add_job(db, key="once"))}) == 1
    assert jobs.by_key(db, "once", "request").id == jobs.page(db, 10, 0, None, None).items[0].id
    assert jobs.by_key(db, "other", "request") is None
    with pytest.raises(Conflict, match="another job"):
        add_job(db, key="once", digest="another request")
    assert len(contents(db)["jobs"]) == 1


def test_the_queue_limit_holds_under_a_rush(db):
    def add(_):
        with suppress(Busy):
            return add_job(db, max_queued=3)

    assert sum(map(bool, together(8, add))) == 3
    assert jobs.count_unfinished(db) == {"queued": 3, "running": 0}


def test_pages_are_newest_first_and_filtered(db):
    dataset = add_dataset(db).id
    first, second, third = (add_job(db, name).id for name in ("iris", dataset, "iris"))
    endings.cancel(db, third)

    def listed(*query):
        page = jobs.page(db, *query)
        return [job.id for job in page.items], page.total

    assert listed(2, 1, None, None) == ([second, first], 3)
    assert listed(10, 0, "iris", None) == ([third, first], 2)
    assert listed(10, 0, "iris", "queued") == ([first], 1)


def test_cancelling_twice_is_once_and_an_ended_job_cannot_be(db):
    job = add_job(db)
    assert endings.cancel(db, job.id) == endings.cancel(db, job.id)
    with pytest.raises(Conflict, match="already succeeded"):
        endings.cancel(db, succeed(db, claimed(db)).job_id)


def test_deleting_a_job_takes_its_rounds_cells_and_files_but_not_its_model(db):
    kept = succeed(db, claimed(db))
    before = contents(db)
    model = succeed(db, claimed(db))
    jobs.write_file(db, model.job_id, "plot.svg", b"<svg/>")
    assert jobs.read_file(db, model.job_id, "plot.svg") == b"<svg/>"
    jobs.delete(db, model.job_id)
    assert models.read_file(db, model.id, "pipeline.joblib") == b"model"
    assert cells.of_job(db, kept.job_id)
    models.delete(db, model.id)
    assert contents(db) | {"revision": set()} == before
    with pytest.raises(NotFound):
        jobs.write_file(db, model.job_id, "plot.svg", b"too late")


def test_an_unfinished_job_cannot_be_deleted(db):
    with pytest.raises(Conflict, match="Cancel it first"):
        jobs.delete(db, add_job(db).id)


@pytest.mark.parametrize("name", ["nothing", "nul\0", "'; --"])
def test_any_unknown_id_is_not_found(db, name):
    for find in (jobs.get, endings.cancel, jobs.delete, datasets.parquet, models.get, add_job):
        with pytest.raises(NotFound):
            find(db, name)


def test_jobs_sort_by_what_their_documents_hold(db):
    def ended(score, params):
        return succeed(db, claimed(db), best_score=score, best_params=params).job_id

    def order(sort, descending, offset=0):
        return [job.id for job in jobs.page(db, 9, offset, None, None, sort, descending).items]

    ridge, svr = ended(-10.0, {}), ended(0.5, {"model": "SVR"})
    lasso, queued = ended(-9.0, {"model": {"estimator": "Lasso"}}), add_job(db).id
    assert order("best_score", True) == [svr, lasso, ridge, queued]
    assert order("best_score", False, offset=1) == [lasso, svr, queued]
    assert order("estimator", False) == [lasso, queued, ridge, svr]
    assert order("status", True) == [lasso, svr, ridge, queued]
    assert order("target", True) == order("created_at", False)[::-1] == [queued, lasso, svr, ridge]
