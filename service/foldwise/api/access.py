"""Authentication and authorization: API keys, roles, and the Host and Origin checks."""

import ipaddress
import re
from urllib.parse import urlsplit

from foldwise.errors import Forbidden, Unauthorized
from foldwise.schemas.keys import Role
from foldwise.settings import Settings
from foldwise.store import keys
from foldwise.store.database import Database

PUBLIC = re.compile(r"/(health|docs|openapi\.json|static/.*|docs-assets/.*|v2/health/\w+)?")
"""Paths that hold nobody's data, and need no key."""

SERVING = re.compile(r"/models/[^/]+/(predict|invocations|ping|schema)|/v2(/.*)?")
"""Paths that a predict-only key may use. It may also read one model's description."""

_ONE_MODEL = re.compile(r"/models/[^/]+")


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

    def admit(self, method: str, path: str, headers: dict[bytes, bytes]) -> Role | None:
        """The caller's role, None for a stranger on a public path, or an error."""
        self._check_site(headers)
        if not self.key_required:
            self._check_host(headers.get(b"host", b""))
            return "admin"
        scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
        role = self._roles.get(keys.digest(secret.strip())) if scheme.lower() == b"bearer" else None
        if role == "admin" or (role and may_predict(method, path)) or PUBLIC.fullmatch(path):
            return role
        if role:
            raise Forbidden("This key may only predict. Use an admin key.")
        problem = "That key is not valid." if secret else "This server needs a key."
        raise Unauthorized(f"{problem} Send the header `Authorization: Bearer KEY`.")

    def _check_host(self, header: bytes) -> None:
        """With no key to stop it, a site could point its own name at this machine."""
        if header != self._accepted_host:
            name = _hostname(b"//" + header)
            if not is_loopback(name) and name not in self._hosts:
                raise Forbidden(
                    f"This server does not answer to the host {name[:100]!r}. Use localhost, "
                    "or add the name to FOLDWISE_ALLOWED_HOSTS."
                )
            self._accepted_host = header

    def _check_site(self, headers: dict[bytes, bytes]) -> None:
        """Refuse what a browser sends for another site's page, other than following a link."""
        if origin := headers.get(b"origin"):
            ours = origin.partition(b"://")[2] == headers.get(b"host")
            # Behind a proxy that rewrites Host, the browser's own verdict still holds.
            ours |= headers.get(b"sec-fetch-site") == b"same-origin"
        else:
            ours = headers.get(b"sec-fetch-site") not in (b"cross-site", b"same-site")
            ours |= headers.get(b"sec-fetch-dest") == b"document"
        if not ours and _hostname(origin or b"") not in self._hosts:
            raise Forbidden("Pages of other sites may not call this server.")


def may_predict(method: str, path: str) -> bool:
    """Whether a predict-only key may make this request."""
    return bool(SERVING.fullmatch(path) or (method == "GET" and _ONE_MODEL.fullmatch(path)))


def _hostname(url: bytes) -> str:
    try:
        return urlsplit(url.decode("latin-1")).hostname or ""
    except ValueError:
        return ""
