"""Answers the requests that wait for one model together. None ever waits for others to come."""

import asyncio
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any, NamedTuple

from foldwise.serving.direct import Answers
from foldwise.serving.inputs import joined
from foldwise.serving.predictor import Predictor
from foldwise.tables.rows import Values

Lists = tuple[list[Any], list[list[float]] | None]
"""Predictions and probabilities, as JSON takes them."""


class _Request(NamedTuple):
    values: Values
    rows: int
    probabilities: bool
    reply: "asyncio.Future[Lists]"


def as_lists(answers: Answers) -> Lists:
    labels, shares = answers
    return labels.tolist(), None if shares is None else shares.tolist()


class Batcher:
    """Belongs to the event loop. A model has one batch under way at a time."""

    def __init__(self, predictor: Predictor, threads: Executor) -> None:
        self._predictor, self._threads = predictor, threads
        self._waiting: list[_Request] = []
        self._busy = False

    def submit(self, values: Values, rows: int, probabilities: bool) -> "asyncio.Future[Lists]":
        """The answers for a few rows."""
        loop = asyncio.get_running_loop()
        reply = loop.create_future()
        self._waiting.append(_Request(values, rows, probabilities, reply))
        if not self._busy:
            self._busy = True
            loop.call_soon(self._start)
        return reply

    def _start(self) -> None:
        batch, self._waiting = self._waiting, []
        brief = sum([request.rows for request in batch]) <= self._predictor.brief_rows
        if brief and (answers := self._together(batch)):
            self._finish(batch, answers)
        else:
            self._under_way = asyncio.create_task(self._elsewhere(batch, not brief))

    async def _elsewhere(self, batch: list[_Request], untried: bool) -> None:
        loop = asyncio.get_running_loop()
        self._finish(batch, await loop.run_in_executor(self._threads, self._work, batch, untried))

    def _work(self, batch: list[_Request], untried: bool) -> list[Any]:
        together = untried and len(batch) > 1 and self._predictor.rowwise
        return (together and self._together(batch)) or [self._alone(each) for each in batch]

    def _together(self, batch: list[_Request]) -> list[Lists] | None:
        """None on any failure: answering each alone then shows whose it was."""
        values = joined([each.values for each in batch]) if len(batch) > 1 else batch[0].values
        with suppress(Exception):
            wanted = any(request.probabilities for request in batch)
            labels, shares = as_lists(self._predictor.at_once(values, wanted))
            answers: list[Lists] = []
            stop = 0
            for _, rows, probabilities, _ in batch:
                start, stop = stop, stop + rows
                own = shares[start:stop] if shares and probabilities else None
                answers.append((labels[start:stop], own))
            return answers
        return None

    def _alone(self, request: _Request) -> Lists | Exception:
        try:
            return as_lists(self._predictor.answer(request.values, request.probabilities))
        except Exception as error:
            return error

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
