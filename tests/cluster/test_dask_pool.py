"""The promises of `Pool` and `PoolSession`, on a scheduler with two workers."""

import os
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from foldwise.engine.fast_paths import failure_counts
from foldwise.errors import Invalid, Unavailable
from foldwise.workers import Stopped, TimedOut, WorkerDied
from foldwise.workers.dask import wire
from foldwise.workers.dask.pool import DaskPool
from tests.cluster import calls
from tests.cluster.dask_cluster import ROOT, Cluster, alive
from tests.fast_paths import failed_paths
from tests.server import eventually

WAIT = 120


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("dask")) as running:
        running.scale(1)
        running.start_worker(threads=2)
        yield running


@pytest.fixture(scope="module")
def client(cluster):
    with cluster.client() as connected:
        yield connected


@pytest.fixture
def pool(cluster):
    with closing(DaskPool(cluster.address)) as opened:
        eventually(lambda: opened.size == 3 and not opened.trouble)
        yield opened


def holder(folder, name):
    """The id of the process that runs a held call, once it has started."""
    eventually((folder / f"{name}.pid").exists)
    return int((folder / f"{name}.pid").read_text())


def fill(session, folder):
    """Hold every thread of the cluster, with as many calls waiting behind."""
    futures = [session.submit(calls.hold, number) for number in range(session.width)]
    eventually(lambda: len(list(folder.glob("*.pid"))) >= 3)
    return futures


def test_a_call_gives_its_result_or_its_own_error(pool):
    session = pool.session(40)
    assert session.submit(calls.add, 2).result(WAIT) == 42
    with pytest.raises(Invalid, match="Too few rows"):
        session.submit(calls.fail, Invalid("Too few rows.")).result(WAIT)
    with pytest.raises(ModuleNotFoundError):
        session.submit(calls.fail, ModuleNotFoundError("of the call, not the cluster")).result(WAIT)


def test_a_fast_path_that_fails_on_a_worker_is_counted_by_the_server(pool):
    assert pool.session("test.on_dask").submit(calls.fail_in_a_fast_path).result(WAIT) == "stock"
    assert failure_counts()["test.on_dask"] == 1
    assert failed_paths() == {"test.on_dask"}


def test_each_thread_fits_in_a_process_of_its_own(pool, tmp_path):
    futures = fill(pool.session(tmp_path), tmp_path)
    assert len({file.read_text() for file in tmp_path.glob("*.pid")}) == pool.busy == 3
    (tmp_path / "go").touch()
    assert [future.result(WAIT) for future in futures] == list(range(6))


def test_a_call_has_one_native_thread(pool):
    assert pool.session(None).submit(calls.threads).result(WAIT) == {1}


def test_a_lone_call_may_use_the_threads_of_all_its_machines_workers(pool):
    assert pool.session(None).cores == 3


def test_fits_do_not_inherit_the_workers_eagerness_to_return_memory(tmp_path):
    name = "MALLOC_TRIM_THRESHOLD_"
    with Cluster(tmp_path) as cluster:
        cluster.scale(0)
        cluster.start_worker(fresh=True)
        with closing(DaskPool(cluster.address)) as pool, cluster.client() as client:
            eventually(lambda: pool.size and not pool.trouble)
            [pid] = client.run(os.getpid).values()
            assert name in psutil.Process(pid).environ()
            assert pool.session(None).submit(calls.variable, name).result(WAIT) is None


def test_a_value_reaches_each_process_once(pool, tmp_path):
    session = pool.session(calls.Counted(tmp_path / "loads"))
    users = {future.result(WAIT) for future in [session.submit(calls.pid) for _ in range(60)]}
    assert sorted(map(int, (tmp_path / "loads").read_text().split())) == sorted(users)


def test_a_worker_fetches_a_value_once_and_forgets_it_afterwards(pool, client):
    def count_fetches(dask_scheduler):
        get, dask_scheduler.fetches = dask_scheduler.handlers["publish_get"], []
        dask_scheduler.handlers["publish_get"] = lambda names: (
            dask_scheduler.fetches.append(names) or get(names)
        )

    def held(dask_worker):
        from foldwise.workers.dask import host

        return len(host._host_of(dask_worker)._sessions)

    client.run_on_scheduler(count_fetches)
    session = pool.session(bytes(1_000_000))
    pids = {future.result(WAIT) for future in [session.submit(calls.pid) for _ in range(60)]}
    workers = {psutil.Process(pid).ppid() for pid in pids}
    assert client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.fetches)) == len(
        workers
    )
    assert any(client.run(held).values())
    session.close()
    eventually(lambda: not client.list_datasets() and not any(client.run(held).values()))


