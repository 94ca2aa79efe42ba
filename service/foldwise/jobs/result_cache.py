"""What a running job reads back and writes: its rounds, cells, decisions and progress."""

import hashlib
import io
import json
from collections.abc import Callable, Collection
from typing import Any

import joblib
import numpy as np

from foldwise.engine.search_data import Cell
from foldwise.interrupts import checkpoint, interruptible
from foldwise.jobs.clock import Clock
from foldwise.problem.definition import Problem
from foldwise.schemas.common import Params
from foldwise.search.results import Leaderboard
from foldwise.search.trials import Round, Trial
from foldwise.serving.packing import library_versions
from foldwise.store import cells, decisions, files, jobs, queue
from foldwise.store.cells import StoredRound
from foldwise.store.database import Database

_FLUSH_SECONDS = 0.1
_REST_PER_RANKING = 20  # so that finding the leader of a huge grid takes little from fitting it

# These fields choose which cells are wanted, or what happens afterwards. All others count as
# deciding a cell's value, so a new field is safe until it is listed here.
_NOT_DECIDING = {
    "name",
    "tags",
    "dataset",
    "param_grid",
    "cv",
    "search",
    "select",
    "nested_cv",
    "refit_on",
    "time_limit",
    "fit_time_limit",
    "families",
    "ensemble",
}


def context_key(problem: Problem, data_digest: str) -> str | None:
    """Equal for jobs in which the same candidate on the same split must score the same."""
    if problem.spec.engine == "sklearn":
        return None
    spec = problem.spec.model_dump(mode="json", exclude=_NOT_DECIDING)
    pipeline = joblib.hash(problem.search_data.estimator, "sha1")
    # A split's key counts within the training rows, and `cv` can decide which rows those are.
    rows = hashlib.blake2b(problem.train.positions.astype("<i8").tobytes()).hexdigest()
    # The grid can decide the plans of the estimators that it swaps in.
    plan = problem.column_plan and problem.column_plan.model_dump(mode="json")
    # It can also take a fold column out of the features, and put inner folds in time order.
    by_cv = [list(problem.train.X), problem.train.periods is not None]
    return _digest([data_digest, rows, by_cv, spec, pipeline, plan, library_versions()])


def candidate_key(params: Params) -> str:
    """Equal for the same values, of the same types, under the same names."""
    return _digest(params)


def _digest(value: object) -> str:
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=10).hexdigest()


