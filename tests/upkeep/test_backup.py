"""`strongroom backup` and `restore`."""

import threading

import pytest

from app.db import locks
from tests import parts
from tests.site import flip_byte, version_id
from tests.support import F, eventually, noise
from tests.upkeep.conftest import FILES
from tests.upkeep.support import (
    append,
    begin_upload,
    elsewhere,
    files_in,
    files_of,
    lose_catalogue,
    lose_everything,
    wake_clean_up,
)


@pytest.fixture
def backup(site):
    return site.folder / "backup"


def in_backup(backup, stored):
    version = version_id(stored).hex()
    return backup / "store" / "manifests" / version[:2] / version


def test_a_backup_is_incremental_encrypted_and_brings_all_back(site, filled, backup):
    api = filled
    site.succeed("backup", backup)
    first = {path: path.stat().st_ino for path in backup.rglob("*") if path.is_file()}
    api.store("exact", b"a newer version")
    api.move("notes", "renamed notes")
    binned = api.store("binned", b"binned")
    api.delete("files/binned")
    link = api.post("shares", json={"path": "exact"}).json()["download_url"]
    expected, used = files_of(api), api.used()
    append(api, begin_upload(api, "unfinished", 99), 0, b"begun").raise_for_status()
    assert "of which 2 are new" in site.succeed("backup", backup).stderr
    assert {path: path.stat().st_ino for path in first} == first
    everything = b"".join(files_in(backup).values())
    for clear in (b"newer version", b"renamed notes", api.name.encode(), FILES["exact"][:16]):
        assert clear not in everything

    lose_everything(site)
    site.succeed("restore", backup)
    site.start()
    assert (files_of(api), api.used(), api.get(link).content) == (
        expected,
        used,
        b"a newer version",
    )
    old = api.get("versions/exact").json()["items"][1]["version"]
    assert api.fetch("exact", version=old) == FILES["exact"]
    api.post(f"trash/{binned['id']}/restore").raise_for_status()
    assert api.fetch("binned") == b"binned"
    assert site.succeed("scrub").stdout == ""
    assert "never overwritten" in site.run("restore", backup).stderr


def test_a_backup_beside_a_busy_server_is_of_one_moment(site, filled, backup):
    api, done = filled, threading.Event()

    def churn():
        number = 0
        while not done.is_set():
            number += 1
            api.store(f"churn/{number}", noise(F + 1, number))
            api.delete(f"files/churn/{number - 1}")
            api.delete("trash")

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        eventually(lambda: "churn" in api.names())
        site.succeed("backup", backup)
    finally:
        done.set()
        thread.join()
    with elsewhere(site) as other:
        other.succeed("restore", backup)
        assert other.succeed("scrub").stdout == ""
        found = files_of(other.start().client(api.token))
    numbers = sorted(int(path[6:]) for path in found if path.startswith("churn/"))
    assert numbers in ([numbers[0]], [numbers[0], numbers[0] + 1])
    assert found == FILES | {f"churn/{number}": noise(F + 1, number) for number in numbers}


def test_nothing_is_purged_while_the_lease_is_held(site, filled):
    manifest = site.manifest_of(filled.stored["exact"])
    with site.open_store() as store, store.locks.wait_for(locks.LEASE):
        filled.delete("files/exact")
        filled.delete("trash")
        threading.Event().wait(2)  # Twice the clean-up's own delay.
        assert manifest.exists()
    wake_clean_up(filled)
    eventually(lambda: not manifest.exists())


@pytest.mark.once
def test_an_earlier_run_can_be_restored_until_it_is_pruned(site, filled, backup):
    site.succeed("backup", backup)
    filled.delete("files/exact")
    filled.delete("trash")
    site.succeed("backup", backup)
    _, first = (
        line.split()[0] for line in site.succeed("restore", backup, "--list").stdout.splitlines()
    )
    with elsewhere(site) as other:
        other.succeed("restore", backup, "--snapshot", first)
        assert files_of(other.start().client(filled.token)) == FILES
    site.succeed("backup", backup, "--prune")
    assert not in_backup(backup, filled.stored["exact"]).exists()
    with elsewhere(site, "third") as third:
        assert "no snapshot" in third.run("restore", backup, "--snapshot", first).stderr
        third.succeed("restore", backup)


@pytest.mark.once
def test_damage_is_reported_at_every_run_and_never_replaces_a_good_copy(site, filled, backup):
    blob, exact = site.blob_of(filled.stored["notes/deep/frames"]), filled.stored["exact"]
    flip_byte(blob, 999)
    for _ in range(2):
        result = site.run("backup", backup)
        assert (result.returncode, "notes/deep/frames" in result.stdout) == (1, True)
    flip_byte(blob, 999)
    flip_byte(site.manifest_of(exact), -1)
    flip_byte(in_backup(backup, filled.stored["empty"]), -1)
    assert "of which 2 are new" in site.succeed("backup", backup, "--recheck").stderr
    with elsewhere(site) as other:
        other.succeed("restore", backup)
        assert files_of(other.start().client(filled.token)) == FILES


