from contextlib import suppress

import pytest

from foldwise.errors import Conflict, NotFound
from foldwise.schemas.spec import Holdout
from foldwise.store import datasets, endings, jobs
from tests.store.records import add_dataset, add_job, contents, together


def test_a_dataset_comes_back_as_it_was_given(db):
    first, same, other = (add_dataset(db, content) for content in (b"a", b"a", b"b"))
    assert datasets.get(db, first.id) == first
    assert datasets.parquet(db, other.id) == b"b"
    assert datasets.digest(db, first.id) == datasets.digest(db, same.id)
    assert datasets.digest(db, first.id) != datasets.digest(db, other.id)
    assert datasets.page(db, 2, 0).items == [other, same]


def test_uploads_with_one_idempotency_key_make_one_dataset(db):
    assert len({each.id for each in together(6, lambda _: add_dataset(db, key="once"))}) == 1
    with pytest.raises(Conflict, match="another file"):
        add_dataset(db, b"another table", key="once")
    assert len(contents(db)["datasets"]) == len(contents(db)["chunks"]) == 1


def test_a_dataset_can_be_deleted_once_its_jobs_have_ended(db):
    dataset = add_dataset(db)
    job = add_job(db, dataset.id)
    with pytest.raises(Conflict, match=job.id):
        datasets.delete(db, dataset.id)
    endings.cancel(db, job.id)
    datasets.delete(db, dataset.id)
    assert jobs.get(db, job.id).status == "cancelled"
    assert not contents(db)["chunks"]


def test_a_dataset_is_kept_while_a_job_holds_it_out(db):
    held_out = add_dataset(db).id
    other = add_job(db)
    spec = other.spec.changed(holdout=Holdout(dataset=held_out))
    jobs.add(db, other.model_copy(update={"id": "job_2", "spec": spec}), None, "request", 9)
    with pytest.raises(Conflict, match="job_2"):
        datasets.delete(db, held_out)


def test_no_job_is_queued_on_a_dataset_that_is_being_deleted(db):
    def race(dataset_id):
        def attempt(number):
            with suppress(Conflict, NotFound):
                (add_job, datasets.delete)[number](db, dataset_id)
                return True
            return False

        return together(2, attempt)

    assert all(sum(race(add_dataset(db).id)) == 1 for _ in range(15))
