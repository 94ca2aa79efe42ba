"""Gives Python 3.11 a cache that later versions have, in the processes of the tests."""

import inspect
import sys
from functools import lru_cache


def cache_static_lookups():
    """scikit-learn's input checks call `getattr_static`, for a twentieth of a small fit's time."""
    if sys.version_info < (3, 12):
        inspect._shadowed_dict = lru_cache(inspect._shadowed_dict)
