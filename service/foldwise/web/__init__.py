"""The web pages: static files that call the public API."""

from foldwise.web.routes import router

__all__ = ["router"]
