"""Removing whole spaces. The objects are only recorded for deletion, as ever."""

from sqlalchemy import Connection, delete, insert, select

from app.db.schema import garbage, nodes, spaces, trash, uploads, versions
from app.fs import resumable


def holds_anything(db: Connection, space_id: bytes) -> bool:
    """Whether it has a file or a folder, in the trash or out of it."""
    inside = select(nodes.c.id).where(nodes.c.space_id == space_id, nodes.c.id != space_id)
    return db.scalar(inside.limit(1)) is not None


def remove_space(db: Connection, space_id: bytes) -> None:
    """Its account or team must be gone already. Its links go with its nodes."""
    resumable.drop(db, uploads.c.space_id == space_id)
    doomed = versions.c.node_id.in_(select(nodes.c.id).where(nodes.c.space_id == space_id))
    db.execute(insert(garbage).from_select(["version_id"], select(versions.c.id).where(doomed)))
    db.execute(delete(versions).where(doomed))
    db.execute(delete(trash).where(trash.c.space_id == space_id))
    db.execute(delete(nodes).where(nodes.c.space_id == space_id))
    db.execute(delete(spaces).where(spaces.c.id == space_id))
