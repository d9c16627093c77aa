"""Fills a store with many real, readable files, far faster than uploads would.

It skips the syncs, and files of one size share a key and a sealed blob. A server may be running.
"""

import gc
import random
import zlib
from collections.abc import Iterable
from functools import partial
from typing import Any

from sqlalchemy import Connection, insert, select

from app.content.checksums import Checksums
from app.db import names, placement, spaces, totals
from app.db.schema import accounts, nodes, versions
from app.db.totals import Difference
from app.fs import paths
from app.fs.edit import Edit
from app.fs.tree import whole_space
from app.runtime.clock import SECOND, as_datetime, now
from app.runtime.ids import new_id
from app.store.store import Store
from app.vault.manifest import BlobEntry, Contents, Manifest
from offload import new_key
from offload.sealing import Sealer
from offload.suites import SUITES

_SUITE = SUITES["aes-256-gcm"]
_SIZES = 200
_FILES_A_COMMIT = 20_000


def content(path: str) -> bytes:
    """What the file that `fill` made at this path holds: 1 to 200 bytes."""
    return _content(zlib.crc32(path.encode()) % _SIZES + 1)


def fill(site: Any, client: Any, folder: str, count: int, *, subfolders: int = 0) -> list[str]:
    """Add files to a folder in the client's home, or spread them over subfolders of it.

    Gives their paths: `folder/file-000000.txt`, or `folder/folder-0000/file-000000.txt`, and so on.
    """
    made = numbered(folder, count, subfolders)
    with site.open_store() as store:
        add(store, client.name, made)
    return made


def numbered(folder: str, count: int, subfolders: int = 0) -> list[str]:
    top = f"{folder}/" if folder else ""
    if subfolders:
        return [f"{top}folder-{n % subfolders:04}/file-{n:06}.txt" for n in range(count)]
    return [f"{top}file-{n:06}.txt" for n in range(count)]


def add(store: Store, account: str, new_paths: Iterable[str]) -> None:
    """Add a file at each path of the account's home, in a shuffled order, as uploads would come."""
    owner = select(accounts.c.id, accounts.c.home_id).where(accounts.c.name == account)
    filler = _Filler(store, *store.catalogue.read_now(lambda db: db.execute(owner).one()))
    waiting = list(new_paths)
    random.Random(0).shuffle(waiting)
    gc.disable()  # It would keep looking through the rows that wait for their commit.
    try:
        for start in range(0, len(waiting), _FILES_A_COMMIT):
            filler.add(waiting[start : start + _FILES_A_COMMIT])
    finally:
        gc.enable()


def _content(size: int) -> bytes:
    return (f"{size} ".encode() * size)[:size]


class _Filler:
    def __init__(self, store: Store, author_id: bytes, space_id: bytes) -> None:
        self._store = store
        self._ring = store.vault.ring
        self._author_id = author_id
        self._space_id = space_id
        self._folders: dict[str, bytes] = {}
        self._blobs: dict[bytes, tuple[bytes, BlobEntry, bytes]] = {}
        self._shards: dict[str, str] = {}

    def add(self, new_paths: list[str]) -> None:
        folders = {path.rpartition("/")[0] for path in new_paths}
        missing = folders - self._folders.keys()
        self._folders |= self._store.catalogue.write_now(partial(self._make_folders, missing))
        node_rows, version_rows = zip(*map(self._write, new_paths), strict=True)

        def record(db: Connection) -> None:
            if db.dialect.name == "sqlite":  # In KiB: the indexes stay in memory.
                db.exec_driver_sql("PRAGMA cache_size = -100000")
            db.execute(insert(nodes), node_rows)
            db.execute(insert(versions), version_rows)
            size, clock = sum(row["size"] for row in version_rows), now()
            spaces.add(db, self._space_id, size, len(version_rows), clock=clock)
            for node, version in zip(node_rows, version_rows, strict=True):
                totals.note(db, node["parent_id"], Difference(version["size"], 1, clock))

        self._store.catalogue.write_now(record)

    def _make_folders(self, folders: set[str], db: Connection) -> dict[str, bytes]:
        edit = Edit(db, self._ring, whole_space(self._space_id))
        made = {each: edit.make_folders(edit.root, paths.parse(each)).id for each in folders}
        edit.finish()
        return made

    def _write(self, path: str) -> tuple[dict[str, Any], dict[str, Any]]:
        folder, _, name = path.rpartition("/")
        file_id, version_id = new_id(), new_id()
        moment = now() - zlib.crc32(name.encode()) % 10_000_000 * SECOND
        key, blob, tail = self._blob(content(path))
        contents = Contents(
            file_id=file_id,
            space_id=self._space_id,
            path=path,
            created_at=as_datetime(moment),
            file_key=key,
            blobs=(blob,),
        )
        self._put(Manifest(version_id, contents, tail))
        name_hash = self._ring.index(self._folders[folder], name)
        node = {
            "id": file_id,
            "space_id": self._space_id,
            "parent_id": self._folders[folder],
            "name_hash": name_hash,
            "place_mac": placement.mac_of(self._ring, file_id, self._folders[folder], name_hash),
            "sealed_name": names.seal(self._ring, "name", file_id, name),
            "version_id": version_id,
            "revision": 0,
            "modified_at": moment,
        }
        version = {
            "id": version_id,
            "node_id": file_id,
            "author_id": self._author_id,
            "size": blob.length,
            "cipher": _SUITE.name,
            "devices": {"cpu": blob.length, "gpu": 0, "fpga": 0},
            "created_at": moment,
            "sealed_checksums": Checksums(blob.crc32, {}).seal(self._ring, file_id, version_id),
        }
        return node, version

    def _blob(self, data: bytes) -> tuple[bytes, BlobEntry, bytes]:
        if data not in self._blobs:
            key, tail = new_key(), bytearray()
            sealer = Sealer(key, _SUITE, tail.extend, self._store.scheduler, checksum=True)
            sealer.write([data], last=True)
            blob = BlobEntry(
                id=new_id(),
                header=sealer.header,
                length=len(data),
                crc32=sealer.crc,
                embedded=(0, len(tail)),
            )
            self._blobs[data] = key, blob, bytes(tail)
        return self._blobs[data]

    def _put(self, manifest: Manifest) -> None:
        if self._store.settings.store_url:
            self._store.vault.put_manifest(manifest)
            return
        name = manifest.id.hex()
        if (shard := name[:2]) not in self._shards:
            folder = self._store.settings.data / "store" / "manifests" / shard
            folder.mkdir(0o700, parents=True, exist_ok=True)
            self._shards[shard] = str(folder)
        with open(f"{self._shards[shard]}/{name}", "xb", buffering=0) as file:  # noqa: PTH123
            file.write(self._ring.envelopes.seal("manifest", manifest.id, manifest.encode()))
