"""Turns scikit-learn's objects into the JSON of a job. Nothing is pickled, and no code is sent.

This package imports scikit-learn and pandas, so the client loads it only when it is given objects.
"""

from foldwise.client.objects.job import translate

__all__ = ["translate"]
