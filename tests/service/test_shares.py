"""Links to files and folders, used as a stranger would use them."""

import io
import re
import subprocess
import time
import zipfile
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from urllib.parse import quote

import pytest
from sqlalchemy import select, update

from app.db.access_rows import SHARE_GRANTS, SHARES
from app.db.schema import share_grants, shares
from app.links import visit_grants
from app.runtime.clock import SECOND, now
from tests.service.links import (
    GONE,
    LOCKED,
    USED_UP,
    Link,
    change,
    change_sealed,
    in_parallel,
    visitor,
)
from tests.site import Site, flip_byte, problem
from tests.support import EPOCH, F, eventually, free_port, noise, program
from tests.upkeep.support import lose_catalogue


def names_in(reply):
    return sorted(zipfile.ZipFile(io.BytesIO(reply.raise_for_status().content)).namelist())


@pytest.fixture
def admin(shared_site):
    with shared_site.new_client(admin=True) as client:
        yield client


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    """Two workers, set up for a TLS proxy under a sub-path."""
    with Site(tmp_path_factory.mktemp("proxied")) as site:
        site.port = free_port()
        yield site.start(workers=2, public_url="https://files.example/room")


def test_a_link_gives_its_file_until_it_is_revoked(api, shared_site):
    api.store("docs/a.txt", b"hello")
    link = Link(api, "docs/a.txt")
    assert link.made["url"] == f"{shared_site.url}/s/{link.secret}"
    assert link.made["download_url"].startswith(f"{link.address}/as/")
    assert link.get().json() == {
        "kind": "download",
        "type": "file",
        "name": "a.txt",
        "size": 5,
        "expires_at": None,
        "downloads_left": None,
        "bytes_left": None,
    }
    assert link.get("/download").content == b"hello"
    assert link.listed() == link.made | {"downloads": 1}
    assert api.get("shares?path=docs/a.txt").json()["items"] == [link.listed()]
    assert api.get("shares?path=docs").json()["items"] == []
    for below in ("/folders/", "/download/a.txt"):
        assert problem(link.get(below)) == GONE

    with shared_site.new_client() as other:
        assert other.get("shares").json()["items"] == []
        assert problem(other.delete(f"shares/{link.id}")) == GONE
        assert problem(other.post("shares", json={"path": "docs/a.txt"})) == GONE
    assert api.delete(f"shares/{link.id}").status_code == 204
    assert problem(link.get()) == problem(link.get("/download")) == GONE


def test_bad_terms_are_refused(api):
    api.store("a")
    for terms in (
        {"expires_at": "0001-01-01T00:00:00+14:00"},
        {"expires_at": "9999-12-31T23:59:59-14:00"},
        {"expires_at": "2999-01-01T00:00:00"},
        {"max_downloads": 0},
        {"max_downloads": 2**70},
        {"max_bytes": 5},
        {"password": ""},
        {"pasword": "a slip must not make an open link"},
        {"kind": "drop"},
        {"kind": "drop", "path": "", "max_downloads": 1},
    ):
        reply = api.post("shares", json={"path": "a"} | terms)
        assert problem(reply) == (400, "invalid_request"), terms
    assert api.get("shares").json()["items"] == []


def test_names_and_bytes_are_exact(api):
    names = ["a,b.txt", 'a"b.txt', "я.txt", "a#b", "a&b", "a+b", "a b", "9%h", "n" * 255]
    sizes = [0, 1, F - 1, F, F + 1, 3 * F, 2, 3, 4]
    files = {name: noise(size) for name, size in zip(names, sizes, strict=True)}
    for name, content in files.items():
        api.store(f"top/{name}", content)
    folder = Link(api, "top")
    assert sorted(item["name"] for item in folder.get("/folders/").json()["items"]) == sorted(files)
    assert names_in(folder.get("/download")) == sorted(name.replace('"', "%22") for name in files)
    for name, content in files.items():
        for reply in (
            folder.get(f"/download/{quote(name)}"),
            Link(api, f"top/{name}").get("/download"),
        ):
            assert (reply.status_code, reply.content) == (200, content)
            [disposition] = reply.headers.get_list("content-disposition")
            assert disposition.isascii()
            message = EmailMessage()
            message["content-disposition"] = disposition
            assert message["content-disposition"].params["filename"] == name


