"""Brings a catalogue that is behind its store up to date, from the manifests.

A manifest tells of an upload, and a revocation of a move to another space or a restored version.
Nothing tells of other moves, or of deletions. So a later upload takes its path, and whatever stood
there goes to lost+found/ID/. A backup is the other way round: its newest run stands, and what that
doesn't list only fills the paths that are free.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from app.access.changes import EndLink
from app.db import names, upload_rows, versions
from app.db.catalogue import Catalogue
from app.db.placement import MisplacedError
from app.db.schema import garbage, nodes, shares, trash, uploads
from app.db.schema import spaces as space_rows
from app.db.schema import versions as version_rows
from app.db.versions import Version
from app.fs import object_keys, paths, properties, retention
from app.fs.edit import Edit
from app.fs.item import ITEMS, Item
from app.fs.paths import TreePath
from app.fs.tree import Tree, whole_space
from app.maintenance import inventory, placing, replay, verification
from app.maintenance.progress import Progress, in_parallel
from app.maintenance.recovery import lineage
from app.runtime.clock import as_moment, now
from app.runtime.errors import ConflictError, DamagedError, InvalidNameError
from app.store import deletions
from app.vault.keyring import KeyRing
from app.vault.vault import Vault, version_of
from offload.format import BlobKeys


class Basis(Enum):
    """What the catalogue was made from, which says what a version's absence means."""

    RUN = auto()
    """A backup's newest run. Nothing is deleted from it, so all that is absent is lost."""
    OLDER_RUN = auto()
    """An older run of a backup whose newer runs are damaged, so later uploads count."""
    RECORDED = auto()
    """A state since which the store has recorded its deletions. All else that is absent is lost."""
    UNRECORDED = auto()
    """A snapshot with no such records. A version of which nothing is left is taken as deleted."""


class _Upload(NamedTuple):
    version: Version
    space_id: bytes
    path: TreePath
    placed_at: int
    """When it came to that path: at its upload, or at a later move to another space."""
    properties: dict[str, str] | None
    spelling: tuple[str, ...] | None

    def after(self, moves: list[replay.Place] | None) -> "_Upload":
        if not moves or (move := moves[-1]).at < self.placed_at:
            return self
        return self._replace(space_id=move.space_id, path=move.path, placed_at=move.at)


@dataclass
class Outcome:
    adopted: int = 0
    revocations: int = 0
    damaged: int = 0
    new_accounts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """A line for each version that is dropped, or is not where its user would look for it."""
    ended_links: list[str] = field(default_factory=list)
    """A line for each link that would have shown a file which its owner never shared."""
    lost: list[bytes] = field(default_factory=list)
    """Versions that lack their manifest or their blobs. Their rows stay, for a repair."""


