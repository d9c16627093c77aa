"""Places where a store, a backup or a key would be lost, or would do harm."""

import os
import shutil

import pytest

from app.vault import mounts as mount_table
from tests import parts
from tests.site import PASSWORD
from tests.support import long
from tests.upkeep.support import files_in

pytestmark = pytest.mark.once

ADD_ANN = ("user", "add", "ann", "--password-stdin")


def refusal(site, *arguments, **settings):
    result = site.run(*arguments, stdin=PASSWORD, **settings)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
    return result.stdout + result.stderr


def make_store(site, **settings):
    site.succeed(*ADD_ANN, stdin=PASSWORD, **settings)


@pytest.mark.parametrize(
    "place",
    [
        "sftp://ann:hunter2@host/x",
        "ann@host:/x",
        "remote:x",
        "s3://key:hunter2@bucket/x",
        "s3:/bucket",
        "//no-such-host/share",
        r"\\host\share",
        "~nobody-at-all/x",
    ],
)
def test_an_address_never_becomes_a_local_folder(site, monkeypatch, place):
    make_store(site)
    (here := site.folder / "here").mkdir()
    monkeypatch.chdir(here)
    for words in (["backup"], ["restore", "--list"], ["scrub", "--repair-from"]):
        told = refusal(site, *words, place)
        assert ("s3://bucket/prefix" in told, "hunter2" in told) == (True, False)
    for words in (
        ["recover"],
        ["key", "export"],
        ["key", "rotate", "--new-key-file"],
        [*ADD_ANN, "--data"],
        [*ADD_ANN, "--data", site.folder / "new", "--master-key-file"],
    ):
        told = refusal(site, *words, place)
        assert ("full path" in told, "hunter2" in told) == (True, False)
    assert list(here.iterdir()) == []


def test_a_backups_folder_is_made_but_not_its_parent(site, monkeypatch):
    make_store(site)
    monkeypatch.chdir(site.temp)
    assert site.run("backup", "").returncode == 2
    assert "a folder on this machine" in refusal(site, "backup", "-")
    assert "mount" in refusal(site, "backup", site.temp / "usb" / "backup")
    assert list(site.temp.iterdir()) == []
    site.succeed("backup", site.temp / "10:30")
    site.succeed("backup", "./10:45")
    assert sorted(path.name for path in site.temp.iterdir()) == ["10:30", "10:45"]


def test_a_disk_that_was_there_before_is_missed(site, mounts):
    mounts.require_lasting_folder()
    usb, volume = site.folder / "usb", site.folder / "volume"
    mounts.bind(volume, site.data)
    mounts.bind(site.folder / "stick", usb)
    make_store(site)
    site.succeed("backup", usb)
    mounts.unmount(usb)
    assert f"No disk is mounted at {usb}" in refusal(site, "backup", usb)
    mounts.bind(site.folder / "another stick", usb)
    site.succeed("backup", usb)

    mounts.unmount(site.data)
    for words in (["serve", "--port", "0"], ADD_ANN, ["restore", usb]):
        assert f"No disk is mounted at {site.data}" in refusal(site, *words)
    assert list(usb.iterdir()) == list(site.data.iterdir()) == []
    shutil.copytree(volume, site.data, dirs_exist_ok=True)
    assert "delete its line" in refusal(site, "user", "list")
    site.key.with_name("master.key.mounts").write_text("")
    assert "ann" in site.succeed("user", "list").stdout


@pytest.mark.long
def test_a_disk_that_fstab_lists_must_be_mounted(site, mounts):
    make_store(site)
    (point := site.folder / "my disk").mkdir()
    escaped = str(point).replace(" ", r"\040")
    (site.folder / "fstab").write_text(f"# A comment\n\nLABEL=b {escaped} ext4 nofail 0 2\n")
    mounts.run("mount", "--bind", site.folder / "fstab", "/etc/fstab")
    commands = (
        ["backup", point / "backup"],
        ["key", "export", point / "key"],
        ["recover", point / "out"],
        [*ADD_ANN, "--data", point / "data"],
    )
    for words in commands:
        assert f"No disk is mounted at {point}," in refusal(site, *words)
    assert list(point.iterdir()) == []
    mounts.bind(site.folder / "volume", point)
    for words in commands:
        site.succeed(*words, stdin=PASSWORD)


