"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "items",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("repo_key", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("stop_kind", sa.String),
        sa.Column("head_sha", sa.String, nullable=False),
        sa.Column("is_open", sa.Boolean, nullable=False),
        sa.Column("has_unpushed", sa.Boolean, nullable=False),
        sa.Column("pull_updated_at", sa.Double, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
        sa.Index("items_by_repo", "repo_key", "head_sha"),
        sa.Index("items_by_name", "name"),
        sa.Index("items_by_status", "status", "updated_at"),
    )
    op.create_table(
        "events",
        sa.Column("id", serial, primary_key=True),
        sa.Column("item_key", sa.String, nullable=False),
        sa.Column("type", sa.String, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("payload", sa.Text, nullable=False),
        sa.Index("events_by_item", "item_key", "id"),
    )
    op.create_table(
        "queue",
        sa.Column("id", serial, primary_key=True),
        sa.Column("subject", sa.String, nullable=False),
        sa.Column("lane", sa.String, nullable=False),
        sa.Column("payload", sa.Text, nullable=False),
        sa.Column("due_at", sa.Double, nullable=False),
        sa.Column("delays", sa.Integer, nullable=False, server_default="0"),
        sa.Column("faults", sa.Integer, nullable=False, server_default="0"),
        sa.Column("problem", sa.Text),
        sa.Index("queue_by_lane", "subject", "lane", "id"),
        sa.Index("queue_by_time", "due_at"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "deliveries",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("received_at", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "displays",
        sa.Column("item_key", sa.String, primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
    )
    op.create_table(
        "tallies",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("value", sa.Double, nullable=False),
    )
