"""Caches for scikit-learn's look-ups, which take a tenth of the time of a small fit."""

import inspect
import sys
from functools import cache, lru_cache

from sklearn.base import BaseEstimator
from sklearn.utils import _param_validation


def cache_lookups():
    """Of signatures and parameter names, and of `getattr_static`, as Python does from 3.12 on."""
    _param_validation.signature = lru_cache(inspect.signature)
    names = cache(BaseEstimator._get_param_names.__func__)
    BaseEstimator._get_param_names = classmethod(lambda cls: list(names(cls)))
    if sys.version_info < (3, 12):
        inspect._shadowed_dict = lru_cache(inspect._shadowed_dict)
