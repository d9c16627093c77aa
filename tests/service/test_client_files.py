"""The client's `ls`, `put`, `get`, `mv` and `rm`."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service import client_support
from tests.service.client_support import MIB, listing, made_up_server, read_tree, write_tree
from tests.site import flip_byte
from tests.support import F, noise

pytestmark = pytest.mark.once  # The client can't tell one backend from another.

bare, run = client_support.bare_command, client_support.signed_in_command

ODD = [
    "a#b",
    "9%h",
    "%2f",
    "a+b",
    "a b",
    "a?b&c",
    "[red]x[-]",
    ":smile:",
    "я",
    "..\\x",
    "-",
    "n" * 255,
]
MOMENT = 1_234_567_890_123_456_789


def test_a_tree_goes_there_and_back_and_only_changes_go_again(run, api):
    sizes = (0, 1, F + 1, MIB, MIB + 1, 4 * MIB)
    files = {f"deep/er/{size}": noise(size) for size in sizes} | {n: n.encode() for n in ODD}
    write_tree({f"tree/{name}": content for name, content in files.items()})
    Path("tree/empty/inside").mkdir(parents=True)
    for name in ("tree/a#b", f"tree/deep/er/{4 * MIB}"):
        os.utime(name, ns=(MOMENT, MOMENT))

    sent = run("put", "tree")
    assert (sent.out, sent.err) == (b"", "18 sent (6.4 MB), 1 empty folder made.\n")
    assert sorted(api.names("tree")) == sorted([*ODD, "deep", "empty"])
    assert sorted(run("ls", "tree").lines) == sorted([*ODD, "deep/", "empty/"])
    run("get", "-r", "tree", "copy")
    assert read_tree("copy") == files
    assert Path("copy/empty/inside").is_dir()
    for name in ("copy/a#b", f"copy/deep/er/{4 * MIB}"):
        assert Path(name).stat().st_mtime_ns == MOMENT - 789

    Path("tree/a#b").write_bytes(b"new")
    for command in (("put", "tree"), ("get", "tree", "copy")):
        statuses = run(*command, "--json").statuses()
        assert statuses.pop("tree/a#b") in ("sent", "fetched")
        assert list(statuses.values()) == ["unchanged"] * 17
    assert read_tree("copy") == files | {"a#b": b"new"}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("d/f", ["f"]),
        ("d/f new", ["new"]),
        ("d/f new/", ["new/f"]),
        ("d/f old", ["old/f"]),
        ("d/", ["d/f"]),
        ("d old", ["old/f"]),
        ("d old/", ["old/d/f"]),
        ("d/. old/", ["old/f"]),
        ("d d/f old", ["old/d/f", "old/f"]),
    ],
)
def test_put_and_get_read_a_destination_alike(run, api, arguments, expected):
    write_tree({"d/f": b"x"})
    api.put("folders/old")
    run("put", *arguments.split())
    listed = run("ls", "-R", "--json").json
    assert [item["path"] for item in listed if item["type"] == "file"] == expected

    api.store("d/f")
    Path("other/old").mkdir(parents=True)
    os.chdir("other")
    run("get", *arguments.split())
    assert sorted(read_tree()) == expected


def test_unclear_orders_do_nothing(run, api):
    write_tree({"a": b"a", "b": b"b"})
    api.store("x")
    for order in ("put a b c", "put -", "put - dir/", "get x x y", "get x - --json", "get / -"):
        run(*order.split(), code=2)
    for order in ("f", "f echo -q x", "dir/ -- echo x", "f g -- echo x", "-- f"):
        run("put", "--from-command", *order.split(), code=2)
    for order in (("mv", "x", ""), ("rm", "x", "--space", ""), ("rm", "x", "--url", "")):
        run(*order, code=2)
    for order in (("put", ""), ("get", ""), ("rm", "-rf", "/"), ("mv", "x", "x", "y")):
        run(*order, code=2)
    assert (api.names(), sorted(read_tree())) == (["x"], ["a", "b"])


def test_put_says_what_it_leaves_out_and_sends_the_rest(run, api):
    undecodable = os.fsdecode(b"bad\xff")
    write_tree({"d/good": b"1", "d/\x1b[2J": b"2", "d/taken": b"3", "outside": b"4"})
    api.put("folders/d/␛[2J")
    Path("d/link").symlink_to("../outside")
    os.mkfifo("d/pipe")
    api.put("folders/d/taken")
    result = run("put", "d", "--json", code=1)
    assert result.statuses("local") == {
        "d/good": "sent",
        "d/\x1b[2J": "failed",
        "d/taken": "failed",
        "d/link": "skipped",
        "d/pipe": "skipped",
    }
    assert "d/\\x1b[2J: The server has a folder" in result.err
    assert "\x1b" not in result.err
    assert "Skipped d/link: It is a symbolic link." in result.err
    assert api.names("d") == ["good", "taken", "␛[2J"]

    run("put", "missing", "d/link", "/", code=4)
    assert api.fetch("link") == b"4"
    assert "no regular file" in run("put", "d/pipe", code=1).err
    assert "isn't UTF-8" in run("put", "outside", undecodable, code=1).err


def test_put_fails_for_what_it_skips_unless_that_is_allowed(run, api):
    write_tree({"d/good": b"1", "outside": b"2"})
    Path("d/link").symlink_to("../outside")
    assert "--allow-skips" in run("put", "d", code=1).err
    assert api.names("d") == ["good"]
    assert "Skipped d/link" in run("put", "d", "--allow-skips").err


@pytest.mark.skipif(os.uname().sysname == "Darwin", reason="Its file systems take the two as one.")
def test_names_in_two_normal_forms(run, api):
    write_tree({"d/e\u0301": b"decomposed"})
    run("put", "d")
    assert api.names("d") == ["\u00e9"]
    assert run("get", "d", "--json").statuses() == {"d/\u00e9": "unchanged"}

    write_tree({"d/\u00e9": b"composed"})
    result = run("put", "d", code=1)
    assert "same name on the server" in result.err
    assert api.fetch("d/\u00e9") == b"decomposed"


def test_cipher_and_device_reach_small_and_large_files(run):
    write_tree({"d/small": b"x", "d/large": noise(MIB + 1)})
    run("put", "d", "--cipher", "chacha20-poly1305", "--device", "cpu")
    assert [item["cipher"] for item in run("ls", "d", "--json").json] == ["chacha20-poly1305"] * 2
    run("put", "d/small", "d", "--cipher", "3des")
    [line] = run("ls", "-l", "d/small").lines
    assert (line.split()[0], line.split()[3:]) == ("1", ["3des", "(legacy)", "small"])
    for name in ("d/small", "d/large"):
        [outcome] = run("put", name, "--device", "fpga", "--json", code=1).json
        assert outcome["code"] == "device_unavailable"
    assert run("put", "d", "--cipher", "rot13", code=1).err.count("strongroom:") == 1


@pytest.mark.parametrize("size", [1, MIB, MIB + 1, 3 * MIB + 1, 3 * MIB + 2])
def test_pipes(run, api, size):
    run("put", "-", "piped", stdin=noise(size))
    assert api.fetch("piped") == noise(size)
    assert run("get", "piped", "-")[1:] == (noise(size), "")


def test_an_empty_pipe_is_stored_only_if_asked_for(run, api):
    api.store("f", b"old")
    for source in (("-", "f"), ("--from-command", "f", "--", "true")):
        assert "--allow-empty" in run("put", *source, code=1).err
    assert api.fetch("f") == b"old"
    run("put", "-", "f", "--allow-empty")
    assert api.fetch("f") == b""


@pytest.mark.parametrize("size", [5, 5 * MIB])
def test_a_commands_output_is_stored_only_if_it_succeeds(run, api, size):
    write_tree({"a $b": noise(size)})
    api.store("dump", b"old")
    order = ("put", "--json", "--from-command", "dump", "--")
    for ending, said in (("exit 3", "exited with 3"), ("kill -9 $$", "Killed")):
        script = f'cat "$0"; exec >&-; sleep 0.1; {ending}'
        [outcome] = run(*order, "sh", "-c", script, "a $b", code=1).json
        assert (outcome["code"], said in outcome["detail"]) == ("command_failed", True)
    assert "Can't run it" in run(*order, "./missing", code=1).err
    assert (api.fetch("dump"), api.get("usage").json()["uploads"]) == (b"old", 0)
    run(*order, "head", "-q", "-c", size, "a $b")
    assert api.fetch("dump") == noise(size)


def test_a_command_is_ended_if_its_output_is_refused(run, api):
    refused = run("put", "--json", "--cipher", "rot13", "--from-command", "f", "--", "yes", code=1)
    assert (refused.json[0]["code"], api.names()) == ("unknown_cipher", [])


def test_get_replaces_only_what_the_server_still_has(run, api):
    for name in ("edited", "stale", "touched"):
        api.store(f"d/{name}", b"one")
    run("get", "d")
    Path("d/edited").write_bytes(b"mine")
    Path("d/stale").chmod(0o640)
    os.utime("d/touched", ns=(MOMENT, MOMENT))
    api.store("d/stale", b"two")
    assert "d/edited: A different local file is kept. Add --force" in run("get", "d", code=1).err
    assert read_tree("d") == {"edited": b"mine", "stale": b"two", "touched": b"one"}
    assert stat.S_IMODE(Path("d/stale").stat().st_mode) == 0o640
    run("get", "d", "--force")
    assert Path("d/edited").read_bytes() == b"one"


def test_get_follows_only_a_link_that_was_named(run, api):
    for name in ("d/sub/f", "d/link", "d/pipe"):
        api.store(name, b"theirs")
    write_tree({"outside/f": b"mine"})
    Path("d").mkdir()
    Path("d/sub").symlink_to("../outside")
    Path("d/link").symlink_to("../outside/f")
    os.mkfifo("d/pipe")
    assert set(run("get", "d", "--json", code=1).statuses().values()) == {"failed"}
    forced = run("get", "d", "--json", "--force", code=1).statuses()
    assert forced == {"d/link": "fetched", "d/pipe": "failed", "d/sub": "failed"}
    assert read_tree("outside") == {"f": b"mine"}
    run("get", "d/sub", "d/sub", "--force")
    assert read_tree("outside") == {"f": b"theirs"}


def test_a_damaged_file_leaves_nothing_and_stops_no_other(run, api, shared_site):
    api.store("d/good")
    for name, size in (("small", MIB), ("large", 3 * MIB)):
        flip_byte(shared_site.blob_of(api.store(f"d/{name}", noise(size))), -100)
    result = run("get", "d", "--json", "--retry-for", 1, code=1)
    assert result.statuses() == {"d/good": "fetched", "d/large": "failed", "d/small": "failed"}
    assert read_tree() == {"d/good": b"x"}


def test_no_name_or_length_from_a_server_is_trusted(bare, tmp_path):
    escapes = ["..", "../up", str(tmp_path / "absolute"), "", ".", "a\0", "\x1b]0;x\a"]
    item = {"size": 2, "etag": '"e"', "modified_at": "2020-01-01T00:00:00Z"}
    items = [item | {"name": n, "type": kind} for n in escapes for kind in ("file", "folder")]
    bodies = {"good": b"ok", "short": b"o", "long": b"oks", f".strongroom-{32 * '0'}.part": b"ok"}
    items += [item | {"name": name, "type": "file"} for name in bodies]

    def answer(_, path):
        if "/folders/" in path:
            return 200, {}, listing(items if path.endswith("/") else [])
        if path.endswith("/account"):
            return 200, {}, {"id": "1", "name": "a"}
        if path.endswith("/spaces"):
            return 200, {}, {"items": [{"rights": "full"}]}
        return 200, {"etag": '"e"'}, bodies.get(path.rpartition("/")[2], b"ok")

    with made_up_server(answer) as (url, _):
        fetched = bare("get", "/", "out", "--url", url, "--token", "t", "--retry-for", 0, code=1)
        listed = bare("ls", "--url", url, "--token", "t")
    written = {"here/out/good", "stdin", "state/strongroom/baselines.sqlite"}
    assert (set(read_tree(tmp_path)), read_tree()) == (written, {"out/good": b"ok"})
    assert list(Path().rglob("*")) == [Path("out"), Path("out/good")]
    assert "\\x1b]0;x\\x07" in listed.lines
    assert "\x1b" not in fetched.err


def test_ls_reads_every_page(run, api):
    api.post("folders/d", files=[("f", (f"{n:04}", b"")) for n in range(2)]).raise_for_status()
    first = api.get("folders/d", params={"limit": 1}).json()
    pages = iter(
        [
            api.get("spaces").json(),
            first,
            first,
            api.get("folders/d", params={"cursor": first["next_cursor"]}).json(),
        ]
    )
    with made_up_server(lambda *_: (200, {}, next(pages))) as (url, requests):
        assert run("ls", "--url", url).lines == ["0000", "0001"]
    assert requests[-1].endswith(f"cursor={first['next_cursor']}")
    assert "nothing: There is no such" in run("ls", "nothing", code=4).err


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
@pytest.mark.parametrize("order", ["ls", "ls --json", "get f -", "share f"])
def test_output_that_cannot_be_written_is_a_failure(run, api, order, redirection):
    api.store("f")
    script = f'"$0" -m app {order} {redirection}'
    ended = subprocess.run(["sh", "-c", script, sys.executable], capture_output=True, text=True)
    assert ended.returncode == 1
    assert (ended.stderr.startswith("strongroom: "), ended.stderr.count("\n")) == (True, 1)


def test_mv(run, api):
    for name in ("a#b", "b", "c", "d/b", "e/b"):
        api.store(name, name.encode())
    assert run("mv", "a#b", "9%h", "--json").json == [
        {"from": "a#b", "to": "9%h", "status": "moved"}
    ]
    assert "b: The new path is taken. Add --force" in run("mv", "b", "c", "d", code=1).err
    run("mv", "-f", "b", "e/b", "d", code=1)
    assert api.fetch("d/b") == b"b"
    run("mv", "d", "new/")
    run("mv", "missing", "x", code=4)
    assert run("ls", "-R").lines == ["9%h", "e/", "e/b", "new/", "new/d/", "new/d/b", "new/d/c"]


def test_rm(run, api):
    for name in ("a#b", "a", "d/f"):
        api.store(name)
    assert "Add -r" in run("rm", "d", "missing", "a/", "a#b", code=1).err
    assert api.names() == ["a", "d"]
    run("rm", "missing", code=4)
    assert run("rm", "-rf", "d/", "missing", "--json").statuses() == {"d": "trashed"}
    assert [item["path"] for item in api.get("trash").json()["items"]] == ["d", "a#b"]
