"""Writes every file out in the clear, from the store and the master key alone."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, select

from app.content.blob_reader import BlobReader, Chunk
from app.db.schema import nodes, spaces
from app.db.versions import Version
from app.fs.tree import Tree, whole_space
from app.maintenance import inventory, startup, verification
from app.maintenance.inventory import Place
from app.maintenance.progress import Progress
from app.maintenance.recovery import rebuild
from app.maintenance.recovery.output_folder import OutputFolder
from app.runtime.errors import DamagedError, StartError
from app.runtime.settings import Settings
from app.store import backends, places
from app.store.snapshots import Head
from app.vault import durable, master
from app.vault.keyring import KeyRing
from app.vault.manifest import BlobEntry
from app.vault.vault import MissingError, Vault
from offload import Scheduler
from offload.devices.contract import BATCH_FRAMES
from offload.format import FRAME_SIZE


@dataclass
class Summary:
    snapshot: Head | None
    damaged: int
    files: int = 0


def recover(settings: Settings, out: Path, progress: Progress) -> Summary:
    if places.holds_backup(settings.data):
        settings = settings.model_copy(update={"store_url": None})
    if settings.store_url is None and (settings.data / startup.MOVED["store_url"]).exists():
        raise StartError("The store has moved, and this copy is stale. Set STRONGROOM_STORE_URL.")
    objects, out = backends.objects(settings), places.local(out)
    places.require_mounted(out)
    if not settings.store_url and out.resolve().is_relative_to(settings.data.resolve()):
        raise StartError("The files come out in the clear, so choose a place outside the store.")
    vault = Vault(objects, master.unlock_newest(objects, settings).ring)
    progress.tell(f"Reading the store in {objects.where}.")
    durable.make_folder(out)
    with (
        rebuild.in_scratch(vault, out, progress, is_served=False) as scratch,
        verification.cpu_alone() as cpu,
    ):
        catalogue, summary = scratch.catalogue, Summary(scratch.snapshot, scratch.outcome.damaged)
        for note in scratch.replayed.notes:
            progress.found(note)
        output = OutputFolder(out, scratch.folder)
        for path in catalogue.read_now(partial(_folders, vault.ring)):
            output.make_folder(path)
        progress.begin("Writing files", inventory.count(catalogue))
        for version in inventory.each(catalogue):
            place = catalogue.read_now(partial(inventory.place_of, vault.ring, version.id))
            if place and (problem := _write(vault, cpu, output, version, place, progress)):
                progress.found(f"damaged: {place}: {problem}")
                summary.damaged += 1
            else:
                summary.files += 1
            progress.advance()
    os.sync()
    return summary


def _folders(ring: KeyRing, db: Connection) -> list[tuple[str, ...]]:
    """List every folder's path, so that the empty ones come back too."""
    found = []
    for space_id in db.scalars(select(spaces.c.id)).all():
        tree, top = Tree(db, ring, whole_space(space_id)), inventory.owner_of(db, ring, space_id)
        folders = select(nodes.c.id).where(
            nodes.c.space_id == space_id, nodes.c.version_id.is_(None)
        )
        found += [(*top, *path) for id_ in db.scalars(folders).all() if (path := tree.path_of(id_))]
    return found


def _write(
    vault: Vault,
    cpu: Scheduler,
    output: OutputFolder,
    version: Version,
    place: Place,
    progress: Progress,
) -> str | None:
    """Write one version out, and return what was wrong, if anything."""
    problems: list[DamagedError] = []
    try:
        with verification.bad_sectors_as_damage(version.id):
            manifest = vault.manifest(version.id)
    except DamagedError as error:
        return error.detail
    reader = BlobReader.of(vault.objects, cpu, manifest, "cpu")
    blobs = manifest.contents.blobs
    output.write(
        (c for blob in blobs for c in _salvage(reader, blob, problems)), version.shown_time
    )

    name, ids = place.path[-1], (version.file_id.hex(), version.id.hex())
    choices: list[tuple[str, ...]]
    if problems:
        choices = [("damaged", *ids, f"{name}.partial"), ("damaged", *ids, "partial")]
    elif not place.is_current:
        choices = [("old-versions", *ids, name), ("old-versions", *ids, "file")]
    else:
        top = () if place.trashed_as is None else ("trash", place.trashed_as.hex())
        usual = (*top, place.kind, place.owner, *place.path)
        choices = [usual, ("clashes", *ids, name), ("clashes", *ids, "file")]
    if (path := output.name(choices)) is None:
        return f"Other files stand in all its places, such as {'/'.join(choices[-1])}."
    if problems:
        return f"{problems[0].detail} The rest is in {'/'.join(path)}, with zeros for the gaps."
    if path[0] == "clashes":
        progress.found(f"clash: {place}: written to {'/'.join(path)}")
    return None


def _salvage(reader: BlobReader, blob: BlobEntry, problems: list[DamagedError]) -> Iterator[Chunk]:
    """All of the blob's bytes, with zeros for each frame that is damaged."""
    done, most = 0, BATCH_FRAMES
    while True:
        try:
            with verification.bad_sectors_as_damage(reader.manifest_id):
                for step in reader.steps(blob, done, blob.length, lambda most=most: most):  # type: ignore[misc]
                    done += sum(map(len, step))
                    yield from step
            return
        except DamagedError as error:
            problems[:] = problems or [error]
            reader = replace(reader, known_header=True)
            if isinstance(error, MissingError):
                gap = blob.length - done
            else:  # The damaged frame shows only when frames are read singly.
                gap, most = (min(FRAME_SIZE, blob.length - done) if most == 1 else 0), 1
            for start in range(0, gap, FRAME_SIZE):
                yield bytes(min(FRAME_SIZE, gap - start))
            if (done := done + gap) >= blob.length:
                return
