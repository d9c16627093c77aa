"""Uploads that come in pieces: each piece a blob, and one manifest at the end.

A piece counts once its row is there. Only the latest request to append may add rows, so a
connection that its client has given up can't spoil the next. Once all bytes are there the list of
blobs is fixed, and any request may finish the upload, one at a time.
"""

import asyncio
import logging
from collections.abc import AsyncIterable, Callable
from functools import partial

from sqlalchemy import Connection

from app.content import ciphers
from app.content.blob_reader import BlobReader
from app.content.blob_writer import EMBEDDED_UP_TO, BlobWriter, Written
from app.db import locks
from app.db.catalogue import was_refused
from app.db.locks import InUseError, Lock
from app.db.schema import uploads
from app.fs import paths, publishing, resumable
from app.fs.pieces import Cutter
from app.fs.publishing import NewVersion, Outlook, Staged
from app.fs.resumable import Plan, State
from app.fs.sender import Limit, Sender
from app.fs.tree import Tree
from app.runtime.clock import SECOND, now
from app.runtime.errors import (
    DamagedError,
    InvalidRequestError,
    OffsetError,
    StrongroomError,
    TooLargeError,
    UnavailableError,
)
from app.runtime.ids import new_id
from app.store.store import Store
from app.vault.vault import damaged
from offload.devices.contract import Kind
from offload.format import Buffer
from offload.suites import SUITES

log = logging.getLogger(__name__)

_SHORT_TAIL = 1 << 20
"""A shorter last piece is written again at the front of the next."""


