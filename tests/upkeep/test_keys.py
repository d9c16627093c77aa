"""Where the master key comes from, and changing it and the root key."""

import itertools
import shutil
import signal
import subprocess
import sys

import pyotp
import pytest
from sqlalchemy import select

from app.db import schema
from app.maintenance.scrub import Scrub
from app.maintenance.sealed_columns import SEALED
from app.runtime.settings import Settings
from app.store import snapshots
from app.vault import master, rings
from app.vault.envelope import generation_of
from app.vault.keyring import Header
from tests import parts
from tests.site import PASSWORD, flip_byte
from tests.support import F, eventually, long, noise
from tests.upkeep.conftest import FILES
from tests.upkeep.relay import Relay
from tests.upkeep.support import Quiet, append, begin_upload, files_of

PHRASE = "a long and \u00e9legant phrase"


def opens(site, **settings):
    result = site.run("user", "list", **settings)
    assert "Traceback" not in result.stderr
    return result.returncode == 0


def make_store(site, **settings):
    return site.succeed("user", "add", "ann", "--password-stdin", stdin=PASSWORD, **settings)


def generations(site):
    """Of all that is sealed, in the store and in the catalogue."""
    found = {generation_of(each.read_bytes()) for each in site.objects("manifests")}
    found |= {generation_of(each.read_bytes()[4:]) for each in site.objects("snapshots")}
    with site.open_store() as store:
        for sealed in SEALED:
            query = select(sealed.column).where(sealed.column.is_not(None))
            rows = store.catalogue.read_now(lambda db, query=query: db.scalars(query).all())
            found |= set(map(generation_of, rows))
    return found


@pytest.mark.once
@pytest.mark.parametrize("source", ["variable", "passphrase", "vault"])
def test_each_source_serves_and_its_export_opens_the_store_without_it(site, source):
    site.settings |= {
        "variable": lambda: {"master_key": f"\ufeff{noise(32).hex()}\r\n"},
        "passphrase": lambda: {"master_passphrase": PHRASE},
        "vault": lambda: parts.vault().settings(),
    }[source]()
    with site.start().new_client() as api:
        api.store("f", b"kept")
        site.stop()
        assert "strongroom key export" in site.output()
        assert not site.key.exists()
        site.succeed("key", "export", site.key)
        assert site.key.stat().st_mode & 0o777 == 0o600
        assert site.succeed("key", "export").stdout == site.key.read_text()
        assert "never overwritten" in site.run("key", "export", site.key).stderr
        site.settings = {}
        site.start()
        assert api.fetch("f") == b"kept"


@pytest.mark.once
def test_a_passphrase_is_checked_and_may_be_typed_in_many_ways(site):
    assert "at least 12" in site.run("serve", master_passphrase="short").stderr
    make_store(site, master_passphrase=PHRASE)
    file = site.folder / "phrase"
    file.write_bytes(b"\xef\xbb\xbf" + PHRASE.replace("\u00e9", "e\u0301").encode() + b"\r\n")
    assert opens(site, master_passphrase_file=file)
    assert "wrong key" in site.run("user", "list", master_passphrase=PHRASE + "!").stderr
    assert "STRONGROOM_MASTER_PASSPHRASE" in site.run("user", "list").stderr
    file.write_text(f"\n {PHRASE} \t\n \n")
    assert opens(site, master_passphrase_file=file)
    for text, cause in ((f"# The key\n{PHRASE}\n", "several lines"), (f"'{PHRASE}'", "quotes")):
        file.write_text(text)
        assert cause in site.run("user", "list", master_passphrase_file=file).stderr


@pytest.mark.once
def test_a_ring_that_was_sealed_with_a_stray_space_still_opens(site):
    make_store(site, master_passphrase=f"{PHRASE} ")
    old = master.unlock_newest(site.object_store, Settings(master_passphrase=PHRASE))
    key, how = master.Passphrase(f"{PHRASE} ", is_exact=True).fresh()
    rings.rewrite(site.object_store, old.ring.seal(key, how))
    (file := site.folder / "phrase").write_text(f"{PHRASE} \n")
    assert opens(site, master_passphrase_file=file)
    assert "a space at its end" in site.run("user", "list", master_passphrase=PHRASE).stderr


