"""The first catalogue: accounts, spaces, the tree, versions and the trash."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, LargeBinary, String

revision = "0001"
down_revision = None


def upgrade() -> None:
    _table("stores", ["id"], _required("id", LargeBinary))
    _table(
        "spaces",
        ["id"],
        _required("id", LargeBinary),
        sa.Column("quota", BigInteger),
        _required("used", BigInteger),
    )
    _table(
        "accounts",
        ["id"],
        _required("id", LargeBinary),
        _required("name", String),
        _required("password_hash", String),
        _required("is_admin", sa.Boolean),
        _required("home_id", LargeBinary),
        _required("created_at", BigInteger),
        _reference("accounts", "home_id", "spaces"),
        sa.UniqueConstraint("name", name="uq_accounts_name"),
    )
    _table(
        "credentials",
        ["id"],
        _required("id", LargeBinary),
        _required("account_id", LargeBinary),
        _required("kind", String),
        _required("label", String),
        _required("secret_hash", LargeBinary),
        _required("created_at", BigInteger),
        sa.Column("expires_at", BigInteger),
        _reference("credentials", "account_id", "accounts"),
        sa.UniqueConstraint("secret_hash", name="uq_credentials_secret_hash"),
    )
    _table("setup_links", ["secret_hash"], _required("secret_hash", LargeBinary))
    _table(
        "login_attempts",
        ["id", "subject"],
        _required("id", LargeBinary),
        _required("subject", LargeBinary),
        _required("made_at", BigInteger),
    )
    _table(
        "nodes",
        ["id"],
        _required("id", LargeBinary),
        _required("space_id", LargeBinary),
        sa.Column("parent_id", LargeBinary),
        sa.Column("name_hash", LargeBinary),
        sa.Column("sealed_name", LargeBinary),
        sa.Column("version_id", LargeBinary),
        _required("revision", BigInteger),
        _required("modified_at", BigInteger),
        sa.Column("moved_at", BigInteger),
        _reference("nodes", "space_id", "spaces"),
        _reference("nodes", "parent_id", "nodes"),
        sa.UniqueConstraint("name_hash", name="uq_nodes_name_hash"),
    )
    _table(
        "versions",
        ["id"],
        _required("id", LargeBinary),
        _required("node_id", LargeBinary),
        _required("author_id", LargeBinary),
        _required("size", BigInteger),
        _required("cipher", String),
        _required("devices", sa.JSON),
        _required("created_at", BigInteger),
        _reference("versions", "node_id", "nodes"),
    )
    _table(
        "trash",
        ["node_id"],
        _required("node_id", LargeBinary),
        _required("space_id", LargeBinary),
        _required("sealed_path", LargeBinary),
        _required("deleted_at", BigInteger),
        _reference("trash", "node_id", "nodes"),
        _reference("trash", "space_id", "spaces"),
    )
    _table("garbage", ["version_id"], _required("version_id", LargeBinary))

    for table, *columns in (
        ("credentials", "account_id"),
        ("login_attempts", "made_at"),
        ("login_attempts", "subject", "made_at"),
        ("nodes", "parent_id"),
        ("versions", "node_id"),
        ("trash", "space_id", "deleted_at"),
    ):
        op.create_index(f"ix_{table}_{columns[0]}", table, columns)


def _table(name: str, key: list[str], *parts: sa.schema.SchemaItem) -> None:
    op.create_table(name, *parts, sa.PrimaryKeyConstraint(*key, name=f"pk_{name}"))


def _required(name: str, kind: type[sa.types.TypeEngine[Any]]) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _reference(table: str, column: str, target: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{target}.id"], name=f"fk_{table}_{column}")
