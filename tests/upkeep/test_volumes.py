"""A volume goes away under a server or a command."""

import shutil

import pytest

from app.maintenance.recovery.backup import back_up
from app.maintenance.scrub import Scrub
from app.runtime.errors import UnavailableError
from tests.site import PASSWORD, Site, problem
from tests.support import F, eventually, long, noise
from tests.upkeep.conftest import FILES
from tests.upkeep.support import Quiet, append, begin_upload, files_in, files_of, wake_clean_up

pytestmark = pytest.mark.once


def add_ann(site):
    site.succeed("user", "add", "ann", "--password-stdin", stdin=PASSWORD)
    return site.succeed("token", "create", "ann").stdout.strip()


@pytest.mark.parametrize(
    ("point", "beneath"),
    [
        ("data/store", "nothing"),
        long("data/store", "a copy"),
        long("data", "nothing"),
        long("data", "a copy"),
    ],
)
def test_nothing_is_written_into_a_bare_mount_point(site, mounts, point, beneath):
    point, volume = site.folder / point, site.folder / "volume"
    mounts.bind(volume, point)
    token = add_ann(site)
    if beneath == "a copy":
        shutil.copytree(volume, point, dirs_exist_ok=True)
    api = site.start().client(token)
    files = {"small": b"kept", "large": noise(3 * F)}
    for path, content in files.items():
        api.store(path, content)
    upload = begin_upload(api, "resumed", 3 * F)
    append(api, upload, 0, bytes(F)).raise_for_status()
    before = (sorted(point.rglob("*")), files_in(point))

    mounts.unmount(point)
    for reply in (
        api.put_file("small", b"lost"),
        api.put_file("new", noise(3 * F)),
        api.post("folders/", files={"file": ("form", b"lost")}),
        append(api, upload, F, bytes(2 * F)),
        api.post("copy", json={"from": "large", "to": "copy"}),
        api.get_file("large"),
        api.get("../../readyz"),
    ):
        assert problem(reply) == (503, "unavailable"), reply.request
        assert str(point) not in reply.text
    assert (sorted(point.rglob("*")), files_in(point)) == before

    mounts.bind(volume, point)
    api.get("../../readyz").raise_for_status()
    append(api, upload, F, bytes(2 * F)).raise_for_status()
    api.store("new", b"new")
    assert files_of(api) == files | {"new": b"new", "resumed": bytes(3 * F)}
    assert site.succeed("scrub").stdout == ""


@pytest.fixture
def swap(site):
    """Puts an empty folder in a store's place, as an unmount does, or puts the store back."""

    def swap(folder=site.data / "store"):
        aside = folder.with_name("aside")
        if aside.exists():
            folder.rmdir()  # It must have stayed empty.
            aside.rename(folder)
        else:
            folder.rename(aside)
            folder.mkdir()

    return swap


def test_an_upload_that_the_unmount_interrupts_is_refused(site, filled, swap):
    with filled.raw("PUT files/exact", f"Content-Length: {99 * F}", body=noise(98 * F)) as upload:
        eventually(lambda: site.objects("tmp"))
        swap()
        upload.sendall(bytes(F))
        assert upload.status() == 503
    swap()
    assert files_of(filled) == FILES


def test_a_deletion_waits_for_the_volume(site, filled, swap):
    manifest = site.manifest_of(filled.stored["exact"])
    swap()
    filled.delete("files/exact").raise_for_status()
    filled.delete("trash").raise_for_status()
    eventually(lambda: site.output().count("Clean-up will be tried again") >= 2)
    swap()
    wake_clean_up(filled)
    eventually(lambda: not manifest.exists())


def test_a_scrub_that_loses_the_volume_finds_no_damage(site, filled, swap):
    progress = Quiet()
    progress.begin = lambda *_: swap()
    with site.open_store() as store, pytest.raises(UnavailableError, match="mounted"):
        Scrub(store, progress, discreet=False).run()
    assert progress.findings == []


@pytest.mark.parametrize("lost", [long("data/store"), "backup/store"])
def test_a_backup_that_loses_either_disk_fails(site, filled, swap, lost):
    progress, backup = Quiet(), site.folder / "backup"
    progress.begin = lambda *_: swap(site.folder / lost)
    with site.open_store() as store, pytest.raises(UnavailableError, match="mounted"):
        back_up(store, str(backup), progress, recheck=False, prune=True)
    swap(site.folder / lost)
    assert (progress.findings, (backup / "store" / "snapshots").exists()) == ([], False)
    assert "of which 4 are new" in site.succeed("backup", backup).stderr


def test_the_volume_may_return_as_another_device_but_not_as_another_store(site, filled):
    store, aside = site.data / "store", site.folder / "aside"
    add_ann(other := Site(site.folder / "other"))
    store.rename(aside)
    (other.data / "store").rename(store)
    assert problem(filled.put_file("f")) == (503, "unavailable")
    shutil.rmtree(store)
    shutil.copytree(aside, store)
    filled.store("f", b"new")
    assert files_of(filled) == FILES | {"f": b"new"}


def test_empty_folders_that_are_tidied_away_are_made_again(site):
    api = site.start().new_client()
    api.store("first", noise(2 * F))
    for name in ("tmp", "intents"):
        shutil.rmtree(site.data / "store" / name)
        api.store(name, noise(2 * F))
        assert api.fetch(name) == noise(2 * F)


def test_a_store_that_turns_read_only_is_an_outage_of_writes(site, mounts):
    mounts.bind(site.folder / "volume", store := site.data / "store")
    token = add_ann(site)
    api = site.start().client(token)
    api.store("f", b"kept")
    mounts.run("mount", "-o", "remount,bind,ro", store)
    for content in (b"lost", noise(2 * F)):
        assert problem(api.put_file("f", content)) == (503, "unavailable")
    assert (api.get("../../readyz").status_code, api.fetch("f")) == (503, b"kept")
    mounts.run("mount", "-o", "remount,bind,rw", store)
    assert api.get("../../readyz").status_code == 200
    api.store("f", b"new")


def test_a_folder_that_is_bound_onto_itself_is_no_other_disk(site, mounts):
    """That is how systemd lets a service write to it, and commands run outside the service."""
    mounts.bind(site.data, site.data)
    add_ann(site)
    mounts.unmount(site.data)
    assert "ann" in site.succeed("user", "list").stdout
