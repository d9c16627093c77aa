"""The second factor: TOTP and recovery codes."""

import base64
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote
from xml.etree import ElementTree

import pyotp
import pytest

from tests.service.signing_in import catalogue_bytes, forget_failures, sign_in, sql, turn_totp_on
from tests.site import PASSWORD, problem

RIGHT, WRONG = {"password": PASSWORD}, {"password": "guess"}


@pytest.fixture(autouse=True)
def browser(shared_site):
    with shared_site.client() as client:
        yield client
    forget_failures(shared_site)


def next_code(app):
    """The present one went on turning TOTP on."""
    return app.at(int(time.time()) + 30)


def state(client):
    account = client.get("account").json()
    return account["totp"], account["recovery_codes_left"]


def test_totp_counts_only_once_a_code_has_confirmed_it(api, browser):
    def confirm(code):
        return api.post("account/totp/confirm", json={"code": code})

    assert problem(confirm("123456")) == (409, "conflict")
    assert problem(api.post("account/totp", json=WRONG)) == (403, "confirmation_failed")
    begun = api.post("account/totp", json=RIGHT).json()
    app = pyotp.parse_uri(begun["uri"])
    assert (app.secret, app.name, app.issuer) == (begun["secret"], api.name, "Strongroom")
    kind, _, picture = begun["qr"].partition(",")
    assert kind.startswith("data:image/svg+xml")
    assert ElementTree.fromstring(unquote(picture)).tag == "{http://www.w3.org/2000/svg}svg"

    now = int(time.time())
    for wrong in (app.at(now - 60), app.at(now + 120), "", "١٢٣٤٥٦"):
        assert problem(confirm(wrong)) == (403, "confirmation_failed")
    assert (state(api), sign_in(browser, api.name).status_code) == ((False, 0), 201)

    code = app.now()
    assert len(set(confirm(code).json()["recovery_codes"])) == 10
    assert state(api) == (True, 10)
    assert problem(sign_in(browser, api.name, code=code)) == (401, "wrong_code")
    assert problem(confirm(next_code(app))) == (409, "conflict")
    assert problem(api.post("account/totp", json=RIGHT)) == (409, "conflict")


def test_signing_in_takes_both_factors_and_a_code_works_once(api, browser):
    app, _ = turn_totp_on(api)
    code = next_code(app)
    assert problem(sign_in(browser, api.name)) == (401, "code_required")
    assert problem(sign_in(browser, api.name, "guess", code)) == (401, "wrong_password")
    assert not browser.cookies

    with ThreadPoolExecutor(3) as pool:
        typed = [f"{code[:3]} {code[3:]}"] * 3
        replies = list(pool.map(lambda each: sign_in(browser, api.name, code=each), typed))
    assert sorted(reply.status_code for reply in replies) == [201, 401, 401]
    assert browser.get("account").json()["name"] == api.name


def test_a_recovery_code_works_once_however_it_is_typed(api, browser, shared_site):
    _, codes = turn_totp_on(api)
    with shared_site.new_client() as other:
        _, foreign = turn_totp_on(other)
    assert problem(sign_in(browser, api.name, code=foreign[0])) == (401, "wrong_code")
    for typed in (f" {codes[0].upper().replace('-', ' ')}\n", codes[1].replace("-", "")):
        assert sign_in(browser, api.name, code=typed).status_code == 201
    assert problem(sign_in(browser, api.name, code=codes[0])) == (401, "wrong_code")
    assert state(api) == (True, 8)

    assert problem(api.post("account/recovery-codes", json=WRONG)) == (403, "confirmation_failed")
    fresh = api.post("account/recovery-codes", json=RIGHT).json()["recovery_codes"]
    assert problem(sign_in(browser, api.name, code=codes[2])) == (401, "wrong_code")
    assert (sign_in(browser, api.name, code=fresh[0]).status_code, state(api)) == (201, (True, 9))


def test_turning_it_off_takes_the_password(api, browser):
    turn_totp_on(api)
    assert problem(api.post("account/totp/disable", json=WRONG)) == (403, "confirmation_failed")
    assert state(api) == (True, 10)
    assert api.post("account/totp/disable", json=RIGHT).status_code == 204
    assert (state(api), sign_in(browser, api.name).status_code) == ((False, 0), 201)
    assert problem(api.post("account/recovery-codes", json=RIGHT)) == (409, "conflict")


def test_wrong_guesses_of_every_kind_share_a_limit_that_a_password_does_not_clear(api, browser):
    app = pyotp.TOTP(api.post("account/totp", json=RIGHT).json()["secret"])
    for _ in range(7):
        assert api.post("account/totp/confirm", json={"code": "guess"}).status_code == 403
    api.post("account/totp/confirm", json={"code": app.now()}).raise_for_status()
    assert api.post("account/totp/disable", json=WRONG).status_code == 403
    assert problem(sign_in(browser, api.name, code="guess")) == (401, "wrong_code")

    assert problem(sign_in(browser, api.name)) == (401, "code_required")
    assert api.post("account/recovery-codes", json=RIGHT).status_code == 200
    assert problem(sign_in(browser, api.name, code="tenth")) == (401, "wrong_code")
    assert problem(sign_in(browser, api.name, code=next_code(app))) == (429, "too_many_logins")
    assert problem(api.post("account/totp/disable", json=RIGHT)) == (429, "too_many_logins")


def test_the_secret_is_sealed_to_its_account(api, browser, shared_site):
    app, codes = turn_totp_on(api)
    stored = catalogue_bytes(shared_site) + shared_site.log.read_bytes()
    for secret in (app.secret, codes[0], codes[0].replace("-", "")):
        assert secret.encode() not in stored
    assert base64.b32decode(app.secret) not in stored

    with shared_site.new_client() as other:
        foreign, _ = turn_totp_on(other)
    theirs = "SELECT sealed_totp FROM accounts WHERE name = ?"
    swap = f"UPDATE accounts SET sealed_totp = ({theirs}) WHERE name = ?"
    sql(shared_site, swap, other.name, api.name)
    assert problem(sign_in(browser, api.name, code=next_code(foreign))) == (401, "wrong_code")
    assert sign_in(browser, api.name, code=codes[0]).status_code == 201
