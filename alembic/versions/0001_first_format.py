"""The first storage format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TIME = sa.DateTime(timezone=True)


def required(name: str, kind: object, *constraints: object, **options: object) -> sa.Column:
    return sa.Column(name, kind, *constraints, nullable=False, **options)


def key(name: str, kind: object = sa.String, *constraints: object) -> sa.Column:
    return required(name, kind, *constraints, primary_key=True, autoincrement=False)


def upgrade() -> None:
    op.create_table(
        "chunks",
        key("owner"),
        key("name"),
        key("position", sa.Integer),
        required("data", sa.LargeBinary),
    )
    op.create_table(
        "datasets",
        key("id"),
        required("created_at", TIME, index=True),
        required("digest", sa.String),
        sa.Column("idempotency_key", sa.String, unique=True),
        required("document", sa.String),
    )
    op.create_table(
        "jobs",
        key("id"),
        required("created_at", TIME, index=True),
        sa.Column("started_at", TIME),
        sa.Column("finished_at", TIME),
        required("status", sa.String, index=True),
        required("dataset_id", sa.String, index=True),
        sa.Column("idempotency_key", sa.String, unique=True),
        required("request_digest", sa.String),
        sa.Column("claim", sa.String),
        required("lease_until", sa.Double),
        required("done", sa.Integer),
        required("reused", sa.Integer),
        sa.Column("eta_seconds", sa.Double),
        required("searched_seconds", sa.Double),
        required("document", sa.String),
    )
    op.create_table(
        "rounds",
        key("job_id", sa.String, sa.ForeignKey("jobs.id", ondelete="CASCADE")),
        key("position", sa.Integer),
        required("document", sa.LargeBinary),
    )
    op.create_table(
        "cell_batches",
        key("id"),
        required("job_id", sa.String, sa.ForeignKey("jobs.id", ondelete="CASCADE"), index=True),
        sa.Column("context", sa.String, index=True),
        required("document", sa.LargeBinary),
    )
    op.create_table(
        "models",
        key("id"),
        required("created_at", TIME, index=True),
        required("document", sa.String),
    )
    op.create_table(
        "aliases",
        key("name"),
        required("model_id", sa.String, sa.ForeignKey("models.id"), index=True),
    )
    op.create_table(
        "alias_changes",
        key("name", sa.String, sa.ForeignKey("aliases.name", ondelete="CASCADE")),
        key("position", sa.Integer),
        required("model_id", sa.String),
        required("changed_at", TIME),
    )
    op.create_table(
        "api_keys",
        key("id"),
        required("name", sa.String),
        required("role", sa.String),
        required("digest", sa.String, unique=True),
        required("created_at", TIME),
    )
    op.create_table("revision", key("id"), required("number", sa.Integer))
