"""Copies: out through the read path and in through the write path, under new keys.

The source is listed in one transaction, so the copy is of one moment. A new folder is filled out of
sight, a few files to a commit, and takes its place in the last, so it appears whole or not at all.
"""

import asyncio
import contextlib
import pickle
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import replace
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import Any

from sqlalchemy import delete, select

from app.access.rights import Right
from app.db import locks, names
from app.db.schema import nodes
from app.db.schema import trash as trash_rows
from app.fs import paths, properties, purging, staging, trash_records
from app.fs.context import Context
from app.fs.edit import Edit
from app.fs.item import ITEMS, PLACE, Item
from app.fs.lock_records import LockTable
from app.fs.moving import Transfer, require_same_type
from app.fs.paths import TreePath
from app.fs.preconditions import Precondition, check_id
from app.fs.staging import Destination, Preflight, Staged, Stored, Target
from app.fs.tree import Tree
from app.fs.writing import Content, Stage, content_of
from app.runtime.errors import ConflictError, StrongroomError
from app.runtime.ids import new_id
from app.vault.keyring import KeyRing

ITEMS_A_COMMIT = 200
_FOLDERS_A_QUERY = 500


class _Listing:
    """The rows of all that a folder holds, each folder ahead of its contents.

    A large listing spills to a temporary file, so the names in it stay sealed.
    """

    def __init__(self) -> None:
        self.count = 0
        self._file = SpooledTemporaryFile(max_size=1 << 20)  # noqa: SIM115
        self._pages = 0

    def close(self) -> None:
        self._file.close()

    def fill(self, tree: Tree, folder: Item) -> None:
        waiting = [folder.id]
        while level := waiting[:_FOLDERS_A_QUERY]:
            del waiting[:_FOLDERS_A_QUERY]
            found = tree.db.execute(ITEMS.where(nodes.c.parent_id.in_(level)))
            for rows in found.partitions(ITEMS_A_COMMIT):
                waiting += [row.id for row in rows if row.version_id is None]
                pickle.dump([tuple(tree.require_placed(row)) for row in rows], self._file)
                self._pages += 1
                self.count += len(rows)

    def steps(self, ring: KeyRing, source: Item) -> Iterator[list[Item]]:
        """Items whose paths start at the source, as many at a time as one commit takes."""
        folders, step = {source.id: replace(source, is_root=True)}, []
        self._file.seek(0)
        for _ in range(self._pages):
            for row in pickle.load(self._file):
                name = names.unseal(ring, "name", row[0], row[PLACE][3])
                step.append(item := Item.from_row(row, name, folders[row[PLACE][0]]))
                if item.is_folder:
                    folders[item.id] = item
                if len(step) == ITEMS_A_COMMIT:
                    yield step
                    step = []
        if step:
            yield step