@pytest.mark.once
def test_a_backup_follows_a_rotation_and_refuses_a_stranger(site, filled, backup):
    site.succeed("backup", backup)
    with elsewhere(site, "twin") as twin:
        twin.succeed("restore", backup)
        site.succeed("key", "rotate", "--deep", "--new-key-file", new := site.key.with_name("new"))
        site.key = new
        filled.store("later", b"later")
        site.succeed("backup", backup)
        twin.succeed("key", "rotate", "--deep")  # Its second generation is another key.
        before = files_in(backup)
        assert "lacks" in twin.run("backup", backup).stderr
    assert "outside the data folder" in site.run("backup", site.data / "backup").stderr
    assert "master key" in site.run("backup", site.key.parent).stderr
    assert files_in(backup) == before
    with elsewhere(site) as other:
        assert "wrong key" in other.run("restore", backup, master_key_file=twin.key).stderr
        other.succeed("restore", backup)
        assert files_of(other.start().client(filled.token)) == FILES | {"later": b"later"}


@pytest.mark.once
def test_a_backup_may_lie_in_a_bucket_and_come_back_to_other_backends(site, filled):
    bucket = parts.s3().settings()
    place = bucket.pop("store_url")
    site.succeed("backup", place, **bucket)
    with elsewhere(site, **parts.postgres().settings()) as other:
        other.succeed("restore", place, **bucket)
        assert files_of(other.start().client(filled.token)) == FILES


@pytest.mark.once
def test_a_restore_onto_what_is_left_of_a_store_that_has_new_keys(site, filled, backup):
    site.succeed("backup", backup)
    site.succeed("key", "rotate", "--deep", "--new-key-file", new := site.key.with_name("new"))
    site.key = new
    filled.store("exact", b"newer")
    (site.data / "catalogue.sqlite3").unlink()
    assert "Stop its servers" in site.run("restore", backup).stderr
    lose_catalogue(site)
    site.succeed("restore", backup)
    site.succeed("rebuild", "--keep")
    site.start()
    assert files_of(filled) == FILES | {"exact": b"newer"}


@pytest.mark.once
def test_a_damaged_last_run_is_no_success(site, filled, backup):
    for _ in range(2):
        site.succeed("backup", backup)
    flip_byte(max((backup / "store" / "snapshots").iterdir()), -1)
    result = elsewhere(site).run("restore", backup)
    assert (result.returncode, "Restored 4" in result.stderr) == (1, True)
    (linked := site.folder / "linked").mkdir()
    (linked / "store").symlink_to(site.data / "store")
    assert "outside the store" in site.run("backup", linked).stderr


@pytest.mark.once
def test_a_blob_that_the_backup_has_lost_is_copied_again(site, filled, backup):
    site.succeed("backup", backup)
    [blob] = (path for path in (backup / "store" / "blobs").rglob("*") if path.is_file())
    blob.unlink()
    assert "of which 1 are new" in site.succeed("backup", backup).stderr
    assert blob.read_bytes() == site.blob_of(filled.stored["notes/deep/frames"]).read_bytes()


def test_recover_reads_the_backup_that_it_is_given_whatever_the_store_setting(site, filled, backup):
    site.succeed("backup", backup)
    filled.store("later")
    site.succeed("recover", out := site.folder / "out", "--data", backup)
    assert files_in(out / "homes" / filled.name) == FILES


@pytest.mark.once
def test_recover_finds_a_file_whose_purge_was_pending_at_the_last_run(site, filled, backup):
    site.succeed("backup", backup)
    with site.open_store() as store, store.locks.wait_for(locks.LEASE):
        filled.delete("files/exact")
        filled.delete("trash")
        site.stop()
    site.succeed("backup", backup)
    assert site.manifest_of(filled.stored["exact"]).exists()
    site.succeed("recover", out := site.folder / "out", "--data", backup)
    assert files_in(out / "homes" / filled.name) == FILES


@pytest.mark.once
def test_a_recheck_covers_what_only_earlier_runs_hold(site, filled, backup):
    site.succeed("backup", backup)
    [first] = (backup / "store" / "snapshots").iterdir()
    [blob] = (path for path in (backup / "store" / "blobs").rglob("*") if path.is_file())
    filled.delete("folders/notes")
    filled.delete("trash")
    eventually(lambda: len(site.objects("manifests")) == 2)
    site.succeed("backup", backup, "--recheck")
    small = filled.stored["notes/ä.txt"]
    for damaged, named in (
        (blob, f"notes/deep/frames (last in the run {first.name})"),
        (in_backup(backup, small), version_id(small).hex()),
        (first, f"The snapshot {first.name} is damaged"),
    ):
        flip_byte(damaged, -1)
        result = site.run("backup", backup, "--recheck", "--prune")
        assert (result.returncode, named in result.stdout, first.exists()) == (1, True, True)
        flip_byte(damaged, -1)
    blob.unlink()
    site.succeed("backup", backup, "--prune")
    site.succeed("backup", backup, "--recheck")
