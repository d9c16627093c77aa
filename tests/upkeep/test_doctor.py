"""`strongroom doctor` on installations that are well, and on broken ones."""

import json
import os
import shutil
from email.utils import formatdate

import pytest
from minio.versioningconfig import VersioningConfig

from app.doctor import checks, clock
from app.runtime.clock import SECOND, now
from app.runtime.settings import Settings
from app.vault import rings
from app.vault.folder import FolderStore
from tests import parts
from tests.authority import PEM, Authority, key_text
from tests.service.signing_in import sql
from tests.site import PASSWORD, Site, flip_byte
from tests.support import noise
from tests.upkeep.s3_front import S3Front, s3_error
from tests.upkeep.support import files_in
from tests.upkeep.test_vault import limited_token

pytestmark = pytest.mark.once

CATALOGUE = ("catalogue.sqlite3", "catalogue.sqlite3-wal")


def examine(site, **settings):
    given = {"data": site.data, "master_key_file": site.key} | site.settings | settings
    return {finding.check: finding for finding in checks.run(Settings(**given))}


def told(finding, level="bad"):
    assert (finding.level, bool(finding.advice)) == (level, True), finding
    return f"{finding.summary} {finding.advice}"


def make_store(site):
    site.succeed("user", "add", "ann", "--password-stdin", stdin=PASSWORD)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("patient")) as site:
        site.stored = site.start().new_client().store("f", b"kept")
    return site


@pytest.fixture
def copy(site, original):
    """A stopped installation with one file."""
    shutil.copytree(original.data, site.data)
    shutil.copytree(original.key.parent, site.key.parent)
    site.stored = original.stored
    return site


def test_it_changes_nothing_and_its_exit_code_tells(copy):
    before = files_in(copy.folder)
    report = json.loads(copy.succeed("doctor", "--json").stdout)
    levels = {each["check"]: each["level"] for each in report["checks"]}
    assert (report["ok"], levels["catalogue integrity"], levels["key"]) == (True, "good", "good")
    assert {levels[name] for name in ("backup", "scrub", "key export")} == {"warning"}
    strict = copy.run("doctor", "--strict")
    assert (strict.returncode, "To mend: " in strict.stdout) == (1, True)
    assert files_in(copy.folder) == before

    copy.start().new_client().store("g")
    copy.succeed("doctor")
    copy.stop(kill=True)
    crashed = {name: (copy.data / name).read_bytes() for name in CATALOGUE}
    assert examine(copy)["catalogue integrity"].level == "good"
    assert {name: (copy.data / name).read_bytes() for name in CATALOGUE} == crashed


def test_a_wrong_setting_stops_only_what_depends_on_it(copy):
    def levels(**settings):
        result = copy.run("doctor", "--json", **settings)
        assert result.returncode == 1
        return [(each["check"], each["level"]) for each in json.loads(result.stdout)["checks"]]

    found = levels(trash_day=3, workers="many", public_url="example.org")
    assert (found.count(("settings", "bad")), ("key", "good") in found) == (3, True)
    assert ("settings", "bad") in levels(metrics_token_file=copy.folder / "absent")
    assert {("settings", "bad"), ("store", "skipped")} <= set(levels(store_url="bucket"))
    (file := copy.folder / "settings.env").write_text("STRONGROOM_PORT: 1")
    assert {("settings", "bad"), ("store", "skipped")} <= set(levels(settings_file=file))


def test_where_there_is_no_store_none_is_made(site):
    found = examine(site)
    assert "no folder" in told(found["data folder"])
    assert "no store" in told(found["store"])
    assert [path.name for path in site.folder.iterdir()] == ["temp"]


