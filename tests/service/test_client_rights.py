"""The client with tokens that may only add or are limited to a folder, and between spaces."""

import os
import shutil
from pathlib import Path

import pytest

from app.client import local_file
from app.client.remote import Remote
from tests.service import client_support
from tests.service.client_support import MIB, read_tree, write_tree
from tests.support import noise

pytestmark = pytest.mark.once  # The client can't tell one backend from another.

bare, run = client_support.bare_command, client_support.signed_in_command
relay = client_support.relay_to_shared_site

LARGE = noise(5 * MIB)
NO_RETRY = ("--retry-for", 0)
small_and_large = pytest.mark.parametrize("content", [b"small", LARGE], ids=["small", "large"])


def token(api, rights, path=None, **more):
    """The flag for a new token. Its folder is made first."""
    if path:
        api.put(f"folders/{path}", params=more).raise_for_status()
    made = api.post("tokens", json={"rights": rights, "path": path, **more}).raise_for_status()
    return f"--token={made.json()['token']}"


@pytest.fixture
def adder(api):
    return token(api, "add", "backup")


@pytest.fixture
def join(shared_site, api):
    def join_new_team(role):
        name = f"{role} {api.name}"
        with shared_site.new_client(admin=True) as admin:
            team = admin.post("teams", json={"name": name}).json()["id"]
            admin.put(f"teams/{team}/members/{api.name}", json={"role": role}).raise_for_status()
        return name

    return join_new_team


@pytest.mark.parametrize("folder", [None, "backup"])
def test_an_add_token_sends_what_is_new_in_a_growing_folder(run, api, folder):
    adder, top = token(api, "add", folder), f"{folder}/" if folder else ""
    files = {"d/empty": b"", "d/large": LARGE, "d/sub/small": b"small"}
    write_tree(files)
    Path("d/bare").mkdir()
    first = run("put", "d", "--json", adder).statuses()
    assert first == dict.fromkeys(files, "sent") | {"d/bare": "made"}
    assert "sha-256" in api.get(f"items/{top}d/sub/small").json()["digests"]

    write_tree({"d/sub/new": b"new"})
    os.utime("d/large", (1, 1))
    second = run("put", "d", "--json", adder).statuses()
    assert second == dict.fromkeys(files, "unchanged") | {"d/sub/new": "sent"}
    run("get", f"{top}d", "back")
    assert read_tree("back") == read_tree("d")


def test_an_add_token_skips_only_what_the_server_still_has(run, api, adder):
    write_tree(dict.fromkeys(("d/kept", "d/deleted", "d/replaced", "d/sub/moved"), b"mine"))
    run("put", "d", adder)
    api.delete("files/backup/d/deleted").raise_for_status()
    api.move("backup/d/sub", "elsewhere").raise_for_status()
    api.store("backup/d/replaced", b"theirs")
    for again in ("sent", "unchanged"):
        assert run("put", "d", "--json", adder, code=1).statuses() == {
            "d/kept": "unchanged",
            "d/deleted": again,
            "d/sub/moved": again,
            "d/replaced": "failed",
        }
    assert api.fetch("backup/d/deleted") == api.fetch("backup/d/sub/moved") == b"mine"


def test_an_add_token_reads_the_destination_as_any_token_does(run, api, adder):
    api.put("folders/backup/there").raise_for_status()
    write_tree({"a": b"a", "b": b"b"})
    for arguments in ("a there", "a renamed", "a b new/", "b"):
        run("put", *arguments.split(), adder)
    listed = ["b", "new/", "new/a", "new/b", "renamed", "there/", "there/a"]
    assert run("ls", "-R", "backup").lines == listed
    assert "A file stands" in run("put", "a", "renamed/", adder, code=1).err


@small_and_large
def test_a_taken_name_fails_alone_and_every_time(run, api, adder, content):
    write_tree({"d/edited": content})
    run("put", "d", adder)
    api.store("backup/d/taken", b"theirs")
    write_tree({"d/edited": content + b"!", "d/taken": content, "d/z": b"new"})
    for last in ("sent", "unchanged"):
        result = run("put", "d", "--json", "--jobs", 1, adder, code=1)
        assert result.statuses() == {"d/edited": "failed", "d/taken": "failed", "d/z": last}
        assert result.err.count("the server has a file of that name") == 2
    api.delete("files/backup/d/z").raise_for_status()
    forced = run("put", "d", "--json", "--force", adder, code=1).statuses()
    assert forced == {"d/edited": "failed", "d/taken": "failed", "d/z": "sent"}
    assert (api.fetch("backup/d/edited"), api.fetch("backup/d/taken")) == (content, b"theirs")
    assert api.get("usage").json()["uploads"] == 0


@small_and_large
def test_a_name_that_is_taken_during_the_upload_fails(run, api, adder, monkeypatch, content):
    write_tree({"f": content})
    read = local_file.LocalFile.read

    def read_while_another_stores(self, offset, size):
        api.store("backup/f", b"theirs")
        return read(self, offset, size)

    monkeypatch.setattr(local_file.LocalFile, "read", read_while_another_stores)
    assert "may only add" in run("put", "f", adder, code=1).err
    assert (api.fetch("backup/f"), api.get("usage").json()["uploads"]) == (b"theirs", 0)


@pytest.mark.parametrize("content", [b"", b"small", LARGE], ids=["empty", "small", "large"])
def test_an_add_token_stores_the_output_of_a_command_once(run, api, adder, content):
    write_tree({"f": content})
    order = ("put", adder, "--allow-empty", "--from-command", "dump", "--")
    run(*order, "sh", "-c", "cat f; false", code=1)
    run(*order, "cat", "f")
    assert "may only add" in run(*order, "cat", "f", "f", code=1).err
    assert (api.fetch("backup/dump"), api.get("usage").json()["uploads"]) == (content, 0)


