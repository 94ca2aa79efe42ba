"""How the server is doing."""

from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from foldwise import __version__
from foldwise.api.routing import make_router
from foldwise.api.services import ServicesDep
from foldwise.schemas.common import Health, Notice
from foldwise.store import revision

router = make_router("status")


@router.get("/health", summary="Check that the server can take jobs")
def health(services: ServicesDep) -> Health:
    revision.current(services.db)  # raises if the database is out of reach
    trouble = services.pool.trouble
    return Health(
        version=__version__,
        workers=services.pool.size,
        key_required=services.access.key_required,
        warnings=[Notice(code="waiting_for_workers", message=trouble)] if trouble else [],
    )


@router.get("/metrics", summary="Read the Prometheus metrics", response_class=PlainTextResponse)
async def metrics(services: ServicesDep) -> PlainTextResponse:
    return PlainTextResponse(await services.metrics.scrape(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
