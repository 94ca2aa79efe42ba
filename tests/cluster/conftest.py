from tests.databases import postgres_url  # noqa: F401
