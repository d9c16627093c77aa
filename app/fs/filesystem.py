"""An actor's view of one mount. Every entrance reads and changes files through this.

Each method checks rights, limits and its precondition in the transaction that does the work, and
reports one event for the audit log. Each change also appends to the space's change log. Paths start
at the mount's root, and so does `Item.path` of what is returned.
"""

import time
from collections.abc import AsyncGenerator, AsyncIterable, Collection, Mapping, Sequence
from functools import partial

from app.access.rights import Right
from app.fs import (
    feed,
    item_checksums,
    listing,
    moving,
    paths,
    properties,
    scanning,
    search,
    trash_records,
    usage,
    versions,
    writing,
)
from app.fs.context import Audited, Context
from app.fs.copy import Copy
from app.fs.edit import Edit
from app.fs.feed import Watcher
from app.fs.item import Item
from app.fs.listing import BY_NAME, Order, Page, Position
from app.fs.locks import Locks
from app.fs.moving import Transfer
from app.fs.multipart import MultipartUploads
from app.fs.name_index import NameIndexCache
from app.fs.paths import TreePath
from app.fs.preconditions import NONE, Precondition, require_folder_of
from app.fs.reading import OpenFile, OpenFolder
from app.fs.rewind.service import Rewind
from app.fs.scanning import Detail
from app.fs.staging import Stored, Target, amend_manifest
from app.fs.trash import Trash
from app.fs.tree import Tree, require_file, require_folder
from app.fs.uploads import Uploads
from app.fs.usage import Largest
from app.fs.versions import Versions
from app.fs.writing import Content
from app.runtime.clock import as_datetime
from app.runtime.errors import ConflictError, ForbiddenError, NotFoundError
from offload.devices.contract import Kind

Items = Sequence[Item]

LONGEST_WAIT_SECONDS = 60
_USUAL = Detail.CHECKSUMS | Detail.LOCKS | Detail.SHARING
_IN_A_BUNDLE = "in a bundle"


