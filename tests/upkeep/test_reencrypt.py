"""`strongroom reencrypt`."""

import dataclasses

import pytest

from app.keys import reencrypting
from app.storage.tree import Tree
from app.storage.version_reader import VersionReader
from app.vault.vault import Vault
from offload.sealing import Sealer
from tests.site import flip_byte, version_id
from tests.support import F, eventually, noise
from tests.upkeep.conftest import FILES
from tests.upkeep.support import Quiet, append, begin_upload, files_of, wake_clean_up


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
    for item in before + after:
        del item["version"], item["etag"]
    assert after == before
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
        summary = reencrypting.reencrypt(store, None, None, Quiet())
        assert dataclasses.astuple(summary) == (2, 0)
        assert files_of(api) == {"overwritten": b"newer", "there": b"moved"}
        wake_clean_up(api)
        eventually(lambda: len(site.objects()) == 3)


@pytest.mark.once
def test_a_copy_that_was_sealed_wrongly_is_not_swapped_in(site, filled, monkeypatch):
    write = Sealer.write

    def spoil(sealer, pieces, **more):
        write(sealer, [bytes(len(piece)) for piece in pieces], **more)

    monkeypatch.setattr(Sealer, "write", spoil)
    with site.open_store() as store:
        summary = reencrypting.reencrypt(store, None, None, Quiet())
    assert dataclasses.astuple(summary) == (1, 3)  # The empty file can't be spoilt.
    assert files_of(filled) == FILES


def test_a_reader_that_found_the_old_row_still_gets_the_file(site, filled):
    """As a zip does, long after it has listed a folder."""
    path, stored = ("notes", "deep", "frames"), filled.stored["notes/deep/frames"]
    with site.open_store() as store:
        home = bytes.fromhex(filled.get("spaces").json()["items"][0]["id"])
        _, old = store.catalogue.read_now(lambda db: Tree(db, store.vault.ring, home).file(path))
        assert old.id == version_id(stored)
        site.succeed("reencrypt")
        wake_clean_up(filled)
        eventually(lambda: not site.manifest_of(stored).exists())
        reader = VersionReader(store, old, None)
        steps = reader.steps(0, old.size, lambda: 8)
        assert b"".join(chunk for step in steps for chunk in step) == FILES["/".join(path)]
        reader.close()