class ResultCache:
    """A job's results in memory, with those of earlier attempts and of equal jobs.

    What is new is stored a few times a second, in one transaction, so the database never holds a
    cell without the round and the decisions that led to it.
    """

    def __init__(
        self,
        db: Database,
        claim: queue.Claim,
        context: str | None,
        changed: Callable[[], None],
        clock: Clock,
    ) -> None:
        self.cells = cells.of_job(db, claim.job.id) if claim.resumed else {}
        self._decisions = decisions.of_job(db, claim.job.id) if claim.resumed else {}
        self._rounds: dict[int, StoredRound] = {}
        self._db = db
        self._claim = claim
        self._context = context
        self._changed = changed
        self._clock = clock
        # An automatic search needs each fit's predictions and time, which only its own cells have.
        reuses = not claim.job.spec.is_automatic
        self._others = cells.of_context(db, context) if context and reuses else {}
        self._new_responses: dict[str, bytes] = {}
        self._stored_before = self.cells.keys() | self._others.keys()
        self.progressed = False  # this attempt has stored a cell
        self._done = self._reused = 0
        self._latest: Round | None = None
        self._asked = np.zeros((0, 0), dtype=bool)  # which of the latest round's cells have been
        self._dropped = self._dropped_before = 0  # cells: of the latest round, and of earlier ones
        self._leader = claim.job.leader
        self._leader_is_stale = False
        self._next_ranking = clock.now()
        self._fitting: list[int] = []
        self._stored_fitting: list[int] = []
        self._new_rounds: dict[int, StoredRound] = {}
        self._new_decisions: dict[str, Any] = {}
        self._reusable: dict[str, Cell] = {}
        self._copied: dict[str, Cell] = {}
        self._private: dict[str, Cell] = {}
        self._started = self._flushed = clock.now()

    def trials(self) -> list[Trial]:
        """Every candidate of the listed rounds, with its cells so far."""
        return [trial for stored in self._rounds.values() for trial in stored.trials(self.cells)]

    def decide(self, name: str, make: Callable[[], Any]) -> Any:
        """A strategy's `Decide`: what the job has decided under this name, or else `make()`."""
        if name not in self._decisions:
            self._decisions[name] = self._new_decisions[name] = decisions.as_stored(make())
        return self._decisions[name]

    def begin_round(self, proposed: Round, listed: bool) -> StoredRound:
        """The round with its keys. A `listed` one is stored, in place of any of its iteration."""
        stored = StoredRound(
            proposed.candidates,
            [candidate_key(params) for params in interruptible(proposed.candidates)],
            [split.key for split in proposed.splits],
            proposed.iteration,
            proposed.n_resources,
            sorted(proposed.dropped),
        )
        if listed:
            self._rounds[stored.iteration] = self._new_rounds[stored.iteration] = stored
        if (job := self._claim.job).spec.is_automatic:  # whose size is only known as it goes
            proposed_cells = sum(
                len(r.candidates) * len(r.split_keys) for r in self._rounds.values()
            )
            job.progress.total = proposed_cells - job.progress.dropped
        return stored

    def responses(self, index: int) -> list[np.ndarray] | None:
        """A listed candidate's predictions on each split; None unless all were kept."""
        places = [(r, at) for r in self._rounds.values() for at in range(len(r.candidates))]
        stored, at = places[index]
        found = []
        for split in range(len(stored.split_keys)):
            name = cells.RESPONSES + stored.key(at, split)
            data = self._new_responses.get(name) or jobs.read_file(
                self._db, self._claim.job.id, name
            )
            if data is None:
                return None
            found.append(np.load(io.BytesIO(data)))
        return found

    def missing(self, proposed: Round, stored: StoredRound) -> dict[int, set[int]]:
        """For each split to be scored, the candidates with no cell. The others count as done."""
        if not (self._latest and proposed.continues(self._latest)):
            self._asked = np.zeros((len(proposed.candidates), len(proposed.splits)), dtype=bool)
            self._dropped_before += self._dropped
        self._latest = proposed
        self._dropped = int((~self._asked[stored.dropped, :]).sum())
        wanted = sorted(set(range(len(proposed.candidates))).difference(proposed.dropped))
        splits = proposed.only_splits
        missing = {}
        for split in range(len(proposed.splits)) if splits is None else splits:
            checkpoint()
            asked = self._asked[:, split].tolist()
            missing[split] = {c for c in wanted if not self._take(stored.key(c, split), asked[c])}
            self._asked[wanted, split] = True
        return missing

    def knows(self, stored: StoredRound, candidate: int, split: int) -> bool:
        """Whether a cell would need no fit if it were asked for."""
        key = stored.key(candidate, split)
        return key in self.cells or key in self._others

    def add(
        self, stored: StoredRound, candidate: int, split: int, cell: Cell, reusable: bool = True
    ) -> None:
        """Record a new cell. A failure may be the machine's, so no other job inherits one."""
        key = stored.key(candidate, split)
        if cell.response is not None:
            np.save(saved := io.BytesIO(), cell.response)
            self._new_responses[cells.RESPONSES + key] = saved.getvalue()
            cell = cell._replace(response=None)
        kept = self._reusable if reusable and not cell.error else self._private
        self.cells[key] = kept[key] = cell
        self._done += 1

    def mark_fitting(self, stored: StoredRound, candidates: Collection[int]) -> None:
        """Note which candidates of a listed round the workers have in hand."""
        earlier = (each for each in self._rounds.values() if each.iteration < stored.iteration)
        first = sum(len(each.candidates) for each in earlier)
        self._fitting = sorted(first + candidate for candidate in candidates)

    def flush_if_due(self) -> None:
        """Flush, if anything is new and the last time was not just now."""
        unstored = self._has_new_cells() or self._new_rounds or self._new_decisions
        due = self._clock.now() - self._flushed >= _FLUSH_SECONDS
        if due and (unstored or self._fitting != self._stored_fitting or self._ranking_is_due()):
            self.flush()

    def flush(self) -> None:
        """Store what is new, and the progress that it makes, in one transaction."""
        job = self._claim.job
        elapsed = self._clock.now() - self._started
        fitted = self._done - self._reused
        dropped = self._dropped_before + self._dropped
        left = max(0, job.progress.total + job.progress.dropped - dropped - self._done)
        eta = round(left * elapsed / fitted, 1) if fitted else None
        searched = self._claim.searched_seconds + elapsed
        grown: dict[str, Any] = {}
        if job.spec.is_automatic:
            eta = round(max(0, (job.spec.time_limit or 0) - searched), 1)
            grown = {"document": job.model_dump_json()} if self._new_rounds else {}
        progresses = self._has_new_cells()
        self._leader_is_stale |= progresses
        if self._ranking_is_due():
            self._rank()
        with queue.holding(
            self._db,
            self._claim,
            done=self._done,
            reused=self._reused,
            dropped=dropped,
            leader=self._leader and self._leader.model_dump_json(),
            fitting=cells.dump(self._fitting),
            eta_seconds=eta,
            searched_seconds=searched,
            **grown,
            **({"attempts": 0} if progresses else {}),
        ) as session:
            for position, stored in self._new_rounds.items():
                cells.put_round(session, job.id, position, stored)
            for name, data in self._new_responses.items():
                files.put(session, job.id, name, data)
            decisions.put(session, job.id, self._new_decisions)
            cells.put_cells(session, job.id, self._context, self._reusable)
            cells.put_cells(session, job.id, cells.copied(self._context), self._copied)
            cells.put_cells(session, job.id, None, self._private)
        self._reusable, self._copied, self._private = {}, {}, {}
        self._new_rounds, self._new_decisions, self._new_responses = {}, {}, {}
        self.progressed |= progresses
        self._stored_fitting, self._flushed = self._fitting, self._clock.now()
        self._changed()

    def _has_new_cells(self) -> bool:
        return bool(self._reusable or self._copied or self._private)

    def _ranking_is_due(self) -> bool:
        return self._leader_is_stale and self._clock.now() >= self._next_ranking

    def _rank(self) -> None:
        started = self._clock.now()
        self._leader = Leaderboard(self.trials(), self._claim.job).leader
        self._leader_is_stale = False
        self._next_ranking = started + _REST_PER_RANKING * (self._clock.now() - started)

    def _take(self, key: str, asked_before: bool) -> bool:
        """Whether the cell exists. If so it is now the job's own, and counts as done once."""
        if key not in self.cells and key in self._others:
            self.cells[key] = self._copied[key] = self._others[key]
        if key not in self.cells:
            return False
        if not asked_before:
            self._done += 1
            self._reused += key in self._stored_before
        return True
