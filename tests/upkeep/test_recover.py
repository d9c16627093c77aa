"""`strongroom recover` and `rebuild`: from the store and the master key alone."""

import errno
import shutil
import time

import pytest

from app.maintenance import verification
from app.maintenance.scrub import Scrub
from app.store import snapshots
from app.vault.manifest import Manifest
from tests.service.signing_in import sql
from tests.site import PASSWORD, flip_byte, version_id
from tests.support import F, eventually, noise
from tests.upkeep.conftest import FILES
from tests.upkeep.support import (
    Quiet,
    append,
    begin_upload,
    files_in,
    files_of,
    lose_catalogue,
    wake_clean_up,
)


@pytest.fixture
def out(site):
    return site.folder / "out"


def under(top, files):
    return {f"{top}/{path}": content for path, content in files.items()}


def ids_of(stored):
    return f"{stored['id']}/{version_id(stored).hex()}"


def test_after_moves_and_deletes_on_both_sides_of_a_snapshot(site, filled, out):
    api, resumed = filled, noise(2 * F)
    with site.new_client(admin=True) as admin:
        admin.post("teams", json={"name": "Crew"}).raise_for_status()
        admin.put(f"teams/Crew/members/{api.name}", json={"role": "write"}).raise_for_status()
    api.store("plan", b"plan", space="Crew")
    stored = {name: api.store(name, name.encode()) for name in "abcdefgh"}
    api.put("folders/hollow")
    api.move("notes", "moved")
    api.delete("files/a")
    api.delete("files/b")
    api.delete(f"trash/{stored['b']['id']}")
    undone = api.store("c", b"undone")
    api.post("versions/c", json={"version": version_id(stored["c"]).hex()}).raise_for_status()
    upload = begin_upload(api, "resumed", len(resumed))
    append(api, upload, 0, resumed[:F]).raise_for_status()
    site.succeed("snapshot")

    append(api, upload, F, resumed[F:]).raise_for_status()
    api.store("new/file", b"new", modified_at="2001-02-03T04:05:06Z")
    api.store("d", b"d again")
    api.move("e", "e moved")  # Nothing in the store tells of this.
    api.move("f", "f moved")
    api.store("f moved", b"f again")
    api.delete("files/g")
    api.store("g", b"another g")
    api.delete("files/h")
    api.delete(f"trash/{stored['h']['id']}")
    eventually(lambda: not site.manifest_of(stored["h"]).exists())
    lose_catalogue(site)

    home = {path.replace("notes", "moved"): content for path, content in FILES.items()} | {
        "c": b"c",
        "d": b"d again",
        "e": b"e",
        "f moved": b"f again",
        "g": b"another g",
        f"lost+found/{stored['g']['id']}/g": b"g",
        "new/file": b"new",
        "resumed": resumed,
    }
    before = site.objects("")
    result = site.succeed("recover", out)
    assert files_in(out) == under(f"homes/{api.name}", home) | {
        "teams/Crew/plan": b"plan",
        f"trash/{stored['a']['id']}/homes/{api.name}/a": b"a",
        f"old-versions/{ids_of(undone)}/c": b"undone",
        f"old-versions/{ids_of(stored['d'])}/d": b"d",
        f"old-versions/{ids_of(stored['f'])}/f moved": b"f",
    }
    assert (out / "homes" / api.name / "hollow").is_dir()
    assert (out / "homes" / api.name / "new" / "file").stat().st_mtime == 981173106
    assert result.stdout.splitlines() == [
        f"gone: homes/{api.name}/h: deleted for good since.",
        f"aside: homes/{api.name}/lost+found/{stored['g']['id']}/g: g was taken.",
    ]
    assert site.objects("") == before

    assert "strongroom rebuild" in site.run("serve", "--port", "0").stderr
    site.succeed("rebuild")
    site.start()
    assert (files_of(api), api.fetch("plan", space="Crew")) == (home, b"plan")
    assert [item["path"] for item in api.get("trash").json()["items"]] == ["a"]
    assert len(api.get("versions/d").json()["items"]) == 2
    assert api.store("d", b"and again")["id"] == stored["d"]["id"]
    assert site.succeed("scrub").stdout == ""
    assert "never overwritten" in site.run("rebuild").stderr


