"""Caches for two of scikit-learn's look-ups, which take a tenth of the time of a small fit."""

import inspect
import sys
from functools import cache, lru_cache

from sklearn.base import BaseEstimator


def cache_lookups():
    """Of an estimator's parameter names, and of `getattr_static`, as Python does from 3.12 on."""
    names = cache(BaseEstimator._get_param_names.__func__)
    BaseEstimator._get_param_names = classmethod(lambda cls: list(names(cls)))
    if sys.version_info < (3, 12):
        inspect._shadowed_dict = lru_cache(inspect._shadowed_dict)
