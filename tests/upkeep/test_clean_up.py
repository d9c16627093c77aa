"""What the clean-up frees, and what it must leave."""

import itertools
import os
import signal

import httpx
import pytest

from app.content.blob_writer import BlobWriter
from app.db import locks
from app.maintenance import garbage, orphans
from app.runtime.errors import UnavailableError
from app.runtime.ids import new_id
from app.vault import durable, intents
from app.vault.manifest import Manifest
from app.vault.vault import blob_key, manifest_key, version_of
from offload import new_key
from offload.suites import DEFAULT_CIPHER, SUITES
from tests.site import version_id
from tests.support import F, eventually, noise
from tests.upkeep.conftest import FILES
from tests.upkeep.support import files_of

LARGE = "notes/deep/frames"


@pytest.fixture
def store(site, filled, monkeypatch):
    """With no server beside it, and no wait before an orphan is freed."""
    monkeypatch.setattr(orphans, "GRACE_SECONDS", 0)
    site.stop()
    with site.open_store() as store:
        yield store


def owners(store, kind):
    return set(map(version_of, store.vault.objects.keys(kind)))


def commit_a_blob(store, model):
    """Give its writer, and the manifest that it lacks."""
    new, key = new_id(), new_key()
    writer = BlobWriter(store, new, key, SUITES[DEFAULT_CIPHER], None, is_whole_version=True)
    fields = {"file_key": key, "blobs": (writer.finish([noise(2 * F)]).blob,)}
    contents = store.vault.manifest(version_id(model)).contents.model_copy(update=fields)
    return writer, Manifest(new, contents)


def test_a_kill_at_any_step_of_an_upload_leaves_no_blob_without_a_key(site, filled, monkeypatch):
    monkeypatch.setattr(orphans, "GRACE_SECONDS", 0)
    freed = 0
    for step in itertools.count():
        site.stop(kill=True)
        site.start(die_at=step).process.send_signal(signal.SIGUSR1)
        filled.get("../../healthz")  # By its reply, the signal has been handled.
        try:
            filled.store("new", noise(2 * F))
            break
        except httpx.TransportError:
            site.stop(kill=True)
        with site.open_store() as store:
            manifests, blobs = owners(store, "manifests"), owners(store, "blobs")
            orphans.free(store)
            assert owners(store, "blobs") == blobs & manifests
            assert owners(store, "manifests") == manifests
            freed += len(blobs - manifests)
    assert freed
    assert not site.objects("intents")
    site.stop()
    site.start()
    assert files_of(filled) == FILES | {"new": noise(2 * F)}


def test_a_server_frees_an_old_orphan_and_leaves_a_fresh_one(site, store):
    old, fresh = intents.Intent(new_id(), 1), intents.new(new_id())
    for intent in (old, fresh):
        store.vault.objects.put_marker(intent.key)
        store.vault.objects.put(blob_key(intent.version_id, new_id()), b"sealed")
    assert "intents" not in site.succeed("scrub").stdout
    site.start()
    eventually(lambda: intents.recorded(store.vault.objects) == [fresh])
    assert owners(store, "blobs") & {old.version_id, fresh.version_id} == {fresh.version_id}


def test_a_slow_writer_keeps_its_blob(store, filled):
    _, manifest = commit_a_blob(store, filled.stored[LARGE])
    orphans.free(store)
    store.vault.put_manifest(manifest)
    assert manifest.id in owners(store, "blobs")
    assert intents.recorded(store.vault.objects) == []


def test_a_writer_that_lost_its_lock_reports_no_success(store, filled, monkeypatch):
    _, manifest = commit_a_blob(store, filled.stored[LARGE])
    failures = iter([UnavailableError("The connection broke.")])

    def ping():
        for failure in failures:
            raise failure

    monkeypatch.setattr(store.locks._backend, "ping", ping)
    with pytest.raises(UnavailableError):
        store.vault.put_manifest(manifest)


def test_a_lost_manifest_costs_no_blob(store, filled):
    listed = version_id(filled.stored[LARGE])
    _, unlisted = commit_a_blob(store, filled.stored[LARGE])
    store.vault.put_manifest(unlisted)
    store.vault.objects.put_marker(intents.new(listed).key)  # As in a copy made during its upload.
    store.vault.delete_many([listed, unlisted.id], have_blobs=False)
    orphans.free(store)
    assert owners(store, "blobs") == {listed, unlisted.id}

    store.vault.objects.put_marker(intents.new(unlisted.id).key)
    store.vault.delete_many(owners(store, "manifests"), have_blobs=False)
    orphans.free(store)
    assert owners(store, "blobs") == {listed, unlisted.id}


@pytest.fixture
def doomed(store):
    """Versions that share a shard. Every third has a blob."""
    ids = [b"\x07" + os.urandom(15) for _ in range(30)]
    for key in (*map(manifest_key, ids), *(blob_key(each, each) for each in ids[::3])):
        store.vault.objects.put(key, b"sealed")
    return ids


def purge(store, ids):
    with store.locks.take(locks.LEASE) as lease:
        return set(garbage.record_and_delete(store, dict.fromkeys(ids, False), lease))


def test_a_purge_takes_its_batch_but_for_what_is_being_read(store, doomed):
    before = {kind: owners(store, kind) for kind in ("manifests", "blobs")}
    with store.locks.take(locks.reading(doomed[0]), shared=True):
        assert purge(store, doomed[:-3]) == set(doomed[1:-3])
    for kind, ids in before.items():
        assert owners(store, kind) == ids - set(doomed[1:-3])


@pytest.mark.folder
def test_a_purge_syncs_a_folder_once_for_many_and_manifests_before_blobs(
    store, doomed, monkeypatch
):
    syncs = []

    def note(folder):
        left = (len(owners(store, kind) & {*doomed}) for kind in ("manifests", "blobs"))
        syncs.append((str(folder).rpartition("/store/")[2], *left))

    monkeypatch.setattr(durable, "sync_folder", note)
    purge(store, doomed)
    assert syncs[-4:] == [
        ("deletions", 30, 10),
        ("manifests/07", 10, 10),
        ("manifests/07", 0, 10),
        ("blobs/07", 0, 0),
    ]


@pytest.mark.folder
def test_an_object_that_cannot_be_deleted_holds_up_no_other(site, store, doomed):
    stuck = site.data / "store" / manifest_key(doomed[3])
    stuck.unlink()
    stuck.mkdir()
    assert purge(store, doomed) == set(doomed) - {doomed[3]}
    assert owners(store, "blobs") & {*doomed} == {doomed[3]}