def test_with_no_snapshot_files_have_their_paths_at_upload(site, filled, out):
    api = filled
    api.move("exact", "moved")
    other = api.store("exact", b"another")
    api.move("notes", "away")
    blocked = api.store("notes", b"a file where a folder was")
    lose_catalogue(site)
    assert "no snapshot" in site.succeed("recover", out).stderr
    [home] = (out / "homes").iterdir()
    expected = FILES | {
        "exact": b"another",
        f"lost+found/{api.stored['exact']['id']}/exact": FILES["exact"],
        f"lost+found/{blocked['id']}/notes": b"a file where a folder was",
    }
    assert files_in(home) == expected

    assert f"user rescue {home.name}" in site.succeed("rebuild").stderr
    site.start()
    wrong = site.client().post("session", json={"name": home.name, "password": "!"})
    assert wrong.status_code == 401
    site.succeed("user", "rescue", home.name, "--password-stdin", stdin=PASSWORD)
    with site.client(site.succeed("token", "create", home.name).stdout.strip()) as rescued:
        assert files_of(rescued) == expected
        assert rescued.get_file("exact").headers["etag"] == other["etag"]


def test_files_that_were_reencrypted_since_the_snapshot_keep_their_places(site, filled, out):
    filled.move("notes", "moved")
    expected, old = files_of(filled), site.objects()
    site.succeed("snapshot")
    site.succeed("reencrypt")
    own, _ = snapshots.names(site.object_store)
    site.object_store.delete(snapshots.key_of(own))  # As if it had been cut short.
    wake_clean_up(filled)
    eventually(lambda: not old & site.objects())
    lose_catalogue(site)
    assert site.succeed("recover", out).stdout == ""
    assert files_in(out) == under(f"homes/{filled.name}", expected)


def test_recovery_goes_on_past_damage_and_saves_what_it_can(site, filled, out):
    site.succeed("snapshot")
    filled.move("empty", "moved")
    site.succeed("snapshot")
    site.stop()
    frames, newest = filled.stored["notes/deep/frames"], snapshots.names(site.object_store)[0]
    site.object_store.put(snapshots.key_of(newest), b"junk")
    flip_byte(site.blob_of(frames), F + 999)
    flip_byte(site.manifest_of(filled.stored["exact"]), 99)
    result = site.run("recover", out)
    content = FILES["notes/deep/frames"]
    assert result.returncode == 1
    assert [newest in result.stdout, "/exact: " in result.stdout, "frames: " in result.stdout] == [
        True
    ] * 3
    assert files_in(out) == {
        f"homes/{filled.name}/empty": b"",
        f"homes/{filled.name}/notes/ä.txt": b"hello",
        f"damaged/{ids_of(frames)}/frames.partial": content[:F] + bytes(F) + content[2 * F :],
    }


@pytest.mark.once
def test_recovery_never_overwrites_and_never_leaves_its_folder(site, filled, out):
    deep = "/".join(["d" * 255] * 15)
    filled.store(deep, b"deep")
    filled.move(deep.split("/")[0], "/".join(["e" * 255] * 3))  # Now past the system's limit.
    site.succeed("snapshot")
    with site.open_store() as store:
        known = store.vault.manifest(version_id(filled.stored["notes/ä.txt"]))
        fields = {"path": "../../../escaped", "file_id": b"\1" * 16}
        store.vault.put_manifest(
            Manifest(b"\2" * 16, known.contents.model_copy(update=fields), known.tail)
        )
    home, outside = out / "homes" / filled.name, site.folder / "outside"
    home.mkdir(parents=True)
    outside.mkdir()
    (home / "notes").symlink_to(outside)
    (home / "empty").symlink_to(outside / "file")
    (home / "exact").write_bytes(b"mine")
    for _ in range(2):
        assert len(site.succeed("recover", out).stdout.splitlines()) == 4
    assert (list(outside.iterdir()), (home / "exact").read_bytes()) == ([], b"mine")
    assert (home / ("01" * 16)).read_bytes() == b"hello"
    assert files_in(out / "clashes") == {
        f"{ids_of(filled.stored[path])}/{path.rpartition('/')[2]}": FILES[path] for path in FILES
    }
    assert "in the clear" in site.run("recover", site.data / "out").stderr


