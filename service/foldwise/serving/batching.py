"""Dynamic batching: requests that are waiting for one model are answered in one pass.

No request is ever delayed so that others can join it.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, NamedTuple

from foldwise.engine.fast_paths import report_failure
from foldwise.serving.drift.counting import InputRecorder
from foldwise.serving.inputs import joined
from foldwise.serving.outputs import PREDICTIONS, AnswerLists, Answers, Outputs, as_lists
from foldwise.serving.predictor import Predictor
from foldwise.tables.rows import Values


class _Request(NamedTuple):
    """The rows of one waiting request, and the future that receives their answers."""

    values: Values
    rows: int
    outputs: Outputs
    reply: "asyncio.Future[AnswerLists]"


class Batcher:
    """Queues one model's requests on the event loop, and runs one batch of them at a time."""

    def __init__(self, predictor: Predictor, recorder: InputRecorder, threads: Executor) -> None:
        self._predictor, self.recorder, self._threads = predictor, recorder, threads
        self._waiting: list[_Request] = []
        self._busy = False

    def submit(self, values: Values, rows: int, outputs: Outputs) -> "asyncio.Future[AnswerLists]":
        """The answers for a few rows."""
        loop = asyncio.get_running_loop()
        reply = loop.create_future()
        self._waiting.append(_Request(values, rows, outputs, reply))
        if not self._busy:
            self._busy = True
            loop.call_soon(self._start)
        return reply

    def _start(self) -> None:
        batch, self._waiting = self._waiting, []
        inline = sum([request.rows for request in batch]) <= self._predictor.inline_rows
        tried = self._together(batch) if inline else None
        if isinstance(tried, list):
            self._finish(batch, tried)
        else:
            self._under_way = asyncio.create_task(self._in_thread(batch, tried))

    async def _in_thread(self, batch: list[_Request], failure: Exception | None) -> None:
        loop = asyncio.get_running_loop()
        self._finish(batch, await loop.run_in_executor(self._threads, self._work, batch, failure))

    def _work(self, batch: list[_Request], failure: Exception | None) -> list[Any]:
        """After a failure each request goes alone, which shows whether its rows were at fault."""
        if failure is None and len(batch) > 1 and self._predictor.rowwise:
            if isinstance(tried := self._together(batch), list):
                return tried
            failure = tried
        outcomes = [self._alone(request) for request in batch]
        if failure and len(batch) > 1 and not any(isinstance(o, Exception) for o in outcomes):
            report_failure("serving.batching", failure)
        return outcomes

    def _together(self, batch: list[_Request]) -> list[AnswerLists] | Exception:
        """Each request's answers from one pass, or the error that the pass raised."""
        try:
            if len(batch) == 1:
                return [self._answer(self._predictor.at_once, batch[0].values, batch[0].outputs)]
            values = joined([request.values for request in batch])
            wanted = PREDICTIONS.union(*[request.outputs for request in batch])
            lists = self._answer(self._predictor.at_once, values, wanted).items()
        except Exception as error:
            return error
        answers: list[AnswerLists] = []
        stop = 0
        for _, rows, outputs, _ in batch:
            start, stop = stop, stop + rows
            answers.append({name: each[start:stop] for name, each in lists if name in outputs})
        return answers

    def _alone(self, request: _Request) -> AnswerLists | Exception:
        try:
            return self._answer(self._predictor.answer, request.values, request.outputs)
        except Exception as error:
            return error

    def _answer(
        self, method: Callable[[Values, Outputs], Answers], values: Values, outputs: Outputs
    ) -> AnswerLists:
        answers = as_lists(method(values, outputs))
        self.recorder.record(values, answers["predictions"])
        return answers

    def _finish(self, batch: list[_Request], outcomes: list[Any]) -> None:
        for (_, _, _, reply), outcome in zip(batch, outcomes, strict=True):
            if reply.cancelled():
                continue
            if isinstance(outcome, Exception):
                reply.set_exception(outcome)
            else:
                reply.set_result(outcome)
        self._busy = bool(self._waiting)
        if self._busy:
            asyncio.get_running_loop().call_soon(self._start)
