"""The whole API inside the command's own process. Nothing listens, on any kind of socket."""

import re
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from secrets import token_hex
from typing import Any, cast

import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from pydantic import SecretStr

from service.api.app import create_app
from service.api.services import Services, open_pool
from service.client import Client
from service.jobs.pools import Pool
from service.jobs.runner import Runner, _Running
from service.schemas.jobs import UNFINISHED
from service.settings import Settings
from service.store import jobs, queue


@contextmanager
def local_client(settings: Settings) -> Iterator[Client]:
    """A client of the database in `settings`. It runs a job only while it waits for that job."""
    # Whoever can open the database may do anything, so the command gives itself a key.
    key = token_hex(32)
    own = settings.model_copy(update={"api_key": SecretStr(key), "max_running_jobs": 0})
    with ExitStack() as stack:
        portal = stack.enter_context(start_blocking_portal())
        services = stack.enter_context(closing(Services(own, cast(Pool, _PoolOnDemand(own)))))
        transport = _InProcess(services, portal)
        yield stack.enter_context(Client("http://localhost", key, 0, transport))


class _PoolOnDemand:
    """A `Pool` that has no workers until something has to be fitted."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._pool: Pool | None = None
        self._opening = threading.Lock()

    def __getattr__(self, name: str) -> Any:
        with self._opening:
            self._pool = self._pool or open_pool(self._settings)
        return getattr(self._pool, name)

    @property
    def trouble(self) -> str | None:
        return self._pool.trouble if self._pool else None

    def close(self) -> None:
        with self._opening:
            if self._pool:
                self._pool.close()


class _OneJobRunner(Runner):
    """Leaves the rest of the queue to servers, as it will not stay to finish it."""

    def __init__(self, services: Services, job_id: str) -> None:
        self._job_id = job_id
        changed: Callable[[str], None] = services.waiting.changed
        super().__init__(services.db, services.settings, services.library, services.pool, changed)

    def _claim_all(self) -> None:
        if self._running or self._pool.trouble:
            return
        pages = [jobs.page(self._db, 2**31, 0, None, status) for status in UNFINISHED]
        others = {job.id for page in pages for job in page.items} - {self._job_id}
        if claim := queue.any_claimable(self._db, others) and queue.claim(self._db, others):
            running = self._running[claim.job.id] = _Running(claim)
            running.thread = threading.Thread(target=self._work, args=(running, None), daemon=True)
            running.thread.start()


class _InProcess(httpx2.BaseTransport):
    """Hands each request to the application, on the portal's event loop."""

    def __init__(self, services: Services, portal: BlockingPortal) -> None:
        self._services = services
        self._call = partial(portal.call, self._exchange)
        self._asgi = httpx2.ASGITransport(create_app(services))
        self._runners: dict[str, Runner] = {}

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        job = re.fullmatch(r"/jobs/(\w+)", request.url.path)
        if job and "wait" in request.url.params and job[1] not in self._runners:
            self._runners[job[1]] = _OneJobRunner(self._services, job[1])
        return self._call(request)

    def close(self) -> None:
        self._services.waiting.close()
        for runner in self._runners.values():
            runner.close()

    async def _exchange(self, request: httpx2.Request) -> httpx2.Response:
        async def body() -> AsyncIterator[bytes]:
            for chunk in cast(Iterable[bytes], request.stream):
                yield chunk

        sent = httpx2.Request(request.method, request.url, headers=request.headers, content=body())
        reply = await self._asgi.handle_async_request(sent)
        return httpx2.Response(
            reply.status_code, headers=reply.headers, content=await reply.aread()
        )
