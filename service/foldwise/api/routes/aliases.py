"""Stable names for models."""

import re
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Body, Header, Path, Query, Response

from foldwise.api.routing import Limit, Offset, make_router
from foldwise.api.services import ServicesDep
from foldwise.errors import Invalid
from foldwise.schemas.common import Page
from foldwise.schemas.models import Alias, AliasTarget
from foldwise.serving.replacement import check_replacement
from foldwise.store import aliases

router = make_router("aliases", "/aliases")

Name = Annotated[str, Path(openapi_examples={"iris": {"value": "iris"}})]
IfMatch = Annotated[
    str | None,
    Header(description="The alias's ETag, which is its model's id. 412 if it has moved."),
]

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
_MODEL_ID = re.compile(r"model_[0-9a-f]{16}")
_EXAMPLES: dict[str, Any] = {
    "model": {"summary": "Paste a job's model_id", "value": {"model_id": "model_..."}}
}


@router.get("", summary="List the aliases by name")
def list_aliases(services: ServicesDep, limit: Limit = 100, offset: Offset = 0) -> Page[Alias]:
    return aliases.page(services.db, limit, offset)


@router.put("/{name}", summary="Make an alias, or switch it to another model")
async def put_alias(
    services: ServicesDep,
    response: Response,
    name: Name,
    target: Annotated[AliasTarget, Body(openapi_examples=_EXAMPLES)],
    if_match: IfMatch = None,
) -> Alias:
    """The model is loaded first, so that no request fails or waits during the switch.

    It is a 409 if the new model cannot take the old one's input, or gives other labels.
    """
    if not _NAME.fullmatch(name) or _MODEL_ID.fullmatch(name):
        raise Invalid(
            "An alias is up to 100 letters, digits, dots, dashes and underscores. Start it with "
            "a letter or a digit, and do not write it like a model's id.",
            "name",
        )
    loaded = await services.model_cache.get(target.model_id)
    await to_thread.run_sync(services.drift.try_to_flush)  # so that rows count for the right alias
    check = None if target.force else check_replacement
    alias = await to_thread.run_sync(
        aliases.put, services.db, name, loaded.model.id, if_match, check
    )
    await to_thread.run_sync(services.model_cache.invalidate)
    return _tagged(alias, response)


@router.get("/{name}", summary="See an alias and its history")
def get_alias(services: ServicesDep, response: Response, name: Name) -> Alias:
    return _tagged(aliases.get(services.db, name), response)


@router.post("/{name}/rollback", summary="Switch an alias back to the model that it named before")
async def roll_back_alias(
    services: ServicesDep,
    response: Response,
    name: Name,
    from_model: Annotated[
        str | None, Query(description="The id of the model to leave. Give it to go further back.")
    ] = None,
    if_match: IfMatch = None,
) -> Alias:
    """Repeating this changes nothing, and it never returns to a model that a rollback left."""
    earlier = await to_thread.run_sync(aliases.rollback_target, services.db, name, from_model)
    await services.model_cache.get(earlier)  # so that no request waits for it
    await to_thread.run_sync(services.drift.try_to_flush)
    alias = await to_thread.run_sync(aliases.roll_back, services.db, name, from_model, if_match)
    await to_thread.run_sync(services.model_cache.invalidate)
    return _tagged(alias, response)


@router.delete("/{name}", summary="Delete an alias; its model stays", status_code=204)
def delete_alias(services: ServicesDep, name: str, if_match: IfMatch = None) -> None:
    aliases.delete(services.db, name, if_match)
    services.model_cache.invalidate()


def _tagged(alias: Alias, response: Response) -> Alias:
    response.headers["ETag"] = f'"{alias.model_id}"'
    return alias