def test_an_add_token_resumes(run, api, adder, relay):
    write_tree({"f": LARGE})
    relay.cut("up", 4 * MIB + MIB // 2)
    run("put", "f", adder, *NO_RETRY, code=1)
    run("put", "f", adder)
    assert relay.passed["up"] < len(LARGE) + MIB
    assert api.fetch("backup/f") == LARGE


@small_and_large
@pytest.mark.parametrize("case", ["goes on", "gives up", "gives up, and it is deleted"])
def test_an_add_token_learns_that_a_file_was_stored(run, api, adder, relay, content, case):
    gives_up = case != "goes on"
    write_tree({"f": content})
    read = local_file.LocalFile.read

    def read_then_lose_the_reply(self, offset, size):
        if offset + size == len(content) and relay.is_spent:
            relay.cut("down", 1)
        return read(self, offset, size)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local_file.LocalFile, "read", read_then_lose_the_reply)
        run("put", "f", adder, *(NO_RETRY if gives_up else ()), code=int(gives_up))
    assert relay.is_spent
    assert api.fetch("backup/f") == content
    if case.endswith("deleted"):
        api.delete("files/backup/f").raise_for_status()
    run("put", "f", adder)
    assert api.fetch("backup/f") == content


def test_an_add_token_says_why_it_can_do_nothing_else(run, api, adder):
    api.store("backup/f")
    write_tree({"g": b"g"})
    for order in (
        "ls",
        "ls f",
        "get f",
        "get /",
        "mv f h",
        "rm -f f",
        "share f",
        "put g --recheck",
    ):
        assert "may only add" in run(*order.split(), adder, code=3).err
    assert api.names("backup") == ["f"]


def test_paths_start_at_the_folder_of_a_token(run, api, join):
    team = join("write")
    limited = token(api, "write", "a/b", space=team)
    write_tree({"d/small": b"small", "d/large": LARGE})
    run("put", "d", limited)
    run("mv", "d", "e", limited, "--space", team)
    assert api.fetch("a/b/e/large", space=team) == LARGE
    assert run("ls", "-R", limited).lines == ["e/", "e/large", "e/small"]
    run("get", "/", "back", limited)
    assert read_tree("back/e") == read_tree("d")
    [link] = run("share", "e", limited).lines
    assert [each["path"] for each in run("share", "--list", "--json", limited).json] == ["e"]
    run("share", "--revoke", link, limited)
    run("rm", "-r", "e", limited)
    assert run("ls", "a/b", "--space", team).lines == []


def test_tokens_with_different_folders_share_no_baseline(run, api):
    write_tree({"f": b"f"})
    for folder in (None, "one", "two"):
        assert run("put", "f", "--json", token(api, "add", folder)).statuses() == {"f": "sent"}
    assert run("put", "f", "--json", token(api, "add", "two")).statuses() == {"f": "unchanged"}


def test_an_upload_is_not_resumed_into_the_folder_of_another_token(run, api, relay):
    write_tree({"f": LARGE})
    relay.cut("up", 3 * MIB)
    run("put", "f", token(api, "write", "one"), *NO_RETRY, code=1)
    run("put", "f")
    assert (api.fetch("f"), api.names("one")) == (LARGE, [])


def test_a_token_whose_folder_is_gone_stores_nothing(run, api, adder):
    write_tree({"f": b"f"})
    run("put", "f", adder)
    api.delete("folders/backup").raise_for_status()
    assert "folder" in run("put", "f", adder, code=4).err


def test_mv_between_spaces(run, api, join):
    managed, written = join("manage"), join("write")
    for content in (b"old", b"new"):
        api.store("d/f", content)
    api.put("folders/in", params={"space": managed}).raise_for_status()
    link = api.post("shares", json={"path": "d/f"}).json()["download_url"]
    run("mv", "d", "in", "--to-space", managed)
    assert (api.names(), api.fetch("in/d/f", space=managed)) == ([], b"new")
    assert "not a folder" in run("mv", "in/d/f/", "/", "--from-space", managed, code=1).err
    run("mv", "in/d/", "/", "--from-space", managed)
    assert (len(api.get("versions/d/f").json()["items"]), api.get(link).content) == (2, b"new")
    run("mv", "in", "/", "--space", managed, "--to-space", written)
    assert "managers" in run("mv", "in", "/", "--from-space", written, code=3).err
    for flag in ("--from-space", "--to-space"):
        assert "no such space" in run("mv", "d", "e", flag, "nowhere", code=4).err
    assert api.names() == ["d"]


def test_ls_shows_the_sizes_of_folders(run, api):
    api.store("d/a", noise(1000))
    api.store("d/sub/b", noise(234))
    [line] = run("ls", "-l").lines
    assert (line.split()[0], line.split()[-1]) == ("1,234", "d/")


@pytest.mark.parametrize("order", ["put d", "get d", "put d/f d/f", "get d/f d/f"])
def test_checksums_come_from_listings(run, tmp_path, monkeypatch, order):
    write_tree({"d/f": b"f"})
    run("put", "d")
    shutil.rmtree(tmp_path / "state")
    stream, methods = Remote.stream, set()

    def noting_the_method(self, method, route, **more):
        methods.add(method)
        return stream(self, method, route, **more)

    monkeypatch.setattr(Remote, "stream", noting_the_method)
    assert run(*order.split(), "--json").statuses() == {"d/f": "unchanged"}
    assert methods == {"GET"}
