"""Failures of the database or the cluster, which pass and are no job's fault."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from foldwise.errors import FoldwiseError, Unavailable
from foldwise.workers import TimedOut, WorkerDied

log = logging.getLogger(__name__)


def is_transient(error: BaseException) -> bool:
    """Whether the same work should succeed later, with nothing changed."""
    return isinstance(error, Unavailable) and not isinstance(error, WorkerDied | TimedOut)


class RepeatedTask:
    """Something that a background loop does again and again. An outage is logged once."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._failing = False

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Never raises, so that the loop goes on."""
        try:
            yield
        except FoldwiseError as error:
            if not self._failing:
                log.error("%s failed, and will be retried: %s", self._name, error)
            self._failing = True
        except Exception:
            log.exception("%s failed.", self._name)
        else:
            if self._failing:
                log.info("%s works again.", self._name)
            self._failing = False
