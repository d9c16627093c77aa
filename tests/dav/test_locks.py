import time

import pytest

from tests.dav.support import DAV, Dav, lockinfo, new_team, refusal
from tests.site import problem
from tests.upkeep.support import append, begin_upload


def test_a_lock_binds_every_entrance(dav, cloud):
    api = dav.api
    first = api.store("d/f", b"one")["etag"].strip('"')
    api.store("d/f", b"two")
    api.store("other")
    upload = begin_upload(api, "d/f", 1)
    chunks = f"{cloud.origin}/remote.php/dav/uploads/{cloud.name}/u"
    cloud.mkcol(chunks)
    cloud.put(f"{chunks}/1")
    token = dav.lock("d/f")
    refused = [
        api.put_file("d/f"),
        api.post("folders/d", files=[("f", ("f", b"1"))]),
        api.patch("files/d/f", json={"modified_at": "2020-01-01T00:00:00Z"}),
        api.delete("files/d/f"),
        api.delete("folders/d"),
        api.move("d/f", "g"),
        api.move("d", "e"),
        api.move("other", "d/f", overwrite=True),
        api.post("copy", json={"from": "other", "to": "d/f", "overwrite": True}),
        api.post("versions/d/f", json={"version": first}),
        append(api, upload, 0, b"x"),
    ]
    assert {problem(reply) for reply in refused} == {(423, "locked")}
    assert (cloud.status("PUT", "d/f"), cloud.move(f"{chunks}/.file", "d/f")) == (423, 423)
    assert dav.history("d/f") == [b"two", b"one"]
    dav.unlock("d/f", token)
    assert api.put_file("d/f").status_code == 200


def test_a_folders_lock_binds_links_and_the_trash(dav, shared_site):
    api = dav.api
    api.store("d/gone")
    api.delete("files/d/gone")
    link = api.post("shares", json={"path": "d", "kind": "drop", "max_bytes": 9}).json()["url"]
    dav.lock("d", depth=0)
    with shared_site.client() as visitor:
        reply = visitor.put(f"links/{link.rpartition('/')[2]}/files/new", content=b"x")
    assert (problem(reply), dav.name in reply.text) == ((423, "locked"), False)
    assert api.post(f"trash/{api.get('trash').json()['items'][0]['id']}/restore").status_code == 423
    assert api.put("folders/d/sub").status_code == 423


def test_a_lock_that_is_taken_during_an_upload_stops_it(dav):
    dav.put("f", b"one")

    def body():
        yield b"late"
        dav.lock("f")

    assert problem(dav.api.put_file("f", body())) == (423, "locked")


def test_a_token_is_of_use_only_to_its_account(dav, colleague, admin):
    path = f"{new_team(admin, {dav.api: 'write', colleague.api: 'manage'})}/f"
    token = dav.lock(path)
    status, message = refusal(colleague.send("PUT", path, b"y", if_=f"({token})"))
    assert (status, dav.name in message) == (423, True)
    assert colleague.status("UNLOCK", path, lock_token=token) == 403
    assert colleague.status("LOCK", path, if_=f"({token})") == 412
    dav.put(path, if_=f"({token})")


def test_the_browser_shows_the_holder_and_breaks_the_lock(dav, colleague, admin, shared_site):
    team = new_team(admin, {dav.api: "write", colleague.api: "write"})
    dav.mkcol(f"{team}/d")
    token, space = dav.lock(f"{team}/d/f"), {"space": team}
    [listed] = colleague.api.get("folders/d", params=space).json()["items"]
    assert listed["lock"] == colleague.item("d/f", **space)["lock"]
    assert (listed["lock"]["holder"], listed["lock"]["is_inherited"]) == (dav.name, False)
    link = dav.api.post("shares", params=space, json={"path": "d"}).json()["url"].rpartition("/")[2]
    with shared_site.client() as visitor:
        assert visitor.get(f"links/{link}/folders").json()["items"][0]["lock"] is None
    assert colleague.api.delete("locks/d", params=space).status_code == 204
    colleague.put(f"{team}/d/f", b"theirs")
    assert dav.status("PUT", f"{team}/d/f", if_=f"({token})") == 412


def test_a_lock_expires_unless_it_is_refreshed(dav):
    dav.lock("short", timeout="Second-1")
    token = dav.lock("renewed", timeout="Second-2")
    assert "Second-3600" in dav.send("LOCK", "renewed", if_=f"({token})", timeout="Infinite").text
    time.sleep(2)
    assert [dav.status("PUT", name) for name in ("short", "renewed")] == [204, 423]


def test_a_deep_lock_and_one_below_it_exclude_each_other(dav):
    dav.mkcol("a", "a/b")
    token = dav.lock("a/b/f")
    assert dav.status("LOCK", "a", lockinfo()) == 423
    dav.unlock("a/b/f", token)
    dav.lock("a")
    assert dav.status("LOCK", "a/b/f", lockinfo("shared")) == 423
    discovery = dav.stat("a/b/f", "d:lockdiscovery").found[f"{DAV}lockdiscovery"]
    assert discovery.findtext(f".//{DAV}lockroot/{DAV}href") == "/dav/a/"


def test_a_lock_stays_with_the_path_and_changes_nothing_else(dav):
    dav.put("f", x_oc_mtime=1000)
    before, token = dav.item("f"), dav.lock("f")
    assert dav.item("f") | {"lock": None} == before
    assert dav.move("f", "g", if_=f"({token})") == 201
    assert dav.status("PUT", "g") == 204


@pytest.mark.once
def test_a_lock_holds_across_workers_and_a_kill(site):
    with site.start().new_client() as api, Dav(site, api) as dav:
        token = dav.lock("f")
        site.stop(kill=True)
        site.start("--workers", "2")
        assert {dav.status("PUT", "f", connection="close") for _ in range(8)} == {423}
        dav.put("f", if_=f"({token})")
