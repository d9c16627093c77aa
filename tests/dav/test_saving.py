"""Editors' saves, as they reach a server through a mounted drive."""

import pytest

from tests.dav.support import Dav, new_team
from tests.support import F, noise

SANDBOX = "doc.txt.sb-515b24a2-00Ug5l"
SAVES = {
    "gedit": "put .goutputstream-RKWC3X, move .goutputstream-RKWC3X doc.txt",
    "sed, Kate and rsync": "put sedAb12Cd, move sedAb12Cd doc.txt",
    "Word": "note ~$doc.txt, put ~WRD0000.tmp, move doc.txt ~WRL0001.tmp, "
    "move ~WRD0000.tmp doc.txt, delete ~WRL0001.tmp, delete ~$doc.txt",
    "Excel": "put 34429E5E.tmp, move doc.txt A9A97EC7.tmp, move 34429E5E.tmp doc.txt, "
    "delete A9A97EC7.tmp",
    "old Excel and Photoshop": "put Cedd4100, delete doc.txt, move Cedd4100 doc.txt",
    "LibreOffice": "note .~lock.doc.txt#, put lu1234abcd.tmp, move lu1234abcd.tmp doc.txt, "
    "delete .~lock.doc.txt#",
    "Vim": "note .doc.txt.swp, note 4913, delete 4913, move doc.txt doc.txt~, put doc.txt, "
    "delete doc.txt~, delete .doc.txt.swp",
    "JetBrains": "put doc.txt___jb_tmp___, move doc.txt doc.txt___jb_old___, "
    "move doc.txt___jb_tmp___ doc.txt, delete doc.txt___jb_old___",
    "macOS": f"mkcol {SANDBOX}, put {SANDBOX}/doc.txt, note {SANDBOX}/._doc.txt, "
    f"move doc.txt {SANDBOX}/old, move {SANDBOX}/doc.txt doc.txt, delete {SANDBOX}/old, "
    f"delete {SANDBOX}/._doc.txt, delete {SANDBOX}",
    "over a backup made first": "put ~WRD0000.tmp, touch ~WRL0001.tmp, move doc.txt ~WRL0001.tmp, "
    "move ~WRD0000.tmp doc.txt, delete ~WRL0001.tmp",
    "by any name": "move doc.txt was-here, put doc.txt, delete was-here",
}
KEEPS_A_BACKUP = {
    "doc.txt~": "move doc.txt doc.txt~, put doc.txt",
    "doc.bak": "put savAB12.tmp, clear doc.bak, move doc.txt doc.bak, move savAB12.tmp doc.txt",
}


def play(dav, steps, content, folder=""):
    """A file is first made empty, as Finder and Explorer do. Gives the new content's ETag."""
    for step in steps.split(", "):
        verb, *names = step.split()
        path, *more = (folder + name for name in names)
        if verb == "put":
            assert dav.put(path, b"").status_code == 201
            etag = dav.put(path, content, x_oc_mtime=1_600_000_000).headers["etag"]
        elif verb in ("note", "touch"):
            dav.put(path, b"in use" if verb == "note" else b"")
        elif verb == "move":
            assert dav.move(path, *more) in (201, 204)
        elif verb == "mkcol":
            dav.mkcol(path)
        else:
            assert dav.status("DELETE", path) == 204 or verb == "clear"
    return etag


@pytest.mark.parametrize("editor", SAVES)
def test_a_save_keeps_the_id_the_link_and_the_history(dav, editor):
    versions = [b"first"]
    file_id, fetch = dav.api.store("doc.txt", versions[0])["id"], dav.link("doc.txt")
    for content in (b"second", noise(F + 1)):
        etag = play(dav, SAVES[editor], content)
        versions.insert(0, content)
        item = dav.item("doc.txt")
        assert (item["id"], item["etag"], item["modified_at"]) == (
            file_id,
            etag,
            "2020-09-13T12:26:40Z",
        )
        assert fetch().content == content
    assert (dav.history("doc.txt"), dav.names(), dav.trash()) == (versions, ["doc.txt"], [])
    dav.api.delete("trash").raise_for_status()
    assert dav.api.used() == sum(map(len, versions))


@pytest.mark.parametrize("backup", KEEPS_A_BACKUP)
def test_a_backup_that_is_kept_is_a_copy(dav, backup):
    file_id = dav.api.store("doc.txt", b"first")["id"]
    for content in (b"second", b"third"):
        play(dav, KEEPS_A_BACKUP[backup], content)
    assert (dav.item("doc.txt")["id"], dav.get(backup)) == (file_id, b"second")
    assert (dav.history("doc.txt"), dav.trash()) == ([b"third", b"second", b"first"], [])


def test_a_teams_writer_saves_a_colleagues_file_by_way_of_the_home(dav, colleague, admin):
    team = new_team(admin, {dav.api: "write", colleague.api: "manage"})
    file_id = colleague.api.store("doc.txt", b"first", space=team)["id"]
    play(dav, SAVES["Word"], b"second", f"{team}/")
    dav.mkcol(".TemporaryItems")
    play(dav, f"put .TemporaryItems/doc.txt, move .TemporaryItems/doc.txt {team}/doc.txt", b"third")
    assert dav.item("doc.txt", space=team)["id"] == file_id
    assert dav.history("doc.txt", space=team) == [b"third", b"second", b"first"]
    assert (dav.trash(space=team), dav.trash(), dav.api.used()) == ([], [], 0)


