"""Copies: out through the read path and in through the write path, under new keys.

The source is listed in one query, so the copy is of one moment. Files are sealed first, and then
listed together, so a copy that fails leaves nothing. A folder that is too large for one
transaction is built in steps under a temporary name, and takes its own in the last.
"""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Iterator
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection, select

from app.access import members
from app.content import ciphers
from app.content.download import Download
from app.db import names, placement
from app.db.schema import nodes
from app.fs import moving, paths, trash
from app.fs.paths import TreePath
from app.fs.sender import Sender
from app.fs.tree import NODES, Node, Tree, Version
from app.fs.writing import MOST_NAMES, Upload
from app.runtime.errors import AlreadyExistsError, ConflictError, NotFoundError, StrongroomError
from app.runtime.ids import new_id
from app.store.store import Store
from offload.format import Buffer
from offload.suites import SUITES


class _Entry(NamedTuple):
    path: TreePath
    """Relative to the source, whose own is empty."""
    version: Version | None
    modified_at: int


class Copying:
    def __init__(
        self,
        store: Store,
        sender: Sender,
        target: TreePath,
        *,
        overwrite: bool,
        check_target: Callable[[Tree], None],
    ) -> None:
        """`check_target` raises to refuse the copy: before it begins, and at each commit."""
        self._store = store
        self._sender = sender
        self._target = target
        self._overwrite = overwrite
        self._check_target = check_target
        self._top = target
        """Where the files go: the target, or the temporary folder."""
        self._top_id: bytes | None = None
        """Known once a step has been committed."""

    async def run(
        self, origin_id: bytes, source: TreePath, check_source: Callable[[Tree, TreePath], None]
    ) -> Node:
        store, target = self._store, self._target
        paths.check_limits(target, store.settings)

        def look(db: Connection) -> list[_Entry]:
            tree = Tree(db, store.vault.ring, origin_id)
            check_source(tree, source)
            if (node := tree.find(source)) is None:
                raise NotFoundError("There is no file or folder to copy at that path.")
            common = min(len(source), len(target))
            if origin_id == self._sender.space_id and source[:common] == target[:common]:
                raise ConflictError(
                    "Nothing can be copied into itself, or over a folder that it is in."
                )
            return _entries(tree, node)

        entries = await store.on_thread(store.catalogue.read_now, look)
        steps = await store.on_thread(store.catalogue.read_now, partial(self._plan, entries))
        copied = 0
        try:
            for step in steps:
                made = await self._copy(origin_id, step)
                self._top_id = made.id
                copied += len(step)
            if self._top != target:
                made = await store.write(self._sender.space_id, self._rename)
        except BaseException as error:
            if self._top != target:
                await asyncio.shield(self._abandon())
            elif copied and isinstance(error, StrongroomError):
                error.detail += f" Before that, {copied} of {len(entries)} items were merged."
            raise
        return made

    def _plan(self, entries: list[_Entry], db: Connection) -> list[list[_Entry]]:
        """Refuse what can be refused before any byte is copied."""
        tree = Tree(db, self._store.vault.ring, self._sender.space_id)
        self._check(tree)
        for limit in self._sender.limits(tree):
            limit.check_room(sum(entry.version.size for entry in entries if entry.version))
        steps = list(_steps(entries, len(self._target)))
        merges = tree.find(self._target) is not None
        if len(steps) > 1 and not merges:
            self._top = (*self._target[:-1], f"Unfinished copy {new_id().hex()[:8]}")
        for entry in entries:
            for top in {self._target, self._top}:
                paths.check_limits(top + entry.path, self._store.settings)
            if merges and (taken := tree.find(self._target + entry.path)) is not None:
                _check_same_type(entry, taken)
        return steps

    def _check(self, tree: Tree) -> None:
        self._sender.limits(tree)
        self._check_target(tree)
        if not self._overwrite and tree.find(self._target) is not None:
            raise AlreadyExistsError('That path is taken. Send "overwrite": true to copy over it.')
        if self._top_id is not None and self._top_id != ((top := tree.find(self._top)) and top.id):
            raise ConflictError("The copy was moved or deleted as it was being made.")

    async def _copy(self, origin_id: bytes, step: list[_Entry]) -> Node:
        store, settings = self._store, self._store.settings
        may_read = partial(
            members.require, ring=store.vault.ring, account_id=self._sender.id, space_id=origin_id
        )

        def make_folders(tree: Tree) -> None:
            may_read(tree.db)
            self._check(tree)
            for entry in step:
                if entry.version is None:
                    tree.make_folders(self._top + entry.path)

        async with Upload(store, self._sender) as upload:
            for path, version, modified_at in step:
                if version is None:
                    continue
                await store.catalogue.read(may_read)
                suite = SUITES[version.cipher]
                if suite not in ciphers.allowed(settings):
                    suite = ciphers.choose(settings, None)
                async with contextlib.aclosing(self._content(version)) as body:
                    await upload.add(
                        self._top + path,
                        body,
                        suite,
                        declared_size=version.size,
                        modified_at=modified_at,
                    )
            await upload.publish(make_folders)
        made = await store.read(self._sender.space_id, lambda tree: tree.find(self._top))
        if made is None:
            raise ConflictError("The copy was moved or deleted as it was being made.")
        return made

    def _rename(self, tree: Tree) -> Node:
        self._check(tree)
        return moving.move(tree, self._top, self._target, overwrite=False)

    async def _abandon(self) -> None:
        """Not purged: it was in sight, so someone may have put a file in it, or relied on it."""

        def change(tree: Tree) -> None:
            trash.put(tree, self._top, tree.folder(self._top))

        with contextlib.suppress(StrongroomError):
            await self._store.write(self._sender.space_id, change)

    async def _content(self, version: Version) -> AsyncGenerator[Buffer, None]:
        async with (
            Download(self._store, version) as download,
            contextlib.aclosing(download.read(0, version.size)) as chunks,
        ):
            async for chunk in chunks:
                yield chunk


