"""Resumable uploads in the catalogue."""

import logging
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, update

from app.content.blob_writer import Written
from app.db import spaces
from app.db.access_rows import UPLOADS
from app.db.schema import garbage, upload_pieces, uploads
from app.fs import versions
from app.fs.tree import Tree, Version
from app.runtime.clock import now
from app.runtime.errors import DamagedError, NotFoundError, PreconditionError, TooLargeError
from app.runtime.ids import new_id
from app.vault.envelope import EnvelopeError, Purpose
from offload import crc
from offload.devices.contract import Kind

log = logging.getLogger(__name__)

_MOST_UNFINISHED = 1000
"""For each sender. An upload of unknown length takes nothing from the quota until bytes come."""


class Plan(BaseModel):
    """What the sender asked for, and the key of all the pieces. It is sealed."""

    model_config = ConfigDict(
        frozen=True, ser_json_bytes="hex", val_json_bytes="hex", hide_input_in_errors=True
    )

    path: tuple[str, ...] = Field(repr=False)
    cipher: str
    device: Kind | None
    modified_at: int | None
    overwrite: bool
    metadata: str = Field(repr=False)
    file_key: bytes = Field(repr=False)
    item_id: bytes | None = None
    """The file that must be at the path."""
    if_match: tuple[str, ...] | None = None
    """Ids of versions in hex, or `*`. So is `if_none_match`."""
    if_none_match: tuple[str, ...] | None = None

    def check(self, current: Version | None) -> None:
        """Raise unless the upload may follow this version. It is a `versions.Condition`."""
        if self.item_id is not None and self.item_id != (current and current.file_id):
            raise PreconditionError("item_id failed: another item is at the path, or none.")
        tags = {"*", current.id.hex()} if current else set()
        if self.if_match is not None and tags.isdisjoint(self.if_match):
            raise PreconditionError("If-Match failed: the file has changed, or is not there.")
        if not tags.isdisjoint(self.if_none_match or ()):
            raise PreconditionError("If-None-Match failed: the file is already there.")
        if not self.overwrite:
            versions.only_if_absent(current)


@dataclass(frozen=True, slots=True)
class State:
    id: bytes
    version_id: bytes
    plan: Plan
    length: int | None
    received: int
    reserved: int
    writer: bytes | None
    finished: bool
    expires_at: int


def create(tree: Tree, sender_id: bytes, plan: Plan, expires_at: int) -> State:
    begun = select(func.count()).where(uploads.c.sender_id == sender_id, ~uploads.c.finished)
    if tree.db.execute(begun).scalar_one() >= _MOST_UNFINISHED:
        raise TooLargeError(f"{_MOST_UNFINISHED} uploads are unfinished. Finish or cancel some.")
    state = State(new_id(), new_id(), plan, None, 0, 0, None, False, expires_at)
    UPLOADS.insert(
        tree.db,
        tree.ring,
        id=state.id,
        space_id=tree.space_id,
        sender_id=sender_id,
        version_id=state.version_id,
        sealed_plan=_seal(tree, "upload", state.id + state.version_id, plan),
        received=0,
        reserved=0,
        finished=False,
        expires_at=expires_at,
    )
    return state


def space_of(db: Connection, upload_id: bytes, sender_id: bytes) -> bytes:
    found: bytes | None = db.scalar(select(uploads.c.space_id).where(*_live(upload_id, sender_id)))
    if found is None:
        raise _no_such_upload()
    return found


def load(tree: Tree, upload_id: bytes, sender_id: bytes) -> State:
    query = select(uploads).where(uploads.c.space_id == tree.space_id, *_live(upload_id, sender_id))
    if (row := tree.db.execute(query).first()) is None:
        raise _no_such_upload()
    return _state(tree, row)


def unfinished(tree: Tree, sender_id: bytes) -> list[State]:
    """The sender's, in this space. A damaged one is left out, so that it hides no other."""
    query = select(uploads).where(
        uploads.c.space_id == tree.space_id,
        uploads.c.sender_id == sender_id,
        ~uploads.c.finished,
        uploads.c.expires_at > now(),
    )
    found = []
    for row in tree.db.execute(query.order_by(uploads.c.expires_at.desc())):
        try:
            found.append(_state(tree, row))
        except DamagedError:
            log.error("The record of upload %s is damaged.", row.id.hex())
    return found


