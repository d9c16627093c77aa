"""Folder totals, the change log, the scopes of tokens, and the role `manage`.

`app.db.migrate` fills in the totals and the spaces' clocks, in the same transaction.
"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Boolean, LargeBinary, String

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for name in ("items", "clock", "vacated_at", "log_start"):
        op.add_column("spaces", sa.Column(name, BigInteger, nullable=False, server_default="0"))
    op.add_column("spaces", sa.Column("is_removed", Boolean))
    for name in ("size", "files"):
        op.add_column("nodes", sa.Column(name, BigInteger, nullable=False, server_default="0"))
    op.add_column("versions", sa.Column("first_id", LargeBinary))
    op.add_column("versions", sa.Column("sealed_checksums", LargeBinary))
    op.add_column("trash", sa.Column("folder_id", LargeBinary))
    op.add_column("trash", sa.Column("state", String))
    op.create_index("ix_trash_state", "trash", ["state"])

    op.add_column("credentials", sa.Column("rights", String, nullable=False, server_default="full"))
    op.add_column("credentials", sa.Column("space_id", LargeBinary))
    op.add_column("credentials", sa.Column("folder_id", LargeBinary))
    op.execute("UPDATE credentials SET rights = 'read' WHERE read_only")
    op.drop_column("credentials", "read_only")
    op.execute("UPDATE members SET role = 'manage' WHERE role = 'write'")

    op.create_table(
        "changes",
        sa.Column("space_id", LargeBinary, nullable=False),
        sa.Column("made_at", BigInteger, nullable=False),
        sa.Column("only_adds", Boolean, nullable=False),
        sa.Column("sealed_changes", LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("space_id", "made_at", name="pk_changes"),
        sa.ForeignKeyConstraint(["space_id"], ["spaces.id"], name="fk_changes_space_id"),
    )
