"""What the admin page, `/metrics` and the alert rules say of backups, scrubs, the key and disks."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from app.maintenance.key_export import ExportCheck, KeyState
from app.maintenance.outcomes import Outcomes
from app.monitoring import status, verdicts
from app.monitoring.figures import Disk, Figures, Unknown
from app.runtime.clock import SECOND, now
from app.runtime.settings import Settings
from tests import parts
from tests.service.test_monitoring import scrape
from tests.site import PASSWORD, flip_byte
from tests.support import F, long, noise, program
from tests.upkeep.support import begin_upload, lose_catalogue

RULES = Path(__file__).parents[2] / "deploy" / "prometheus"


def test_the_figures_follow_what_the_operator_does(site):
    site.settings |= {"backup_to": str(site.folder / "backup"), "backup_hours": 0}
    with site.start().new_client(admin=True) as admin:

        def levels():
            items = admin.get("status").raise_for_status().json()["items"]
            return [item["level"] for item in items[:3]]

        def figures(*names):
            return list(map(scrape(site, admin.token), names))

        admin.store("f", b"an old version")
        stored = admin.store("f", noise(2 * F))
        begin_upload(admin, "unfinished", 999)
        times = ("backup_success_timestamp_seconds", "scrub_success_timestamp_seconds")
        assert figures("stored_bytes", "master_key_exported", *times) == [2 * F + 14, 0, 0, 0]
        assert levels() == ["warning"] * 3

        began = now() / SECOND
        for command in (["backup"], ["scrub"], ["key", "export"]):
            site.succeed(*command)
        good = figures(*times)
        assert began < good[0] < good[1] < now() / SECOND
        assert (levels(), figures("master_key_exported")) == (["good"] * 3, [1])
        shown = scrape(site, admin.token)
        for place in ("data", "backup"):
            size = shown("disk_size_bytes", place=place)
            assert 0 < shown("disk_free_bytes", place=place) < size
            assert size == shutil.disk_usage(site.folder).total

        assert site.run("backup", site.folder / "no/such/folder").returncode == 1
        assert figures("backup_failed") == [0], "another place is not the server's concern"
        flip_byte(site.blob_of(stored), 999)
        shutil.rmtree(site.folder / "backup")
        assert [site.run(command).returncode for command in ("backup", "scrub")] == [1, 1]
        site.succeed("key", "rotate", "--new-key-file", site.key.with_name("new"))
        assert figures(*times, "backup_failed", "master_key_exported") == [*good, 1, 0]
        assert levels() == ["warning", "bad", "warning"]

        rules = (RULES / "alerts.yml").read_text()
        served = {sample.name for family in shown.families for sample in family.samples}
        assert set(re.findall(r"strongroom_\w+", rules)) - served == set()


@pytest.mark.once
@pytest.mark.parametrize("source", ["file", long("passphrase"), long("vault")])
def test_an_export_counts_for_as_long_as_its_key_opens_the_store(site, source):
    if source != "file":
        site.settings |= parts.vault().settings() if source == "vault" else {}
        site.settings |= {"master_passphrase": PASSWORD} if source == "passphrase" else {}
    site.succeed("user", "add", "ann", "--password-stdin", stdin=PASSWORD)

    def state():
        with site.open_store() as store:
            return ExportCheck(store).state()

    assert state() == KeyState(source, None, was_changed=False)
    site.succeed("key", "export", site.folder / "export.key")
    site.succeed("key", "rotate", "--deep")
    assert state().exported_at is not None
    site.succeed("snapshot")
    site.succeed("key", "rotate", "--new-key-file", new := site.key.with_name("new"))
    site.key, site.settings = new, {}
    lose_catalogue(site)
    assert "is exported, but" in site.succeed("key", "export").stderr
    site.succeed("rebuild")  # Its snapshot knows only of the first export.
    assert state() == KeyState("file", None, was_changed=True)
    with site.open_store() as store:
        assert "changed since" in next(c.summary for c in status.checks(store) if c.name == "key")


@pytest.mark.once
def test_old_backups_and_full_disks_are_judged():
    def judged(hours, **disks):
        outcomes = Outcomes(now() - hours * 3600 * SECOND, None, now(), None, None)
        figures = Figures(outcomes, Unknown("away"), KeyState("file", now(), False), **disks)
        checks = verdicts.of(figures, Settings(backup_to="/backup"))
        return {check.name: check.level for check in checks if check.level != "good"}

    roomy = {"data_disk": Disk(11, 100, 1), "store_disk": Disk(11, 100, 1)}
    assert judged(35, **roomy, backup_disk=Disk(11, 100, 2)) == {"stored": "warning"}
    assert judged(0, **roomy, backup_disk=Disk(11, 100, 1))["backup disk"] == "warning"
    assert judged(37, data_disk=Disk(9, 100, 1), store_disk=Disk(2, 100, 2)) == {
        "backup": "bad",
        "data disk": "warning",
        "store disk": "bad",
        "stored": "warning",
    }


@pytest.mark.once
def test_promtool_accepts_the_rules_and_each_fires_in_their_tests():
    for words in (["check", "rules", "alerts.yml"], ["test", "rules", "alerts.test.yml"]):
        done = subprocess.run([program("promtool"), *words], cwd=RULES, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr
    alerts = set(re.findall(r"alert: (\w+)", (RULES / "alerts.yml").read_text()))
    assert alerts == set(re.findall(r'alertname="(\w+)"', (RULES / "alerts.test.yml").read_text()))
    page = (RULES.parents[1] / "docs/operating/monitoring.md").read_text()
    assert alerts == set(re.findall(r"`(Strongroom[A-Z]\w+)`", page))


@pytest.mark.once
def test_a_server_with_an_earlier_master_key_still_knows_of_the_export(site, filled):
    with site.open_store() as store:
        site.succeed("key", "rotate", "--new-key-file", new := site.key.with_name("new"))
        site.key = new
        site.succeed("key", "export")
        exported_at = ExportCheck(store).state().exported_at
        site.succeed("key", "rotate", "--deep")
        assert ExportCheck(store).state() == KeyState("file", exported_at, was_changed=False)
        site.succeed("key", "rotate", "--deep", "--in-place")
        assert ExportCheck(store).state() == KeyState("file", None, was_changed=True)


@pytest.mark.once
def test_a_time_in_the_future_does_not_pass_for_a_recent_one():
    ahead = now() + 400 * 86400 * SECOND
    outcomes = Outcomes(ahead, None, ahead, None, None)
    figures = Figures(outcomes, 0, KeyState("file", now(), False), Disk(11, 100, 1))
    backup, scrub, *_ = verdicts.of(figures, Settings())
    assert (backup.level, scrub.level, "future" in backup.summary) == ("warning", "warning", True)
