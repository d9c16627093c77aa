"""The backups that a server makes by itself."""

import contextlib
import shutil
import time
from datetime import datetime

import pytest

from app.maintenance.recovery import scheduled_backup
from app.runtime import time_of_day
from app.runtime.clock import as_moment
from app.runtime.errors import StartError
from app.runtime.settings import Settings
from tests import parts
from tests.site import Site, flip_byte, version_id
from tests.support import F, eventually, noise
from tests.upkeep.conftest import FILES
from tests.upkeep.support import Quiet, elsewhere, files_in, files_of

pytestmark = pytest.mark.once


def runs(backup):
    return sorted(path.name for path in backup.glob("store/snapshots/*"))


def verdict(admin):
    items = admin.get("status").raise_for_status().json()["items"]
    return next(item for item in items if item["name"] == "backup")


@pytest.fixture
def in_berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("settings", "last", "present", "is_due"),
    [
        ({}, "2026-05-04T03:10+02", "2026-05-05T02:59+02", False),
        ({}, "2026-05-04T03:10+02", "2026-05-05T03:00+02", True),
        ({}, "2026-05-04T22:00+02", "2026-05-05T03:00+02", True),
        ({}, "2026-05-01T03:10+02", "2026-05-05T14:00+02", True),
        ({}, "2026-05-05T14:10+02", "2026-05-05T14:11+02", False),
        ({}, "2090-01-01T03:10+01", "2026-05-05T14:00+02", True),
        ({}, "2026-05-05T03:01+02", "2026-05-05T02:59+02", False),
        ({"backup_at": "2:30"}, "2026-03-28T02:31+01", "2026-03-29T03:00+02", True),
        ({"backup_at": "2:30"}, "2026-10-25T02:31+02", "2026-10-25T02:31+01", False),
        ({"backup_hours": 6}, "2026-05-05T03:10+02", "2026-05-05T09:00+02", True),
        ({"backup_hours": 168}, "2026-05-03T03:10+02", "2026-05-10T02:59+02", False),
        ({"backup_hours": 168}, "2026-05-09T03:10+02", "2026-05-10T03:00+02", True),
    ],
)
def test_a_backup_is_due_once_for_each_time_on_the_wall_clock(
    in_berlin, settings, last, present, is_due
):
    moments = (as_moment(datetime.fromisoformat(each)) for each in (last, present))
    assert scheduled_backup.is_due(Settings(**settings), *moments) == is_due


def test_a_time_of_day_is_read_as_people_type_it():
    typed = {"3": "03:00", " 3.30\r": "03:30", "23:59:00": "23:59", "12 AM": "00:00"}
    typed |= {"12pm": "12:00", "3:15 p.m.": "15:15"}
    assert {text: time_of_day.parse(text) for text in typed} == typed
    for wrong in ("24:00", "3:5", "13pm", "0 3 * * *", "nightly"):
        with pytest.raises(ValueError, match="like 03:00"):
            time_of_day.parse(wrong)


def test_replicas_make_one_run_in_a_bucket_with_keys_of_its_own(site):
    site.settings |= parts.postgres().settings() | parts.s3().settings()
    with site.start().new_client(admin=True) as admin, Site(site.folder / "second") as second:
        for path, content in FILES.items():
            admin.store(path, content)
        site.stop()
        s3, secret = parts.s3(), site.folder / "secret"
        secret.write_text(f"{s3.secret}\r\n")
        own = {
            "backup_to": f" S3://{s3.new_bucket()}/nightly/",
            "backup_s3_endpoint": f"http://127.0.0.1:{s3.port}",
            "backup_s3_region": "eu-west-1",
            "backup_s3_access_key": "admin",
            "backup_s3_secret_key_file": secret,
            "backup_at": f"{(datetime.now().hour + 12) % 24}:00",
        }
        site.settings |= own
        second.settings, second.key = site.settings, site.key
        site.start()
        second.start()
        eventually(lambda: verdict(admin)["level"] == "good", 90)
        assert len(site.succeed("restore", "--list").stdout.splitlines()) == 1
        refused = site.run("restore", "--list", backup_s3_secret_key="wrong")
        assert refused.returncode == 1, "the store's own key must not stand in"
    with elsewhere(site) as other:
        other.settings = {}
        other.succeed("restore", **own)
        assert files_of(other.start().client(admin.token)) == FILES


def test_a_place_that_has_gone_is_a_failure_until_it_is_back(site):
    backup, away = site.folder / "backup", site.folder / "away"
    with site.start().new_client(admin=True) as admin:
        stored = admin.store("a secret name", noise(2 * F))
        site.stop()
        site.succeed("backup", backup)
        backup.rename(away)
        backup.mkdir()  # As a mount point is left.
        site.start(backup_to=backup, backup_hours=2 / 3600, backup_keep_daily=1)
        eventually(lambda: "holds none now" in verdict(admin)["advice"], 90)
        assert files_in(backup) == {}
        assert "strongroom_backup_failed 1.0" in admin.get(f"{site.url}/metrics").text
        assert admin.fetch("a secret name") == noise(2 * F)

        [first] = runs(away)
        away.rename(backup)
        eventually(lambda: first not in runs(backup) and verdict(admin)["level"] == "good", 90)

        flip_byte(site.blob_of(stored), 999)
        shutil.rmtree(next(backup.glob(f"store/blobs/*/{version_id(stored).hex()}")))
        eventually(lambda: "Damage was found" in verdict(admin)["advice"], 90)
        eventually(lambda: version_id(stored).hex() in site.output())
    assert "a secret" not in site.output()


@pytest.mark.long
def test_a_disk_that_was_unmounted_is_not_written_beneath(site, mounts):
    mounts.require_lasting_folder()
    mounts.bind(site.folder / "disk", point := site.folder / "point")
    with site.start(backup_to=point / "backup").new_client(admin=True) as admin:
        eventually(lambda: verdict(admin)["level"] == "good", 90)
        site.stop()
        mounts.unmount(point)
        site.start(backup_to=point / "backup", backup_hours=2 / 3600)
        eventually(lambda: f"No disk is mounted at {point}" in verdict(admin)["advice"], 90)
    assert list(point.iterdir()) == []


def test_a_scheduled_backup_does_not_fill_the_disk_of_the_data(site, filled, monkeypatch):
    site.settings["backup_to"] = str(backup := site.folder / "backup")
    disk = shutil.disk_usage(site.folder)._replace(total=100 * F)
    with site.open_store() as store:
        for free, refusal in (
            (13 * F, pytest.raises(StartError, match="nearly fill")),
            (16 * F, contextlib.nullcontext()),
        ):
            assert not backup.exists()
            monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: disk._replace(free=free))
            with refusal:
                scheduled_backup.run(store, Quiet())
    assert len(runs(backup)) == 1


def test_a_second_copy_in_the_same_place_shows_without_keep_rules_too(site):
    site.settings |= {"backup_to": str(site.folder / "backup"), "backup_hours": 0}
    with site.start().new_client(admin=True) as admin, elsewhere(site) as other:
        site.succeed("backup")
        other.succeed("restore", site.folder / "backup")
        other.succeed("backup", site.folder / "backup")
        with site.open_store() as store:
            scheduled_backup.run(store, Quiet())
            assert "doesn't descend from the run before" in verdict(admin)["advice"]
            scheduled_backup.run(store, Quiet())
            assert verdict(admin)["level"] == "good"
