import re
from contextlib import closing

import httpx2
import pytest
from fastapi.routing import iter_route_contexts

from foldwise.api.access import Access
from foldwise.api.app import create_api
from foldwise.errors import Unauthorized
from foldwise.settings import Settings
from foldwise.store import keys
from foldwise.store.migrate import open_database
from tests.server import IRIS, Server, eventually, ok, problem

ADMIN = "admin-secret"
OPEN = {"/health", "/docs", "/openapi.json", "/v2/health/live", "/v2/health/ready"}
FOR_PREDICT_KEYS = {
    "GET /models/x",
    "GET /models/x/schema",
    "GET /models/x/ping",
    "GET /models/x/health",
    "GET /models/x/version",
    "POST /models/x/predict",
    "POST /models/x/invocations",
}


def every_route():
    """Each method and path of the app itself, so that a hidden route is walked too."""
    return [
        (method, re.sub(r"\{.*?\}", "x", route.path))
        for route in iter_route_contexts(create_api().routes)
        for method in sorted(route.methods or ())
    ]


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keyed"), workers=1, api_key=ADMIN) as running:
        yield running


@pytest.fixture
def db(keyed):
    with closing(open_database(str(keyed.settings["db"]))) as opened:
        yield opened


def ask(server, method, path, key=None, **parts):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    # There is no TLS to verify, and loading the certificates takes longer than the request.
    options = {"trust_env": False, "verify": False}
    return httpx2.request(method, server.url + path, headers=headers, **options, **parts)


def new_key(server, db, role):
    key, secret = keys.create(db, "test", role)
    eventually(lambda: ask(server, "GET", "/models/x", secret).status_code == 404)
    return key, secret


def test_every_route_but_the_open_ones_needs_a_key(keyed):
    routes = every_route()
    assert len(routes) > 40
    for key in (None, "wrong"):
        passed = {p for m, p in routes if ask(keyed, m, p, key).status_code != 401}
        assert passed == OPEN
    reply = ask(keyed, "GET", "/jobs")
    assert "Authorization: Bearer" in problem(reply, 401)
    assert reply.headers["www-authenticate"] == "Bearer"


def test_a_predict_key_reaches_only_serving(keyed, db):
    _, secret = new_key(keyed, db, "predict")
    passed = {
        f"{method} {path}"
        for method, path in every_route()
        if path not in OPEN and not path.startswith("/v2")
        if ask(keyed, method, path, secret).status_code != 403
    }
    assert passed == FOR_PREDICT_KEYS
    path = f"/models/{keyed.tune()['model_id']}/predict"
    ok(ask(keyed, "POST", path, secret, json={"rows": [[5, 3, 1, 0.2]]}))
    problem(ask(keyed, "POST", path, secret, json={"dataset": "iris"}), 403)


def test_a_key_is_stored_hashed_never_logged_and_can_be_revoked(keyed, db):
    key, secret = new_key(keyed, db, "admin")
    ok(ask(keyed, "GET", "/jobs", secret))
    on_disk = b"".join(path.read_bytes() for path in keyed.folder.iterdir() if path.is_file())
    assert key.id.encode() in on_disk
    assert secret.encode() not in on_disk
    assert ADMIN.encode() not in on_disk
    keys.revoke(db, key.id)
    eventually(lambda: ask(keyed, "GET", "/jobs", secret).status_code == 401)


def test_any_other_address_needs_a_key_even_when_there_is_none(tmp_path):
    with closing(open_database(str(tmp_path / "a.db"))) as db:
        assert not Access(db, Settings(host="::1")).key_required
        access = Access(db, Settings(host="0.0.0.0"))
    assert access.locked_out
    with pytest.raises(Unauthorized):
        access.admit({"method": "GET"}, "/jobs", {b"host": b"localhost"})


def test_the_first_key_is_made_and_printed_once(tmp_path):
    # The resolver reads this as 127.0.0.1, but to the server it is some other address.
    with Server(tmp_path, workers=1, host="127.1") as server:
        [secret] = re.findall(r"fw_\S+", server.log)
        problem(server.http.get("/jobs"), 401)
        server.stop()
        assert "fw_" not in server.start().log
        ok(ask(server, "GET", "/jobs", secret))


def test_revoking_the_last_key_does_not_open_a_running_server(tmp_path):
    with closing(open_database(str(tmp_path / "a.db"))) as db:
        key, _ = keys.create(db, "only", "admin")
        access = Access(db, Settings())
        keys.revoke(db, key.id)
        access.reload()
    assert access.locked_out


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.example:8000"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ],
)
def test_other_sites_cannot_drive_a_keyless_server(server, headers):
    problem(server.http.post("/jobs/check", json=IRIS, headers=headers), 403)
    problem(server.http.get("/datasets", headers=headers), 403)


def test_our_own_pages_and_links_to_them_get_through(server):
    ok(server.http.post("/jobs/check", json=IRIS, headers={"Origin": server.url}))
    ok(server.http.get("/health", headers={"Host": "localhost:8000"}))
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert server.http.get("/docs", headers=link).status_code == 200