@pytest.mark.once
def test_vault_is_needed_only_at_the_start_and_its_refusals_are_explained(site):
    vault = parts.vault()
    settings = vault.settings()
    make_store(site, **settings)
    vault.post(f"transit/keys/{settings['vault_key'].split('/')[1]}/rotate")
    assert opens(site, **settings)
    refused = site.run("user", "list", **settings | {"vault_token": "wrong-token"})
    assert ("403" in refused.stderr, "wrong-token" in refused.stderr) == (True, False)
    assert "did not decrypt" in site.run("user", "list", **vault.settings()).stderr
    with Relay(int(vault.url.rpartition(":")[2])) as relay:
        site.start(**settings | {"vault_url": f"http://127.0.0.1:{relay.port}"})
        relay.switch("refuse")
        assert site.client().get("../../readyz").status_code == 200


@pytest.mark.once
def test_rotation_goes_from_any_source_to_any_other(site):
    make_store(site)
    first, phrase, vault = site.key, site.folder / "phrase", parts.vault().settings()
    phrase.write_text(PHRASE + "\n")
    site.succeed("key", "rotate", "--new-passphrase-file", phrase)
    assert (opens(site), opens(site, master_passphrase=PHRASE)) == (False, True)
    assert "set STRONGROOM_MASTER_PASSPHRASE" in site.run("user", "list").stderr
    site.succeed("key", "rotate", "--new-vault", master_passphrase=PHRASE, **vault)
    assert "set STRONGROOM_VAULT_URL" in site.run("user", "list").stderr
    assert (opens(site, master_passphrase=PHRASE), opens(site, **vault)) == (False, True)
    site.succeed("key", "rotate", "--new-key-file", first.with_name("last"), **vault)
    assert (opens(site, **vault), opens(site, master_key_file=first.with_name("last"))) == (
        False,
        True,
    )


@pytest.mark.once
def test_a_rotation_that_makes_no_sense_changes_nothing(site):
    make_store(site)
    ring, new, wrong = rings.newest(site.object_store), site.folder / "new", site.folder / "wrong"
    wrong.write_text(noise(32).hex())
    (site.folder / "junk").write_text("not a key")
    for arguments, message in (
        ([], "Give one of"),
        (["--new-key-file", site.key], "the same"),
        (["--new-key-file", site.data / "key"], "outside the data folder"),
        (["--new-key-file", site.folder / "junk"], "not a key file"),
        (["--new-key-file", new, "--master-key-file", wrong], "wrong key"),
        (["--new-vault"], "STRONGROOM_VAULT_URL"),
    ):
        result = site.run("key", "rotate", *arguments)
        assert (result.returncode, message in result.stderr) == (1, True), result.stderr
    assert (rings.newest(site.object_store), new.exists()) == (ring, False)


def test_a_new_master_key_touches_only_the_ring(site, filled):
    before = {each: each.read_bytes() for each in site.objects()}
    new = site.key.with_name("new.key")
    result = site.succeed("key", "rotate", "--new-key-file", new)
    assert "old backups still need the old key" in result.stderr
    assert {each: each.read_bytes() for each in site.objects()} == before
    assert len(site.objects("rings")) == 2
    assert filled.get("../../readyz").status_code == 200
    assert "wrong key" in site.run("user", "list").stderr
    site.stop()
    site.start(master_key_file=new)
    assert files_of(filled) == FILES


