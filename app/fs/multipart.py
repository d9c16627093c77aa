"""Uploads whose parts are numbered, and may come in any order, side by side, and again.

Each part is a blob. Joining them writes only a manifest, so no byte is copied. The file's path
is given at the end, and may be in another space than the one whose quota held the parts.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from app.access.actors import Actor, Allowance
from app.access.rights import Right
from app.content import digests
from app.db import locks, upload_rows
from app.db.catalogue import was_refused
from app.db.locks import InUseError, Lock
from app.db.schema import uploads
from app.fs import paths, staging
from app.fs import upload_records as records
from app.fs.context import Audited, Context
from app.fs.edit import Edit
from app.fs.staging import NewVersion, Stored, Target, Then
from app.fs.tree import Tree
from app.fs.upload_records import Part, Plan, State
from app.fs.uploads import Uploads, tidy
from app.fs.writing import Content
from app.runtime.clock import now
from app.runtime.errors import (
    ConflictError,
    DigestMismatchError,
    TooLargeError,
)
from app.runtime.ids import new_id
from app.store.store import Store

MOST_PARTS = 10_000
"""As in Nextcloud and S3. Each is an entry in the manifest, which every download reads."""


class Joining(NamedTuple):
    """What the sender says of the whole file."""

    parts: Sequence[Part]
    """Those that it is made of, in order. The others are dropped."""
    digests: dict[str, str]
    """The parts are read, and checked against these."""
    modified_at: int | None = None
    fields: Mapping[str, Any] = {}
    """More of the manifest's."""
    s3: dict[str, Any] | None = None
    """What the finished upload's plan keeps."""


Choose = Callable[[State, list[Part]], Joining]


