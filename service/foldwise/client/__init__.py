"""The Python client. It needs none of the server's libraries to be imported."""

from foldwise.client.client import Client
from foldwise.client.tuning import JobFailed, WaitTimeout

__all__ = ["Client", "JobFailed", "WaitTimeout"]
