"""Caches for scikit-learn's look-ups, which take a tenth of the time of a small fit."""

import inspect
import sys
from functools import cache, lru_cache

from sklearn.base import BaseEstimator
from sklearn.utils import _param_validation, validation


def cache_lookups():
    """Of parameter names, signatures and tables' types, and of `getattr_static` as in 3.12."""
    _param_validation.signature = lru_cache(inspect.signature)
    names = cache(BaseEstimator._get_param_names.__func__)
    BaseEstimator._get_param_names = classmethod(lambda cls: list(names(cls)))
    is_table, kinds = validation._nw_into_df_or_series, {}

    def is_table_by_type(x):
        if type(x) not in kinds:
            kinds[type(x)] = is_table(x)
        return kinds[type(x)]

    validation._nw_into_df_or_series = is_table_by_type
    if sys.version_info < (3, 12):
        inspect._shadowed_dict = lru_cache(inspect._shadowed_dict)
