"""The frozen store's catalogue is upgraded whole, on either database, even if that is killed."""

import itertools
import shutil
import signal
import zlib
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from app.audit.table import audit
from app.db import dump
from app.db.catalogue import Catalogue
from app.db.sqlite import Sqlite
from app.runtime.settings import Settings
from app.store import backends
from tests import independent_records, parts
from tests.frozen import served
from tests.service.signing_in import sign_in, sql
from tests.site import Site
from tests.test_frozen_full_store import (
    EXPECTED,
    FILES,
    FIXTURE,
    LINKS,
    SPACES,
    TOKENS,
    keyed,
    thawed,
)

DATABASES = pytest.mark.parametrize("database", ["sqlite", "postgresql"])


def as_released(site, database):
    """The frozen rows, in the tables of their own revision."""
    thawed(site)
    if database == "postgresql":
        site.settings |= parts.postgres().settings()
        frozen = site.data / "catalogue.sqlite3"
        with (
            closing(Catalogue(Sqlite(frozen))) as old,
            closing(Catalogue(backends.database(Settings(**site._settings())))) as new,
        ):
            rows = old.read_now(lambda db: list(dump.parts(db)))
            new.write_now(lambda db: dump.fill(db, "0004", rows))
        for file in site.data.glob("catalogue.sqlite3*"):
            file.unlink()
    assert revision(site) == "0004"
    return site


def revision(site):
    return sql(site, "SELECT version_num FROM alembic_version")[0][0]


def check_access(site):
    password, totp = EXPECTED["password"], EXPECTED["totp"]
    with site.client(TOKENS["read-only"]) as reader, site.client() as browser:
        assert reader.get("account").json()["name"] == "ann"
        assert sign_in(browser, "ann", password).status_code == 201
        assert sign_in(browser, "bob", password).json()["code"] == "code_required"
        assert sign_in(browser, "bob", password, totp["recovery_code"]).status_code == 201
        download = browser.get(f"links/{LINKS['download']}/download", auth=("", LINKS["password"]))
        assert download.content == reader.fetch("notes.txt")
        assert browser.put(f"links/{LINKS['drop']}/files/new", content=b"x").status_code == 201
    site.succeed("scrub")


def check_whole(site):
    with site.start().client(TOKENS["ann"]) as api:
        assert {name: served(api, space) for name, space in SPACES.items()} == FILES
        for item in api.get("folders").json()["items"]:
            if item["type"] == "file":
                assert item["crc32"] == f"{zlib.crc32(api.fetch(item['name'])):08x}"
            else:
                below = [path for path in FILES["home"] if path.startswith(f"{item['name']}/")]
                assert item["size"] == sum(len(api.fetch(path)) for path in below)
    check_access(site)


@DATABASES
def test_the_store_opens_with_all_its_access(site, database):
    check_whole(as_released(site, database))


@DATABASES
def test_the_upgrade_leaves_every_index_and_constraint(site, database):
    with as_released(site, database).open_store() as store:
        differences = store.catalogue.read_now(
            lambda db: compare_metadata(MigrationContext.configure(db), audit.metadata)
        )
    assert (differences, revision(site)) == ([], "0009")


@DATABASES
def test_the_backup_restores_with_all_its_access(site, database):
    site.settings |= parts.postgres().settings() if database == "postgresql" else {}
    keyed(site).succeed("restore", shutil.copytree(FIXTURE / "backup", site.folder / "backup"))
    check_access(site.start())


@DATABASES
def test_a_kill_inside_the_migration_changes_nothing(site, database):
    as_released(site, database)
    usual = site.launcher
    kill = "placement.set_all_macs = lambda *_: os.kill(os.getpid(), 9)"
    program = f"import os; from app.db import placement; {kill}"
    site.launcher = [usual[0], "-c", f"{program}; from app.cli.main import main; main()"]
    assert (site.run("user", "list").returncode, revision(site)) == (-signal.SIGKILL, "0004")
    site.launcher = usual
    check_whole(site)


def test_a_kill_at_each_write_of_the_upgrade_can_be_run_again(tmp_path):
    for step in itertools.count():
        with Site(tmp_path / str(step)) as site, (tmp_path / "log").open("w+") as log:
            process = thawed(site).spawn(["user", "list"], log, log, log, die_at=step)
            if process.wait(60) == 0:
                break
            assert "0 damaged" in site.succeed("scrub").stderr
            with site.open_store() as store:
                assert store.vault.ring.requires_seals
            assert len({ring.read_bytes() for ring in site.objects("rings")}) == 1
    assert step > 3


def test_an_intruder_cannot_have_a_catalogue_sealed_by_making_it_look_old(site):
    thawed(site).succeed("user", "list")
    for file in site.data.glob("catalogue.sqlite3*"):
        file.unlink()
    shutil.copy(FIXTURE / "data" / "catalogue.sqlite3", site.data)
    refused = site.run("serve", "--port", "0")
    assert (refused.returncode, "has no seals" in refused.stderr) == (1, True)
    site.succeed("rebuild", "--keep")
    check_whole(site)


def test_the_specification_checks_the_seals_and_reads_the_revocations(site):
    thawed(site).succeed("user", "revoke", "bob")
    store = independent_records.Store(site.data, site.key)
    assert store.count_sealed_rows() == {
        table: sql(site, f"SELECT count(*) FROM {table}")[0][0]
        for table in independent_records.SEALED_COLUMNS
    }
    named = sql(site, "SELECT count(*) FROM nodes WHERE parent_id IS NOT NULL")[0][0]
    assert store.count_placed_nodes() == named > 0
    [(bob,)] = sql(site, "SELECT id FROM accounts WHERE name = 'bob'")
    assert [(each["change"], each["account_id"]) for each in store.revocations()] == [
        ("end credentials", bob.hex())
    ]