def test_faults_of_the_store(copy, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", lambda _: os.close(-1))
        assert "writable" in told(examine(copy)["store writes"])
    with monkeypatch.context() as patched:
        real = FolderStore.put
        patched.setattr(FolderStore, "put", lambda self, key, _: real(self, key, b"other"))
        assert "did not come back" in told(examine(copy)["store writes"])
    with monkeypatch.context() as patched:
        usage = shutil.disk_usage(copy.data)._replace(free=0)
        patched.setattr(shutil, "disk_usage", lambda _: usage)
        assert "more room" in told(examine(copy)["data disk"])
    copy.manifest_of(copy.stored).unlink()
    assert "lacks 1 of the newest 1" in told(examine(copy)["catalogue and store"])
    assert list(copy.object_store.keys("tmp")) == []


@pytest.mark.skipif(bool(os.geteuid()), reason="Only root can give a file away.")
def test_files_of_another_user(copy):
    os.chown(copy.data / "store" / "manifests", 12345, -1)
    assert "chown -R" in told(examine(copy)["data folder"])
    os.chown(copy.data / "catalogue.sqlite3", 12345, -1)
    found = examine(copy)
    assert "sudo -u" in told(found["data folder"])
    assert [found[name].level for name in ("store writes", "key")] == ["skipped", "good"]


def test_faults_of_the_key(copy):
    copy.key.chmod(0o644)
    flip_byte(copy.data / "store" / "rings" / "00000001.spare", -1)
    found = examine(copy, master_key_file=shutil.copy(copy.key, copy.data / "key"))
    assert "chmod 600" in told(found["key file mode"], "warning")
    assert "Move it out" in told(found["key file place"])
    assert "two copies" in told(found["key"], "warning")
    rings.add(copy.object_store, rings.newest(copy.object_store))
    assert "rotation has not finished" in told(examine(copy)["key"], "warning")
    copy.key.write_text(noise(32).hex())
    found = examine(copy)
    assert ("wrong key" in told(found["key"]), found["catalogue"].level) == (True, "good")


def test_faults_of_vault(site):
    site.settings |= (settings := parts.vault().settings())
    make_store(site)
    assert examine(site)["key in Vault"].level == "good"
    ending = limited_token(settings, ttl="1h", renewable=False)
    assert "renewed" in told(examine(site, vault_token=ending)["key in Vault"], "warning")
    parts.vault().post(f"transit/keys/{settings['vault_key'].rpartition('/')[2]}/rotate")
    assert "rewraps" in told(examine(site)["key in Vault"], "warning")
    assert "expired" in told(examine(site, vault_token="wrong")["key"])


def test_faults_of_the_catalogue(copy):
    [(revision,)] = sql(copy, "SELECT version_num FROM alembic_version")
    sql(copy, "UPDATE alembic_version SET version_num = '0008'")
    assert "older release" in told(examine(copy)["catalogue revision"], "warning")
    sql(copy, "UPDATE alembic_version SET version_num = '9999'")
    assert "Upgrade" in told(examine(copy)["catalogue revision"])
    sql(copy, "UPDATE alembic_version SET version_num = ?", revision)

    sql(copy, "UPDATE changes SET made_at = made_at + ?", 3600 * SECOND)
    assert "from the future" in told(examine(copy)["clock and records"], "warning")
    sql(copy, "UPDATE nodes SET sealed_name = x'00'")
    assert "rebuild" in told(examine(copy)["catalogue integrity"])
    copy.object_store.put(f"revocations/{1:012}-{'0' * 32}", b"")
    assert "rebuild --keep" in told(examine(copy)["catalogue and store"])
    sql(copy, "UPDATE stores SET id = x'00'")
    assert "another store" in told(examine(copy)["catalogue and store"])

    file = copy.data / "catalogue.sqlite3"
    file.write_bytes(noise(8192))
    found = examine(copy)
    assert ("rebuild" in told(found["catalogue"]), found["key"].level) == (True, "good")
    file.unlink()
    assert ("missing" in told(examine(copy)["catalogue"]), file.exists()) == (True, False)


def test_faults_of_postgresql_and_a_bucket(site, monkeypatch):
    bucket = parts.s3().new_bucket()
    with S3Front(bucket=bucket) as front:
        site.settings |= parts.postgres().settings() | front.settings
        make_store(site)
        found = examine(site)
        names = ("store versioning", "store writes", "clock and database", "clock and bucket")
        assert {found[name].level for name in (*names, "catalogue connections")} == {"good"}

        def answer(request):
            if request.method == "HEAD" and request.path == "/":
                return 403, {"Date": formatdate(now() / SECOND + 3600, usegmt=True)}, b""
            is_denied = "versionId" in request.path
            return s3_error(403, "AccessDenied") if is_denied else front.forward(request)

        front.answer = answer
        parts.s3().admin.set_bucket_versioning(bucket, VersioningConfig("Enabled"))
        monkeypatch.setattr(clock, "now", lambda: now() + 200 * SECOND)
        found = examine(site, workers=50)
    assert "s3:DeleteObjectVersion" in told(found["store versioning"])
    assert "max_connections" in told(found["catalogue connections"])
    assert "ahead of PostgreSQL's" in told(found["clock and database"], "warning")
    assert "behind the S3 service's" in told(found["clock and bucket"])


def test_a_clock_without_ntp(site, monkeypatch):
    (program := site.folder / "timedatectl").write_text("#!/bin/sh\necho no\n")
    program.chmod(0o700)
    monkeypatch.setenv("PATH", str(site.folder))
    assert "set-ntp true" in told(examine(site)["clock and NTP"], "warning")


def test_faults_of_the_certificate(site):
    authority = Authority(site.folder / "tls")
    site.settings |= {"tls_cert": authority.cert, "tls_key": authority.key}
    found = examine(site, public_url="https://LOCALHOST:1")
    assert (found["certificate"].level, found["certificate names"].level) == ("good", "good")
    found = examine(site, public_url="https://127.0.0.2:1")
    assert "not for 127.0.0.2" in told(found["certificate names"], "warning")
    for days, level, word in ((3, "warning", "expires"), (-1, "bad", "expired")):
        certificate, key = authority.issue(days)
        authority.cert.write_bytes(certificate.public_bytes(PEM))
        assert "not the key" in told(examine(site)["certificate"])
        authority.key.write_bytes(key_text(key))
        assert word in told(examine(site)["certificate"], level)
