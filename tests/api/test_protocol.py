"""The fast path of a connection, beside the application's own replies, on raw sockets."""

import asyncio
import json
import random
import re
from contextlib import asynccontextmanager, closing
from itertools import pairwise

import pytest
import uvicorn
from uvicorn.server import ServerState

from foldwise.api.app import create_app
from foldwise.api.protocol import ServerConnection
from foldwise.api.services import Services
from foldwise.settings import Settings
from tests.serving.deployed import ROWS, deployed

KEY = "for-tests-only"


@pytest.fixture(scope="module")
def services(server):
    with closing(Services(Settings(db=str(server.settings["db"]), api_key=KEY), True)) as opened:
        yield opened


@pytest.fixture(scope="module")
def guard(services):
    return create_app(services)


@pytest.fixture
def post(server):
    def request(rows=ROWS[:1], ending="predict", key=KEY, more="", **options):
        body = json.dumps({"rows": rows, **options})
        return (
            f"POST /models/{deployed(server).id}/{ending} HTTP/1.1\r\nHost: localhost\r\n{more}"
            f"Authorization: Bearer {key}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}"
        ).encode()

    return request


class Exchange:
    """A connection to a server that counts the requests which reach its application."""

    def __init__(self, guard):
        self._guard, self.reached, self.state = guard, 0, ServerState()
        self.state.default_headers = [(b"date", b"today")]

    async def __call__(self, scope, receive, send):
        self.reached += 1
        await self._guard(scope, receive, send)

    async def replies(self, *pieces, count=1):
        for piece in pieces:
            self.writer.write(piece)
            await asyncio.sleep(0.001)
        return [await asyncio.wait_for(self._reply(), 60) for _ in range(count)]

    async def _reply(self):
        head = await self.reader.readuntil(b"\r\n\r\n")
        body = await self.reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        return re.sub(rb"x-request-id: \S+", b"x-request-id", head) + body


@asynccontextmanager
async def connected(guard, services, first):
    exchange = Exchange(guard)
    config = uvicorn.Config(exchange, interface="asgi3", log_config=None, proxy_headers=False)
    options = {"config": config, "server_state": exchange.state, "app_state": {}}
    listener = await asyncio.get_running_loop().create_server(
        lambda: ServerConnection(guard, services, **options), "127.0.0.1", 0
    )
    with closing(listener):
        address = listener.sockets[0].getsockname()
        exchange.reader, exchange.writer = await asyncio.open_connection(*address)
        with closing(exchange.writer):
            await exchange.replies(first)  # which loads the model
            exchange.reached = 0
            yield exchange


def test_a_usual_request_gets_the_applications_bytes_without_reaching_it(guard, services, post):
    async def run():
        async with connected(guard, services, post()) as exchange:
            for rows in (ROWS[:1], ROWS[:1] * 2000):
                before = exchange.reached
                fast = await exchange.replies(post(rows, probabilities=True))
                assert exchange.reached == before and fast[0].startswith(b"HTTP/1.1 200")
                slow = post(rows, "predict?format=json", probabilities=True)
                assert await exchange.replies(slow) == fast and exchange.reached == before + 1

    asyncio.run(run())


def test_requests_that_are_cut_anywhere_or_sent_early_are_answered_in_order(guard, services, post):
    requests = [
        *(post([row]) for row in ROWS[:3]),
        post([ROWS[0] | {"age": "old"}]),
        post([ROWS[0], list(ROWS[1].values())]),
        post(key="wrong"),
        post(more="Origin: http://elsewhere.example\r\n"),
        post(ending="nothing/predict"),
        b"GET /v2/health/live HTTP/1.1\r\nHost: localhost\r\n\r\n",
    ]

    async def run():
        async with connected(guard, services, post()) as exchange:
            alone = {each: (await exchange.replies(each))[0] for each in requests}
            statuses = [int(reply.split()[1]) for reply in alone.values()]
            assert statuses == [200, 200, 200, 422, 200, 401, 403, 404, 200]
            rng = random.Random(0)
            for _ in range(40):
                sent = [requests[0], *rng.choices(requests, k=rng.randrange(4))]
                whole = b"".join(sent)
                cuts = [0, *sorted(rng.sample(range(len(whole)), rng.randrange(4))), len(whole)]
                pieces = [whole[a:b] for a, b in pairwise(cuts)]
                assert await exchange.replies(*pieces, count=len(sent)) == [alone[r] for r in sent]

    asyncio.run(run())


def test_a_body_that_looks_like_a_request_stays_a_body(guard, services, post):
    head = b"POST /nothing HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(post())

    async def run():
        async with connected(guard, services, post()) as exchange:
            assert (await exchange.replies(head))[0].startswith(b"HTTP/1.1 401")
            [reply] = await exchange.replies(post(), post(key="wrong"))
            assert reply.startswith(b"HTTP/1.1 401")

    asyncio.run(run())


def test_a_wrong_key_is_refused_before_its_body_is_sent(guard, services, post):
    async def run():
        async with connected(guard, services, post()) as exchange:
            [reply] = await exchange.replies(post(key="wrong")[:-5])
            assert reply.startswith(b"HTTP/1.1 401")

    asyncio.run(run())


def test_a_server_that_stops_first_answers_the_request_in_hand(guard, services, post):
    async def run():
        async with connected(guard, services, post()) as exchange:
            await exchange.replies(post()[:-5], count=0)
            [connection] = exchange.state.connections
            while not connection._request:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            connection.shutdown()
            assert (await exchange.replies(post()[-5:]))[0].startswith(b"HTTP/1.1 200")
            assert await asyncio.wait_for(exchange.reader.read(), 60) == b""

    asyncio.run(run())