def test_ranges_and_head(api):
    api.store("top/a", b"hello")
    api.store("top/big", big := noise(EPOCH + F))
    link = Link(api, "top")
    for asked, content in (("-2", b"lo"), ("0-9", b"hello")):
        reply = link.get("/download/a", headers={"range": f"bytes={asked}"})
        assert (reply.status_code, reply.content) == (206, content)
    reply = link.get("/download/a", headers={"range": "bytes=5-"})
    assert (reply.status_code, reply.headers["content-range"]) == (416, "bytes */5")
    for edge in (F, EPOCH):
        reply = link.get("/download/big", headers={"range": f"bytes={edge - 2}-{edge + 1}"})
        assert reply.content == big[edge - 2 : edge + 2]

    def lasting(reply):
        varying = ("date", "x-request-id", "set-cookie", "transfer-encoding")
        return reply.status_code, [h for h in reply.headers.items() if h[0] not in varying]

    for below in ("", "/folders/", "/download", "/download/a", "/download/absent"):
        assert lasting(link.request("HEAD", below)) == lasting(link.get(below))


def test_a_folder_link_reaches_nothing_outside_its_folder(api):
    for path in ("top/shared/sub/a", "top/shared/b", "top/private"):
        api.store(path)
    link = Link(api, "top/shared")
    first = link.get("/folders?limit=1").json()
    second = link.get("/folders/", params={"cursor": first["next_cursor"]}).json()
    assert [item["name"] for item in first["items"] + second["items"]] == ["b", "sub"]
    assert names_in(link.get("/download/sub")) == ["a"]
    for route in ("download", "folders"):
        for escape in ("%2E%2E/private", "..%2Fprivate", "/top/private"):
            assert problem(link.get(f"/{route}/{escape}")) == (400, "invalid_name")
        assert problem(link.get(f"/{route}/top")) == GONE
    api.move("top/shared/b", "top/b").raise_for_status()
    assert problem(link.get("/download/b")) == GONE
    assert problem(link.request("PUT", "/files/new", content=b"x")) == GONE


@pytest.mark.once
@pytest.mark.parametrize("name", ["page.html", "image.svg", "bare"])
def test_no_script_runs(api, name):
    api.store(name, b"<svg xmlns='http://www.w3.org/2000/svg'><script>alert(1)</script></svg>")
    link = Link(api, name)
    for headers in ({}, {"range": "bytes=0-"}):
        reply = link.get("/download?inline=true", headers=headers).raise_for_status()
        assert reply.headers["content-type"] == "application/octet-stream"
        assert reply.headers["content-disposition"].startswith("attachment")
        assert reply.headers["x-content-type-options"] == "nosniff"
        assert "sandbox" in reply.headers["content-security-policy"]


def test_a_link_follows_its_item_and_rests_while_that_is_in_the_trash(api):
    api.store("old/a", b"mine")
    link = Link(api, "old/a")
    api.move("old/a", "old/b").raise_for_status()
    top = api.move("old", "new").raise_for_status().json()
    api.store("old/a", b"another file")
    api.store("new/b", b"mine, changed")
    assert (link.get().json()["name"], link.listed()["path"]) == ("b", "new/b")
    assert link.get("/download").content == b"mine, changed"

    api.delete("folders/new").raise_for_status()
    assert (problem(link.get("/download")), link.listed()["path"]) == (GONE, None)
    api.post(f"trash/{top['id']}/restore").raise_for_status()
    assert link.get("/download").content == b"mine, changed"
    api.delete("folders/new").raise_for_status()
    api.delete("trash").raise_for_status()
    assert api.get("shares").json()["items"] == []


def test_a_link_stops_with_its_owner(api, admin):
    api.store("a")
    link = Link(api, "a")
    for disabled, status in ((True, 404), (False, 200)):
        admin.patch(f"accounts/{api.name}", json={"disabled": disabled}).raise_for_status()
        assert link.get("/download").status_code == status
    admin.delete(f"accounts/{api.name}?delete_files=true").raise_for_status()
    assert problem(link.get("/download")) == GONE


