"""The audit log."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, LargeBinary

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", LargeBinary, nullable=False),
        sa.Column("first_at", BigInteger, nullable=False),
        sa.Column("last_at", BigInteger, nullable=False),
        sa.Column("sealed_detail", LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_audit"),
    )
    op.create_index("ix_audit_last_at", "audit", ["last_at"])
