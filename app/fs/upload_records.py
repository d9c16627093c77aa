"""Resumable uploads in the catalogue."""

import logging
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from app.content.blob_writer import Written
from app.db import upload_rows
from app.db.access_rows import UPLOADS
from app.db.schema import upload_pieces, uploads
from app.db.statements import Statement, Values
from app.fs.context import Context
from app.fs.edit import Edit
from app.fs.preconditions import Precondition
from app.fs.tree import Tree
from app.runtime.clock import now
from app.runtime.errors import AlreadyExistsError, DamagedError, NotFoundError, TooLargeError
from app.runtime.ids import new_id
from app.vault.envelope import EnvelopeError, Purpose
from offload import crc
from offload.devices.contract import Kind

log = logging.getLogger(__name__)

AnyPiece = TypeVar("AnyPiece", bound=Written)

_MOST_UNFINISHED = 1000
"""For each sender. An upload of unknown length takes nothing from the quota until bytes come."""

# These run for every part, and S3's parts are small.
_STATE = uploads.c["length", "received", "reserved", "writer", "finished", "expires_at"]
_STATES = select(*uploads.c["id", "version_id", "sealed_plan"], *_STATE, *UPLOADS.columns)
_IS_LIVE = (
    (uploads.c.id == bindparam("upload"))
    & (uploads.c.sender_id == bindparam("sender"))
    & (uploads.c.expires_at > bindparam("now"))
)
_MOUNT_ID = func.coalesce(uploads.c.grant_id, uploads.c.space_id)
_MOUNT = Statement(select(_MOUNT_ID).where(_IS_LIVE))
_LOAD = Statement(_STATES.where(_IS_LIVE, uploads.c.space_id == bindparam("space")))
_CHANGE = Statement(update(uploads).where(uploads.c.id == bindparam("upload")))
_OF_UPLOAD = upload_pieces.c.upload_id == bindparam("upload")
_THE_PIECE = _OF_UPLOAD & (upload_pieces.c.start == bindparam("at"))
_COUNT_PIECES = Statement(select(func.count()).where(_OF_UPLOAD))
_PIECE = Statement(select(upload_pieces.c.sealed_piece).where(_THE_PIECE))
_DROP_PIECE = Statement(delete(upload_pieces).where(_THE_PIECE))
_ADD_PIECE = Statement(insert(upload_pieces))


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

    root_id: bytes | None = None
    """The root of the mount in which it was begun, where `path` starts."""
    folder_id: bytes | None = None
    depth: int = 0
    """With `folder_id`, as in `staging.Target`."""
    credential_id: bytes | None = None
    is_in_parts: bool = False
    """Whether it is a `multipart` upload, whose path is only a guess until its end."""
    s3: dict[str, Any] | None = Field(default=None, repr=False)
    """What S3 notes of its upload. Such an upload's row outlasts its end, like a tus upload's."""

    @property
    def precondition(self) -> Precondition:
        return Precondition(self.item_id, self.if_match, self.if_none_match, None, self.overwrite)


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


class Part(Written):
    number: int
    name: str
    """How the sender spelt the number."""
    digests: dict[str, str] = Field(default={}, repr=False)
    written_at: int = 0

    @property
    def size(self) -> int:
        return self.blob.length


def create(
    tree: Tree, context: Context, plan: Plan, expires_at: int, upload_id: bytes | None = None
) -> State:
    sender_id = context.actor.id
    if upload_id is not None:
        upload_rows.drop(tree.db, uploads.c.id == upload_id, uploads.c.expires_at <= now())
        if tree.db.scalar(select(uploads.c.id).where(uploads.c.id == upload_id)):
            raise AlreadyExistsError("An upload of this name has been begun already.")
    begun = select(func.count()).where(uploads.c.sender_id == sender_id, ~uploads.c.finished)
    if tree.db.execute(begun).scalar_one() >= _MOST_UNFINISHED:
        raise TooLargeError(f"{_MOST_UNFINISHED} uploads are unfinished. Finish or cancel some.")
    state = State(upload_id or new_id(), new_id(), plan, None, 0, 0, None, False, expires_at)
    UPLOADS.insert(
        tree.db,
        tree.ring,
        id=state.id,
        space_id=tree.space_id,
        sender_id=sender_id,
        grant_id=context.grant_id,
        version_id=state.version_id,
        sealed_plan=_seal(tree, "upload", state.id + state.version_id, plan),
        received=0,
        reserved=0,
        finished=False,
        expires_at=expires_at,
    )
    return state


def mount_of(db: Connection, upload_id: bytes, sender_id: bytes) -> bytes:
    if (row := _MOUNT.run(db, upload=upload_id, sender=sender_id, now=now())) is None:
        raise no_such_upload()
    return bytes(row[0])


def load(tree: Tree, upload_id: bytes, sender_id: bytes) -> State:
    row = _LOAD.run(tree.db, upload=upload_id, sender=sender_id, space=tree.space_id, now=now())
    if row is None:
        raise no_such_upload()
    return _state(tree, row)