def test_links_in_a_team_belong_to_its_writers(api, admin):
    team = admin.post("teams", json={"name": f"links of {api.name}"}).json()["id"]

    def set_role(client, role):
        admin.put(f"teams/{team}/members/{client.name}", json={"role": role}).raise_for_status()

    def seen_by(client):
        return [each["id"] for each in client.get(f"shares?path=a&space={team}").json()["items"]]

    set_role(api, "write")
    set_role(admin, "read")
    api.store("a", space=team)
    link, second = Link(api, "a", team), Link(api, "a", team)
    assert problem(admin.post(f"shares?space={team}", json={"path": "a"})) == (403, "forbidden")
    assert (seen_by(admin), problem(admin.delete(f"shares/{second.id}"))) == ([], GONE)
    set_role(admin, "write")
    assert seen_by(admin) == [second.id, link.id]
    assert admin.delete(f"shares/{second.id}").status_code == 204

    assert link.get("/download").content == b"x"
    set_role(api, "read")
    assert problem(link.get("/download")) == GONE
    admin.delete(f"teams/{team}/members/{api.name}").raise_for_status()
    assert problem(link.get("/download")) == GONE
    assert api.get("shares").json()["items"] == []


def test_a_link_expires_even_for_those_who_hold_a_grant(api, shared_site):
    api.store("a")
    when = datetime.now(UTC) + timedelta(days=1)
    link = Link(api, "a", expires_at=when.isoformat())
    assert datetime.fromisoformat(link.get().json()["expires_at"]) == when
    with visitor() as client:
        client.get(link.download).raise_for_status()
        mine = shares.c.id == bytes.fromhex(link.id)
        change_sealed(shared_site, SHARES, mine, expires_at=now())
        assert problem(client.get(link.download)) == (410, "link_expired")


def test_previews_and_refusals_cost_no_download(api, shared_site):
    stored = api.store("top/a", b"hello")
    api.store("top/sub/b")
    flip_byte(shared_site.manifest_of(api.store("top/damaged")), -1)
    link = Link(api, "top", max_downloads=1)
    with visitor() as chat_program:
        assert chat_program.get(link.made["url"]).status_code == 200
    assert link.get().json()["downloads_left"] == 1
    free = [
        link.get("/folders/"),
        link.request("HEAD", "/download/sub"),
        link.request("HEAD", "/download/a"),
        link.get("/download/a", headers={"if-none-match": stored["etag"]}),
        link.get("/download/absent"),
        link.get("/download/a", headers={"if-match": '"other"'}),
        link.get("/download/a", headers={"range": "bytes=9-"}),
        link.get("/download/damaged"),
    ]
    assert [reply.status_code for reply in free] == [200, 200, 200, 304, 404, 412, 416, 500]
    assert link.get("/download/a").content == b"hello"
    assert problem(link.get("/download/a")) == problem(link.get()) == USED_UP


def test_one_download_serves_its_client_to_the_end_and_nobody_else(api):
    api.store("a", content := noise(3 * F))
    link, other = Link(api, "a", max_downloads=1), Link(api, "a", password="secret")
    with visitor() as client:
        for start in range(0, 3 * F, F):
            reply = client.get(link.download, headers={"range": f"bytes={start}-{start + F - 1}"})
            assert (reply.status_code, reply.content) == (206, content[start : start + F])
            assert problem(link.get("/download", headers={"range": "bytes=1-"})) == USED_UP
        assert client.get(link.address).json()["downloads_left"] == 0
        cookie = {"cookie": f"strongroom_link={client.cookies['strongroom_link']}"}
    assert problem(other.get("/download", headers=cookie)) == LOCKED
    assert problem(link.get("/download", headers={"cookie": "strongroom_link=x"})) == USED_UP
    assert link.listed()["downloads"] == 1


def test_a_used_up_link_shows_its_visitor_nothing_that_came_later(api):
    for path in ("top/a", "top/sub/b", "alone"):
        api.store(path)
    folder, file = Link(api, "top", max_downloads=1), Link(api, "alone", max_downloads=1)
    with visitor() as client:
        client.get(f"{folder.download}/a").raise_for_status()
        client.get(file.download).raise_for_status()
        looks = [f"{folder.address}/folders/", file.address]
        assert [client.get(url).status_code for url in looks] == [200, 200]
        api.store("top/later")
        api.store("alone", b"a later version")
        assert [problem(client.get(url)) for url in looks] == [USED_UP, USED_UP]
        for url in (f"{folder.download}/later", file.download):
            assert client.head(url).status_code == 410
        [item] = client.get(f"{folder.address}/folders/sub").json()["items"]
        assert item["name"] == "b"
        assert client.get(f"{folder.download}/a").status_code == 200


