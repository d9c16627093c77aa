"""Whoever can write the catalogue, and has an account, still can't have a file decrypted."""

import os

import pytest

from app.accounts import passwords
from app.accounts.credentials import digest
from tests.service.links import GONE, LOCKED, Link
from tests.service.signing_in import NEW_PASSWORD, session_of, sign_in, sql, turn_totp_on
from tests.site import PASSWORD, problem
from tests.upkeep.support import TUS, append, begin_upload, files_in, lose_catalogue

SECRET = b"the victim's secret"


class Scene:
    def __init__(self, site, victim, intruder):
        self.site, self.victim, self.intruder = site, victim, intruder
        self.file = bytes.fromhex(victim.store("private/plans", SECRET)["id"])
        [(self.folder,)] = self.sql("SELECT parent_id FROM nodes WHERE id = ?", self.file)
        (self.victim_id, self.victim_home), (self.own_id, self.own_home) = (
            self.sql("SELECT id, home_id FROM accounts WHERE name = ?", each.name)[0]
            for each in (victim, intruder)
        )

    def sql(self, statement, *values):
        return sql(self.site, statement, *values)

    def scrub_names(self, what):
        result = self.site.run("scrub")
        return result.returncode == 1 and what in result.stdout


@pytest.fixture
def scene(site):
    with site.start().new_client(admin=True) as victim, site.new_client() as intruder:
        yield Scene(site, victim, intruder)


def test_a_forged_or_changed_token_opens_nothing(scene):
    columns = "id, account_id, kind, label, secret_hash, created_at, rights, seal"
    scene.sql(
        f"INSERT INTO credentials ({columns}) SELECT ?, account_id, kind, label, ?, 1, rights, "
        "seal FROM credentials WHERE account_id = ?",
        *(os.urandom(16), digest("sr_mine"), scene.victim_id),
    )
    reader = scene.victim.post("tokens", json={"read_only": True}).json()["token"]
    scene.sql("UPDATE credentials SET rights = ?", "full")
    scene.sql("UPDATE credentials SET account_id = ?", scene.victim_id)
    for token in ("sr_mine", reader, scene.intruder.token):
        with scene.site.client(token) as forged:
            assert problem(forged.get_file("private/plans")) == (401, "unauthenticated")
    assert scene.victim.fetch("private/plans") == SECRET
    assert scene.scrub_names("credentials.seal")


def test_a_changed_account_is_shut_until_it_is_rescued_as_a_plain_one(scene):
    name = scene.intruder.name
    scene.sql("UPDATE accounts SET is_admin = ?", True)
    assert problem(scene.intruder.get("accounts")) == (401, "unauthenticated")
    # A change would seal the row as it stands.
    assert problem(scene.victim.patch(f"accounts/{name}", json={"disabled": False}))[0] == 500
    scene.site.succeed("user", "rescue", name, "--password-stdin", stdin=f"{NEW_PASSWORD}\n")
    with session_of(scene.site, name, NEW_PASSWORD) as rescued:
        assert rescued.get("account").json()["is_admin"] is False


def test_an_account_cannot_be_given_anothers_home(scene):
    name = scene.intruder.name
    scene.sql("UPDATE accounts SET home_id = ?", scene.victim_home)
    assert problem(scene.intruder.get_file("private/plans")) == (401, "unauthenticated")
    assert scene.victim.delete(f"accounts/{name}?delete_files=true").status_code == 500
    rescue = scene.site.run("user", "rescue", name, "--password-stdin", stdin=f"{NEW_PASSWORD}\n")
    assert (rescue.returncode, "tampered" in rescue.stderr) == (1, True)
    assert scene.victim.fetch("private/plans") == SECRET


@pytest.mark.parametrize("column", ["password_hash", "totp_step"])
def test_a_password_or_totp_cannot_be_changed(scene, column):
    if column == "totp_step":
        turn_totp_on(scene.victim)
    value = {"password_hash": passwords.hash_new(PASSWORD), "totp_step": None}[column]
    scene.sql(f"UPDATE accounts SET {column} = ?", value)
    with scene.site.client() as browser:
        assert problem(sign_in(browser, scene.victim.name)) == (401, "wrong_password")


def test_a_forged_or_raised_membership_gives_nothing(scene):
    admin, intruder = scene.victim, scene.intruder
    one, two = (admin.post("teams", json={"name": name}).json()["id"] for name in ("one", "two"))
    admin.put(f"teams/one/members/{intruder.name}", json={"role": "read"})
    copy = "INSERT INTO members (team_id, account_id, role, seal) "
    copy += "SELECT ?, account_id, role, seal FROM members"
    scene.sql(copy, bytes.fromhex(two))
    scene.sql("UPDATE members SET role = 'write' WHERE team_id = ?", bytes.fromhex(one))
    assert [intruder.get("folders", params={"space": s}).status_code for s in (one, two)] == [
        404
    ] * 2
    assert len(intruder.get("spaces").json()["items"]) == 1


