"""A pool of warm local processes that can be paused or killed one at a time."""

import itertools
import logging
import math
import pickle
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import psutil

from foldwise.resources import usable_resources
from foldwise.settings import Settings
from foldwise.workers import Result, Stopped, TimedOut, WorkerDied
from foldwise.workers.fork_server import preload
from foldwise.workers.memory import LEAST_CALL_BYTES, WorkerMemory, default_workers, expected_bytes
from foldwise.workers.process import PROCESS_BYTES, WorkerProcess
from foldwise.workers.turns import CallQueue, LocalCall, Turns, charge

log = logging.getLogger(__name__)

_IDLE_TICK_SECONDS = 0.25
_SURPLUS_SECONDS = 2.0  # how long a process beyond the pool's size waits for another call
_RESERVE_SECONDS = 3.0  # how long a call may hold the memory that is kept for small jobs


class _Evicted(Exception):
    """The call's memory is needed. It starts again later, and its caller never knows."""


@dataclass(eq=False)
class _Worker:
    """A process, and the call that its thread is making."""

    process: WorkerProcess | None = None
    call: LocalCall | None = None
    idle_since: float = field(default_factory=time.monotonic)
    bytes_before_call: int = 0
    woken: threading.Event = field(default_factory=threading.Event)


class _PickledOnce:
    """Pickles a session's value when a worker first needs it."""

    def __init__(self, value: Any) -> None:
        self._value = value
        self._pickled: bytes | None = None
        self._lock = threading.Lock()

    def __call__(self) -> bytes:
        with self._lock:
            self._pickled = self._pickled or pickle.dumps(self._value, protocol=5)
            return self._pickled


