"""How long the first start takes to upgrade a released catalogue of a million files."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, MetaData, insert, select, update

from app.db import dump, names, totals
from app.db.catalogue import Catalogue
from app.db.sqlite import Sqlite
from app.runtime.clock import now
from app.runtime.ids import new_id
from app.runtime.settings import Settings
from app.store import backends
from app.vault import master
from app.vault.keyring import KeyRing
from bench.report import Row, within

_FROZEN = Path(__file__).parent.parent / "tests" / "fixtures" / "format-1-full"
_REVISION = "0004"
_FOLDERS, _A_FOLDER, _FOLDERS_A_COMMIT = 10_000, 100, 500
_SIZE = 4096
_MOST_SECONDS = 120


def run(disk: Path, database_url: str | None) -> Iterator[Row]:
    yield _measure(disk, "SQLite", None)
    if database_url:
        yield _measure(disk, "PostgreSQL", database_url)


def _measure(disk: Path, kind: str, url: str | None) -> Row:
    """The new rows have no objects, since an upgrade reads none."""
    with tempfile.TemporaryDirectory(dir=disk) as scratch:
        data = shutil.copytree(_FROZEN / "data", Path(scratch, "data"))
        key = Path(shutil.copy(_FROZEN / "master.key", scratch))
        settings = Settings.model_validate(
            {"data": data, "master_key_file": key, "database_url": url}
        )
        ring = master.unlock_newest(backends.objects(settings), settings).ring
        with closing(Catalogue(backends.database(settings))) as catalogue:
            if url:
                with closing(Catalogue(Sqlite(data / backends.CATALOGUE))) as frozen:
                    rows = frozen.read_now(lambda db: list(dump.parts(db)))
                catalogue.write_now(lambda db: dump.fill(db, _REVISION, rows))
                (data / backends.CATALOGUE).unlink()
            for first in range(0, _FOLDERS, _FOLDERS_A_COMMIT):
                catalogue.write_now(partial(_add_folders, ring, first))

        environment = settings.as_environment() | ({"STRONGROOM_DATABASE_URL": url} if url else {})
        began = time.perf_counter()
        command = [sys.executable, "-m", "app", "user", "list"]
        subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - began

        with closing(Catalogue(backends.database(settings))) as catalogue:
            if catalogue.read_now(totals.miscounted):
                raise RuntimeError("The upgrade left wrong totals.")
    work = f"Upgrade a catalogue of {_FOLDERS * _A_FOLDER:,} files, {kind}"
    return within(work, seconds, _MOST_SECONDS, "s")


def _add_folders(ring: KeyRing, first: int, db: Connection) -> None:
    released = MetaData()
    released.reflect(db)
    accounts, nodes, spaces, versions = (
        released.tables[name] for name in ("accounts", "nodes", "spaces", "versions")
    )
    owner, home = db.execute(select(accounts.c.id, accounts.c.home_id).order_by("name")).all()[0]
    moment = now()

    def node(parent_id: bytes, name: str, version_id: bytes | None) -> dict[str, Any]:
        return {
            "id": (node_id := new_id()),
            "space_id": home,
            "parent_id": parent_id,
            "name_hash": ring.index(parent_id, name),
            "sealed_name": names.seal(ring, "name", node_id, name),
            "version_id": version_id,
            "revision": 0,
            "modified_at": moment,
        }

    folders = [node(home, f"folder-{n}", None) for n in range(first, first + _FOLDERS_A_COMMIT)]
    files = [node(each["id"], f"file-{n}", new_id()) for each in folders for n in range(_A_FOLDER)]
    common = {"author_id": owner, "size": _SIZE, "cipher": "aes-256-gcm", "created_at": moment}
    common["devices"] = {"cpu": _SIZE, "gpu": 0, "fpga": 0}
    db.execute(insert(nodes), folders + files)
    rows = [{"id": file["version_id"], "node_id": file["id"], **common} for file in files]
    db.execute(insert(versions), rows)
    used = spaces.c.used + _SIZE * len(files)
    db.execute(update(spaces).where(spaces.c.id == home).values(used=used))
