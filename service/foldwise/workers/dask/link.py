"""The server's connection to a scheduler, and what it knows of the workers."""

import asyncio
import logging
import pickle
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from distributed import Client
from distributed.comm import get_address_host

from foldwise.workers.dask import host, wire

log = logging.getLogger(__name__)
# It logs a traceback for each lost connection, which `Link` reports in one line.
logging.getLogger("distributed.client").setLevel(logging.CRITICAL)

_CONNECT_SECONDS = 3
_SURVEY_SECONDS = 0.5
_SILENT_SECONDS = 30
# Long enough for a nanny to replace the only worker, whose calls Dask then runs again.
_PATIENCE_SECONDS = 15


class Link:
    """A connection to the scheduler that mends itself and checks each worker.

    It lives on one event loop. Other threads may read `trouble` and `threads`.
    `give_up` is told when calls under way cannot go on, and why.
    """

    def __init__(self, address: str, give_up: Callable[[str], None]) -> None:
        self.client: Client | None = None
        self.trouble: str | None = f"Foldwise is connecting to the Dask scheduler at {address}."
        self.threads: Counter[str] = Counter()  # of the usable workers, by machine
        self._address = address
        self._give_up = give_up
        self._checks: dict[str, asyncio.Task[str | None]] = {}
        self._last_sound = time.monotonic()

    async def keep(self) -> None:
        """Connect, and connect again after every loss, until cancelled."""
        while True:
            try:
                await self._connection()
            except Exception as error:
                # The text of a network error changes with each attempt, and adds nothing.
                cause = "" if isinstance(error, OSError) else f" ({error!r})"
                self.threads = Counter()
                self._report(
                    f"The Dask scheduler at {self._address} cannot be reached{cause}. Start it, "
                    "or correct --dask; jobs wait until then.",
                    patience=0,
                )
            await asyncio.sleep(_SURVEY_SECONDS)

    def session_name(self, token: str) -> str:
        """A name that says whose it is, so that others can tell when its server has gone."""
        return f"{wire.PREFIX}{token}@{self.client.id if self.client else ''}"

    async def _connection(self) -> None:
        client = Client(
            self._address,
            name="foldwise",
            asynchronous=True,
            set_as_default=False,
            direct_to_workers=False,
            timeout=_CONNECT_SECONDS,
        )
        try:
            self.client = await client
            while client.scheduler_comm and not client.scheduler_comm.closed():
                await asyncio.wait_for(self._survey(client), _SILENT_SECONDS)
                await asyncio.sleep(_SURVEY_SECONDS)
            raise ConnectionError("The scheduler closed the connection.")
        finally:
            self.client = None
            self._checks.clear()
            with suppress(Exception):
                await client.close(timeout=1)

    async def _survey(self, client: Client) -> None:
        threads = await client.nthreads()
        self._checks = {
            worker: self._checks.get(worker) or asyncio.create_task(_check(client, worker))
            for worker in threads
        }
        if self._checks:  # or workers that are being checked would be reported as absent
            await asyncio.wait(self._checks.values(), timeout=10, return_when="FIRST_COMPLETED")
        checked = {worker: check.result() for worker, check in self._checks.items() if check.done()}
        by_machine: Counter[str] = Counter()
        for worker in (worker for worker, fault in checked.items() if not fault):
            by_machine[get_address_host(worker)] += threads[worker]
        self.threads = by_machine
        empty = (
            f"The Dask scheduler at {self._address} has no workers ready. "
            f"Start some with `dask worker {self._address}`; jobs wait until then."
        )
        self._report(next(filter(None, checked.values()), None if checked else empty))
        with suppress(Exception):  # a scheduler may be set to run no functions
            await _withdraw_orphans(client)

    def _report(self, trouble: str | None, patience: float = _PATIENCE_SECONDS) -> None:
        if trouble != self.trouble:
            level = logging.WARNING if trouble else logging.INFO
            log.log(level, "%s", trouble or f"The Dask cluster at {self._address} is ready.")
        self.trouble = trouble
        if not trouble:
            self._last_sound = time.monotonic()
        elif time.monotonic() - self._last_sound >= patience:
            self._give_up(trouble)


async def _check(client: Client, worker: str) -> str | None:
    """What is wrong with a worker. Each call checks again, so one that is silent may pass."""
    question = wire.dumps(wire.Deferred(host.greet))
    try:
        answers = await client.run(pickle.loads, question, workers=[worker])
        return wire.mismatch(worker, answers[worker], wire.versions())
    except (ImportError, AttributeError) as error:
        return (
            f"The Dask worker at {worker} cannot load Foldwise ({error}). Install the server's "
            "release of Foldwise there and restart it, or stop it."
        )
    except Exception:
        return None


async def _withdraw_orphans(client: Client) -> None:
    """Free the values of servers that died, which the scheduler would otherwise keep."""
    names = [str(name) for name in await client.list_datasets()]
    owners = {name: name.partition("@")[2] for name in names if name.startswith(wire.PREFIX)}
    if set(owners.values()) - {client.id}:
        living = await client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.clients))
        for name in (name for name, owner in owners.items() if owner not in living):
            await client.unpublish_dataset(name)
