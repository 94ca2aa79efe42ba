"""A proxy lets no one in, the manual's recipe works, and other sites' pages can only predict."""

import json
import re

import httpx2
import pytest

from tests.databases import free_port
from tests.jobs.slow import ENDLESS
from tests.nginx import documented_proxy, nginx
from tests.server import IRIS, Server, ok, problem

SHOP = "https://shop.example"
ROW = {"rows": [[5, 3, 1, 0.2]]}


@pytest.fixture(scope="module")
def prefixed(tmp_path_factory):
    settings = {"api_key": "secret", "root_path": "/foldwise/", "cors_origins": f"{SHOP}:443/"}
    with Server(tmp_path_factory.mktemp("prefixed"), workers=1, **settings) as running:
        yield running


@pytest.fixture(scope="module")
def proxy(prefixed, tmp_path_factory):
    with documented_proxy(tmp_path_factory.mktemp("nginx"), prefixed) as running:
        yield running


@pytest.mark.parametrize(
    "directives",
    [
        "",
        "proxy_http_version 1.1;",
        "proxy_http_version 1.1; proxy_set_header Connection upgrade;",
        "proxy_http_version 1.1; proxy_set_header Connection ''; proxy_set_header Host ml.example;",
    ],
)
def test_nginx_does_not_open_a_keyless_server(server, tmp_path, directives):
    port = free_port()
    location = f"location / {{ proxy_pass {server.url}; {directives} }}"
    block = f"server {{ listen 127.0.0.1:{port}; {location} }}"
    with (
        nginx(tmp_path, port, block),
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http,
    ):
        for reply in (http.get("/datasets"), http.post("/models/x/predict", json=ROW)):
            assert "foldwise keys create" in problem(reply, 403)


def test_nor_does_the_recipe_if_the_key_is_forgotten(server, tmp_path):
    with documented_proxy(tmp_path, server) as forgetful:
        assert ok(forgetful.http.get("/jobs"), 403)["code"] == "proxy_needs_key"


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Forwarded-For": "192.0.2.1"},
        {"X-Forwarded-Proto": "https"},
        {"Forwarded": "for=192.0.2.1"},
        {"X-Real-IP": "192.0.2.1"},
        {"Via": "1.1 Caddy"},
        {"CF-Connecting-IP": "192.0.2.1"},
        {"Tailscale-User-Login": "someone"},
        {"Origin": "https://ml.example", "Sec-Fetch-Site": "same-origin"},
        {"Referer": "https://ml.example/docs", "Sec-Fetch-Site": "same-origin"},
    ],
)
def test_other_proxies_signs(server, prefixed, headers):
    assert ok(server.http.get("/datasets", headers=headers), 403)["code"] == "proxy_needs_key"
    ok(server.http.get("/health", headers=headers))
    ok(prefixed.http.get("/datasets", headers=headers))


def test_a_direct_client_may_close_its_connection(server):
    ok(server.http.get("/datasets", headers={"Connection": "close"}))


def test_the_recipe_serves_the_api_under_its_prefix(proxy):
    problem(proxy.http.get("/jobs", headers={"Authorization": ""}), 401)
    large = "a,b\n" + "1.5,2.5\n" * 150_000  # past nginx's own limit
    made = [
        proxy.http.post("/datasets", content=large),
        proxy.http.post("/jobs?wait=300", json=IRIS),
    ]
    for reply in made:
        assert (
            ok(proxy.http.get(reply.url.join(reply.headers["location"])))["id"]
            == reply.json()["id"]
        )
    predicted = ok(proxy.http.post(f"/models/{made[1].json()['model_id']}/predict", json=ROW))
    assert predicted["predictions"] == [0]
    assert proxy.http.get("/jobs/?limit=1").headers["location"] == "/foldwise/jobs?limit=1"
    assert ok(proxy.http.get("/v2/models/none"), 404).keys() == {"error"}


def test_the_recipe_serves_the_pages_and_the_api_page_with_no_key(proxy):
    stranger = {"Authorization": ""}
    for path in ("/", "/docs"):
        page = proxy.http.get(path, headers=stranger)
        links = re.findall(r"""(?:src=|href=|url: )["']([^#].*?)["']""", page.text)
        assert len(links) > 2
        for link in links:
            assert proxy.http.get(page.url.join(link), headers=stranger).status_code == 200, link
    assert ok(proxy.http.get("/openapi.json"))["servers"] == [{"url": "/foldwise"}]


def test_the_recipe_passes_on_events_while_the_job_runs(proxy, prefixed):
    job_id = prefixed.submit(**ENDLESS)["id"]
    with proxy.http.stream("GET", f"/jobs/{job_id}/events", timeout=60) as stream:
        states = (json.loads(x[5:])["status"] for x in stream.iter_lines() if x.startswith("data:"))
        assert next(states) in ("queued", "running")
        ok(proxy.http.post(f"/jobs/{job_id}/cancel"))
        assert [*states][-1] == "cancelled"


def test_a_proxy_may_remove_the_prefix(prefixed):
    assert prefixed.http.post("/jobs", json=IRIS).headers["location"].startswith("/foldwise/jobs/")
    assert prefixed.http.get("/docs-assets/swagger-ui.css").status_code == 200


def preflight(server, method, path, origin=SHOP):
    asked = {"Method": method, "Headers": "authorization,content-type"}
    headers = {"Origin": origin} | {f"Access-Control-Request-{k}": v for k, v in asked.items()}
    return httpx2.options(server.url + path, headers=headers, trust_env=False)


def test_a_listed_site_may_predict_and_read_the_errors(prefixed):
    path, origin = f"/models/{prefixed.tune()['model_id']}/predict", {"Origin": SHOP}
    replies = {
        200: prefixed.http.post(path, json=ROW, headers=origin),
        401: prefixed.http.post(path, json=ROW, headers=origin | {"Authorization": ""}),
        403: prefixed.http.post(path, json={"dataset": "iris"}, headers=origin),
        422: prefixed.http.post(path, json={"rows": [[1]]}, headers=origin),
    }
    for status, reply in [*replies.items(), (200, preflight(prefixed, "POST", path))]:
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (status, SHOP)


def test_other_sites_and_other_routes_stay_closed(server, prefixed):
    for reply in (
        preflight(server, "POST", "/models/x/predict"),
        preflight(prefixed, "POST", "/models/x/predict", "https://other.example"),
        preflight(prefixed, "DELETE", "/models/x"),
        preflight(prefixed, "POST", "/jobs"),
        prefixed.http.get("/jobs", headers={"Origin": SHOP}),
        prefixed.http.get("/models/x/download", headers={"Origin": SHOP}),
    ):
        assert "FOLDWISE_CORS_ORIGINS" in problem(reply, 403)
        assert "access-control-allow-origin" not in reply.headers