def test_a_grant_lives_on_while_it_is_used_and_then_lapses(api, shared_site):
    api.store("a")
    link = Link(api, "a", max_downloads=1)
    mine = share_grants.c.share_id == bytes.fromhex(link.id)

    def pass_minutes(minutes):
        span = minutes * 60 * SECOND
        change_sealed(shared_site, SHARE_GRANTS, mine, expires_at=lambda row: row.expires_at - span)

    with visitor() as client:
        for _ in range(3):
            client.get(link.download).raise_for_status()
            pass_minutes(50)
        pass_minutes(11)
        assert problem(client.get(link.download)) == USED_UP


def test_no_grant_outlives_a_week(api, shared_site, monkeypatch):
    api.store("a")
    link = Link(api, "a", password="secret")

    def status_with_a_busy_grant(days_old):
        monkeypatch.setattr(visit_grants, "now", lambda: now() - days_old * 86400 * SECOND)
        with shared_site.open_store() as store:
            grant = store.catalogue.write_now(
                lambda db: visit_grants.issue(db, store.vault.ring, bytes.fromhex(link.id), now())
            )
            monkeypatch.undo()
            store.catalogue.write_now(lambda db: visit_grants.renew(db, store.vault.ring, grant))
        return link.get(headers={"cookie": f"strongroom_link={grant.secret}"}).status_code

    assert [status_with_a_busy_grant(days) for days in (6, 8)] == [200, 401]


def test_a_damaged_link_hides_no_other(api, shared_site):
    api.store("a")
    whole, damaged = Link(api, "a"), Link(api, "a")
    mine = shares.c.id == bytes.fromhex(damaged.id)
    change(shared_site, update(shares).where(mine).values(sealed_secret=b"damaged"))
    assert (whole.listed()["url"], damaged.listed()["url"]) == (whole.made["url"], None)


def test_a_grant_is_renewed_during_one_long_reply(site):
    hurry = "from app.links import visit_grants; visit_grants.RENEWAL_SECONDS = 0.05"
    site.launcher = [site.launcher[0], "-c", f"{hurry}; from app.cli.main import main; main()"]
    with site.start().new_client() as api, site.open_store() as store:
        api.store("a", bytes(6 * EPOCH))
        link = Link(api, "a", max_downloads=1)

        def expiry():
            return store.catalogue.read_now(lambda db: db.scalar(select(share_grants.c.expires_at)))

        with api.raw(f"GET links/{link.secret}/download") as stalled:
            assert stalled.status() == 200
            first = expiry()
            eventually(lambda: expiry() > first)


def test_a_limit_holds_under_parallel_requests_to_several_workers(proxied):
    with proxied.new_client() as api:
        api.store("a")
        link = Link(api, "a", max_downloads=3)
        statuses = in_parallel(16, lambda: link.get("/download").status_code)
        assert sorted(statuses) == [200] * 3 + [410] * 13
        assert link.listed()["downloads"] == 3


@pytest.mark.once
def test_addresses_and_cookies_suit_a_proxy(proxied):
    with proxied.new_client() as api:
        api.store("a")
        link, drop = Link(api, "a"), Link(api, "", kind="drop")
    below = f"/room/api/v1/links/{link.secret}"
    assert link.made["url"] == f"https://files.example/room/s/{link.secret}"
    assert link.made["download_url"] == f"https://files.example{below}/as/a"
    with visitor() as client:
        reply = client.get(f"{proxied.url}{below}/download")
    attributes = set(reply.headers["set-cookie"].split("; "))
    assert {f"Path={below}", "Secure", "HttpOnly", "SameSite=lax"} < attributes
    tus = {"tus-resumable": "1.0.0", "upload-length": "1", "upload-metadata": "path YQ=="}
    location = drop.request("POST", "/uploads", headers=tus).headers["location"]
    assert location.startswith(f"/room/api/v1/links/{drop.secret}/uploads/")


