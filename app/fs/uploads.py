"""Uploads that come in pieces: each piece a blob, and one manifest at the end.

A piece counts once its row is there. Only the latest request to append may add rows, so a
connection that its client has given up can't spoil the next. Once all bytes are there the list of
blobs is fixed, and any request may finish the upload, one at a time.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from app.access.actors import Allowance
from app.access.rights import Right
from app.content import ciphers
from app.content.blob_reader import BlobReader
from app.content.blob_writer import EMBEDDED_UP_TO, BlobWriter, Written, seal_embedded
from app.db import locks, upload_rows
from app.db.catalogue import was_refused
from app.db.locks import InUseError, Lock
from app.db.schema import uploads
from app.fs import paths, staging
from app.fs import upload_records as records
from app.fs.context import Audited, Context
from app.fs.edit import Edit
from app.fs.paths import TreePath
from app.fs.pieces import PieceSplitter
from app.fs.staging import NewVersion, Staged, Stored, Target, Then
from app.fs.tree import Tree
from app.fs.upload_records import Plan, State
from app.fs.writing import Content
from app.runtime.clock import SECOND, now
from app.runtime.errors import (
    ConflictError,
    DamagedError,
    InvalidRequestError,
    OffsetError,
    StrongroomError,
    TooLargeError,
    UnavailableError,
)
from app.runtime.ids import new_id
from app.vault.vault import damaged
from offload.devices.contract import Kind
from offload.suites import SUITES

log = logging.getLogger(__name__)

T = TypeVar("T")

_SHORT_TAIL = 1 << 20
"""A last piece under this size is rewritten as the start of the next, so that blobs stay few."""


class Unfinished(NamedTuple):
    state: State
    path: TreePath
    crc32: int | None


class Uploads:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.store

    async def begin(self, plan: Plan, length: int | None) -> State:
        """The plan's path starts at the mount's root."""
        context = self._context

        def create(edit: Edit) -> State:
            held = staging.preflight(context, Target(plan.path, plan.precondition), edit).target
            tied = {"root_id": edit.root.id, "folder_id": held.folder_id, "depth": held.depth}
            whole = plan.model_copy(update=tied | {"credential_id": context.actor.credential_id})
            state = records.create(edit, context, whole, self._expiry())
            return self._with_length(edit, state, length)

        with context.auditing("upload.begin", plan.path):
            paths.check_limits(plan.path, self._store.settings)
            ciphers.require_device(self._store, SUITES[plan.cipher], plan.device)
            return await self._write(create)

    async def get(self, upload_id: bytes) -> State:
        return await self._context.read(partial(self._load, upload_id), Right.ADD)

    async def complete(self, upload_id: bytes) -> State:
        """Give the upload's state. If all its bytes have come, the file is listed first."""
        with self._context.auditing("upload.check") as operation:
            state = await self._context.read(partial(self._open, upload_id, operation), Right.ADD)
            return await self._finish_if_whole(state, operation)

    async def abort(self, upload_id: bytes) -> None:
        """Give up what has come. A file that was finished stays."""

        def drop(edit: Edit) -> None:
            try:
                self._open(upload_id, operation, edit)
            except DamagedError:
                if not edit.is_whole_space or Right.WRITE not in edit.rights:
                    raise
            upload_rows.drop(edit.db, uploads.c.id == upload_id)

        with self._context.auditing("upload.cancel") as operation:
            await self._write(drop)
            self._store.garbage_waiting.set()

    async def append(
        self, upload_id: bytes, offset: int, content: Content, length: int | None = None
    ) -> State:
        """What came before a connection broke is kept, unless the content has a digest."""

        def take_over(edit: Edit) -> tuple[State, Allowance, list[Written]]:
            if (state := self._open(upload_id, operation, edit)).plan.is_in_parts:
                raise ConflictError("A sync or S3 client began this upload, and only it can go on.")
            state = self._with_length(edit, state, length)
            if state.received != offset:
                raise OffsetError(f"The upload is at byte {state.received}. Go on from there.")
            allowance = self._allowance(edit)
            self._check(state, allowance, offset + content.declared_size)
            last = records.pieces(edit, state, since=max(0, offset - _SHORT_TAIL + 1))[-1:]
            state = records.change(edit, state, writer=new_id(), expires_at=self._expiry())
            return state, allowance, last

        with self._context.auditing("upload.append") as operation:
            first, allowance, short = await self._write(take_over)
            state, source = (
                first,
                PieceSplitter(
                    content.chunks,
                    lambda size: self._check(first, allowance, offset + size),
                    all_or_nothing=bool(content.digests),
                ),
            )
            while await source.has_more():
                state, short = await self._add_piece(state, short, source), []
            if source.breakage is not None:
                raise source.breakage
            # A digest of one request is the file's only if that request brought all of it.
            return await self._finish_if_whole(state, operation, {} if offset else content.digests)

    async def unfinished(self, *, with_checksums: bool = False) -> list[Unfinished]:
        def look(tree: Tree) -> list[Unfinished]:
            return [
                Unfinished(state, path, records.crc32(tree, state) if with_checksums else None)
                for state in records.unfinished(tree, self._context)
                if (path := self._path_of(tree, state, Right.READ)) is not None
            ]

        return await self._context.read_long(look, Right(0))

    async def _write(self, change: Callable[[Edit], T]) -> T:
        return await self._context.write(change, Right.ADD, reads_totals=False)

    def _expiry(self) -> int:
        return now() + int(self._store.settings.upload_hours * 3600 * SECOND)

    def _allowance(self, edit: Edit) -> Allowance:
        return self._context.actor.allowance(edit.db, edit.ring, edit.usage)

    def _target(self, tree: Tree, plan: Plan) -> Target | None:
        """With its path from this mount's root. None if it was begun outside the mount."""
        is_drop = self._context.actor.renames_on_clash
        root = tree.locate(plan.root_id or (tree.root.id if is_drop else tree.space_id))
        if root is None:
            return None
        above = root.path
        return Target(above + plan.path, plan.precondition, plan.folder_id, len(above) + plan.depth)

    def _path_of(self, tree: Tree, state: State, for_others: Right) -> TreePath | None:
        """Where it would go now. What another credential began is found only with that right."""
        plan = state.plan
        if (
            for_others not in tree.rights
            and plan.credential_id != self._context.actor.credential_id
        ):
            return None
        if (target := self._target(tree, plan)) is None:
            return plan.path if tree.is_whole_space else None
        folder, rest = target.start(tree)
        return folder.path + rest

    def _open(self, upload_id: bytes, operation: Audited | None, tree: Tree) -> State:
        state = records.load(tree, upload_id, self._context.actor.id)
        if (path := self._path_of(tree, state, Right.WRITE)) is None:
            raise records.no_such_upload()
        if operation is not None:
            operation.path = path
        return state

    def _load(self, upload_id: bytes, tree: Tree) -> State:
        return self._open(upload_id, None, tree)

    def _load_as_writer(self, mine: State, tree: Tree) -> State:
        if (current := self._load(mine.id, tree)).writer != mine.writer:
            raise OffsetError("A later request has taken this upload over.")
        return current

    def _check(self, state: State, allowance: Allowance, size: int) -> None:
        if state.length is not None and size > state.length:
            raise TooLargeError(f"The upload's length is {state.length} bytes, and more came.")
        grows = size > state.reserved and not state.finished
        more = size - state.reserved
        staging.check_size(self._store.settings, allowance if grows else None, size, more)

    def _with_length(self, edit: Edit, state: State, length: int | None) -> State:
        if length is None or length == state.length:
            return state
        if state.length is not None or length < state.received:
            raise InvalidRequestError("An upload's length can't change, or be less than has come.")
        self._check(state, self._allowance(edit), length)
        return records.change(edit, state, length=length, reserved=length)

    async def _add_piece(self, state: State, short: list[Written], source: PieceSplitter) -> State:
        store, plan = self._store, state.plan
        start = state.received - sum(piece.blob.length for piece in short)
        reader = self._reader(state, "cpu")
        try:
            again = [await store.on_thread(reader.whole, short[0].blob)] if short else []
        except DamagedError:
            await self._context.read(partial(self._load_as_writer, state), Right.ADD)
            raise
        writer = self._writer(state)

        def record(edit: Edit) -> State:
            current, received = self._load_as_writer(state, edit), start + piece.blob.length
            self._check(current, self._allowance(edit), received)
            records.put_piece(edit, current, start, piece)
            reserved = max(current.reserved, received)
            return records.change(
                edit, current, received=received, reserved=reserved, expires_at=self._expiry()
            )

        may_have_row = False
        try:
            rest = await writer.pump(source.piece(again), lambda _: None)
            piece = await store.step(plan.device, writer.size, partial(writer.finish, rest))
            may_have_row = True
            state = await self._write(record)
        except BaseException as error:
            if not may_have_row or was_refused(error):
                discard = partial(tidy, writer.discard)
                await asyncio.shield(store.step(plan.device, writer.size, discard))
            raise
        for old in short:
            await store.on_thread(tidy, store.vault.delete_blob, state.version_id, old.blob.id)
        return state

    def _reader(self, state: State, kind: Kind | None) -> BlobReader:
        objects, scheduler = self._store.vault.objects, self._store.scheduler
        return BlobReader(objects, scheduler, state.version_id, state.plan.file_key, kind=kind)

    def _writer(self, state: State) -> BlobWriter:
        key, suite, kind = state.plan.file_key, SUITES[state.plan.cipher], state.plan.device
        return BlobWriter(self._store, state.version_id, key, suite, kind, is_whole_version=False)

    async def _finish_if_whole(
        self, state: State, operation: Audited, digests: dict[str, str] | None = None
    ) -> State:
        while not state.finished and state.received == state.length:
            try:
                async with self._store.holding(locks.making(state.version_id)) as claim:
                    await self._finish(state.id, claim, operation, digests or {})
            except InUseError:
                await asyncio.sleep(0.05)
            state = await self.get(state.id)
        return state

    async def _finish(
        self, upload_id: bytes, claim: Lock, operation: Audited, digests: dict[str, str]
    ) -> None:
        context = self._context

        def look(tree: Tree) -> tuple[State, staging.Preflight | None, list[Written]]:
            if (state := self._load(upload_id, tree)).finished:
                return state, None, []
            if (target := self._target(tree, state.plan)) is None:
                raise ConflictError("The folder that this upload's token is limited to is gone.")
            return state, staging.preflight(context, target, tree), records.pieces(tree, state)

        def mark_finished(edit: Edit) -> None:
            records.mark_finished(edit, self._load(upload_id, edit))

        state, preflight, pieces = await context.read_long(look, Right.ADD)
        if preflight is None:
            return
        plan = state.plan
        new = NewVersion(state.version_id, plan.file_key, plan.cipher, plan.modified_at, digests)
        file, _ = await self._commit(context, state, pieces, new, preflight, claim, mark_finished)
        operation.action, operation.path, operation.item_id = "file.write", file.path, file.id

    async def _commit(
        self,
        into: Context,
        state: State,
        pieces: Sequence[Written],
        new: NewVersion,
        preflight: staging.Preflight,
        claim: Lock,
        first: Callable[[Edit], None],
        then: Then | None = None,
    ) -> Stored:
        store, vault = self._store, self._store.vault
        had_manifest = await store.on_thread(vault.has_manifest, new.id)
        gather = partial(self._gather, state, pieces)
        written, tail = await store.step(state.plan.device, state.received, gather)
        await store.on_thread(claim.check)
        staged = Staged(into, new, preflight)
        await store.on_thread(lambda: vault.put_manifest(staged.describe(written, tail)))
        try:
            [stored] = await staging.commit(into, [staged], first, then)
        except StrongroomError as error:
            if was_refused(error) and not had_manifest:
                await store.on_thread(claim.check)  # Unlocked, the manifest may be another's.
                await store.on_thread(tidy, vault.delete_manifest, new.id)
            raise
        kept = [] if tail else [piece.blob.id for piece in written]
        await store.on_thread(tidy, vault.delete_blobs, new.id, kept)
        return stored

    def _gather(self, state: State, pieces: Sequence[Written]) -> tuple[Sequence[Written], bytes]:
        """The blobs, and the manifest's tail. A small file costs one object, however it came."""
        if sum(piece.blob.length for piece in pieces) != state.received:
            raise damaged(state.version_id, "a piece of its upload is missing")
        if state.received > EMBEDDED_UP_TO:
            return pieces, b""
        reader, plan = self._reader(state, None), state.plan
        content = b"".join(reader.chunks(piece.blob for piece in pieces))
        suite = SUITES[plan.cipher]
        whole, tail = seal_embedded(self._store, plan.file_key, suite, plan.device, content)
        return [whole], tail


def tidy(step: Callable[..., None], *arguments: object) -> None:
    """What can't be removed now goes when the upload ends, or when its version does."""
    try:
        step(*arguments)
    except (OSError, UnavailableError) as error:
        log.warning("A spare object of an upload stays in the store: %s", error)
