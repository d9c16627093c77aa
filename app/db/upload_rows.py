"""Operations on the rows of resumable uploads, for layers below the file system."""

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from app.db import spaces
from app.db.schema import garbage, upload_pieces, uploads


def reserved(db: Connection, which: ColumnElement[bool]) -> int:
    return db.scalar(select(func.sum(uploads.c.reserved)).where(which)) or 0


def drop(db: Connection, *which: ColumnElement[bool]) -> None:
    """Forget uploads, and record the objects of the unfinished ones for deletion."""
    for row in db.execute(select(uploads).where(*which)).all():
        db.execute(delete(upload_pieces).where(upload_pieces.c.upload_id == row.id))
        db.execute(delete(uploads).where(uploads.c.id == row.id))
        spaces.refund(db, row.space_id, row.reserved)
        if not row.finished:
            db.execute(insert(garbage).values(version_id=row.version_id, unless_finished=True))
