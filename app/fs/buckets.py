"""A mount as S3 sees it. `object_keys` says how keys lie in the tree."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from app.access.rights import Right
from app.content import checksums
from app.db import versions
from app.fs import (
    item_checksums,
    linked_items,
    object_keys,
    paths,
    properties,
    trash_records,
    writing,
)
from app.fs.context import Context
from app.fs.edit import Edit
from app.fs.item import Item
from app.fs.key_index import KeyIndexCache
from app.fs.key_listing import Listing, Page, Query
from app.fs.object_keys import IMPLIED, MARKER, Key, NoSuchKeyError
from app.fs.preconditions import NONE, Precondition
from app.fs.reading import OpenFile
from app.fs.staging import Target, Then, amend_manifest
from app.fs.tree import Tree
from app.fs.writing import Content
from app.runtime.errors import (
    ConflictError,
    DamagedError,
    LockedError,
    PreconditionError,
    StrongroomError,
)

Attributes = dict[str, Any]

_DELETED_A_COMMIT = 25


class BucketNotEmptyError(ConflictError):
    pass


class Object(NamedTuple):
    item: Item
    attributes: Attributes
    """Empty unless it came through S3."""


class Deletion(NamedTuple):
    key: Key
    check: Callable[[Object], None] | None = None
    """Raises `PreconditionError` to spare the object."""


class Buckets:
    def __init__(self, context: Context, key_indexes: KeyIndexCache) -> None:
        self._context = context
        self._store = context.store
        self._key_indexes = key_indexes

    async def names(self, prefix: str, after: str, limit: int) -> list[Item]:
        """The buckets, in the order of their names."""

        def look(tree: Tree) -> list[Item]:
            return Listing(tree, self._key_indexes).folders(prefix, after, limit)

        with self._context.auditing("folder.list", ()):
            return await self._context.read_long(look)

    async def require(self, name: str) -> None:
        """A key that may only add learns this much, as it would from trying to add."""
        await self._context.read(partial(object_keys.bucket, name=name), Right(0))

    async def remove(self, name: str) -> None:
        def change(edit: Edit) -> bytes:
            if not edit.is_empty(folder := object_keys.bucket(edit, name)):
                raise BucketNotEmptyError("The bucket is not empty.")
            trash_records.put(edit, folder)
            return folder.id

        with self._context.auditing("folder.delete", (name,)) as operation:
            operation.item_id = await self._context.write(change, Right.WRITE)

    async def page(self, name: str, query: Query) -> Page:
        def look(tree: Tree) -> Page:
            page = Listing(tree, self._key_indexes).page(object_keys.bucket(tree, name), query)
            item_checksums.unseal(self._context, page.items)
            return page

        with self._context.auditing("folder.list", (name,)) as operation:
            operation.detail = f"prefix {query.prefix}" if query.prefix else None
            page = await self._context.read_long(look)
        await item_checksums.add(self._context, page.items)
        return page

    async def find(self, key: Key) -> Object | None:
        def look(tree: Tree) -> Object | None:
            item = object_keys.find(tree, key)
            return None if item is None else self._with_attributes(tree, item)

        found = await self._context.read(look)
        if found and found.item.version and not found.item.checksums:
            await item_checksums.add(self._context, [found.item])
            return Object(found.item, attributes_of(found.item))
        return found

    async def get(self, key: Key) -> Object:
        if (found := await self.find(key)) is None:
            raise NoSuchKeyError
        return found

    async def open(self, key: Key) -> tuple[Object, OpenFile | None]:
        """A marker has no content."""
        with self._context.auditing("file.read", key.path) as operation:
            found = await self.get(key)
            operation.item_id = found.item.id
            return found, None if key.is_marker else OpenFile(self._context, found.item)

    async def parts_of(self, file: Item) -> list[Any]:
        """What S3 noted of each part, if the file came in parts."""
        if file.version is None:
            return []
        manifest = await self._store.on_thread(self._store.vault.manifest, file.version.id)
        return manifest.contents.parts or []

    async def put(self, key: Key, content: Content, precondition: Precondition = NONE) -> Item:
        content.fields["key"] = key.spelling
        with self._context.auditing("file.write", key.path) as operation:
            target = target_of(key, precondition)
            stored = await writing.write(self._context, target, content, after_storing(key))
            operation.items = [stored.item]
            return stored.item

    async def put_marker(
        self, key: Key, attributes: Attributes, precondition: Precondition
    ) -> Item:
        def change(edit: Edit) -> Item:
            object_keys.require_room_for(edit, key)
            precondition.check(object_keys.find(edit, key))
            if object_keys.at_path(edit, key) is not None:
                self._context.require(edit, Right.WRITE)
            folder = edit.make_folders(edit.root, key.path)
            object_keys.note_new(edit, folder, key.spelling, is_new=False)
            object_keys.set_role(edit, folder, MARKER)
            _keep_with_folder(edit, folder, attributes)
            return folder

        with self._context.auditing("folder.create", key.path) as operation:
            paths.check_limits(key.path, self._store.settings)
            folder = await self._context.write(change, Right.ADD)
            operation.item_id = folder.id
            return folder

    async def change_attributes(self, key: Key, changes: Mapping[str, Any]) -> None:
        """Those of the current version. It gets no new one."""

        def change(edit: Edit) -> Object:
            if (item := object_keys.find(edit, key)) is None:
                raise NoSuchKeyError
            edit.require_unlocked(item)
            attributes = {**self._with_attributes(edit, item).attributes, **changes}
            if item.version is None:
                _keep_with_folder(edit, item, attributes)
            elif item.checksums is None:
                raise DamagedError("The object's record is damaged.")
            else:
                changed = item.checksums._replace(attributes=attributes)
                sealed = changed.seal(edit.ring, item.id, item.version.public_id)
                versions.CHANGE.run(edit.db, version=item.version.id, sealed_checksums=sealed)
            return Object(item, attributes)

        with self._context.auditing("file.change", key.path) as operation:
            await self.get(key)  # After a rebuild, this fills the row in from the manifest.
            item, attributes = await self._context.write(change, Right.WRITE)
            operation.item_id = item.id
        if item.version is not None:
            store = self._store
            await store.on_thread(amend_manifest, store, item.version.id, attributes=attributes)

    async def delete(self, name: str, wanted: Sequence[Deletion]) -> list[StrongroomError | None]:
        """Give each key's refusal, if it met one. A key that isn't there meets none."""
        context, outcomes = self._context, list[StrongroomError | None]()

        def change(some: Sequence[Deletion], edit: Edit) -> list[Item | StrongroomError | None]:
            object_keys.bucket(edit, name)
            return [self._delete_one(edit, each) for each in some]

        for each in wanted:
            if each.check is not None:
                await self.find(each.key)  # As in `change_attributes`.
        for start in range(0, len(wanted) or 1, _DELETED_A_COMMIT):
            some = wanted[start : start + _DELETED_A_COMMIT]
            for outcome in await context.write(partial(change, some), Right.WRITE):
                outcomes.append(outcome if isinstance(outcome, StrongroomError) else None)
                if isinstance(outcome, Item):
                    action = "folder.delete" if outcome.is_folder else "file.delete"
                    with context.auditing(action) as operation:
                        operation.items = [outcome]
        return outcomes

    def _delete_one(self, edit: Edit, deletion: Deletion) -> Item | StrongroomError | None:
        if deletion.key.is_marker:
            edit.write_totals()
        if (item := object_keys.at_path(edit, deletion.key)) is None:
            return None
        if item.is_folder and not object_keys.is_key(edit, item := edit.reread(item)):
            return None
        try:  # Both errors come before anything is changed.
            if deletion.check is not None:
                deletion.check(self._with_attributes(edit, item))
            if item.is_folder and not edit.is_empty(item):
                object_keys.set_role(edit, item, IMPLIED)
                _keep_with_folder(edit, item, {})
                return None
            trash_records.put(edit, item)
        except (LockedError, PreconditionError) as error:
            return error
        _drop_implied(edit, item.parent)
        return item

    def _with_attributes(self, tree: Tree, item: Item) -> Object:
        if item.version is not None:
            item.checksums = checksums.unseal(tree.ring, item.version)
            return Object(item, attributes_of(item))
        kept = properties.of_item(tree.db, tree.ring, item.id).get(properties.OF_S3, "{}")
        return Object(item, json.loads(kept))


def attributes_of(file: Item) -> Attributes:
    return (file.checksums and file.checksums.attributes) or {}


def target_of(key: Key, precondition: Precondition = NONE) -> Target:
    return Target(key.path, precondition, check=partial(object_keys.require_room_for, key=key))


def after_storing(key: Key) -> Then:
    def then(edit: Edit, file: Item, before: Item | None) -> None:
        object_keys.note_new(edit, file, key.spelling, is_new=before is None)

    return then


def _keep_with_folder(edit: Edit, folder: Item, attributes: Attributes) -> None:
    text = json.dumps(attributes) if attributes else None
    properties.change(edit.db, edit.ring, folder.id, {properties.OF_S3: text})


def _drop_implied(edit: Edit, folder: Item | None) -> None:
    """A folder stays if someone has linked to it, locked it or given it properties."""
    while folder is not None and len(folder.path) > 1 and folder.s3_role == IMPLIED:
        if not edit.is_empty(folder) or linked_items.is_in_use(edit, folder):
            return
        if edit.locks.covering(folder) or (folder.parent and edit.locks.covering(folder.parent)):
            return
        if properties.of_item(edit.db, edit.ring, folder.id):
            return
        edit.write_totals()
        trash_records.put(edit, replace(folder, size=0, files=0), "implied")
        folder = folder.parent
