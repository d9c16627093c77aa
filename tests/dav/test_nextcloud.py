"""Nextcloud's protocol, request by request. The phone apps' requests are from their source."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import pictures
from tests.dav.conftest import NEXTCLOUD
from tests.dav.support import DAV, NC, OC, Dav, entries, new_team, propfind_body, refusal
from tests.service.signing_in import sign_in
from tests.support import F, eventually, noise
from tests.upkeep.support import append

PARTS = [noise(F + 1, 1), noise(2 * F, 2), b"end"]
WHOLE = b"".join(PARTS)


def sha1(content):
    return f"SHA1:{hashlib.sha1(content).hexdigest()}"


def begin(cloud, name="u", parts=(), **headers):
    url = f"{cloud.origin}/remote.php/dav/uploads/{cloud.name}/{name}"
    assert cloud.status("MKCOL", url, **headers) == 201
    for chunk, content in parts:
        assert cloud.put(f"{url}/{chunk}", content).status_code == 201
    return url


def test_login_flow(shared_site, api):
    with shared_site.client() as device, shared_site.client() as browser:
        flow = device.post(
            f"{shared_site.url}/index.php/login/v2", headers={"User-Agent": "Laptop"}
        ).json()

        def poll(**how):
            return device.post(
                flow["poll"]["endpoint"], **how or {"data": {"token": flow["poll"]["token"]}}
            )

        page = browser.get(flow["login"]).headers["location"]
        route = f"device-logins/{page.removeprefix('/#connect?ticket=')}"
        assert (poll().status_code, browser.post(route).status_code) == (404, 401)
        browser.headers["X-CSRF-Token"] = sign_in(browser, api.name).json()["csrf_token"]
        assert (browser.get(route).json()["label"], poll().status_code) == ("Laptop", 404)
        assert browser.post(f"{route[:-4]}AAAA").status_code == 404
        assert [browser.post(route).status_code for _ in "12"] == [204, 404]
        assert poll(data={"token": route.partition("/")[2]}).status_code == 404
        given = poll(params={"token": flow["poll"]["token"]}).json()
        assert (given["server"], given["loginName"]) == (shared_site.url, api.name)
        assert (poll().status_code, browser.post(route).status_code) == (404, 404)
    [made] = [each for each in api.get("tokens").json()["items"] if each["label"] == "Laptop"]
    assert made["rights"] == "write"
    with Dav(shared_site, api, NEXTCLOUD, given["appPassword"]) as cloud:
        cloud.put("f")
        assert cloud.status("DELETE", f"{cloud.origin}/ocs/v2.php/core/apppassword") == 200
        assert cloud.status("GET", "f") == 401


def test_an_approval_ends_with_the_session_that_gave_it(shared_site, api):
    with shared_site.client() as browser:
        flow = browser.post(f"{shared_site.url}/index.php/login/v2").json()
        browser.headers["X-CSRF-Token"] = sign_in(browser, api.name).json()["csrf_token"]
        browser.post(f"device-logins/{flow['login'].rpartition('/')[2]}").raise_for_status()
        browser.delete("session").raise_for_status()
        assert browser.post(flow["poll"]["endpoint"], data=flow["poll"]).status_code == 404


def test_what_the_apps_ask_at_sign_in(shared_site):
    with shared_site.new_client(quota=200) as api, Dav(shared_site, api, NEXTCLOUD) as cloud:
        cloud.put("f", bytes(50))
        with shared_site.client() as anonymous:
            status = anonymous.get(f"{cloud.origin}/status.php").json()
            probe = anonymous.get(f"{cloud.origin}/index.php/204")
        assert (status["installed"], status["maintenance"]) == (True, False)
        assert (probe.status_code, probe.content) == (204, b"")
        assert [
            cloud.status("HEAD", url) for url in (f"{cloud.origin}/remote.php/dav", "", "no")
        ] == [200, 200, 404]
        reply = cloud.send("GET", f"{cloud.origin}/ocs/v1.php/cloud/capabilities?format=json")
        assert re.search(r'"statuscode":(\d+)', reply.text)[1] == "100"
        data = reply.json()["ocs"]["data"]
        assert data["version"].keys() >= {"major", "minor", "micro", "string", "edition"}
        assert data["capabilities"]["files_sharing"]["api_enabled"] is False
        user = cloud.send("GET", f"{cloud.origin}/ocs/v2.php/cloud/user").json()["ocs"]
        assert (user["meta"]["statuscode"], user["data"]["id"]) == (200, api.name)
        assert user["data"]["quota"] == {
            "used": 50,
            "free": 150,
            "total": 200,
            "relative": 25,
            "quota": 200,
        }


def test_a_phone_uploads_a_photo_and_lists_it(cloud):
    more = {"x_oc_mtime": "1700000000.25", "x_nc_webdav_auto_mkcol": 1, "overwrite": "true"}
    about = cloud.put("Photos/2023/a.jpg", b"photo", **more).headers
    assert (about["x-oc-mtime"], about["oc-etag"]) == ("accepted", about["etag"])
    asked = "d:getlastmodified oc:id oc:fileid oc:size oc:favorite nc:has-preview nc:is-encrypted"
    reply = cloud.send("PROPFIND", "Photos/2023/", propfind_body(*asked.split()), depth=1)
    [folder, photo] = entries(reply)
    assert folder.href == f"{cloud.prefix}/Photos/2023/"
    assert "<d:propstat><d:prop><d:getlastmodified>Tue, 14 Nov 2023 22:13:20 GMT<" in reply.text
    assert all(element.text for element in photo.found.values())
    assert (photo.text(f"{OC}id"), photo.text(f"{NC}has-preview")) == (about["oc-fileid"], "true")
    assert 0 < int(photo.text(f"{OC}fileid")) < 2**63
    assert photo.text(f"{OC}size") == folder.text(f"{OC}size") == "5"


def test_a_phone_gets_previews_of_its_own_files_alone(shared_site, api, cloud):
    with shared_site.new_client(admin=True) as admin:
        team = new_team(admin, {api: "write"})
    cloud.put(f"{team}/a b.jpg", pictures.photo(orientation=6))
    cloud.put(f"{team}/notes.txt", b"text")
    asked = propfind_body("oc:fileid", "nc:has-preview")
    found = entries(cloud.send("PROPFIND", f"{team}/", asked, depth=1))
    assert [each.text(f"{NC}has-preview") for each in found] == ["false", "true", "false"]
    folder, photo, notes = (each.text(f"{OC}fileid") for each in found)
    preview = f"{cloud.origin}/index.php/core/preview"
    android = f"{preview}?fileId={photo}&x=256&y=256&a=1&mode=cover&forceIcon=0"
    for url, width in {
        android: 512,
        f"{preview}?fileId={photo}&x=1024&y=1024&a=1&mode=cover&mimeFallback=0&etag=1": 600,
        f"{preview}.png?file=%2F{team}%2Fa+b.jpg&x=540&y=1200&a=1&mode=cover&forceIcon=0": 600,
        f"{cloud.origin}/index.php/apps/files/api/v1/thumbnail/256/256//{team}/a%20b.jpg": 512,
    }.items():
        reply = cloud.send("GET", url).raise_for_status()
        assert pictures.is_upright(reply.content)
        assert pictures.opened(reply.content).width == width
    assert [cloud.status("GET", f"{preview}?fileId={each}") for each in (folder, notes)] == [
        404
    ] * 2
    with shared_site.new_client() as outsider, shared_site.client() as stranger:
        assert (outsider.get(android).status_code, stranger.get(android).status_code) == (404, 401)


def test_ids_outlive_changes_and_folder_etags_do_not(cloud):
    def state():
        return [cloud.value(path, "d:getetag") for path in ("", "a", "a/b", "other")]

    cloud.mkcol("a", "a/b", "other")
    file_id, before = cloud.put("a/b/f").headers["oc-fileid"], state()
    cloud.api.store("a/b/f", b"new")
    assert [old == new for old, new in zip(before, state(), strict=True)] == [False] * 3 + [True]
    cloud.move("a", "moved")
    assert cloud.value("moved/b/f", "oc:id") == file_id


@pytest.mark.parametrize(
    "names",
    [
        ["0000000000000000", "0000000000000001", "0000000000000002"],
        ["1", "2", "3"],
        [f"{0:015}-{F:015}", f"{F + 1:015}-{3 * F:015}", f"{3 * F + 1:015}-{3 * F + 3:015}"],
    ],
)
def test_chunks_in_any_order_are_joined_without_a_copy(shared_site, cloud, names):
    before, url = shared_site.objects("blobs"), begin(cloud)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(cloud.put, [f"{url}/{name}" for name in names[::-1]], PARTS[::-1]))
    blobs = shared_site.objects("blobs") - before
    listed = [
        (entry.name, int(entry.text(f"{DAV}getcontentlength"))) for entry in cloud.list(url)[1:]
    ]
    assert listed == list(zip(names, map(len, PARTS), strict=True))
    more = {"oc_checksum": sha1(WHOLE), "x_oc_mtime": 1000}
    reply = cloud.send("MOVE", f"{url}/.file", destination=f"{cloud.prefix}/f", **more)
    assert (reply.status_code, reply.headers["oc-fileid"]) == (201, cloud.value("f", "oc:id"))
    assert (cloud.get("f"), cloud.value("f", "oc:checksums")) == (WHOLE, sha1(WHOLE))
    assert (len(blobs), shared_site.objects("blobs") - before) == (3, blobs)
    assert (cloud.api.used(), cloud.status("PROPFIND", url, depth=0)) == (len(WHOLE), 404)
    assert cloud.item("f")["modified_at"] == "1970-01-01T00:16:40Z"


def test_a_chunk_can_be_sent_again_or_dropped(shared_site, cloud):
    before = shared_site.objects("blobs")
    url = begin(cloud, parts=[(1, b"wrong"), (2, b""), (3, b"b"), (9, b"stale")])
    assert cloud.status("MKCOL", url) == 405
    assert cloud.put(f"{url}/1", b"a").status_code == 204
    cloud.delete(f"{url}/9")
    assert (cloud.api.used(), len(shared_site.objects("blobs") - before)) == (2, 3)
    assert (cloud.move(f"{url}/.file", "f"), cloud.get("f")) == (201, b"ab")
    assert shared_site.objects("blobs") <= before
    begin(cloud)


@pytest.mark.parametrize(
    ("chunks", "headers", "status"),
    [
        ((1, 3), {}, 400),
        ((2, 3), {}, 400),
        ((), {}, 400),
        ((1, 2), {"oc_total_length": 3}, 400),
        ((1, 2), {"oc_checksum": sha1(b"other")}, 400),
        ((1, 2), {"if_match": '"other"'}, 412),
        ((1, 2), {"if_": '<{prefix}/f> (["other"])'}, 412),
        ((1, 2), {"overwrite": "F"}, 412),
    ],
)
def test_a_refused_join_changes_nothing(cloud, chunks, headers, status):
    cloud.put("f", b"kept")
    url = begin(cloud, parts=[(number, b"x") for number in chunks])
    given = {name: str(value).format(prefix=cloud.prefix) for name, value in headers.items()}
    assert (cloud.move(f"{url}/.file", "f", **given), cloud.history("f")) == (status, [b"kept"])
    assert len(cloud.names(url)) == len(chunks)


def test_the_desktop_client_replaces_only_the_version_that_it_knows(cloud):
    etag, url = cloud.put("a b", b"old").headers["etag"], begin(cloud, parts=[(0, b"new")])
    assert cloud.move(f"{url}/.file", "a b", if_=f"<{cloud.prefix}/a%20b> ([{etag}])") == 204


def test_chunks_count_against_the_quota_of_where_they_go(shared_site, admin):
    with shared_site.new_client(quota=10) as api, Dav(shared_site, api, NEXTCLOUD) as cloud:
        team = new_team(admin, {api: "write"}, quota=30)
        folder = f"{cloud.origin}/remote.php/dav/uploads/{api.name}"
        assert cloud.status("MKCOL", f"{folder}/big", oc_total_length=11) == 507
        told = begin(cloud, "told", [(1, bytes(20))], destination=cloud.at(f"{team}/a"))
        untold = begin(cloud, "untold", [(1, bytes(6))])
        assert refusal(cloud.send("PUT", f"{untold}/2", iter([bytes(5)])))[0] == 507
        assert cloud.move(f"{told}/.file", "too big for the home") == 507
        assert [
            cloud.move(f"{told}/.file", f"{team}/a"),
            cloud.move(f"{untold}/.file", f"{team}/b"),
        ] == [201] * 2
        assert (api.used(), cloud.value(team, "d:quota-used-bytes")) == (0, "26")


def test_an_unfinished_upload_is_its_senders_and_can_be_cancelled(shared_site, cloud, colleague):
    before, url = shared_site.objects("blobs"), begin(cloud, parts=[(1, b"chunk")])
    assert colleague.status("PROPFIND", url.replace(cloud.name, colleague.name), depth=1) == 404
    [listed] = cloud.api.get("uploads").json()["items"]
    assert (listed["offset"], listed["is_resumable"]) == (5, False)
    assert append(cloud.api, f"uploads/{listed['id']}", 5, b"x").status_code == 409
    cloud.api.delete(
        f"uploads/{listed['id']}", headers={"Tus-Resumable": "1.0.0"}
    ).raise_for_status()
    assert (cloud.status("PUT", f"{url}/2"), cloud.api.used()) == (404, 0)
    eventually(lambda: shared_site.objects("blobs") <= before)


def test_a_missing_checksum_is_worked_out_for_who_needs_it(cloud):
    for name in ("a", "b"):
        cloud.api.store(name, name.encode())
    assert cloud.stat("a", "oc:checksums", "d:getetag").statuses[f"{OC}checksums"] == 404
    assert cloud.value("a", "oc:checksums") == sha1(b"a")
    assert cloud.send("PATCH", "b", x_recalculate_hash="sha1").headers["oc-checksum"] == sha1(b"b")
    assert cloud.stat("b", "oc:checksums", "d:getetag").text(f"{OC}checksums") == sha1(b"b")