def test_a_new_root_key_reaches_a_running_server_and_everything_sealed(site, filled):
    api = filled
    with site.new_client(admin=True) as admin:
        admin.post("teams", json={"name": "Crew"}).raise_for_status()
        secret = admin.post("account/totp", json={"password": PASSWORD}).json()["secret"]
        link = api.post("shares", json={"path": "exact"}).json()
        binned = api.store("binned", b"binned")
        api.delete("files/binned")
        content = noise(2 * F)
        upload = begin_upload(api, "resumed", len(content))
        append(api, upload, 0, content[:F]).raise_for_status()
        site.succeed("snapshot")
        blobs = {each: each.read_bytes() for each in site.objects("blobs")}

        for generation in (2, 3):  # By the second, the server's own master key is two behind.
            new = site.key.with_name(f"{generation}.key")
            result = site.succeed("key", "rotate", "--deep", "--new-key-file", new)
            assert "Resealing manifests: " in result.stderr
            site.key = new
            api.store("later", b"later")
            assert generations(site) == {generation}
        assert {each: each.read_bytes() for each in site.objects("blobs")} == blobs
        assert (len(site.objects("rings")), len(snapshots.names(site.object_store))) == (2, 1)

        append(api, upload, F, content[F:]).raise_for_status()
        api.post(f"trash/{binned['id']}/restore").raise_for_status()
        assert files_of(api) == FILES | {"later": b"later", "resumed": content, "binned": b"binned"}
        assert api.get("shares").json()["items"][0]["url"] == link["url"]
        assert admin.get("teams").json()["items"][0]["name"] == "Crew"
        code = {"code": pyotp.TOTP(secret).now()}
        assert admin.post("account/totp/confirm", json=code).status_code == 200
    site.succeed("scrub")


def test_nothing_is_sealed_with_a_root_key_that_a_server_lacks(site, filled):
    site.process.send_signal(signal.SIGSTOP)
    log = site.folder / "rotation.log"
    with log.open("w") as output, site.key.open() as nothing:
        rotation = site.spawn(["key", "rotate", "--deep"], nothing, output, output)
    try:
        eventually(lambda: "Handing the new root key" in log.read_text())
        assert rotation.poll(0.5) is None
        assert {generation_of(each.read_bytes()) for each in site.objects("manifests")} == {1}
    finally:
        site.process.send_signal(signal.SIGCONT)
    assert rotation.wait(60) == 0
    assert files_of(filled) == FILES


@pytest.mark.once
def test_a_server_that_has_missed_a_root_key_is_not_ready(site, filled):
    other = site.folder / "copy"
    shutil.copytree(site.data, other)
    site.succeed("key", "rotate", "--deep", "--new-key-file", site.folder / "new", data=other)
    rings.add(site.object_store, max((other / "store" / "rings").iterdir()).read_bytes())
    eventually(lambda: filled.get("../../readyz").status_code == 503)


@pytest.mark.once
def test_a_damaged_manifest_does_not_stop_a_rotation(site, filled):
    flip_byte(site.manifest_of(filled.stored["exact"]), -1)
    result = site.run("key", "rotate", "--deep")
    assert (result.returncode, f"homes/{filled.name}/exact" in result.stdout) == (1, True)
    assert filled.fetch("notes/ä.txt") == b"hello"


@pytest.mark.once
def test_every_sealed_column_is_resealed_and_scrubbed():
    tables = schema.metadata.tables.values()
    named = {str(column) for table in tables for column in table.c if "seal" in column.name}
    assert {str(sealed.column) for sealed in SEALED} == named


@pytest.mark.once
@pytest.mark.parametrize(
    ("name", "offset"), [("00000001", -1), ("00000001", 0), ("00000001.spare", 9)]
)
def test_either_copy_of_the_ring_mends_the_other(site, name, offset):
    make_store(site)
    ring = rings.newest(site.object_store)
    with site.open_store() as store:
        flip_byte(site.data / "store" / "rings" / name, offset)
        store.check_ready()
        assert Scrub(store, Quiet(), discreet=True).run()["damaged"] == 1
    assert opens(site)
    assert rings.copies(site.object_store) == [ring, ring]
    (site.data / "store" / "rings" / name).unlink()
    assert opens(site)
    assert rings.copies(site.object_store) == [ring, ring]


