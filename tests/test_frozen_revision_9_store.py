"""A store with each kind of record that came after catalogue revision 0004. Never change it.

ann is an administrator, who has used every entrance and shares folders with bob. cy's files were
handed over to bob. dee was robbed, and now has single sign-on. eve has TOTP and a reset link. After
the last snapshot and the backup's first run came a revocation of each kind, and then a scheduled
backup. `fixtures/make_revision_9_store.py` made it all.
"""

import hashlib
import json
import shutil
from typing import get_args

import pytest
from sqlalchemy import true

from app.access.changes import AccessChange
from app.accounts import identities
from app.db.access_rows import PASSKEYS
from app.maintenance import outcomes
from app.store import jobs
from tests import independent_records
from tests.authenticator import Authenticator
from tests.dav.conftest import NEXTCLOUD
from tests.dav.support import Dav
from tests.frozen import Frozen, current, digests, discard, recovered, served, sha256
from tests.s3.support import BUCKET, MIB, S3, b64, parts_etag, refused
from tests.service.links import GONE, LOCKED, USED_UP, change_sealed
from tests.service.signing_in import sign_in, sql
from tests.site import Site, problem
from tests.upkeep.support import files_in, lose_catalogue

pytestmark = pytest.mark.once

FROZEN = Frozen("format-1-revision-9")
EXPECTED = FROZEN.expected
FILES, TOKENS, LINKS, DAV = (EXPECTED[key] for key in ("files", "tokens", "links", "dav"))
SPACES = {"home": ("ann", {}), "team": ("ann", {"space": "crew"}), "bob": ("bob", {})}
TRASH = [sha256(content) for content in (b"Deleted by S3.", b"cy's old")]
COLOUR = "{urn:frozen}colour"
EMPTY_TABLES = {
    "device_logins": "An approval lasts 20 minutes.",
    "garbage": "The clean-up empties it within seconds.",
    "login_attempts": "A failure counts for 15 minutes.",
    "setup_links": "The first account ends them.",
}


