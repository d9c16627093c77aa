"""Administrators manage accounts, and the command line rescues them."""

import json

import pytest

from tests.service.signing_in import (
    NEW_PASSWORD,
    forget_failures,
    session_of,
    sign_in,
    turn_totp_on,
)
from tests.site import PASSWORD, problem
from tests.support import F, eventually, noise


@pytest.fixture(scope="module")
def admin(shared_site):
    with shared_site.new_client(admin=True) as client:
        yield client


@pytest.fixture
def browser(shared_site):
    with shared_site.client() as client:
        yield client
    forget_failures(shared_site)


def change(admin, client, **fields):
    return admin.patch(f"accounts/{client.name}", json=fields)


def test_only_administrators_manage_accounts_and_teams(admin, api):
    paths = api.get("../../openapi.json").json()["paths"]
    routes = [
        (method, path.format(name=api.name, team="t"))
        for path, methods in paths.items()
        if path.startswith(("/api/v1/accounts", "/api/v1/teams"))
        for method in methods
    ]
    assert len(routes) == 14
    for method, path in routes:
        assert problem(api.request(method, f"../..{path}", json={})) == (403, "forbidden"), path
    for is_admin, status in ((True, 200), (False, 403)):
        assert change(admin, api, is_admin=is_admin).json()["is_admin"] is is_admin
        assert api.get("accounts").status_code == status


def test_an_added_account_can_sign_in_and_is_listed(admin, shared_site):
    form = {"name": " Zoë@Example.org", "password": PASSWORD, "quota": 10}
    reply = admin.post("accounts", json=form)
    added = reply.json()
    assert (reply.status_code, added["name"], added["is_admin"]) == (201, "zoë@example.org", False)
    assert problem(admin.post("accounts", json=form)) == (409, "already_exists")
    with session_of(shared_site, "zoë@example.org") as zoe:
        zoe.store("f", b"abc")
        assert zoe.get("account").json()["id"] == added["id"]
    assert added | {"used": 3, "quota": 10} in admin.get("accounts").json()["items"]


@pytest.mark.parametrize(
    "fault",
    [
        {"name": "a/b"},
        {"name": "\ud800"},
        {"name": "a\0"},
        {"password": "short"},
        {"password": "\ud800" * 9},
        {"quota": -1},
        {"quota": 2**63},
        {"quota": True},
        {"admin": True},
        {"\ud800": 1},
    ],
    ids=ascii,
)
def test_a_faulty_account_is_refused(admin, fault):
    form = json.dumps({"name": "faulty", "password": PASSWORD} | fault)
    reply = admin.post("accounts", content=form, headers={"Content-Type": "application/json"})
    assert problem(reply) == (400, "invalid_request")


def test_a_quota_is_set_kept_and_lifted(admin, api):
    api.store("old", bytes(8))
    assert change(admin, api, quota=5).json()["quota"] == 5
    assert change(admin, api, disabled=False).json()["quota"] == 5
    assert (problem(api.put_file("f")), api.fetch("old")) == ((507, "quota_exceeded"), bytes(8))
    assert change(admin, api, quota=None).json()["quota"] is None
    assert api.put_file("f").status_code == 201
    assert problem(admin.patch("accounts/nobody", json={})) == (404, "not_found")


def test_a_disabled_account_stops_at_once_and_gets_its_tokens_back_only_when_asked(
    admin, api, browser, shared_site
):
    api.store("f")
    link = api.post("shares", json={"path": "f"}).json()["download_url"]
    with session_of(shared_site, api.name) as session:

        def statuses():
            replies = api.get("account"), session.get("account"), browser.get(link)
            return [reply.status_code for reply in replies]

        assert change(admin, api, disabled=True).json()["disabled"]
        assert statuses() == [401, 401, 404]
        assert problem(sign_in(browser, api.name)) == (403, "account_disabled")
        assert problem(sign_in(browser, api.name, "guess")) == (401, "wrong_password")
        change(admin, api, disabled=False, keep_tokens=True)
        assert statuses() == [200, 401, 200]
        change(admin, api, disabled=False)  # It is enabled already, so nothing ends.
        assert statuses() == [200, 401, 200]
        change(admin, api, disabled=True)
        change(admin, api, disabled=False)
        assert statuses() == [401, 401, 200]


