"""A store written in format 1, which every later release must open whole. Never change it."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from app.store import snapshots
from tests import independent_reader, parts
from tests.support import eventually

FIXTURE = Path(__file__).parent / "fixtures" / "format-1"
EXPECTED = json.loads((FIXTURE / "expected.json").read_text())


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def frozen(site):
    shutil.copytree(FIXTURE / "data", site.data)
    site.key.parent.mkdir(exist_ok=True)
    shutil.copy(FIXTURE / "master.key", site.key)
    return site


def test_the_service_opens_it(frozen):
    with frozen.start().client(EXPECTED["token"]) as api:
        assert api.post("session", json=EXPECTED["account"]).status_code == 201
        [trashed] = api.get("trash").json()["items"]
        api.post(f"trash/{trashed['id']}/restore").raise_for_status()
        for path, digests in (EXPECTED["files"] | EXPECTED["trash"]).items():
            folder, _, name = path.rpartition("/")
            assert name in api.names(folder)
            versions = [each["version"] for each in api.get(f"versions/{path}").json()["items"]]
            assert [sha256(api.fetch(path, version=each)) for each in versions] == digests
        assert api.put_file(path, b"and it takes new versions").status_code == 200


def test_a_limit_on_versions_keeps_the_newest_of_those_from_before_the_upgrade(frozen):
    with frozen.start().client(EXPECTED["token"]) as api:
        etags = [api.store("f", bytes([n]))["etag"] for n in range(6)]
        frozen.stop()
        with closing(sqlite3.connect(frozen.data / "catalogue.sqlite3")) as db, db:
            db.execute("UPDATE versions SET replaced_at = 1 WHERE replaced_at IS NOT NULL")
        frozen.start(max_old_versions=2)
        eventually(lambda: len(api.get("versions/f").json()["items"]) == 3)
        assert [each["etag"] for each in api.get("versions/f").json()["items"]] == etags[:2:-1]


def test_the_specification_opens_it(frozen):
    files = independent_reader.Store(frozen.data, frozen.key).files_of(EXPECTED["account"]["name"])
    assert {path: sha256(content) for path, content in files.items()} == {
        path: digests[0] for path, digests in EXPECTED["files"].items()
    }


def test_a_snapshot_is_taken_before_the_migration_and_is_enough_to_rebuild_from(frozen):
    frozen.succeed("user", "list")
    frozen.succeed("user", "list")
    with frozen.open_store() as store:
        [name] = snapshots.names(store.vault.objects)
        assert snapshots.check(store.vault, name).revision == "0001"
    frozen.settings |= parts.postgres().settings()
    frozen.succeed("rebuild")
    with frozen.start().client(EXPECTED["token"]) as api:
        for path, digests in EXPECTED["files"].items():
            assert sha256(api.fetch(path)) == digests[0]