def backup_in(site):
    return shutil.copytree(FROZEN.folder / "backup", site.folder / "backup")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Each test leaves it with the files that it had."""
    with Site(tmp_path_factory.mktemp("frozen")) as site:
        yield FROZEN.thawed(site).start()


@pytest.fixture(scope="module", params=["as it is", "rebuilt", "first run", "last run"])
def way(request):
    """How the store comes back. `rebuilt` and `first run` replay the revocations."""
    return request.param


@pytest.fixture(scope="module")
def survivor(way, tmp_path_factory):
    with Site(tmp_path_factory.mktemp("survivor")) as site:
        if way.endswith("run"):
            backup = backup_in(site)
            first, last = sorted(path.name for path in backup.glob("store/snapshots/*"))
            run = first if way == "first run" else last
            FROZEN.keyed(site).succeed("restore", backup, "--snapshot", run)
        else:
            FROZEN.thawed(site)
        if way == "rebuilt":
            lose_catalogue(site)
            site.succeed("rebuild")
        yield site.start()


@pytest.fixture
def ann(server):
    with server.client(TOKENS["ann"]) as api:
        yield api


def drive_of(site, api):
    api.name = "ann"
    return Dav(site, api, NEXTCLOUD, DAV["token"])


def test_every_version_of_every_file_is_served(survivor, way):
    later = {"inbox/Zoë/dropped"} if way == "first run" else set()
    for name, (person, space) in SPACES.items():
        wanted = {path: each for path, each in FILES[name].items() if path not in later}
        with survivor.client(TOKENS[person]) as api:
            assert served(api, space) == wanted


def test_files_keep_their_times_and_digests_and_a_space_its_retention(survivor):
    with survivor.client(TOKENS["ann"]) as api:
        folder, file = (api.get(f"items/{path}").json() for path in ("scope", "bundle/ä"))
        rules = [each["retention"] for each in api.get("storage").json()["items"]]
    assert folder["modified_at"] == file["modified_at"] == "2001-02-03T04:05:06Z"
    assert file["digests"] == {"sha-256": b64(hashlib.sha256(b"One of a bundle.").digest())}
    assert list(filter(None, rules)) == [{"max_old_versions": 50}]


def test_tokens_keep_their_limits_and_revoked_ones_stay_revoked(survivor):
    def status(name, method, route):
        with survivor.client(TOKENS[name]) as api:
            return api.request(method, route).status_code

    ended = {name for name in TOKENS if status(name, "GET", "folders") == 401}
    assert ended == {"revoked", "child of revoked", "cy", "dee"}
    assert [status("child of parent", each, "files/f") for each in ("GET", "PUT")] == [200, 403]
    assert status("child of parent", "GET", "files/linked") == 404
    assert status("add", "GET", "files/f") == 403


def test_links_keep_their_terms(survivor, way):
    with survivor.client() as stranger:
        replies = {name: stranger.get(f"links/{secret}") for name, secret in LINKS.items()}
        unlocked = stranger.get(
            f"links/{LINKS['given a password']}/download", auth=("", EXPECTED["password"])
        )
        handed_over = stranger.get(f"links/{LINKS['handed over']}/download/f")
    closed = {"revoked": GONE, "dee's": GONE, "used up": USED_UP, "given a password": LOCKED}
    if way in ("rebuilt", "first run"):
        closed["outdated"] = GONE
    assert {name: problem(each) for name, each in replies.items() if each.is_error} == closed
    assert (unlocked.content, handed_over.content) == (b"linked", b"cy's jobs/f")
    assert replies["drop"].json()["bytes_left"] == 900


def test_grants_and_roles_are_as_they_were_left(survivor):
    with survivor.client(TOKENS["bob"]) as bob:
        roles = {each["name"]: each["role"] for each in bob.get("spaces").json()["items"][1:]}
        assert roles == {"Crew": "read", "kept": "write", "lowered": "read"}
        assert bob.fetch("f", space=EXPECTED["grants"]["kept"]) == b"kept"
        assert bob.get("account").json()["email"] == "robert@example.org"


def test_each_way_of_signing_in_is_as_it_was_left(survivor):
    change_sealed(survivor, PASSKEYS, true(), last_used_at=1)  # Whatever the date is.
    with survivor.client(cookies=EXPECTED["session"]) as browser:
        assert browser.get("account").json()["name"] == "bob"
    with survivor.client() as browser:
        removed, added = (
            Authenticator(survivor.url, bytes.fromhex(EXPECTED["passkeys"][name]))
            for name in ("removed", "added")
        )
        assert problem(removed.sign_in(browser)) == (401, "wrong_passkey")
        assert added.sign_in(browser).json()["name"] == "bob"
        assert problem(sign_in(browser, "dee", EXPECTED["password"])) == (401, "wrong_password")
        sign_in(browser, "dee", EXPECTED["new_password"]).raise_for_status()
        assert browser.get("account").json()["sso"]
    with survivor.client() as browser:
        checked = {
            name: browser.post("password-links/check", json={"token": secret}).json()
            for name, secret in EXPECTED["password_links"].items()
        }
    assert checked.pop("uninvited")["code"] == "password_link_invalid"
    assert checked == {
        "invited": {"name": "invited", "is_invitation": True},
        "eve": {"name": "eve", "is_invitation": False},
    }


def test_the_providers_subject_leads_to_its_account(survivor):
    """Without a provider, whose issuer would have to be on the very same port."""
    with survivor.open_store() as store:
        account = store.catalogue.read_now(
            lambda db: identities.account_of(
                db, store.vault.ring, store.settings, EXPECTED["identity"]
            )
        )
    assert account.name == "dee"


def test_the_s3_key_signs_and_objects_keep_what_s3_said_of_them(survivor):
    keys, wanted = EXPECTED["s3_keys"], EXPECTED["s3"]
    with S3(survivor, None, keys["revoked"]) as revoked, refused("InvalidAccessKeyId"):
        revoked.get("described")
    with S3(survivor, None, keys["kept"]) as s3:
        assert s3.keys() == sorted([*wanted["etags"], "marker/"])
        assert {key: s3.head(key)["ETag"] for key in wanted["etags"]} == wanted["etags"]
        head = s3.head("described", ChecksumMode="ENABLED")
        assert {name: head[name] for name in wanted["description"]} == wanted["description"]
        assert head["ChecksumSHA256"] == b64(hashlib.sha256(b"Described.").digest())
        assert s3.get_object_tagging(Key="described")["TagSet"] == [{"Key": "k", "Value": "v"}]
        joined = s3.get_object_attributes(
            Key="joined", ObjectAttributes=["Checksum", "ObjectParts"]
        )
        assert joined["Checksum"]["ChecksumSHA256"] == wanted["joined_checksum"]
        [part] = joined["ObjectParts"]["Parts"]
        assert part["ChecksumSHA256"] == b64(hashlib.sha256(s3.get("joined")).digest())


def test_a_saved_document_keeps_its_id_etag_and_properties(survivor):
    with survivor.client() as api, drive_of(survivor, api) as dav:
        assert dav.value("drive/report", "oc:fileid") == DAV["file_id"]
        assert dav.value("drive/report", "d:getetag") == DAV["etags"]["drive/report"]
        assert [dav.stat(path).text(COLOUR) for path in DAV["etags"]] == ["blau", "blau"]


def test_sync_clients_are_told_only_of_a_catalogue_that_went_back(survivor, way):
    with survivor.client() as api, drive_of(survivor, api) as dav:
        kept = [
            dav.value("", "oc:data-fingerprint") == DAV["fingerprint"],
            dav.value("drive", "d:getetag") == DAV["etags"]["drive"],
        ]
    assert kept == [way == "as it is"] * 2


def test_the_change_log_goes_on_from_a_cursor_and_can_undo_the_rewind(ann):
    cursor, changes = EXPECTED["changes"]["cursor"], EXPECTED["changes"]["items"]
    found = ann.get("changes", params={"cursor": cursor}).json()["items"][: len(changes)]
    assert [{name: each[name] for name in changes[0]} for each in found] == changes

    [rewind] = [each for each in ann.get("activity").json()["items"] if each["is_rewind"]]
    undone = ann.post("rewind", json={"path": "rewound", "to": rewind["before"]}).json()
    assert ann.fetch("rewound/f") == b"Bad."
    ann.post("rewind", json={"path": "rewound", "to": undone["undo_to"]}).raise_for_status()
    assert ann.fetch("rewound/f") == b"Good."


def test_the_multipart_upload_can_be_finished(server, ann):
    upload, first = EXPECTED["s3"]["upload"], bytes(5 * MIB)
    which, contents = upload["which"], [first, upload["part"].encode()]
    with S3(server, ann, EXPECTED["s3_keys"]["kept"]) as s3:
        sent = s3.upload_part(PartNumber=1, Body=first, **which)
        parts = [{"PartNumber": 1, "ETag": sent["ETag"]}, upload["named"]]
        done = s3.complete_multipart_upload(MultipartUpload={"Parts": parts}, **which)
        assert (done["ETag"], s3.get(which["Key"])) == (parts_etag(contents), b"".join(contents))
        assert s3.head(which["Key"])["Metadata"] == EXPECTED["s3"]["description"]["Metadata"]
    discard(ann, f"{BUCKET}/{which['Key']}")


def test_the_chunked_upload_can_be_finished(server, ann):
    url = f"{server.url}/{DAV['upload']['address']}"
    with drive_of(server, ann) as dav:
        dav.put(f"{url}/2", b"and the last.")
        assert dav.move(f"{url}/.file", "chunked") == 201
    assert ann.fetch("chunked").decode() == DAV["upload"]["begun"] + "and the last."
    discard(ann, "chunked")


def test_the_lock_holds_until_its_token_is_shown(server, ann):
    with drive_of(server, ann) as dav:
        assert dav.status("PUT", "drive/locked", b"x") == 423
        assert "a test" in dav.value("drive/locked", "d:lockdiscovery")
        dav.unlock("drive/locked", DAV["lock"])
        assert dav.item("drive/locked")["lock"] is None


def test_the_trash_has_what_s3_deleted_and_what_was_handed_over(server):
    for person, path, digest in zip(
        ("ann", "bob"), (f"{BUCKET}/deleted", "From cy/old"), TRASH, strict=True
    ):
        with server.client(TOKENS[person]) as api:
            [item] = api.get("trash").json()["items"]
            api.post(f"trash/{item['id']}/restore").raise_for_status()
            assert sha256(api.fetch(path)) == digest
            api.delete(f"files/{path}").raise_for_status()


def test_revoking_a_parent_ends_its_child(server, ann):
    [parent] = [each for each in ann.get("tokens").json()["items"] if each["label"] == "parent"]
    ann.delete(f"tokens/{parent['id']}").raise_for_status()
    with server.client(TOKENS["child of parent"]) as child:
        assert child.get_file("f").status_code == 401


def test_an_invitation_and_a_reset_link_set_a_password(server):
    for name in ("invited", "eve"):
        form = {"token": EXPECTED["password_links"][name], "password": EXPECTED["new_password"]}
        with server.client() as browser:
            assert browser.post("password-links/use", json=form).json()["name"] == name


def test_the_drop_link_tells_who_sent_what(ann):
    [notice] = ann.get("drop-notices").json()["items"]
    assert [notice[key] for key in ("sender", "path", "size")] == ["Zoë", "inbox/Zoë", 100]


def test_the_stored_thumbnail_is_served_and_not_made_again(server, ann):
    reply = ann.get("thumbnails/photo.jpg", params={"size": 256})
    assert sha256(reply.content) == EXPECTED["thumbnail"]
    thumbnails = "store/thumbnails"
    assert files_in(server.data / thumbnails) == files_in(FROZEN.folder / "data" / thumbnails)


def test_the_scheduled_backup_and_the_scrub_are_remembered(server, ann):
    summaries = {each["name"]: each["summary"] for each in ann.get("status").json()["items"]}
    assert all(summaries[name].startswith("The last good") for name in ("backup", "scrub"))
    with server.open_store() as store:
        name = outcomes.backup_job(EXPECTED["backup_place"])
        assert store.catalogue.read_now(lambda db: jobs.last(db, name)).result["damaged"] == 0


def every_version():
    kept = [each for space in FILES.values() for some in space.values() for each in some]
    return sorted([*kept, *TRASH, sha256(b"x")])  # The last is dee's.


def test_scrub_finds_nothing(site):
    result = FROZEN.thawed(site).succeed("scrub")
    assert f"Checked {len(every_version())} versions" in result.stderr
    assert "0 damaged, 0 repaired, 0 unknown" in result.stderr


def test_recover_needs_no_catalogue(site, tmp_path):
    lose_catalogue(FROZEN.thawed(site))
    everything, by_space = recovered(site, tmp_path / "out", {"bob": "homes/bob/"})
    assert by_space == {name: current(files) for name, files in FILES.items()}
    assert sorted(everything.values()) == every_version()


def test_only_tables_of_passing_things_are_empty(site):
    tables = sql(FROZEN.thawed(site), "SELECT name FROM sqlite_master WHERE type = 'table'")
    empty = {name for (name,) in tables if not sql(site, f"SELECT 1 FROM {name} LIMIT 1")}
    assert empty == set(EMPTY_TABLES)
    assert sql(site, "SELECT * FROM alembic_version") == [("0009",)]


@pytest.fixture
def store(site):
    return independent_records.Store(FROZEN.thawed(site).data, site.key)


def test_the_specification_reads_each_kind_of_revocation(store):
    revocations = list(store.revocations())
    known = {each.model_fields["change"].default for each in get_args(get_args(AccessChange)[0])}
    kinds = {each["change"] for each in revocations}
    assert (len(kinds), kinds - known) == (23, set())  # A later release may know more.
    copies = [json.loads(each) for each in store.plaintexts("revocations.sealed_record")]
    assert sorted(copies, key=json.dumps) == sorted(revocations, key=json.dumps)
    [move] = [each for each in revocations if each["change"] == "move to space"]
    [(_, _, folder, _), (_, parent, name, [version])] = move["items"]
    assert (folder, parent, name, store.content(version)) == ("moved", 0, "f", b"moving/f")


def test_the_specification_opens_the_objects(store):
    assert digests(store.files_of("ann")) == current(FILES["home"])
    assert digests(store.files_of("bob")) == current(FILES["bob"])
    assert digests(store.files_of_teams()["Crew"]) == current(FILES["team"])
    manifests = store.manifests()
    assert sorted(sha256(store.content(each)) for each in manifests) == every_version()
    fields = {name for each in manifests.values() for name in each}
    assert fields >= {"attributes", "digests", "first_id", "key", "parts", "properties"}
    assert store.unfinished_uploads() == {
        f"{BUCKET}/unfinished": EXPECTED["s3"]["upload"]["part"].encode(),
        "chunked": DAV["upload"]["begun"].encode(),
    }
    assert EXPECTED["purged"] in store.deleted_versions() - set(manifests)
    thumbnails = store.thumbnails()
    assert sha256(thumbnails.pop(("photo.jpg", "256"))) == EXPECTED["thumbnail"]
    [((path, name), failure)] = thumbnails.items()
    assert (path, name[:3], failure[8:]) == ("broken.jpg", "no-", b"\1")
    head, tables = store.newest_snapshot()
    assert (head["revision"], head["kind"], "changes" in tables) == ("0009", "store", False)


def test_the_specification_opens_the_catalogues_records(store):
    counts = store.count_sealed_rows()
    assert {table for table, count in counts.items() if not count} <= set(EMPTY_TABLES)
    assert store.count_placed_nodes() > 0
    texts = {
        column: [each.rstrip(b"\0").decode() for each in store.plaintexts(column)]
        for column in independent_records.ENVELOPE_COLUMNS
    }
    assert all(texts.values())
    assert texts["credentials.sealed_secret"] == [EXPECTED["s3_keys"]["kept"]["secret_key"]]
    assert (texts["nodes.sealed_spelling"], texts["drops.sealed_sender"]) == (
        ["cafe\u0301"],
        ["Zoë"],
    )
    assert "robert@example.org" in texts["accounts.sealed_email"]
    assert "a test" in texts["item_locks.sealed_owner"][0]
    properties = map(json.loads, texts["properties.sealed_properties"])
    assert sum("blau" in each.get(COLOUR, "") for each in properties) == 2
    for column in (
        "changes.sealed_changes",
        "versions.sealed_checksums",
        "credentials.sealed_origin",
    ):
        assert all(map(json.loads, texts[column]))
