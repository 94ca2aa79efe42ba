"""The catalogue."""

from typing import Annotated

from fastapi import Path

from foldwise.api.routing import Limit, Offset, make_router
from foldwise.catalogue import listing
from foldwise.schemas.common import Page
from foldwise.schemas.estimators import Estimator

router = make_router("estimators", "/estimators")

Name = Annotated[str, Path(openapi_examples={"neighbours": {"value": "KNeighborsClassifier"}})]


@router.get("", summary="List the estimators and transformers that a job can use")
def list_estimators(limit: Limit = 1000, offset: Offset = 0) -> Page[Estimator]:
    everything = listing.describe_all()
    return Page(items=everything[offset : offset + limit], total=len(everything))


@router.get("/{name}", summary="See one estimator's parameters and suggested grid")
def get_estimator(name: Name) -> Estimator:
    return listing.describe(name)
