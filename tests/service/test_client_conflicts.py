"""Several copies of one file: what `put` and `get` may replace, and what counts as unchanged."""

import contextlib
import os
import shutil
import zlib
from pathlib import Path

import pytest

from app.client import local_file, upload
from tests.service import client_support
from tests.service.client_support import MIB, Relay, write_tree
from tests.site import flip_byte
from tests.support import noise

pytestmark = pytest.mark.once  # The client can't tell one backend from another.

bare, run = client_support.bare_command, client_support.signed_in_command

both_ways_up = pytest.mark.parametrize("size", [100, MIB + 1], ids=["PUT", "tus"])


@pytest.fixture
def forget(tmp_path):
    return lambda: shutil.rmtree(tmp_path / "state")


def edit(name, content, later=1):
    """`later` is how many seconds the modification time moves."""
    moment = Path(name).stat().st_mtime_ns + later * 10**9
    Path(name).write_bytes(content)
    os.utime(name, ns=(moment, moment))


def statuses(result):
    return [outcome["status"] for outcome in result.json]


def versions(api, path):
    return api.get(f"versions/{path}").json()["items"]


@both_ways_up
@pytest.mark.parametrize("later", [0, 1], ids=["same time", "later"])
@pytest.mark.parametrize("remembers", [True, False])
def test_a_stale_copy_replaces_no_edit(run, api, forget, size, later, remembers):
    write_tree({"A/f": noise(size), "A/other": b"1"})
    run("put", "A", "job")
    run("get", "job", "B")
    edit("B/f", noise(size, 1), later)
    run("put", "B", "job")
    edit("A/other", b"2")
    if not remembers:
        forget()
    refused = run("put", "A", "job", "--json", code=1)
    assert refused.statuses() == {"job/f": "failed", "job/other": "sent"}
    assert "--force" in refused.err
    assert api.fetch("job/f") == noise(size, 1)
    run("put", "A", "job", "--force")
    assert api.fetch("job/f") == noise(size)


def test_get_brings_a_stale_copy_up_to_date_for_put(run, api):
    write_tree({"f": b"one"})
    run("put", "f")
    api.store("f", b"two")
    run("get", "f")
    edit("f", b"three", later=-1000)
    run("put", "f")
    assert api.fetch("f") == b"three"


def test_edits_on_both_sides_are_both_kept(run, api):
    write_tree({"f": b"one"})
    run("put", "f")
    api.store("f", b"theirs")
    edit("f", b"mine", later=1000)
    for command in ("put", "get"):
        run(command, "f", code=1)
    assert (api.fetch("f"), Path("f").read_bytes()) == (b"theirs", b"mine")


def test_a_first_put_replaces_only_an_older_file_and_says_so(run, api):
    write_tree({"f": b"mine"})
    api.store("f", b"theirs")
    edit("f", b"mine", later=-1000)
    assert "newer" in run("put", "f", code=1).err
    edit("f", b"mine", later=2000)
    assert "old version" in run("put", "f", "--quiet").err
    assert [each["size"] for each in versions(api, "f")] == [4, 6]


def test_a_first_put_replaces_nobody_elses_file(run, api, shared_site):
    with shared_site.new_client(admin=True) as admin:
        team = admin.post("teams", json={"name": f"team of {api.name}"}).json()["id"]
        for name in (api.name, admin.name):
            admin.put(f"teams/{team}/members/{name}", json={"role": "write"}).raise_for_status()
        admin.store("f", b"theirs", space=team)
    write_tree({"f": b""})
    edit("f", b"mine", later=1000)
    assert "someone else" in run("put", "f", "--space", team, code=1).err
    assert api.fetch("f", space=team) == b"theirs"


def test_copies_with_the_same_bytes_are_no_conflict(run, api):
    write_tree({"a": b"same", "b": b""})
    edit("b", b"same", later=-1000)
    run("put", "a", "f")
    for name in "baba":
        assert statuses(run("put", name, "f", "--json")) == ["unchanged"]
    edit("b", b"edited")
    run("put", "b", "f")
    assert len(versions(api, "f")) == 2


@pytest.mark.parametrize(
    ("size", "moment"),
    [(100, "before"), (MIB + 1, "before"), (MIB + 1, "during")],
    ids=["PUT", "before tus", "during tus"],
)
@pytest.mark.parametrize("is_new", [True, False])
def test_what_lands_after_the_comparison_is_kept(run, api, monkeypatch, size, moment, is_new):
    write_tree({"f": b"one"})
    if not is_new:
        run("put", "f")
    edit("f", noise(size))
    owner, name = (upload, "send_file") if moment == "before" else (local_file.LocalFile, "read")
    real = getattr(owner, name)

    def overtaken(*arguments):
        api.store("f", b"theirs")
        return real(*arguments)

    monkeypatch.setattr(owner, name, overtaken)
    assert "changed on the server during the upload" in run("put", "f", code=1).err
    assert (api.fetch("f"), api.get("usage").json()["uploads"]) == (b"theirs", 0)