def unfinished(tree: Tree, context: Context) -> list[State]:
    """The actor's, in this mount. A damaged one is left out, so that it hides no other."""
    query = _STATES.where(
        _MOUNT_ID.is_not_distinct_from(context.mount_id),
        uploads.c.sender_id == context.actor.id,
        ~uploads.c.finished,
        uploads.c.expires_at > now(),
    )
    found = []
    for row in tree.db.execute(query.order_by(uploads.c.expires_at.desc())):
        try:
            found.append(_state(tree, tuple(row)))
        except DamagedError:
            log.error("The record of upload %s is damaged.", row[0].hex())
    return found


def _state(tree: Tree, row: Values) -> State:
    upload_id, version_id, sealed, *rest = row
    if not UPLOADS.is_genuine(tree.ring, rest[len(_STATE) :]):
        raise DamagedError("This upload's record is damaged. Begin it again.")
    plan = Plan.model_validate_json(_open(tree, "upload", upload_id + version_id, sealed))
    return State(upload_id, version_id, plan, *rest[: len(_STATE)])


def change(tree: Edit, state: State, **fields: Any) -> State:
    """What is reserved counts as used, so that unfinished uploads can't outrun a quota together."""
    if more := fields.get("reserved", state.reserved) - state.reserved:
        tree.charge(more)
    _CHANGE.run(tree.db, upload=state.id, **fields)
    return replace(state, **fields)


def put_piece(tree: Tree, state: State, start: int, piece: Written | None) -> None:
    """It takes the place of any piece that began there, or of the part with that number."""
    _DROP_PIECE.run(tree.db, upload=state.id, at=start)
    if piece is not None:
        sealed = _seal(tree, "piece", state.id + start.to_bytes(8), piece)
        _ADD_PIECE.run(tree.db, upload_id=state.id, start=start, sealed_piece=sealed)


def pieces(tree: Tree, state: State, since: int = 0) -> list[Written]:
    """Those that begin at `since` or later, in order."""
    return _read_pieces(Written, tree, state, since)


def parts(tree: Tree, state: State) -> list[Part]:
    return _read_pieces(Part, tree, state, 0)


def part(tree: Tree, state: State, number: int) -> Part | None:
    row = _PIECE.run(tree.db, upload=state.id, at=number)
    return None if row is None else _piece(Part, tree, state, number, row[0])


def count_parts(tree: Tree, state: State) -> int:
    [count] = _COUNT_PIECES.run(tree.db, upload=state.id) or [0]
    return int(count)


def _read_pieces(kind: type[AnyPiece], tree: Tree, state: State, since: int) -> list[AnyPiece]:
    query = select(upload_pieces.c.start, upload_pieces.c.sealed_piece).where(
        upload_pieces.c.upload_id == state.id, upload_pieces.c.start >= since
    )
    rows = tree.db.execute(query.order_by(upload_pieces.c.start))
    return [_piece(kind, tree, state, start, sealed) for start, sealed in rows]


def _piece(kind: type[AnyPiece], tree: Tree, state: State, start: int, sealed: bytes) -> AnyPiece:
    return kind.model_validate_json(_open(tree, "piece", state.id + start.to_bytes(8), sealed))


def crc32(tree: Tree, state: State) -> int | None:
    """Of all that has been received. None if the record of a piece is damaged."""
    whole = 0
    try:
        for piece in pieces(tree, state):
            whole = crc.join(whole, piece.blob.crc32, piece.blob.length)
    except DamagedError:
        return None
    return whole


def change_plan(tree: Tree, state: State, **changes: Any) -> None:
    plan = state.plan.model_copy(update=changes)
    sealed = _seal(tree, "upload", state.id + state.version_id, plan)
    _CHANGE.run(tree.db, upload=state.id, sealed_plan=sealed)


def mark_finished(tree: Edit, state: State, **changes: Any) -> None:
    """The row stays until it expires, for a client that missed the last reply. The key goes."""
    change(tree, state, reserved=0, finished=True, writer=None)
    change_plan(tree, state, file_key=b"", **changes)
    tree.db.execute(delete(upload_pieces).where(upload_pieces.c.upload_id == state.id))


class NoSuchUploadError(NotFoundError):
    pass


def no_such_upload() -> NotFoundError:
    return NoSuchUploadError("There is no such upload. It may have expired, or been cancelled.")


def _seal(tree: Tree, purpose: Purpose, record_id: bytes, record: BaseModel) -> bytes:
    return tree.ring.envelopes.seal(purpose, record_id, record.model_dump_json().encode())


def _open(tree: Tree, purpose: Purpose, record_id: bytes, sealed: bytes) -> bytes:
    try:
        return tree.ring.envelopes.open(purpose, record_id, sealed)
    except EnvelopeError:
        raise DamagedError("This upload's record is damaged. Begin it again.") from None
