"""What scripts need: exclusions, dry runs, links, `check`, `du`, spaces and folders' times."""

import os
import zlib
from pathlib import Path

import pytest

from tests.service import client_support
from tests.service.client_support import MIB, read_tree, write_tree
from tests.site import problem
from tests.support import noise

pytestmark = pytest.mark.once

bare, run = client_support.bare_command, client_support.signed_in_command
relay = client_support.relay_to_shared_site

MOMENT = 1_234_567_890_123_456_000


def files_on(run):
    return [item["path"] for item in run("ls", "-R", "--json").json if item["type"] == "file"]


def test_put_get_and_check_leave_out_the_same(run):
    kept = ["cache", "keep.tmp", "logs/last", "sub/build/a", "sub/x"]
    left = ["a.tmp", "sub/b.tmp", "build/a", "sub/cache/a", "#a#", "logs/old", "e\u0301t\u00e9"]
    write_tree({f"d/{name}": b"x" for name in [*kept, *left, "Icon\r"]})
    Path("patterns").write_bytes("\ufeff*.tmp\r\n# x\r\n\r\ncache/ \r\nlogs/*\r\n".encode())
    given = ("./build", "#*#", "!keep.tmp", "!logs/last", "\u00e9te\u0301", "Icon?")
    flags = ["--exclude-from", "patterns", *(f"--exclude={pattern}" for pattern in given)]

    assert run("put", "d", *flags).err == "5 sent (5 bytes), 8 excluded.\n"
    assert files_on(run) == [f"d/{name}" for name in kept]
    run("put", "d", "all")
    run("get", "all", "copy", *flags)
    assert sorted(read_tree("copy")) == kept
    for pair in (("d", "d"), ("copy", "all")):
        run("check", *pair, *flags)
        run("check", *pair, code=1)
    assert run("put", "d/a.tmp", "--json", *flags).statuses() == {"a.tmp": "sent"}
    assert "missing: No such file" in run("put", "d", "--exclude-from", "missing", code=2).err
    for wrong in ("a\\", "[z-a]"):
        assert f"--exclude: {wrong}" in run("put", "d", "--exclude", wrong, code=2).err


def test_a_dry_run_changes_nothing_and_foresees_the_real_one(run, api):
    write_tree({"d/same": b"1", "d/edited": b"1", "d/theirs": b"1"})
    run("put", "d")
    write_tree({"d/edited": b"22", "d/sub/new": b"3", "d/theirs": b"4"})
    Path("d/empty").mkdir()
    api.store("d/theirs", b"5")

    def everything():
        local = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}
        return local, read_tree("../state"), api.get("folders/").json()

    for order, code in (
        (("put", "d"), 1),
        (("get", "d", "a/b/copy"), 0),
        (("mv", "d", "d/sub/inside"), 1),
        (("mv", "d/same", "d/missing", "e/"), 4),
        (("mv", "e/same", "d/edited"), 1),
        (("rm", "-r", "d", "missing"), 4),
    ):
        before = everything()
        foreseen = run(*order, "--dry-run", "--json", code=code).json
        assert everything() == before
        real = run(*order, "--json", code=code).json
        assert [each | {"detail": ""} for each in foreseen] == [
            each | {"detail": "", "dry_run": True} for each in real
        ]

    told = run("put", "-n", "d/sub")
    assert told.lines == ["Would send d/sub/new"]
    assert told.err == "Nothing was changed. A real run would give: 1 sent (1 byte).\n"
    run("put", "-n", "--from-command", "dump", "--", "touch", "ran")
    assert (Path("ran").exists(), api.names()) == (False, ["e"])