class Resumable:
    def __init__(self, store: Store, sender: Sender, upload_id: bytes) -> None:
        self._store = store
        self._sender = sender
        self.id = upload_id

    @classmethod
    async def begin(
        cls, store: Store, sender: Sender, plan: Plan, length: int | None
    ) -> tuple["Resumable", State]:
        paths.check_limits(plan.path, store.settings)
        ciphers.require_device(store, SUITES[plan.cipher], plan.device)

        def create(tree: Tree) -> State:
            Outlook.of(tree, sender, plan.path, plan.check)
            state = resumable.create(tree, sender.id, plan, _expiry(store))
            return cls(store, sender, state.id)._with_length(tree, state, length)

        state = await store.write(sender.space_id, create)
        return cls(store, sender, state.id), state

    async def state(self) -> State:
        """If it says that all bytes have come, the file is listed."""
        return await self._finish_if_whole(await self._store.read(self._space_id, self._load))

    async def cancel(self) -> None:
        def drop(tree: Tree) -> None:
            resumable.space_of(tree.db, self.id, self._sender.id)
            resumable.drop(tree.db, uploads.c.id == self.id)

        await self._store.write(self._space_id, drop)
        self._store.garbage_waiting.set()

    async def append(
        self,
        offset: int,
        body: AsyncIterable[Buffer],
        *,
        declared_size: int = 0,
        length: int | None = None,
        all_or_nothing: bool = False,
    ) -> State:
        """What came before a connection broke is kept, unless the body is `all_or_nothing`."""

        def take_over(tree: Tree) -> tuple[State, list[Limit], list[Written]]:
            state = self._with_length(tree, self._load(tree), length)
            if state.received != offset:
                raise OffsetError(f"The upload is at byte {state.received}. Go on from there.")
            limits = self._sender.limits(tree)
            self._check(state, limits, offset + declared_size)
            last = resumable.pieces(tree, state, since=max(0, offset - _SHORT_TAIL + 1))[-1:]
            state = resumable.change(tree, state, writer=new_id(), expires_at=_expiry(self._store))
            return state, limits, last

        state, limits, short = await self._store.write(self._space_id, take_over)
        first = state
        source = Cutter(
            body, lambda size: self._check(first, limits, offset + size), all_or_nothing
        )
        while await source.has_more():
            state = await self._add_piece(state, short, source)
            short = []
        if source.breakage is not None:
            raise source.breakage
        return await self._finish_if_whole(state)

    @property
    def _space_id(self) -> bytes:
        return self._sender.space_id

    def _load(self, tree: Tree) -> State:
        return resumable.load(tree, self.id, self._sender.id)

    def _load_as_writer(self, mine: State, tree: Tree) -> State:
        if (current := self._load(tree)).writer != mine.writer:
            raise OffsetError("A later request has taken this upload over.")
        return current

    def _check(self, state: State, limits: list[Limit], size: int) -> None:
        if state.length is not None and size > state.length:
            raise TooLargeError(f"The upload's length is {state.length} bytes, and more came.")
        growing = limits if size > state.reserved and not state.finished else []
        publishing.check_size(self._store.settings, growing, size, size - state.reserved)

    def _with_length(self, tree: Tree, state: State, length: int | None) -> State:
        if length is None or length == state.length:
            return state
        if state.length is not None or length < state.received:
            raise InvalidRequestError("An upload's length can't change, or be less than has come.")
        self._check(state, self._sender.limits(tree), length)
        return resumable.change(tree, state, length=length, reserved=length)

    async def _add_piece(self, state: State, short: list[Written], source: Cutter) -> State:
        store, plan = self._store, state.plan
        start = state.received - sum(piece.blob.length for piece in short)
        reader = self._reader(state, "cpu")
        try:
            again = await store.on_thread(reader.whole, short[0].blob) if short else []
        except DamagedError:
            await store.read(self._space_id, partial(self._load_as_writer, state))
            raise
        writer = self._writer(state, may_embed=False)

        def record(tree: Tree) -> State:
            current, received = self._load_as_writer(state, tree), start + piece.blob.length
            self._check(current, self._sender.limits(tree), received)
            resumable.put_piece(tree, current, start, piece)
            reserved = max(current.reserved, received)
            return resumable.change(
                tree, current, received=received, reserved=reserved, expires_at=_expiry(store)
            )

        may_have_row = False
        try:
            rest = await writer.pump(source.piece(again), lambda _: None)
            piece = await store.step(plan.device, writer.size, partial(writer.finish, rest))
            may_have_row = True
            state = await store.write(self._space_id, record)
        except BaseException as error:
            if not may_have_row or was_refused(error):
                discard = partial(_tidy, writer.discard)
                await asyncio.shield(store.step(plan.device, writer.size, discard))
            raise
        for old in short:
            await store.on_thread(_tidy, store.vault.delete_blob, state.version_id, old.blob.id)
        return state

    def _reader(self, state: State, kind: Kind | None) -> BlobReader:
        objects, scheduler = self._store.vault.objects, self._store.scheduler
        return BlobReader(objects, scheduler, state.version_id, state.plan.file_key, kind=kind)

    def _writer(self, state: State, *, may_embed: bool) -> BlobWriter:
        key, suite, kind = state.plan.file_key, SUITES[state.plan.cipher], state.plan.device
        return BlobWriter(self._store, state.version_id, key, suite, kind, may_embed=may_embed)

    async def _finish_if_whole(self, state: State) -> State:
        store = self._store
        while not state.finished and state.received == state.length:
            try:
                async with store.holding(locks.making(state.version_id)) as claim:
                    await self._finish(claim)
            except InUseError:
                await asyncio.sleep(0.05)
            state = await store.read(self._space_id, self._load)
        return state

    async def _finish(self, claim: Lock) -> None:
        store, sender, vault = self._store, self._sender, self._store.vault
        state = await store.read(self._space_id, self._load)
        if state.finished:
            return
        plan = state.plan
        new = NewVersion(
            state.version_id,
            plan.file_key,
            plan.cipher,
            plan.path,
            plan.check,
            plan.modified_at,
        )
        outlook = await store.read(
            self._space_id, lambda tree: Outlook.of(tree, sender, plan.path, new.condition)
        )
        had_manifest = await store.on_thread(vault.has_manifest, new.id)
        written, tail = await store.step(plan.device, state.received, partial(self._gather, state))
        await store.on_thread(claim.check)
        staged = await store.on_thread(Staged, store, sender, new, outlook, written, tail)
        try:
            await publishing.publish(
                store,
                sender,
                [staged],
                lambda tree: resumable.mark_finished(tree, self._load(tree)),
            )
        except StrongroomError as error:
            if was_refused(error) and not had_manifest:
                await store.on_thread(claim.check)  # Else another may have listed the file.
                await store.on_thread(_tidy, vault.delete_manifest, new.id)
            raise
        kept = [] if tail else [piece.blob.id for piece in written]
        await store.on_thread(_tidy, vault.delete_blobs, new.id, kept)

    def _gather(self, state: State) -> tuple[list[Written], bytes]:
        """The blobs, and the manifest's tail. A small file costs one object, however it came."""
        store = self._store

        def look(db: Connection) -> list[Written]:
            tree = Tree(db, store.vault.ring, self._space_id)
            return resumable.pieces(tree, self._load(tree))

        written = store.catalogue.read_now(look)
        if sum(piece.blob.length for piece in written) != state.length:
            raise damaged(state.version_id, "a piece of its upload is missing")
        if state.received > EMBEDDED_UP_TO:
            return written, b""
        reader = self._reader(state, None)
        writer = self._writer(state, may_embed=True)
        whole = writer.finish([chunk for piece in written for chunk in reader.whole(piece.blob)])
        return [whole], writer.take_embedded()


def _expiry(store: Store) -> int:
    return now() + int(store.settings.upload_hours * 3600 * SECOND)


def _tidy(step: Callable[..., None], *arguments: object) -> None:
    """What can't be removed now goes when the upload ends, or when its version does."""
    try:
        step(*arguments)
    except (OSError, UnavailableError) as error:
        log.warning("A spare object of an upload stays in the store: %s", error)