def adopt(
    catalogue: Catalogue, vault: Vault, progress: Progress, basis: Basis, *, is_served: bool
) -> Outcome:
    def look(db: Connection) -> tuple[set[bytes], set[bytes]]:
        deleted = select(garbage.c.version_id).where(garbage.c.unless_finished.is_not(True))
        return set(db.scalars(select(version_rows.c.id))), set(db.scalars(deleted))

    def versions_under(kind: str) -> set[bytes]:
        keys, unreadable = verification.readable_keys(vault.objects, kind, progress)
        unseen.update(unreadable)
        return {version_id for key in keys if (version_id := version_of(key))}

    unseen: set[int] = set()
    (listed, deleted), stored = catalogue.read_now(look), versions_under("manifests")
    is_backup = basis in (Basis.RUN, Basis.OLDER_RUN)
    # What a run lists as waiting for deletion is in the backup only because an earlier run has it.
    skipped = set() if is_backup and not is_served else deleted
    found, damaged = _read(vault, stored - listed - skipped, progress)
    absent, with_blobs = listed - stored, versions_under("blobs")
    keyless = with_blobs - stored - listed - catalogue.read_now(_being_made_or_deleted)
    if keyless := keyless - deletions.among(vault, keyless):
        progress.found(
            f"unreadable: {len(keyless)} versions have blobs and no manifest, such as "
            f"{min(keyless).hex()}. They are unfinished uploads, or files that are lost."
        )
        damaged += 0 if stored else len(keyless)
    purged = set() if is_backup else deletions.among(vault, absent)
    presumed: set[bytes] = set()
    if basis is Basis.UNRECORDED and stored:
        presumed = {each for each in absent - purged - with_blobs if each[0] not in unseen}
    gone = dict.fromkeys(purged, "deleted for good since")
    gone |= dict.fromkeys(presumed, "deleted for good since the snapshot, or lost")

    def change(db: Connection) -> Outcome:
        changes = _Changes(db, vault.ring, standing=listed if basis is Basis.RUN else set())
        new = [upload for upload in found if not changes.is_rewritten(upload.version, absent)]
        file_ids = {upload.version.file_id for upload in new}
        latest = replay.latest(db, vault, file_ids)
        moved = (upload.after(latest.places.get(upload.version.file_id)) for upload in new)
        changes.forget(gone, but_of=file_ids)
        for upload in sorted(moved, key=lambda upload: upload.placed_at):
            changes.add(upload, absent)
        changes.forget(gone, but_of=set())
        if is_served:
            changes.forget(changes.left_out_of_moves(latest), but_of=set())
        changes.choose_versions(latest.versions)
        changes.note_displaced()
        changes.note_unfinished_copies()
        changes.end_links_to_returned_files()
        if presumed:
            lineage.disown_all(db)
        retention.start_afresh(db, vault.ring)
        placing.count_again(db)
        lost = (look(db)[0] - stored) | (verification.of_several_frames(db) - with_blobs)
        changes.outcome.lost = sorted(lost)
        changes.outcome.damaged = damaged + len(unseen)
        return changes.outcome

    return catalogue.write_now(change)


def _being_made_or_deleted(db: Connection) -> set[bytes]:
    return set(db.scalars(select(garbage.c.version_id).union(select(uploads.c.version_id))))


def _read(vault: Vault, ids: set[bytes], progress: Progress) -> tuple[list[_Upload], int]:
    """Read these manifests. Returns their uploads, the oldest first, and how many were damaged."""

    def read(version_id: bytes) -> _Upload | DamagedError:
        try:
            with verification.bad_sectors_as_damage(version_id):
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
            first_id=contents.first_id,
        )
        path = path or (contents.file_id.hex(),)
        return _Upload(
            version, contents.space_id, path, version.created_at, contents.properties, contents.key
        )

    found = []
    progress.begin("Reading manifests", len(ids))
    for _, outcome in in_parallel(read, sorted(ids)):
        if isinstance(outcome, DamagedError):
            progress.found(f"damaged: {outcome.detail}")
        else:
            found.append(outcome)
        progress.advance()
    return sorted(found, key=lambda upload: upload.version.created_at), len(ids) - len(found)