@both_ways_up
@pytest.mark.parametrize("remembers", [True, False])
def test_a_change_that_keeps_size_and_time_goes_both_ways(run, api, forget, size, remembers):
    write_tree({"A/f": noise(size)})
    run("put", "A", "job")
    run("get", "job", "B")
    edit("A/f", noise(size, 1), later=0)
    for command, status in (("put A job", "sent"), ("get job B", "fetched")):
        if not remembers:
            forget()
        assert statuses(run(*command.split(), "--json")) == [status]
    assert Path("B/f").read_bytes() == noise(size, 1)

    edit("B/f", noise(size, 2), later=0)
    api.store("job/f", b"later")
    if not remembers:
        forget()
    run("get", "job", "B", code=1)
    assert Path("B/f").read_bytes() == noise(size, 2)


def test_a_change_that_keeps_the_crc_is_seen(run, api):
    one, two = (text + zlib.crc32(text).to_bytes(4, "little") for text in (b"one", b"two"))
    assert zlib.crc32(one) == zlib.crc32(two)
    write_tree({"f": one})
    run("put", "f")
    edit("f", two, later=0)
    run("put", "f")
    assert api.fetch("f") == two
    api.store("f", one)
    run("put", "f", code=1)


@pytest.mark.parametrize("command", ["put", "get"])
def test_a_file_is_read_only_once_its_inode_has_changed(run, monkeypatch, command):
    write_tree({"f": b"one"})
    run("put", "f")
    real, reads = local_file.opened, []
    monkeypatch.setattr(local_file, "opened", lambda path: reads.append(path) or real(path))
    for mode, expected in ((None, 0), (0o600, 1), (None, 1)):
        if mode:
            Path("f").chmod(mode)
        assert (statuses(run(command, "f", "--json")), len(reads)) == (["unchanged"], expected)


def test_reencrypting_is_no_conflict(bare, site):
    site.start()
    with site.new_client() as api:
        server = ("--url", site.url, "--token", api.token)
        write_tree({"d/edited": b"one", "d/left": b"one"})
        bare("put", "d", *server)
        before = versions(api, "d/left")[0]["etag"]
        assert site.run("reencrypt").returncode == 0
        assert versions(api, "d/left")[0]["etag"] == before
        edit("d/edited", b"two")
        assert statuses(bare("put", "d", "--json", *server)) == ["sent", "unchanged"]


def test_baselines_that_cannot_be_read_stop_nothing(run, api, tmp_path):
    write_tree({"f": b"one", tmp_path / "state/strongroom/baselines.sqlite": noise(5000)})
    assert "Warning: Can't use" in run("put", "f").err
    api.store("f", b"theirs")
    run("put", "f", code=1)
    assert api.fetch("f") == b"theirs"


def test_no_other_spelling_hides_a_conflict(run, api, shared_site):
    name = f"\u00c9quipe {api.name}"
    with shared_site.new_client(admin=True) as admin:
        team = admin.post("teams", json={"name": name}).json()["id"]
        admin.put(f"teams/{team}/members/{api.name}", json={"role": "write"}).raise_for_status()
    write_tree({"A/\u00c9": b"base"})
    Path("link").symlink_to("A")
    os.link("A/\u00c9", "A/\u00e9")  # As a file system that ignores case would have it.
    for space in ([], ["--space", name]):
        run("put", "A/\u00c9", "d/\u00e9", *space)
    api.store("d/\u00e9", b"theirs")
    api.store("d/\u00e9", b"theirs", space=team)
    edit("A/\u00c9", b"mine", later=1000)
    home = api.get("spaces").json()["items"][0]["id"]
    with contextlib.closing(Relay(shared_site.port)) as relay:
        spaces = (home, team, name.upper(), f" e\u0301quipe {api.name}")
        for words in (
            *(["A/\u00c9", "d/\u00e9", "--space", space] for space in spaces),
            ["A/\u00c9", "d/\u00e9", "--url", relay.url],
            ["A/\u00c9", "/./d//e\u0301"],
            ["A/../link/\u00c9", "d/\u00e9"],
            ["A/\u00e9", "d/\u00e9"],
        ):
            assert "changed on the server" in run("put", *words, code=1).err
    assert api.fetch("d/\u00e9") == api.fetch("d/\u00e9", space=team) == b"theirs"


