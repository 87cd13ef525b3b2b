"""What several replicas need: leases, turns and blobs."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "replicas",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("alive_until", sa.Double, nullable=False),
    )
    op.create_table(
        "leases",
        sa.Column("subject", sa.String, primary_key=True),
        sa.Column("replica", sa.String, nullable=False),
    )
    op.create_table(
        "turns",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("subject", sa.String, nullable=False),
        sa.Column("replica", sa.String, nullable=False),
    )
    op.create_table(
        "blobs",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.Column("written_at", sa.Double, nullable=False),
    )
