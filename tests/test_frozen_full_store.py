"""A store in format 1 with every kind of record, and its backups. Never change them.

ann is an administrator, and reads the team Crew. bob writes there, and has TOTP. cy wrote there,
and was deleted. The first backup was made under a passphrase. Then came a new root key and a key
file, the second backup, and last the larger files. `fixtures/make_full_store.py` made it all.
"""

import json
import shutil

import pyotp
import pytest

from app.db.access_rows import ACCOUNTS
from app.db.schema import accounts
from tests import independent_records
from tests.frozen import FIXTURES, Frozen, current, digests, discard, recovered, served, sha256
from tests.service.links import change_sealed
from tests.service.signing_in import sign_in
from tests.site import Site, problem
from tests.upkeep.support import TUS, append, files_in

FROZEN = Frozen("format-1-full")
FIXTURE, EXPECTED, thawed, keyed = FROZEN.folder, FROZEN.expected, FROZEN.thawed, FROZEN.keyed
FILES, TOKENS, LINKS, UPLOAD = (EXPECTED[key] for key in ("files", "tokens", "links", "upload"))
SPACES = {"home": {}, "team": {"space": "crew"}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Each test leaves it with the files that it had."""
    with Site(tmp_path_factory.mktemp("frozen")) as site:
        yield thawed(site).start()


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("format-1", "d07c6ccca3f2f0c7ee2bf387baae650dcf80a2ecdddf70e9a546553f48ad8605"),
        ("format-1-full", "b7bf0b85b4b8a13d02ece2c433e77e083e590d50b8d1e4f3237f26b5b9f438ee"),
        ("format-1-revision-9", "2a3e312d392663f01ef41e6d6126112752e81796f9a90482e9247af2b0b76950"),
    ],
    ids=["plain", "full", "revision 9"],
)
def test_no_byte_of_a_fixture_has_changed(name, digest):
    listing = sorted(digests(files_in(FIXTURES / name)).items())
    assert sha256(json.dumps(listing).encode()) == digest, "Put it back as it was. Add another."


def test_the_service_gives_every_version_and_the_trash(server):
    with server.client(TOKENS["ann"]) as api:
        assert {name: served(api, space) for name, space in SPACES.items()} == FILES
        across_blobs = {"Range": f"bytes={2**20}-{2**20 + 99}"}
        part = api.get_file("resumed", headers=across_blobs).content
        assert part == api.fetch("resumed")[2**20 :][:100]
        assert api.get("versions/notes.txt").json()["items"][0]["modified_at"].startswith("2001-")
        plans = api.get("versions/plan", params=SPACES["team"]).json()["items"]
        assert [each["author"] for each in plans] == ["bob", "cy"]
        ciphers = {
            each["name"]: each["cipher"] for each in api.get("folders/suites").json()["items"]
        }
        assert ciphers == {suite: suite for suite in EXPECTED["suites"]}
        assert api.names("empty folder") == []

        [trashed] = api.get("trash").json()["items"]
        api.post(f"trash/{trashed['id']}/restore").raise_for_status()
        assert current(served(api, {}, "gone")) == EXPECTED["trash"]
        api.delete("folders/gone").raise_for_status()


def test_tokens_and_roles_allow_what_they_did(server):
    with server.client(TOKENS["read-only"]) as reader, server.client(TOKENS["ann"]) as ann:
        assert reader.fetch("empty") == b""
        assert problem(reader.put_file("empty")) == (403, "forbidden")
        assert problem(ann.put_file("new", params=SPACES["team"])) == (403, "forbidden")
        [team] = ann.get("teams").json()["items"]
    assert (team["name"], team["quota"]) == ("Crew", 10**9)
    assert {each["name"]: each["role"] for each in team["members"]} == {
        "ann": "read",
        "bob": "manage",
    }


def test_a_password_signs_in_with_either_kind_of_code(server):
    change_sealed(server, ACCOUNTS, accounts.c.name == "bob", totp_step=1)  # Whatever the date is.
    totp, password = EXPECTED["totp"], EXPECTED["password"]
    with server.client() as browser:
        assert problem(sign_in(browser, "bob", password)) == (401, "code_required")
        for code in (pyotp.TOTP(totp["secret"]).now(), totp["recovery_code"]):
            assert sign_in(browser, "bob", password, code).status_code == 201


def test_its_links_work_on_their_terms(server):
    download, drop = f"links/{LINKS['download']}", f"links/{LINKS['drop']}"
    with server.client() as stranger, server.client(TOKENS["ann"]) as ann:
        assert problem(stranger.get(download)) == (401, "link_password_required")
        reply = stranger.get(f"{download}/download", auth=("", LINKS["password"]))
        assert sha256(reply.content) == FILES["home"]["notes.txt"][0]
        assert stranger.get(download).json()["downloads_left"] == 3

        assert stranger.get(drop).json()["bytes_left"] == 900
        stranger.put(f"{drop}/files/later", content=b"later").raise_for_status()
        assert ann.fetch("inbox/later") == b"later"
        discard(ann, "inbox/later")
        shown = {each["url"].rpartition("/")[2] for each in ann.get("shares").json()["items"]}
        assert shown == {LINKS["download"], LINKS["drop"]}


def test_the_unfinished_upload_can_be_finished(server):
    with server.client(TOKENS["ann"]) as api:
        offset = int(api.head(UPLOAD["url"], headers=TUS).headers["upload-offset"])
        assert offset == len(UPLOAD["begun"])
        append(api, UPLOAD["url"], offset, UPLOAD["rest"].encode()).raise_for_status()
        assert api.fetch(UPLOAD["path"]).decode() == UPLOAD["begun"] + UPLOAD["rest"]
        discard(api, UPLOAD["path"])


def event_line(action, account, path):
    return f"{action} {account or '-'} {path or '-'}"


def test_the_audit_log_reads(server):
    with server.client(TOKENS["ann"]) as api:
        events = api.get("audit", params={"limit": 1000}).json()["items"][::-1]
    lines = "\n".join(event_line(each["action"], each["account"], each["path"]) for each in events)
    assert "\n".join(EXPECTED["audit"]) in lines


def test_scrub_finds_nothing(site):
    result = thawed(site).succeed("scrub")
    versions = sum(len(each) for space in FILES.values() for each in space.values())
    assert f"Checked {versions + len(EXPECTED['trash'])} versions" in result.stderr
    assert "0 damaged, 0 repaired, 0 unknown" in result.stderr


def test_recover_needs_no_catalogue(site, tmp_path):
    (thawed(site).data / "catalogue.sqlite3").unlink()
    everything, by_space = recovered(site, tmp_path / "out")
    assert by_space == {name: current(files) for name, files in FILES.items()}
    every_version = [each for space in FILES.values() for some in space.values() for each in some]
    assert sorted(everything.values()) == sorted([*every_version, *EXPECTED["trash"].values()])


@pytest.mark.parametrize("run", [0, 1])
def test_each_run_of_the_backup_restores(site, tmp_path, run):
    backup = shutil.copytree(FIXTURE / "backup", tmp_path / "backup")
    snapshot = sorted(path.name for path in backup.glob("store/snapshots/*"))[run]
    keyed(site).succeed("restore", backup, "--snapshot", snapshot)
    with site.start().client(TOKENS["ann"]) as api:
        for name, files in EXPECTED["backups"][run].items():
            assert not files or served(api, SPACES[name]) == files


def test_a_passphrase_opens_its_backup(site, tmp_path):
    shutil.copytree(FIXTURE / "passphrase-backup", site.data)
    wanted, passphrase = current(EXPECTED["backups"][0]["home"]), EXPECTED["passphrase"]
    assert recovered(site, tmp_path / "out", master_passphrase=passphrase)[1]["home"] == wanted
    assert independent_records.generations_under_passphrase(site.data, passphrase) == ["1"]


def test_the_specification_opens_every_kind_of_record(site):
    store = independent_records.Store(thawed(site).data, site.key)
    assert digests(store.files_of("ann")) == current(FILES["home"])
    assert digests(store.files_of_teams()["Crew"]) == current(FILES["team"])
    assert store.trash_of("ann") == ["gone"]
    assert store.unfinished_uploads() == {UPLOAD["path"]: UPLOAD["begun"].encode()}
    assert store.link_secrets() == {LINKS["download"], LINKS["drop"]}
    assert store.totp_secret("bob") == EXPECTED["totp"]["secret"]
    events = [event_line(each[1], each[3], each[5]) for each in store.audit_events()]
    assert events[: len(EXPECTED["audit"])] == EXPECTED["audit"]
    head, tables = store.newest_snapshot()
    assert (head["revision"], {row["name"] for row in tables["accounts"]}) == (
        "0004",
        {"ann", "bob"},
    )
    headers = [blob["header"] for each in store.manifests().values() for blob in each["blobs"]]
    assert {int(header[20:24], 16) for header in headers} == set(range(1, 9))
    assert [len(m["blobs"]) for m in store.manifests().values() if m["path"] == "resumed"] == [2]


def test_the_specification_opens_a_backup_of_two_generations():
    store = independent_records.Store(FIXTURE / "backup", FIXTURE / "master.key")
    manifests = FIXTURE.glob("backup/store/manifests/*/*")
    assert {int.from_bytes(path.read_bytes()[1:5]) for path in manifests} == {1, 2}
    kept = [each for space in EXPECTED["backups"][1].values() for v in space.values() for each in v]
    found = [sha256(store.content(each)) for each in store.manifests()]
    assert sorted(found) == sorted([*kept, *EXPECTED["trash"].values()])
