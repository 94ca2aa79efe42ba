"""`foldwise serve`: the API, the pages and the worker pool in one process."""

import gc
import logging
import socket
import sys
import traceback
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from functools import partial
from types import TracebackType
from typing import Any

import uvicorn

from foldwise.cli.database import read_settings
from foldwise.errors import Unavailable
from foldwise.settings import Settings
from foldwise.workers.fork_server import preload

log = logging.getLogger(__name__)


def run(args: Namespace) -> None:
    """Serve until SIGINT or SIGTERM."""
    settings = read_settings(args)
    _start_logging(settings)
    gc.disable()  # imports make many objects and little garbage, so collections only slow them
    with closing(_listen(settings)) as listener:
        if not settings.dask:
            preload()
        # Imported here so that the workers' imports, on another core, overlap with these.
        from foldwise import web
        from foldwise.api.app import create_app
        from foldwise.api.garbage import collect_on_a_timer
        from foldwise.api.protocol import ServerConnection
        from foldwise.api.services import Services
        from foldwise.jobs import compiling
        from foldwise.store import keys

        with closing(Services(settings)) as services, compiling.in_background():
            if services.access.locked_out:
                _, secret = keys.create(services.db, "first admin key", "admin")
                services.access.reload()
                print(
                    f"This address needs a key. Here is one, shown only once: {secret}", flush=True
                )
            app = create_app(services, [web.router])
            config = uvicorn.Config(
                app,
                http=partial(ServerConnection, app, services),  # type: ignore[arg-type]
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=2,
            )
            gc.freeze()  # or each full collection walks the libraries, and stalls predictions
            gc.enable()
            collect_on_a_timer(services.heavy_work)
            host = f"[{settings.host}]" if ":" in settings.host else settings.host
            log.info("Foldwise is at http://%s:%d", host, listener.getsockname()[1])
            _Server(config, services.job_watcher.close).run([listener])


class _Server(uvicorn.Server):
    """A uvicorn server that ends waiting requests on a signal, and then returns normally."""

    def __init__(self, config: uvicorn.Config, end_waits: Callable[[], None]) -> None:
        super().__init__(config)
        self._end_waits = end_waits

    def handle_exit(self, sig: int, frame: Any) -> None:
        # uvicorn's own handler raises the signal again, which would skip our clean-up.
        self.force_exit = self.should_exit
        self.should_exit = True
        self._end_waits()


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise Unavailable(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. "
            "Choose another --host or --port."
        ) from None


class _Formatter(logging.Formatter):
    """Formats log records, leaving exceptions' messages out of tracebacks."""

    def formatException(
        self, ei: tuple[type[BaseException] | None, BaseException | None, TracebackType | None]
    ) -> str:
        """Where and what kind, without the message, which may quote the user's rows."""
        kind, error, trace = ei
        frames = [*traceback.format_tb(trace), *getattr(error, "__notes__", ())]
        return "".join(frames) + getattr(kind, "__name__", "")


def _start_logging(settings: Settings) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("foldwise").setLevel(settings.log_level.upper())
