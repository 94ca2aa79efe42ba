"""Takes the commonest request, JSON rows to predict, past the cost of FastAPI's routing."""

import re
from types import SimpleNamespace

from starlette.types import ASGIApp, Receive, Scope, Send

from foldwise.api.predicting import predict_json
from foldwise.api.services import Services

_PATH = re.compile(r"/models/([^/]+)/predict")
_ROUTE = SimpleNamespace(path="/models/{ref}/predict")
_JSON = b"application/json"


class PredictShortcut:
    """ASGI middleware that answers plain JSON predictions as the declared route would."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._services = app, services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = _PATH.fullmatch(scope["api_path"])
        if path is None or not _is_plain(scope):
            return await self._app(scope, receive, send)
        scope["route"], services = _ROUTE, self._services
        loaded = await services.model_cache.get(path[1])
        reply = await predict_json(services, loaded, receive, scope["role"])
        if not isinstance(reply, bytes):
            return await reply(scope, receive, send)
        headers = [(b"content-length", b"%d" % len(reply)), (b"content-type", _JSON)]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": reply})


def _is_plain(scope: Scope) -> bool:
    """JSON in, JSON out, and no options in the URL."""
    headers = scope["header_values"]
    return (
        scope["method"] == "POST"
        and not scope["query_string"]
        and headers.get(b"content-type", b"").partition(b";")[0] == _JSON
        and b"csv" not in headers.get(b"accept", b"")
    )