def test_a_password_comes_as_basic_or_buys_a_cookie(api):
    api.store("top/a", b"hello")
    link = Link(api, "top", password="pä:ss", max_downloads=3)
    for below in ("", "/folders/", "/download", "/download/a", "/download/absent"):
        reply = link.get(below)
        assert problem(reply) == LOCKED
        assert reply.headers.get("www-authenticate", "").startswith("Basic") == ("down" in below)
    assert problem(link.get("/download/a", auth=("", "wrong"))) == LOCKED
    assert problem(link.get("/download/a", headers={"authorization": "Basic ä".encode()})) == LOCKED
    for password in ("pä:ss", "pä:ss".encode("latin-1")):
        assert link.get("/download/a", auth=("anyone", password)).content == b"hello"

    with visitor() as client:
        assert problem(client.post(f"{link.address}/unlock", json={"password": "no"})) == LOCKED
        assert client.post(f"{link.address}/unlock", json={"password": "pä:ss"}).status_code == 204
        assert client.get(link.address).json()["downloads_left"] == 1
        assert in_parallel(6, lambda: client.get(f"{link.download}/a").content) == [b"hello"] * 6
        client.post(f"{link.address}/unlock", json={"password": "pä:ss"}).raise_for_status()
        assert names_in(client.get(link.download)) == ["a"]
    assert problem(link.get("/download/a", auth=("", "pä:ss"))) == USED_UP


def test_guesses_are_limited_but_parallel_right_passwords_are_not(proxied):
    with proxied.new_client() as api:
        api.store("a")
        link = Link(api, "a", password="right")

    def status(password):
        return link.get("/download", auth=("", password)).status_code

    assert in_parallel(40, lambda: status("right")) == [200] * 40
    assert sorted(in_parallel(12, lambda: status("wrong"))) == [401] * 10 + [429] * 2
    assert status("right") == 429


def test_no_secret_or_name_reaches_the_log_or_the_disk(api, shared_site):
    name, dropped, password = "marked-folder-name", "marked-dropped-name", "marked-password"
    api.store(f"{name}/{name}", name.encode())
    link, drop = Link(api, name, password=password), Link(api, name, kind="drop")
    drop.request("PUT", f"/files/{dropped}", content=dropped.encode()).raise_for_status()
    with visitor(auth=("", password)) as client:
        for url in (link.made["url"], link.download, f"{link.download}/{name}"):
            client.get(url).raise_for_status()
        client.get(f"{link.address}/no-such-route")
        grant = client.cookies["strongroom_link"]
    logged = len(shared_site.output())
    api.get(f"archives/{name}?name={dropped}").raise_for_status()
    eventually(lambda: "GET /api/v1/archives/{path} 200" in shared_site.output()[logged:])

    marks = [text.encode() for text in (name, dropped, password, link.secret, drop.secret, grant)]
    catalogue = [path for path in shared_site.data.iterdir() if path.is_file()]
    assert catalogue
    for path in [shared_site.log, *catalogue, *shared_site.temp.iterdir()]:
        held = path.read_bytes()
        assert not [mark for mark in marks if mark in held], path


def test_several_items_of_a_folder_come_as_one_zip_and_one_download(api):
    for path in ("d/a&b", "d/c", "d/sub/e", "d/sub/f", "outside"):
        api.store(path, path.encode())
    link = Link(api, "d", max_downloads=1)
    assert problem(link.get("/download", params={"name": ["c", "outside"]})) == GONE
    assert problem(link.get("/download", params={"name": "../outside"})) == (400, "invalid_name")
    with visitor() as client:
        for below, names, held in (
            ("", ["a&b", "sub"], {"a&b", "sub/", "sub/e", "sub/f"}),
            ("/sub", ["f"], {"f"}),
        ):
            reply = client.get(link.download + below, params={"name": names}).raise_for_status()
            assert set(zipfile.ZipFile(io.BytesIO(reply.content)).namelist()) == held
    assert link.listed()["downloads"] == 1


