"""Reads counts from the database for `/metrics`, which must answer even if the database hangs."""

import threading
from collections.abc import Callable
from contextlib import suppress

from foldwise.errors import Unavailable


class ScrapeQuery:
    """Runs a query in a thread of its own, so that a frozen database holds up no scrape."""

    def __init__(self, query: Callable[[], dict[str, int]], seconds: float) -> None:
        self._query, self._seconds = query, seconds
        self._thread = threading.Thread()
        self._counts: dict[str, int] = {}

    def counts(self) -> dict[str, int]:
        """Empty if the database does not answer in time, or has yet to answer an earlier scrape."""
        if not self._thread.is_alive():
            self._counts = {}
            self._thread = threading.Thread(target=self._run, name="scrape", daemon=True)
            self._thread.start()
            self._thread.join(self._seconds)
        return self._counts

    def _run(self) -> None:
        with suppress(Unavailable):
            self._counts = self._query()
