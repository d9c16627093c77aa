"""The file system as a mounted drive has it, where editors save by way of temporary files.

Taken literally, each such save would send the document to the trash with its links and history,
and put a stranger in its place. Here the new content becomes the document's next version instead.
A manifest names its file, and a backup keeps a manifest for good, so the content is copied. It
keeps its ETag, which the client has seen already.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from app.access.rights import Right
from app.db import versions
from app.db.catalogue import was_refused
from app.db.schema import versions as version_rows
from app.fs import linked_items, properties, save_steps, staging, trash_records, writing
from app.fs.context import Context
from app.fs.edit import Edit
from app.fs.filesystem import FileSystem
from app.fs.item import Item, Lock
from app.fs.locks import Locks
from app.fs.moving import Transfer
from app.fs.paths import TreePath
from app.fs.preconditions import NONE, Precondition
from app.fs.save_rules import Rules, Save
from app.fs.staging import Preflight, Stored, Target
from app.fs.tree import Tree
from app.fs.writing import Content, Stage, content_of
from app.runtime.clock import SECOND, now
from app.runtime.errors import ConflictError, StrongroomError

_QUIET_AFTER = 600 * SECOND
"""Where nothing has left its path for so long, no save is under way."""

_ONE_RENAME = 5 * SECOND
_DETAIL = "an editor's save"

Find = Callable[[Tree], Save | None]


class _OvertakenError(ConflictError):
    def __init__(self) -> None:
        super().__init__("Another request changed one of the two files meanwhile. Try again.")


class DriveFileSystem(FileSystem):
    @property
    def locks(self) -> Locks:
        return _DriveLocks(self.context)

    async def write(
        self, path: TreePath, content: Content, precondition: Precondition = NONE
    ) -> Stored:
        context, may_be_a_save = self.context, False

        def then(edit: Edit, _: Item, before: Item | None) -> None:
            nonlocal may_be_a_save
            may_be_a_save = edit.vacated_at > now() - _QUIET_AFTER
            _drop_if_empty(context, edit, before)

        with context.auditing("file.write", path) as operation:
            stored = await writing.write(context, Target(path, precondition), content, then)
            operation.items = [stored.item]
        return await self._after_arrival(stored) if may_be_a_save else stored

    async def move(self, transfer: Transfer, origin: FileSystem | None = None) -> Stored:
        context, source = self.context, (origin or self).context

        def find(tree: Tree) -> Save | None:
            return Rules(context, tree).at_move(Rules(source, _of(source, context, tree)), transfer)

        if (save := await self._look(find)) is None:
            return await self._after_arrival(await super().move(transfer, origin))
        with self._auditing_transfer("item.move", transfer, source) as operation:
            operation.item_id = save.new.id
            saved = await _Saving(context, source, save, find).run()
        return Stored(saved, save.document.parent is None)

    async def delete(
        self, path: TreePath, precondition: Precondition = NONE, *, folder: bool | None = None
    ) -> None:
        context = self.context

        def find(tree: Tree) -> Save | None:
            return Rules(context, tree).at_deletion(precondition.require(tree.find(path)))

        if folder or await self._save_if_found(find) is None:
            await super().delete(path, precondition, folder=folder)

    def _remove(self, edit: Edit, item: Item) -> None:
        rules = Rules(self.context, edit)
        if rules.is_worthless(item):
            edit.drop(item)
            return
        trash_records.put(edit, item, "temporary" if rules.is_temporary(item) else None)
        if not item.is_folder:
            rules.steps.add(edit, "deleted", item)

    def _note_move(self, edit: Edit, before: Item) -> None:
        if not before.is_folder:
            Rules(self.context, edit).steps.add(edit, "moved", before)

    async def _after_arrival(self, stored: Stored) -> Stored:
        def find(tree: Tree) -> Save | None:
            return Rules(self.context, tree).at_arrival(stored.item.id)

        saved = await self._save_if_found(find, keeps_backup=True)
        return stored._replace(item=saved or stored.item)

    async def _save_if_found(self, find: Find, *, keeps_backup: bool = False) -> Item | None:
        """For a document that was renamed away. If it can't return, both files stay as they are."""
        if (save := await self._look(find)) is None:
            return None
        try:
            saved = await _Saving(self.context, self.context, save, find).run(keeps_backup)
        except StrongroomError as error:
            if keeps_backup or was_refused(error):
                return None
            raise
        with self.context.auditing("item.move", save.document.path) as operation:
            operation.to, operation.item_id, operation.detail = saved.path, saved.id, _DETAIL
        return saved

    async def _look(self, find: Find) -> Save | None:
        """A request that is to be refused is no save. The plain operation says why."""
        try:
            return await self.context.read(find, Right.READ | Right.WRITE)
        except StrongroomError as error:
            if was_refused(error):
                return None
            raise