def test_a_local_file_that_was_put_back_to_an_old_version_is_kept(run):
    write_tree({"f": b"one"})
    shutil.copy2("f", "saved")
    run("put", "f")
    edit("f", b"two")
    run("put", "f")
    shutil.copy2("saved", "f")
    run("get", "f", code=1)
    assert Path("f").read_bytes() == b"one"


def test_the_second_match_of_a_pattern_is_not_taken_for_the_target(run, api):
    write_tree({"a": b"a", "b": b"b", "c/f": b"c", "d/f": b"d"})
    for words in (["a", "b"], ["./a", "./b"], ["c", "d"], ["a", "b", "--force"]):
        assert f"write it as /{words[1][-1]}" in run("put", *words, code=2).err
    run("put", Path("a").absolute(), Path("b").absolute(), code=2)
    assert run("ls").lines == []
    run("put", "a", "b", "/")
    edit("a", b"newer", later=1000)
    run("put", "a", "b", code=2)
    assert api.fetch("b") == b"b"
    run("put", "a", "/b")
    edit("a", b"newest")
    run("put", "a", "b")
    assert api.fetch("b") == b"newest"


@pytest.mark.parametrize("held", ["work/f", "work/de\u0301ep/er/f", None])
def test_the_last_folder_of_a_pattern_is_not_taken_for_the_target(run, held):
    write_tree({"a.txt": b"a", "docs/d": b"d"} | ({held: b"w"} if held else {}))
    Path("work").mkdir(exist_ok=True)
    run("put", "docs/", "work/", code=2)
    run("put", "work")
    write_tree({"work/new": b"new"})
    before = run("ls", "-r").lines
    for words in ("docs work", "a.txt work", "a.txt docs work", "./docs ./work", "docs/ work/"):
        assert "write it as /work" in run("put", *words.split(), code=2).err
    assert run("ls", "-r").lines == before
    for words in ("work/new work", "a.txt work/", "docs /work", "work work"):
        run("put", *words.split())
    assert {"a.txt", "d", "new"} <= set(run("ls", "work").lines)


def test_a_folder_from_elsewhere_is_a_target_though_a_local_one_has_its_name(run, api):
    write_tree({"a": b"a", "work/f": b"local"})
    api.store("work/f", b"theirs")
    run("put", "a", "work")
    assert api.names("work") == ["a", "f"]


def test_a_damaged_copy_on_the_server_can_be_sent_again(run, api, shared_site):
    files = {"d/lost": b"lost", "d/flipped": noise(MIB), "d/sound": b"sound"}
    write_tree(files)
    run("put", "d")
    for flag, sound in (("--recheck", "unchanged"), ("--force", "sent")):
        shared_site.manifest_of(api.head("files/d/lost").headers).unlink()
        flip_byte(shared_site.blob_of(api.head("files/d/flipped").headers), -99)
        statuses = run("put", "d", flag, "--json").statuses()
        assert statuses == {"d/lost": "sent", "d/flipped": "sent", "d/sound": sound}
        assert {path: api.fetch(path) for path in files} == files


def test_a_file_that_is_written_as_a_folder_is_refused(run):
    write_tree({"f": b"f"})
    run("put", "f")
    for name in ("f/.", "f/"):
        for words in (["put", name, "d/"], ["get", name, "o/"], ["mv", name, "g"]):
            run(*words, code=1)
        run("rm", name, code=1)
    assert (run("ls").lines, list(Path().iterdir())) == (["f"], [Path("f")])


def test_no_command_takes_an_empty_argument(run):
    for words in (
        ["reencrypt", "--cipher", ""],
        ["recover", ""],
        ["scrub", "--data", ""],
        ["scrub", "--repair-from="],
        ["user", "list", "--master-key-file", ""],
        ["rm", "--", ""],
        ["ls", ""],
    ):
        assert "is empty" in run(*words, code=2).err
    run("put", "--from-command", "out", "--", "printf", "[%s]", "")
    assert run("get", "out", "-").out == b"[]"


def test_a_descriptor_is_written_to_and_its_file_is_not_replaced(run, api):
    api.store("f", b"fetched ")
    write_tree({"plain": b"decrypted ", "log": b"before "})
    run("encrypt", "--key-file", "key", "plain", "blob")
    decrypt = ["decrypt", "--key-file", "key", "blob"]
    with Path("log").open("ab", buffering=0) as log:
        Path("link").symlink_to(name := f"/dev/fd/{log.fileno()}")
        run(*decrypt, name, "--force")
        run("get", "f", "link", "--force")
        log.write(b"after")
    assert Path("log").read_bytes() == b"before decrypted fetched after"
    assert run(*decrypt, "/dev/stdout", "--force").out == b"decrypted "