def _check_same_type(entry: _Entry, taken: Node) -> None:
    if (entry.version is None) != (taken.version is None):
        raise ConflictError("A file and a folder can't replace each other.")


def _entries(tree: Tree, source: Node) -> list[_Entry]:
    """The source and all that it holds, each folder ahead of its contents."""
    top = select(nodes.c.id).where(nodes.c.parent_id == source.id).cte(recursive=True)
    below = top.union_all(select(nodes.c.id).where(nodes.c.parent_id == top.c.id))
    query = NODES.add_columns(*nodes.c["sealed_name", "name_hash", "place_mac"])
    children = defaultdict[bytes | None, list[tuple[str, Node]]](list)
    for row in tree.db.execute(query.where(nodes.c.id.in_(select(below.c.id)))):
        if row.place_mac != placement.mac_of(tree.ring, row.id, row.parent_id, row.name_hash):
            raise placement.MisplacedError(row.id)
        name = names.unseal(tree.ring, "name", row.id, row.sealed_name)
        children[row.parent_id].append((name, Node.from_row(row)))
    entries = []
    waiting: list[tuple[TreePath, Node]] = [((), source)]
    while waiting:
        path, node = waiting.pop()
        entries.append(_Entry(path, node.version, node.modified_at))
        inside = sorted(children.pop(node.id, ()), key=lambda child: child[0], reverse=True)
        waiting += [((*path, name), child) for name, child in inside]
    return entries


def _steps(entries: list[_Entry], depth: int) -> Iterator[list[_Entry]]:
    """As many entries at a time as one commit takes, when they go `depth` names down."""
    step: list[_Entry] = []
    count = 0
    for entry in entries:
        if step and count + depth + len(entry.path) > MOST_NAMES:
            yield step
            step, count = [], 0
        step.append(entry)
        count += depth + len(entry.path)
    yield step
