"""Authentication and authorization: API keys, roles, and the Host and Origin checks."""

import ipaddress
import re
from urllib.parse import urlsplit

from starlette.types import Scope

from foldwise.api.proxies import sign_of_proxy
from foldwise.errors import Forbidden, Unauthorized
from foldwise.schemas.keys import Role
from foldwise.settings import Settings
from foldwise.store import keys
from foldwise.store.database import Database

PUBLIC = re.compile(r"/(health|docs|openapi\.json|static/.*|docs-assets/.*|v2/health/\w+)?")
"""Paths that hold nobody's data, and need no key."""

SERVING = re.compile(r"/models/[^/]+/(predict|invocations|ping|health|version|schema)|/v2(/.*)?")
"""Paths that a predict-only key may use. It may also read one model's description."""

_ONE_MODEL = re.compile(r"/models/[^/]+")
_MAKE_A_KEY = (
    "Make a key with `foldwise keys create NAME --role admin`, or set FOLDWISE_API_KEY, and send "
    "it as `Authorization: Bearer KEY`."
)


def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Access:
    """Admits or refuses each request. It holds the keys in memory, so that costs no query."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._hosts = {name.lower() for name in settings.allowed_hosts.replace(",", " ").split()}
        secret = settings.api_key.get_secret_value().encode() if settings.api_key else None
        self._fixed: dict[str, Role] = {keys.digest(secret): "admin"} if secret else {}
        self._roles: dict[str, Role] = {}
        self._accepted_host = b""
        self._origins = {origin.encode() for origin in settings.cors_origins.split()}
        self.key_required = not is_loopback(settings.host)
        self.reload()

    @property
    def locked_out(self) -> bool:
        """Whether a key is required and there is none."""
        return self.key_required and not self._roles

    def reload(self) -> None:
        """Read the keys again. Revoking the last one does not open a running server."""
        stored = {digest: key.role for digest, key in keys.by_digest(self._db).items()}
        self._roles = stored | self._fixed
        self.key_required |= bool(self._roles)

    def shares_with(self, method: str, path: str, headers: dict[bytes, bytes]) -> bool:
        """Whether this request, or the one that it asks leave for, is open to its page by CORS."""
        if not self._origins or b"origin" not in headers:
            return False
        if method == "OPTIONS":
            method = headers.get(b"access-control-request-method", b"").decode("latin-1")
        return bool(self._origins & {headers[b"origin"], b"*"}) and may_predict(method, path)

    def admit(self, scope: Scope, path: str, headers: dict[bytes, bytes]) -> Role | None:
        """The caller's role, None for a stranger on a public path, or an error."""
        method, foreign = scope["method"], self._is_foreign(headers)
        if foreign and not self.shares_with(method, path, headers):
            raise Forbidden(
                "Pages of other sites may not call this server. To let one call predict, add it "
                "to FOLDWISE_CORS_ORIGINS.",
                code="foreign_site",
            )
        if self.key_required:
            role = self._by_key(method, path, headers)
        else:
            role = self._without_key(scope, path, headers)
        return "predict" if foreign and role else role

    def _by_key(self, method: str, path: str, headers: dict[bytes, bytes]) -> Role | None:
        scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
        role = self._roles.get(keys.digest(secret.strip())) if scheme.lower() == b"bearer" else None
        if role == "admin" or (role and may_predict(method, path)) or PUBLIC.fullmatch(path):
            return role
        if role:
            raise Forbidden("This key may only predict. Use an admin key.")
        problem = "That key is not valid." if secret else "This server needs a key."
        raise Unauthorized(f"{problem} Send the header `Authorization: Bearer KEY`.")

    def _without_key(self, scope: Scope, path: str, headers: dict[bytes, bytes]) -> Role | None:
        """Only this machine is trusted, and a proxy makes everyone seem to be on it."""
        sign = sign_of_proxy(scope["http_version"], headers)
        sign = sign or self._check_host(headers.get(b"host", b""), scope.get("server"))
        if sign is None:
            return "admin"
        if PUBLIC.fullmatch(path):
            return None
        raise Forbidden(
            f"This request seems to come through a proxy ({sign}), and this server has no key, "
            f"so anyone who reaches the proxy could do anything. {_MAKE_A_KEY}",
            code="proxy_needs_key",
        )

    def _check_host(self, header: bytes, server: tuple[str, int | None] | None) -> str | None:
        """With no key to stop it, a site could point its own name at this machine.

        Returns a sign of a proxy that passes Host on unchanged, as HAProxy does, if there is one.
        """
        if header != self._accepted_host and not is_loopback(name := _hostname(b"//" + header)):
            if name not in self._hosts:
                raise Forbidden(
                    f"This server has no key, so it does not answer to the host {name[:100]!r}. "
                    f"{_MAKE_A_KEY} If no proxy or tunnel is in front, you can instead use "
                    "localhost, or add the name to FOLDWISE_ALLOWED_HOSTS.",
                    code="foreign_host",
                )
            if server and (header.partition(b":")[2] or b"80") != str(server[1]).encode():
                return "its Host names another port than this server's"
        self._accepted_host = header
        return None

    def _is_foreign(self, headers: dict[bytes, bytes]) -> bool:
        """Whether a browser sent this for another site's page, other than by following a link."""
        if origin := headers.get(b"origin"):
            ours = origin.partition(b"://")[2] == headers.get(b"host")
            # Behind a proxy that rewrites Host, the browser's own verdict still holds.
            ours |= headers.get(b"sec-fetch-site") == b"same-origin"
        else:
            ours = headers.get(b"sec-fetch-site") not in (b"cross-site", b"same-site")
            ours |= headers.get(b"sec-fetch-dest") == b"document"
        return not ours and _hostname(origin or b"") not in self._hosts


def may_predict(method: str, path: str) -> bool:
    """Whether a predict-only key may make this request."""
    return bool(SERVING.fullmatch(path) or (method == "GET" and _ONE_MODEL.fullmatch(path)))


def _hostname(url: bytes) -> str:
    try:
        return urlsplit(url.decode("latin-1")).hostname or ""
    except ValueError:
        return ""
