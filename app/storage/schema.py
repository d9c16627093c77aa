"""The catalogue's tables. Ids are 16 random bytes, and times are microseconds since 1970."""

import os
import time
from datetime import UTC, datetime, timedelta

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    LargeBinary,
    MetaData,
    String,
    Table,
)

SECOND = 1_000_000


def new_id() -> bytes:
    return os.urandom(16)


def now() -> int:
    return time.time_ns() // 1000


def as_datetime(moment: int) -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=moment)


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)

# One row: the store that this catalogue describes.
stores = Table("stores", metadata, Column("id", LargeBinary, primary_key=True))

# A space's root folder is the node with the space's own id.
spaces = Table(
    "spaces",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("quota", BigInteger),
    Column("used", BigInteger, nullable=False),
)

accounts = Table(
    "accounts",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("name", String, nullable=False, unique=True),
    Column("password_hash", String, nullable=False),
    Column("is_admin", Boolean, nullable=False),
    Column("home_id", LargeBinary, ForeignKey("spaces.id"), nullable=False),
    Column("created_at", BigInteger, nullable=False),
)

# API tokens and browser sessions.
credentials = Table(
    "credentials",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("account_id", LargeBinary, ForeignKey("accounts.id"), nullable=False, index=True),
    Column("kind", String, nullable=False),
    Column("label", String, nullable=False),
    Column("secret_hash", LargeBinary, nullable=False, unique=True),
    Column("created_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger),
)

setup_links = Table("setup_links", metadata, Column("secret_hash", LargeBinary, primary_key=True))

# `subject` is a keyed hash, since people type passwords into the name field.
login_attempts = Table(
    "login_attempts",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("subject", LargeBinary, primary_key=True),
    Column("made_at", BigInteger, nullable=False, index=True),
    Index(None, "subject", "made_at"),
)

# Files and folders. A root, and the top of anything in the trash, has no parent and no name.
nodes = Table(
    "nodes",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("space_id", LargeBinary, ForeignKey("spaces.id"), nullable=False),
    Column("parent_id", LargeBinary, ForeignKey("nodes.id"), index=True),
    Column("name_hash", LargeBinary, unique=True),
    Column("sealed_name", LargeBinary),
    Column("version_id", LargeBinary),  # A file's current version. A folder has none.
    Column("revision", BigInteger, nullable=False),  # Counts changes to a folder's names.
    Column("modified_at", BigInteger, nullable=False),
    Column("moved_at", BigInteger),
)

# A version's id is that of its manifest.
versions = Table(
    "versions",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("node_id", LargeBinary, ForeignKey("nodes.id"), nullable=False, index=True),
    Column("author_id", LargeBinary, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("cipher", String, nullable=False),
    Column("devices", JSON, nullable=False),
    Column("created_at", BigInteger, nullable=False),
)

trash = Table(
    "trash",
    metadata,
    Column("node_id", LargeBinary, ForeignKey("nodes.id"), primary_key=True),
    Column("space_id", LargeBinary, ForeignKey("spaces.id"), nullable=False),
    Column("sealed_path", LargeBinary, nullable=False),
    Column("deleted_at", BigInteger, nullable=False),
    Index(None, "space_id", "deleted_at"),
)

# Versions whose deletion is recorded, and whose objects may still be in the store.
garbage = Table("garbage", metadata, Column("version_id", LargeBinary, primary_key=True))
