"""Small records to store, and threads to store them from."""

import threading
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import select
from sqlmodel import SQLModel

from foldwise.engine.search_data import Cell
from foldwise.schemas.datasets import Column, Dataset, ReadAs
from foldwise.schemas.jobs import Job, Progress, RowCounts
from foldwise.schemas.models import Model
from foldwise.schemas.spec import JobSpec
from foldwise.store import aliases, cells, datasets, decisions, endings, jobs, keys, queue
from foldwise.store.cells import StoredRound
from foldwise.store.tables import new_id, now

COLUMN = Column(name="größe 尺寸", type="number", missing=0, distinct=3)
SPEC = JobSpec(
    dataset="iris", target="target", estimator="Ridge", param_grid={"alpha": [1, 1.0, "a\0b"]}
)
ROUND = StoredRound([{"alpha": 1}, {"alpha": 1.0}], ["a", "b"], ["0", "1"], 0, None)


def add_dataset(db, content=b"table", key=None):
    dataset = Dataset(
        id=new_id("data"),
        name="données.csv",
        rows=3,
        columns=[COLUMN],
        read_as=ReadAs(format="csv"),
        warnings=[],
        created_at=now(),
    )
    return datasets.add(db, dataset, content, key)


def add_job(db, dataset="iris", key=None, digest="request", max_queued=1000):
    job = Job(
        id=new_id("job"),
        status="queued",
        spec=SPEC.changed(dataset=dataset),
        task="regression",
        features=[COLUMN.name],
        rows=RowCounts(train=2, holdout=1, dropped=0),
        progress=Progress(total=4),
        created_at=now(),
    )
    return jobs.add(db, job, key, digest, max_queued)


def succeed(db, claim, content=b"model", **fields):
    """End a claimed job with a round, a cell, a decision and a model, and return the model."""
    model = Model(
        id=new_id("model"),
        job_id=claim.job.id,
        estimator="Ridge",
        task="regression",
        target=COLUMN,
        columns=[COLUMN],
        example={},
        classes=None,
        params={"alpha": 1.0},
        spec=claim.job.spec,
        cv_score=0.5,
        holdout_scores=None,
        versions={},
        size_bytes=len(content),
        created_at=now(),
    )
    with queue.holding(db, claim) as session:
        cells.put_round(session, claim.job.id, 0, ROUND)
        cells.put_cells(session, claim.job.id, "context", {"a0": Cell((0.5,))})
        decisions.put(session, claim.job.id, {"kept": [1]})
    ended = claim.job.model_copy(update={"model_id": model.id, **fields})
    endings.succeed(db, claim, ended, model, {"pipeline.joblib": content})
    return model


def claimed(db, **job):
    add_job(db, **job)
    return queue.claim(db, [])


def fill(db, content=b"model"):
    """Put something in every table, and return the model."""
    model = succeed(db, claimed(db, dataset=add_dataset(db, key="upload").id, key="job"), content)
    aliases.put(db, "production", model.id)
    keys.create(db, "deploy", "predict")
    return model


def contents(db):
    """Every row of every table."""
    with db.read() as session:
        return {
            table.name: {tuple(row) for row in session.execute(select(table))}
            for table in SQLModel.metadata.sorted_tables
        }


def together(count, function):
    """The results of `function(0)`, `function(1)`, ... in threads that start at one moment."""
    barrier = threading.Barrier(count)

    def run(number):
        barrier.wait()
        return function(number)

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(run, range(count)))
