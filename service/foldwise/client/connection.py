"""The client's HTTP connection: it retries transient failures, and raises the server's errors."""

import itertools
import logging
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from secrets import token_hex
from typing import IO, Any

import httpx2
from pydantic import ValidationError

from foldwise import __version__, errors
from foldwise.schemas.common import ERRORS, ProblemDetails

log = logging.getLogger(__name__)

_TRANSIENT = (429, 502, 503, 504)
_LASTING = ("answers_changed", "request_time_limit")  # 503s that asking again would only repeat
_CONNECT_SECONDS = 10
_LONGEST_PAUSE = 2.0
_QUIET_ATTEMPTS = 5


class Connection:
    """Sends requests with retries. Those that create something carry an idempotency key."""

    def __init__(
        self,
        url: str,
        api_key: str | None,
        retry_seconds: float,
        transport: httpx2.BaseTransport | None,
    ) -> None:
        base = _base_url(url)
        self._http = httpx2.Client(base_url=base, headers=_headers(api_key), transport=transport)
        self._shown = str(base.copy_with(userinfo=b""))
        self._retry_seconds = retry_seconds
        self._reached = False

    def close(self) -> None:
        self._http.close()

    def request(
        self,
        method: str,
        path: str,
        params: Mapping[str, Any] | None = None,
        body: bytes | IO[bytes] | None = None,
        key: str | None = None,
        read_seconds: float | None = None,
        until: float = math.inf,
        headers: Mapping[str, str] | None = None,
    ) -> httpx2.Response:
        """A successful reply, or the server's error. A `bytes` body is JSON.

        No attempt is repeated after `until`, a time of `time.monotonic`.
        """
        headers = {**(headers or {}), **({"Idempotency-Key": key} if key else {})}
        deadline = None
        for attempt in itertools.count():
            pause = min(0.1 * 2 ** min(attempt, 10), _LONGEST_PAUSE)
            try:
                reply = self._send(method, path, params or {}, body, headers, read_seconds)
            except httpx2.RequestError as cause:
                error = self._lost(cause)
            else:
                # The attempt whose reply was lost may have deleted it.
                if reply.is_success or (
                    attempt and method == "DELETE" and reply.status_code == 404
                ):
                    return reply
                error = self._refusal(reply)
                if reply.status_code not in _TRANSIENT or error.code in _LASTING:
                    raise error
                with suppress(KeyError, ValueError):
                    pause = max(pause, int(reply.headers["retry-after"]))
            deadline = deadline or min(time.monotonic() + self._retry_seconds, until)
            # An address that has never answered is more likely wrong than restarting.
            if not self._reached or time.monotonic() + pause > deadline:
                break
            if attempt == _QUIET_ATTEMPTS:
                left = deadline - time.monotonic()
                log.warning("Trying again for up to %.0f s: %r", left, error.detail)
            time.sleep(pause)
        raise error

    def _send(
        self,
        method: str,
        path: str,
        params: Mapping[str, Any],
        body: bytes | IO[bytes] | None,
        headers: dict[str, str],
        read_seconds: float | None,
    ) -> httpx2.Response:
        if isinstance(body, bytes):
            headers["Content-Type"] = "application/json"
        elif body is not None:
            headers["Content-Type"] = "application/octet-stream"
            body.seek(0)
        reply = self._http.request(
            method,
            path,
            params={name: value for name, value in params.items() if value is not None},
            content=body,
            headers=headers,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS, read=read_seconds),
        )
        self._reached = True
        return reply

    def _lost(self, cause: httpx2.RequestError) -> errors.FoldwiseError:
        self._reached |= not isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
        reason = str(cause).rstrip(".") or type(cause).__name__
        return errors.Unavailable(
            f"No answer from {self._shown} ({reason}). Check the address, and that the server runs."
        )

    def _refusal(self, reply: httpx2.Response) -> errors.FoldwiseError:
        try:
            problem = ProblemDetails.model_validate_json(reply.content)
        except ValidationError:
            return errors.Unavailable(
                f"{self._shown} answered {reply.status_code} {reply.reason_phrase}, and not as "
                "Foldwise does. Check the address, and any proxy in between."
            )
        kind = ERRORS.get(reply.status_code, errors.FoldwiseError)
        return kind(problem.detail, problem.field, problem.row, problem.column, problem.code)


def request_key(own: str | None = None) -> str:
    """An idempotency key: the caller's `own`, or else a new one."""
    if own and not (own.isascii() and own.isprintable() and own == own.strip()):
        message = "An idempotency key holds printable ASCII, with no space at either end."
        raise errors.Invalid(message, "idempotency_key")
    return own or token_hex(16)


def _base_url(url: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        if (base := httpx2.URL(url)).scheme in ("http", "https") and base.host:
            return base
    raise errors.Invalid("The server's URL must look like http://127.0.0.1:8000.", "url")


def _headers(api_key: str | None) -> dict[bytes, bytes]:
    headers = {b"User-Agent": f"foldwise/{__version__}".encode()}
    if secret := (api_key or "").strip():
        if not secret.isprintable():
            raise errors.Invalid("The API key holds a line break or the like. Copy it again.")
        headers[b"Authorization"] = f"Bearer {secret}".encode()
    return headers
