"""Recognises an editor's save among moves and deletions. `saving` acts on what is found here.

| The editor | It is recognised at |
|---|---|
| Renames a new file over the document | That rename |
| Deletes the document, and renames a new file to its name | That rename |
| Renames the document away, puts a new file there, deletes the old one | That deletion |
| The same, but keeps the old one as `NAME~` or `NAME.bak` | The new file's arrival |
"""

import contextlib
from typing import Any, NamedTuple

from sqlalchemy import Row, select

from app.db.schema import nodes, versions
from app.fs import editor_names, linked_items, trash_records
from app.fs.context import Context
from app.fs.item import Item
from app.fs.lock_records import LockTable
from app.fs.moving import Transfer
from app.fs.save_steps import Step, Steps
from app.fs.tree import Tree
from app.runtime.clock import SECOND, now
from app.runtime.errors import NotFoundError

_NEW_FOR = 3600 * SECOND
_TEMPORARY_FOR = 24 * 3600 * SECOND
_NEXT_STEP_WITHIN = 30 * SECOND


class Save(NamedTuple):
    new: Item
    """The file that holds the new content."""
    document: Item
    """It has no parent if it is in the trash."""
    folder: Item
    name: str
    """With `folder`, where the document belongs."""

    @property
    def key(self) -> tuple[object, ...]:
        """What must stay the same while the content is copied."""
        new, document = self.new, self.document
        files = new.id, new.etag, new.modified_at, document.id, document.etag, document.path
        return *files, self.folder.id, self.name


class Rules:
    def __init__(self, context: Context, tree: Tree) -> None:
        self._actor_id = context.actor.id
        self._tree = tree
        self.steps = Steps(tree, context.actor.credential_id or b"")

    def at_move(self, origin: "Rules", transfer: Transfer) -> Save | None:
        new = transfer.precondition.require(origin._tree.find(transfer.source))
        document, name = transfer.check_target(self._tree), transfer.target[-1]
        if new.is_folder or editor_names.is_backup_of(name, new.name) or not origin._is_new(new):
            return None
        if document is not None:
            if not transfer.overwrite or document.is_folder or document.id == new.id:
                return None
            # An editor may make its backup's file first, and then rename the document over it.
            is_aside = editor_names.is_temporary(document.path) > editor_names.is_temporary(
                new.path
            )
            is_aside |= (
                not document.size and self._versions(document)[0].created_at > new.written_at
            )
            if is_aside:
                return None
            assert document.parent is not None
            return Save(new, document, document.parent, name)
        folder, missing = self._tree.descend(self._tree.root, transfer.target[:-1])
        step = None if missing else self.steps.at("deleted", folder, name)
        # A file that came only after the deletion is no save of what was deleted.
        if step and origin._versions(new)[0].created_at < step.made_at:
            deleted = self.trashed(step)
            return deleted and Save(new, deleted.item, folder, name)
        return None

    def at_arrival(self, file_id: bytes) -> Save | None:
        new = self._tree.locate(file_id)
        if new is None or new.parent is None or not new.size:  # An empty one is yet to be filled.
            return None
        if (step := self.steps.at("moved", new.parent, new.name)) is None:
            return None
        old = self._tree.locate(step.node_id)
        if old is None or not editor_names.is_backup_of(old.name, new.name):
            return None
        return self._after_renaming(step, old, new)

    def at_deletion(self, old: Item) -> Save | None:
        for step in self.steps.of("moved", old):
            named = select(nodes.c.id).where(nodes.c.name_hash == step.name_hash)
            new = self._tree.locate(self._tree.db.scalar(named) or b"")
            if new is not None and new.changed_at > now() - _NEXT_STEP_WITHIN:
                return self._after_renaming(step, old, new)
        return None

    def trashed(self, step: Step) -> trash_records.Trashed | None:
        with contextlib.suppress(NotFoundError):
            return trash_records.find(self._tree, step.node_id)
        return None

    def is_worthless(self, item: Item) -> bool:
        """Whether no content would be lost with it: it is empty, or a copy of a kept version."""
        if item.is_root or linked_items.is_in_use(self._tree, item):
            return False
        if item.is_folder:
            is_temporary = editor_names.is_temporary(item.path) and not item.moved_at
            return is_temporary and self._tree.is_empty(item)
        is_copy = any(
            step.name_hash == self.steps.hash_of(item) for step in self.steps.of("copied", item)
        )
        return self.is_placeholder(item) or (is_copy and self.has_one_version(item))

    def is_temporary(self, file: Item) -> bool:
        """Whether the account's own editor made it, for a passing need.

        A file that was moved since it was made doesn't count, or else a rename to a temporary's
        name would let a token cut short any file's time in the trash.
        """
        if file.is_folder or not editor_names.is_temporary(file.path):
            return False
        history = self._versions(file)
        is_unmoved = file.moved_at < history[0].created_at
        is_linked = linked_items.is_in_use(self._tree, file)
        return is_unmoved and not is_linked and self._is_own(history, _TEMPORARY_FOR)

    def is_placeholder(self, file: Item) -> bool:
        """Whether a lock made it, and nothing has been put there since."""
        made = (step.made_at for step in self.steps.of("reserved", file))
        return not file.size and file.written_at in made and self.has_one_version(file)

    def has_one_version(self, file: Item) -> bool:
        return len(self._versions(file)) == 1

    def is_fresh_and_empty(self, file: Item) -> bool:
        """Finder, Explorer and Office make an empty file first, and fill it straight away."""
        assert file.version is not None
        if file.size:
            return False
        own = [row for row in self._versions(file) if row.id == file.version.id]
        return bool(own) and self._is_own(own, _NEW_FOR)

    def _after_renaming(self, step: Step, old: Item, new: Item) -> Save | None:
        if new.is_folder or new.id == old.id or new.parent is None:
            return None
        locks = LockTable(self._tree, self._tree.read_space()).within(new)
        is_free = all(lock.holder_id == self._actor_id for lock in locks)
        if is_free and old.written_at < step.made_at and self._is_new(new):
            return Save(new, old, new.parent, new.name)
        return None

    def _is_new(self, file: Item) -> bool:
        """Whether it has nothing of its own to keep: no link, no past, and no other author."""
        return self._is_own(self._versions(file), _NEW_FOR) and not linked_items.is_in_use(
            self._tree, file
        )

    def _is_own(self, history: list[Row[*tuple[Any, ...]]], age: int) -> bool:
        is_young = history[0].created_at > now() - age
        return is_young and all(row.author_id == self._actor_id for row in history)

    def _versions(self, file: Item) -> list[Row[*tuple[Any, ...]]]:
        query = select(*versions.c["id", "author_id", "created_at"])
        ours = query.where(versions.c.node_id == file.id).order_by(versions.c.created_at)
        return list(self._tree.db.execute(ours))
