"""Moves between spaces and restored versions hold, whichever older catalogue comes back."""

import shutil

import pytest

from tests.service.links import Link
from tests.service.signing_in import sql
from tests.support import eventually, long
from tests.upkeep.support import files_in, files_of, lose_catalogue

CREW = {"space": "crew"}
PUT_BACK = pytest.param("put back", marks=pytest.mark.sqlite)
WITH_ALL_UPLOADS = ["rebuild", "restore and keep", PUT_BACK]


@pytest.fixture
def ann(site):
    """A manager of the team `crew`."""
    with site.start().new_client(admin=True) as api:
        api.post("teams", json={"name": "crew"}).raise_for_status()
        api.put(f"teams/crew/members/{api.name}", json={"role": "manage"}).raise_for_status()
        yield api


def remember(site, way):
    if way == "put back":
        sql(site, "VACUUM INTO ?", str(site.folder / "copy"))
    elif way == "rebuild":
        site.succeed("snapshot")
    else:
        site.succeed("backup", site.folder / "backup")


def go_back(site, way):
    """Gives the findings of the last command."""
    lose_catalogue(site)
    if way == "put back":
        shutil.copy(site.folder / "copy", site.data / "catalogue.sqlite3")
    elif way != "rebuild":
        result = site.succeed("restore", site.folder / "backup")
    if way != "restore":
        result = site.succeed("rebuild", *([] if way == "rebuild" else ["--keep"]))
    site.succeed("scrub")
    site.start()
    return result.stdout


def to_crew(api, source, target, **more):
    order = {"from": source, "to": target, "from_space": "", **more}
    api.post("move", params=CREW, json=order).raise_for_status()


def crews_files(api, folder=""):
    found = {}
    for item in api.get(f"folders/{folder}", params=CREW).raise_for_status().json()["items"]:
        path = f"{folder}/{item['name']}".lstrip("/")
        if item["type"] == "file":
            found[path] = api.get_file(path, params=CREW).content
        else:
            found |= crews_files(api, path)
    return found


def version_of(api, path):
    return api.get(f"items/{path}").json()["etag"].strip('"')


def restore_version(api, path, version):
    api.post(f"versions/{path}", json={"version": version}).raise_for_status()


@pytest.mark.parametrize("way", [*WITH_ALL_UPLOADS, long("restore")])
def test_a_restored_version_stays_current(site, ann, way):
    names = ("later", "earlier", "purged", "both later", "replaced")
    for name in names:
        ann.store(name, b"public")
    public = {name: version_of(ann, name) for name in names}
    for name in ("earlier", "purged"):
        ann.store(name, b"private")
    private = version_of(ann, "purged")
    links = {name: Link(ann, name) for name in names}
    remember(site, way)
    ann.store("both later", b"public")
    public["both later"] = version_of(ann, "both later")
    for name in ("later", "both later", "replaced"):
        ann.store(name, b"private")
    for name in names:
        restore_version(ann, name, public[name])
    ann.delete("versions/purged", params={"version": private}).raise_for_status()
    ann.store("replaced", b"newest")
    go_back(site, way)
    due = dict.fromkeys(names, b"public") | ({} if way == "restore" else {"replaced": b"newest"})
    assert {name: link.get("/download").content for name, link in links.items()} == due
    assert len(ann.get("versions/later").json()["items"]) == (1 if way == "restore" else 2)


@pytest.mark.folder
def test_a_link_ends_if_the_restored_version_is_lost(site, ann):
    ann.store("d/f", b"first")
    links = [Link(ann, "d/f"), Link(ann, "d")]
    remember(site, "rebuild")
    ann.store("d/f", b"public")
    public = version_of(ann, "d/f")
    ann.store("d/f", b"private")
    restore_version(ann, "d/f", public)
    [manifest] = [path for path in site.objects("manifests") if public[2:] in path.name]
    manifest.unlink()
    assert go_back(site, "rebuild").count("ended: ") == 2
    assert ([link.get().status_code for link in links], ann.fetch("d/f")) == ([404] * 2, b"private")