def test_links_are_followed_if_asked_but_never_in_a_loop(run):
    write_tree({"d/a/f": b"1", "d/b/g": b"2", "outside/h": b"3"})
    followed = {
        "d/file": "../outside/h",
        "d/folder": "../outside",
        "d/a/b": "../b",
        "d/b/a": "../a",
    }
    skipped = {"d/self": ".", "d/up": "..", "d/root": "/", "d/broken": "x", "d/knot": "knot"}
    for link, target in (followed | skipped | {"outside/back": "../d"}).items():
        Path(link).symlink_to(target)
    result = run("put", "d", "-L", "--json", code=1)
    assert files_on(run) == ["d/a/b/g", "d/a/f", "d/b/a/f", "d/b/g", "d/file", "d/folder/h"]
    left_out = {name for name, status in result.statuses("local").items() if status == "skipped"}
    assert left_out == {*skipped, "d/a/b/a", "d/b/a/b", "d/folder/back"}
    assert "d/up: It is a symbolic link that leads round in a loop." in result.err
    assert "6 same, 8 skipped" in run("check", "d", "--follow-links", "--allow-skips").err


def test_check_finds_each_kind_of_difference_and_downloads_nothing(run, api, relay):
    def with_crc(data):
        """All such blocks have the same CRC-32."""
        return data + zlib.crc32(data).to_bytes(4, "little")

    files = {"same": b"1", "size": b"1", "bytes": b"1", "kind": b"1", "gone": b"1"}
    files |= {"crc": with_crc(b"a"), "large": with_crc(noise(MIB))}
    write_tree({f"d/{name}": content for name, content in files.items()})
    run("put", "d", "backup/")
    assert run("check", "d", "backup/")[1:] == (b"", "7 same.\n")

    Path("d/gone").unlink()
    Path("d/kind").unlink()
    changed = {"size": b"22", "bytes": b"2", "kind/x": b"", "new/x": b"", "foreign": b"3"}
    changed |= {"crc": with_crc(b"b"), "large": with_crc(noise(MIB, 1))}
    write_tree({f"d/{name}": content for name, content in changed.items()})
    api.store("backup/d/foreign", b"3")
    outcomes = run("check", "d", "backup/d", "--json", code=1).json
    assert {Path(each["path"]).name: (each["status"], each.get("by")) for each in outcomes} == {
        "same": ("same", "sha-256"),
        "foreign": ("same", "crc32"),
        "size": ("different", "size"),
        "bytes": ("different", "sha-256"),
        "crc": ("different", "sha-256"),
        "large": ("different", "sha-256"),
        "kind": ("different", "type"),
        "new": ("only_local", None),
        "gone": ("only_remote", None),
    }
    assert "Only on the server: backup/d/gone" in run("check", "d", "backup/", code=1).lines
    assert b"gone" not in run("check", "d", "backup/", "--one-way", code=1).out
    run("check", "d/same", "backup/d")
    assert relay.passed["down"] < MIB
    for missing in (("d", "nothing"), ("nothing", "backup")):
        run("check", *missing, code=4)


def test_folders_keep_their_times_both_ways(run, api):
    write_tree({"d/sub/f": b"1", "d/sub/deep/g": b"2"})
    Path("d/empty").mkdir()
    times = {name: MOMENT + n * 10**9 for n, name in enumerate(["", "sub", "sub/deep", "empty"])}
    for added in ("d/sub/first", "d/sub/second"):
        write_tree({added: b"3"})
        for name, moment in times.items():
            os.utime(Path("d", name), ns=(moment, moment))
        run("put", "d")
        run("get", "d", "copy")
        assert {name: Path("copy", name).stat().st_mtime_ns for name in times} == times
    before = api.get("folders/").json()
    run("put", "d")
    assert api.get("folders/").json() == before

    order = {"modified_at": "2001-01-01T00:00:00Z"}
    assert problem(api.patch("folders/", json=order)) == (400, "invalid_request")
    assert api.patch("folders/d/sub/f", json=order).status_code == 404


