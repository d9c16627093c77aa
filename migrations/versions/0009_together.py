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
    _add_ways_to_sign_in()
    _add_drops()
    op.create_index("ix_nodes_id_tail", "nodes", [sa.text("substr(id, 9)")])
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
        sa.Column("history_start", BigInteger, nullable=False),
        sa.Column("created_at", BigInteger, nullable=False),
        sa.Column("seal", LargeBinary),
        sa.PrimaryKeyConstraint("id", name="pk_grants"),
        _owned_by("grants", "node_id", "nodes"),
        _owned_by("grants", "owner_id", "accounts"),
    )
    _index("grants", "space_id", "node_id", "owner_id", "grantee_id")
    op.create_table(
        "drive_names",
        sa.Column("mark", LargeBinary, nullable=False),
        sa.Column("folder_id", LargeBinary, nullable=False),
        sa.Column("claimed_at", BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("mark", name="pk_drive_names"),
    )
    op.add_column("uploads", sa.Column("grant_id", LargeBinary))


def _add_drops() -> None:
    op.create_table(
        "drops",
        sa.Column("id", LargeBinary, nullable=False),
        sa.Column("share_id", LargeBinary, nullable=False),
        sa.Column("folder_id", LargeBinary),
        sa.Column("sealed_sender", LargeBinary, nullable=False),
        sa.Column("files", BigInteger, nullable=False),
        sa.Column("size", BigInteger, nullable=False),
        sa.Column("last_at", BigInteger, nullable=False),
        sa.Column("is_seen", sa.Boolean, nullable=False),
        sa.Column("mailed_at", BigInteger),
        sa.PrimaryKeyConstraint("id", name="pk_drops"),
        _owned_by("drops", "share_id", "shares"),
    )
    _index("drops", "share_id", "mailed_at")


def _add_ways_to_sign_in() -> None:
    op.add_column("accounts", sa.Column("sealed_email", LargeBinary))
    op.add_column("credentials", sa.Column("sealed_origin", LargeBinary))
    op.create_table(
        "password_links",
        sa.Column("secret_hash", LargeBinary, nullable=False),
        sa.Column("account_id", LargeBinary, nullable=False),
        sa.Column("is_requested", sa.Boolean, nullable=False),
        sa.Column("expires_at", BigInteger, nullable=False),
        sa.Column("seal", LargeBinary),
        sa.PrimaryKeyConstraint("secret_hash", name="pk_password_links"),
        _owned_by("password_links", "account_id", "accounts"),
    )
    op.create_table(
        "passkeys",
        sa.Column("id", LargeBinary, nullable=False),
        sa.Column("account_id", LargeBinary, nullable=False),
        sa.Column("credential_id", LargeBinary, nullable=False),
        sa.Column("public_key", LargeBinary, nullable=False),
        sa.Column("sign_count", BigInteger, nullable=False),
        sa.Column("label", String, nullable=False),
        sa.Column("created_at", BigInteger, nullable=False),
        sa.Column("last_used_at", BigInteger),
        sa.Column("seal", LargeBinary),
        sa.PrimaryKeyConstraint("id", name="pk_passkeys"),
        sa.UniqueConstraint("credential_id", name="uq_passkeys_credential_id"),
        _owned_by("passkeys", "account_id", "accounts"),
    )
    op.create_table(
        "identities",
        sa.Column("subject_hash", LargeBinary, nullable=False),
        sa.Column("account_id", LargeBinary, nullable=False),
        sa.Column("last_used_at", BigInteger),
        sa.Column("seal", LargeBinary),
        sa.PrimaryKeyConstraint("subject_hash", name="pk_identities"),
        _owned_by("identities", "account_id", "accounts"),
    )
    for table in ("password_links", "passkeys", "identities"):
        _index(table, "account_id")
