"""Passkeys, by an authenticator in software. tests/browser has Chromium's."""

import pytest

from tests.authenticator import PRESENT, Authenticator
from tests.service.signing_in import NEW_PASSWORD, forget_failures, turn_totp_on
from tests.site import PASSWORD, problem

REFUSED = (401, "wrong_passkey")


@pytest.fixture
def device(api, shared_site):
    device = Authenticator(shared_site.url)
    device.id = device.add_to(api).raise_for_status().json()["id"]
    return device


@pytest.fixture
def browser(shared_site):
    with shared_site.client() as client:
        yield client


def test_a_passkey_signs_in_by_itself_and_no_answer_works_twice(api, device, browser):
    turn_totp_on(api)
    earlier, answer = device.challenged_by(browser), device.challenged_by(browser)
    assert browser.post("session/passkey", json=answer).json()["name"] == api.name
    assert browser.get("passkeys").json()["items"][0]["last_used_at"]
    for again in (answer, earlier):
        assert problem(browser.post("session/passkey", json=again)) == REFUSED


@pytest.mark.once
def test_only_a_sound_answer_for_this_site_counts(api, device, browser, shared_site):
    assert problem(Authenticator(shared_site.url).sign_in(browser)) == REFUSED
    assert problem(browser.post("session/passkey", json={"credential": {"id": 1}})) == REFUSED
    own_challenge = device.get({"rpId": "127.0.0.1", "challenge": "AAAA"})
    assert problem(browser.post("session/passkey", json=own_challenge)) == REFUSED
    answer, other = device.challenged_by(browser), device.challenged_by(browser)
    answer["credential"]["response"]["signature"] = other["credential"]["response"]["signature"]
    assert problem(browser.post("session/passkey", json=answer)) == REFUSED
    device.origin = "https://elsewhere.example"
    assert problem(device.sign_in(browser)) == REFUSED
    device.origin, device.flags = shared_site.url, PRESENT
    assert problem(device.sign_in(browser)) == REFUSED
    assert problem(device.add_to(api)) == (400, "invalid_request")


@pytest.mark.once
def test_adding_and_removing_take_the_owners_password(api, device, browser, shared_site):
    options = api.post("passkeys/options", json={"password": PASSWORD}).json()["options"]
    made, remove = Authenticator(shared_site.url).create(options), f"passkeys/{device.id}/remove"
    with shared_site.new_client() as other:
        assert problem(other.post("passkeys", json=made)) == (400, "invalid_request")
        assert problem(device.add_to(other)) == (409, "already_exists")
        assert problem(other.post(remove, json={"password": PASSWORD})) == (404, "not_found")
    assert problem(api.post(remove, json={"password": "a guess"})) == (403, "confirmation_failed")
    for route in ("passkeys", remove):
        assert problem(browser.post(route, json={})) == (401, "unauthenticated")
    api.post(remove, json={"password": PASSWORD}).raise_for_status()
    assert problem(device.sign_in(browser)) == REFUSED
    forget_failures(shared_site)


@pytest.mark.once
def test_an_administrator_or_the_operator_ends_a_passkey(api, device, browser, shared_site):
    with shared_site.new_client(admin=True) as admin:
        admin.patch(f"accounts/{api.name}", json={"disabled": True})
        assert problem(device.sign_in(browser)) == (403, "account_disabled")
        change = {"disabled": False, "keep_tokens": True, "passkeys": False}
        assert admin.patch(f"accounts/{api.name}", json=change).json()["passkeys"] == 0
    assert problem(device.sign_in(browser)) == REFUSED
    device.add_to(api).raise_for_status()
    shared_site.succeed("user", "rescue", api.name, "--password-stdin", stdin=NEW_PASSWORD)
    assert problem(device.sign_in(browser)) == REFUSED
