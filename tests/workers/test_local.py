"""Turns and memory on the local pool, with real processes."""

import time
from contextlib import closing, contextmanager

import psutil
import pytest

from foldwise.resources import Resources
from foldwise.settings import MB, Settings
from foldwise.workers import Stopped, WorkerDied, local
from foldwise.workers.memory import default_workers
from foldwise.workers.process import WorkerProcess
from tests.cluster import calls
from tests.server import eventually
from tests.workers.calls import occupy


@contextmanager
def pool_of(workers, spare_mb=None):
    """With `spare_mb`, the limit leaves the workers that much beside this process."""
    settings = {"workers": workers}
    if spare_mb:
        local.preload()
        with closing(WorkerProcess()) as process:
            taken = psutil.Process().memory_info().rss + process.shared_bytes
        settings["memory_mb"] = int((taken / MB + spare_mb) / 0.9)
    with closing(local.LocalPool(Settings(**settings))) as pool:
        yield pool


def starts(folder):
    """The name and process id of each start of `occupy`."""
    return [tuple(path.name.split(".")[:2]) for path in folder.glob("*.started")]


def test_a_small_call_passes_many_long_ones_and_none_loses_its_work(tmp_path):
    with pool_of(2) as pool:
        long = [pool.session(tmp_path).submit(occupy, str(n), 0) for n in range(6)]
        eventually(lambda: len(starts(tmp_path)) == 6)
        assert pool.busy == 2
        processes = [psutil.Process(int(pid)) for _, pid in starts(tmp_path)]
        eventually(lambda: sum(p.status() == psutil.STATUS_STOPPED for p in processes) == 4)
        small = pool.session(1)
        assert [small.submit(calls.add, n).result(60) for n in range(9)] == list(range(1, 10))
        (tmp_path / "go").touch()
        assert [future.result(60) for future in long] == [str(n) for n in range(6)]
        assert len(starts(tmp_path)) == 6
        eventually(lambda: sum(p.is_running() for p in processes) <= 2)


def test_a_pause_does_not_count_against_a_time_limit_and_a_paused_call_can_be_cancelled(tmp_path):
    with pool_of(1) as pool:
        session = pool.session(tmp_path)
        future = session.submit(occupy, "first", 0, time_limit=1000)
        [(_, pid)] = eventually(lambda: starts(tmp_path))
        pool.session(tmp_path).submit(occupy, "second", 0)
        [call] = pool.queues[0].started
        with eventually(lambda: call.paused and pool.lock):
            if call.paused:
                before = call.seconds
                pool._charged -= 2000
                pool.dispatch()
                assert call.seconds == before
        session.cancel(future)
        assert isinstance(future.exception(60), Stopped)
        assert not psutil.pid_exists(int(pid))


def test_calls_that_fit_only_one_at_a_time_both_end_and_one_that_never_fits_fails(tmp_path):
    with pool_of(2, spare_mb=500) as pool:
        session = pool.session(tmp_path)
        both = [session.submit(occupy, name, 300) for name in "ab"]
        eventually(lambda: len(starts(tmp_path)) == 2 and pool.busy == 1)
        (tmp_path / "go").touch()
        assert [future.result(60) for future in both] == ["a", "b"]
        assert (len(starts(tmp_path)), pool.deaths) == (3, 0)
        (tmp_path / "go").unlink()
        with pytest.raises(WorkerDied, match="FOLDWISE_MEMORY_MB"):
            session.submit(occupy, "c", 900).result(60)


def test_long_calls_that_fill_the_memory_leave_room_for_a_small_one(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "_RESERVE_SECONDS", 0.5)
    with pool_of(2, spare_mb=600) as pool:
        long = [pool.session(tmp_path).submit(occupy, str(n), 50) for n in range(8)]
        eventually(lambda: len(dict(starts(tmp_path))) == 8)
        assert pool.session(1).submit(calls.add, 1).result(60) == 2
        time.sleep(0.1)
        assert any(queue.waiting for queue in pool.queues.values()), "not all had room"
        (tmp_path / "go").touch()
        assert [future.result(60) for future in long] == [str(n) for n in range(8)]
        names = [name for name, _ in starts(tmp_path)]
        assert names.count("0") == names.count("1") == 1


def test_a_small_container_on_a_large_machine_gets_few_workers():
    assert default_workers(Resources(1024 * MB, 64)) == 2
    assert default_workers(Resources(256 * MB, 64)) == 1
    assert default_workers(Resources(64_000 * MB, 4)) == 4