def test_a_new_password_ends_visits_and_a_new_expiry_revives_a_link(api, shared_site):
    def patch(**terms):
        return api.patch(f"shares/{link.id}", json=terms)

    api.store("f", noise(20 << 20))
    link = Link(api, "f")
    with visitor() as client, api.raw(f"GET links/{link.secret}/download") as under_way:
        assert under_way.status() == 200
        client.get(link.download, headers={"range": "bytes=0-0"}).raise_for_status()
        changed = patch(password="first").raise_for_status().json()
        assert (changed["url"], changed["has_password"]) == (link.made["url"], True)
        assert problem(client.get(link.address)) == LOCKED
        time.sleep(1.1)  # A transfer's rights are checked once a second.
        assert len(under_way.body()) < 20 << 20

        client.post(f"{link.address}/unlock", json={"password": "first"}).raise_for_status()
        change_sealed(shared_site, SHARES, shares.c.id == bytes.fromhex(link.id), expires_at=1)
        assert problem(client.get(link.address)) == (410, "link_expired")
        changed = patch(expires_at="2999-01-01T00:00:00Z").json()
        assert (changed["expires_at"], changed["has_password"]) == ("2999-01-01T00:00:00Z", True)
        assert client.get(link.address).status_code == 200
        assert patch(password="second").json()["expires_at"] == "2999-01-01T00:00:00Z"
        assert problem(client.get(link.address, auth=("", "first"))) == LOCKED
    patch(password=None, expires_at=None).raise_for_status()
    assert link.get().json()["expires_at"] is None
    for bad in ({}, {"password": ""}, {"expires_at": "2001-01-01T00:00:00Z"}, {"path": "g"}):
        assert problem(patch(**bad)) == (400, "invalid_request")


def test_an_older_catalogue_brings_back_no_password_visit_or_expiry(site):
    with site.start().new_client() as api, visitor() as client:
        api.store("f")
        link = Link(api, "f", password="first")
        client.post(f"{link.address}/unlock", json={"password": "first"}).raise_for_status()
        site.succeed("snapshot")
        terms = {"password": "second", "expires_at": "2999-01-01T00:00:00Z"}
        api.patch(f"shares/{link.id}", json=terms).raise_for_status()
        site.stop()
        lose_catalogue(site)
        site.succeed("rebuild")
        site.start()
        assert problem(client.get(link.address)) == LOCKED
        assert problem(link.get(auth=("", "first"))) == LOCKED
        assert link.get(auth=("", "second")).json()["expires_at"] == terms["expires_at"]


@pytest.mark.once
def test_links_survive_wget_and_chat_programs(api, tmp_path):
    name = "Résumé (final), 100%_"
    api.store(f"Trip 1/{name}", b"bytes")
    file, folder = Link(api, f"Trip 1/{name}"), Link(api, "Trip 1")
    for url in (file.made["url"], file.made["download_url"], folder.made["download_url"]):
        assert re.fullmatch(r"[\w:/.%-]+[A-Za-z0-9]", url, re.ASCII)
    assert file.secret.isalnum()
    wget = [program("wget"), "--quiet", "--no-proxy", "--no-config", "--no-hsts"]
    for number, command in enumerate((wget, [*wget, "--content-disposition"])):
        (into := tmp_path / str(number)).mkdir()
        urls = file.made["download_url"], folder.made["download_url"]
        subprocess.run([*command, *urls], cwd=into, check=True, env={"LC_ALL": "C.UTF-8"})
        assert {each.name for each in into.iterdir()} == {name, "Trip 1.zip"}
        assert (into / name).read_bytes() == b"bytes"
    with visitor(follow_redirects=True) as client:
        for ending in (".", ").", "/", "%3E", "%E3%80%82", "?utm_source=chat"):
            assert client.get(file.made["url"] + ending).status_code == 200
        assert client.get(file.made["url"] + "x").status_code == 404


def test_a_link_names_its_item_in_the_trash(api):
    api.store("a/b/c/f")
    inner, top = Link(api, "a/b/c/f"), Link(api, "a/b")
    assert inner.listed()["trashed_path"] is None
    api.delete("folders/a/b").raise_for_status()
    paths = [(each.listed()["path"], each.listed()["trashed_path"]) for each in (inner, top)]
    assert paths == [(None, "a/b/c/f"), (None, "a/b")]
