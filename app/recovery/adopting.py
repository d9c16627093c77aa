"""Brings a catalogue that is behind its store up to date, from the manifests alone.

A manifest tells of an upload, and nothing tells of a move or a deletion. So a later upload takes
its path, and whatever stood there goes to lost+found/ID/.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from app.errors import ConflictError, DamagedError, InvalidNameError
from app.recovery import checking, inventory
from app.recovery.progress import Progress, side_by_side
from app.storage import paths, resumable, retention, spaces, versions
from app.storage.access_rows import ACCOUNTS
from app.storage.catalogue import Catalogue
from app.storage.paths import TreePath
from app.storage.placement import MisplacedError
from app.storage.schema import as_moment, garbage, nodes, now, trash, uploads
from app.storage.schema import spaces as space_rows
from app.storage.schema import versions as version_rows
from app.storage.tree import NODES, Node, Tree, Version
from app.vault.keyring import KeyRing
from app.vault.vault import Vault, version_of
from offload.format import BlobKeys

_LOST_AND_FOUND = "lost+found"


class _Upload(NamedTuple):
    version: Version
    space_id: bytes
    path: TreePath


@dataclass
class Outcome:
    adopted: int = 0
    revocations: int = 0
    damaged: int = 0
    new_accounts: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)


def adopt(catalogue: Catalogue, vault: Vault, progress: Progress, *, forget: bool) -> Outcome:
    """With `forget`, the versions of which the store has nothing are dropped."""

    def look(db: Connection) -> tuple[set[bytes], set[bytes]]:
        deleted = select(garbage.c.version_id).where(garbage.c.unless_finished.is_not(True))
        return set(db.scalars(select(version_rows.c.id))), set(db.scalars(deleted))

    def versions_under(kind: str) -> set[bytes]:
        keys, unreadable = checking.readable_keys(vault.objects, kind, progress)
        unseen.update(unreadable)
        return {version_id for key in keys if (version_id := version_of(key))}

    unseen: set[int] = set()
    (listed, deleted), stored = catalogue.read_now(look), versions_under("manifests")
    found, damaged = _read(vault, stored - listed - deleted, progress)
    lost = listed - stored
    gone = lost - versions_under("blobs") if lost and forget else set()
    gone = {version_id for version_id in gone if version_id[0] not in unseen}

    def change(db: Connection) -> Outcome:
        changes = _Changes(db, vault.ring)
        new = [upload for upload in found if not changes.is_rewritten(upload.version, lost)]
        changes.forget(gone, but_of={upload.version.file_id for upload in new})
        for upload in new:
            changes.add(upload, lost)
        changes.forget(gone, but_of=set())
        spaces.recount(db)
        retention.start_afresh(db)
        changes.outcome.damaged = damaged + len(unseen)
        return changes.outcome

    return catalogue.write_now(change)


def _read(vault: Vault, ids: set[bytes], progress: Progress) -> tuple[list[_Upload], int]:
    """In the order of their uploads, and how many were damaged."""

    def read(version_id: bytes) -> _Upload | DamagedError:
        try:
            with checking.bad_sectors_as_damage(version_id):
                manifest = vault.manifest(version_id)
        except DamagedError as error:
            return error
        contents = manifest.contents
        try:
            path = paths.parse(contents.path)
        except InvalidNameError:
            path = ()
        version = Version(
            version_id,
            contents.file_id,
            manifest.size,
            BlobKeys.from_header(contents.file_key, contents.blobs[0].header).suite.name,
            {"cpu": 0, "gpu": 0, "fpga": 0},
            as_moment(contents.created_at),
            modified_at=as_moment(contents.modified_at) if contents.modified_at else None,
        )
        return _Upload(version, contents.space_id, path or (contents.file_id.hex(),))

    found = []
    progress.begin("Reading manifests", len(ids))
    for _, outcome in side_by_side(read, sorted(ids)):
        if isinstance(outcome, DamagedError):
            progress.found(f"damaged: {outcome.detail}")
        else:
            found.append(outcome)
        progress.advance()
    return sorted(found, key=lambda upload: upload.version.created_at), len(ids) - len(found)


class _Changes:
    def __init__(self, db: Connection, ring: KeyRing) -> None:
        self._db = db
        self._ring = ring
        self.outcome = Outcome()

    def is_rewritten(self, version: Version, lost: set[bytes]) -> bool:
        """Whether it is a listed version under a new file key. It stands in if that one is lost."""
        twin = versions.with_same_content(self._db, version)
        if twin is not None and twin.id in lost:
            versions.swap(self._db, twin, version.id, version.cipher, version.devices)
        return twin is not None

    def add(self, upload: _Upload, lost: set[bytes]) -> None:
        db, version = self._db, upload.version
        if self.is_rewritten(version, lost):
            return
        self._require_space(upload.space_id)
        resumable.drop(db, uploads.c.version_id == version.id)
        db.execute(delete(garbage).where(garbage.c.version_id == version.id))
        tree, node = Tree(db, self._ring, upload.space_id), self._node(version.file_id)
        if node is None:
            unplaced = {"id": version.file_id, "space_id": upload.space_id, "revision": 0}
            db.execute(insert(nodes).values(modified_at=0, **unplaced))
        versions.insert_row(db, version, author_id=upload.space_id)
        self.outcome.adopted += 1
        current = node and node.version
        if current and version.created_at < current.at_path_since:
            versions.retire(db, version.id)
            return
        if current:
            versions.retire(db, current.id)
        tree.set_version(version)
        if tree.path_of(version.file_id) != upload.path:
            if node is not None and node.parent_id is not None:
                tree.detach(node)
            db.execute(delete(trash).where(trash.c.node_id == version.file_id))
            self._place(tree, version, upload.path)

    def forget(self, gone: set[bytes], but_of: set[bytes]) -> None:
        db = self._db
        for version_id in sorted(gone):
            which = version_rows.c.id == version_id
            file_id = db.scalar(select(version_rows.c.node_id).where(which))
            if file_id is None or file_id in but_of:
                continue
            self.outcome.gone.append(str(inventory.place_of(self._ring, version_id, db)))
            db.execute(delete(version_rows).where(which))
            rest = versions.VERSIONS.where(version_rows.c.node_id == file_id)
            newest = db.execute(rest.order_by(version_rows.c.created_at.desc())).first()
            was_current = (nodes.c.id == file_id) & (nodes.c.version_id == version_id)
            if newest is None:
                db.execute(delete(trash).where(trash.c.node_id == file_id))
                db.execute(delete(nodes).where(nodes.c.id == file_id))
            elif db.execute(update(nodes).where(was_current).values(version_id=newest.id)).rowcount:
                is_newest = version_rows.c.id == newest.id
                db.execute(update(version_rows).where(is_newest).values(replaced_at=None))

    def _node(self, node_id: bytes) -> Node | None:
        row = self._db.execute(NODES.where(nodes.c.id == node_id)).first()
        return None if row is None else Node.from_row(row)

    def _place(self, tree: Tree, version: Version, path: TreePath) -> None:
        try:
            for depth in range(1, len(path) + 1):
                other = tree.find(path[:depth])
                if other and other.version and other.version.at_path_since <= version.created_at:
                    tree.detach(other)
                    _set_aside(tree, other.id, path[depth - 1])
                    # It went before this upload, so its own later uploads still count.
                    tree.change_file(other.id, moved_at=other.moved_at or None)
            tree.attach(version.file_id, path)
        except (ConflictError, MisplacedError):
            _set_aside(tree, version.file_id, path[-1])
        tree.change_file(version.file_id, moved_at=None)

    def _require_space(self, space_id: bytes) -> None:
        """Nothing says whose it was, so it gets an account that has no password yet."""
        db = self._db
        if db.scalar(select(space_rows.c.id).where(space_rows.c.id == space_id)) is None:
            name = f"recovered-{space_id.hex()[:12]}"
            spaces.create(db, None, space_id)
            row = {"id": space_id, "home_id": space_id, "name": name, "password_hash": "!"}
            ACCOUNTS.insert(db, self._ring, is_admin=False, created_at=now(), **row)
            self.outcome.new_accounts.append(name)


def _set_aside(tree: Tree, file_id: bytes, name: str) -> None:
    try:
        tree.attach(file_id, (_LOST_AND_FOUND, file_id.hex(), name))
    except (ConflictError, MisplacedError):
        tree.attach(file_id, (f"{_LOST_AND_FOUND} {file_id.hex()} {now()}", name))
