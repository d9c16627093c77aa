"""Single sign-on, against a real OpenID provider."""

import httpx
import pyotp
import pytest

from tests.provider import Provider, come_back, enter
from tests.service.links import Link
from tests.service.signing_in import NEW_PASSWORD, age_sessions, rebuild, session_of, sign_in
from tests.site import PASSWORD, Site, problem
from tests.support import eventually

pytestmark = pytest.mark.once

REFUSED = (403, "sso_failed")
RULES = "staff=Studio:read; cn=leads,ou=groups = studio:Manage; office=Books:write; x=Gone:read"


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with Provider(tmp_path_factory.mktemp("provider")) as provider:
        yield provider


@pytest.fixture(scope="module")
def server(provider, tmp_path_factory):
    with Site(tmp_path_factory.mktemp("sso")) as site:
        more = {"oidc_new_accounts": True, "oidc_teams": RULES, "oidc_quota": "1 MB"}
        yield site.start(**provider.register(site), **more)


@pytest.fixture
def browser(server, admin):
    with server.client() as client:
        yield client


@pytest.fixture(scope="module")
def admin(server):
    with server.new_client(admin=True) as client:
        yield client


def test_only_the_subject_leads_to_an_account(provider, server, browser, admin):
    admin.patch(f"accounts/{admin.name}", json={"email": "boss@example.org"})
    provider.describe(
        "1", preferred_username="Ann Lee", email="a@example.org", email_verified="yes"
    )
    provider.describe("2", preferred_username=admin.name)
    provider.describe("3", preferred_username="bo", email="boss@example.org")
    assert enter(provider, browser, "1") == "ann.lee"
    account = browser.get("account").json()
    assert (account["email"], account["quota"], account["is_admin"]) == (
        "a@example.org",
        10**6,
        False,
    )
    assert problem(come_back(provider, browser, "2")) == REFUSED
    assert (enter(provider, browser, "3"), browser.get("account").json()["email"]) == ("bo", None)
    provider.describe("1", preferred_username="bo")
    assert enter(provider, browser, "1") == "ann.lee"
    admin.patch("accounts/ann.lee", json={"disabled": True})
    assert problem(come_back(provider, browser, "1")) == (403, "account_disabled")


def test_an_answer_counts_only_once_and_for_the_browser_that_asked(provider, server, browser):
    def start(client):
        return httpx.URL(client.post("sso/start", json={}).json()["url"])

    provider.describe("4", preferred_username="cy")
    url = start(browser)
    assert (url.params["code_challenge_method"], len(url.params["code_challenge"])) == ("S256", 43)
    answer = provider.answer(url, "4")
    with server.client() as other:
        assert problem(other.post("sso/return", json=answer)) == REFUSED
        own = start(other)
        assert problem(other.post("sso/return", json=answer)) == REFUSED
        assert problem(other.post("session/sso", json={})) == REFUSED
        for changed in ("nonce", "code_challenge"):
            mixed = provider.answer(own.copy_set_param(changed, url.params[changed]), "4")
            assert problem(other.post("sso/return", json=mixed)) == REFUSED
        browser.post("sso/return", json=answer).raise_for_status()
        other.cookies = httpx.Cookies(browser.cookies)
        assert [each.post("session/sso", json={}).status_code for each in (browser, other)] == [
            201,
            403,
        ]
        assert problem(other.post("account/sso", json={})) == (401, "unauthenticated")
    assert answer["code"] not in server.output()


def test_teams_follow_groups_that_are_gained_and_lost(provider, browser, admin):
    def roles_with(**claims):
        provider.describe("5", preferred_username="di", **claims)
        enter(provider, browser, "5")
        return {each["name"]: each["role"] for each in browser.get("spaces").json()["items"][1:]}

    for team in ("Studio", "Books", "Own"):
        admin.post("teams", json={"name": team})
    assert roles_with(groups=["staff", "cn=leads,ou=groups", "x"]) == {"Studio": "manage"}
    admin.put("teams/Own/members/di", json={"role": "read"})
    assert roles_with(groups=["staff", "office"]) == {
        "Books": "write",
        "Own": "read",
        "Studio": "read",
    }
    assert roles_with(groups=["office"]) == {"Books": "write", "Own": "read"}
    browser.store("a", space="Books")
    link = Link(browser, "a", "Books")
    provider.describe("5", preferred_username="di")  # It then leaves the claim out.
    assert problem(come_back(provider, browser, "5")) == REFUSED
    assert link.get("/download").content == b"x"
    assert roles_with(groups=["other"]) == {"Own": "read"}
    assert roles_with() == {"Own": "read"}