def _state(tree: Tree, row: Row[*tuple[Any, ...]]) -> State:
    if not UPLOADS.holds(tree.ring, row):
        raise DamagedError("This upload's record is damaged. Begin it again.")
    plan = Plan.model_validate_json(_open(tree, "upload", row.id + row.version_id, row.sealed_plan))
    return State(
        row.id,
        row.version_id,
        plan,
        row.length,
        row.received,
        row.reserved,
        row.writer,
        row.finished,
        row.expires_at,
    )


def change(tree: Tree, state: State, **fields: Any) -> State:
    """What is reserved counts as used, so that unfinished uploads can't outrun a quota together."""
    more = fields.get("reserved", state.reserved) - state.reserved
    if more > 0:
        spaces.charge(tree.db, tree.space_id, more)
    elif more:
        spaces.refund(tree.db, tree.space_id, -more)
    tree.db.execute(update(uploads).where(uploads.c.id == state.id).values(fields))
    return replace(state, **fields)


def put_piece(tree: Tree, state: State, start: int, piece: Written) -> None:
    """It takes the place of any piece that began there."""
    mine = upload_pieces.c.upload_id == state.id
    sealed = _seal(tree, "piece", state.id + start.to_bytes(8), piece)
    tree.db.execute(delete(upload_pieces).where(mine, upload_pieces.c.start == start))
    tree.db.execute(
        insert(upload_pieces).values(upload_id=state.id, start=start, sealed_piece=sealed)
    )


def pieces(tree: Tree, state: State, since: int = 0) -> list[Written]:
    """Those that begin at `since` or later, in order."""
    query = select(upload_pieces.c.start, upload_pieces.c.sealed_piece).where(
        upload_pieces.c.upload_id == state.id, upload_pieces.c.start >= since
    )
    return [
        Written.model_validate_json(_open(tree, "piece", state.id + start.to_bytes(8), sealed))
        for start, sealed in tree.db.execute(query.order_by(upload_pieces.c.start))
    ]


def crc32(tree: Tree, state: State) -> int | None:
    """Of all that has been received. None if the record of a piece is damaged."""
    whole = 0
    try:
        for piece in pieces(tree, state):
            whole = crc.join(whole, piece.blob.crc32, piece.blob.length)
    except DamagedError:
        return None
    return whole


def mark_finished(tree: Tree, state: State) -> None:
    """The row stays until it expires, for a client that missed the last reply. The key goes."""
    change(tree, state, reserved=0, finished=True, writer=None)
    plan = state.plan.model_copy(update={"file_key": b""})
    sealed = _seal(tree, "upload", state.id + state.version_id, plan)
    tree.db.execute(update(uploads).where(uploads.c.id == state.id).values(sealed_plan=sealed))
    tree.db.execute(delete(upload_pieces).where(upload_pieces.c.upload_id == state.id))


def reserved_by(db: Connection, sender_id: bytes) -> int:
    return (
        db.scalar(select(func.sum(uploads.c.reserved)).where(uploads.c.sender_id == sender_id)) or 0
    )


def drop(db: Connection, *conditions: ColumnElement[bool]) -> None:
    """Forget uploads, and record the objects of the unfinished ones for deletion."""
    for row in db.execute(select(uploads).where(*conditions)).all():
        db.execute(delete(upload_pieces).where(upload_pieces.c.upload_id == row.id))
        db.execute(delete(uploads).where(uploads.c.id == row.id))
        spaces.refund(db, row.space_id, row.reserved)
        if not row.finished:
            db.execute(insert(garbage).values(version_id=row.version_id, unless_finished=True))


def _live(upload_id: bytes, sender_id: bytes) -> list[ColumnElement[bool]]:
    return [
        uploads.c.id == upload_id,
        uploads.c.sender_id == sender_id,
        uploads.c.expires_at > now(),
    ]


def _no_such_upload() -> NotFoundError:
    return NotFoundError("There is no such upload. It may have expired, or been cancelled.")


def _seal(tree: Tree, purpose: Purpose, record_id: bytes, record: BaseModel) -> bytes:
    return tree.ring.envelopes.seal(purpose, record_id, record.model_dump_json().encode())


def _open(tree: Tree, purpose: Purpose, record_id: bytes, sealed: bytes) -> bytes:
    try:
        return tree.ring.envelopes.open(purpose, record_id, sealed)
    except EnvelopeError:
        raise DamagedError("This upload's record is damaged. Begin it again.") from None
