from tests.databases import db, location, postgres_url  # noqa: F401