def test_a_reset_ends_sessions_and_totp_goes_only_when_asked(admin, api, browser, shared_site):
    with session_of(shared_site, api.name) as session:
        turn_totp_on(api)
        assert change(admin, api, password=NEW_PASSWORD, keep_tokens=True).json()["totp"]
        assert (session.get("account").status_code, api.get("account").status_code) == (401, 200)
    assert problem(sign_in(browser, api.name)) == (401, "wrong_password")
    assert problem(sign_in(browser, api.name, NEW_PASSWORD)) == (401, "code_required")
    assert problem(change(admin, api, totp=True)) == (400, "invalid_request")
    assert not change(admin, api, totp=False).json()["totp"]
    assert sign_in(browser, api.name, NEW_PASSWORD).status_code == 201


def test_an_account_with_files_is_deleted_only_on_purpose(admin, api, browser, shared_site):
    turn_totp_on(api)
    stored = [api.store("d/f", noise(3 * F, seed)) for seed in range(2)]
    api.post("shares", json={"path": "d"}).raise_for_status()
    api.delete("folders/d")
    assert problem(admin.delete(f"accounts/{api.name}")) == (409, "conflict")
    assert len(api.get("trash").json()["items"]) == 1

    assert admin.delete(f"accounts/{api.name}?delete_files=true").status_code == 204
    assert api.get("account").status_code == 401
    assert problem(sign_in(browser, api.name)) == (401, "wrong_password")
    eventually(lambda: not any(shared_site.manifest_of(each).exists() for each in stored))

    again = admin.post("accounts", json={"name": api.name, "password": PASSWORD}).json()
    assert (again["used"], again["totp"], api.get("account").status_code) == (0, False, 401)
    assert admin.delete(f"accounts/{api.name}").status_code == 204


@pytest.mark.parametrize("how", ["disabled", "deleted"])
def test_an_upload_under_way_ends_with_its_account(admin, api, shared_site, how):
    before = shared_site.objects()
    with api.raw("PUT files/f", f"Content-Length: {9 * F}", body=bytes(8 * F)) as upload:
        eventually(lambda: shared_site.objects("tmp") - before)
        if how == "disabled":
            change(admin, api, disabled=True).raise_for_status()
        else:
            admin.delete(f"accounts/{api.name}").raise_for_status()
        upload.sendall(bytes(F))
        assert upload.status() == 401
    eventually(lambda: shared_site.objects() <= before)


def test_the_last_administrator_stays_and_a_locked_out_one_is_rescued(site):
    site.start(login_failures_per_account=1, login_failures_per_address=1)
    with site.new_client(admin=True) as ann, site.new_client(admin=True, quota=7) as bob:
        turn_totp_on(bob)
        change(ann, bob, disabled=True).raise_for_status()
        for refused in (
            change(ann, ann, disabled=True),
            change(ann, ann, is_admin=False),
            ann.delete(f"accounts/{ann.name}"),
        ):
            assert problem(refused) == (409, "conflict")
        listed = [line.split() for line in site.run("user", "list").stdout.splitlines()]
        assert [bob.name, "0", "7", "admin,totp,disabled"] in listed
        change(ann, bob, is_admin=False).raise_for_status()

        with site.client() as browser:
            assert [sign_in(browser, bob.name, "guess").status_code for _ in "12"] == [401, 429]
        rescue = ("user", "rescue", bob.name, "--password-stdin", "--admin")
        assert site.run(*rescue, stdin=f"{NEW_PASSWORD}\n").returncode == 0
        with session_of(site, bob.name, NEW_PASSWORD) as rescued:
            assert rescued.delete(f"accounts/{ann.name}").status_code == 204
        unknown = site.run("user", "rescue", ann.name)
        assert (unknown.returncode, "no account" in unknown.stderr) == (1, True)