def test_cancelling_kills_a_fit_that_has_started(pool, tmp_path):
    session = pool.session(tmp_path)
    future = session.submit(calls.hold, "fit")
    pid = holder(tmp_path, "fit")
    session.cancel(future)
    assert isinstance(future.exception(WAIT), Stopped)
    eventually(lambda: not alive(pid))
    assert session.submit(calls.pid).result(WAIT) != pid


def test_closing_a_session_stops_its_calls_and_any_later_ones(pool, tmp_path):
    session = pool.session(tmp_path)
    futures = fill(session, tmp_path)
    session.close()
    futures.append(session.submit(calls.pid))
    assert all(isinstance(future.exception(WAIT), Stopped) for future in futures)
    eventually(lambda: not any(alive(int(file.read_text())) for file in tmp_path.glob("*.pid")))


def test_a_time_limit_ends_the_call(pool, tmp_path):
    future = pool.session(tmp_path).submit(calls.hold, "fit", time_limit=0.3)
    assert isinstance(future.exception(WAIT), TimedOut)


def test_a_fit_that_crashes_leaves_the_dask_workers_running(pool, client):
    before = client.run(os.getpid)
    assert isinstance(pool.session(None).submit(calls.crash).exception(WAIT), WorkerDied)
    assert pool.deaths == 1
    assert client.run(os.getpid) == before


def test_a_small_job_passes_long_fits_that_hold_every_thread(pool, tmp_path):
    long_fits = fill(pool.session(tmp_path), tmp_path)
    small = pool.session(1)
    assert [small.submit(calls.add, number).result(WAIT) for number in range(3)] == [1, 2, 3]
    assert not any(future.done() for future in long_fits)


def test_dask_runs_a_call_again_when_its_worker_is_killed(pool, tmp_path):
    future = pool.session(tmp_path).submit(calls.hold, "fit")
    pid = holder(tmp_path, "fit")
    psutil.Process(pid).parent().parent().send_signal(signal.SIGKILL)
    eventually(lambda: not alive(pid) and holder(tmp_path, "fit") != pid)
    (tmp_path / "go").touch()
    assert future.result(WAIT) == "fit"
    assert pool.deaths == 0


def test_a_dead_servers_fits_are_stopped_and_its_value_is_freed(pool, cluster, client, tmp_path):
    program = f"""
import time
from foldwise.workers.dask.pool import DaskPool
from tests.cluster import calls
pool = DaskPool({cluster.address!r})
while pool.trouble:
    time.sleep(0.05)
pool.session({str(tmp_path)!r}).submit(calls.hold, "fit").result()
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=ROOT) as server:
        try:
            pid = holder(tmp_path, "fit")
            assert client.list_datasets()
        finally:
            server.kill()
    eventually(lambda: not alive(pid) and not client.list_datasets())


def test_a_call_that_outlives_each_of_its_dask_workers_is_given_up(pool, client, tmp_path):
    def allow(count):
        client.run_on_scheduler(
            lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", count)
        )

    allow(0)
    try:
        future = pool.session(tmp_path).submit(calls.hold, "fit")
        psutil.Process(holder(tmp_path, "fit")).parent().parent().kill()
        assert isinstance(future.exception(WAIT), WorkerDied)
    finally:
        allow(3)


def test_each_call_checks_its_workers_versions(pool, monkeypatch):
    session, ours = pool.session(1), wire.versions()
    monkeypatch.setattr("foldwise.workers.dask.wire.versions", lambda: ours | {"numpy": "1.0"})
    error = session.submit(calls.add, 1).exception(WAIT)
    assert type(error) is Unavailable
    assert f"numpy is {ours['numpy']} there and 1.0 on the server" in error.detail


def test_a_closed_pool_still_answers(pool):
    pool.close()
    assert isinstance(pool.session(1).submit(calls.add, 1).exception(WAIT), Stopped)


def test_with_no_scheduler_a_call_is_unavailable_and_not_dead(tmp_path):
    with closing(DaskPool(Cluster(tmp_path).address)) as pool:
        eventually(lambda: "cannot be reached" in pool.trouble)
        session = pool.session(1)
        assert type(session.submit(calls.add, 1).exception(WAIT)) is Unavailable
        assert (pool.size, session.width, session.cores) == (0, 1, 1)


@pytest.mark.parametrize("address", ["127.0.0.1", "smoke://127.0.0.1:1", "tcp://127.0.0.1:port"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(Invalid, match="tcp://HOST:8786"):
        DaskPool(address)
