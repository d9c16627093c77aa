"""No recovery command takes a loss for a deletion, or gives up the last copy of anything."""

import shutil

import pytest

from app.db import locks
from app.maintenance import garbage
from app.runtime.errors import DiskFullError
from tests import parts
from tests.service.signing_in import sql
from tests.site import flip_byte, version_id
from tests.support import F, eventually, long, noise
from tests.test_frozen_full_store import FIXTURE, keyed, thawed
from tests.upkeep.conftest import FILES
from tests.upkeep.support import elsewhere, files_in, files_of, lose_catalogue

pytestmark = pytest.mark.once


@pytest.fixture
def backup(site):
    return site.folder / "backup"


@pytest.fixture
def out(site):
    return site.folder / "out"


def lines(result, word):
    return [line for line in result.stdout.splitlines() if line.startswith(f"{word}: ")]


def runs(backup):
    return sorted(path.name for path in backup.glob("store/snapshots/*"))


def lose(folder, stored, kinds=("manifests", "blobs")):
    for kind in kinds:
        for path in folder.glob(f"store/{kind}/*/{version_id(stored).hex()}"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def purge(site, api, path):
    api.delete(f"files/{path}").raise_for_status()
    api.delete("trash").raise_for_status()
    eventually(lambda: not sql(site, "SELECT * FROM garbage"))


def test_what_a_backup_has_lost_is_damage(site, filled, backup, out):
    newer = filled.store("exact", b"newer")
    site.succeed("backup", backup)
    lose(backup, newer)
    result = site.run("recover", out, data=backup)
    assert (result.returncode, len(lines(result, "damaged")), lines(result, "gone")) == (1, 1, [])
    assert not (out / "homes" / filled.name / "exact").exists()
    assert list(files_in(out / "old-versions").values()) == [FILES["exact"]]
    for kind in ("manifests", "blobs"):
        shutil.rmtree(backup / "store" / kind)
    result = site.run("recover", site.folder / "nothing", data=backup)
    assert (result.returncode, len(lines(result, "damaged"))) == (1, len(FILES) + 1)


@pytest.mark.parametrize("how", [[], ["--keep"]], ids=["anew", "keep"])
@pytest.mark.parametrize("kinds", ["manifests", "blobs", long("manifests blobs")])
def test_a_rebuild_drops_what_was_purged_and_keeps_what_was_lost(site, filled, backup, how, kinds):
    site.succeed("backup", backup)
    site.succeed("snapshot")
    site.stop()
    shutil.copy(site.data / "catalogue.sqlite3", copy := site.folder / "copy")
    site.start()
    purge(site, filled, "exact")
    lose_catalogue(site)
    if how:
        shutil.copy(copy, site.data / "catalogue.sqlite3")
    lose(site.data, filled.stored["notes/deep/frames"], kinds.split())
    result = site.run("rebuild", *how)
    [damaged], [gone] = lines(result, "damaged"), lines(result, "gone")
    assert (result.returncode, "/frames: " in damaged, "/exact: " in gone) == (1, True, True)
    assert "1 repaired" in site.succeed("scrub", "--repair-from", backup).stderr
    site.start()
    assert files_of(filled) == {path: FILES[path] for path in FILES if path != "exact"}


def test_an_older_version_that_becomes_current_is_named(site, filled, out):
    newer = filled.store("exact", b"newer")
    site.succeed("snapshot")
    older = {"version": version_id(filled.stored["exact"]).hex()}
    filled.post("versions/exact", json=older).raise_for_status()
    filled.delete("versions/exact", params={"version": version_id(newer).hex()}).raise_for_status()
    eventually(lambda: not site.manifest_of(newer).exists())
    assert lines(site.succeed("recover", site.folder / "recorded"), "older") == []
    for record in site.objects("revocations"):  # As an earlier release left it.
        record.unlink()
    [line] = lines(site.succeed("recover", out), "older")
    assert f"homes/{filled.name}/exact: " in line


def test_a_record_of_deletions_lasts_as_long_as_its_snapshots(site, filled, out):
    site.settings["snapshots_kept"] = 1
    site.succeed("snapshot")
    purge(site, filled, "exact")
    [record] = site.objects("deletions")
    assert site.succeed("scrub").stdout == ""
    flip_byte(record, -1)
    assert site.run("recover", out).returncode == 1
    for left in ({record}, set()):
        site.succeed("snapshot")
        assert site.objects("deletions") == left


def test_a_full_disk_does_not_stop_a_purge(site, filled, monkeypatch):
    site.stop()
    stored = filled.stored["exact"]
    with site.open_store() as store, store.locks.take(locks.LEASE) as lease:
        put = store.vault.objects.put

        def put_if_there_is_room(key, data):
            if site.manifest_of(stored).exists():
                raise DiskFullError
            put(key, data)

        monkeypatch.setattr(store.vault.objects, "put", put_if_there_is_room)
        doomed = {version_id(stored): False}
        assert garbage.record_and_delete(store, doomed, lease) == list(doomed)
    assert len(site.objects("deletions")) == 1


def test_a_snapshot_with_no_records_of_deletions(site, backup, out):
    shutil.copytree(FIXTURE / "backup", backup)
    (thawed(site).data / "catalogue.sqlite3").unlink()
    manifests = sorted(site.data.glob("store/manifests/*/*"))
    blobs = {path.name for path in site.data.glob("store/blobs/*/*")}
    with_blob = next(path for path in manifests if path.name in blobs)
    with_blob.rename(aside := site.folder / "aside")
    assert len(lines(site.run("recover", out), "damaged")) == 1
    aside.rename(with_blob)
    next(path for path in manifests if path.name not in blobs).unlink()
    assert len(lines(site.succeed("rebuild"), "gone")) == 1
    assert "--abandon" in site.run("backup", backup, "--prune").stderr


def test_a_released_backup_is_known_for_one_and_can_be_pruned(site, backup, out):
    shutil.copytree(FIXTURE / "backup", backup)
    first, last = runs(backup)
    keyed(site).succeed("recover", out, data=backup)
    with elsewhere(site) as other:
        other.succeed("restore", backup, "--snapshot", first)
        copy = shutil.copytree(backup, site.folder / "copy")
        assert f"--abandon {last}" in other.run("backup", copy, "--prune").stderr
        shutil.rmtree(copy / "store" / "manifests")
        assert other.run("recover", site.folder / "nothing", data=copy).returncode == 1
    assert "no backup" in site.run("restore", shutil.copytree(FIXTURE / "data", out / "d")).stderr
    site.succeed("restore", backup)
    site.succeed("backup", backup, "--prune")
    assert len(runs(backup)) == 1


def test_a_backups_last_run_decides_what_is_current(site, filled, backup, out):
    site.succeed("backup", backup)
    filled.store("exact", b"ransom")
    filled.delete("files/empty")
    usurper = filled.store("empty", b"another file")
    site.succeed("backup", backup)
    first, second = runs(backup)
    with elsewhere(site) as other:
        other.succeed("restore", backup, "--snapshot", first)
        assert second in other.succeed("backup", backup).stderr
        result = other.succeed("recover", out, data=backup)
        aside = {f"lost+found/{usurper['id']}/empty": b"another file"}
        assert files_in(out / "homes" / filled.name) == FILES | aside
        assert list(files_in(out / "old-versions").values()) == [b"ransom"]
        assert (len(lines(result, "older")), len(lines(result, "aside"))) == (1, 1)
        other.succeed("backup", backup, "--prune", "--abandon", second)
        other.succeed("backup", backup, "--prune")
    assert (len(runs(backup)), len(files_in(backup / "store" / "manifests"))) == (1, len(FILES))


def test_a_drill_cannot_prune_the_live_runs(site, filled, backup):
    site.succeed("backup", backup)
    with elsewhere(site) as drill:
        drill.succeed("restore", backup)
        filled.store("live", b"live")
        site.succeed("backup", backup)
        before, (first, live) = files_in(backup), runs(backup)
        for more in ([], [], ["--abandon", first]):  # Runs of its own don't make it the heir.
            result = drill.run("backup", backup, "--prune", *more)
            assert (result.returncode, f"--abandon {live} " in result.stderr) == (1, True)
        assert "needs --prune" in drill.run("backup", backup, "--abandon", live).stderr
    assert before.items() <= files_in(backup).items()
    site.succeed("backup", backup, "--prune", "--abandon", runs(backup)[-1])
    site.succeed("backup", backup)
    with elsewhere(site, "heir") as heir:
        heir.succeed("restore", backup)
        heir.succeed("backup", backup, "--prune")
        assert files_of(heir.start().client(filled.token)) == FILES | {"live": b"live"}


@pytest.mark.parametrize("column", ["sealed_name", "place_mac"])
def test_a_damaged_catalogue_is_reported_and_costs_no_sound_copy(site, filled, backup, out, column):
    site.settings["snapshots_kept"] = 1
    site.succeed("backup", backup)
    site.succeed("snapshot")
    site.stop()
    [sound_run], [sound_snapshot] = runs(backup), runs(site.data)
    node = bytes.fromhex(filled.stored["exact"]["id"])
    sql(site, f"UPDATE nodes SET {column} = ? WHERE id = ?", bytes(16), node)

    def reports(where, *words, **settings):
        result = where.run(*words, **settings)
        [line] = lines(result, "damaged")
        return result.returncode == 1 and node.hex() in line

    assert reports(site, "backup", backup, "--prune")
    assert reports(site, "snapshot")
    assert reports(site, "snapshot")
    assert (runs(backup)[:-1], runs(site.data)[:-1]) == ([sound_run], [sound_snapshot])
    assert reports(elsewhere(site), "restore", backup)
    assert reports(site, "recover", out, data=backup)
    assert reports(site, "rebuild", "--keep")
    lose_catalogue(site)
    assert reports(site, "rebuild")


def test_a_copy_of_a_store_is_no_backup(site, filled):
    site.succeed("snapshot")
    filled.store("late")
    site.stop()
    whole = shutil.copytree(site.data, site.folder / "whole")
    shutil.copytree(site.data / "store", (bare := site.folder / "bare") / "store")
    other = elsewhere(site)
    for copy in (whole, bare):
        result = other.run("restore", copy)
        assert (result.returncode, "strongroom rebuild" in result.stderr) == (1, True)
    assert "holds a store" in site.run("backup", bare).stderr


def test_a_backup_that_is_rebuilt_in_place_becomes_a_store(site, filled, backup, out):
    site.succeed("backup", backup)
    site.stop()
    site.data = backup
    site.succeed("rebuild")
    site.start()
    filled.store("exact", b"newer")
    site.succeed("recover", out)
    assert files_in(out / "homes" / filled.name) == FILES | {"exact": b"newer"}


def test_a_blob_that_both_have_lost_is_reported(site, filled, backup):
    site.succeed("backup", backup)
    for folder in (site.data, backup):
        lose(folder, filled.stored["notes/deep/frames"], ["blobs"])
    result = site.run("backup", backup)
    assert (result.returncode, "notes/deep/frames" in result.stdout) == (1, True)


def test_a_transfer_spares_a_backup_and_leaves_nothing_stale_to_recover(site, filled, out):
    site.stop()
    bucket = parts.s3().settings()
    site.succeed("backup", bucket["store_url"], **bucket | {"store_url": ""})
    assert "holds a backup" in site.run("transfer", **bucket).stderr
    site.succeed("snapshot")
    site.succeed("transfer", **(empty := parts.s3().settings()))
    result = site.run("recover", out)
    assert (result.returncode, "has moved" in result.stderr, out.exists()) == (1, True, False)
    site.succeed("recover", out, **empty)
    assert files_in(out / "homes" / filled.name) == FILES


@pytest.mark.folder
def test_a_store_that_has_lost_all_its_manifests_is_not_recovered_as_empty(site):
    with site.start().new_client() as api:
        api.store("f", noise(3 * F))
    site.stop()
    for manifest in site.objects("manifests"):
        manifest.unlink()
    result = site.run("recover", site.folder / "out")
    assert (result.returncode, "1 versions have blobs and no manifest" in result.stdout) == (
        1,
        True,
    )
