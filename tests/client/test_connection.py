import socket
from concurrent.futures import ThreadPoolExecutor
from secrets import token_hex

import httpx2
import pytest

from foldwise import errors
from foldwise.api import problems
from foldwise.client import Client
from foldwise.schemas.common import ERRORS
from tests.client.proxy import Proxy
from tests.server import Server, eventually

KNN = {"target": "target", "estimator": "KNeighborsClassifier", "cv": 3}


@pytest.fixture
def proxy(server):
    with Proxy(server.http) as running:
        yield running


@pytest.fixture
def client(proxy):
    with Client(proxy.url) as connected:
        yield connected


def test_lost_replies_leave_one_dataset_and_one_job(proxy, client, tmp_path):
    path = tmp_path / f"{token_hex(4)}.csv"
    path.write_text("x,target\n" + "".join(f"{i % 7},{i % 2}\n" for i in range(40)))
    proxy.faults = {"POST": ["drop", "drop", None, "drop"], "GET": ["drop", 502]}

    job = client.tune(path, **KNN)

    assert proxy.seen.count(("POST", "/datasets")) == 3
    assert proxy.seen.count(("POST", "/jobs")) == 2
    stored = [each for each in client.datasets(1000).items if each.name == path.name]
    assert [(each.id, each.rows) for each in stored] == [(job.spec.dataset, 40)]
    assert [each.id for each in client.jobs(dataset=job.spec.dataset).items] == [job.id]


def test_a_lost_reply_does_not_undo_a_rollback_or_fail_a_delete(proxy, client):
    first, second = (client.tune("iris", seed=seed, **KNN).model_id for seed in (1, 2))
    client.set_alias("lossy", first)
    client.set_alias("lossy", second)
    proxy.faults = {"PUT": ["drop"], "POST": ["drop"], "DELETE": ["drop"]}

    history = client.rollback_alias("lossy").history
    assert [change.model_id for change in history] == [first, second, first]
    client.delete_alias("lossy")
    with pytest.raises(errors.NotFound):
        client.delete_alias("lossy")


def test_a_refusal_is_not_repeated_and_carries_the_servers_words(server, proxy, client):
    spec = KNN | {"param_grid": {"n_neighbours": [1]}}
    said = server.http.post("/jobs", json=spec | {"dataset": "iris"}).json()
    with pytest.raises(errors.Invalid) as caught:
        client.submit("iris", **spec)
    assert (str(caught.value), caught.value.field) == (said["detail"], said["field"])
    assert proxy.seen == [("POST", "/jobs")]


def test_a_long_outage_is_mentioned_once(proxy, client, caplog, monkeypatch):
    monkeypatch.setattr("foldwise.client.connection._LONGEST_PAUSE", 0.01)
    proxy.faults = {"GET": [503] * 9}
    assert client.dataset("iris").rows == 150
    assert caplog.text.count("Trying again for up to") == 1


@pytest.mark.parametrize("code", ["answers_changed", "request_time_limit"])
def test_a_503_that_would_only_recur_is_not_retried(code):
    asked = []

    def refuse(request):
        asked.append(request)
        problem = {"title": "Unavailable", "status": 503, "detail": "No.", "code": code}
        return httpx2.Response(503, json=problem)

    client = Client("http://127.0.0.1", retry_seconds=1, transport=httpx2.MockTransport(refuse))
    with pytest.raises(errors.Unavailable):
        client.predict("churn", [[1]])
    assert len(asked) == 1


def test_retrying_ends(proxy):
    proxy.faults = {"GET": [502] * 100}
    with (
        Client(proxy.url, retry_seconds=0.5) as client,
        pytest.raises(errors.Unavailable) as caught,
    ):
        client.jobs()
    assert "502 Bad Gateway" in str(caught.value)
    assert 1 < len(proxy.seen) < 5


def test_an_address_that_never_answered_fails_at_once_and_hides_its_password():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://me:hunter2@127.0.0.1:{reserved.getsockname()[1]}"
        with Client(url, retry_seconds=1e9) as client, pytest.raises(errors.Unavailable) as caught:
            client.jobs()
    assert "No answer from http://127.0.0.1" in str(caught.value)


def test_a_reply_from_another_program_is_named_as_such(proxy, client):
    proxy.faults = {"GET": [200]}
    with pytest.raises(errors.Unavailable, match="Check the server's address"):
        client.jobs()


def test_waiting_outlasts_a_crash_of_the_server(tmp_path):
    slow = {"estimator": "RandomForestClassifier", "param_grid": {"max_depth": [2, 3, 4]}}
    with Server(tmp_path, workers=1) as server, Client(server.url, retry_seconds=600) as client:
        server.settings["port"] = server.url.rpartition(":")[2]
        job = client.submit("iris", target="target", **slow)
        with ThreadPoolExecutor(1) as threads:
            waiting = threads.submit(client.wait, job.id)
            eventually(lambda: server.job(job.id)["status"] == "running")
            server.kill()
            assert not waiting.done()
            server.start()
            assert waiting.result().status == "succeeded"


def test_each_status_raises_the_error_that_the_server_had():
    for status, kind in ERRORS.items():
        assert problems.describe(kind("Why.")).status == status
    defined = {kind for kind in vars(errors).values() if isinstance(kind, type)}
    defined = {kind for kind in defined if errors.FoldwiseError in kind.__mro__[1:]}
    assert defined == set(ERRORS.values())


@pytest.mark.parametrize("url", ["localhost:8000", "ftp://127.0.0.1", "http://", "http://[::"])
def test_a_url_must_be_one(url):
    with pytest.raises(errors.Invalid, match="must look like"):
        Client(url)