def test_a_link_cannot_be_aimed_or_unlocked(scene):
    scene.intruder.store("bait")
    own, locked = Link(scene.intruder, "bait"), Link(scene.victim, "private", password="secret")
    aim = "UPDATE shares SET node_id = ?, space_id = ?, owner_id = ? WHERE id = ?"
    scene.sql(aim, scene.file, scene.victim_home, scene.victim_id, bytes.fromhex(own.id))
    assert problem(own.get("/download")) == GONE
    cookie = f"{2**60:x}.mine"
    grant = "INSERT INTO share_grants (secret_hash, share_id, expires_at) VALUES (?, ?, ?)"
    scene.sql(grant, digest(cookie), bytes.fromhex(locked.id), 2**60)
    assert problem(locked.get(headers={"cookie": f"strongroom_link={cookie}"})) == LOCKED
    scene.sql("UPDATE shares SET password_hash = NULL")
    assert problem(locked.get("/download")) == GONE


def test_a_forged_set_up_link_makes_no_account(site):
    site.start()
    sql(site, "UPDATE setup_links SET secret_hash = ?", digest("mine"))
    with site.client() as browser:
        reply = browser.post("setup", json={"token": "mine", "name": "eve", "password": PASSWORD})
    assert problem(reply) == (403, "setup_link_invalid")


def test_anothers_unfinished_upload_cannot_be_taken_over(scene):
    upload = begin_upload(scene.victim, "begun", len(SECRET) + 1)
    append(scene.victim, upload, 0, SECRET).raise_for_status()
    scene.sql("UPDATE uploads SET sender_id = ?, space_id = ?", scene.own_id, scene.own_home)
    assert scene.intruder.head(upload, headers=TUS).status_code == 500
    assert not append(scene.intruder, upload, len(SECRET), b".").is_success
    assert (scene.intruder.names(), scene.intruder.get("uploads").json()["items"]) == ([], [])


def test_a_row_cannot_be_pointed_at_another_files_version(scene):
    own = bytes.fromhex(scene.intruder.store("bait", bytes(len(SECRET)))["id"])
    [(version,)] = scene.sql("SELECT version_id FROM nodes WHERE id = ?", scene.file)
    scene.sql("UPDATE nodes SET version_id = ? WHERE id = ?", version, own)
    scene.sql("UPDATE versions SET node_id = ? WHERE id = ?", own, version)
    for params in ({}, {"version": version.hex()}):
        assert problem(scene.intruder.get_file("bait", params=params)) == (500, "data_damaged")


@pytest.mark.parametrize("taken", ["file", "folder"])
def test_anothers_item_cannot_be_hung_in_ones_own_folder(scene, tmp_path, taken):
    intruder, node = scene.intruder, getattr(scene, taken)
    bait = bytes.fromhex(intruder.store("bait")["id"])
    [place] = scene.sql("SELECT parent_id, name_hash, place_mac FROM nodes WHERE id = ?", bait)
    intruder.delete("files/bait")
    hang = "UPDATE nodes SET parent_id = ?, name_hash = ?, place_mac = ?, space_id = ? WHERE id = ?"
    scene.sql(hang, *place, scene.own_home, node)

    path = {"file": "bait", "folder": "bait/plans"}[taken]
    for reply in (
        intruder.get_file(path),
        intruder.get("archives/"),
        intruder.move("bait", "mine"),
        intruder.post("copy", json={"from": "bait", "to": "mine"}),
    ):
        assert problem(reply) == (500, "data_damaged")
    assert intruder.names() == [f"damaged-name-{node.hex()}"]
    assert intruder.get("search", params={"q": "plans"}).json()["items"] == []
    assert scene.scrub_names(f"item {node.hex()} is not where it was put")

    assert scene.site.run("snapshot").returncode == 1
    lose_catalogue(scene.site)
    assert scene.site.run("recover", tmp_path / "out").returncode == 1
    assert SECRET in files_in(tmp_path / "out").values()


def test_anothers_trash_cannot_be_restored_into_ones_own(scene):
    scene.victim.delete("folders/private").raise_for_status()
    scene.sql("UPDATE trash SET space_id = ?", scene.own_home)
    [item] = scene.intruder.get("trash").json()["items"]
    assert "private" not in item["path"]
    assert problem(scene.intruder.post(f"trash/{item['id']}/restore")) == (500, "data_damaged")