class FileSystem:
    def __init__(self, context: Context, name_indexes: NameIndexCache, watcher: Watcher) -> None:
        self.context = context
        self._name_indexes = name_indexes
        self._watcher = watcher

    @property
    def versions(self) -> Versions:
        return Versions(self.context)

    @property
    def trash(self) -> Trash:
        return Trash(self.context)

    @property
    def uploads(self) -> Uploads:
        return Uploads(self.context)

    @property
    def multipart(self) -> MultipartUploads:
        return MultipartUploads(self.context)

    @property
    def rewind(self) -> Rewind:
        return Rewind(self.context)

    @property
    def locks(self) -> Locks:
        return Locks(self.context)

    async def confirm(self, need: Right = Right(0)) -> None:  # noqa: B008
        """Raise if the actor has lost the mount. For a transfer that goes on for long."""
        await self.context.read(lambda _: None, need)

    async def stat(
        self, path: TreePath, item_id: bytes | None = None, details: Detail = _USUAL
    ) -> Item:
        def look(tree: Tree) -> Item:
            item = Precondition(item_id).require(tree.find(path))
            scanning.fill(self.context, tree, [item], details)
            return item

        item = await self.context.read(look)
        if Detail.CHECKSUMS in details:
            await item_checksums.add(self.context, [item])
        return item

    def scan(self, folder: Item, details: Detail) -> AsyncGenerator[Items, None]:
        """All that a folder holds, in pages."""
        return scanning.pages(self.context, self._name_indexes, folder, details)

    async def list(
        self,
        path: TreePath = (),
        order: Order = BY_NAME,
        after: Position | None = None,
        limit: int = 1000,
    ) -> Page:
        def look(tree: Tree) -> Page:
            page = listing.page(tree, self._name_indexes, path, order, after, limit)
            scanning.fill(self.context, tree, page.items, _USUAL)
            return page

        with self.context.auditing("folder.list", path) as operation:
            page = await self.context.read_long(look)
            operation.item_id = page.folder.id
            await item_checksums.add(self.context, page.items)
            return page

    async def search(
        self, path: TreePath, text: str, after: search.Position | None = None, limit: int = 1000
    ) -> search.Matches:
        def look(tree: Tree) -> search.Matches:
            matches = search.page(tree, self._name_indexes, path, text, after, limit)
            scanning.fill(self.context, tree, matches.items, _USUAL)
            return matches

        with self.context.auditing("folder.search" if text else "folder.list", path) as operation:
            operation.detail = text or "with its subfolders"
            matches = await self.context.read_long(look)
            await item_checksums.add(self.context, matches.items)
            return matches

    async def open(
        self, path: TreePath, version_id: bytes | None = None, device: Kind | None = None
    ) -> OpenFile:
        def look(tree: Tree) -> Item:
            file = tree.file(path)
            if version_id is None:
                return file
            return file.in_version(versions.find(tree, file, version_id))

        with self.context.auditing("file.read", path) as operation:
            operation.detail = f"version {version_id.hex()}" if version_id else None
            need = Right.READ if version_id is None else Right.READ_HISTORY
            file = await self.context.read(look, need)
            operation.item_id = file.id
            return OpenFile(self.context, file, device)

    async def open_each(self, wanted: Sequence[tuple[TreePath, str]]) -> Sequence[OpenFile]:
        """The files at these paths, each of which must have the ETag that is given with it."""

        def look(tree: Tree) -> Items:
            tree.preload_paths((tree.root, path) for path, _ in wanted)
            files = [tree.file(path) for path, _ in wanted]
            for file, (_, etag) in zip(files, wanted, strict=True):
                Precondition(if_match=(etag,)).check(file)
            return files

        with self.context.auditing("file.read", wanted[0][0]) as operation:
            operation.detail = f"the first of a bundle of {len(wanted)}"  # If it is refused.
            files = await self.context.read_long(look)
            operation.items, operation.detail = files, _IN_A_BUNDLE
            return [OpenFile(self.context, file) for file in files]

    async def open_folder(self, path: TreePath, only: Collection[str] = ()) -> OpenFolder:
        """To walk a folder, or those of its items that are named."""

        def look(tree: Tree) -> tuple[Item, Items]:
            folder = tree.folder(path)
            tree.preload_children((folder, name) for name in only)
            chosen = [item for name in sorted(only) if (item := tree.child(folder, name))]
            if len(chosen) < len(only):
                raise NotFoundError("The folder holds nothing by one of these names.")
            return folder, chosen

        with self.context.auditing("folder.read", path) as operation:
            folder, chosen = await self.context.read_long(look)
            operation.items = chosen or [folder]
            return OpenFolder(self.context, folder, [item.id for item in chosen] or None)

    async def write(
        self, path: TreePath, content: Content, precondition: Precondition = NONE
    ) -> Stored:
        """Store a file, making missing folders. It returns once the file is durable."""
        with self.context.auditing("file.write", path) as operation:
            stored = await writing.write(self.context, Target(path, precondition), content)
            operation.items = [stored.item]
            return stored

    async def write_many(
        self,
        folder: TreePath,
        files: AsyncIterable[tuple[TreePath, Content]],
        precondition: Precondition = NONE,
        folder_id: bytes | None = None,
    ) -> Sequence[Stored]:
        """Store all of these files in a folder, or none. The precondition is about each file."""
        with self.context.auditing("file.write", folder) as operation:
            stored = await writing.write_many(self.context, folder, files, precondition, folder_id)
            operation.items = [each.item for each in stored]
            return stored

    async def write_each(
        self, targets: Sequence[Target], contents: AsyncIterable[Content]
    ) -> Sequence[Stored]:
        """Store a file at each of these targets, or at none."""
        with self.context.auditing("file.write", targets[0].path) as operation:
            operation.detail = f"the first of a bundle of {len(targets)}"  # If it is refused.
            stored = await writing.write_each(self.context, targets, contents)
            operation.items, operation.detail = [each.item for each in stored], _IN_A_BUNDLE
            return stored

    async def mkdir(self, path: TreePath, precondition: Precondition = NONE) -> Stored:
        """Make a folder and its missing parents, unless it is there."""

        def change(edit: Edit) -> Stored:
            if self.context.actor.renames_on_clash:
                raise ForbiddenError("A drop link takes only files.")
            precondition.check(existing := edit.find(path))
            if precondition.needs_folder:
                require_folder_of(edit.descend(edit.root, path[:-1])[1])
            folder = edit.make_folders(edit.root, path)
            if Right.READ not in edit.rights:
                folder = Item(folder.id, folder.name, folder.parent, is_root=folder.is_root)
            return Stored(folder, existing is None)

        with self.context.auditing("folder.create", path) as operation:
            if path:  # The root is there already. An actor that can't list learns its id this way.
                paths.check_limits(path, self.context.store.settings)
            stored = await self.context.write(change, Right.ADD)
            operation.item_id = stored.item.id
            return stored

    async def delete(
        self, path: TreePath, precondition: Precondition = NONE, *, folder: bool | None = None
    ) -> None:
        """Move an item to the trash. With `folder` given, it must be a folder, or a file."""

        def change(edit: Edit) -> Item:
            item = _of_kind(precondition.require(edit.find(path)), folder)
            self._remove(edit, item)
            return item

        with self.context.auditing("folder.delete" if folder else "file.delete", path) as operation:
            item = await self.context.write(change, Right.WRITE)
            operation.action = "folder.delete" if item.is_folder else "file.delete"
            operation.item_id = item.id

    async def set_attributes(
        self,
        path: TreePath,
        precondition: Precondition = NONE,
        *,
        modified_at: int | None = None,
        changes: Mapping[str, str | None] | None = None,
        folder: bool | None = False,
    ) -> Item:
        """Set an item's time, and change its properties: `None` removes one. See also `delete`."""
        store = self.context.store

        def change(edit: Edit) -> Item:
            item = _of_kind(precondition.require(edit.find(path)), folder)
            edit.require_unlocked(item)
            if modified_at is not None:
                item = edit.set_time(item, modified_at)
            if changes:
                item.properties = properties.change(edit.db, edit.ring, item.id, changes)
            return item

        with self.context.auditing("file.change", path) as operation:
            item = await self.context.write(change, Right.WRITE)
            operation.action = "folder.change" if item.is_folder else "file.change"
            operation.item_id = item.id
        fields: dict[str, object] = {"properties": item.properties} if changes else {}
        if modified_at is not None:
            fields["modified_at"] = as_datetime(modified_at)
        if fields and item.version is not None:
            await store.on_thread(amend_manifest, store, item.version.id, **fields)
        await item_checksums.add(self.context, [item])
        return item

    async def move(self, transfer: Transfer, origin: "FileSystem | None" = None) -> Stored:
        """Move an item within this mount, or from `origin`. It keeps its versions and links."""
        context, source = self.context, (origin or self).context

        def change(edit: Edit) -> Stored:
            if source.mount_id == context.mount_id:
                before = edit.find(transfer.source)
                moved = moving.move(edit, edit, transfer, context.actor.id, self._remove)
                if before is not None and before.path != moved.item.path:
                    self._note_move(edit, before)
                return moved
            other = source.edit(edit.db, Right.WRITE | Right.MOVE_OUT)
            if other.space_id == edit.space_id:
                raise ConflictError(
                    "The shared folder lies in the same space. Move the item there."
                )
            moved = moving.move(other, edit, transfer, context.actor.id, self._remove)
            other.finish()
            edit.has_revoked |= other.has_revoked
            return moved

        with self._auditing_transfer("item.move", transfer, source) as operation:
            paths.check_limits(transfer.target, context.store.settings)
            moved = await context.write(change, Right.WRITE)
            operation.item_id = moved.item.id
        await item_checksums.add(self.context, [moved.item])
        return moved

    async def copy(self, transfer: Transfer, origin: "FileSystem | None" = None) -> Stored:
        """Copy an item without its old versions. With `overwrite`, folders merge."""
        source = (origin or self).context
        with self._auditing_transfer("item.copy", transfer, source) as operation:
            original, copy = await Copy(source, self.context, transfer).run()
            operation.item_id = original.id
            return copy

    async def changes(self, cursor: str | None = None, wait: float = 0) -> feed.Page:
        """The changes since the cursor. If there are none, it waits so many seconds for one."""
        deadline = time.monotonic() + min(wait, LONGEST_WAIT_SECONDS)
        with self.context.auditing("change.list") as operation:
            while True:
                look = partial(feed.page, cursor=cursor)
                page = await self.context.read_long(look, Right.READ_HISTORY)
                left = deadline - time.monotonic()
                if page.items or cursor is None:
                    break
                if not page.has_more:
                    if left <= 0 or self._watcher.is_closed:
                        break
                    await self._watcher.wait(self.context.space_id, page.clock, left)
                cursor = page.cursor
            operation.items = None if page.items else []  # A poll that shows nothing is no event.
            return page

    async def usage(self) -> usage.Breakdown:
        return await self.context.read_long(usage.breakdown, Right.READ_HISTORY)

    async def largest(self, path: TreePath, limit: int) -> Largest:
        with self.context.auditing("folder.list", path):
            look = partial(usage.largest, path=path, limit=limit)
            return await self.context.read_long(look, Right.READ_HISTORY)

    async def clear_versions(
        self, path: TreePath, until: int | None = None, item_id: bytes | None = None
    ) -> None:
        await usage.clear_versions(self.context, path, until, item_id)

    async def clear_uploads(self) -> None:
        await usage.clear_uploads(self.context)

    def _remove(self, edit: Edit, item: Item) -> None:
        trash_records.put(edit, item)

    def _note_move(self, edit: Edit, before: Item) -> None:
        """Called after a move within the mount."""

    def _auditing_transfer(self, action: str, transfer: Transfer, source: Context) -> Audited:
        operation = self.context.auditing(action, transfer.source)
        operation.to = transfer.target
        if source.mount_id != self.context.mount_id:
            operation.origin = source
            name, home = source.space_name, "a colleague's home" if source.grant_id else "the home"
            operation.detail = f"from space {name}" if name else f"from {home}"
        return operation


def _of_kind(item: Item, folder: bool | None) -> Item:
    return item if folder is None else (require_folder if folder else require_file)(item)
