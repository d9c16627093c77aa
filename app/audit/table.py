"""The audit log's table. A row holds many events, and shows only their first and last time."""

from sqlalchemy import BigInteger, Column, LargeBinary, Table

from app.db.schema import metadata

audit = Table(
    "audit",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("first_at", BigInteger, nullable=False),
    Column("last_at", BigInteger, nullable=False, index=True),
    Column("sealed_detail", LargeBinary, nullable=False),
)
