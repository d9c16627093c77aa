"""`strongroom key rotate --in-place`."""

import itertools

import pytest

from tests.site import PASSWORD
from tests.support import noise
from tests.upkeep.conftest import FILES
from tests.upkeep.support import elsewhere, files_of

ROTATE = ("key", "rotate", "--in-place")


def keys_beside(site):
    return {path.name: path.read_text() for path in site.key.parent.glob("master.key*")}


def make_store(site, **settings):
    site.succeed("user", "add", "ann", "--password-stdin", stdin=PASSWORD, **settings)


def test_every_old_key_is_kept_and_opens_its_backups(site, filled):
    first = site.key.read_text()
    site.succeed("backup", backup := site.folder / "backup")
    assert f"kept in {site.key}.old-1" in site.succeed(*ROTATE).stderr
    second = site.key.read_text()
    site.succeed(*ROTATE, "--deep")
    keys = keys_beside(site)
    assert keys.pop("master.key") not in (first, second)
    assert keys == {"master.key.old-1": first, "master.key.old-2": second}
    assert {path.stat().st_mode & 0o777 for path in site.key.parent.iterdir()} == {0o600}
    assert "wrong key" in site.run("user", "list", master_key_file=f"{site.key}.old-2").stderr
    assert files_of(filled) == FILES
    site.stop()
    site.start()
    assert files_of(filled) == FILES
    with elsewhere(site) as other:
        assert "older backup" in other.run("restore", backup).stderr
        other.succeed("restore", backup, master_key_file=f"{site.key}.old-1")


@pytest.mark.parametrize(
    "more", [[], pytest.param(["--deep"], marks=pytest.mark.long)], ids=["master", "deep"]
)
def test_after_a_kill_at_any_step_the_store_opens_and_the_next_run_has_a_new_key(site, more):
    make_store(site)
    for step in itertools.count():
        before = keys_beside(site)
        if (killed := site.run(*ROTATE, *more, die_at=step)).returncode == 0:
            break
        assert killed.returncode < 0, killed.stderr
        leaked = {*before.values(), *keys_beside(site).values()}
        assert site.succeed("key", "export").stdout in leaked
        site.succeed(*ROTATE, *more)
        after = keys_beside(site)
        assert site.succeed("key", "export").stdout == after["master.key"]
        assert after.pop("master.key") not in leaked
        assert leaked <= set(after.values())
        assert ("master.key.pending" in after, len(site.objects("rings"))) == (False, 2)
    assert step > 10


@pytest.mark.once
@pytest.mark.parametrize("is_installed", [True, False])
def test_the_run_after_a_kill_can_be_killed_too(site, is_installed):
    make_store(site)
    pending = site.key.with_name("master.key.pending")
    for step in range(10):
        if is_installed:
            site.succeed("key", "rotate", "--new-key-file", pending)
        else:
            pending.write_text(noise(32, step).hex() + "\n")
        before = set(keys_beside(site).values())
        assert site.run(*ROTATE, die_at=step).returncode < 0
        site.succeed(*ROTATE)
        assert site.succeed("key", "export").stdout not in before
        assert before <= set(keys_beside(site).values())


@pytest.mark.once
def test_no_other_rotation_starts_while_the_key_is_pending(site):
    make_store(site)
    site.succeed("key", "rotate", "--new-key-file", f"{site.key}.pending")
    site.succeed("backup", backup := site.folder / "backup")
    old = site.key.read_text()
    assert "--in-place` first" in site.run("key", "rotate", "--deep").stderr
    site.succeed(*ROTATE)
    assert keys_beside(site)["master.key.old-1"] == old
    site.succeed("key", "rotate", "--deep")
    with elsewhere(site) as other:
        other.succeed("restore", backup, master_key_file=f"{site.key}.old-2")


@pytest.mark.once
def test_a_link_to_the_key_stays_a_link(site):
    make_store(site)
    (link := site.folder / "link").symlink_to(site.key)
    site.succeed(*ROTATE, master_key_file=link)
    assert (link.is_symlink(), len(set(keys_beside(site).values()))) == (True, 2)
    site.succeed("user", "list")


@pytest.mark.once
def test_a_key_that_is_not_the_files_is_left_alone(site):
    make_store(site, master_passphrase=PASSWORD)
    result = site.run(*ROTATE, master_passphrase=PASSWORD)
    assert (result.returncode, "--new-key-file" in result.stderr) == (1, True)
    site.succeed("user", "list", master_passphrase=PASSWORD)
    assert keys_beside(site) == {}


@pytest.mark.once
def test_a_key_file_that_cannot_be_replaced_stays_the_key(site, mounts):
    make_store(site)
    mounts.run("mount", "--bind", site.key, site.key)
    result = site.run(*ROTATE)
    assert (result.returncode, "The key is unchanged" in result.stderr) == (1, True)
    assert site.succeed("key", "export").stdout == site.key.read_text()
