"""Datasets, alike whether they were uploaded or are built in."""

from functools import cache
from pathlib import Path

from foldwise.errors import Conflict, Invalid, NotFound
from foldwise.problem.definition import Problem
from foldwise.problem.prepare import prepare
from foldwise.schemas.column_plan import ColumnPlan
from foldwise.schemas.common import Page
from foldwise.schemas.datasets import Dataset, ReadOptions
from foldwise.schemas.spec import JobSpec
from foldwise.settings import MB, Settings
from foldwise.store import datasets
from foldwise.store.database import Database
from foldwise.store.tables import new_id, now
from foldwise.tables.conform import conform
from foldwise.tables.names import NameIndex
from foldwise.tables.parquet import ParquetData, from_parquet, to_parquet
from foldwise.tables.read import read_table
from foldwise.tables.samples import SAMPLES, sample
from foldwise.tables.table import Table

MOST_KEPT_MB = 16
"""A file up to this size is kept beside its table. A larger one would double what it takes."""


class Datasets:
    """Stores, lists and loads uploaded tables and built-in samples. Every method blocks."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._settings = settings

    def add(
        self, path: Path, name: str, options: ReadOptions, idempotency_key: str | None
    ) -> Dataset:
        """Read a file and store it."""
        table = read_table(path, options, self._settings)
        original = path.read_bytes() if path.stat().st_size <= MOST_KEPT_MB * MB else None
        dataset = _describe(new_id("data"), name, table)
        dataset.created_at, dataset.can_reread = now(), original is not None
        dataset.options = options.model_dump(
            include=set(ReadOptions.model_fields), exclude_none=True
        )
        return datasets.add(self._db, dataset, to_parquet(table.frame), idempotency_key, original)

    def write_original(self, dataset_id: str, path: Path) -> None:
        """Write out the file that a dataset was read from."""
        if not self.get(dataset_id).can_reread:
            raise Conflict(
                f"This dataset's file was not kept: only uploads of up to {MOST_KEPT_MB} MB are. "
                "Upload it again with the options."
            )
        path.write_bytes(datasets.original(self._db, dataset_id))

    def get(self, dataset_id: str) -> Dataset:
        if dataset_id in SAMPLES:
            return _describe(dataset_id, dataset_id, sample(dataset_id))
        return datasets.get(self._db, dataset_id)

    def page(self, limit: int, offset: int) -> Page[Dataset]:
        """Uploads, newest first, and then the samples."""
        uploads = datasets.page(self._db, limit, offset)
        samples = SAMPLES[max(0, offset - uploads.total) :][: limit - len(uploads.items)]
        items = [*uploads.items, *map(self.get, samples)]
        return Page(items=items, total=uploads.total + len(SAMPLES))

    def delete(self, dataset_id: str) -> None:
        if dataset_id in SAMPLES:
            raise Conflict(f"{dataset_id!r} is a built-in sample, and cannot be deleted.")
        datasets.delete(self._db, dataset_id)

    def parquet(self, dataset_id: str) -> bytes:
        """The typed table as a Parquet file."""
        if dataset_id in SAMPLES:
            return _sample_parquet(dataset_id)
        return datasets.parquet(self._db, dataset_id)

    def parquet_like(self, dataset_id: str, other_id: str) -> bytes:
        """The columns that a table shares with another, read with that one's names and types."""
        table = self.table(dataset_id)
        names = NameIndex(table.frame.columns)
        shared = [column for column in self.get(other_id).columns if names.candidates(column.name)]
        return to_parquet(conform(table.frame, shared, stored=table.columns))

    def open_parquet(self, dataset_id: str) -> ParquetData:
        """The same file, of which only the parts that are read are loaded."""
        if dataset_id in SAMPLES:
            return _sample_parquet(dataset_id)
        return datasets.open_parquet(self._db, dataset_id)

    def digest(self, dataset_id: str) -> str:
        """Equal for the same table. A sample is fixed by its name and scikit-learn's version."""
        return dataset_id if dataset_id in SAMPLES else datasets.digest(self._db, dataset_id)

    def table(self, dataset_id: str) -> Table:
        if dataset_id in SAMPLES:
            return sample(dataset_id)
        dataset = self.get(dataset_id)
        frame = from_parquet(self.parquet(dataset_id))
        return Table(frame, dataset.columns, dataset.read_as, dataset.warnings)

    def problem(self, spec: JobSpec, plan: ColumnPlan | None) -> Problem:
        """Check a job against its dataset, and make it concrete, with any plan that it stored."""
        return prepare(spec, self.table(spec.dataset), self._settings, plan, self._test_table(spec))

    def _test_table(self, spec: JobSpec) -> Table | None:
        if spec.holdout is None or (dataset_id := spec.holdout.dataset) is None:
            return None
        if dataset_id == spec.dataset:
            message = "The hold-out cannot be the training table. Upload the test rows apart."
            raise Invalid(message, "holdout.dataset")
        try:
            return self.table(dataset_id)
        except NotFound:
            message = f"There is no dataset {dataset_id!r:.100}. Upload the test table first."
            raise Invalid(message, "holdout.dataset") from None


@cache
def _sample_parquet(dataset_id: str) -> bytes:
    return to_parquet(sample(dataset_id).frame)


def _describe(dataset_id: str, name: str, table: Table) -> Dataset:
    return Dataset(
        id=dataset_id,
        name=name,
        rows=len(table.frame),
        columns=table.columns,
        read_as=table.read_as,
        warnings=table.warnings,
        created_at=None,
    )
