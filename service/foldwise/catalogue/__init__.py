"""The estimators that a job can name, and how JSON becomes one of them."""

from foldwise.catalogue.listing import describe, describe_all

__all__ = ["describe", "describe_all"]
