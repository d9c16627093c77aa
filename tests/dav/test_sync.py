"""Nextcloud's own sync engine, as `nextcloudcmd`."""

import itertools
import json
import os
import subprocess

import pytest

from tests.dav.conftest import NEXTCLOUD
from tests.dav.support import Dav, local_tree, new_team, run, set_role
from tests.support import eventually, noise, program
from tests.upkeep.support import lose_catalogue, lose_everything

CHUNK = 200_000
_times = itertools.count(1_600_000_000, 10)


class Computer:
    def __init__(self, cloud, home):
        self.home, self.folder = home, home / "synced"
        self.folder.mkdir(parents=True)
        account = "-u", cloud.name, "-p", cloud.token
        self.command = (
            program("nextcloudcmd"),
            "--non-interactive",
            *account,
            self.folder,
            cloud.origin,
        )
        self.settings = {f"OWNCLOUD_{name}CHUNK_SIZE": str(CHUNK) for name in ("", "MIN_", "MAX_")}
        self.settings |= {"OWNCLOUD_BLACKLIST_TIME_MIN": "0", "OWNCLOUD_BLACKLIST_TIME_MAX": "0"}

    def sync(self, check=True):
        run(*self.command, home=self.home, check=check, **self.settings)
        return local_tree(self.folder)

    def write(self, path, content):
        (file := self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        os.utime(file, (moment := next(_times), moment))
        return moment


def requests_of(site, since):
    """Those to the drive, as the access log has them."""
    lines = (
        json.loads(line) for line in site.output()[since:].splitlines() if line.startswith("{")
    )
    return [line for line in lines if line.get("route") == "/remote.php/{path}"]


@pytest.fixture
def computers(cloud, tmp_path):
    return Computer(cloud, tmp_path / "one"), Computer(cloud, tmp_path / "two")


def test_two_folders_keep_in_step(shared_site, cloud, computers):
    one, two = computers
    files = {
        "a/я #&+%.txt": b"first",
        "a/b/big": noise(2 * CHUNK + 5),
        "empty": b"",
        "gone/f": b"x",
    }
    moment = [one.write(path, content) for path, content in files.items()][1]
    assert one.sync() == two.sync() == files
    assert (two.folder / "a/b/big").stat().st_mtime == moment

    two.write("a/b/big", edited := noise(2 * CHUNK, 1))
    (two.folder / "gone/f").unlink()
    (two.folder / "gone").rmdir()
    one.write("empty", b"one's")
    two.write("empty", b"two's, and longer")
    two.sync()
    found = one.sync()
    [conflict] = [path for path in found if "conflicted copy" in path]
    assert (found.pop(conflict), found) == (b"one's", two.sync())
    assert (found["a/b/big"], cloud.trash()) == (edited, ["gone"])
    assert cloud.history("empty")[0] == b"two's, and longer"

    file_id, logged = cloud.item("a/b/big")["id"], len(shared_site.output())
    (one.folder / "a").rename(one.folder / "renamed")
    (one.folder / "renamed/b/big").rename(one.folder / "big")
    one.sync()
    assert (two.sync()["big"], cloud.item("big")["id"]) == (edited, file_id)
    eventually(lambda: len(requests_of(shared_site, logged)) > 3)
    assert {each["method"] for each in requests_of(shared_site, logged)} == {"PROPFIND", "MOVE"}


@pytest.mark.once
def test_a_sync_with_nothing_to_do_costs_one_listing(shared_site, cloud, computers):
    for number in range(3):
        cloud.api.store(f"{number}/deep/f")
    computers[0].sync()
    cloud.api.get("account")
    eventually(lambda: "/api/v1/account" in shared_site.output()[-600:])
    logged = len(shared_site.output())
    computers[0].sync()
    cloud.api.get("usage")
    eventually(lambda: "/api/v1/usage" in shared_site.output()[logged:])
    assert [each["method"] for each in requests_of(shared_site, logged)] == ["PROPFIND"]


@pytest.mark.once
def test_a_read_only_team(cloud, computers, colleague, admin):
    one, team = computers[0], new_team(admin, {cloud.api: "read", colleague.api: "write"})
    theirs = {"edited": b"theirs", "deleted": b"theirs too"}
    for name, content in theirs.items():
        colleague.put(f"{team}/{name}", content)
    one.sync()
    (one.folder / team / "edited").chmod(0o644)
    one.write(f"{team}/edited", b"my edit")
    one.write(f"{team}/new", b"my file")
    (one.folder / team / "deleted").unlink()
    found = one.sync(check=False)
    assert {name: colleague.get(f"{team}/{name}") for name in colleague.names(team)} == theirs
    assert sorted(found.values()) == [b"my edit", b"my file", b"theirs", b"theirs too"]
    set_role(admin, team, cloud.api, "write")
    one.sync()
    assert colleague.get(f"{team}/new") == b"my file"


@pytest.mark.once
def test_a_colleague_s_folder_through_a_rename_a_rewind_and_its_end(cloud, computers, colleague):
    one, owner = computers[0], colleague.api
    one.write("mine", b"mine")
    owner.store("clients/Shoot/a", b"good")
    body = {"path": "clients/Shoot", "account": cloud.name, "role": "write"}
    grant = owner.post("grants", json=body).json()
    assert one.sync() == {"mine": b"mine", "Shoot/a": b"good"}
    one.write("Shoot/a", b"spoilt")
    one.write("Shoot/ransom", b"pay")
    one.sync()
    assert owner.names("clients/Shoot") == ["a", "ransom"]
    owner.move("clients/Shoot", "Wedding").raise_for_status()
    owner.post("rewind", json={"path": "Wedding", "to": grant["created_at"]}).raise_for_status()
    assert one.sync() == {"mine": b"mine", "Wedding/a": b"good"}
    owner.delete(f"grants/{grant['id']}").raise_for_status()
    assert (one.sync(), owner.names("Wedding")) == ({"mine": b"mine"}, ["a"])


def test_an_upload_resumes_after_the_server_is_killed(site, tmp_path):
    with site.start().new_client() as api, Dav(site, api, NEXTCLOUD) as cloud:
        one = Computer(cloud, tmp_path / "one")
        one.write("big", content := noise(100 * CHUNK))
        environment = {"HOME": str(one.home), "PATH": os.environ["PATH"], **one.settings}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(one.command, env=environment, **quiet) as client:
            eventually(lambda: api.used() >= 5 * CHUNK)
            site.stop(kill=True)
        assert client.returncode
        site.start()
        kept, logged = api.used(), len(site.output())
        assert (api.names(), kept < len(content)) == ([], True)
        one.sync()
        assert (api.fetch("big"), api.used()) == (content, len(content))
        site.stop()
        sent = [each["received"] for each in requests_of(site, logged) if each["method"] == "PUT"]
        assert sum(sent) == len(content) - kept


@pytest.mark.parametrize("recovery", ["restore", "rebuild"])
def test_a_recovery_rolls_back_nothing_on_the_clients_disk(site, tmp_path, recovery):
    with site.start().new_client() as api, Dav(site, api, NEXTCLOUD) as cloud:
        one = Computer(cloud, tmp_path / "one")
        one.write("d/edited", b"old")
        one.write("same", b"same")  # Where no file is unchanged, it waits for a user to agree.
        one.sync()
        site.succeed("backup", tmp_path / "backup")
        site.succeed("snapshot")
        before = site.objects("manifests")
        one.write("d/edited", b"newer")
        one.write("d/added", b"added")
        one.sync()
        if recovery == "restore":
            lose_everything(site)
            site.succeed("restore", tmp_path / "backup")
        else:
            lose_catalogue(site)
            for manifest in site.objects("manifests") - before:
                manifest.unlink()
            site.succeed("rebuild")
        site.start()
        assert (api.names("d"), api.fetch("d/edited")) == (["edited"], b"old")
        assert sorted(one.sync().values()) == [b"added", b"newer", b"old", b"same"]
        assert api.fetch("d/added") == b"added"
