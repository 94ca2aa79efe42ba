"""Uploaded tables, as Parquet."""

import hashlib

from sqlmodel import col, select

from foldwise.errors import Conflict
from foldwise.schemas.common import Page
from foldwise.schemas.datasets import Dataset
from foldwise.schemas.jobs import UNFINISHED
from foldwise.store import files
from foldwise.store.database import Database
from foldwise.store.queries import missing, newest, require
from foldwise.store.tables import DatasetRow, JobRow, now

_FILE = "table.parquet"
_ORIGINAL = "original"


def add(
    db: Database,
    dataset: Dataset,
    parquet: bytes,
    idempotency_key: str | None,
    original: bytes | None = None,
) -> Dataset:
    """Store a dataset, or return the one that this key stored before."""
    row = DatasetRow(
        id=dataset.id,
        created_at=dataset.created_at or now(),
        digest=hashlib.sha256(parquet).hexdigest(),
        idempotency_key=idempotency_key,
        document=dataset.model_dump_json(),
    )
    with db.write() as session:
        same_key = select(DatasetRow).filter_by(idempotency_key=idempotency_key)
        if idempotency_key and (earlier := session.exec(same_key).first()):
            if earlier.digest != row.digest:
                raise Conflict("This Idempotency-Key was used for another file. Use a new key.")
            return _dataset(earlier)
        session.add(row)
        files.put(session, dataset.id, _FILE, parquet)
        if original is not None:
            files.put(session, dataset.id, _ORIGINAL, original)
    return dataset


def get(db: Database, dataset_id: str) -> Dataset:
    with db.read() as session:
        return _dataset(require(session, DatasetRow, dataset_id, "dataset"))


def digest(db: Database, dataset_id: str) -> str:
    """Equal for datasets that hold the same table."""
    with db.read() as session:
        return require(session, DatasetRow, dataset_id, "dataset").digest


def parquet(db: Database, dataset_id: str) -> bytes:
    return _file(db, dataset_id, _FILE)


def original(db: Database, dataset_id: str) -> bytes:
    """The file as it was uploaded."""
    return _file(db, dataset_id, _ORIGINAL)


def open_parquet(db: Database, dataset_id: str) -> files.StoredFile:
    with db.read() as session:
        length = files.size(session, dataset_id, _FILE) if dataset_id.isprintable() else None
    if length is None:
        raise missing("dataset", dataset_id)
    return files.StoredFile(db.read, dataset_id, _FILE, length)


def _file(db: Database, dataset_id: str, name: str) -> bytes:
    with db.read() as session:
        data = files.get(session, dataset_id, name) if dataset_id.isprintable() else None
    if data is None:
        raise missing("dataset", dataset_id)
    return data


def page(db: Database, limit: int, offset: int) -> Page[Dataset]:
    with db.read() as session:
        rows, total = newest(session, DatasetRow, limit, offset)
        return Page(items=[_dataset(row) for row in rows], total=total)


def delete(db: Database, dataset_id: str) -> None:
    """Delete a dataset that no unfinished job needs. Its jobs and models stay."""
    with db.deleting() as session:
        row = require(session, DatasetRow, dataset_id, "dataset")
        users = select(JobRow.id).where(  # to train on, or as `holdout.dataset`
            (col(JobRow.dataset_id) == dataset_id)
            | col(JobRow.document).contains(f'"{dataset_id}"')
        )
        if job_id := session.exec(users.where(col(JobRow.status).in_(UNFINISHED))).first():
            raise Conflict(f"Job {job_id} still needs this dataset. Cancel it, or let it end.")
        session.delete(row)
        files.remove_all(session, dataset_id)


def _dataset(row: DatasetRow) -> Dataset:
    return Dataset.model_validate_json(row.document)
