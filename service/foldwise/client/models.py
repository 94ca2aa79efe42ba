"""The client's methods for models and aliases."""

import io
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from foldwise.client.base import Data, Options, Tags, list_filters, parse_reply, url_path
from foldwise.client.bodies import as_json, is_frame, with_plain_target
from foldwise.client.tuning import TuningMethods
from foldwise.schemas.common import Page
from foldwise.schemas.jobs import Job
from foldwise.schemas.models import Alias, Model

if TYPE_CHECKING:
    import pandas as pd
    from sklearn.pipeline import Pipeline


class ModelMethods(TuningMethods):
    """The part of `Client` that manages fitted models and their aliases."""

    def models(
        self,
        limit: int = 100,
        offset: int = 0,
        *,
        name: str | None = None,
        target: str | None = None,
        tags: Tags = None,
    ) -> Page[Model]:
        """List the models, newest first, or only those with a `name`, `target` or `tags`."""
        filters = list_filters(name, target, tags)
        return self._get(Page[Model], "/models", limit=limit, offset=offset, **filters)

    def model(self, ref: str) -> Model:
        """Get a model's columns, classes and scores. `ref` is its id, or an alias."""
        return self._get(Model, url_path("models", ref))

    def delete_model(self, ref: str, force: bool = False) -> None:
        """Delete a model by its id.

        Raises `Conflict` while an alias names it or, without `force`, would roll back to it.
        """
        self._request("DELETE", url_path("models", ref), {"force": force or None})

    def retrain(
        self,
        ref: str,
        data: Data,
        *,
        search: bool = True,
        read: Options = None,
        progress: bool = True,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> Job:
        """Repeat a model's job on new data, and wait for it as `tune` does. No alias moves.

        Parameters
        ----------
        ref : str
            A model's id, or an alias.
        data : DataFrame, path, Dataset or str
            The new table.
        search : bool, default=True
            False keeps the model's winning parameters.
        read, progress, idempotency_key
            As for `tune`.
        **fields
            A `name` in place of the model's, and `tags` to add to its own.

        Returns
        -------
        Job
            The succeeded job. Its `model_id` is the new model.
        """
        model = self.model(ref)
        with self._storing(idempotency_key) as store:
            if is_frame(data):
                read = _as_trained(model, data) | dict(read or {})
            dataset = store(with_plain_target(data, model.target.name), read)
            body = fields | {"dataset": dataset, "search": search}
            job = self._queue(url_path("models", model.id, "retrain"), body, idempotency_key)
        return self._finish(job, progress)

    def model_script(self, ref: str) -> str:
        """Get the source of a plain scikit-learn script that fits the model `ref`."""
        return self._request("GET", url_path("models", ref, "script")).text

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

    def set_alias(
        self, name: str, ref: str, *, force: bool = False, if_match: str | None = None
    ) -> Alias:
        """Point an alias at a model, making the alias if it is new.

        Parameters
        ----------
        name : str
            The alias.
        ref : str
            A model's id, or another alias.
        force : bool, default=False
            Without it, a model that the alias's callers could not use raises `Conflict`.
        if_match : str, optional
            The id of the model that the alias names now. Any other raises `PreconditionFailed`.
        """
        body = as_json({"model_id": ref, "force": force})
        headers = {} if if_match is None else {"If-Match": f'"{quote(if_match)}"'}
        reply = self._request("PUT", url_path("aliases", name), body=body, headers=headers)
        return parse_reply(Alias, reply)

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


def _as_trained(model: Model, frame: "pd.DataFrame") -> dict[str, list[str]]:
    """The options that read a frame's columns as the model's own were read."""
    dtypes = {str(name): dtype for name, dtype in frame.dtypes.items()}
    columns = [column for column in model.columns if column.name in dtypes]
    unclear = [column for column in columns if dtypes[column.name].kind == "O"]
    return {
        "types": [f"{column.name}:{column.type}" for column in unclear],
        "missing": sorted({f"!{text}" for column in columns for text in column.kept_values or ()}),
    }