class _Changes:
    def __init__(self, db: Connection, ring: KeyRing, standing: set[bytes]) -> None:
        """No upload takes the place of a version that is `standing`."""
        self._db = db
        self._ring = ring
        self._standing = standing
        self._older: dict[bytes, str] = {}
        """The files whose current version is not their latest, and why."""
        self._guessed: set[bytes] = set()
        """The files whose current version stands in for one that is gone."""
        self._set_aside_from: dict[bytes, TreePath] = {}
        self._placed: dict[bytes, _Upload] = {}
        """The files that were given a path, and the upload whose path it is."""
        self.outcome = Outcome()

    def is_rewritten(self, version: Version, lost: set[bytes]) -> bool:
        """Whether it is a listed version under a new file key. It stands in if that one is lost."""
        twin = versions.with_same_content(self._db, version)
        if twin is not None and twin.id in lost:
            versions.swap(self._db, twin, version, None)
            if twin.id in self._standing:
                self._standing.add(version.id)
        return twin is not None

    def add(self, upload: _Upload, lost: set[bytes]) -> None:
        db, version = self._db, upload.version
        if self.is_rewritten(version, lost):
            return
        self.outcome.new_accounts += placing.require_space(db, self._ring, upload.space_id)
        upload_rows.drop(db, uploads.c.version_id == version.id)
        db.execute(delete(garbage).where(garbage.c.version_id == version.id))
        node = self._node(version.file_id)
        if node is None:
            unplaced = {"id": version.file_id, "space_id": upload.space_id, "revision": 0}
            db.execute(insert(nodes).values(modified_at=0, **unplaced))
        versions.ADD.run(db, **version.row(author_id=upload.space_id))
        self.outcome.adopted += 1
        if node and node.version:
            is_older = version.created_at < node.changed_at
            if is_older or node.version.id in self._standing:
                versions.CHANGE.run(db, version=version.id, replaced_at=now())
                if not is_older:
                    self._older[version.file_id] = "the last run doesn't list its latest version"
                return
            by_s3 = upload.spelling is not None
            versions.CHANGE.run(db, version=node.version.id, replaced_at=now(), is_s3_undo=by_s3)
        fields = {"version_id": version.id, "modified_at": version.shown_time}
        self._change(version.file_id, space_id=upload.space_id, **fields)
        if upload.properties is not None:
            properties.put(db, self._ring, version.file_id, upload.properties)
        edit = placing.editing(db, self._ring, upload.space_id)
        if edit.path_of(version.file_id) != upload.path:
            self._change(version.file_id, parent_id=None, name_hash=None, sealed_name=None)
            db.execute(delete(trash).where(trash.c.node_id == version.file_id))
            self._place(edit, upload)
            self._placed[version.file_id] = upload

    def forget(self, gone: dict[bytes, str], but_of: set[bytes]) -> None:
        db = self._db
        for version_id in sorted(gone):
            which = version_rows.c.id == version_id
            file_id = db.scalar(select(version_rows.c.node_id).where(which))
            if file_id is None or file_id in but_of:
                continue
            place = inventory.place_of(self._ring, version_id, db)
            self.outcome.notes.append(f"gone: {place}: {gone[version_id]}.")
            db.execute(delete(version_rows).where(which))
            rest = versions.VERSIONS.where(version_rows.c.node_id == file_id)
            newest = db.execute(rest.order_by(version_rows.c.created_at.desc())).first()
            was_current = (nodes.c.id == file_id) & (nodes.c.version_id == version_id)
            if newest is None:
                db.execute(delete(trash).where(trash.c.node_id == file_id))
                db.execute(delete(nodes).where(nodes.c.id == file_id))
            elif db.execute(update(nodes).where(was_current).values(version_id=newest.id)).rowcount:
                is_newest = version_rows.c.id == newest.id
                db.execute(update(version_rows).where(is_newest).values(versions.CURRENT))
                self._older[file_id] = "the version that was current is gone"
                self._guessed.add(file_id)

    def left_out_of_moves(self, latest: replay.Latest) -> dict[bytes, str]:
        """The versions that a backup has brought back, in a space that never had them."""
        found = {}
        query = versions.VERSIONS.add_columns(nodes.c.space_id).join_from(version_rows, nodes)
        for file_id in latest.places:
            for row in self._db.execute(query.where(nodes.c.id == file_id)):
                if latest.keeper_of(versions.from_row(row)) not in (None, row.space_id):
                    found[row.id] = "its file has moved to another space without it"
        return found

    def choose_versions(self, recorded: dict[bytes, replay.Current]) -> None:
        """Make the version current that a revocation names, unless an upload came after that."""
        for file_id, (at, version_id) in recorded.items():
            node = self._node(file_id)
            if node is None or node.version is None or node.version.created_at > at:
                continue
            if placing.make_current(self._db, file_id, version_id):
                self._older.pop(file_id, None)
                self._guessed.discard(file_id)
            else:
                self._guessed.add(file_id)
        self.outcome.ended_links += placing.end_links_that_show(self._db, self._ring, self._guessed)

    def note_displaced(self) -> None:
        """Note the displaced files. Call it last, since a later upload may move or drop one."""
        for file_id, why in self._older.items():
            if place := self._place_of(file_id):
                self.outcome.notes.append(f"older: {place}: an older version is current: {why}.")
        for file_id, path in self._set_aside_from.items():
            if place := self._place_of(file_id):
                self.outcome.notes.append(f"aside: {place}: {'/'.join(path)} was taken.")

    def note_unfinished_copies(self) -> None:
        """The copy may have finished since. Only its later files then return to its path."""
        for row in self._db.execute(select(trash).where(trash.c.state == "copying")).all():
            path = names.unseal(self._ring, "path", row.node_id, row.sealed_path)
            place = "/".join([*inventory.owner_of(self._db, self._ring, row.space_id), path])
            self.outcome.notes.append(
                f"split: {place}: it was being copied, and its first files are in the trash."
            )

    def end_links_to_returned_files(self) -> None:
        """End each folder's link that would show a file from before the catalogue's own time.

        A file that was uploaded before its space's last deletion, and has no row, may have been
        deleted. The catalogue has had that revocation, so no replay would end the link. A file that
        is older than the link was not in the folder when the link was made.
        """
        db, links = self._db, defaultdict[bytes, list[tuple[bytes, int]]](list)
        query = select(*shares.c["id", "node_id", "created_at"], space_rows.c.vacated_at)
        query = query.join_from(shares, space_rows).where(shares.c.kind == "download")
        for link_id, node_id, *times in db.execute(query):
            links[node_id].append((link_id, max(times)))
        latest = max((until for each in links.values() for _, until in each), default=0)
        ended: dict[bytes, inventory.Place | None] = {}
        for file_id, (version, space_id, *_) in self._placed.items():
            if version.created_at >= latest:
                continue
            file = Tree(db, self._ring, whole_space(space_id)).locate(file_id)
            for folder in file.parent.lineage() if file and file.parent else ():
                for link_id, until in links.get(folder.id, ()):
                    if version.created_at < until and link_id not in ended:
                        ended[link_id] = self._place_of(file_id)
        for link_id, place in ended.items():
            EndLink(id=link_id).apply(db, self._ring)
            line = f"ended: link {link_id.hex()}: it would show {place}, which is back."
            self.outcome.ended_links.append(line)

    def _place_of(self, file_id: bytes) -> inventory.Place | None:
        node = self._node(file_id)
        if node is None or node.version is None:
            return None
        return inventory.place_of(self._ring, node.version.id, self._db)

    def _node(self, node_id: bytes) -> Item | None:
        row = self._db.execute(ITEMS.where(nodes.c.id == node_id)).first()
        return None if row is None else Item.from_row(row, "", None)

    def _change(self, node_id: bytes, **fields: object) -> None:
        self._db.execute(update(nodes).where(nodes.c.id == node_id).values(fields))

    def _place(self, edit: Edit, upload: _Upload) -> None:
        version, path = upload.version, upload.path
        self._set_aside_from.pop(version.file_id, None)
        try:
            other, missing = edit.descend(edit.root, path)
            if other.version and self._gives_way(other, upload):
                edit.detach(other)
                self._set_aside(edit, other.id, path[: len(path) - len(missing)])
            parent = edit.make_folders(edit.root, path[:-1])
            if upload.spelling:
                file = Item(version.file_id, path[-1], parent, version)
                object_keys.note_new(edit, file, upload.spelling, is_new=True)
            placing.attach(edit, version.file_id, parent, path[-1])
        except (ConflictError, MisplacedError):
            self._set_aside(edit, version.file_id, path)
        self._change(version.file_id, moved_at=None)

    def _gives_way(self, other: Item, upload: _Upload) -> bool:
        is_standing = other.version is not None and other.version.id in self._standing
        return not is_standing and other.changed_at <= upload.placed_at

    def _set_aside(self, edit: Edit, file_id: bytes, path: TreePath) -> None:
        self._set_aside_from[file_id] = path
        placing.set_aside(edit, file_id, path[-1])
