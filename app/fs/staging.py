"""The one way that content enters the tree: blobs, then a manifest, then rows.

Each step is durable before the next begins, so a row never points at what a crash could lose. A
version whose objects are durable, and which has no row yet, is *staged*.
"""

import hashlib
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from app.access.actors import Actor, Allowance
from app.access.rights import Right
from app.content.blob_writer import Written, bytes_by_device
from app.content.checksums import Checksums
from app.db import locks
from app.db.locks import InUseError
from app.db.versions import Version
from app.fs import paths, renaming
from app.fs.context import Context
from app.fs.edit import Edit, require_no_file
from app.fs.item import Item
from app.fs.lock_records import LockTable
from app.fs.paths import TreePath
from app.fs.preconditions import NONE, Precondition, require_folder_of
from app.fs.tree import Tree
from app.runtime.clock import as_datetime, now
from app.runtime.errors import ConflictError, LimitError, StrongroomError
from app.runtime.ids import next_to
from app.runtime.settings import Settings
from app.store.store import Store
from app.vault.manifest import Contents, Manifest

log = logging.getLogger(__name__)

_ATTEMPTS = 10
_DRAFTED_FROM = 250
"""Files in a commit. Fewer take under 40 ms in any case."""


@dataclass(frozen=True, slots=True)
class Target:
    """Where a file is to go. It holds its folder by id, so it follows a rename of that folder."""

    path: TreePath = field(repr=False)
    precondition: Precondition = NONE
    folder_id: bytes | None = None
    depth: int = 0
    """How many names of the path lead to that folder."""
    check: Callable[[Tree], None] | None = None
    """A rule of the caller's about the path. A target that has one goes by its path alone."""

    def start(self, tree: Tree) -> tuple[Item, TreePath]:
        """A folder, and the path from there. If the held folder is gone, the whole path counts."""
        if self.folder_id is not None and (folder := tree.locate(self.folder_id)):
            return folder, self.path[self.depth :]
        return tree.root, self.path


class Destination(NamedTuple):
    folder: Item
    """The last folder on the way that exists."""
    names: TreePath
    """From there to the file."""
    current: Item | None

    @property
    def path_in_space(self) -> TreePath:
        return self.folder.path_in_space + self.names


def resolve(context: Context, tree: Tree, target: Target) -> Destination:
    """Raises unless the actor may put a file there now."""
    if target.check is not None:
        target.check(tree)
    start, names = target.start(tree)
    if context.actor.renames_on_clash:
        context.actor.check_path(target.path)
        most_bytes = context.store.settings.max_name_size
        names = renaming.free_path(tree, start, names, most_bytes, context.actor)
    folder, missing = tree.descend(start, names[:-1])
    require_no_file(folder)
    if target.precondition.needs_folder:
        require_folder_of(missing)
    if (current := None if missing else tree.child(folder, names[-1])) is not None:
        if current.is_folder:
            raise ConflictError("A folder has this name.")
        # Where the caller asks for a free path, the precondition's refusal says more.
        if target.precondition.overwrite and "*" not in (target.precondition.if_none_match or ()):
            context.require(tree, Right.WRITE)
    target.precondition.check(current)
    return Destination(folder, (*missing, names[-1]), current)


def preload(tree: Tree, targets: Sequence[Target]) -> None:
    """Read what `resolve` needs for all of these, with one query for each level."""
    tree.preload_places({each.folder_id or tree.root.id for each in targets})
    tree.preload_paths(each.start(tree) for each in targets)


class Preflight(NamedTuple):
    """What a file would meet if it were committed now. The commit checks it all again."""

    target: Target
    path_in_space: TreePath
    file_id: bytes | None
    """That of the file which it would give a new version."""
    allowance: Allowance
    clock: int


def preflight(context: Context, target: Target, tree: Tree) -> Preflight:
    destination, space = resolve(context, tree, target), tree.read_space()
    space.check_items(len(destination.names))
    changed = destination.current or destination.folder
    LockTable(tree, space).require(changed, context.actor.id, context.lock_ids)
    depth = len(target.path) - len(destination.names)
    held = Target(target.path, target.precondition, destination.folder.id, depth)
    return Preflight(
        target if target.check else held,
        destination.path_in_space,
        destination.current.id if destination.current else None,
        context.actor.allowance(tree.db, tree.ring, space),
        space.clock,
    )


def check_size(settings: Settings, allowance: Allowance | None, size: int, more: int) -> None:
    """For a file of `size` bytes that needs room for `more`."""
    if size > settings.max_file_size:
        raise LimitError("The file", settings.max_file_size, "MAX_FILE_SIZE")
    if allowance is not None:
        allowance.check_room(more)


@dataclass(frozen=True, slots=True)
class NewVersion:
    id: bytes
    file_key: bytes = field(repr=False)
    cipher: str
    modified_at: int | None
    digests: dict[str, str] = field(repr=False)
    fields: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """More of the manifest's."""

    @property
    def id_of_new_file(self) -> bytes:
        """The same for every request that finishes one upload, so their manifests agree."""
        return next_to(self.id, hashlib.sha256(self.id).digest()[:16])


