"""`strongroom restore --path`, into a store that is being served."""

import itertools
import re
import signal

import pytest

from tests.site import flip_byte, version_id
from tests.support import F, digest, noise
from tests.upkeep.conftest import FILES
from tests.upkeep.support import files_of


@pytest.fixture
def backup(site):
    site.settings |= {"backup_to": str(site.folder / "backup"), "backup_hours": 0}
    return site.folder / "backup"


def purge(api, *routes):
    for route in (*routes, "trash"):
        api.delete(route).raise_for_status()


def undated(files):
    return {re.sub(r"\d{4}-\d\d-\d\d", "DAY", path): data for path, data in files.items()}


def refusal(site, *words):
    result = site.run("restore", *words)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    return result.stderr


def test_a_folder_comes_back_from_an_earlier_run_and_nothing_newer_is_touched(site, filled, backup):
    api, notes = filled, f"homes/{filled.name}/notes"
    api.put("folders/notes/empty folder").raise_for_status()
    api.put_file(
        "notes/old", b"old", headers={"Content-Digest": digest(b"old")}, params={"cipher": "seal"}
    )
    api.patch("files/notes/old", json={"modified_at": "2001-02-03T04:05:06Z"}).raise_for_status()
    api.store("notes/was a folder/inner", b"inner")
    api.store("notes/same", b"same")

    def listed(name):
        items = api.get("folders/notes").json()["items"]
        item = next(item for item in items if item["name"] == name)
        return [item.get(field) for field in ("modified_at", "cipher", "digests", "size")]

    before = [listed(name) for name in ("old", "deep", "empty folder")]
    run = re.search(r"Backup (\S+)", site.succeed("backup").stderr)[1]
    gone = ("deep", "empty folder", "was a folder")
    purge(api, "files/notes/old", "files/exact", *(f"folders/notes/{name}" for name in gone))
    newer = {"notes/ä.txt": b"HELLO", "notes/new": b"new", "notes/was a folder": b"a file"}
    for path, content in (newer | {"notes/same": b"same"}).items():
        api.store(path, content)
    site.succeed("backup")
    live, cursor = files_of(api), api.get("changes").json()["cursor"]

    words = ("restore", "--path", f"/{notes}/", "--snapshot", run)
    assert f"new: {notes}/deep/frames\n" in site.succeed(*words, "--dry-run").stdout
    assert files_of(api) == live
    result = site.succeed(*words)
    assert (result.stdout.count("beside: "), "Restored 4 files" in result.stderr) == (2, True)
    expected = live | {
        "notes/deep/frames": FILES["notes/deep/frames"],
        "notes/old": b"old",
        "notes/ä (restored DAY).txt": b"hello",
        "notes/was a folder (restored DAY)/inner": b"inner",
    }
    assert undated(files_of(api)) == expected
    assert [listed(name) for name in ("old", "deep", "empty folder")] == before
    changes = api.get("changes", params={"cursor": cursor}).json()["items"]
    assert "notes/old" in {change["path"] for change in changes}
    assert "Restored 0 files" in site.succeed(*words).stderr
    assert undated(files_of(api)) == expected
    assert site.succeed("scrub").stdout == ""


@pytest.mark.once
def test_one_file_comes_back_after_every_key_has_changed(site, filled, backup):
    site.succeed("backup")
    site.succeed("key", "rotate", "--deep", "--new-key-file", new := site.key.with_name("new"))
    site.key = new
    site.succeed("reencrypt")
    purge(filled, "files/exact")
    home = f"homes/{filled.name}"
    assert "3 were there already" in site.succeed("restore", "--path", home).stderr
    for to in ("notes", "copies/renamed"):
        site.succeed("restore", "--path", f"{home}/exact", "--to", f"{home}/{to}")
    assert files_of(filled) == FILES | dict.fromkeys(("notes/exact", "copies/renamed"), noise(F))


