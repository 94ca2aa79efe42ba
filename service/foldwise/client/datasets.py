"""The client's methods for datasets and the catalogue."""

from pathlib import Path
from typing import Any

from foldwise.client.base import BaseClient, parse_reply, url_path
from foldwise.client.bodies import Table, as_file, declared_types, is_frame
from foldwise.client.connection import request_key
from foldwise.schemas.common import Page
from foldwise.schemas.datasets import Dataset
from foldwise.schemas.estimators import Estimator


class DatasetMethods(BaseClient):
    """The part of `Client` that stores tables, and lists what a job can name."""

    def upload(
        self,
        table: Table,
        name: str | None = None,
        *,
        idempotency_key: str | None = None,
        **read: Any,
    ) -> Dataset:
        """Store a table on the server.

        Parameters
        ----------
        table : DataFrame or path
            A DataFrame's index is left out. A file may be delimited text, xlsx, Parquet or JSON.
        name : str, optional
            The default is the file's name.
        idempotency_key : str, optional
            A call that is repeated with the same key returns the first call's dataset.
        **read
            Fields of `ReadOptions`, such as `separator` or `types`, to override what is detected.

        Returns
        -------
        Dataset
            Its `id`, its typed `columns`, and any `warnings` about how it was read.

        Raises
        ------
        Invalid, TooLarge
            If the table cannot be read, or is past a limit.
        """
        name = name or ("DataFrame" if is_frame(table) else _file_name(table))
        if is_frame(table):  # a column has one type, and the caller's comes last
            types = [*declared_types(table), *(read.get("types") or ())]
            read["types"] = [*{each.rpartition(":")[0]: each for each in types}.values()]
        key = request_key(idempotency_key)
        with as_file(table) as file:
            reply = self._request("POST", "/datasets", {"name": name, **read}, file, key)
        return parse_reply(Dataset, reply)

    def reread(self, id: str, name: str | None = None, **read: Any) -> Dataset:
        """Read a dataset's file again, into a new dataset.

        Parameters
        ----------
        id : str
            The dataset, which stays as it is.
        name : str, optional
            The default is its name.
        **read
            Fields of `ReadOptions`. Each replaces that one of its `options`, and None unsets it.
        """
        options = self.dataset(id).options | read | {"name": name}
        path = url_path("datasets", id, "reread")
        return parse_reply(Dataset, self._request("POST", path, options, key=request_key()))

    def datasets(self, limit: int = 100, offset: int = 0) -> Page[Dataset]:
        """List the datasets: up to `limit`, after the first `offset`."""
        return self._get(Page[Dataset], "/datasets", limit=limit, offset=offset)

    def dataset(self, id: str) -> Dataset:
        """Get the dataset with this `id`."""
        return self._get(Dataset, url_path("datasets", id))

    def delete_dataset(self, id: str) -> None:
        """Delete the dataset with this `id`. Raises `Conflict` while a job needs it."""
        self._request("DELETE", url_path("datasets", id))

    def estimators(self) -> Page[Estimator]:
        """List the estimators and transformers that a job can name."""
        return self._get(Page[Estimator], "/estimators")

    def estimator(self, name: str) -> Estimator:
        """Get the parameters and the suggested grid of the class with this `name`."""
        return self._get(Estimator, url_path("estimators", name))


def _file_name(path: Any) -> str:
    return Path(path).name.encode(errors="replace").decode()
