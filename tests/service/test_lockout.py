"""A stranger's guesses shut nobody out, and gain the stranger nothing."""

import pytest

from tests.service.signing_in import sign_in, turn_totp_on

HOME, ELSEWHERE, HOTEL = ({"X-Forwarded-For": f"192.0.2.{number}"} for number in (1, 2, 3))


@pytest.fixture
def ann(site):
    site.start(
        login_failures_per_account=2, login_failures_per_address=4, trusted_proxies="127.0.0.1"
    )
    with site.new_client() as client:
        yield client


def statuses(site, name, where, *passwords):
    """Each in a new browser."""
    found = []
    for password in passwords or [None]:
        with site.client() as browser:
            reply = sign_in(browser, name, *filter(None, [password]), headers=where)
            found.append(reply.status_code)
    return found


def test_a_known_browser_or_address_still_signs_in(site, ann):
    with site.client() as laptop:
        sign_in(laptop, ann.name, headers=HOME).raise_for_status()
        assert statuses(site, ann.name, ELSEWHERE, "a", "b", None) == [401, 401, 429]
        assert statuses(site, ann.name, HOTEL) == [429]
        assert statuses(site, ann.name, HOME) == [201]
        assert sign_in(laptop, ann.name, headers=HOTEL).status_code == 201
        assert statuses(site, ann.name, ELSEWHERE) == [429], "the guesser got new tries"


def test_a_known_browser_has_a_limit_of_its_own_and_shares_no_addresss(site, ann):
    with site.client() as laptop:
        sign_in(laptop, ann.name, headers=HOME).raise_for_status()
        assert [statuses(site, name, HOME, "a")[0] for name in "vwxyz"] == [401] * 4 + [429]
        assert sign_in(laptop, ann.name, headers=HOME).status_code == 201
        guesses = [sign_in(laptop, ann.name, "a", headers=HOME).status_code for _ in "123"]
        assert guesses == [401, 401, 429]


def test_a_browser_is_known_only_to_its_own_accounts(site, ann):
    with site.new_client() as bob, site.client() as bobs:
        sign_in(bobs, bob.name, headers=HOME).raise_for_status()
        statuses(site, ann.name, ELSEWHERE, "a", "b")
        assert sign_in(bobs, ann.name, headers=HOME).status_code == 429


@pytest.mark.parametrize("is_known", [False, True])
def test_turning_off_totp_lets_a_locked_out_account_in(site, ann, is_known):
    with site.new_client(admin=True) as admin, site.client() as laptop:
        if is_known:
            sign_in(laptop, ann.name).raise_for_status()
        turn_totp_on(ann)
        assert [sign_in(laptop, ann.name, code="x").status_code for _ in "123"] == [401, 401, 429]
        admin.patch(f"accounts/{ann.name}", json={"totp": False}).raise_for_status()
        assert sign_in(laptop, ann.name).status_code == 201
