"""Copies: out through the read path and in through the write path, under new keys."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from sqlalchemy import Select, func, select

from app.errors import AlreadyExistsError, ConflictError, NotFoundError
from app.storage import ciphers, members, paths, versions
from app.storage.paths import TreePath
from app.storage.reading import Download
from app.storage.schema import nodes
from app.storage.schema import versions as version_rows
from app.storage.sender import Sender
from app.storage.store import Store
from app.storage.tree import Node, Tree, Version
from app.storage.writing import Upload
from offload.format import Buffer
from offload.suites import SUITES

_PAGE = 500


class Copying:
    """Each file appears whole. A folder's copy that fails keeps the files that were finished."""

    def __init__(self, store: Store, origin_id: bytes, sender: Sender, *, overwrite: bool) -> None:
        self._store = store
        self._origin_id = origin_id
        self._sender = sender
        self._overwrite = overwrite

    async def run(self, source: TreePath, target: TreePath) -> Node:
        store, space_id = self._store, self._sender.space_id
        paths.check_limits(target, store.settings)
        node = await store.read(self._origin_id, lambda tree: tree.find(source))
        if node is None:
            raise NotFoundError("There is no file or folder to copy at that path.")
        common = min(len(source), len(target))
        if self._origin_id == space_id and source[:common] == target[:common]:
            raise ConflictError(
                "Nothing can be copied into itself, or over a folder that it is in."
            )
        size = await store.on_thread(store.catalogue.read_now, lambda db: db.scalar(_size(node)))
        await store.read(space_id, lambda tree: self._check(tree, target, size or 0))

        if node.version is not None:
            await self._copy_file(source, target)
        folders = [(source, target)] if node.version is None else []
        while folders:
            folders += await self._copy_folder(*folders.pop())
        made = await store.read(space_id, lambda tree: tree.find(target))
        if made is None:
            raise ConflictError("The copy was moved or deleted as it was being made.")
        return made

    def _check(self, tree: Tree, target: TreePath, size: int) -> None:
        if not self._overwrite and tree.find(target) is not None:
            raise AlreadyExistsError('That path is taken. Send "overwrite": true to copy over it.')
        for limit in self._sender.limits(tree):
            limit.check_room(size)

    async def _copy_folder(
        self, source: TreePath, target: TreePath
    ) -> list[tuple[TreePath, TreePath]]:
        """Copy its files, and give its folders."""
        paths.check_limits(target, self._store.settings)

        def make(tree: Tree) -> None:
            self._sender.limits(tree)
            tree.make_folders(target)

        await self._store.write(self._sender.space_id, make)
        folders, after = [], None
        while True:
            page = await self._store.list(self._origin_id, source, after, _PAGE)
            for name, node in page.items:
                if node.version is None:
                    folders.append(((*source, name), (*target, name)))
                else:
                    await self._copy_file((*source, name), (*target, name))
            if not page.more:
                return folders
            after = page.items[-1][0]

    async def _copy_file(self, source: TreePath, target: TreePath) -> None:
        def look(tree: Tree) -> Node | None:
            members.require(tree.db, self._sender.id, self._origin_id)
            return tree.find(source)

        node = await self._store.read(self._origin_id, look)
        if node is None or (version := node.version) is None:
            return  # It went while the files before it were being copied.
        settings, suite = self._store.settings, SUITES[version.cipher]
        async with (
            Upload(self._store, self._sender) as upload,
            aclosing(self._content(version)) as body,
        ):
            await upload.add(
                target,
                body,
                suite if suite in ciphers.allowed(settings) else ciphers.choose(settings, None),
                declared_size=version.size,
                condition=versions.unconditional if self._overwrite else versions.only_if_absent,
                modified_at=node.modified_at,
            )
            await upload.publish()

    async def _content(self, version: Version) -> AsyncGenerator[Buffer, None]:
        async with (
            Download(self._store, version) as download,
            aclosing(download.read(0, version.size)) as chunks,
        ):
            async for chunk in chunks:
                yield chunk


def _size(node: Node) -> Select[int]:
    columns = nodes.c["id", "version_id"]
    top = select(*columns).where(nodes.c.id == node.id).cte(recursive=True)
    below = top.union_all(select(*columns).where(nodes.c.parent_id == top.c.id))
    return select(func.sum(version_rows.c.size)).where(
        version_rows.c.id.in_(select(below.c.version_id))
    )
