"""What a running job writes: its rounds, its cells and its progress."""

import hashlib
import json
import time
from collections.abc import Callable, Sequence

import joblib

from foldwise.engine.search_data import Cell
from foldwise.problem.definition import Problem
from foldwise.schemas.common import Params
from foldwise.serving.packing import library_versions
from foldwise.store import cells, queue
from foldwise.store.cells import StoredRound
from foldwise.store.database import Database

_FLUSH_SECONDS = 0.1

# These fields choose which cells are wanted, or what happens afterwards. All others count as
# deciding a cell's value, so a new field is safe until it is listed here.
_NOT_DECIDING = {
    "dataset",
    "param_grid",
    "cv",
    "search",
    "select",
    "nested_cv",
    "refit_on",
    "time_limit",
    "fit_time_limit",
}


def context_key(problem: Problem, data_digest: str) -> str | None:
    """Equal for jobs in which the same candidate on the same split must score the same."""
    if problem.spec.engine == "sklearn":
        return None
    spec = problem.spec.model_dump(mode="json", exclude=_NOT_DECIDING)
    pipeline = joblib.hash(problem.search_data.estimator, "sha1")
    # A split's key counts within the training rows, and `cv` can decide which rows those are.
    rows = hashlib.blake2b(problem.train.positions.astype("<i8").tobytes()).hexdigest()
    return _digest([data_digest, rows, spec, pipeline, library_versions()])


def candidate_key(params: Params) -> str:
    """Equal for the same values, of the same types, under the same names."""
    return _digest(params)


def _digest(value: object) -> str:
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=10).hexdigest()


class ResultCache:
    """Holds a job's cells by key, and stores new ones a few times a second."""

    def __init__(
        self, db: Database, claim: queue.Claim, context: str | None, changed: Callable[[], None]
    ) -> None:
        self.cells = cells.of_job(db, claim.job.id) if claim.resumed else {}
        self.rounds: list[StoredRound] = []
        self._db = db
        self._claim = claim
        self._context = context
        self._changed = changed
        self._others = cells.of_context(db, context) if context else {}
        self._stored_before = self.cells.keys() | self._others.keys()
        self._done = self._reused = self._rounds_stored = 0
        self._shareable: dict[str, Cell] = {}
        self._private: dict[str, Cell] = {}
        self._started = self._flushed = time.monotonic()

    @property
    def counts(self) -> dict[str, int]:
        """Progress so far, as the store names it."""
        return {"done": self._done, "reused": self._reused}

    def missing(self, keys: Sequence[str]) -> list[int]:
        """The positions of the keys that have no cell yet. The others count as done."""
        absent = []
        for position, key in enumerate(keys):
            if key not in self.cells and key in self._others:
                self.cells[key] = self._private[key] = self._others[key]
            if key in self.cells:
                self._done += 1
                self._reused += key in self._stored_before
            else:
                absent.append(position)
        return absent

    def add(self, key: str, cell: Cell, repeatable: bool) -> None:
        """Record a new cell. A failure may be the machine's, so no other job inherits one."""
        self.cells[key] = cell
        (self._shareable if repeatable and not cell.error else self._private)[key] = cell
        self._done += 1

    def flush_if_due(self) -> None:
        unstored = self._shareable or self._private or self._rounds_stored < len(self.rounds)
        if unstored and time.monotonic() - self._flushed >= _FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Store what is new, and the progress that it makes, in one transaction."""
        job = self._claim.job
        elapsed = time.monotonic() - self._started
        fitted = self._done - self._reused
        left = max(0, job.progress.total - self._done)
        with queue.holding(
            self._db,
            self._claim,
            **self.counts,
            eta_seconds=round(left * elapsed / fitted, 1) if fitted else None,
            searched_seconds=self._claim.searched_seconds + elapsed,
        ) as session:
            for position in range(self._rounds_stored, len(self.rounds)):
                cells.put_round(session, job.id, position, self.rounds[position])
            cells.put_cells(session, job.id, self._context, self._shareable)
            cells.put_cells(session, job.id, None, self._private)
        self._shareable, self._private = {}, {}
        self._rounds_stored, self._flushed = len(self.rounds), time.monotonic()
        self._changed()
