"""Access that is ended has ended: for its descendants, and for requests that are under way."""

import io
import time
import zipfile
from contextlib import suppress

import httpx
import pytest

from tests.service.links import GONE, USED_UP, Link, visitor
from tests.service.signing_in import NEW_PASSWORD, forget_failures, session_of, sign_in
from tests.site import PASSWORD, problem
from tests.support import EPOCH, F, eventually


@pytest.fixture(scope="module")
def admin(shared_site):
    with shared_site.new_client(admin=True) as client:
        yield client


def new_token(client, **terms):
    return client.post("tokens", json=terms).raise_for_status().json()


def works(site, *tokens):
    with site.client() as client:
        headers = ({"Authorization": f"Bearer {each['token']}"} for each in tokens)
        return [client.get("account", headers=each).is_success for each in headers]


def test_a_token_takes_its_descendants_with_it_and_a_session_does_not(api, shared_site):
    with session_of(shared_site, api.name) as browser:
        family, aunt = [new_token(browser)], new_token(browser)
        browser.delete("session").raise_for_status()
    for _ in range(3):
        with shared_site.client(family[-1]["token"]) as parent:
            family.append(new_token(parent))
    assert [each["parent_id"] for each in family] == [None, *(each["id"] for each in family[:3])]
    api.delete(f"tokens/{family[1]['id']}").raise_for_status()
    assert works(shared_site, aunt, *family) == [True, True, False, False, False]
    assert len(api.get("tokens").json()["items"]) == 3


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("how", ["change", "reset", "rescue"])
def test_a_new_password_ends_the_tokens_unless_they_are_kept(api, admin, shared_site, how, keep):
    wish = {"keep_tokens": True} if keep else {}
    if how == "change":
        form = {"current_password": PASSWORD, "new_password": NEW_PASSWORD}
        api.put("account/password", json=form | wish).raise_for_status()
    elif how == "reset":
        admin.patch(
            f"accounts/{api.name}", json={"password": NEW_PASSWORD} | wish
        ).raise_for_status()
    else:
        flags = ["--password-stdin", *["--keep-tokens"] * keep]
        shared_site.succeed("user", "rescue", api.name, *flags, stdin=f"{NEW_PASSWORD}\n")
    assert api.get("account").is_success is keep


def test_a_token_that_logs_out_of_a_disabled_account_does_not_come_back(api, admin, shared_site):
    gone, kept = new_token(api), new_token(api)
    admin.patch(f"accounts/{api.name}", json={"disabled": True})
    with shared_site.client(gone["token"]) as leaving:
        assert [leaving.delete(f"tokens/{e['id']}").status_code for e in (kept, gone)] == [401] * 2
    admin.patch(f"accounts/{api.name}", json={"disabled": False, "keep_tokens": True})
    assert works(shared_site, gone, kept) == [False, True]


def test_keeping_tokens_from_nothing_is_refused(api, admin):
    reply = admin.patch(f"accounts/{api.name}", json={"quota": 1, "keep_tokens": True})
    assert problem(reply) == (400, "invalid_request")


@pytest.mark.parametrize("links", [False, True])
@pytest.mark.parametrize("who", ["owner", "administrator", "operator"])
def test_one_step_ends_all_of_an_accounts_access(api, admin, shared_site, who, links):
    api.store("f")
    link, wish = Link(api, "f"), {"links": links}
    with session_of(shared_site, api.name) as stolen, session_of(shared_site, api.name) as own:
        ended = {"sessions": 1 if who == "owner" else 2, "tokens": 1, "links": int(links)}
        if who == "owner":
            refused = own.post("account/revoke-access", json={"password": "a guess"} | wish)
            assert (problem(refused), stolen.get("account").status_code) == (
                (403, "confirmation_failed"),
                200,
            )
            form = {"password": PASSWORD, "new_password": NEW_PASSWORD} | wish
            assert own.post("account/revoke-access", json=form).json() == ended
            assert problem(sign_in(stolen, api.name)) == (401, "wrong_password")
        elif who == "administrator":
            assert admin.post(f"accounts/{api.name}/revoke-access", json=wish).json() == ended
        else:
            said = shared_site.succeed("user", "revoke", api.name, *["--links"] * links).stderr
            assert f"sessions: 2, tokens: 1, links: {int(links)}" in said
        alive = [each.get("account").is_success for each in (own, stolen, api)]
    assert (alive, link.get().is_success) == ([who == "owner", False, False], not links)
    forget_failures(shared_site)


def test_revoking_an_unknown_account_fails(admin, shared_site):
    assert problem(admin.post("accounts/nobody/revoke-access")) == (404, "not_found")
    assert shared_site.run("user", "revoke", "nobody").returncode == 1


def test_an_upload_under_way_ends_with_its_token(api, shared_site):
    api.store("f", b"before")
    token, before = new_token(api), shared_site.objects()
    with (
        shared_site.client(token["token"]) as thief,
        thief.raw("PUT files/f", f"Content-Length: {9 * F}", body=bytes(8 * F)) as upload,
    ):
        eventually(lambda: shared_site.objects("tmp") - before)
        api.delete(f"tokens/{token['id']}").raise_for_status()
        upload.sendall(bytes(F))
        assert upload.status() == 401
    assert api.fetch("f") == b"before"