def test_du(run, api):
    for path, size in {"a/old": 7, "a/b/f": 2000, "a/g": 30, "c/h": 400, "top": 5}.items():
        api.store(path, bytes(size))
    api.delete("files/a/old")

    def table(*arguments):
        return [" ".join(line.split()) for line in run("du", *arguments).lines]

    assert table() == ["2030 2 a", "400 1 c", "2435 4 /"]
    assert table("-d", 2) == ["2000 1 a/b", "2030 2 a", "400 1 c", "2435 4 /"]
    assert table("a", "-hd0") == ["2.0 kB 2 a"]
    assert run("du", "top", "--json").json == [{"path": "top", "size": 5, "files": 1}]
    assert table("--quota")[2:] == ["7 trash", "0 uploads", "2442 used", "- quota"]
    run("du", "missing", code=4)


def test_a_shared_folder_goes_by_its_name_while_that_is_clear(run, api, shared_site):
    def share(owner):
        owner.store("work/Plans/f", owner.name.encode())
        order = {"path": "work/Plans", "account": api.name, "role": "write"}
        return owner.post("grants", json=order).raise_for_status().json()["id"]

    def owner_of(space, **more):
        return run("get", "f", "-", "--space", space, **more).out.decode()

    with shared_site.new_client() as ann, shared_site.new_client() as bob:
        first = share(ann)
        assert [owner_of(name) for name in ("Plans", " plans/", first)] == [ann.name] * 3
        assert run("spaces").lines[1].split() == [first, "shared", "write", f"{ann.name}/Plans"]
        bob.put(f"folders/{first}")
        bob.post("grants", json={"path": first, "account": api.name}).raise_for_status()
        assert owner_of(first) == ann.name
        share(bob)
        assert f"{bob.name}/Plans" in run("ls", "--space", "Plans", code=2).err
        assert owner_of(f"{bob.name}/plans") == bob.name
        ann.delete(f"grants/{first}").raise_for_status()
        assert "was another space" in run("put", "-", "g", "--space", "Plans", code=2).err
        for missing in ("Other", f"{ann.name}/Plans"):
            run("ls", "--space", missing, code=4)
        api.store("mine")
        run("mv", "mine", "/", "--to-space", f"{bob.name}/Plans")
        assert bob.names("work/Plans") == ["f", "mine"]


@pytest.mark.parametrize(
    ("patterns", "kept"),
    [  # As `git ls-files --others --exclude-standard` gives them.
        ("a/** !a/f", "a/f b/f f"),
        ("a/**/", "a/f b/f f"),
        ("b/ !/*", "a/f b/f f"),
        ("b !a", "a/f f"),
        ("* !*/ !a/*/f", "a/b/f"),
        ("* !a/f !/*/", "a/f"),
        ("a/**/f", "b/f f"),
        ("**/b/*", "a/f f"),
        ("/[!a]", "a/b/f a/f"),
    ],
)
def test_patterns_mean_what_they_mean_to_git(run, patterns, kept):
    write_tree({f"d/{name}": b"x" for name in ("a/b/f", "a/f", "b/f", "f")})
    flags = [f"--exclude={pattern}" for pattern in patterns.split()]
    outcomes = run("put", "d/.", "-n", "--json", *flags).statuses()
    assert [path for path, status in outcomes.items() if status == "sent"] == kept.split()


def test_a_dry_run_that_only_a_variable_asks_for_is_not_made_for_real(run, api, monkeypatch):
    api.store("f")
    api.delete("files/f")
    monkeypatch.setenv("STRONGROOM_DRY_RUN", "1")
    assert "STRONGROOM_DRY_RUN" in run("trash", "empty", "--yes", code=2).err
    assert run("trash", "empty", "--dry-run").lines == ["Would delete f"]


def test_the_same_size_time_and_crc_make_no_copy_if_the_sha_256_differs(run, api):
    ours, theirs = (data + zlib.crc32(data).to_bytes(4, "little") for data in (b"a", b"b"))
    write_tree({"ours": ours, "theirs": theirs})
    for name in ("ours", "theirs"):
        os.utime(name, ns=(MOMENT, MOMENT))
    run("put", "theirs", "/f")
    run("get", "f", "ours", code=1)
    assert run("put", "ours", "/f", "--json").statuses() == {"f": "sent"}
    assert (api.fetch("f"), Path("ours").read_bytes()) == (ours, ours)
