"""Fitting on an existing Dask cluster.

`pool` and `link` run in the server, `host` in each Dask worker, and `wire` is what passes between.
"""
