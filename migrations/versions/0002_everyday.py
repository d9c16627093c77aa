"""Teams, resumable uploads, links, second factors, and times for retention."""

import time
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Boolean, LargeBinary, String

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table, name, kind in (
        ("accounts", "disabled_at", BigInteger),
        ("accounts", "sealed_totp", LargeBinary),
        ("accounts", "totp_step", BigInteger),
        ("credentials", "last_used_at", BigInteger),
        ("garbage", "unless_finished", Boolean),
        ("versions", "modified_at", BigInteger),
        ("versions", "replaced_at", BigInteger),
    ):
        op.add_column(table, sa.Column(name, kind))
    read_only = sa.Column("read_only", Boolean, nullable=False, server_default=sa.false())
    op.add_column("credentials", read_only)
    # When they were replaced is not known. Now is the answer that lets retention delete least.
    op.execute(
        sa.text(
            "UPDATE versions SET replaced_at = :now "
            "WHERE id NOT IN (SELECT version_id FROM nodes WHERE version_id IS NOT NULL)"
        ).bindparams(now=time.time_ns() // 1000)
    )

    _table(
        "recovery_codes",
        ["account_id", "code_hash"],
        _reference("recovery_codes", "account_id", "accounts"),
        _required("code_hash", LargeBinary),
    )
    _table("former_accounts", ["id"], _required("id", LargeBinary), _required("name", String))
    _table(
        "teams",
        ["id"],
        _reference("teams", "id", "spaces"),
        _required("name_hash", LargeBinary),
        _required("sealed_name", LargeBinary),
        _required("created_at", BigInteger),
        sa.UniqueConstraint("name_hash", name="uq_teams_name_hash"),
    )
    _table(
        "members",
        ["team_id", "account_id"],
        _reference("members", "team_id", "teams"),
        _reference("members", "account_id", "accounts"),
        _required("role", String),
    )
    _table(
        "uploads",
        ["id"],
        _required("id", LargeBinary),
        _reference("uploads", "space_id", "spaces"),
        _required("sender_id", LargeBinary),
        _required("version_id", LargeBinary),
        _required("sealed_plan", LargeBinary),
        sa.Column("length", BigInteger),
        _required("received", BigInteger),
        _required("reserved", BigInteger),
        sa.Column("writer", LargeBinary),
        _required("finished", Boolean),
        _required("expires_at", BigInteger),
    )
    _table(
        "upload_pieces",
        ["upload_id", "start"],
        _reference("upload_pieces", "upload_id", "uploads"),
        _required("start", BigInteger),
        _required("sealed_piece", LargeBinary),
    )
    _table(
        "shares",
        ["id"],
        _required("id", LargeBinary),
        _required("secret_hash", LargeBinary),
        _required("sealed_secret", LargeBinary),
        _required("kind", String),
        _reference("shares", "space_id", "spaces"),
        _reference("shares", "node_id", "nodes", "CASCADE"),
        _reference("shares", "owner_id", "accounts", "CASCADE"),
        sa.Column("password_hash", String),
        sa.Column("expires_at", BigInteger),
        sa.Column("max_downloads", BigInteger),
        _required("downloads", BigInteger),
        sa.Column("max_bytes", BigInteger),
        _required("received_bytes", BigInteger),
        _required("received_files", BigInteger),
        _required("created_at", BigInteger),
        sa.UniqueConstraint("secret_hash", name="uq_shares_secret_hash"),
    )
    _table(
        "share_grants",
        ["secret_hash"],
        _required("secret_hash", LargeBinary),
        _reference("share_grants", "share_id", "shares", "CASCADE"),
        _required("counted", Boolean),
        _required("expires_at", BigInteger),
    )

    for table, column in (
        ("members", "account_id"),
        ("nodes", "space_id"),
        ("share_grants", "share_id"),
        ("shares", "node_id"),
        ("shares", "owner_id"),
        ("trash", "deleted_at"),
        ("uploads", "expires_at"),
        ("uploads", "sender_id"),
        ("versions", "replaced_at"),
    ):
        op.create_index(f"ix_{table}_{column}", table, [column])


def _table(name: str, key: list[str], *parts: sa.schema.SchemaItem) -> None:
    op.create_table(name, *parts, sa.PrimaryKeyConstraint(*key, name=f"pk_{name}"))


def _required(name: str, kind: type[sa.types.TypeEngine[Any]]) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _reference(table: str, name: str, target: str, on_delete: str | None = None) -> sa.Column[Any]:
    key = sa.ForeignKey(f"{target}.id", name=f"fk_{table}_{name}", ondelete=on_delete)
    return sa.Column(name, LargeBinary, key, nullable=False)
