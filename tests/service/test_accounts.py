"""Set-up, sessions, passwords, tokens, limits on logins, and the walls between accounts."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from app.accounts import browsers
from tests.service.signing_in import NEW_PASSWORD, forget_failures, session_of, sign_in, sql
from tests.site import PASSWORD, problem
from tests.support import eventually


def in_days(days):
    return (datetime.now(UTC) + timedelta(days)).isoformat().replace("+00:00", "Z")


@pytest.fixture
def browser(shared_site):
    with shared_site.client() as client:
        yield client
    forget_failures(shared_site)


def test_the_set_up_link_works_once(site):
    token = site.start().setup_link().partition("=")[2]
    site.stop()
    site.start()  # It prints another link, and the first goes on working.
    with site.client() as client:

        def set_up(**fields):
            form = {"token": token, "name": "Ann", "password": PASSWORD} | fields
            return client.post("setup", json=form)

        assert sign_in(client, "admin", "admin").status_code == 401
        for wrong in ("", "guess"):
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


@pytest.mark.once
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


@pytest.mark.once
def test_another_site_cannot_sign_a_browser_in(api, browser):
    reply = sign_in(browser, api.name, headers={"Sec-Fetch-Site": "cross-site"})
    assert problem(reply) == (403, "csrf_failed")
    assert sign_in(browser, api.name, headers={"Content-Type": "text/plain"}).is_client_error
    assert not browser.cookies


def test_a_session_expires(api, browser, shared_site):
    sign_in(browser, api.name).raise_for_status()
    sql(shared_site, "UPDATE credentials SET expires_at = expires_at - 15 * 86400000000")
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


def test_sessions_are_listed_and_ended_by_their_owner(api, shared_site):
    firefox = {"User-Agent": "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/1 Firefox/140.0"}
    with (
        session_of(shared_site, api.name, headers=firefox) as laptop,
        session_of(shared_site, api.name, headers={"User-Agent": "<script>"}) as other,
        shared_site.new_client() as stranger,
    ):
        first, second = laptop.get("sessions").json()["items"]
        assert (first["label"], first["current"]) == ("Firefox on Linux", True)
        assert (second["label"], second["current"]) == ("Unknown browser", False)
        began, ends = (datetime.fromisoformat(first[key]) for key in ("created_at", "expires_at"))
        assert ends - began == timedelta(14)

        assert stranger.get("sessions").json()["items"] == []
        assert problem(stranger.delete(f"sessions/{second['id']}")) == (404, "not_found")
        assert problem(laptop.delete(f"tokens/{second['id']}")) == (404, "not_found")
        assert laptop.delete(f"sessions/{second['id']}").status_code == 204
        assert (other.get("account").status_code, laptop.get("account").status_code) == (401, 200)


@pytest.mark.once
@pytest.mark.parametrize(
    ("user_agent", "label"),
    [
        ("(Windows NT 10.0) Chrome/140.0 Safari/537.36 Edg/140.0", "Edge on Windows"),
        ("(Linux; Android 10; K) Chrome/140.0 Mobile Safari/537.36", "Chrome on Android"),
        ("(iPhone; CPU iPhone OS 18_0 like Mac OS X) Version/18.0 Safari/604.1", "Safari on iOS"),
        ("curl/8.14.1", "curl"),
    ],
)
def test_a_browser_is_told_from_those_that_it_claims_to_be(user_agent, label):
    assert browsers.describe(user_agent) == label


def test_a_new_password_ends_the_other_sessions_and_the_tokens(api, browser, shared_site):
    with session_of(shared_site, api.name) as here, session_of(shared_site, api.name) as there:

        def change(current, new):
            form = {"current_password": current, "new_password": new}
            return here.put("account/password", json=form)

        assert problem(change("guess", NEW_PASSWORD)) == (403, "confirmation_failed")
        assert problem(change(PASSWORD, "short")) == (400, "invalid_request")
        assert there.get("account").status_code == 200
        assert change(PASSWORD, NEW_PASSWORD).status_code == 204
        assert [each.get("account").status_code for each in (here, there, api)] == [200, 401, 401]
    assert problem(sign_in(browser, api.name)) == (401, "wrong_password")
    assert sign_in(browser, api.name, NEW_PASSWORD).status_code == 201


def test_a_read_only_token_is_listed_as_one_and_only_reads(shared_site):
    with shared_site.new_client(admin=True) as admin:
        admin.store("x", b"kept")
        made = admin.post("tokens", json={"read_only": True}).json()
        assert [each["read_only"] for each in admin.get("tokens").json()["items"]] == [False, True]
    with shared_site.client(made["token"]) as reader:
        assert problem(reader.put_file("x")) == (403, "forbidden")
        assert (reader.fetch("x"), reader.head("files/x").status_code) == (b"kept", 200)


def test_a_token_expires_and_makes_none_that_outlives_it(api, shared_site):
    tomorrow = in_days(1)
    made = api.post("tokens", json={"expires_at": tomorrow}).json()
    assert made["expires_at"] == tomorrow
    with shared_site.client(made["token"]) as script:
        assert script.post("tokens").json()["expires_at"] == tomorrow
        assert problem(script.post("tokens", json={"expires_at": in_days(2)})) == (403, "forbidden")
        sooner = in_days(0.5)
        assert script.post("tokens", json={"expires_at": sooner}).json()["expires_at"] == sooner

        sql(shared_site, "UPDATE credentials SET expires_at = expires_at - 86400000000")
        assert problem(script.get("account")) == (401, "unauthenticated")
    [left] = api.get("tokens").json()["items"]
    assert (left["current"], left["expires_at"]) == (True, None)

    with session_of(shared_site, api.name) as browser:  # A session expires too, but is no token.
        assert browser.post("tokens").json()["expires_at"] is None


def test_an_expiry_must_be_a_time_to_come(api):
    for when in ("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2999-01-01T00:00:00"):
        assert problem(api.post("tokens", json={"expires_at": when})) == (400, "invalid_request")
    assert api.post("tokens", json={"expires_at": in_days(-1)}).status_code == 400
    assert api.post("tokens", json={"expires_at": "9999-12-31T23:59:59Z"}).status_code == 201


def test_the_last_use_is_recorded_to_the_minute(api, shared_site):
    made = api.post("tokens").json()

    def last_use():
        api.post("tokens")  # Writes go in order, so any that is on its way is there after this.
        return api.get("tokens").json()["items"][1]["last_used_at"]

    with shared_site.client(made["token"]) as script:
        assert last_use() is None
        script.get("account")
        first = last_use()
        script.get("account")
        assert first is not None
        assert last_use() == first
        sql(shared_site, "UPDATE credentials SET last_used_at = last_used_at - 61000000")
        script.get("account")
        assert last_use() > first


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
        client.cookies.clear()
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
