"""`foldwise models check`: what the installed libraries would make of each stored model."""

import logging
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from typing import Literal

from pydantic import BaseModel

from foldwise.cli import terminal
from foldwise.cli.database import existing, read_settings
from foldwise.cli.text import counted
from foldwise.errors import Conflict, Invalid
from foldwise.jobs.artifacts import JobArtifacts
from foldwise.jobs.datasets import Datasets
from foldwise.models import loading
from foldwise.serving.packing import PIPELINE_FILE
from foldwise.settings import Settings
from foldwise.store import aliases, copy, models
from foldwise.store.database import Database
from foldwise.workers.opening import on_demand

_ALL = 2**31 - 1


class ModelCheck(BaseModel):
    """What a server with the installed libraries would do with one model."""

    id: str
    aliases: list[str]
    status: Literal["same", "rebuilt", "changed", "broken"]
    new_model_id: str | None = None
    detail: str | None = None


def check(args: Namespace) -> None:
    """Load every model as a server would, from a temporary copy of the database."""
    if args.url:
        raise Invalid("This checks the libraries installed here. Give --db in place of --url.")
    logging.getLogger(loading.__name__).setLevel(logging.ERROR)  # the report says all that it logs
    settings = read_settings(args)
    with closing(Database(existing(settings.db))) as db, copy.models_copy(db) as scratch:
        checks = list(_checks(scratch, settings))
    stopped = [each for each in checks if each.detail]
    if args.json:
        terminal.as_json({"items": checks, "total": len(checks)})
    else:
        rows = [(c.id, ", ".join(c.aliases), c.status, c.new_model_id) for c in checks]
        terminal.table(("id", "aliases", "status", "new id"), rows)
        for each in stopped:
            terminal.paragraph("", each.detail or "")
    if stopped:
        raise Conflict(
            f"{counted(len(stopped), 'model')} would stop answering with the installed libraries. "
            "The database was not changed."
        )


def _checks(db: Database, settings: Settings) -> Iterator[ModelCheck]:
    named = aliases.page(db, _ALL, 0).items
    with closing(on_demand(settings)) as pool:
        refit = JobArtifacts(db, settings, Datasets(db, settings), pool).refit
        for model in models.page(db, _ALL, 0).items:
            names = [alias.name for alias in named if alias.model_id == model.id]
            result = ModelCheck(id=model.id, aliases=names, status="same")
            try:
                if loading.ModelLoader(db, refit, model).load().file != PIPELINE_FILE:
                    result.status = "rebuilt"
            except loading.AnswersChanged as error:
                result.status = "changed" if error.new_model_id else "broken"
                result.new_model_id, result.detail = error.new_model_id, error.detail
            yield result
