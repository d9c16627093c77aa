"""Set-up, sessions, tokens, limits on logins, and the walls between accounts."""

import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.site import PASSWORD, problem
from tests.support import eventually

OPEN_TO_ALL = {"POST /api/v1/setup", "POST /api/v1/session", "GET /healthz", "GET /readyz"}


def sign_in(client, name, password=PASSWORD, **more):
    return client.post("session", json={"name": name, "password": password}, **more)


@pytest.fixture
def browser(shared_site):
    with shared_site.client() as client:
        yield client


def test_the_set_up_link_works_once(site):
    stale = site.start().setup_link().partition("=")[2]
    site.stop()
    token = site.start().setup_link().partition("=")[2]
    with site.client() as client:

        def set_up(**fields):
            form = {"token": token, "name": "Ann", "password": PASSWORD} | fields
            return client.post("setup", json=form)

        assert sign_in(client, "admin", "admin").status_code == 401
        for wrong in ("", "guess", stale):
            assert problem(set_up(token=wrong)) == (403, "setup_link_invalid")
        for bad in ({"password": "short"}, {"name": "a/b"}):
            assert problem(set_up(**bad)) == (400, "invalid_request")
        with ThreadPoolExecutor(3) as pool:
            replies = list(pool.map(lambda name: set_up(name=name), ["Ann", "ANN ", "ann"]))
        assert sorted(reply.status_code for reply in replies) == [201, 403, 403]
        account = client.get("account").json()
        assert (account["name"], account["is_admin"]) == ("ann", True)
        assert client.get(site.setup_link()).status_code == 403
    site.stop()
    assert site.start().output().count("/setup?token=") == 2


def test_every_route_but_four_needs_credentials(browser):
    document = browser.get("../../openapi.json").json()
    routes = {f"{m.upper()} {path}" for path, methods in document["paths"].items() for m in methods}
    assert len(routes) > 20
    assert routes > OPEN_TO_ALL
    for route in routes - OPEN_TO_ALL:
        method, path = re.sub(r"{\w+}", "x", route).split()
        for headers in ({}, {"Authorization": "Bearer sr_wrong"}):
            reply = browser.request(method, f"../..{path}", headers=headers)
            assert problem(reply) == (401, "unauthenticated"), route
            assert reply.headers["www-authenticate"].startswith("Bearer")


def test_a_session_needs_its_csrf_token_for_every_change(api, browser, shared_site):
    api.store("f")
    reply = sign_in(browser, api.name.upper())
    cookie = reply.headers["set-cookie"].lower()
    assert ("httponly" in cookie, "samesite=lax" in cookie) == (True, True)
    assert "secure" not in cookie
    with shared_site.client() as other:
        foreign = sign_in(other, api.name).json()["csrf_token"]

    assert browser.fetch("f") == b"x"
    for headers in ({}, {"X-CSRF-Token": ""}, {"X-CSRF-Token": foreign}):
        for method, route in (("PUT", "files/f"), ("DELETE", "files/f"), ("POST", "folders/")):
            assert problem(browser.request(method, route, headers=headers)) == (403, "csrf_failed")
    browser.headers["X-CSRF-Token"] = reply.json()["csrf_token"]
    assert browser.put_file("f").status_code == 200

    secret = browser.cookies["strongroom_session"]
    assert browser.get("account", headers={"Authorization": f"Bearer {secret}"}).status_code == 401
    assert browser.delete("session").status_code == 204
    stolen = {"Cookie": f"strongroom_session={secret}"}
    assert browser.get("account", headers=stolen).status_code == 401


def test_another_site_cannot_sign_a_browser_in(api, browser):
    reply = sign_in(browser, api.name, headers={"Sec-Fetch-Site": "cross-site"})
    assert problem(reply) == (403, "csrf_failed")
    assert sign_in(browser, api.name, headers={"Content-Type": "text/plain"}).is_client_error
    assert not browser.cookies