@pytest.mark.parametrize("way", [*WITH_ALL_UPLOADS, long("restore")])
def test_exactly_what_was_moved_is_in_its_new_space(site, ann, way):
    for path in ("secret", "out/deep/a", "loose", "stays"):
        ann.store(path, path.encode(), space="crew")
    for path in ("in/shared", "in/private", "in/binned", "there and back"):
        ann.store(path, path.encode())
    remember(site, way)
    ann.post("move", params=CREW, json={"from": "loose", "to": "out/new/b"}).raise_for_status()
    ann.move("secret", "mine/secret", from_space="crew").raise_for_status()
    ann.move("out", "taken", from_space="crew").raise_for_status()
    ann.move("in/private", "private").raise_for_status()
    ann.delete("files/in/binned").raise_for_status()
    to_crew(ann, "in", "given")
    to_crew(ann, "there and back", "visit")
    ann.move("visit", "back", from_space="crew").raise_for_status()
    go_back(site, way)
    assert crews_files(ann) == {"stays": b"stays", "given/shared": b"in/shared"}
    assert files_of(ann) == {
        "mine/secret": b"secret",
        "taken/deep/a": b"out/deep/a",
        "taken/new/b": b"loose",
        "in/private": b"in/private",
        "in/binned": b"in/binned",
        "back": b"there and back",
    }


@pytest.mark.parametrize("way", WITH_ALL_UPLOADS)
def test_uploads_before_a_move_follow_it_and_those_after_it_do_not(site, ann, way):
    for path in ("old/kept", "old/changed", "file"):
        ann.store(path, b"1", space="crew")
    ann.store("in/f")
    remember(site, way)
    for path in ("old/changed", "old/added", "new/deep/f", "file"):
        ann.store(path, b"2", space="crew")
    for name in ("old", "new", "file"):
        ann.move(name, name, from_space="crew").raise_for_status()
    to_crew(ann, "in", "in")
    ann.store("old/kept", b"3")
    ann.store("in/never shared", b"3")
    go_back(site, way)
    assert crews_files(ann) == {"in/f": b"x"}
    assert [item["name"] for item in ann.get("folders", params=CREW).json()["items"]] == ["in"]
    moved = dict.fromkeys(("old/changed", "old/added", "new/deep/f", "file"), b"2")
    assert files_of(ann) == moved | {"old/kept": b"3", "in/never shared": b"3"}


def test_a_moved_item_takes_its_path_and_what_stood_there_is_kept(site, ann):
    ann.store("f", b"moved")
    ann.store("g", b"moved")
    ids = {"f": ann.store("f", b"old", space="crew")["id"]}
    remember(site, "rebuild")
    ids["g"] = ann.store("g", b"old", space="crew")["id"]
    for name in ids:
        to_crew(ann, name, name, overwrite=True)
    assert go_back(site, "rebuild").count("aside: ") == 2
    aside = {f"lost+found/{id_}/{name}": b"old" for name, id_ in ids.items()}
    assert crews_files(ann) == {"f": b"moved", "g": b"moved"} | aside


def test_a_restore_shows_a_team_no_version_that_was_withdrawn_before_the_move(site, ann):
    file_id = ann.store("purged", b"private")["id"]
    private = version_of(ann, "purged")
    ann.store("replaced", b"private")
    ann.store("public/f", space="crew")
    link = Link(ann, "public", space="crew")
    remember(site, "restore")
    for name in ("purged", "replaced"):
        ann.store(name, b"redacted")
    ann.delete("versions/purged", params={"version": private}).raise_for_status()
    to_crew(ann, "purged", "purged")
    to_crew(ann, "replaced", "public/replaced")
    findings = go_back(site, "restore")
    assert ("aside: " in findings, "ended: " in findings, link.get().status_code) == (
        True,
        True,
        404,
    )
    assert set(crews_files(ann)) == {"public/f", "public/replaced"}
    assert files_of(ann) == {f"lost+found/{file_id}/purged": b"private"}


def test_a_file_that_went_to_an_unknown_space_is_kept_in_a_new_account(site, ann):
    ann.store("f", b"kept", space="crew")
    remember(site, "restore")
    ann.post("teams", json={"name": "new"}).raise_for_status()
    ann.put(f"teams/new/members/{ann.name}", json={"role": "write"}).raise_for_status()
    order = {"from": "f", "to": "f", "from_space": "crew"}
    ann.post("move", params={"space": "new"}, json=order).raise_for_status()
    lose_catalogue(site)
    assert "user rescue recovered-" in site.succeed("restore", site.folder / "backup").stderr
    site.succeed("recover", site.folder / "out")
    [(path, content)] = files_in(site.folder / "out").items()
    assert (path.startswith("homes/recovered-"), content) == (True, b"kept")


