"""The setting that requires a second factor binds every way to a session or a token."""

import pyotp
import pytest

from tests.authenticator import Authenticator
from tests.service.signing_in import NEW_PASSWORD, session_of, sign_in
from tests.site import PASSWORD, Site, problem

pytestmark = pytest.mark.once

MUST_ENROL = (403, "second_factor_required")


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("strict")) as site:
        yield site.start(require_second_factor="True \r")


def log_in(site, name, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    return site.run("login", site.url, "--name", name, "--password-stdin", stdin=PASSWORD)


def test_a_password_alone_allows_only_setting_one_up(strict, tmp_path, monkeypatch):
    with (
        strict.new_client(admin=True) as old_token,
        session_of(strict, old_token.name) as owner,
        session_of(strict, old_token.name) as other,
    ):
        ticket = owner.post("../../index.php/login/v2").json()["login"].rpartition("/")[2]
        for route in ("account", "folders", "accounts", "sessions"):
            assert problem(owner.get(route)) == MUST_ENROL
        for route in ("tokens", "s3-keys", f"device-logins/{ticket}"):
            assert [problem(each.post(route)) for each in (owner, old_token)] == [MUST_ENROL] * 2
        refused = log_in(strict, old_token.name, tmp_path, monkeypatch)
        assert refused.returncode != 0
        assert "requires a second factor" in refused.stderr
        assert old_token.get("folders").is_success

        app = pyotp.parse_uri(owner.post("account/totp", json={}).json()["uri"])
        owner.post("account/totp/confirm", json={"code": app.now()}).raise_for_status()
        assert owner.post(f"device-logins/{ticket}").is_success
        assert problem(other.get("folders")) == (401, "unauthenticated")
        assert problem(owner.post("account/totp/disable", json={})) == (400, "invalid_request")
        owner.post("account/totp/disable", json={"password": PASSWORD}).raise_for_status()
        assert problem(owner.get("folders")) == MUST_ENROL


def test_neither_a_password_nor_a_link_gets_round_a_passkey(strict, tmp_path, monkeypatch):
    device = Authenticator(strict.url)
    with strict.new_client(admin=True) as admin, strict.client() as browser:

        def use(made):
            form = {"token": made.json()["url"].partition("#")[2], "password": PASSWORD}
            return browser.post("password-links/use", json=form).json()["csrf_token"]

        browser.headers["X-CSRF-Token"] = use(admin.post("invitations", json={"name": "ann"}))
        assert problem(browser.get("folders")) == MUST_ENROL
        device.add_to(browser, None).raise_for_status()
        assert browser.get("folders").is_success

        assert use(admin.post("accounts/ann/password-link")) is None
        assert problem(browser.get("folders")) == (401, "unauthenticated")
        assert problem(sign_in(browser, "ann")) == (401, "passkey_required")
        assert problem(sign_in(browser, "ann", NEW_PASSWORD)) == (401, "wrong_password")
        assert "needs a token" in log_in(strict, "ann", tmp_path, monkeypatch).stderr
        device.sign_in(browser).raise_for_status()
        assert browser.get("folders").is_success