@pytest.mark.parametrize("route", ["files/d/f", "archives/d", "link", "team"])
def test_a_download_under_way_ends_with_its_right(api, admin, shared_site, route):
    size, space = 8 * EPOCH, {}
    if route == "team":
        space["space"] = admin.post("teams", json={"name": api.name}).json()["id"]
        membership = f"teams/{space['space']}/members/{api.name}"
        admin.put(membership, json={"role": "write"}).raise_for_status()
    api.store("d/f", bytes(size), **space)
    token = new_token(api)
    ender, ended = api, f"tokens/{token['id']}"
    if route == "link":
        link = Link(api, "d/f")
        route, ended = f"links/{link.secret}/download", f"shares/{link.id}"
    elif route == "team":
        route, ender, ended = f"files/d/f?space={space['space']}", admin, membership
    with shared_site.client(token["token"]) as thief, thief.raw(f"GET {route}") as download:
        assert download.status() == 200
        ender.delete(ended).raise_for_status()
        time.sleep(1.1)  # Rights are checked again once a second.
        received = 0
        with suppress(ConnectionResetError):
            while received < size and (piece := download.recv(1 << 20)):
                received += len(piece)
    assert received < size


def test_a_visit_covers_only_the_version_that_it_began_with(api):
    older = api.store("a", b"older")["etag"].strip('"')
    api.store("a", b"first")
    link = Link(api, "a", max_downloads=2)
    with visitor() as client:
        assert client.get(link.download).content == b"first"
        api.move("a", "b").raise_for_status()
        assert client.get(link.download).content == b"first"
        api.store("b", b"second")
        assert [client.get(link.download).content for _ in "12"] == [b"second"] * 2
        assert link.listed()["downloads"] == 2
        api.store("b", b"third")
        assert problem(client.get(link.download)) == USED_UP
        api.post("versions/b", json={"version": older}).raise_for_status()
        assert problem(client.get(link.download)) == USED_UP


@pytest.mark.parametrize("how", ["replaced", "added", "moved in"])
def test_a_visit_to_a_folder_covers_only_what_it_then_held(api, how):
    for path in ("d/old", "d/sub/kept", "outside/x"):
        api.store(path, b"old")
    link = Link(api, "d", max_downloads=1)
    with visitor() as client:
        assert [client.get(link.download).status_code for _ in "12"] == [200, 200]
        later = {"replaced": "sub/kept", "added": "sub/new", "moved in": "sub/outside/x"}[how]
        if how == "moved in":
            api.move("outside", "d/sub/outside").raise_for_status()
        else:
            api.store(f"d/{later}", b"new")
        for below in ("", "/sub", f"/{later}"):
            assert problem(client.get(link.download + below)) == USED_UP
        assert client.get(f"{link.download}/old").content == b"old"


def test_a_stale_page_shares_no_other_file(api):
    shown = api.store("f")["id"]
    api.delete("files/f")
    other = api.store("f", b"private")["id"]
    stale = api.post("shares", json={"path": "f", "item_id": shown})
    assert (problem(stale), api.get("shares").json()["items"]) == ((412, "precondition_failed"), [])
    assert Link(api, "f", item_id=other).get("/download").content == b"private"


@pytest.mark.parametrize("how", ["lowered", "removed"])
def test_a_members_links_are_counted_and_can_be_handed_over(api, admin, shared_site, how):
    team = admin.post("teams", json={"name": api.name}).json()["id"]
    with shared_site.new_client() as heir, shared_site.new_client() as reader:
        for member, role in ((api, "write"), (heir, "write"), (reader, "read")):
            admin.put(f"teams/{team}/members/{member.name}", json={"role": role})
        api.store("f", space=team)
        link = Link(api, "f", space=team)
        listed = admin.patch(f"teams/{team}", json={}).json()["members"]
        assert {each["name"]: each["links"] for each in listed if each["links"]} == {api.name: 1}

        def leave(member, **more):
            route = f"teams/{team}/members/{member.name}"
            if how == "lowered":
                return admin.put(route, json={"role": "read", **more})
            return admin.delete(route, params=more)

        for unfit in (api, reader):
            assert problem(leave(api, links_to=unfit.name)) == (409, "conflict")
        leave(api, links_to=heir.name).raise_for_status()
        assert [each["url"] for each in heir.get("shares").json()["items"]] == [link.made["url"]]
        assert link.get("/download").content == b"x"
        leave(heir).raise_for_status()
        assert problem(link.get()) == GONE


def zipped_while(link, below, meanwhile):
    with visitor() as client, client.stream("GET", link.download + below) as reply:
        chunks = reply.iter_bytes()
        data = next(chunks)
        meanwhile()
        with zipfile.ZipFile(io.BytesIO(data + b"".join(chunks))) as archive:
            return {name: archive.read(name) for name in archive.namelist() if "z/" in name}


def test_a_links_zip_does_not_follow_a_folder_that_is_moved_out(api):
    def unshare(name):
        api.move("shared/sub", name).raise_for_status()
        api.store(f"{name}/z/secret")

    def share():
        api.store("shared/sub/a", bytes(8 * EPOCH))
        api.store("shared/sub/z/x")
        return Link(api, "shared")

    assert zipped_while(share(), "", lambda: unshare("one")) == {"sub/z/": b""}
    with pytest.raises(httpx.RemoteProtocolError):
        zipped_while(share(), "/sub", lambda: unshare("two"))


def test_a_limited_links_zip_holds_the_versions_that_it_began_with(api):
    api.store("d/a", bytes(8 * EPOCH))
    api.store("d/z/old", b"paid for")
    link = Link(api, "d", max_downloads=1)
    found = zipped_while(link, "", lambda: [api.store(f"d/z/{name}") for name in ("old", "new")])
    assert found == {"z/": b"", "z/old": b"paid for"}