def test_a_recent_sign_in_stands_in_for_the_password(provider, server, browser):
    provider.describe("6", preferred_username="ed")
    enter(provider, browser, "6")
    with server.client(browser.post("tokens").json()["token"]) as token:
        assert problem(token.post("account/totp", json={})) == (403, "sign_in_again")
    age_sessions(server)
    assert problem(browser.post("account/revoke-access", json={})) == (403, "sign_in_again")
    enter(provider, browser, "6", afresh=True)
    assert browser.post("account/revoke-access", json={}).json() == {
        "sessions": 0,
        "tokens": 1,
        "links": 0,
    }
    assert problem(browser.post("account/sso/disconnect", json={})) == (409, "conflict")
    app = pyotp.parse_uri(browser.post("account/totp", json={}).json()["uri"])
    codes = browser.post("account/totp/confirm", json={"code": app.now()}).json()["recovery_codes"]

    come_back(provider, browser, "6").raise_for_status()
    assert problem(browser.post("session/sso", json={})) == (401, "code_required")
    assert problem(browser.post("session/sso", json={"code": "1"})) == (401, "wrong_code")
    session = browser.post("session/sso", json={"code": codes[0]}).json()
    browser.headers["X-CSRF-Token"] = session["csrf_token"]
    browser.put("account/password", json={"new_password": NEW_PASSWORD}).raise_for_status()
    assert problem(browser.post("account/totp/disable", json={})) == (400, "invalid_request")
    assert sign_in(browser, "ed", NEW_PASSWORD, codes[1]).is_success


def test_accounts_are_connected_by_their_owners_and_a_rebuild_keeps_that(provider, site):
    settings = provider.register(site)
    with site.start(**settings).new_client(admin=True) as admin, site.client() as browser:

        def token_of(made):
            return made.json()["url"].partition("#")[2]

        provider.describe("7", preferred_username="fay")
        provider.describe("8")
        assert problem(come_back(provider, browser, "7")) == REFUSED
        invitation = token_of(admin.post("invitations", json={"name": "invited"}))
        reset = token_of(admin.post(f"accounts/{admin.name}/password-link"))
        assert problem(browser.post("sso/start", json={"invitation": reset})) == REFUSED
        with session_of(site, admin.name) as own:
            assert problem(own.post("account/sso", json={})) == (400, "invalid_request")
            come_back(provider, own, "8", "account/sso", password=PASSWORD).raise_for_status()
        assert enter(provider, browser, "8") == admin.name
        assert problem(come_back(provider, browser, "8", invitation=invitation)) == REFUSED
        site.succeed("snapshot")
        assert enter(provider, browser, "7", invitation=invitation) == "invited"
        admin.post("account/sso/disconnect", json={"password": PASSWORD}).raise_for_status()

        rebuild(site, **settings, require_second_factor=True)
        assert browser.post("sso/start", json={"invitation": invitation}).status_code == 403
        assert problem(come_back(provider, browser, "8")) == REFUSED
        assert enter(provider, browser, "7") == "invited"
        assert problem(browser.get("folders")) == (403, "second_factor_required")
        age_sessions(site)  # As if the provider had last checked the person long ago.
        assert browser.post("account/totp", json={}).is_success


@pytest.mark.long
def test_each_step_may_reach_another_worker(provider, site):
    strict = {"require_second_factor": True, "oidc_has_second_factor": True}
    site.start(**provider.register(site), **strict, oidc_new_accounts=True, workers=2)
    provider.describe("9", preferred_username="gus")
    with site.client(limits=httpx.Limits(max_keepalive_connections=0)) as browser:
        assert problem(come_back(provider, browser, "9")) == REFUSED  # Set-up comes first.
        site.new_client(admin=True).close()
        assert {enter(provider, browser, "9") for _ in range(10)} == {"gus"}
        assert browser.post("tokens").is_success


@pytest.mark.long
@pytest.mark.parametrize("wrong", ["oidc_client_secret", "oidc_issuer"])
def test_a_setting_that_the_provider_contradicts_lets_nobody_in(provider, site, wrong):
    settings = provider.register(site)
    provider.describe("9")
    with site.start(**settings | {wrong: f"{settings[wrong]}/"}).client() as browser:
        reply = browser.post("sso/start", json={})
        if reply.is_success:
            reply = browser.post("sso/return", json=provider.answer(reply.json()["url"], "9"))
    assert problem(reply) == REFUSED
    eventually(lambda: "The OpenID provider's answer was refused" in site.output())
    assert settings["oidc_client_secret"] not in site.output()


def test_names_in_any_script_make_accounts_but_no_look_alikes(provider, browser):
    for person, name in {"ipek": "İpek Işık", "anil": "अनिल", "other": "ipek.ışık"}.items():
        provider.describe(person, preferred_username=name)
    assert [enter(provider, browser, each) for each in ("ipek", "anil")] == ["ipek.işık", "अनिल"]
    assert problem(come_back(provider, browser, "other")) == REFUSED
