"""Invitations and password-reset links."""

import pytest
from fastapi.routing import iter_route_contexts

from app.application import ROUTERS
from app.db.access_rows import PASSWORD_LINKS
from app.db.schema import password_links
from tests.authenticator import Authenticator
from tests.mailbox import PUBLIC_URL, Mailbox
from tests.service.links import change_sealed
from tests.service.signing_in import (
    NEW_PASSWORD,
    catalogue_bytes,
    forget_failures,
    rebuild,
    session_of,
    sign_in,
    sql,
    turn_totp_on,
)
from tests.site import PASSWORD, problem
from tests.support import free_port

ENDED = (403, "password_link_invalid")


@pytest.fixture(scope="module")
def admin(shared_site):
    with shared_site.new_client(admin=True) as client:
        yield client


def link_for(admin, name):
    return admin.post(f"accounts/{name}/password-link").raise_for_status().json()["url"]


def use(site, url, password=NEW_PASSWORD):
    with site.client() as browser:
        form = {"token": url.partition("#")[2], "password": password}
        return browser.post("password-links/use", json=form)


def test_an_invitation_works_once(admin, shared_site):
    made = admin.post("invitations", json={"name": " Invited ", "quota": 5}).json()
    assert (made["name"], made["is_invitation"], made["mailed_to"]) == ("invited", True, None)
    assert made["url"].partition("#")[2].encode() not in catalogue_bytes(shared_site)
    with shared_site.client() as browser:
        assert problem(sign_in(browser, "invited", "!")) == (401, "wrong_password")
    assert problem(use(shared_site, made["url"], "short")) == (400, "invalid_request")
    assert use(shared_site, made["url"]).json()["csrf_token"]
    assert problem(use(shared_site, made["url"], PASSWORD)) == ENDED
    with session_of(shared_site, "invited", NEW_PASSWORD) as browser:
        assert browser.get("account").json()["quota"] == 5
        assert {each["address"] for each in browser.get("sessions").json()["items"]} == {
            "127.0.0.1"
        }
    assert problem(admin.post("invitations", json={"name": "invited"})) == (409, "already_exists")
    for action, actor in (("account.invite", admin.name), ("password.set", "invited")):
        found = admin.get("audit", params={"action": action, "account": actor})
        assert "ok" in [each["outcome"] for each in found.json()["items"]]
        assert made["url"].partition("#")[2] not in found.text


@pytest.mark.once
def test_the_logs_know_every_route_by_its_whole_path():
    for each in iter_route_contexts([route for router in ROUTERS for route in router.routes]):
        assert each.original_route.path_format == each.path_format


@pytest.mark.once
def test_a_reset_ends_all_access_and_leaves_the_second_factor(api, admin, shared_site):
    with session_of(shared_site, api.name) as earlier, shared_site.client() as browser:
        _, codes = turn_totp_on(api)
        url = link_for(admin, api.name)
        assert api.get("account").is_success
        reset = use(shared_site, url)
        assert (reset.json()["csrf_token"], "set-cookie" in reset.headers) == (None, False)
        assert [each.get("account").status_code for each in (api, earlier)] == [401, 401]
        assert problem(sign_in(browser, api.name, NEW_PASSWORD)) == (401, "code_required")
        assert sign_in(browser, api.name, NEW_PASSWORD, codes[0]).is_success


@pytest.mark.once
def test_what_ends_a_link(api, admin, shared_site):
    account, own_id = f"accounts/{api.name}", bytes.fromhex(api.get("account").json()["id"])
    admin.patch(account, json={"email": "typo@example.org"})
    theirs = password_links.c.account_id == own_id
    change = {"current_password": PASSWORD, "new_password": PASSWORD, "keep_tokens": True}
    for end in (
        lambda: api.put("account/password", json=change),
        lambda: admin.delete(f"{account}/password-link"),
        lambda: link_for(admin, api.name),
        lambda: change_sealed(shared_site, PASSWORD_LINKS, theirs, expires_at=1),
        lambda: sql(shared_site, "UPDATE password_links SET expires_at = expires_at + 1"),
        lambda: admin.patch(account, json={"email": "ann@example.org"}),
        lambda: admin.post(f"{account}/revoke-access"),
        lambda: [admin.patch(account, json={"disabled": each}) for each in (True, False)],
    ):
        url = link_for(admin, api.name)
        end()
        assert problem(use(shared_site, url)) == ENDED
    assert problem(admin.post("password-links", json={"name": api.name})) == (409, "conflict")
    forget_failures(shared_site)


@pytest.mark.once
def test_links_are_mailed_and_start_with_the_public_url(site):
    elsewhere, site.port = {"Host": "elsewhere.example"}, free_port()
    with Mailbox() as box, site.start(**box.settings()).new_client(admin=True) as admin:
        form = {"name": "ann", "email": "Ann@example.org", "is_admin": True}
        made = admin.post("invitations", json=form, headers=elsewhere).json()
        assert (made["mailed_to"], box.next_link()) == ("Ann@example.org", made["url"])
        assert made["url"].startswith(f"{PUBLIC_URL}/password#")
        demotion = admin.patch(f"accounts/{admin.name}", json={"is_admin": False})
        assert problem(demotion) == (409, "conflict")  # The other can't sign in yet.

        def forgot(name):
            with site.client() as browser:
                reply = browser.post("password-links", json={"name": name}, headers=elsewhere)
            assert (reply.status_code, reply.content) == (204, b"")

        admin.post("invitations", json={"name": "bo", "email": "bo@example.org", "mail": False})
        use(site, made["url"], PASSWORD).raise_for_status()
        for name in ("nobody", admin.name, "bo", "ann", " ANN ", "ann@EXAMPLE.org", "ann"):
            forgot(name)
        asked = [box.next_link() for _ in range(3)]
        assert all(url.startswith(f"{PUBLIC_URL}/password#") for url in asked)
        assert use(site, asked[0]).json()["name"] == "ann"
        assert problem(use(site, asked[1])) == ENDED
        assert box.waiting.empty()
    with site.new_client(admin=True) as admin:
        made = admin.post("accounts/bo/password-link").json()
    assert (made["mailed_to"], made["mail_error"]) == (None, "The mail server can't be reached.")
    assert use(site, made["url"]).is_success
    assert "example.org" not in site.output().replace(PUBLIC_URL, "")


@pytest.mark.once
def test_a_rebuild_brings_back_no_link_address_or_passkey(site):
    with site.start().new_client(admin=True) as admin, site.client() as browser:
        used, withdrawn, kept = (
            admin.post("invitations", json={"name": name}).json()["url"] for name in "abc"
        )
        old, new = Authenticator(site.url), Authenticator(site.url)
        old_id = old.add_to(admin).json()["id"]
        admin.patch("accounts/c", json={"email": "c@example.org"})
        admin.patch("accounts/b", json={"email": "old@example.org"})
        site.succeed("snapshot")
        use(site, used).raise_for_status()
        admin.delete("accounts/b/password-link").raise_for_status()
        admin.patch("accounts/b", json={"email": "new@example.org"})
        admin.post(f"passkeys/{old_id}/remove", json={"password": PASSWORD}).raise_for_status()
        new.add_to(admin).raise_for_status()
        rebuild(site)
        assert [use(site, url).status_code for url in (used, withdrawn, kept)] == [403, 403, 200]
        assert sign_in(browser, "a", NEW_PASSWORD).is_success
        assert [each.sign_in(browser).status_code for each in (old, new)] == [401, 201]
        emails = [each["email"] for each in admin.get("accounts").json()["items"]]
        assert emails == [None, "new@example.org", "c@example.org", None]
    site.succeed("scrub")
