"""The second storage format."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _mark_columns_as_read_by_the_first_release()
    op.add_column("jobs", sa.Column("fitting", sa.LargeBinary, nullable=True))
    op.add_column("jobs", sa.Column("leader", sa.String, nullable=True))
    for name in ("dropped", "attempts"):
        op.add_column("jobs", sa.Column(name, sa.Integer, nullable=False, server_default="0"))
    op.add_column(
        "alias_changes",
        sa.Column("is_rollback", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.create_table(
        "decisions",
        sa.Column(
            "job_id", sa.String, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("document", sa.LargeBinary, nullable=False),
    )


def _mark_columns_as_read_by_the_first_release() -> None:
    """Files are read differently now, but a model must get its input as it did in training."""
    connection = op.get_bind()
    for name in ("datasets", "models"):
        table = sa.table(name, sa.column("id"), sa.column("document"))
        for key in connection.scalars(sa.select(table.c.id)).all():
            is_row = table.c.id == key
            text = connection.execute(sa.select(table.c.document).where(is_row)).scalar_one()
            document = json.loads(text)
            for column in filter(None, [*document["columns"], document.get("target")]):
                column["read_by"] = "0.1.0"
            connection.execute(table.update().where(is_row).values(document=json.dumps(document)))