class Staged:
    """A version on its way in. It is staged once the manifest that it describes is written."""

    version: Version
    checksums: Checksums

    def __init__(self, context: Context, new: NewVersion, preflight: Preflight) -> None:
        self.new = new
        self.target = preflight.target
        self.replaces = preflight.file_id
        self.path_in_space = preflight.path_in_space
        self._store = context.store
        self._space_id = context.space_id
        self._earliest = preflight.clock + 1

    def describe(self, written: Sequence[Written], tail: bytes = b"") -> Manifest:
        new, moment = self.new, max(now(), self._earliest)
        contents = Contents(
            file_id=self.replaces or new.id_of_new_file,
            space_id=self._space_id,
            path=paths.as_text(self.path_in_space),
            created_at=as_datetime(moment),
            modified_at=None if new.modified_at is None else as_datetime(new.modified_at),
            file_key=new.file_key,
            blobs=tuple(each.blob for each in written),
            digests=new.digests,
            **new.fields,
        )
        manifest = Manifest(new.id, contents, tail)
        self.checksums = Checksums.of(manifest)
        self.version = Version(
            new.id,
            contents.file_id,
            manifest.size,
            new.cipher,
            bytes_by_device(written),
            moment,
            new.modified_at,
            first_id=contents.first_id,
        )
        return manifest

    def add_to(self, edit: Edit, destination: Destination, author_id: bytes) -> Item:
        version = self.version
        sealed = self.checksums.seal(edit.ring, version.file_id, version.public_id)
        parent = edit.make_folders(destination.folder, destination.names[:-1])
        item = edit.add_version(
            parent, destination.names[-1], destination.current, version, author_id, sealed
        )
        item.checksums = self.checksums
        return item

    def reassign(self, file_id: bytes | None) -> None:
        """A manifest names its file, and must be right about that before its row is there."""
        self.replaces = file_id
        self.version = self.version._replace(file_id=file_id or self.new.id_of_new_file)
        _rewrite(self._store, self.new.id, file_id=self.version.file_id)

    def restamp(self, item: Item) -> None:
        """Give the manifest the time and the path of the commit.

        Without a catalogue, recovery orders and places versions by their manifests. This one was
        written before another change that then committed first, or that moved its folder.
        """
        path, moment = paths.as_text(item.path_in_space), as_datetime(item.changed_at)
        amend_manifest(self._store, self.new.id, path=path, created_at=moment)


def amend_manifest(store: Store, version_id: bytes, **fields: object) -> None:
    """Tell a listed version's manifest what the catalogue knows, for a recovery without that."""
    try:
        with store.locks.take(locks.reading(version_id), shared=True):
            _rewrite(store, version_id, **fields)
    except InUseError:
        pass  # The version is being deleted already.
    except (OSError, StrongroomError) as error:
        log.warning("The manifest of version %s stays as it was: %s", version_id.hex(), error)


def _rewrite(store: Store, version_id: bytes, **fields: object) -> None:
    with store.locks.wait_for(locks.rewriting(version_id)):
        store.vault.put_manifest(store.vault.manifest(version_id).changed(**fields))


class Stored(NamedTuple):
    item: Item
    is_new: bool


Then = Callable[[Edit, Item, Item | None], None]
"""A step of a commit. It takes the file with its new version, and the file as it was before."""


class _OtherFileError(Exception):
    """A staged version's path now has another file, or none. `files` gives the present ids."""

    def __init__(self, files: dict[Staged, bytes | None]) -> None:
        self.files = files


async def commit(
    context: Context,
    staged: Sequence[Staged],
    first: Callable[[Edit], None] | None = None,
    then: Then | None = None,
    *,
    is_joint: bool = True,
) -> list[Stored]:
    """Add the rows in one transaction, which begins with `first`. `then` follows each file.

    If it `is_joint`, `then` must stay within the space, and keep the edit's items true to their
    rows: see `Context.write_jointly`.
    """
    overtaken: dict[Staged, Item] = {}

    def record(edit: Edit) -> list[Stored]:
        overtaken.clear()
        if first is not None:
            first(edit)
        return _record(context, edit, staged, overtaken, then)

    # A drop link counts each file as it is added, which a read can't do.
    is_drafted = len(staged) >= _DRAFTED_FROM and not (context.actor.renames_on_clash or then)
    for _ in range(_ATTEMPTS):
        try:
            if is_drafted:
                stored = await context.write_drafted(record, Right.ADD)
            elif is_joint and first is None:
                stored = await context.write_jointly(record, Right.ADD)
            else:
                stored = await context.write(record, Right.ADD, reads_totals=False)
        except _OtherFileError as changed:
            for each, file_id in changed.files.items():
                await context.store.on_thread(each.reassign, file_id)
            continue
        for each, item in overtaken.items():
            await context.store.on_thread(each.restamp, item)
        return stored
    raise ConflictError("Other requests kept moving or deleting this path. Try again.")


def _record(
    context: Context,
    edit: Edit,
    staged: Sequence[Staged],
    overtaken: dict[Staged, Item],
    then: Then | None,
) -> list[Stored]:
    actor, stored = context.actor, []
    changed: dict[Staged, bytes | None] = {}
    if len(staged) > 1:
        preload(edit, [each.target for each in staged])
    for each in staged:
        destination = resolve(context, edit, each.target)
        current, version = destination.current, each.version
        if (found := current.id if current else None) != each.replaces:
            changed[each] = found
            continue
        edit.has_revoked |= actor.count_stored(edit.db, edit.ring, version.size, edit.usage)
        stored.append(Stored(each.add_to(edit, destination, actor.id), current is None))
        if actor.renames_on_clash:
            _note_dropped(actor, edit, stored[-1].item, destination)
        latest = max(current.changed_at if current else 0, edit.vacated_at)
        if version.created_at <= latest or destination.path_in_space != each.path_in_space:
            overtaken[each] = stored[-1].item
        if then is not None:
            then(edit, stored[-1].item, current)
    if changed:
        raise _OtherFileError(changed)
    return stored


def _note_dropped(actor: Actor, edit: Edit, file: Item, destination: Destination) -> None:
    top = list(file.lineage())[len(file.path) - 1]
    is_new = destination.folder.id == edit.root.id
    is_its_own = top.is_folder and (is_new or actor.has_made(edit.db, top.id))
    actor.note_dropped(edit.db, edit.ring, file.size, top.id if is_its_own else None)
