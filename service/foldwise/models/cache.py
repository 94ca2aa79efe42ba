"""The models that are in memory, by id and by alias."""

import asyncio
import itertools
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass

from foldwise.errors import FoldwiseError, NotFound, Unavailable
from foldwise.models.drift_monitor import DriftMonitor
from foldwise.models.loading import AnswersChanged, ModelLoader, Refit
from foldwise.schemas.models import Model
from foldwise.serving.loaded_model import LoadedModel
from foldwise.serving.threads import ThreadPools
from foldwise.settings import MB, Settings
from foldwise.store import aliases, models
from foldwise.store.database import Database

# The predictor's own arrays are at most about as large as the pipeline's.
_COPIES = 2
_OVERHEAD_BYTES = 256 * 1024
_MOST_PRELOADED = 20
_LOOK_UP_SECONDS = 2.0  # that a model in memory waits for a silent database


@dataclass
class _Entry:
    """A loaded model, and when it was last used."""

    loaded: LoadedModel
    used: int

    @property
    def size(self) -> int:
        return _size(self.loaded.model)


def _size(model: Model) -> int:
    return _COPIES * model.size_bytes + _OVERHEAD_BYTES


class ModelCache:
    """Keeps loaded models in memory, and evicts the least recently used past `model_cache_mb`."""

    def __init__(
        self, db: Database, settings: Settings, refit: Refit, monitor: DriftMonitor | None = None
    ) -> None:
        self._db, self._refit, self._monitor = db, refit, monitor
        self._room = settings.model_cache_mb * MB
        self.threads = ThreadPools()
        self._clock = itertools.count()
        self._lock = threading.Lock()
        self._by_id: dict[str, _Entry] = {}
        self._loading: dict[str, Future[_Entry]] = {}
        # Replaced, never cleared, so that a look-up which began before a change is lost with it.
        self._by_ref: dict[str, _Entry] = {}
        self._refusals: dict[str, str] = {}  # by model id, so that asking again costs no load
        self._aliases = aliases.targets(db)  # as last seen, for when the database is down
        self._invalidating = threading.Lock()
        self.threads.loading.submit(self._preload)

    async def get(self, ref: str) -> LoadedModel:
        """The model with this id or alias. One that was used before costs no query."""
        entry = self._by_ref.get(ref) or await self._find(ref)
        entry.used = next(self._clock)
        return entry.loaded

    def in_memory(self, ref: str) -> LoadedModel | None:
        """What `get` would give, if it would not have to wait."""
        if entry := self._by_ref.get(ref):
            entry.used = next(self._clock)
        return entry.loaded if entry else None

    @property
    def count(self) -> int:
        """How many models are in memory."""
        return len(self._by_id)

    def invalidate(self) -> None:
        """Look every name up again, and let go of deleted models. Blocks; any thread may call."""
        try:
            with self._invalidating:
                self._aliases = aliases.targets(self._db)
        finally:
            self._by_ref, self._refusals = {}, {}
        if held := set(self._by_id):
            gone = held - models.existing(self._db, held)
            with self._lock:
                for model_id in gone:
                    self._by_id.pop(model_id, None)

    def close(self) -> None:
        self.threads.close()

    async def _find(self, ref: str) -> _Entry:
        # An alias can move, and its old model be deleted, between the look-up and the load.
        with suppress(NotFound):
            return await self._look_up(ref)
        return await self._look_up(ref)

    async def _look_up(self, ref: str) -> _Entry:
        by_ref, loop = self._by_ref, asyncio.get_running_loop()
        found = loop.run_in_executor(self.threads.lookups, models.get, self._db, ref)
        await asyncio.wait([found], timeout=_LOOK_UP_SECONDS)
        held = self._by_id.get(self._aliases.get(ref, ref))
        if held and (found.cancel() or isinstance(found.exception(), Unavailable)):
            return by_ref.setdefault(ref, held)
        model = await found
        by_ref[ref] = entry = await asyncio.shield(asyncio.wrap_future(self._ensure_loaded(model)))
        return entry

    def _ensure_loaded(self, model: Model) -> Future[_Entry]:
        with self._lock:
            entry = self._by_id.get(model.id)
            if entry and entry.loaded.model == model:
                done: Future[_Entry] = Future()
                done.set_result(entry)
                return done
            if refusal := self._refusals.get(model.id):
                raise AnswersChanged(refusal)
            if model.id not in self._loading:
                self._loading[model.id] = self.threads.loading.submit(self._load, model.id)
            return self._loading[model.id]

    def _preload(self) -> None:
        """Models with an alias are in use, so their first request should not wait for a load."""
        room = self._room
        for alias in aliases.page(self._db, _MOST_PRELOADED, 0).items:
            with suppress(FoldwiseError):  # whoever asks for this model will be told
                model = models.get(self._db, alias.model_id)
                if (room := room - _size(model)) >= 0:
                    self._ensure_loaded(model).result()
                    wait(list(self._loading.values()))  # those are loads that a request waits for

    def _load(self, model_id: str) -> _Entry:
        try:
            model = models.get(self._db, model_id)
            with self.threads.loading_model():
                loader = ModelLoader(self._db, self._refit, model)
                verified = loader.load()
                loaded = LoadedModel(model, *verified, loader.probes.rows, self.threads)
            if self._monitor:
                self._monitor.watch(loaded, verified.pipeline)
            self.threads.freeze_imports()
            return self._keep(_Entry(loaded, next(self._clock)))
        except AnswersChanged as error:
            self._refusals[model_id] = error.detail
            raise
        finally:
            with self._lock:
                del self._loading[model_id]

    def _keep(self, entry: _Entry) -> _Entry:
        """A model larger than the whole cache is kept alone."""
        with self._lock:
            self._by_id.pop(entry.loaded.model.id, None)
            others = sorted(self._by_id.values(), key=lambda other: other.used)
            excess = entry.size + sum(other.size for other in others) - self._room
            for other in others:
                if excess > 0:
                    excess -= other.size
                    del self._by_id[other.loaded.model.id]
                    self._by_ref = {}
            self._by_id[entry.loaded.model.id] = entry
        return entry
