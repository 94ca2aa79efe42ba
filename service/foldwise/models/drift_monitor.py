"""Stores what loaded models have been asked, as counts, and reports their drift."""

import logging
import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from sklearn.pipeline import Pipeline

from foldwise.engine.capture_warnings import describe
from foldwise.errors import Conflict, FoldwiseError, NotFound
from foldwise.problem.definition import Problem
from foldwise.schemas.models import Model
from foldwise.schemas.monitoring import Drift
from foldwise.serving.drift.counting import InputCounts, InputRecorder
from foldwise.serving.drift.profile import PROFILE_FILE, TrainingProfile, training_profile
from foldwise.serving.drift.report import drift_report
from foldwise.serving.loaded_model import LoadedModel
from foldwise.store import aliases, input_counts, models
from foldwise.store.database import Database

log = logging.getLogger(__name__)

KEPT_HOURS = 168
USUAL_HOURS = 24
_LATEST_ROWS = 1000
_LATEST = ("counts/newest", "counts/previous")


@dataclass(eq=False)
class _Watched:
    """A loaded model's recorder, and the counts that are not stored yet."""

    model_id: str
    loaded: "weakref.ref[LoadedModel]"
    recorder: InputRecorder
    unstored: InputCounts = field(default_factory=InputCounts)


class DriftMonitor:
    """Adds this server's counts to the database. Every method blocks, and no prediction waits.

    A model has counts for each hour of a week. It also has those of its latest thousand rows or
    so, in which a new change shows before it has outweighed a day's rows.
    """

    def __init__(self, db: Database, problem_of: Callable[[Model], Problem]) -> None:
        self._db, self._problem_of = db, problem_of
        self._watched: list[_Watched] = []
        self._flushing = threading.Lock()
        self._aliases: dict[str, str] = {}  # as last seen
        self.rows_by_alias = Counter[str]()
        """Rows that this server's models predicted while an alias named them."""

    def watch(self, loaded: LoadedModel, pipeline: Pipeline) -> None:
        """Start to count a model's inputs. If its profile cannot be had, it serves without."""
        model = loaded.model
        try:
            try:
                profile = self.profile(model)
            except Conflict:  # format 0001 stored none
                profile = training_profile(pipeline, self._problem_of(model))
                models.add_file(
                    self._db, model.id, PROFILE_FILE, profile.model_dump_json().encode()
                )
            loaded.watch(profile)
        except Exception as error:
            log.warning("model=%s is not watched for drift: %s", model.id, describe(error))
        self._watched.append(_Watched(model.id, weakref.ref(loaded), loaded.recorder))

    def profile(self, model: Model) -> TrainingProfile:
        """The summary of a model's training rows. One from format 0001 gets it on first loading."""
        try:
            data = models.read_file(self._db, model.id, PROFILE_FILE)
        except NotFound:
            raise Conflict(
                f"Model {model.id} was stored with no summary of its training rows, and none "
                f"could be made from its dataset, {model.spec.dataset}. Upload the data and "
                "retrain the model, which gives one that is watched for drift.",
                code="no_training_profile",
            ) from None
        return TrainingProfile.model_validate_json(data)

    def flush(self) -> None:
        """Count what was recorded, and store it. After a failure the counts wait in memory."""
        with self._flushing:
            watched = [(each, each.loaded() is None) for each in list(self._watched)]
            taken = [(each, each.recorder.take()) for each, _ in watched]
            if any(counts.rows for _, counts in taken):
                with suppress(FoldwiseError):
                    self._aliases = aliases.targets(self._db)
            for each, counts in taken:
                each.unstored = each.unstored.plus(counts)
                named = (name for name, model in self._aliases.items() if model == each.model_id)
                self.rows_by_alias.update(dict.fromkeys(named, counts.rows))
            for each, evicted in watched:
                if each.unstored.rows and each.recorder.profile:
                    hour = _hour()
                    add = partial(_added, each.unstored, hour)
                    input_counts.update(self._db, each.model_id, [_name(hour), *_LATEST], add)
                    each.unstored = InputCounts()
                if evicted:
                    self._watched.remove(each)

    def try_to_flush(self) -> None:
        """`flush`, for a caller that can do without it."""
        with suppress(FoldwiseError):
            self.flush()

    def recent(self, model: Model, hours: int = USUAL_HOURS) -> Drift:
        """What every server has stored in this hour and the `hours` before, against training."""
        first = _hour() - hours
        names = [*_LATEST, *map(_name, range(first, first + hours + 1))]
        newest, previous, *hourly = input_counts.read(self._db, model.id, names)
        latest = InputCounts.since(first, newest)
        if latest.rows < _LATEST_ROWS:
            latest = InputCounts.since(first, newest, previous)
        windows = [InputCounts.since(first, *hourly), latest]
        report = drift_report(model.id, self.profile(model), windows)
        report.since = datetime.fromtimestamp(first * 3600, UTC)
        return report

    def drifted_by_alias(self) -> dict[str, int]:
        """How many columns have drifted, for each alias whose model has a profile."""
        targets, drifted = aliases.targets(self._db), {}
        for model_id in set(targets.values()):
            with suppress(Conflict, NotFound):
                report = self.recent(models.get(self._db, model_id))
                drifted[model_id] = sum(column.drifted for column in report.columns)
        return {name: drifted[each] for name, each in targets.items() if each in drifted}


def _hour() -> int:
    return int(time.time() // 3600)


def _name(hour: int) -> str:
    """Names come round again, so old hours are overwritten."""
    return f"counts/{hour % (KEPT_HOURS + 1)}"


def _added(
    counts: InputCounts, hour: int, hourly: bytes, newest: bytes, previous: bytes
) -> list[bytes]:
    latest = InputCounts.since(hour - USUAL_HOURS, newest)
    if latest.rows >= _LATEST_ROWS or counts.rows >= _LATEST_ROWS:
        latest, previous = InputCounts(), newest
    totals = InputCounts.since(hour, hourly), latest
    return [*(total.plus(counts).to_bytes(hour) for total in totals), previous]
