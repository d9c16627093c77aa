"""Reads the files and folders of one of a backup's runs, through a catalogue of its own."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

from sqlalchemy import Connection, select

from app.access import members
from app.accounts import records
from app.content.blob_reader import BlobReader, Chunk
from app.db import dump
from app.db.catalogue import Catalogue
from app.db.schema import spaces
from app.db.sqlite import Sqlite
from app.fs import paths, properties
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.tree import Tree, whole_space
from app.maintenance import verification
from app.runtime.errors import InvalidNameError, StartError
from app.store import snapshots
from app.store.snapshots import Head
from app.vault.keyring import KeyRing
from app.vault.manifest import Manifest
from app.vault.vault import Vault, damaged
from offload import Scheduler

_SCRATCH = ".scratch-run-"


class FullPath(NamedTuple):
    """A path with its space, as `scrub` and `recover` write it."""

    kind: str
    owner: str
    path: TreePath

    @classmethod
    def parse(cls, text: str, option: str) -> Self:
        try:
            names = paths.parse(text.removesuffix("/"))
        except InvalidNameError as error:
            raise StartError(f"{option}: {error}") from None
        if len(names) < 2 or names[0].lower() not in ("homes", "teams"):
            raise StartError(f"Write {option} like homes/ACCOUNT/FOLDER or teams/TEAM/FOLDER.")
        return cls(names[0].lower(), names[1], names[2:])

    def __str__(self) -> str:
        return "/".join([self.kind, self.owner, *self.path])

    @property
    def about_owner(self) -> str:
        return f"{'account' if self.kind == 'homes' else 'team'} {self.owner}"

    def space_in(self, db: Connection, ring: KeyRing) -> bytes | None:
        if self.kind == "homes":
            found = records.find(db, ring, self.owner)
            return found[0].home_id if found else None
        space_id = members.space_named(db, ring, self.owner)
        return space_id if space_id and members.team_name(db, ring, space_id) else None


def has_space(db: Connection, space_id: bytes) -> bool:
    there = select(spaces.c.id).where(spaces.c.id == space_id, spaces.c.is_removed.is_not(True))
    return db.scalar(there) is not None


class RunContents:
    def __init__(self, backup: Vault, catalogue: Catalogue, cpu: Scheduler) -> None:
        self.catalogue = catalogue
        self._backup = backup
        self._cpu = cpu

    def find(self, space_id: bytes, path: TreePath) -> tuple[Item, TreePath]:
        """The last item on the path that the run has, and the names that are left."""

        def look(db: Connection) -> tuple[Item, TreePath]:
            tree = Tree(db, self._backup.ring, whole_space(space_id))
            return tree.descend(tree.get(()), path)

        return self.catalogue.read_now(look)

    def children(self, space_id: bytes, folder: Item) -> list[Item]:
        """Sorted by name."""
        ring = self._backup.ring

        def look(db: Connection) -> list[Item]:
            return Tree(db, ring, whole_space(space_id)).children(folder)

        return sorted(self.catalogue.read_now(look), key=lambda item: item.name)

    def properties(self, item: Item) -> dict[str, str]:
        ring = self._backup.ring
        return self.catalogue.read_now(lambda db: properties.of_item(db, ring, item.id))

    def manifest(self, file: Item) -> Manifest:
        assert file.version is not None
        with verification.bad_sectors_as_damage(file.version.id):
            manifest = self._backup.manifest(file.version.id)
        if (manifest.contents.file_id, manifest.size) != (file.id, file.size):
            raise damaged(manifest.id, "its manifest and the catalogue disagree")
        return manifest

    def chunks(self, manifest: Manifest) -> Iterator[Chunk]:
        reader = BlobReader.of(self._backup.objects, self._cpu, manifest, "cpu")
        with verification.bad_sectors_as_damage(manifest.id):
            yield from reader.chunks(manifest.contents.blobs)


@contextlib.contextmanager
def opened(backup: Vault, head: Head, parent: Path) -> Iterator[RunContents]:
    """The run's catalogue lies in a folder under `parent` for as long as the block lasts.

    The caller holds the lease, so any other such folder is one that a kill has left.
    """
    for left in parent.glob(f"{_SCRATCH}*"):
        shutil.rmtree(left)
    with (
        tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=parent) as folder,
        contextlib.closing(Catalogue(Sqlite(Path(folder, "catalogue")))) as catalogue,
        verification.cpu_alone() as cpu,
    ):
        parts = (part for part in snapshots.parts(backup, head.name) if part.table != "audit")
        catalogue.write_now(lambda db: dump.load(db, backup.ring, head.revision, parts))
        yield RunContents(backup, catalogue, cpu)
