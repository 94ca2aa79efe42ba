"""The client's methods that send rows to a model."""

import json
import logging
import os
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import httpx2

from foldwise.client.base import BaseClient, Options, Rows, parse_reply, stored_id, url_path
from foldwise.client.bodies import as_file, as_json, holds_objects, is_frame, is_named_row
from foldwise.client.frames import predictions_frame
from foldwise.schemas.common import Notice
from foldwise.schemas.monitoring import Comparison, Drift
from foldwise.schemas.predict import Predictions, Score

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


class Csv(NamedTuple):
    """Predictions as a file that is safe to open in a spreadsheet."""

    content: bytes
    warnings: list[Notice]


class PredictMethods(BaseClient):
    """The part of `Client` that predicts and scores."""

    def predict(
        self,
        ref: str,
        data: Rows,
        probabilities: bool = False,
        read: Options = None,
        *,
        keep: str | Sequence[str] | None = None,
        explain: bool = False,
        interval: float | None = None,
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
        keep : str or list of str, optional
            Columns, such as an id, to return under `kept`.
        explain : bool, default=False
            Whether to add `explanations`: each column's contribution to each answer.
        interval : float, optional
            For a regressor, add `intervals` that hold this share of the actual values.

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
        options = {"keep": keep, "explain": explain, "interval": interval}
        reply = self._ask(ref, "predict", data, read, probabilities=probabilities, **options)
        return parse_reply(Predictions, reply)

    def predict_frame(
        self,
        ref: str,
        data: Rows,
        probabilities: bool = False,
        read: Options = None,
        **options: Any,
    ) -> "pd.DataFrame":
        """Predict as `predict` does, into a DataFrame that has the index of `data`.

        Its columns are those of `predict_csv`. Warnings are logged.
        """
        reply = self.predict(ref, data, probabilities, read, **options)
        for notice in reply.warnings:
            log.warning("%s", notice.message)
        return predictions_frame(reply, data)

    def predict_csv(
        self,
        ref: str,
        data: Rows,
        probabilities: bool = False,
        read: Options = None,
        **options: Any,
    ) -> Csv:
        """Predict as `predict` does, and return the `content` of a CSV file, with `warnings`."""
        options |= {"probabilities": probabilities, "format": "csv"}
        reply = self._ask(ref, "predict", data, read, **options)
        warnings = json.loads(reply.headers.get("foldwise-warnings", "[]"))
        return Csv(reply.content, [Notice(**each) for each in warnings])

    def score(self, ref: str, data: Rows, scoring: Any = None, read: Options = None) -> Score:
        """Score a model on rows whose target is known.

        Parameters
        ----------
        ref : str
            A model's id, or an alias.
        data : DataFrame, path, Dataset, str, dict, list or array
            As for `predict`, with the target column. It comes last in a row that is a list.
        scoring : str, dict, scorer or list of those, optional
            Scorer names, metrics with arguments as in a job, or what `make_scorer` returns. The
            default is the job's, and then the usual ones.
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
        return parse_reply(Score, self._ask(ref, "score", data, read, scoring=_metrics(scoring)))

    def compare(
        self, ref: str, other: str, data: Rows, scoring: Any = None, read: Options = None
    ) -> Comparison:
        """Score the models `ref` and `other` on the same rows. The rest is as for `score`.

        Returns
        -------
        Comparison
            Both `scores`, their `difference` with its `interval`, and the `better` model, if the
            rows can tell.
        """
        query = {"with": other, "scoring": _metrics(scoring)}
        return parse_reply(Comparison, self._ask(ref, "compare", data, read, **query))

    def drift(
        self, ref: str, data: "Rows | None" = None, read: Options = None, hours: int | None = None
    ) -> Drift:
        """Compare a model's inputs and predictions with those of its training.

        Parameters
        ----------
        ref : str
            A model's id, or an alias.
        data, read : optional
            As for `predict`. With no data, the rows are those that the model was lately sent.
        hours : int, optional
            How far back those go.

        Returns
        -------
        Drift
            Whether anything has `drifted`, and the `change` in each of the `columns`.
        """
        if data is None:
            return self._get(Drift, url_path("models", ref, "drift"), hours=hours)
        return parse_reply(Drift, self._ask(ref, "drift", data, read, hours=hours))

    def _ask(self, ref: str, verb: str, data: Any, read: Options, **params: Any) -> httpx2.Response:
        params = {name: value for name, value in params.items() if value is not False}
        post = partial(
            self._request, "POST", url_path("models", ref, verb), {**params, **(read or {})}
        )
        if stored := stored_id(data, read):
            return post(as_json({"dataset": stored}))
        if is_frame(data) or isinstance(data, str | os.PathLike):
            with as_file(data) as file:
                return post(file)
        return post(as_json({"rows": [data] if is_named_row(data) else data}))


def _metrics(scoring: Any) -> list[str] | None:
    """As the query takes them: a name as it is, and a metric with arguments as JSON."""
    if scoring is None:
        return None
    if holds_objects({"scoring": scoring}):
        from foldwise.client.objects.scorers import scoring_json

        scoring = scoring_json(scoring, "scoring")
    entries = scoring if isinstance(scoring, list | tuple) else [scoring]
    return [each if isinstance(each, str) else as_json(each).decode() for each in entries]