@pytest.mark.parametrize("way", ["rebuild", long("restore")])
def test_a_token_gets_nothing_back_that_has_left_its_folder(site, ann, way):
    folders = ("moved", "by the trash", "to the team", "within", "deleted")
    ids = {name: ann.store(f"{name}/f")["id"] for name in folders}
    tokens = {name: ann.post("tokens", json={"path": name}).json()["token"] for name in folders}
    remember(site, way)
    ann.move("moved/f", "f").raise_for_status()
    ann.move("within/f", "within/g").raise_for_status()
    for name in ("by the trash", "deleted"):
        ann.delete(f"files/{name}/f").raise_for_status()
    ann.post(f"trash/{ids['by the trash']}/restore", json={"to": "g"}).raise_for_status()
    to_crew(ann, "to the team/f", "f")
    go_back(site, way)
    statuses = []
    for token in tokens.values():
        with site.client(token) as client:
            statuses.append(client.get_file("f").status_code)
    assert statuses == [401, 401, 404, 200, 200]


def test_a_token_ends_if_its_folder_has_come_back_to_another_path(site, ann):
    ann.store("lent/f")
    token = ann.post("tokens", json={"path": "lent"}).json()["token"]
    remember(site, "rebuild")
    ann.store("work/secret")
    ann.move("work", "done").raise_for_status()
    to_crew(ann, "lent", "lent")
    ann.move("lent", "work", from_space="crew").raise_for_status()
    go_back(site, "rebuild")
    with site.client(token) as client:
        assert client.get_file("secret").status_code == 401


def withdraw_and_move(site, ann):
    """The backup has a version of `f` that the team has never seen."""
    file_id = ann.store("f", b"private")["id"]
    private = version_of(ann, "f")
    remember(site, "restore")
    ann.store("f", b"redacted")
    ann.delete("versions/f", params={"version": private}).raise_for_status()
    to_crew(ann, "f", "f")
    return file_id


def history(api, path, **params):
    listed = api.get(f"versions/{path}", params=params).raise_for_status().json()["items"]
    ids = (each["version"] for each in listed)
    return [api.get_file(path, params=params | {"version": each}).content for each in ids]


def test_a_later_upload_brings_a_team_no_withdrawn_version(site, ann):
    withdraw_and_move(site, ann)
    ann.store("f", b"edited", space="crew")
    findings = go_back(site, "restore and keep")
    assert (history(ann, "f", **CREW), "gone: " in findings) == ([b"edited", b"redacted"], True)


@pytest.mark.parametrize("is_edited", [False, long(True)])
def test_a_later_move_brings_its_mover_no_withdrawn_version(site, ann, is_edited):
    with site.new_client() as bob:
        ann.put(f"teams/crew/members/{bob.name}", json={"role": "manage"}).raise_for_status()
        file_id = withdraw_and_move(site, ann)
        if is_edited:
            bob.store("f", b"edited", space="crew")
        bob.move("f", "f", from_space="crew").raise_for_status()
        go_back(site, "restore and keep")
        if is_edited:
            assert (history(bob, "f"), files_of(ann)) == ([b"edited", b"redacted"], {})
        else:
            assert files_of(bob) == {}
            assert history(ann, f"lost+found/{file_id}/f") == [b"redacted", b"private"]


@pytest.mark.folder
def test_a_backup_that_becomes_the_store_shows_a_team_no_withdrawn_version(site, ann):
    withdraw_and_move(site, ann)
    eventually(lambda: not sql(site, "SELECT * FROM garbage"))
    remember(site, "restore")
    site.succeed("recover", site.folder / "out", "--data", site.folder / "backup")
    assert sorted(files_in(site.folder / "out").values()) == [b"private", b"redacted"]
    lose_catalogue(site)
    shutil.rmtree(site.data / "store")
    shutil.copytree(site.folder / "backup/store", site.data / "store")
    go_back(site, "rebuild")
    assert history(ann, "f", **CREW) == [b"redacted"]
