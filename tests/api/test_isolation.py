"""One client's work does not hold up another's, and ends when it is no longer wanted."""

import asyncio
import json
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from foldwise.api import caller
from foldwise.api.heavy_work import HeavyWork
from foldwise.api.memory_budget import MemoryBudget
from foldwise.errors import Unavailable
from foldwise.interrupts import checkpoint, on_stop
from foldwise.settings import MB, Settings
from tests.databases import PrivatePostgres
from tests.departing import begin, gauge, long_requests
from tests.jobs.slow import ENDLESS
from tests.server import IRIS, Server, eventually, ok, problem

ROW = {"rows": [[5, 3, 1, 0.2]]}
# None of its 10**9 candidates can run, and a check tries each in turn.
ENDLESS_CHECK = IRIS | {
    "param_grid": {
        "n_neighbors": {"range": [1000, 2000]},
        "leaf_size": {"range": [1, 1001]},
        "p": {"range": [1, 1001]},
    }
}


@pytest.fixture(scope="module")
def roomy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("roomy")
    (folder / "temporary").mkdir()
    variables = {"TMPDIR": str(folder / "temporary")}
    with Server(folder, variables, workers=1, max_candidates=10**9, max_cells=10**10) as running:
        yield running


def test_clients_that_stop_waiting_are_forgotten(roomy):
    job_id = roomy.submit(**ENDLESS)["id"]
    paths = [f"/jobs/{job_id}?wait=300", f"/jobs/{job_id}/events"] * 25
    with begin(roomy, "GET", paths[0]) as staying:
        with ExitStack() as clients:
            for path in paths:
                clients.enter_context(begin(roomy, "GET", path))
            eventually(lambda: long_requests(roomy, "waiting_for_job") == 51)
        eventually(lambda: long_requests(roomy, "waiting_for_job") == 1, seconds=60)
        ok(roomy.http.post(f"/jobs/{job_id}/cancel"))
        assert staying.recv(12) == b"HTTP/1.1 200"


def test_slow_checks_block_no_submit_and_stop_with_their_clients(roomy):
    before = ok(roomy.http.get("/jobs"))["total"]
    with ExitStack() as clients:
        for path in ["/jobs/check", "/jobs"] * 4:
            clients.enter_context(begin(roomy, "POST", path, ENDLESS_CHECK))
        eventually(lambda: long_requests(roomy, "working") == 8)
        roomy.tune()
        assert long_requests(roomy, "working") == 8
    eventually(lambda: long_requests(roomy, "working") == 0)
    assert gauge(roomy, "foldwise_reserved_bytes") == 0
    assert ok(roomy.http.get("/jobs"))["total"] == before + 1
    assert "Traceback" not in roomy.log


def test_a_long_job_body_is_read_whole_or_refused_early(server):
    grids = [{"n_neighbors": [3], "leaf_size": [size]} for size in range(1, 600)]
    assert (
        ok(server.http.post("/jobs/check", json=IRIS | {"param_grid": grids}))["candidates"] == 599
    )
    huge = json.dumps(IRIS | {"param_grid": {"n_neighbors": [12345] * 2_000_000}})
    assert "500,000 values" in problem(server.http.post("/jobs", content=huge), 422)
    assert "50,000 faults" in problem(
        server.http.post("/jobs", json=IRIS | {"exclude": [1] * 50_000}), 422
    )
    assert "not valid JSON" in problem(server.http.post("/jobs", content=huge[:30_000]), 422)


def test_work_stops_at_its_time_limit():
    def forever():
        while True:
            checkpoint()

    async def request():
        await HeavyWork(Settings(request_time_limit=0.05)).compute(forever, 0)

    with pytest.raises(Unavailable, match="FOLDWISE_REQUEST_TIME_LIMIT"):
        asyncio.run(request())


def test_a_wait_for_the_workers_ends_when_its_client_leaves():
    def wait():
        closed = threading.Event()
        with on_stop(closed.set):
            return closed.wait(60)

    async def request():
        caller.closed.set(closed := asyncio.Future())
        closed.set_result(None)
        return await HeavyWork(Settings()).wait_for_pool(wait, 0)

    assert asyncio.run(request())


