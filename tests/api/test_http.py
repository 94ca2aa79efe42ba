import asyncio

import pytest
import uvicorn
from uvicorn.server import ServerState

from foldwise.api.http import HttpProtocol


class Recording(asyncio.Transport):
    def __init__(self):
        super().__init__()
        self.calls = []

    def write(self, data):
        self.calls.append(data)

    def close(self):
        self.calls.append("closed")

    def is_closing(self):
        return "closed" in self.calls


async def app(scope, receive, send):
    await send(
        {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"2")]}
    )
    await send({"type": "http.response.body", "body": b"ok"})


@pytest.mark.parametrize(("method", "end"), [(b"GET", b"\r\n\r\nok"), (b"HEAD", b"\r\n\r\n")])
@pytest.mark.parametrize(("connection", "after"), [(b"keep-alive", []), (b"close", ["closed"])])
def test_a_reply_is_one_write(method, end, connection, after):
    async def ask():
        config, state = uvicorn.Config(app, log_config=None, ws="none"), ServerState()
        protocol = HttpProtocol(config, state, {})
        protocol.connection_made(transport := Recording())
        protocol.data_received(b"%b / HTTP/1.1\r\nConnection: %b\r\n\r\n" % (method, connection))
        await asyncio.gather(*state.tasks)
        return transport.calls

    reply, *rest = asyncio.run(ask())
    assert reply.startswith(b"HTTP/1.1 200") and reply.endswith(end)
    assert rest == after
