"""Folders shared with colleagues, and each space's own retention."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy import JSON, BigInteger, LargeBinary, String

revision = "0009"
down_revision = "0008"


def _owned_by(table: str, column: str, target: str) -> sa.ForeignKeyConstraint:
    name = f"fk_{table}_{column}"
    return sa.ForeignKeyConstraint([column], [f"{target}.id"], name=name, ondelete="CASCADE")


def _index(table: str, *columns: str) -> None:
    for column in columns:
        op.create_index(f"ix_{table}_{column}", table, [column])


def upgrade() -> None:
    _add_grants()
    op.add_column("spaces", sa.Column("retention", JSON))


def _add_grants() -> None:
    op.create_table(
        "grants",
        sa.Column("id", LargeBinary, nullable=False),
        sa.Column("space_id", LargeBinary, nullable=False),
        sa.Column("node_id", LargeBinary, nullable=False),
        sa.Column("owner_id", LargeBinary, nullable=False),
        sa.Column("grantee_id", LargeBinary, nullable=False),
        sa.Column("role", String, nullable=False),
        sa.Column("created_at", BigInteger, nullable=False),
        sa.Column("seal", LargeBinary),
        sa.PrimaryKeyConstraint("id", name="pk_grants"),
        _owned_by("grants", "node_id", "nodes"),
        _owned_by("grants", "owner_id", "accounts"),
    )
    _index("grants", "space_id", "node_id", "owner_id", "grantee_id")
