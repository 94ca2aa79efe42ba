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
    _mark_rollbacks()
    op.create_table(
        "decisions",
        sa.Column(
            "job_id", sa.String, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("document", sa.LargeBinary, nullable=False),
    )


def _mark_rollbacks() -> None:
    """A rollback was stored as a switch to the model before, and a second one undid it."""
    connection = op.get_bind()
    names = ("name", "position", "model_id", "is_rollback")
    changes = sa.table("alias_changes", *map(sa.column, names))
    rows = connection.execute(sa.select(changes).order_by(changes.c.position))
    models = {(row.name, row.position): row.model_id for row in rows}
    rollbacks = set()
    for (name, position), model_id in models.items():
        if models.get((name, position - 2)) == model_id and (name, position - 1) not in rollbacks:
            rollbacks.add((name, position))
            is_row = (changes.c.name == name) & (changes.c.position == position)
            connection.execute(changes.update().where(is_row).values(is_rollback=sa.true()))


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