class MultipartUploads(Uploads):
    async def begin_parts(
        self, plan: Plan, *, name: str = "", size: int = 0, target: Target | None = None
    ) -> State:
        """`size` and `target` only let an upload that is bound to fail be refused early."""
        context = self._context

        def create(edit: Edit) -> State:
            staging.check_size(self._store.settings, self._allowance(edit), size, size)
            if target is not None:
                staging.preflight(context, target, edit)
            tied = {"root_id": edit.root.id, "credential_id": context.actor.credential_id}
            whole = plan.model_copy(update=tied | {"is_in_parts": True})
            upload_id = id_of(self._store, context.actor, name) if name else None
            return records.create(edit, context, whole, self._expiry(), upload_id)

        with context.auditing("upload.begin", plan.path):
            paths.check_limits(plan.path, self._store.settings)
            return await self._write(create)

    async def parts(self, upload_id: bytes) -> list[Part]:
        """Those that have come whole, by their numbers."""
        return await self._context.read_long(
            lambda tree: records.parts(tree, self._load_unfinished(upload_id, tree)), Right.ADD
        )

    async def put_part(self, upload_id: bytes, number: int, name: str, content: Content) -> bool:
        """It takes the place of any part with that number. Tells whether there was none."""
        store = self._store

        def look(tree: Tree) -> tuple[State, Allowance, int]:
            state, space = self._load_unfinished(upload_id, tree, operation), tree.read_space()
            earlier = records.part(tree, state, number)
            if earlier is None and records.count_parts(tree, state) >= MOST_PARTS:
                raise TooLargeError(f"An upload has at most {MOST_PARTS} parts. Send larger ones.")
            allowance = self._context.actor.allowance(tree.db, tree.ring, space)
            return state, allowance, earlier.size if earlier else 0

        def check_size(size: int) -> None:
            more = size - replaced_size
            staging.check_size(store.settings, allowance, state.received + more, more)

        with self._context.auditing("upload.append") as operation:
            state, allowance, replaced_size = await self._context.read(look, Right.ADD)
            check_size(content.declared_size)
            writer, may_have_row = self._writer(state), False
            try:
                rest = await writer.pump(content.chunks, check_size)
                written = await store.step(None, writer.size, partial(writer.finish, rest))
                part = Part(
                    blob=written.blob,
                    devices=written.devices,
                    number=number,
                    name=name,
                    digests=content.digests,
                    written_at=now(),
                )
                may_have_row = True
                replaced = await self._write(partial(self._replace, state, number, part))
            except BaseException as error:
                if not may_have_row or was_refused(error):
                    await asyncio.shield(
                        store.step(None, writer.size, partial(tidy, writer.discard))
                    )
                raise
            await self._free(state, replaced)
            return replaced is None

    async def delete_part(self, upload_id: bytes, number: int) -> bool:
        """Tells whether there was one."""
        state = await self.get(upload_id)
        removed = await self._write(partial(self._replace, state, number, None))
        await self._free(state, removed)
        return removed is not None

    async def join(
        self,
        upload_id: bytes,
        into: Context,
        target: Target,
        choose: Choose,
        then: Then | None = None,
    ) -> Stored:
        """Store parts as a file, and end the upload. After a refusal it stays as it was."""
        with into.auditing("file.write", target.path) as operation:
            paths.check_limits(target.path, self._store.settings)
            while True:
                begun = await self.get(upload_id)
                try:
                    async with self._store.holding(locks.making(begun.version_id)) as claim:
                        stored = await self._join(begun, claim, into, target, choose, then)
                except InUseError:
                    await asyncio.sleep(0.05)
                    continue
                operation.items = [stored.item]
                return stored

    def _load_unfinished(
        self, upload_id: bytes, tree: Tree, operation: Audited | None = None
    ) -> State:
        if (state := self._open(upload_id, operation, tree)).finished or not state.plan.is_in_parts:
            raise records.no_such_upload()
        return state

    def _replace(self, begun: State, number: int, part: Part | None, edit: Edit) -> Part | None:
        if (state := self._load_unfinished(begun.id, edit)).version_id != begun.version_id:
            raise records.no_such_upload()  # It was ended, and begun again under the same name.
        earlier = records.part(edit, state, number)
        records.put_piece(edit, state, number, part)
        if records.count_parts(edit, state) > MOST_PARTS:
            raise TooLargeError(f"An upload has at most {MOST_PARTS} parts. Send larger ones.")
        size = state.received + (part.size if part else 0) - (earlier.size if earlier else 0)
        staging.check_size(self._store.settings, None, size, 0)
        records.change(
            edit, state, received=size, reserved=size, writer=new_id(), expires_at=self._expiry()
        )
        return earlier

    async def _free(self, state: State, part: Part | None) -> None:
        """A blob stays while a manifest may name it. It then goes when the upload ends."""

        def free(blob_id: bytes) -> None:
            with self._store.locks.wait_for(locks.making(state.version_id)):
                if not self._store.vault.has_manifest(state.version_id):
                    self._store.vault.delete_blob(state.version_id, blob_id)

        if part is not None:
            await self._store.on_thread(tidy, free, part.blob.id)

    async def _join(
        self,
        begun: State,
        claim: Lock,
        into: Context,
        target: Target,
        choose: Choose,
        then: Then | None,
    ) -> Stored:
        context, store = self._context, self._store

        def look(tree: Tree) -> tuple[State, Joining, staging.Preflight]:
            if (state := self._load_unfinished(begun.id, tree)).version_id != begun.version_id:
                raise records.no_such_upload()
            preflight = staging.preflight(into, target, into.tree(tree.db, Right.ADD))
            return state, choose(state, records.parts(tree, state)), preflight

        def end_upload(edit: Edit) -> None:
            own = edit if into.mount_id == context.mount_id else context.edit(edit.db, Right.ADD)
            current = self._load_unfinished(state.id, own)
            if (current.version_id, current.writer) != (state.version_id, state.writer):
                raise ConflictError("A part was sent while the parts were being joined.")
            records.mark_finished(own, current, s3=terms.s3)
            if terms.s3 is None:
                upload_rows.drop(own.db, uploads.c.id == state.id)
            if own is not edit:
                own.finish()

        state, terms, preflight = await context.read_long(look, Right.ADD)
        plan, pieces = state.plan, [part for part in terms.parts if part.size]
        if terms.digests:
            chunks = self._reader(state, None).chunks([piece.blob for piece in pieces])
            if await store.on_thread(digests.of, chunks, terms.digests) != terms.digests:
                raise DigestMismatchError("The parts don't match the file's checksum.")
        about = terms.modified_at, terms.digests, terms.fields
        new = NewVersion(state.version_id, plan.file_key, plan.cipher, *about)
        chosen = replace(state, received=sum(piece.size for piece in pieces))
        return await self._commit(into, chosen, pieces, new, preflight, claim, end_upload, then)


def id_of(store: Store, actor: Actor, name: str) -> bytes:
    """The id of the upload that its sender calls by this name."""
    return store.vault.ring.index(actor.id, f"upload/{name}")[:16]