def test_a_save_heeds_and_keeps_locks(dav):
    file_id = dav.api.store("doc", b"first")["id"]
    token = dav.lock("doc")
    dav.put("tmp", b"second")
    assert (dav.move("tmp", "doc"), dav.get("tmp")) == (423, b"second")
    assert dav.move("tmp", "doc", if_=f"({token})") == 204
    assert dav.status("PUT", "doc") == 423
    assert dav.move("doc", "old", if_=f"({token})") == 201
    token = dav.lock("doc")
    dav.put("doc", b"third", if_=f"({token})")
    dav.delete("old")
    assert (dav.item("doc")["id"], dav.status("PUT", "doc")) == (file_id, 423)
    dav.unlock("doc", token)


def test_a_save_needs_no_room_for_its_copy(shared_site):
    with shared_site.new_client(quota=10) as api, Dav(shared_site, api) as dav:
        api.store("doc.txt", b"four")
        play(
            dav,
            SAVES["Word"].replace("note ~$doc.txt, ", "").removesuffix(", delete ~$doc.txt"),
            b"six by",
        )
        assert (dav.history("doc.txt"), api.used()) == ([b"six by", b"four"], 10)


@pytest.mark.parametrize(
    "steps",
    [
        "move doc.txt kept.txt, put doc.txt",
        "delete doc.txt, put doc.txt",
        "delete doc.txt, put t, move t doc.txt",
    ],
)
def test_a_link_does_not_pass_to_another_file_of_the_same_name(dav, steps):
    file_id, fetch = dav.api.store("doc.txt", b"public")["id"], dav.link("doc.txt")
    play(dav, steps, b"private")
    assert dav.item("doc.txt")["id"] != file_id
    assert b"private" not in fetch().content


def test_anothers_requests_are_no_part_of_a_save(shared_site, dav):
    file_id = dav.api.store("doc.txt", b"first")["id"]
    dav.move("doc.txt", "doc.txt~")
    with Dav(shared_site, dav.api) as other_device:
        other_device.put("doc.txt", b"second")
    assert dav.item("doc.txt~")["id"] == file_id


def test_a_file_with_a_link_keeps_its_own_id_when_it_replaces_another(dav):
    dav.api.store("old", b"old")
    file_id, fetch = dav.api.store("new", b"new")["id"], dav.link("new")
    assert dav.move("new", "old") == 204
    assert (dav.item("old")["id"], fetch().content, dav.trash()) == (file_id, b"new", ["old"])


def test_no_trick_with_names_erases_anything(dav):
    for name in ("a", "b", "c", "d/f", "mine.tmp", "mine.bak", "mine~"):
        dav.api.store(name, f"the only {name}".encode())
    dav.move("a", "~WRL0001.tmp")
    dav.delete("~WRL0001.tmp")
    dav.put("b", b"junk")
    dav.move("b", "c")
    dav.move("d", SANDBOX)
    for name in (f"{SANDBOX}/f", "mine.tmp", "mine.bak", "mine~"):
        dav.delete(name)
    assert dav.trash() == ["mine~", "mine.bak", "mine.tmp", f"{SANDBOX}/f", "b", "~WRL0001.tmp"]
    assert dav.history("c") == [b"junk", b"the only c"]


def test_a_colleagues_temporary_goes_to_the_trash(dav, colleague, admin):
    team = new_team(admin, {dav.api: "write", colleague.api: "write"})
    colleague.put(f"{team}/.doc.swp", b"unsaved work")
    dav.delete(f"{team}/.doc.swp")
    assert dav.trash(space=team) == [".doc.swp"]


def test_a_temporary_can_still_be_brought_back(dav):
    for name in (".doc.swp", "20240131.tmp"):
        dav.put(name, b"unsaved work")
        dav.delete(name)
    [hidden] = dav.api.get("trash", params={"temporaries": True}).json()["items"]
    assert (dav.trash(), hidden["expires_at"] > hidden["deleted_at"]) == (["20240131.tmp"], True)
    dav.api.post(f"trash/{hidden['id']}/restore").raise_for_status()
    assert dav.get(".doc.swp") == b"unsaved work"


def test_a_file_is_not_passed_off_as_a_temporary_a_placeholder_or_a_copy(dav):
    dav.api.store("photo.jpg", b"the only one")
    play(dav, "put .DS_Store, move photo.jpg .DS_Store, delete .DS_Store", b"junk")
    dav.unlock("f", dav.lock("f"))
    empty = dav.item("f")["etag"].strip('"')
    dav.api.store("f", b"content")
    dav.api.post("versions/f", json={"version": empty}).raise_for_status()
    dav.delete("f")
    dav.api.store("doc", b"first")
    play(dav, "move doc doc~, put doc, move doc~ kept, delete kept", b"second")
    assert dav.trash() == ["kept", "f", ".DS_Store"]


@pytest.mark.parametrize(
    ("name", "then"), [("flyer", "put scan, delete flyer"), ("scan.bak", "put scan")]
)
def test_a_link_that_is_made_after_a_rename_stays_with_that_content(dav, name, then):
    dav.api.store("scan", b"public")
    dav.move("scan", name)
    fetch = dav.link(name)
    play(dav, then, b"private")
    assert b"private" not in fetch().content


def test_a_managers_save_by_way_of_the_home_keeps_the_teams_document(dav, admin):
    team = new_team(admin, {dav.api: "manage"})
    file_id, work = dav.api.store("doc", b"first", space=team)["id"], ".TemporaryItems"
    steps = f"mkcol {work}, put {work}/new, move {team}/doc {work}/old, move {work}/new {team}/doc"
    play(dav, f"{steps}, delete {work}/old", b"second")
    assert (dav.item("doc", space=team)["id"], dav.trash(), dav.trash(space=team)) == (
        file_id,
        [],
        [],
    )