@pytest.mark.once
def test_a_team_is_followed_through_a_rename_and_its_name_gives_a_successor_nothing(site, backup):
    with site.start().new_client(admin=True) as admin:

        def new_team(name):
            team = admin.post("teams", json={"name": name}).raise_for_status().json()["id"]
            admin.put(f"teams/{team}/members/{admin.name}", json={"role": "manage"})
            return team

        def names(team):
            return [
                item["name"]
                for item in admin.get("folders/", params={"space": team}).json()["items"]
            ]

        crew = new_team("Crew")
        admin.store("plan", b"plan", space=crew)
        site.succeed("backup")
        admin.delete("files/plan", params={"space": crew}).raise_for_status()
        admin.patch(f"teams/{crew}", json={"name": "Band"}).raise_for_status()
        assert "to teams/Band," in site.succeed("restore", "--path", "teams/band").stderr
        assert admin.fetch("plan", space=crew) == b"plan"

        admin.delete(f"teams/{crew}", params={"delete_files": True}).raise_for_status()
        successor = new_team("Crew")
        assert "has been deleted" in refusal(site, "--path", "teams/Crew")
        assert names(successor) == []
        site.succeed("restore", "--path", "teams/Crew", "--to", f"homes/{admin.name}/Crew's")
        assert files_of(admin) == {"Crew's/plan": b"plan"}
        events = admin.get("audit", params={"action": "backup.restore"}).json()["items"]
        assert [event["detail"].split()[0] for event in events] == ["teams/Crew", "teams/band"]


@pytest.mark.once
def test_a_refusal_names_its_cause_and_damage_costs_only_its_own_file(site, filled, backup):
    site.succeed("backup")
    home = f"homes/{filled.name}"
    with site.new_client(quota=2 * F) as small:
        for words, cause in (
            (["--path", "notes"], "like homes/ACCOUNT/FOLDER"),
            (["--path", f"{home}/../x"], "--path: A name can't be"),
            (["--path", f"homes/{small.name}"], f"has no account {small.name}"),
            (["--path", f"{home}/Notes"], "holds 'empty', 'exact', 'notes'"),
            (["--path", home, "--snapshot", "yesterday"], "has no snapshot"),
            (["--path", home, "--to", "teams/nobody"], "no team nobody"),
            (["--path", home, "--to", f"{home}/exact/x"], "is a file now"),
            (["--path", home, "--to", f"homes/{small.name}"], "Raise the quota"),
            (["--dry-run"], "need --path"),
            ([], "use --path"),
        ):
            assert cause in refusal(site, *words)
        assert (small.names(), files_of(filled)) == ([], FILES)

    purge(filled, "folders/notes")
    frames = version_id(filled.stored["notes/deep/frames"]).hex()
    flip_byte(next(backup.glob(f"store/blobs/*/{frames}/*")), -9)
    result = site.run("restore", "--path", f"{home}/notes")
    assert (result.returncode, f"damaged: {home}/notes/deep/frames" in result.stdout) == (1, True)
    assert files_of(filled, "notes") == {"notes/ä.txt": b"hello"}
    assert list(site.data.glob(".scratch-*")) == []


@pytest.mark.once
def test_a_live_file_that_is_damaged_does_not_count_as_being_there(site, filled, backup):
    site.succeed("backup")
    flip_byte(site.blob_of(filled.stored["notes/deep/frames"]), -9)
    result = site.succeed("restore", "--path", f"homes/{filled.name}/notes")
    [line] = result.stdout.splitlines()
    path = line.removeprefix(f"beside: homes/{filled.name}/")
    assert filled.fetch(path) == FILES["notes/deep/frames"]


@pytest.mark.once
def test_a_restore_that_was_killed_is_finished_and_leaves_no_catalogue(site, filled, backup):
    site.succeed("backup")
    purge(filled, "folders/notes")
    words = ("restore", "--path", f"homes/{filled.name}")
    for step in itertools.count():
        assert site.run(*words, die_at=step).returncode == -signal.SIGKILL
        if list(site.data.glob(".scratch-*")):
            break
    site.succeed(*words)
    assert (files_of(filled), list(site.data.glob(".scratch-*"))) == (FILES, [])


@pytest.mark.once
def test_a_limit_that_came_after_the_run_costs_only_its_own_file(site, filled, backup):
    filled.store(f"a/{'n' * 200}", b"x")
    filled.store(f"a/{'o' * 200}/inner", b"x")
    site.succeed("backup")
    home = f"homes/{filled.name}"
    limits = {"max_file_size": F, "max_name_size": 100}
    result = site.run("restore", "--path", home, "--to", f"{home}/copy", **limits)
    assert (result.returncode, "Not all is back" in result.stderr) == (1, True)
    small = {f"copy/{path}": content for path, content in FILES.items() if len(content) <= F}
    assert files_of(filled, "copy") == small
