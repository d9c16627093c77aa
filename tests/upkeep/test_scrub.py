"""`strongroom scrub`, and the jobs that a server runs by itself."""

import contextlib

import httpx
import pytest
from sqlalchemy import update

from app.db import schema
from app.maintenance import schedule
from app.store import jobs, snapshots
from app.vault.manifest import Manifest
from tests.service.bundles import body_of
from tests.service.signing_in import sql
from tests.site import flip_byte, version_id
from tests.support import F, eventually, noise
from tests.upkeep.conftest import FILES
from tests.upkeep.support import Quiet, append, begin_upload, files_of


def findings(result, kind):
    return [line for line in result.stdout.splitlines() if line.startswith(f"{kind}: ")]


def test_scrub_names_each_damaged_or_missing_file(site, filled):
    api, content = filled, noise(2 * F)
    append(api, begin_upload(api, "unfinished", 99), 0, b"begun").raise_for_status()
    assert site.succeed("scrub").stdout == ""

    stored = {name: api.store(name, content) for name in ("flipped", "cut", "no blob", "d/binned")}
    stored |= {name: api.store(name, b"small") for name in ("no manifest", "old")}
    api.store("old", b"newer")
    api.delete("folders/d")
    api.move("flipped", "moved/flipped")
    flip_byte(site.blob_of(stored["flipped"]), F + 999)
    flip_byte(site.blob_of(stored["d/binned"]), 20)
    flip_byte(site.manifest_of(stored["old"]), -1)
    site.blob_of(stored["cut"]).write_bytes(site.blob_of(stored["cut"]).read_bytes()[:-F])
    site.blob_of(stored["no blob"]).unlink()
    site.manifest_of(stored["no manifest"]).unlink()

    result = site.run("scrub")
    named = {
        line.split(": ")[1].removeprefix(f"homes/{api.name}/")
        for line in result.stdout.splitlines()
    }
    assert result.returncode == 1
    assert named == {
        "moved/flipped",
        "cut",
        "no blob",
        "no manifest",
        "d/binned (in the trash)",
        "old (an old version)",
    }
    assert api.delete("files/moved/flipped").status_code == 204


def test_unknown_objects_are_listed_and_left(site, filled):
    with site.open_store() as store:
        known = store.vault.manifest(version_id(filled.stored["notes/ä.txt"]))
        store.vault.put_manifest(Manifest(b"\xab" * 16, known.contents, known.tail))
        strays = ["stray", f"blobs/cd/{'cd' * 16}/{'ef' * 16}"]
        strays.append(f"blobs/{known.id.hex()[:2]}/{known.id.hex()}/{'00' * 16}")
        for key in strays:
            store.vault.objects.put(key, b"?")
    before = site.objects()
    listed = {line.removeprefix("unknown: ") for line in findings(site.succeed("scrub"), "unknown")}
    assert listed == {*strays, f"manifests/ab/{'ab' * 16} (uploaded as notes/ä.txt)"}
    assert site.objects() == before


@pytest.mark.once
def test_scrub_checks_the_catalogue_and_the_snapshots_too(site, filled):
    site.succeed("snapshot")
    [snapshot] = site.objects("snapshots")
    flip_byte(snapshot, -1)
    with site.open_store() as store:
        is_named = schema.nodes.c.id == bytes.fromhex(filled.stored["exact"]["id"])
        for change in (
            update(schema.nodes).where(is_named).values(sealed_name=b"junk"),
            update(schema.spaces).values(used=1),
        ):
            store.catalogue.write_now(lambda db, change=change: db.execute(change).rowcount)
    name, count, copy = findings(site.run("scrub"), "damaged")
    assert ("sealed_name" in name, "counts 1 bytes" in count, "snapshot" in copy) == (True,) * 3


