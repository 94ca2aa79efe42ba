"""The signs that a request came through a reverse proxy or a tunnel."""

import re
from functools import lru_cache

_FORWARDING = re.compile(
    # Caddy, Traefik, Apache and most tunnels and load balancers add an X-Forwarded header by
    # default. The rest are left by common configurations.
    rb"^((x-)?forwarded.*|via|x-(real|client|cluster-client)-ip|(true-)?client-ip|cdn-loop"
    rb"|x-(original|envoy|scheme|amzn-trace|varnish).*|cf-(connecting-ip|ray)|tailscale-.*)$",
    re.MULTILINE,
)


def sign_of_proxy(http_version: str, headers: dict[bytes, bytes]) -> str | None:
    """What shows that a proxy passed this request on, or None. The headers are in sent order."""
    if name := _forwarding_header(b"\n".join(headers)):
        return f"it has the header {name[:50].decode('latin-1')}"
    # Stock nginx adds no header, and sends the upstream's own address as Host.
    if http_version == "1.0":
        return "it uses HTTP/1.0, as nginx does"
    connection = headers.get(b"connection", b"").lower()
    # Told to use HTTP/1.1, nginx still puts these two before the headers of its client.
    first_two = connection == b"close" and [*headers][:2] == [b"host", b"connection"]
    if (first_two and b"user-agent" in headers) or (
        connection == b"upgrade" and b"upgrade" not in headers
    ):
        return "its Connection header is the one that nginx writes"
    page = headers.get(b"origin") or headers.get(b"referer")
    same_origin = headers.get(b"sec-fetch-site") == b"same-origin"
    if page and same_origin and page.split(b"/")[2:3] != [headers.get(b"host")]:
        return "the browser called another address than its Host"
    return None


@lru_cache(maxsize=16)  # a client sends the same names each time
def _forwarding_header(names: bytes) -> bytes | None:
    found = _FORWARDING.search(names)
    return found[0] if found else None
