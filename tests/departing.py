"""Clients that leave before their reply, and what the server says that it is doing."""

import json
import socket

from prometheus_client.parser import text_string_to_metric_families


def begin(server, method, path, body=b"", length=None, headers=""):
    """Send a request, and return its socket without reading. Closing that is leaving."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    host = server.url.removeprefix("http://")
    client = socket.create_connection(("127.0.0.1", int(host.partition(":")[2])))
    head = f"{method} {path} HTTP/1.1\r\nHost: {host}\r\nContent-Length: {length or len(body)}\r\n"
    client.sendall(f"{head}{headers}\r\n".encode() + body)
    return client


def gauge(server, name, **labels):
    """The sum of a metric's samples that have these labels."""
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = [s for family in families for s in family.samples if s.name == name]
    return sum(s.value for s in samples if labels.items() <= s.labels.items())


def long_requests(server, state):
    return gauge(server, "foldwise_long_requests", state=state)
