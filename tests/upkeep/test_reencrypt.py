"""`strongroom reencrypt`."""

import dataclasses

import pytest
from sqlalchemy import select

from app.content.version_reader import VersionReader
from app.db.schema import nodes
from app.fs.tree import Tree, whole_space
from app.maintenance.keys import reencrypt
from app.runtime.clock import SECOND, now
from app.vault.vault import Vault
from offload import single_frame
from offload.sealing import Sealer
from offload.suites import SUITES
from tests.site import flip_byte, version_id
from tests.support import F, eventually, long, noise
from tests.upkeep.conftest import FILES
from tests.upkeep.support import (
    Quiet,
    append,
    begin_upload,
    files_of,
    lose_catalogue,
    wake_clean_up,
)


def history(api, path):
    return api.get(f"versions/{path}").raise_for_status().json()["items"]


def file_keys(site):
    with site.open_store() as store:
        vault = store.vault
        return {vault.manifest(each).contents.file_key for each in vault.manifest_ids()}


def test_every_version_gets_a_new_key_and_keeps_all_else(site, filled):
    api, content = filled, noise(3 << 20)
    api.store("exact", b"newer", modified_at="2001-02-03T04:05:06Z")
    upload = begin_upload(api, "resumed", len(content))
    append(api, upload, 0, content[: 2 << 20]).raise_for_status()
    append(api, upload, 2 << 20, content[2 << 20 :]).raise_for_status()
    link = api.post("shares", json={"path": "resumed"}).json()["download_url"]
    keys, before, used = file_keys(site), history(api, "exact"), api.used()
    old = site.objects()

    assert "Rewriting files: 6 of 6" in site.succeed("reencrypt").stderr
    wake_clean_up(api)
    eventually(lambda: not old & site.objects())
    assert (len(file_keys(site)), keys & file_keys(site)) == (6, set())
    assert files_of(api) == FILES | {"exact": b"newer", "resumed": content}
    assert (api.get(link).content, api.used()) == (content, used)
    after = history(api, "exact")
    assert api.fetch("exact", version=after[1]["version"]) == FILES["exact"]
    assert after == before  # Their ids and ETags too.
    assert "unknown: " not in site.succeed("scrub").stdout


@pytest.mark.once
def test_files_move_off_a_legacy_suite_and_damage_is_left_alone(site, filled):
    api, content = filled, noise(2 * F)
    api.store("old", content, cipher="3des")
    flip_byte(site.blob_of(broken := api.store("broken", content, cipher="3des")), 200)
    result = site.run("reencrypt", "--from-cipher", "3des", "--cipher", "chacha20-poly1305")
    assert (result.returncode, f"homes/{api.name}/broken" in result.stdout) == (1, True)
    assert (history(api, "old")[0]["cipher"], api.fetch("old")) == ("chacha20-poly1305", content)
    assert history(api, "broken")[0]["etag"] == broken["etag"]
    assert history(api, "exact")[0]["etag"] == api.stored["exact"]["etag"]
    keys = file_keys(site)
    for _ in range(2):  # A run that ended, even with a failure, is not one to go on with.
        assert "Rewrote 5 versions" in site.run("reencrypt").stderr
    assert len(file_keys(site) - keys) >= 5
    assert "Unknown cipher" in site.run("reencrypt", "--cipher", "rot13").stderr


@pytest.mark.once
def test_what_changes_meanwhile_is_kept(site, monkeypatch):
    with site.start().new_client() as api, site.open_store() as store:
        for name in ("overwritten", "purged", "moved"):
            api.store(name, name.encode())
        put_manifest = Vault.put_manifest

        def interfere(vault, manifest):
            put_manifest(vault, manifest)
            match manifest.contents.path:
                case "overwritten":
                    api.store("overwritten", b"newer")
                case "purged":
                    api.delete("files/purged")
                    api.delete("trash")
                case "moved":
                    api.move("moved", "there")

        monkeypatch.setattr(Vault, "put_manifest", interfere)
        summary = reencrypt.reencrypt(store, None, None, Quiet())
        assert dataclasses.astuple(summary) == (2, 0, 0)
        assert files_of(api) == {"overwritten": b"newer", "there": b"moved"}
        wake_clean_up(api)
        eventually(lambda: len(site.objects()) == 3)


