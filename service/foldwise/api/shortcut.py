"""Takes the commonest request, JSON rows to predict, past the cost of FastAPI's routing."""

import re
from types import SimpleNamespace

from starlette.types import ASGIApp, Receive, Scope, Send

from foldwise.api.predicting import predict_json
from foldwise.api.services import Services

_PATH = re.compile(r"/models/([^/]+)/predict")
ROUTE = SimpleNamespace(path="/models/{ref}/predict")
_JSON = b"application/json"


class PredictShortcut:
    """ASGI middleware that answers plain JSON predictions as the declared route would."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._services = app, services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (ref := model_to_predict(scope)):
            return await self._app(scope, receive, send)
        scope["route"], services = ROUTE, self._services
        loaded = await services.model_cache.get(ref)
        reply = await predict_json(services, loaded, receive, scope["role"])
        if not isinstance(reply, bytes):
            return await reply(scope, receive, send)
        headers = [(b"content-length", b"%d" % len(reply)), (b"content-type", _JSON)]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": reply})


def model_to_predict(scope: Scope) -> str | None:
    """The id or alias in a predict request with JSON in, JSON out, and no options in the URL."""
    path, headers = _PATH.fullmatch(scope["api_path"]), scope["header_values"]
    is_plain = (
        scope["method"] == "POST"
        and not scope["query_string"]
        and headers.get(b"content-type", b"").partition(b";")[0] == _JSON
        and b"csv" not in headers.get(b"accept", b"")
    )
    return path[1] if path and is_plain else None
