"""The whole API inside the command's own process. Nothing listens, on any kind of socket."""

import re
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from secrets import token_hex
from typing import cast

import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from pydantic import SecretStr

from foldwise.api.app import create_app
from foldwise.api.services import Services
from foldwise.client import Client
from foldwise.settings import Settings


@contextmanager
def local_client(settings: Settings) -> Iterator[Client]:
    """A client of the database in `settings`. It runs a job only while it waits for that job."""
    # Whoever can open the database may do anything, so the command gives itself a key.
    key = token_hex(32)
    own = settings.model_copy(update={"api_key": SecretStr(key)})
    with ExitStack() as stack:
        portal = stack.enter_context(start_blocking_portal())
        services = stack.enter_context(closing(Services(own, embedded=True)))
        transport = _InProcess(services, portal)
        yield stack.enter_context(Client("http://localhost", key, 0, transport))


class _InProcess(httpx2.BaseTransport):
    """Hands each request to the application, on the portal's event loop."""

    def __init__(self, services: Services, portal: BlockingPortal) -> None:
        self._services = services
        self._call = partial(portal.call, self._exchange)
        self._asgi = httpx2.ASGITransport(create_app(services))

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        job = re.fullmatch(r"/jobs/(\w+)", request.url.path)
        if job and "wait" in request.url.params:
            self._services.runner.adopt(job[1])
        return self._call(request)

    def close(self) -> None:
        self._services.job_watcher.close()

    async def _exchange(self, request: httpx2.Request) -> httpx2.Response:
        async def body() -> AsyncIterator[bytes]:
            for chunk in cast(Iterable[bytes], request.stream):
                yield chunk

        sent = httpx2.Request(request.method, request.url, headers=request.headers, content=body())
        reply = await self._asgi.handle_async_request(sent)
        return httpx2.Response(
            reply.status_code, headers=reply.headers, content=await reply.aread()
        )