class LocalSession:
    """One job's `PoolSession` on the local pool."""

    def __init__(self, pool: "LocalPool", queue: CallQueue) -> None:
        self._pool = pool
        self._queue = queue

    @property
    def width(self) -> int:
        return self._pool.size

    @property
    def cores(self) -> int:
        return max(1, self._pool.size // max(1, len(self._pool.queues)))

    def submit(
        self, function: Callable[..., Result], *args: Any, time_limit: float | None = None
    ) -> Future[Result]:
        call = LocalCall(self._queue, (function, args), time_limit)
        with self._pool.lock:
            if self._queue.number not in self._pool.queues:
                call.future.set_exception(Stopped())
            else:
                self._queue.waiting.append(call)
                self._pool.dispatch()
        return call.future

    def cancel(self, future: Future[Any]) -> None:
        self._stop(lambda call: call.future is future)

    def close(self) -> None:
        with self._pool.lock:
            self._pool.queues.pop(self._queue.number, None)
            self._stop(lambda call: True)

    def _stop(self, chosen: Callable[[LocalCall], bool]) -> None:
        with self._pool.lock:
            for call in filter(chosen, self._queue.started):
                call.error = Stopped()
            for call in list(filter(chosen, self._queue.waiting)):
                self._queue.waiting.remove(call)
                call.future.set_exception(Stopped())


class LocalPool:
    """A `Pool` of processes on this machine, of which at most `size` run at once.

    Each has a thread that makes its calls. One more thread enforces the limits on time and memory.
    A long call is paused, in its process, while a session that has had less time runs in another.
    """

    trouble = None

    def __init__(self, settings: Settings) -> None:
        preload()
        resources = usable_resources(settings)
        self.size = settings.workers or default_workers(resources)
        self.deaths = 0
        self.queues: dict[int, CallQueue] = {}  # of the open sessions
        self.lock = threading.RLock()
        self._memory = WorkerMemory(settings, resources, self.size)
        self._numbers = itertools.count()
        self._closed = False
        self._charged = time.monotonic()
        self._call_started = threading.Event()
        self._workers: dict[_Worker, threading.Thread] = {}
        warm = [WorkerProcess() for _ in range(self.size)]
        self._memory.measure(warm)
        with self.lock:
            for process in warm:
                self._add_worker(process)
        threading.Thread(target=self._watch, name="limits", daemon=True).start()

    @property
    def busy(self) -> int:
        with self.lock:
            return sum(not call.paused for call in self._started())

    def session(self, value: Any) -> LocalSession:
        with self.lock:
            queue = CallQueue(next(self._numbers), _PickledOnce(value))
            if not self._closed:
                self.queues[queue.number] = queue
        return LocalSession(self, queue)

    def close(self) -> None:
        with self.lock:
            self._closed = True
            for queue in list(self.queues.values()):
                LocalSession(self, queue).close()
            self._kill_stopped()
            workers = dict(self._workers)
        for worker, thread in workers.items():
            worker.woken.set()
            thread.join()

    def dispatch(self) -> None:
        """Start, pause and resume calls until the right ones run. The caller holds the lock."""
        now = time.monotonic()
        charge(self.queues.values(), now - self._charged)
        for worker in self._workers:
            if worker.process and worker.call and not worker.call.paused:
                worker.call.seconds += now - self._charged
        self._charged = now
        while self._give_a_turn(Turns(self.queues.values())):
            pass
        for worker in self._workers:
            if worker.process:
                worker.process.set_paused(bool(worker.call and worker.call.paused))

    def _started(self) -> list[LocalCall]:
        return [worker.call for worker in self._workers if worker.call]

    def _give_a_turn(self, turns: Turns) -> bool:
        running = [call for call in self._started() if not call.paused]
        saving_up = False  # a session that comes earlier waits for memory
        for queue in turns.wanting():
            giving_way = None
            if len(running) >= self.size and not (giving_way := turns.to_pause(queue, running)):
                continue
            if paused := queue.paused:
                paused.paused = False
            elif not self._start(queue, saving_up, may_evict=queue is turns.newest):
                saving_up |= not queue.started
                continue
            if giving_way:
                giving_way.paused = True
            return True
        return False

    def _start(self, queue: CallQueue, saving_up: bool, may_evict: bool) -> bool:
        """Give a session's next call a process, if there is memory for it."""
        call, started = queue.waiting[0], self._started()
        idle = [worker for worker in self._workers if not worker.call]
        unborn = sum(not worker.process for worker in self._workers)
        needed = expected_bytes(call) + (0 if idle else PROCESS_BYTES)
        left = self._memory.room(started, unborn) - needed
        call.on_reserve = len(started) >= self.size and left < self._memory.reserve_bytes
        may_be_small = not queue.is_long and queue.recent_seconds < _RESERVE_SECONDS
        if started and (call.on_reserve or saving_up) and not may_be_small:
            return False
        if started and left < 0:
            if may_evict and may_be_small:
                for other in started:
                    if other.on_reserve and other.queue is not queue:
                        other.error = other.error or _Evicted()
            return False
        worker = max(idle, key=lambda each: _warmth(each, queue)) if idle else self._add_worker()
        worker.call = queue.waiting.popleft()
        worker.bytes_before_call = worker.process.own_bytes if worker.process else PROCESS_BYTES
        queue.started.append(call)
        worker.woken.set()
        self._call_started.set()
        return True

    def _add_worker(self, process: WorkerProcess | None = None) -> _Worker:
        worker = _Worker(process)
        thread = threading.Thread(target=self._feed, args=(worker,), name="pool", daemon=True)
        self._workers[worker] = thread
        thread.start()
        return worker

    def _feed(self, worker: _Worker) -> None:
        while not self._retires(worker):
            if worker.process and not worker.process.alive:
                worker.process.close()
                with self.lock:
                    worker.process = None
            if not worker.process and (worker.call or len(self._workers) <= self.size):
                try:
                    worker.process = WorkerProcess()
                except (OSError, EOFError, psutil.Error) as error:
                    log.error("A worker could not be started: %s", error)
            if worker.call:
                self._run(worker, worker.call)
            else:
                worker.woken.wait(_IDLE_TICK_SECONDS)
                worker.woken.clear()
            if worker.process:
                worker.process.keep_only(self.queues)
        if worker.process:
            worker.process.close()

    def _retires(self, worker: _Worker) -> bool:
        with self.lock:
            is_surplus = len(self._workers) > self.size and (
                not worker.process or time.monotonic() - worker.idle_since > _SURPLUS_SECONDS
            )
            if worker.call or not (self._closed or is_surplus):
                return False
            del self._workers[worker]
            return True

    def _run(self, worker: _Worker, call: LocalCall) -> None:
        queue, process = call.queue, worker.process
        result, error = None, call.error
        try:
            if process is None:
                raise WorkerDied("No worker process could be started; the server's log says why.")
            if not error:
                result = process.call(queue.number, queue.pickled_value, call.work)
        except WorkerDied as failure:
            error = call.error or failure
        except Exception as failure:
            error = failure
        with self.lock:
            if isinstance(error, _Evicted) and isinstance(call.error, Stopped):
                error = call.error
            queue.started.remove(call)
            worker.call, worker.idle_since = None, time.monotonic()
            self.deaths += isinstance(error, WorkerDied)
            if isinstance(error, _Evicted):
                queue.waiting.appendleft(LocalCall(queue, call.work, call.time_limit, call.future))
            self.dispatch()
        if error is None:
            call.future.set_result(result)
        elif not isinstance(error, _Evicted):
            call.future.set_exception(error)

    def _watch(self) -> None:
        while not self._closed:
            with self.lock:
                self._call_started.clear()
                self._memory.measure([each.process for each in self._workers if each.process])
                for worker in self._workers:
                    if worker.call and (process := worker.process) and not worker.call.error:
                        self._check(worker.call, process, worker.bytes_before_call)
                if self._memory.free_bytes < 0:
                    self._free_memory()
                self._kill_stopped()
                self.dispatch()
                is_idle = not self._started()
            if is_idle:
                self._call_started.wait(_IDLE_TICK_SECONDS)
            time.sleep(self._memory.watch_seconds)

    def _check(self, call: LocalCall, process: WorkerProcess, bytes_before: int) -> None:
        call.grown_bytes = max(0, process.own_bytes - bytes_before)
        if process.resident_bytes > self._memory.worker_bytes:
            call.error = self._memory.past_worker_limit()
            return
        call.queue.call_bytes = max(call.queue.call_bytes, call.grown_bytes)
        if call.seconds > (call.time_limit or math.inf):
            call.error = TimedOut("It ran past its time limit.")
        elif call.on_reserve and call.seconds > _RESERVE_SECONDS:
            call.on_reserve = False
            if len(self._started()) > self.size:
                call.error, call.queue.is_long = _Evicted(), True

    def _free_memory(self) -> None:
        """Kill the process that gives the most memory back for the least work lost."""
        if any(call.error for call in self._started()):
            return  # one is about to go
        alive = [(each.call, p) for each in self._workers if (p := each.process) and not p.killed]
        for call, process in alive:
            if not call and process.own_bytes > LEAST_CALL_BYTES:
                process.kill()
                return
        costs = {call: (1 + call.seconds) / process.own_bytes for call, process in alive if call}
        if len(costs) > 1:
            cheapest = min(costs, key=costs.__getitem__)
            cheapest.error = _Evicted()
            # It had not finished growing, so it must wait for more room than it had.
            cheapest.queue.call_bytes = expected_bytes(cheapest) * 3 // 2
        elif costs:
            next(iter(costs)).error = self._memory.past_total()

    def _kill_stopped(self) -> None:
        """Kill the processes whose calls are to stop."""
        for worker in self._workers:
            if worker.process and worker.call and worker.call.error:
                worker.process.kill()


def _warmth(worker: _Worker, queue: CallQueue) -> tuple[bool, bool, float]:
    """A process that has the session's value, and has just been used, has its caches too."""
    process = worker.process
    if not process or process.killed:
        return False, False, worker.idle_since
    return True, queue.number in process.kept, worker.idle_since
