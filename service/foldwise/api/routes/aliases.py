"""Stable names for models."""

import re
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Body, Path, Query

from foldwise.api.routing import Limit, Offset, make_router
from foldwise.api.services import ServicesDep
from foldwise.errors import Invalid
from foldwise.schemas.common import Page
from foldwise.schemas.models import Alias, AliasTarget
from foldwise.store import aliases

router = make_router("aliases", "/aliases")

Name = Annotated[str, Path(openapi_examples={"iris": {"value": "iris"}})]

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
    name: Name,
    target: Annotated[AliasTarget, Body(openapi_examples=_EXAMPLES)],
) -> Alias:
    """The model is loaded first, so that no request fails or waits during the switch."""
    if not _NAME.fullmatch(name) or _MODEL_ID.fullmatch(name):
        raise Invalid(
            "An alias is up to 100 letters, digits, dots, dashes and underscores. Start it with "
            "a letter or a digit, and do not write it like a model's id.",
            "name",
        )
    loaded = await services.model_cache.get(target.model_id)
    alias = await to_thread.run_sync(aliases.put, services.db, name, loaded.model.id)
    await to_thread.run_sync(services.model_cache.invalidate)
    return alias


@router.get("/{name}", summary="See an alias and its history")
def get_alias(services: ServicesDep, name: Name) -> Alias:
    return aliases.get(services.db, name)


@router.post("/{name}/rollback", summary="Switch an alias back to the model that it named before")
async def roll_back_alias(
    services: ServicesDep,
    name: Name,
    from_model: Annotated[
        str | None, Query(description="The id of the model to leave. Give it to go further back.")
    ] = None,
) -> Alias:
    """Repeating this changes nothing, and it never returns to a model that a rollback left."""
    earlier = await to_thread.run_sync(aliases.rollback_target, services.db, name, from_model)
    await services.model_cache.get(earlier)  # so that no request waits for it
    alias = await to_thread.run_sync(aliases.roll_back, services.db, name, from_model)
    await to_thread.run_sync(services.model_cache.invalidate)
    return alias


@router.delete("/{name}", summary="Delete an alias; its model stays", status_code=204)
def delete_alias(services: ServicesDep, name: str) -> None:
    aliases.delete(services.db, name)
    services.model_cache.invalidate()