@pytest.mark.once
def test_an_old_catalogue_can_be_brought_up_to_date(site, filled):
    site.stop()
    catalogue, copy = site.data / "catalogue.sqlite3", site.folder / "copy"
    shutil.copy(catalogue, copy)
    site.start()
    filled.store("exact", b"newer")
    filled.store("new", noise(2 * F))
    expected = files_of(filled)
    assert "Stop its servers" in site.run("rebuild", "--keep").stderr
    site.stop()
    shutil.copy(copy, catalogue)
    assert "Added 2 versions" in site.succeed("rebuild", "--keep").stderr
    site.start()
    assert files_of(filled) == expected
    assert site.succeed("scrub").stdout == ""


@pytest.mark.once
def test_a_file_that_gave_up_its_path_keeps_its_later_version(site, filled, out):
    site.succeed("snapshot")
    filled.move("exact", "moved")
    filled.store("exact", b"another")
    filled.store("moved", b"later")
    site.succeed("recover", out)
    assert files_in(out / "homes" / filled.name) == files_of(filled)


@pytest.mark.once
def test_retention_starts_afresh_after_a_rebuild(site, filled):
    filled.delete("files/exact")
    sql(site, "UPDATE trash SET deleted_at = 1")
    site.succeed("snapshot")
    filled.post(f"trash/{filled.stored['exact']['id']}/restore").raise_for_status()
    lose_catalogue(site)
    site.succeed("rebuild")
    [(deleted_at,)] = sql(site, "SELECT deleted_at FROM trash")
    assert abs(deleted_at / 1e6 - time.time()) < 600


@pytest.mark.once
def test_a_bad_header_or_folder_costs_no_more_than_it_must(site, filled, out):
    site.succeed("snapshot")
    frames = filled.stored["notes/deep/frames"]
    flip_byte(site.blob_of(frames), 20)
    used = {version_id(stored).hex()[:2] for stored in filled.stored.values()}
    spare = next(name for n in range(256) if (name := f"{n:02x}") not in used)
    with site.open_store() as store:
        keys = store.vault.objects.keys

        def failing(prefix):
            if f"manifests/{spare}".startswith(prefix):
                raise OSError(errno.EIO, "Input/output error")
            return keys(prefix)

        store.vault.objects.keys = failing
        found, unreadable = verification.readable_keys(store.vault.objects, "manifests", Quiet())
        assert (len(found), unreadable) == (len(FILES), {int(spare, 16)})
        assert Scrub(store, Quiet(), discreet=True).run()["versions"] == len(FILES)
    assert site.run("recover", out).returncode == 1
    assert files_in(out / "damaged") == {
        f"{ids_of(frames)}/frames.partial": FILES["notes/deep/frames"]
    }


@pytest.mark.sqlite
def test_a_copy_that_the_snapshot_cuts_in_two_is_named(site, filled):
    filled.store("copy/first")
    filled.delete("folders/copy").raise_for_status()
    site.stop()
    sql(site, "UPDATE trash SET state = 'copying'")
    site.succeed("snapshot")
    site.start()
    filled.store("copy/second")
    lose_catalogue(site)
    assert site.succeed("rebuild").stdout.startswith(f"split: homes/{filled.name}/copy: ")
    site.start()
    assert filled.names("copy") == ["second"]
    eventually(lambda: [item["path"] for item in filled.get("trash").json()["items"]] == ["copy"])