@pytest.mark.once
@pytest.mark.parametrize(
    "form", ["alone", "in place", *map(long, ("vault", "file", "switched", "passphrase"))]
)
def test_the_keys_of_a_deep_rotation_that_was_cut_short_are_not_taken_for_new(site, form):
    make_store(site)
    new, phrase, leaked = (site.folder / name for name in ("new", "phrase", "leaked"))
    phrase.write_text(PHRASE)
    options, settings = {
        "alone": ([], {}),
        "in place": (["--in-place"], {}),
        "vault": (["--new-vault"], {}),
        "file": (["--new-key-file", new], {"master_key_file": new}),
        "switched": (["--new-key-file", new], {"master_key_file": new}),
        "passphrase": (["--new-passphrase-file", phrase], {"master_passphrase": PHRASE}),
    }[form]
    site.settings |= parts.vault().settings() if form == "vault" else {}
    words = ["key", "rotate", "--deep", *options]
    for step in itertools.count():
        assert site.run(*words, die_at=step).returncode < 0
        if (cut_short := Header.of(rings.newest(site.object_store))).resealing:
            break
    assert "has not finished" in site.succeed("scrub", **settings).stderr
    site.succeed("key", "export", leaked, **settings)

    result = site.succeed(*words, **settings if form == "switched" else {})
    assert ("An earlier run" in result.stderr) == bool(settings)  # The named key was in force.
    assert "has not finished" not in site.succeed("scrub", **settings).stderr
    site.settings = {}
    assert opens(site, master_key_file=leaked) == (form not in ("in place", "vault"))
    sealed = {generation_of(each.read_bytes()[4:]) for each in site.objects("snapshots")}
    assert sealed == {cut_short.generation + 1}


@pytest.mark.once
def test_the_present_passphrase_is_no_new_one(site):
    make_store(site, master_passphrase=PHRASE)
    (phrase := site.folder / "phrase").write_text(PHRASE)
    result = site.run("key", "rotate", "--new-passphrase-file", phrase, master_passphrase=PHRASE)
    assert (result.returncode, "the same" in result.stderr) == (1, True)


@pytest.mark.once
def test_an_old_ring_that_a_kill_left_goes_at_the_next_run_under_the_new_key(site):
    make_store(site)
    old, words = rings.newest(site.object_store), ["key", "rotate", "--new-key-file"]
    site.succeed(*words, new := site.key.with_name("new"))
    site.object_store.put("rings/00000001", old)
    assert "An earlier run" in site.succeed(*words, new, master_key_file=new).stderr
    assert len(site.objects("rings")) == 2
    again = site.run(*words, new, master_key_file=new)
    assert (again.returncode, "the same" in again.stderr) == (1, True)


@pytest.mark.once
def test_a_result_that_has_nowhere_to_go_is_a_failure(site):
    make_store(site)
    site.succeed("backup", backup := site.folder / "backup")
    for words in (
        "key export",
        "token create ann",
        "user list",
        f"encrypt --key-file {site.key}",
        f"restore --list {backup}",
        "devices",
        "bench --json",
    ):
        command = ["sh", "-c", f'"$0" -m app {words} >&- </dev/null', sys.executable]
        result = subprocess.run(command, env=site.environment(), capture_output=True, text=True)
        assert (result.returncode, "is closed" in result.stderr) == (1, True), result.stderr
    with site.open_store() as store:
        query = select(schema.credentials.c.id)
        assert store.catalogue.read_now(lambda db: db.scalars(query).all()) == []


@pytest.mark.once
def test_a_key_is_not_exported_under_a_folders_name(site):
    make_store(site)
    assert site.run("key", "export", f"{site.folder}/usb/").returncode == 1
    assert not (site.folder / "usb").exists()


@pytest.mark.once
def test_the_key_of_a_stale_copy_is_not_exported(site):
    make_store(site)
    site.succeed("transfer", **parts.s3().settings())
    result = site.run("key", "export")
    assert (result.returncode, result.stdout, "has moved" in result.stderr) == (1, "", True)
