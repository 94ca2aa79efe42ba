"""The client's methods for models and aliases."""

import io
from typing import TYPE_CHECKING

from foldwise.client.base import parse_reply, url_path
from foldwise.client.bodies import (
    as_json,
)
from foldwise.client.tuning import TuningMethods
from foldwise.schemas.common import Page
from foldwise.schemas.models import Alias, Model

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline


class ModelMethods(TuningMethods):
    """The part of `Client` that manages fitted models and their aliases."""

    def models(self, limit: int = 100, offset: int = 0) -> Page[Model]:
        """List the models, newest first: up to `limit`, after the first `offset`."""
        return self._get(Page[Model], "/models", limit=limit, offset=offset)

    def model(self, ref: str) -> Model:
        """Get a model's columns, classes and scores. `ref` is its id, or an alias."""
        return self._get(Model, url_path("models", ref))

    def delete_model(self, ref: str) -> None:
        """Delete a model by its id. Raises `Conflict` while an alias names it."""
        self._request("DELETE", url_path("models", ref))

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
