"""The client's methods for models, predictions and aliases."""

import io
import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import httpx2

from foldwise.client.base import BaseClient, Options, Rows, parse_reply, stored_id, url_path
from foldwise.client.bodies import (
    as_file,
    as_json,
    is_frame,
)
from foldwise.schemas.common import Notice, Page
from foldwise.schemas.models import Alias, Model
from foldwise.schemas.predict import Predictions, Score

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline


class Csv(NamedTuple):
    """Predictions as a file that is safe to open in a spreadsheet."""

    content: bytes
    warnings: list[Notice]


class ModelMethods(BaseClient):
    """The part of `Client` that uses and manages fitted models."""

    def models(self, limit: int = 100, offset: int = 0) -> Page[Model]:
        """List the models, newest first: up to `limit`, after the first `offset`."""
        return self._get(Page[Model], "/models", limit=limit, offset=offset)

    def model(self, ref: str) -> Model:
        """Get a model's columns, classes and scores. `ref` is its id, or an alias."""
        return self._get(Model, url_path("models", ref))

    def delete_model(self, ref: str) -> None:
        """Delete a model by its id. Raises `Conflict` while an alias names it."""
        self._request("DELETE", url_path("models", ref))

    def predict(
        self, ref: str, data: Rows, probabilities: bool = False, read: Options = None
    ) -> Predictions:
        """Predict for each row.

        Parameters
        ----------
        ref : str
            A model's id, or an alias.
        data : DataFrame, path, Dataset, str, dict, list or array
            A table, a stored dataset or its id, or rows as dicts or in the model's column order.
        probabilities : bool, default=False
            Whether to add what `predict_proba` gives.
        read : dict, optional
            How to read a file, such as ``{"separator": ";"}``; see `ReadOptions`.

        Returns
        -------
        Predictions
            `predictions` in the rows' order, any `probabilities` with their `classes`, and
            `warnings`.

        Raises
        ------
        Invalid
            If a column is absent, a value cannot be read, or the model has no probabilities.
        """
        reply = self._ask(ref, "predict", data, read, probabilities=probabilities)
        return parse_reply(Predictions, reply)

    def predict_csv(
        self, ref: str, data: Rows, probabilities: bool = False, read: Options = None
    ) -> Csv:
        """Predict as `predict` does, and return the `content` of a CSV file, with `warnings`."""
        reply = self._ask(ref, "predict", data, read, probabilities=probabilities, format="csv")
        warnings = json.loads(reply.headers.get("foldwise-warnings", "[]"))
        return Csv(reply.content, [Notice(**each) for each in warnings])

    def score(
        self, ref: str, data: Rows, scoring: str | Sequence[str] | None = None, read: Options = None
    ) -> Score:
        """Score a model on rows whose target is known.

        Parameters
        ----------
        ref : str
            A model's id, or an alias.
        data : DataFrame, path, Dataset, str, dict, list or array
            As for `predict`, with the target column. It comes last in a row that is a list.
        scoring : str or list of str, optional
            scikit-learn's scorer names. The default is the job's, and then the usual ones.
        read : dict, optional
            How to read a file, such as ``{"separator": ";"}``; see `ReadOptions`.

        Returns
        -------
        Score
            `scores` by name, and a confusion matrix or a summary of the residuals.

        Raises
        ------
        Invalid
            If the rows cannot be read, none has a target, or a scorer does not suit the model.
        """
        return parse_reply(Score, self._ask(ref, "score", data, read, scoring=scoring))

    def download(self, ref: str) -> bytes:
        """Get the fitted pipeline of model `ref` as the bytes of a joblib file."""
        return self._request("GET", url_path("models", ref, "download")).content

    def pipeline(self, ref: str) -> "Pipeline":
        """Load the fitted pipeline of model `ref`. This runs a pickle, so trust the server."""
        import joblib

        return joblib.load(io.BytesIO(self.download(ref)))

    def aliases(self, limit: int = 100, offset: int = 0) -> Page[Alias]:
        """List the aliases by name: up to `limit`, after the first `offset`."""
        return self._get(Page[Alias], "/aliases", limit=limit, offset=offset)

    def alias(self, name: str) -> Alias:
        """Get the model that the alias `name` stands for, and its history."""
        return self._get(Alias, url_path("aliases", name))

    def set_alias(self, name: str, ref: str) -> Alias:
        """Point the alias `name` at the model `ref`, making the alias if it is new."""
        body = as_json({"model_id": ref})
        return parse_reply(Alias, self._request("PUT", url_path("aliases", name), body=body))

    def rollback_alias(self, name: str, from_model: str | None = None) -> Alias:
        """Point an alias at its previous model. Doing so again changes nothing.

        Parameters
        ----------
        name : str
            The alias. Raises `Conflict` if it has no model to go back to.
        from_model : str, optional
            The id of the model to leave. Give it to go further back after a rollback.
        """
        path = url_path("aliases", name, "rollback")
        return parse_reply(Alias, self._request("POST", path, {"from_model": from_model}))

    def delete_alias(self, name: str) -> None:
        """Delete the alias `name`. Its model stays."""
        self._request("DELETE", url_path("aliases", name))

    def _ask(self, ref: str, verb: str, data: Any, read: Options, **params: Any) -> httpx2.Response:
        post = partial(
            self._request, "POST", url_path("models", ref, verb), {**params, **(read or {})}
        )
        if stored := stored_id(data, read):
            return post(as_json({"dataset": stored}))
        if is_frame(data) or isinstance(data, str | os.PathLike):
            with as_file(data) as file:
                return post(file)
        return post(as_json({"rows": [data] if isinstance(data, Mapping) else data}))
