"""The first start, and every start that must be refused."""

import base64
import shutil
import sqlite3
import stat
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from app.audit.table import audit
from app.runtime.errors import StartError
from app.vault import key_file
from tests.site import Site, flip_byte
from tests.support import F, native_extension, noise

pytestmark = pytest.mark.sqlite

KEY = noise(32)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("filled")) as site, site.start().new_client() as api:
        api.store("f", noise(2 * F), cipher="3des")
    return site, api.token


@pytest.fixture
def copy(site, filled):
    shutil.copytree(filled[0].data, site.data)
    shutil.copytree(filled[0].key.parent, site.key.parent)
    return site


def snapshot(site):
    folders = (site.data, site.key.parent)
    return {p: p.read_bytes() for each in folders for p in each.rglob("*") if p.is_file()}


def sql(site, statement):
    with closing(sqlite3.connect(site.data / "catalogue.sqlite3")) as db, db:
        db.execute(statement)


def ring(site):
    """Its spare copy goes, or that would stand in for it."""
    (site.data / "store" / "rings" / "00000001.spare").unlink(missing_ok=True)
    return site.data / "store" / "rings" / "00000001"


def newer_ring(site):
    ring(site).write_bytes(ring(site).read_bytes().replace(b'"format": 1', b'"format": 2'))


def test_the_first_start_makes_a_private_key_and_says_so(site):
    output = site.start().output()
    assert stat.S_IMODE(site.key.stat().st_mode) == 0o600
    assert stat.S_IMODE(site.data.stat().st_mode) == 0o700
    assert str(site.key) in output
    assert "lose every file" in output
    assert site.setup_link().startswith(site.url)
    assert site.key.read_text().strip() not in output
    assert "plain HTTP" not in output


REFUSALS = {
    "wrong key": (lambda site: site.key.write_text(KEY.hex()), "wrong key"),
    "missing key": (lambda site: site.key.unlink(), "is missing"),
    "empty key": (lambda site: site.key.write_text(""), "not a key file"),
    "missing catalogue": (lambda site: (site.data / "catalogue.sqlite3").unlink(), "catalogue"),
    "emptied catalogue": (lambda site: sql(site, "DROP TABLE stores"), "missing or empty"),
    "garbled catalogue": (lambda site: flip_byte(site.data / "catalogue.sqlite3", 1), "damaged"),
    "foreign catalogue": (lambda site: sql(site, "UPDATE stores SET id = x'00'"), "another store"),
    "newer catalogue": (
        lambda site: sql(site, "UPDATE alembic_version SET version_num = '9999'"),
        "newer release",
    ),
    "missing store": (lambda site: shutil.rmtree(site.data / "store"), "key ring is missing"),
    "missing ring": (lambda site: ring(site).unlink(), "key ring is missing"),
    "garbled ring": (lambda site: flip_byte(ring(site), 0), "damaged"),
    "newer ring": (newer_ring, "newer release"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refused_start_says_why_and_changes_nothing(copy, case):
    damage, message = REFUSALS[case]
    damage(copy)
    before = snapshot(copy)
    result = copy.run("serve", "--port", "0")
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert snapshot(copy) == before


def test_the_right_key_still_works_after_a_wrong_one(copy, filled):
    wrong = copy.folder / "wrong.key"
    wrong.write_text(KEY.hex())
    for command in (["serve"], ["token", "create", "x"]):
        assert "wrong key" in copy.run(*command, "--master-key-file", wrong).stderr
    with copy.start(allow_legacy_ciphers=False).client(filled[1]) as api:
        assert api.fetch("f") == noise(2 * F)


def test_the_key_may_not_lie_in_the_data_folder(site):
    result = site.run("serve", "--port", "0", "--master-key-file", site.data / "k" / "master.key")
    assert "outside the data folder" in result.stderr
    assert not site.data.exists()


def test_a_first_start_that_was_cut_short_is_finished(site):
    site.start().stop()
    (site.data / "catalogue.sqlite3").write_bytes(b"")
    with site.start().new_client() as api:
        assert api.put_file("f").status_code == 201


def test_the_migrations_build_the_schema_that_the_code_uses(copy):
    with copy.open_store() as store:
        differences = store.catalogue.read_now(
            lambda db: compare_metadata(MigrationContext.configure(db), audit.metadata)
        )
    assert differences == []


@pytest.mark.parametrize(
    "text",
    [
        KEY.hex(),
        f"{KEY.hex().upper()}\r\n\r\n",
        f"\ufeff {KEY.hex(' ', 4)}\n",
        f"{base64.b64encode(KEY).decode()}\n",
    ],
)
def test_a_key_file_may_be_saved_in_many_ways(tmp_path, text):
    (tmp_path / "key").write_bytes(text.encode())
    assert key_file.read(tmp_path / "key") == KEY


@pytest.mark.parametrize("data", [KEY, KEY.hex()[1:].encode(), KEY.hex().encode("utf-16"), b"pw"])
def test_what_is_no_key_is_never_used_as_one(tmp_path, data):
    (tmp_path / "key").write_bytes(data)
    with pytest.raises(StartError, match="64 hex digits"):
        key_file.read(tmp_path / "key")


def test_the_devices_are_listed(shared_site):
    native_extension()
    with shared_site.new_client(admin=True) as admin:
        admin.store("f", b"123")
        cpu = next(each for each in admin.get("devices").json() if each["name"] == "cpu")
    assert (cpu["kind"], cpu["state"], len(cpu["suites"])) == ("cpu", "ready", 8)
    assert cpu["bytes_done"] >= 3
    assert "slow" not in shared_site.output()


def test_without_the_extension_it_works_and_says_why_it_is_slow(copy, filled):
    script = "import sys; sys.modules['offload._native'] = None; import app.cli.main as m; m.main()"
    copy.launcher = [sys.executable, "-c", script]
    with copy.start().client(filled[1]) as api:
        assert api.fetch("f") == noise(2 * F)
        assert api.store("g", noise(3 * F), cipher="seal")["devices"]["cpu"] == 3 * F
        assert api.fetch("g") == noise(3 * F)
        devices = {each["name"]: each for each in api.get("devices").json()}
    assert (devices["cpu"]["state"], devices["reference"]["state"]) == ("absent", "ready")
    for told in (copy.output(), devices["cpu"]["detail"]):
        assert "native extension did not load" in told
        assert "Rust" in told
    assert "slow" in copy.output()