@pytest.mark.once
def test_a_copy_that_was_sealed_wrongly_is_not_swapped_in(site, filled, monkeypatch):
    write, seal = Sealer.write, single_frame.seal

    def spoil_frame(key, suite, pieces, *more):
        return seal(key, suite, [bytes(len(piece)) for piece in pieces], *more)

    def spoil(sealer, pieces, **more):
        write(sealer, [bytes(len(piece)) for piece in pieces], **more)

    monkeypatch.setattr(Sealer, "write", spoil)
    monkeypatch.setattr(single_frame, "seal", spoil_frame)
    with site.open_store() as store:
        summary = reencrypt.reencrypt(store, None, None, Quiet())
    assert dataclasses.astuple(summary) == (1, 3, 0)  # The empty file can't be spoilt.
    assert files_of(filled) == FILES


def test_a_reader_that_found_the_old_row_still_gets_the_file(site, filled):
    """As a zip does, long after it has listed a folder."""
    path, stored = ("notes", "deep", "frames"), filled.stored["notes/deep/frames"]
    with site.open_store() as store:
        home = bytes.fromhex(filled.get("spaces").json()["items"][0]["id"])
        old = store.catalogue.read_now(
            lambda db: Tree(db, store.vault.ring, whole_space(home)).file(path)
        ).version
        assert old.id == version_id(stored)
        site.succeed("reencrypt")
        wake_clean_up(filled)
        eventually(lambda: not site.manifest_of(stored).exists())
        reader = VersionReader(store, old, None)
        steps = reader.steps(0, old.size, lambda: 8)
        assert b"".join(chunk for step in steps for chunk in step) == FILES["/".join(path)]
        reader.close()


LEAVE_3DES = ("reencrypt", "--from-cipher", "3des", "--cipher", "aes-256-gcm")


def cut_short(site, only=None, to=None):
    """A run that ends just after its first version."""

    def interrupt(*_):
        raise InterruptedError

    progress = Quiet()
    progress.advance = interrupt
    with site.open_store() as store, pytest.raises(InterruptedError):
        reencrypt.reencrypt(store, SUITES.get(only), SUITES.get(to), progress)


def key_of(site, api, path):
    with site.open_store() as store:
        file_id = bytes.fromhex(api.get(f"items/{path}").json()["id"])
        query = select(nodes.c.version_id).where(nodes.c.id == file_id)
        manifest = store.vault.manifest(store.catalogue.read_now(lambda db: db.scalar(query)))
        return manifest.contents.file_key


@pytest.mark.once
@pytest.mark.parametrize("more", [long([]), ["--resume"]], ids=["again", "resumed"])
def test_a_suite_is_left_whatever_came_after_a_run_was_cut_short(site, more):
    with site.start().new_client() as api:
        api.store("first", b"first", cipher="3des")
        cut_short(site, "3des", "aes-256-gcm")
        api.store("later", b"later", cipher="3des")
        site.succeed(*LEAVE_3DES, *more)
        assert {history(api, name)[0]["cipher"] for name in ("first", "later")} == {"aes-256-gcm"}


@pytest.mark.once
def test_an_earlier_runs_keys_stay_only_if_asked_and_under_the_same_root_key(site):
    with site.start().new_client() as api:
        api.store("f", b"f")
        for more, rotates, stays in (
            ([], 0, False),
            (["--resume"], 0, True),
            (["--resume"], 1, False),
        ):
            cut_short(site)
            key = key_of(site, api, "f")
            if rotates:
                site.succeed("key", "rotate", "--deep")
            site.succeed("reencrypt", *more)
            assert (key_of(site, api, "f") == key) == stays