@pytest.mark.once
def test_no_range_is_served_of_a_file_that_failed_its_crc(site, filled):
    path, backup = "notes/deep/frames", site.folder / "backup"
    site.succeed("backup", backup)
    with site.open_store() as store:
        manifest = store.vault.manifest(version_id(filled.stored[path]))
        blobs = (manifest.contents.blobs[0].model_copy(update={"crc32": 1}),)
        contents = manifest.contents.model_copy(update={"blobs": blobs})
        store.vault.put_manifest(Manifest(manifest.id, contents))
    with contextlib.suppress(httpx.RemoteProtocolError):
        assert filled.get_file(path).status_code == 500
    rest = {"Range": f"bytes={F}-"}
    assert filled.get_file(path, headers=rest).status_code == 500
    assert "CRC-32" in site.run("scrub").stdout
    site.succeed("scrub", "--repair-from", backup)
    assert filled.get_file(path, headers=rest).content == FILES[path][F:]


def test_damaged_files_are_mended_from_a_backup(site, filled):
    backup, stored = site.folder / "backup", filled.stored
    site.succeed("backup", backup)
    site.succeed("key", "rotate", "--deep", "--new-key-file", new := site.key.with_name("new"))
    site.key = new
    flip_byte(site.blob_of(stored["notes/deep/frames"]), 999)
    site.manifest_of(stored["exact"]).unlink()
    flip_byte(site.manifest_of(filled.store("newer")), 50)
    result = site.run("scrub", "--repair-from", backup)
    assert (len(findings(result, "repaired")), len(findings(result, "damaged"))) == (2, 1)
    filled.delete("files/newer")
    assert files_of(filled) == FILES


def test_a_server_takes_snapshots_and_scrubs_by_itself(site):
    site.start(snapshot_hours="2s", scrub_days="2s", snapshots_kept=1, log_format="text")
    with site.new_client() as api, site.open_store() as store:
        flip_byte(site.manifest_of(stored := api.store("secret name")), -1)

        def has_found_it():
            run = store.catalogue.read_now(lambda db: jobs.last(db, "scrub"))
            return run and run.result["damaged"] == 1

        eventually(has_found_it, 90)
        eventually(
            lambda: [n[:8] > "00000001" for n in snapshots.names(site.object_store)] == [True], 90
        )
    eventually(lambda: version_id(stored).hex() in site.output())
    assert "secret name" not in site.output()
    assert " ERROR app.maintenance: Scrub: damaged" in site.output()


@pytest.mark.once
def test_a_scheduled_scrub_goes_on_where_it_was_cut_short(site, filled, monkeypatch):
    monkeypatch.setattr(schedule, "_NOTE_SECONDS", 0)
    stored = list(filled.stored.values())
    while len({version_id(each)[0] for each in stored}) < 2:  # It notes each shard that is done.
        body = body_of({f"{len(stored)}/{number}": b"x" for number in range(130)})
        stored += filled.post("bundles", content=body).json()["items"]
    flip_byte(site.manifest_of(first := min(stored, key=version_id)), -1)
    later = [each for each in stored if version_id(each)[0] > version_id(first)[0]]
    checked = []

    def scrub(store, stop_at=None):
        def advance():
            checked.append(None)
            if len(checked) == stop_at:
                raise InterruptedError

        checked.clear()
        (progress := Quiet()).advance = advance
        return schedule.scrub(store, progress)

    with site.open_store() as store:
        store.vault.objects.put("stray", b"?")
        with pytest.raises(InterruptedError):
            scrub(store, stop_at=len(stored) - len(later) + 1)
        resumed = scrub(store)
        assert (len(checked), resumed["damaged"], resumed["unknown"]) == (len(later), 1, 1)
        store.catalogue.write_now(lambda db: jobs.record(db, "scrub", resumed))
        assert scrub(store) == resumed
        assert len(checked) == len(stored)


def test_wrong_folder_totals_are_found_and_counted_again(site):
    api = site.start().new_client()
    api.store("a/b/f", b"12345")
    sql(site, "UPDATE nodes SET size = 4 WHERE files = 1 AND parent_id IS NOT NULL")
    result = site.run("scrub")
    assert (result.returncode, result.stdout.count("counts 4 bytes in 1 files")) == (1, 2)
    site.stop()
    site.succeed("rebuild", "--keep")
    site.succeed("scrub")