def test_an_empty_folder_under_media_is_taken_for_a_mount_point(site, monkeypatch):
    monkeypatch.setattr(mount_table, "_FOR_MOUNTING", (media := site.folder / "media",))
    assert mount_table.absent_above(media / "usb" / "backup") == media / "usb"
    (stick := media / "ann" / "stick").mkdir(parents=True)
    assert mount_table.absent_above(media / "usb" / "backup") == media / "usb"
    assert mount_table.absent_above(stick / "backup") == stick
    (stick / "in use").touch()
    assert mount_table.absent_above(stick / "backup") is None
    assert mount_table.absent_above(site.temp / "backup") is None


@pytest.mark.parametrize(("kind", "fate"), [("tmpfs", "in memory"), long("layer", "container")])
def test_keys_and_backups_last_as_long_as_the_store(site, mounts, kind, fate):
    mounts.require_lasting_folder()
    getattr(mounts, kind)(fleeting := site.folder / "fleeting")
    key = fleeting / "keys" / "master.key"
    told = refusal(site, "serve", "--port", "0", master_key_file=key)
    assert (fate in told, f"-v keys:{key.parent}" in told) == (True, True)
    make_store(site)
    for words in (["backup"], ["key", "export"], ["key", "rotate", "--new-key-file"]):
        assert fate in refusal(site, *words, fleeting / "x")
    mounts.run("test", "!", "-e", fleeting / "x", "-a", "!", "-e", key)

    trial = {"data": fleeting / "data", "master_key_file": key}
    make_store(site, **trial)
    site.succeed("backup", fleeting / "backup", **trial)
    site.succeed("key", "rotate", "--in-place", **trial)

    # A key that is handed over in memory, as a secret is, has its home elsewhere.
    make_store(site, data=site.folder / "second", master_key_file=key)


def test_a_bucket_on_another_machine_outlasts_a_container(site, mounts):
    mounts.layer(layer := site.folder / "layer")
    bucket = parts.s3().settings()
    here = {"data": layer / "data", "master_key_file": layer / "keys" / "master.key"}
    # The same server, by a spelling that is not taken for this machine.
    far = bucket | {"s3_endpoint": bucket["s3_endpoint"].replace("127.0.0.1", "127.1")}
    assert "container" in refusal(site, *ADD_ANN, **here, **far)
    make_store(site, **here, **bucket)


def test_a_backup_and_a_key_never_share_a_folder(site):
    make_store(site)
    (site.folder / "link").symlink_to(site.key.parent)
    for place in (site.key.parent / "b", site.folder / "link" / "b", site.key.parent):
        assert "master key" in refusal(site, "backup", place)
    assert list(site.key.parent.iterdir()) == [site.key]
    site.succeed("backup", backup := site.folder / "backup")
    for words in (["key", "export"], ["key", "rotate", "--new-key-file"]):
        assert "holds a store or a backup" in refusal(site, *words, backup / "key")
    assert not (backup / "key").exists()


def give_away(*folders):
    if os.geteuid():
        pytest.skip("It takes root.")
    for path in (path for folder in folders for path in (folder, *folder.rglob("*"))):
        os.chown(path, 12345, 12345)


def test_root_leaves_no_file_in_another_users_store(site):
    make_store(site)
    site.succeed("backup", backup := site.folder / "backup")
    give_away(backup)
    assert "sudo -u '#12345'" in refusal(site, "backup", backup)
    (empty := site.folder / "empty").mkdir()
    give_away(site.data, empty)
    before = files_in(site.data)
    for words in (
        ["scrub"],
        ["snapshot"],
        ["backup", site.folder / "other"],
        ["serve", "--port", "0"],
        ["user", "list"],
        ["key", "rotate", "--in-place"],
        ["reencrypt"],
        ["rebuild", "--keep"],
        ["restore", backup, "--data", empty],
    ):
        assert "sudo -u '#12345'" in refusal(site, *words)
    site.succeed("key", "export")
    site.succeed("recover", site.folder / "out")
    assert (files_in(site.data), list(empty.iterdir())) == (before, [])


def test_a_key_that_root_changes_keeps_its_owner(site):
    make_store(site)
    give_away(site.key)
    site.key.chmod(0o640)
    site.succeed("key", "rotate", "--in-place")
    site.succeed("key", "rotate", "--new-key-file", site.key.with_name("next"))
    found = [path.stat() for path in site.key.parent.iterdir()]
    assert [(each.st_uid, each.st_gid, each.st_mode & 0o777) for each in found] == 3 * [
        (12345, 12345, 0o640)
    ]