class _Saving:
    """Gives the document the new content at its own path, and removes the new file."""

    def __init__(self, context: Context, source: Context, save: Save, find: Find) -> None:
        self._context = context
        self._source = source
        self._save = save
        self._find = find
        self._locks: list[Lock] = []
        self._properties: properties.Properties = {}

    async def run(self, keeps_backup: bool = False) -> Item:
        context, save = self._context, self._save
        new, document = save.new, save.document
        assert new.version is not None

        def look(tree: Tree) -> tuple[int, bool]:
            assert new.version is not None
            self._properties = _merged_properties(tree, save)
            ours = version_rows.c.node_id == document.id
            same = versions.VERSIONS.where(ours, versions.is_known_as(new.version.public_id))
            return tree.read_space().clock, tree.db.execute(same).first() is not None

        clock, has_etag = await context.read(look)
        async with Stage(context) as stage:
            async with content_of(context.store, new) as content:
                content.fields["properties"] = self._properties or None
                content.fields["first_id"] = None if has_etag else new.version.public_id
                preflight = _preflight(save.folder, save.name, document.id, clock)
                await stage.add_checked(preflight, content)
            if keeps_backup and document.parent is not None:
                async with content_of(context.store, document) as content:
                    preflight = _preflight(document.parent, document.name, None, clock)
                    await stage.add_checked(preflight, content)
            commit = partial(staging.commit, context, stage.staged, self._make_way, self._finish)
            saved = (await stage.commit(commit))[0].item
        with context.auditing("file.write") as operation:
            operation.items, operation.detail = [saved], _DETAIL
        return saved

    def _make_way(self, edit: Edit) -> None:
        context, source = self._context, self._source
        context.require(edit, Right.WRITE)
        edit.write_totals()
        if (save := self._find(edit)) is None or save.key != self._save.key:
            raise _OvertakenError
        new, document, folder, name = save
        origin = edit if source.mount_id == context.mount_id else source.edit(edit.db, Right.WRITE)
        self._properties = _merged_properties(edit, save)
        if new.parent is not None and (new.parent.id, new.name) == (folder.id, name):
            self._locks = edit.locks.within(new)  # They are on the path, and so they stay.
            edit.locks.remove(self._locks)
        rules = Rules(source, origin)
        if rules.has_one_version(new):
            origin.drop(new)
        else:
            trash_records.put(origin, new, "temporary" if rules.is_temporary(new) else None)
        if origin is not edit:
            origin.finish()
            edit.tick(origin.clock + 1)  # Two mounts may lie in one space, which has one log.
            edit.has_revoked |= origin.has_revoked
        if document.parent is None:
            trash_records.restore(edit, trash_records.find(edit, document.id), (*folder.path, name))
        elif (document.parent.id, document.name) != (folder.id, name):
            edit.detach(document)
            linked_items.note_move(edit, document, document.parent, folder)
            edit.log.moved(edit.attach(document, folder, name), document)
        save_steps.forget(edit, document.id)

    def _finish(self, edit: Edit, file: Item, before: Item | None) -> None:
        if before is None:
            Rules(self._context, edit).steps.add(edit, "copied", file)
            return
        _drop_if_empty(self._context, edit, before)
        properties.put(edit.db, edit.ring, file.id, self._properties)
        for lock in self._locks:
            edit.locks.add(replace(lock, node_id=file.id))


class _DriveLocks(Locks):
    """davfs2 reserves a new file's name by a lock, and uploads only later.

    If the file is renamed before that, davfs2 deletes what has the new name, unlocks the old name,
    and locks the new one. It counts on the old name vanishing with its lock, as in RFC 2518.
    """

    def _revive(self, edit: Edit, path: TreePath) -> Item | None:
        folder, missing = edit.descend(edit.root, path)
        rules = Rules(self._context, edit)
        step = rules.steps.at("replaced", folder, missing[0]) if len(missing) == 1 else None
        if step is None or (trashed := rules.trashed(step)) is None:
            return None
        save_steps.forget(edit, step.node_id)
        return trash_records.restore(edit, trashed, path)

    def _note_made(self, edit: Edit, file: Item) -> None:
        Rules(self._context, edit).steps.add(edit, "reserved", file)

    def _drop_placeholder(self, edit: Edit, file: Item) -> None:
        rules = Rules(self._context, edit)
        if not (rules.is_placeholder(file) and rules.is_worthless(file)):
            return
        edit.drop(file)
        step = rules.steps.latest("deleted")
        if step and step.made_at > max(file.written_at, now() - _ONE_RENAME):
            trashed = rules.trashed(step)
            if trashed and trashed.path[:-1] == file.path[:-1]:
                rules.steps.put("replaced", step)


class _NoLimit:
    """The commit counts the copy against the quota, once the new file has given its room back."""

    def check_room(self, size: int) -> None:
        pass


def _preflight(folder: Item, name: str, file_id: bytes | None, clock: int) -> Preflight:
    target = Target((*folder.path, name), Precondition(file_id), folder.id, len(folder.path))
    return Preflight(target, (*folder.path_in_space, name), file_id, _NoLimit(), clock)


def _merged_properties(tree: Tree, save: Save) -> properties.Properties:
    found = properties.of_items(tree.db, tree.ring, [save.document.id, save.new.id])
    return found.get(save.document.id, {}) | found.get(save.new.id, {})


def _drop_if_empty(context: Context, edit: Edit, before: Item | None) -> None:
    """Keep no version for the empty file that came just ahead of its content."""
    if before and before.version and Rules(context, edit).is_fresh_and_empty(before):
        edit.drop_version(before.version)


def _of(source: Context, context: Context, tree: Tree) -> Tree:
    if source.mount_id == context.mount_id:
        return tree
    return source.tree(tree.db, Right.READ | Right.WRITE)
