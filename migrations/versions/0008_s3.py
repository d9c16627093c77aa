"""S3's keys, the spelling and the markers of its names, and what it has replaced or deleted."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy import Boolean, LargeBinary, String

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("credentials", sa.Column("sealed_secret", LargeBinary))
    op.add_column("nodes", sa.Column("s3_role", String))
    op.add_column("nodes", sa.Column("sealed_spelling", LargeBinary))
    op.add_column("versions", sa.Column("is_s3_undo", Boolean))
    op.add_column("trash", sa.Column("is_s3_undo", Boolean))
