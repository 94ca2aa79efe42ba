"""Schedules full garbage collections, each of which stalls every request until it ends.

Python starts one whenever the number of objects has grown by a quarter, so a long grid or a crowd
of clients brings on a run of them. Here they are on a timer instead, and keep clear of heavy work.
"""

import gc
import threading
import time

from foldwise.api.heavy_work import HeavyWork

_SECONDS_APART = 30
_MOST_SECONDS_APART = 300
_NEVER = 2**31 - 1


def collect_on_a_timer(heavy_work: HeavyWork) -> None:
    """Take over this process's full collections. Those of young objects go on as before."""

    def collect() -> None:
        while True:
            for _ in range(_MOST_SECONDS_APART // _SECONDS_APART):
                time.sleep(_SECONDS_APART)
                if not heavy_work.running:
                    break
            gc.collect()

    gc.set_threshold(*gc.get_threshold()[:2], _NEVER)
    threading.Thread(target=collect, name="garbage", daemon=True).start()