def test_uploads_with_exposed_keys_fail_the_run_until_they_are_rewritten_or_cancelled(site):
    with site.start().new_client() as api:
        api.store("f", b"f")
        slow, dead = (begin_upload(api, name, 4) for name in ("slow", "dead"))
        for upload in (slow, dead):
            append(api, upload, 0, b"ab").raise_for_status()
        site.succeed(*LEAVE_3DES)  # They are in another suite.
        assert f"upload: homes/{api.name}/slow" in site.succeed("reencrypt").stdout
        site.succeed("key", "rotate", "--deep")
        result = site.run("reencrypt")
        assert (result.returncode, f"upload: homes/{api.name}/slow" in result.stdout) == (1, True)
        append(api, slow, 2, b"cd").raise_for_status()
        key = key_of(site, api, "slow")
        result = site.succeed("reencrypt", "--resume", "--cancel-uploads")
        assert result.stdout == f"cancelled upload: homes/{api.name}/dead\n"
        assert ("Rewrote 1 " in result.stderr, key_of(site, api, "slow") != key) == (True, True)
        assert append(api, dead, 2, b"cd").status_code == 404
        assert (files_of(api), api.used()) == ({"f": b"f", "slow": b"abcd"}, 5)


@pytest.mark.once
@pytest.mark.parametrize("leaves", [True, False])
def test_what_lands_during_a_run_with_an_old_key_or_suite_is_rewritten(site, leaves):
    with site.start().new_client() as api, site.open_store() as store:
        api.store("f", b"f", cipher="3des")
        upload = begin_upload(api, "slow", 2, cipher="3des")

        def land():
            progress.advance = lambda: None
            append(api, upload, 0, b"ab").raise_for_status()
            api.store("late", b"late", cipher="3des")
            begin_upload(api, "later", 2, cipher="3des")

        progress = Quiet()
        progress.advance = land
        to = SUITES["aes-256-gcm"] if leaves else None
        summary = reencrypt.reencrypt(store, SUITES["3des"], to, progress)
        assert dataclasses.astuple(summary) == ((3, 0, 1) if leaves else (2, 0, 0))
        assert files_of(api) == {"f": b"f", "slow": b"ab", "late": b"late"}


@pytest.mark.once
def test_etags_outlive_two_runs_and_a_rebuild(site, filled):
    def etags():
        return {
            item["name"]: item["etag"]
            for item in filled.get("folders").json()["items"]
            if item["type"] == "file"
        }

    before = etags()
    for _ in range(2):
        site.succeed("reencrypt")
    lose_catalogue(site)
    site.succeed("rebuild")
    site.start()
    assert etags() == before != {}
    assert filled.put_file("exact", headers={"If-Match": before["exact"]}).status_code == 200


@pytest.mark.once
def test_a_clock_that_steps_back_makes_no_run_skip_a_file(site, monkeypatch):
    with site.start().new_client() as api, site.open_store() as store:
        api.store("f", b"f")
        reencrypt.reencrypt(store, None, None, Quiet())
        first = key_of(site, api, "f")
        with monkeypatch.context() as earlier:
            earlier.setattr(reencrypt, "now", lambda: now() - 3600 * SECOND)
            reencrypt._begin(store, None, None, Quiet(), resume=False)  # This run is killed.
        assert reencrypt.reencrypt(store, None, None, Quiet(), resume=True).rewritten == 1
        assert key_of(site, api, "f") != first


@pytest.mark.once
def test_an_upload_in_another_suite_than_the_one_asked_for_fails_the_run(site):
    with site.start().new_client() as api:
        begin_upload(api, "slow", 2, cipher="3des")
        assert site.run("reencrypt", "--cipher", "aes-256-gcm").returncode == 1