def test_large_requests_queue_for_memory_and_small_ones_pass():
    async def requests():
        budget = MemoryBudget(800 * MB)

        async def granted():
            for _ in range(5):
                await asyncio.sleep(0)
            return [name for name, task in tasks.items() if task.done() and not task.cancelled()]

        sizes = {"first": 400, "left": 400, "huge": 5000, "fits": 100, "small": 10}
        tasks = {n: asyncio.create_task(budget.acquire(mb * MB)) for n, mb in sizes.items()}
        assert await granted() == ["first", "small"]
        tasks["left"].cancel()
        assert await granted() == ["first", "small"]
        budget.release(400 * MB)
        assert await granted() == ["first", "huge", "small"]
        budget.release(5000 * MB)
        assert await granted() == ["first", "huge", "fits", "small"]
        assert (budget.held, budget.waiting) == (110 * MB, 0)
        tasks = {n: asyncio.create_task(budget.acquire(25 * MB)) for n in range(8)}
        tasks["tiny"] = asyncio.create_task(budget.acquire(1024))
        assert await granted() == [0, 1, 2, 3, 4, "tiny"]

    asyncio.run(requests())


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a temporary file has a name")
def test_an_interrupted_upload_leaves_no_rows(roomy):
    temporary, rows = roomy.folder / "temporary", b"private,1\n" * 200_000
    form = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n' + rows

    def open_files():
        paths = Path(f"/proc/{roomy.pid}/fd").iterdir()
        return [p for p in paths if str(p.resolve()).startswith(f"{temporary}/")]

    def upload_half(clients):
        multipart = "Content-Type: multipart/form-data; boundary=x\r\n"
        for body, headers in ((rows, ""), (form, multipart)):
            clients.enter_context(begin(roomy, "POST", "/datasets", body, 2 * len(body), headers))
        eventually(lambda: len({p.resolve() for p in open_files() if p.stat().st_size > MB}) == 2)

    with ExitStack() as clients:
        upload_half(clients)
    eventually(lambda: not open_files(), seconds=60)
    with ExitStack() as clients:
        upload_half(clients)
        roomy.kill()
    files = [path for path in temporary.rglob("*") if path.is_file()]
    assert not any(b"private" in path.read_bytes() for path in files)
    roomy.start()


def test_models_in_memory_and_metrics_outlast_the_database(tmp_path):
    with PrivatePostgres() as postgres, Server(tmp_path, db=postgres.url, workers=1) as server:
        named, used, unused = (server.tune(seed=seed)["model_id"] for seed in range(3))
        ok(server.http.put("/aliases/live", json={"model_id": named}))
        server.stop()
        server.start()
        ok(server.http.post(f"/models/{used}/predict", json=ROW))
        ok(
            server.http.put("/aliases/other", json={"model_id": used})
        )  # so names are looked up anew
        eventually(lambda: gauge(server, "foldwise_models_loaded") == 2)
        with postgres.frozen(), ExitStack() as waiting:
            for _ in range(45):  # more than there are threads for ordinary requests
                waiting.enter_context(begin(server, "GET", "/health"))
            assert "foldwise_database_up 0.0" in server.http.get("/metrics", timeout=30).text
            ok(server.http.post("/models/live/predict", json=ROW, timeout=30))
        eventually(lambda: gauge(server, "foldwise_database_up"))
        postgres.crash()
        for ref, model in {"live": named, named: named, "other": used, used: used}.items():
            assert ok(server.http.post(f"/models/{ref}/predict", json=ROW))["model_id"] == model
        problem(server.http.post(f"/models/{unused}/predict", json=ROW), 503)
        assert "foldwise_database_up 0.0" in server.http.get("/metrics").text
        postgres.start()
        ok(server.http.put("/aliases/live", json={"model_id": unused}))
        assert ok(server.http.post("/models/live/predict", json=ROW))["model_id"] == unused


def test_too_many_separate_grids_are_refused_though_their_candidates_are_few(server):
    grids = [{"n_neighbors": [1]}] * 5000
    assert ok(server.http.post("/jobs/check", json=IRIS | {"param_grid": grids}))["cells"] == 15_000
    for path in ("/jobs/check", "/jobs"):
        reply = server.http.post(path, json=IRIS | {"param_grid": [*grids, {}]})
        assert "5,001 grids, and may have 5,000" in problem(reply, 422)
