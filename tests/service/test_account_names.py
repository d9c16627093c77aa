"""Names of accounts and teams in any script, at each entrance."""

import unicodedata
from urllib.parse import quote

import pytest

from app.accounts import records
from app.db import spaces
from app.db.access_rows import ACCOUNTS
from app.runtime.errors import InvalidRequestError
from app.runtime.ids import new_id
from tests.dav.support import Dav
from tests.service.signing_in import session_of, sign_in
from tests.site import PASSWORD, problem
from tests.support import eventually

SPELLINGS = {
    "ipek": ["İpek", "İPEK", "I\u0307pek", "Ipek", "ｉｐｅｋ"],
    "अनिल": ["अनिल", " अनिल\r\n"],
    "ışık": ["ışık", "IŞIK", "Işık", unicodedata.normalize("NFD", "ışık")],
    "straße": ["Straße", "STRASSE"],
}


@pytest.mark.parametrize(
    "name", ["น้ำ", "தமிழ்", "علی\u200cرضا", "שרה@example.org", "李", "_a.b+c-1"]
)
def test_names_that_are_accepted(name):
    assert records.check_name(name) == name


@pytest.mark.parametrize(
    "name",
    [
        "",
        "\u0301a",
        "a\u200db",
        "a\u3164",
        "a\ufe0f",
        "a\u202eb",
        "a b",
        "a:b",
        "a\nb",
        "a™",
        "😀",
        "\ud800",
        "a" * 65,
    ],
    ids=ascii,
)
def test_names_that_are_refused(name):
    with pytest.raises(InvalidRequestError):
        records.check_name(name)


def test_each_entrance_takes_each_spelling_and_no_second_account_can_have_it(site):
    admin = site.start().new_client(admin=True)
    for stored, (first, *others) in SPELLINGS.items():
        url = admin.post("invitations", json={"name": first}).raise_for_status().json()["url"]
        with site.client() as browser:
            form = {"token": url.partition("#")[2], "password": PASSWORD}
            assert (
                browser.post("password-links/use", json=form).raise_for_status().json()["name"]
                == stored
            )
        team = admin.post("teams", json={"name": first}).raise_for_status().json()["id"]
        for typed in others:
            for route in ("invitations", "teams")[: 1 + typed.isprintable()]:
                assert problem(admin.post(route, json={"name": typed})) == (409, "already_exists")
        typed = others[0].strip()
        membership = f"teams/{quote(typed)}/members/{quote(typed)}"
        assert admin.put(membership, json={"role": "write"}).json()["id"] == team
        with session_of(site, others[-1]) as api:
            api.name = typed
            api.store("in the team", space=typed)
            for prefix in ("/dav", f"/remote.php/dav/files/{quote(typed)}"):
                with Dav(site, api, prefix) as dav:
                    dav.put("f", b"mine")
                    assert {entry.name for entry in dav.list()[1:]} == {"f", first}
                    about = dav.http.get(f"{site.url}/ocs/v2.php/cloud/users/{quote(typed)}")
                    assert about.json()["ocs"]["data"]["id"] == stored


def test_spellings_share_one_count_of_failures(site):
    admin = site.start(login_failures_per_account=2).new_client(admin=True)
    admin.post("accounts", json={"name": "ışık", "password": PASSWORD}).raise_for_status()
    with site.client() as client:
        for spellings in (("ışık", "IŞIK", "işık"), ("kır", "KIR", "ｋir")):
            assert [sign_in(client, n, "guess").status_code for n in spellings] == [401, 401, 429]


def test_stored_names_that_fold_alike_each_keep_their_account(site):
    names = ["straße", "strasse", "ｓtrasse", "a\u3164"]
    with site.start().new_client() as first, site.open_store() as store:
        ring = store.vault.ring

        def add(db):
            row = {"password_hash": records.find(db, ring, first.name)[1], "created_at": 1}
            for name in names:
                home_id = spaces.create(db, None)
                ACCOUNTS.insert(
                    db, ring, id=new_id(), name=name, is_admin=False, home_id=home_id, **row
                )

        store.catalogue.write_now(add)
    with site.client() as client:
        assert [sign_in(client, name).json()["name"] for name in names] == names
        assert sign_in(client, "ſtrasse").status_code == 401


def test_the_audit_log_finds_an_account_by_each_spelling(site):
    admin = site.start().new_client(admin=True)
    admin.post("accounts", json={"name": "ışık", "password": PASSWORD}).raise_for_status()
    with site.client() as client:
        sign_in(client, "IŞIK", "guess")
        sign_in(client, "ışık")

    def outcomes(typed):
        return sorted(e["outcome"] for e in admin.get("audit", params=typed).json()["items"])

    eventually(lambda: len(outcomes({"action": "session"})) == 2)
    for typed in ("ışık", "IŞIK", " Işık "):
        assert outcomes({"account": typed}) == ["denied", "ok"]
