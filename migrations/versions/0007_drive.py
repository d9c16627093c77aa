"""Locks, properties, the steps of editors' saves, devices' sign-ins, and a fingerprint."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Boolean, LargeBinary, String

revision = "0007"
down_revision = "0006"


def _owned_by(table: str, column: str, target: str) -> sa.ForeignKeyConstraint:
    name = f"fk_{table}_{column}"
    return sa.ForeignKeyConstraint([column], [f"{target}.id"], name=name, ondelete="CASCADE")


def upgrade() -> None:
    op.add_column("stores", sa.Column("fingerprint", LargeBinary))
    op.add_column(
        "spaces", sa.Column("locked_until", BigInteger, nullable=False, server_default="0")
    )
    op.add_column("members", sa.Column("has_given_way", Boolean))
    op.create_table(
        "properties",
        sa.Column("node_id", LargeBinary, nullable=False),
        sa.Column("sealed_properties", LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("node_id", name="pk_properties"),
        _owned_by("properties", "node_id", "nodes"),
    )
    op.create_table(
        "item_locks",
        sa.Column("id", LargeBinary, nullable=False),
        sa.Column("space_id", LargeBinary, nullable=False),
        sa.Column("node_id", LargeBinary, nullable=False),
        sa.Column("holder_id", LargeBinary, nullable=False),
        sa.Column("is_shared", Boolean, nullable=False),
        sa.Column("is_deep", Boolean, nullable=False),
        sa.Column("expires_at", BigInteger, nullable=False),
        sa.Column("sealed_owner", LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_item_locks"),
        _owned_by("item_locks", "node_id", "nodes"),
        _owned_by("item_locks", "holder_id", "accounts"),
    )
    op.create_table(
        "save_steps",
        sa.Column("name_hash", LargeBinary, nullable=False),
        sa.Column("node_id", LargeBinary, nullable=False),
        sa.Column("kind", String, nullable=False),
        sa.Column("credential_id", LargeBinary, nullable=False),
        sa.Column("made_at", BigInteger, nullable=False),
        sa.Column("expires_at", BigInteger, nullable=False),
        sa.Column("seal", LargeBinary),
        sa.PrimaryKeyConstraint("name_hash", "kind", name="pk_save_steps"),
        _owned_by("save_steps", "node_id", "nodes"),
    )
    op.create_table(
        "device_logins",
        sa.Column("poll_hash", LargeBinary, nullable=False),
        sa.Column("approver_id", LargeBinary),
        sa.Column("label", String, nullable=False),
        sa.Column("expires_at", BigInteger, nullable=False),
        sa.Column("seal", LargeBinary),
        sa.PrimaryKeyConstraint("poll_hash", name="pk_device_logins"),
    )
    for table, columns in {
        "item_locks": ("space_id", "node_id", "holder_id", "expires_at"),
        "save_steps": ("node_id", "expires_at"),
    }.items():
        for column in columns:
            op.create_index(f"ix_{table}_{column}", table, [column])
