"""Seals on the rows that give access, and the record of access that has ended.

The seals need the store's keys, so `app.db.migrate` fills them in, in the same transaction.
"""

import time

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Boolean, LargeBinary

revision = "0005"
down_revision = "0004"

_SEALED = ("accounts", "credentials", "members", "setup_links", "shares", "share_grants", "uploads")
_LINKED_VERSION = """
    SELECT versions.created_at FROM shares
    JOIN nodes ON nodes.id = shares.node_id JOIN versions ON versions.id = nodes.version_id
    WHERE shares.id = share_grants.share_id
"""


def upgrade() -> None:
    for table in _SEALED:
        op.add_column(table, sa.Column("seal", LargeBinary))
    op.add_column("nodes", sa.Column("place_mac", LargeBinary))
    op.add_column("credentials", sa.Column("parent_id", LargeBinary))
    op.add_column("share_grants", sa.Column("as_of", BigInteger))
    moment = f"coalesce(({_LINKED_VERSION}), {time.time_ns() // 1000})"
    op.execute(f"UPDATE share_grants SET as_of = {moment} WHERE counted")
    op.drop_column("share_grants", "counted")

    op.create_table(
        "revocations",
        sa.Column("number", BigInteger, nullable=False),
        sa.Column("id", LargeBinary, nullable=False),
        sa.Column("sealed_record", LargeBinary, nullable=False),
        sa.Column("is_stored", Boolean, nullable=False),
        sa.PrimaryKeyConstraint("number", "id", name="pk_revocations"),
    )
    op.create_index("ix_revocations_is_stored", "revocations", ["is_stored"])
    op.create_table(
        "known_clients",
        sa.Column("mark", LargeBinary, nullable=False),
        sa.Column("account_id", LargeBinary, nullable=False),
        sa.Column("seen_at", BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("mark", name="pk_known_clients"),
        sa.ForeignKeyConstraint(
            ["account_id"], ["accounts.id"], name="fk_known_clients_account_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_known_clients_account_id", "known_clients", ["account_id"])
