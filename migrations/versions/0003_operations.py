"""Background jobs, and what key rotation and scrub record."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("stores", sa.Column("ring_changes", sa.BigInteger))
    op.add_column("versions", sa.Column("keyed_at", sa.BigInteger))
    op.add_column("versions", sa.Column("fails_crc", sa.Boolean))
    op.create_table(
        "jobs",
        sa.Column("name", sa.String, nullable=False),
        sa.Column("tried_at", sa.BigInteger),
        sa.Column("finished_at", sa.BigInteger),
        sa.Column("result", sa.JSON),
        sa.PrimaryKeyConstraint("name", name="pk_jobs"),
    )