class Copy:
    def __init__(self, origin: Context, context: Context, transfer: Transfer) -> None:
        self._origin = origin
        self._context = context
        self._store = context.store
        self._transfer = transfer
        self._listing = _Listing()
        self._properties: dict[bytes, properties.Properties] = {}
        """Of the items in hand."""

    async def run(self) -> tuple[Item, Stored]:
        """Gives the source and its copy."""
        paths.check_limits(self._transfer.target, self._store.settings)
        await self._context.read(lambda _: None, Right.ADD)
        with contextlib.closing(self._listing):
            self._source = source = await self._origin.read_long(self._list_source)
            existing = await self._context.read_long(self._check, Right.ADD)
            if not source.is_folder:
                copy = await self._copy_file(existing)
            elif existing and not self._transfer.is_exact:
                copy = await self._merge(existing)
            else:
                copy = await self._copy_folder()
            return source, Stored(copy, existing is None)

    def _list_source(self, tree: Tree) -> Item:
        source = self._transfer.precondition.require(tree.find(self._transfer.source))
        if self._origin.space_id == self._context.space_id:
            into = self._context.tree(tree.db, Right.ADD)
            reached, missing = into.descend(into.root, self._transfer.target)
            if reached.is_within(source) or (not missing and source.is_within(reached)):
                raise ConflictError(
                    "Nothing can be copied into itself, or over a folder that it is in."
                )
        if source.is_folder and not self._transfer.is_shallow:
            self._listing.fill(tree, source)
        return source

    def _check(self, tree: Tree) -> Item | None:
        """Refuse what can be refused before any byte is copied. Gives what is at the target."""
        transfer, space = self._transfer, tree.read_space()
        if (existing := transfer.check_target(tree)) is not None:
            transfer.require_overwrite()
            if not transfer.is_exact:
                require_same_type(self._source.is_folder, existing)
        merged = None if transfer.is_exact else existing
        space.check_room(0 if transfer.is_shallow and self._source.is_folder else self._source.size)
        space.check_items(self._source.files if merged else self._listing.count + 1)
        changed = existing or tree.descend(tree.root, transfer.target)[0]
        LockTable(tree, space).require(changed, self._context.actor.id, self._context.lock_ids)
        for step in self._steps():
            for item in step:
                paths.check_limits(transfer.target + item.path, self._store.settings)
                if merged and not (found := tree.descend(merged, item.path))[1]:
                    require_same_type(item.is_folder, found[0])
        self._space, self._path_in_space = space, tree.root.path_in_space + transfer.target
        start, missing = tree.descend(tree.root, transfer.target[:-1])
        depth = len(transfer.target) - 1 - len(missing)
        only_if = Precondition(transfer.target_id, overwrite=transfer.overwrite)
        self._target = Target(transfer.target, only_if, start.id, depth)
        return existing

    def _steps(self) -> Iterator[list[Item]]:
        return self._listing.steps(self._store.vault.ring, self._source)

    async def _each_step(self) -> AsyncIterator[list[Item]]:
        steps = self._steps()
        while step := await self._store.on_thread(next, steps, None):
            await self._read_properties(step)
            yield step

    async def _read_properties(self, items: list[Item]) -> None:
        ids = [item.id for item in items]
        self._properties = await self._origin.read(
            lambda tree: properties.of_items(tree.db, tree.ring, ids)
        )

    def _confirm(self, edit: Edit) -> None:
        """In each commit: the actor may still read the source, and the target's folder is right."""
        self._origin.tree(edit.db, Right.READ)
        if (parent_id := self._transfer.parent_id) is not None:
            check_id("parent_id", parent_id, edit.locate(parent_id))

    def _clear_target(self, edit: Edit, *, spare_file: bool = False) -> None:
        """Put into the trash what an exact copy replaces."""
        if self._transfer.is_exact and self._transfer.overwrite:
            found, missing = edit.descend(*self._target.start(edit))
            if not missing and (found.is_folder or not spare_file):
                self._context.require(edit, Right.WRITE)
                trash_records.put(edit, found)

    async def _copy_file(self, existing: Item | None) -> Item:
        def first(edit: Edit) -> None:
            self._confirm(edit)
            self._clear_target(edit, spare_file=True)

        def copy_properties(edit: Edit, copy: Item, _: Item | None) -> None:
            edit.write_rows()
            properties.put(edit.db, edit.ring, copy.id, self._properties.get(self._source.id, {}))

        await self._read_properties([self._source])
        async with Stage(self._context) as stage:
            add = partial(stage.add, self._target)
            if existing is not None and existing.is_folder:
                add = partial(stage.add_checked, self._preflight(self._target, ()))
            await self._stage(add, self._source)
            commit = partial(staging.commit, self._context, stage.staged, first, copy_properties)
            return (await stage.commit(commit))[0].item

    async def _stage(self, add: Callable[[Content], Any], file: Item) -> None:
        async with content_of(self._store, file) as content:
            content.fields["properties"] = self._properties.get(file.id)
            await add(content)

    async def _merge(self, top: Item) -> Item:
        context, path, done = self._context, self._transfer.target, 0

        def held(tree: Tree) -> Item:
            if (folder := tree.locate(top.id)) is None:
                raise ConflictError("The folder was deleted while files were copied into it.")
            return folder

        def make_folders(step: list[Item], edit: Edit) -> None:
            self._confirm(edit)
            folder = held(edit)
            for item in step:
                if item.is_folder:
                    edit.make_folders(folder, item.path)

        try:
            async for step in self._each_step():
                async with Stage(context) as stage:
                    for file in (item for item in step if not item.is_folder):
                        target = Target(path + file.path, folder_id=top.id, depth=len(path))
                        await self._stage(partial(stage.add, target), file)
                    first = partial(make_folders, step)
                    await stage.commit(partial(staging.commit, context, stage.staged, first))
                done += len(step)
        except StrongroomError as error:
            if done:
                error.detail += f" Before that, {done} of {self._listing.count} items were merged."
            raise
        return await context.read(held, Right.ADD)

    async def _copy_folder(self) -> Item:
        context, top = self._context, Item(new_id(), "", None)
        is_ours = (trash_rows.c.node_id == top.id) & (trash_rows.c.state == "copying")
        copies = {self._source.id: top}

        def begin(edit: Edit) -> None:
            edit.add_hidden_folder(top.id)
            trash_records.add_row(edit, top.id, self._path_in_space, None, "copying")
            properties.copy(edit.db, edit.ring, {self._source.id: top.id})

        def require_hidden(edit: Edit) -> None:
            self._confirm(edit)
            if edit.db.scalar(select(trash_rows.c.node_id).where(is_ours)) is None:
                raise ConflictError("The copy was interrupted. What it had made is in the trash.")

        def fill(step: list[Item], staged: list[Staged], edit: Edit) -> None:
            require_hidden(edit)
            edit.log.is_on, files, copy_ids = False, iter(staged), {}
            for item in step:
                assert item.parent is not None
                parent = copies[item.parent.id]
                if item.is_folder:
                    copy = copies[item.id] = edit.add_folder(parent, item.name)
                else:
                    place = Destination(parent, (item.name,), None)
                    copy = next(files).add_to(edit, place, author_id)
                copy_ids[item.id] = copy.id
            edit.write_rows()
            properties.copy(edit.db, edit.ring, copy_ids)

        def reveal(edit: Edit) -> Item:
            require_hidden(edit)
            edit.db.execute(delete(trash_rows).where(is_ours))
            self._clear_target(edit)
            start, path = self._target.start(edit)
            parent = edit.make_folders(start, path[:-1])
            edit.log.created(copy := edit.attach(edit.reread(top), parent, path[-1]))
            return copy

        author_id = context.actor.id
        async with self._store.holding(locks.copying(top.id)):
            try:
                await context.write(begin, Right.ADD)
                async for step in self._each_step():
                    async with Stage(context) as stage:
                        for file in (item for item in step if not item.is_folder):
                            await self._stage(self._adder(stage, file.path), file)
                        change = partial(fill, step, stage.staged)
                        await stage.commit(partial(context.write, change, Right.ADD))
                return await context.write(reveal, Right.ADD)
            except BaseException:
                with contextlib.suppress(StrongroomError):
                    await asyncio.shield(self._discard(is_ours))
                raise

    def _adder(self, stage: Stage, path: TreePath) -> Callable[[Content], Any]:
        """A hidden folder holds nothing else, so its files need no preflight of their own."""
        return partial(stage.add_checked, self._preflight(Target(path), path))

    def _preflight(self, target: Target, below: TreePath) -> Preflight:
        return Preflight(target, self._path_in_space + below, None, self._space, self._space.clock)

    async def _discard(self, which: Any) -> None:
        store = self._store
        marked = await store.catalogue.write(lambda db: purging.mark(db, which))
        await purging.purge(store, self._context.space_id, marked, purging.Steps(store))
