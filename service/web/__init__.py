"""The web pages: static files that call the public API."""

from service.web.routes import router

__all__ = ["router"]