def test_a_session_expires(api, browser, shared_site):
    sign_in(browser, api.name).raise_for_status()
    with closing(sqlite3.connect(shared_site.data / "catalogue.sqlite3")) as db, db:
        db.execute("UPDATE credentials SET expires_at = expires_at - 15 * 86400000000")
    assert (browser.get("account").status_code, api.get("account").status_code) == (401, 200)


def test_a_token_works_until_it_is_revoked(api, shared_site):
    made = api.post("tokens", json={"label": "backup"}).json()
    listed = api.get("tokens")
    assert [token["label"] for token in listed.json()["items"]] == ["", "backup"]
    assert made["token"] not in listed.text
    with shared_site.client(made["token"]) as script, shared_site.new_client() as stranger:
        assert problem(stranger.delete(f"tokens/{made['id']}")) == (404, "not_found")
        assert script.get("account").status_code == 200
        assert api.delete(f"tokens/{made['id']}").status_code == 204
        assert script.get("account").status_code == 401


def test_failed_logins_are_limited_by_account_and_by_address(site):
    limits = {"login_failures_per_account": 3, "login_failures_per_address": 8}
    site.start(**limits)
    with site.new_client() as ann, site.new_client() as bob, site.client() as client:
        for name in (ann.name, "nobody"):  # An unknown name must behave just like a known one.
            with ThreadPoolExecutor(6) as pool:
                replies = list(pool.map(lambda who: sign_in(client, who, "guess"), [name] * 6))
            assert (
                sorted(map(problem, replies))
                == [(401, "wrong_password")] * 3 + [(429, "too_many_logins")] * 3
            )
        locked = sign_in(client, ann.name)
        assert "STRONGROOM_LOGIN_FAILURES_PER_ACCOUNT" in locked.text
        assert 0 < int(locked.headers["retry-after"]) <= 901
        assert ann.get("account").status_code == 200

        assert [sign_in(client, bob.name).status_code for _ in range(4)] == [201] * 4
        assert [sign_in(client, name, "guess").status_code for name in "xy"] == [401] * 2
        site.stop()
        site.start(**limits)
        forged = sign_in(client, bob.name, headers={"X-Forwarded-For": "192.0.2.1"})
        assert "STRONGROOM_LOGIN_FAILURES_PER_ADDRESS" in forged.text

        site.stop()
        site.start(**limits, login_window=1, trusted_proxies="127.0.0.1")
        reply = sign_in(client, ann.name, headers={"X-Forwarded-Proto": "https"})
        assert "Secure" in reply.raise_for_status().headers["set-cookie"]


def test_one_account_learns_nothing_of_anothers_files(shared_site):
    def probe(client, ids):
        replies = [
            *(client.get(route) for route in ("files/d/f", "folders/d", "versions/d/f")),
            *(client.get(route) for route in ("folders/", "trash", "devices", "account")),
            client.get("files/mine", params={"version": ids["version"]}),
            client.get("files/d/f", params={"space": ids["folder"]}),
            client.delete("files/d/f"),
            client.move("d/f", "taken"),
            client.post(f"trash/{ids['trashed']}/restore"),
            client.delete(f"trash/{ids['trashed']}"),
        ]
        return [(reply.status_code, reply.text) for reply in replies]

    with shared_site.new_client() as ann, shared_site.new_client(admin=False) as eve:
        eventually(lambda: "testing" not in eve.get("devices").text)
        mine = eve.store("mine", b"secret")
        before = probe(eve, dict.fromkeys(("version", "folder", "trashed"), "0" * 32))
        secret, trashed = ann.store("d/f", b"secret"), ann.store("gone")
        ann.delete("files/gone")
        folder = ann.get("folders/").json()["items"][0]["id"]
        ids = {"version": secret["etag"].strip('"'), "folder": folder, "trashed": trashed["id"]}
        assert probe(eve, ids) == before
        assert mine["etag"] != secret["etag"]

        assert eve.put_file("d/f", b"eve's").status_code == 201
        eve.delete("trash")
        assert ann.fetch("d/f") == b"secret"
        assert len(ann.get("trash").json()["items"]) == 1
