"""The client's transfers when connections break, servers restart and files change."""

import contextlib
import os
import zlib
from pathlib import Path

import pytest

from app.client import local_file
from tests.service import client_support
from tests.service.client_support import MIB, Relay, listing, made_up_server, read_tree
from tests.site import PASSWORD, flip_byte
from tests.support import free_port, noise

pytestmark = pytest.mark.once  # The client can't tell one backend from another.

bare, run = client_support.bare_command, client_support.signed_in_command
relay = client_support.relay_to_shared_site

DATA = noise(9 * MIB)
NO_RETRY = ("--retry-for", 0)


def held_by_uploads(api):
    return api.get("usage").raise_for_status().json()["uploads"]


def change_in_place(name):
    """The size and the modification time stay as they were."""
    before = Path(name).stat()
    with Path(name).open("r+b") as file:
        file.write(DATA[::-1])
    os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("source", ["big", "-"])
def test_put_goes_on_after_broken_connections(run, api, relay, source):
    Path("big").write_bytes(DATA)
    relay.cut("up", 4 * MIB + MIB // 2)
    relay.cut("up", 8 * MIB)
    run("put", source, "big", stdin=DATA)
    assert relay.is_spent
    assert relay.passed["up"] < len(DATA) + 4 * MIB
    assert api.fetch("big") == DATA


@pytest.mark.parametrize("length", [5, len(DATA)])
def test_put_stores_once_when_the_last_reply_is_lost(run, api, relay, length):
    Path("big").write_bytes(DATA[:length])
    read = local_file.LocalFile.read

    def read_then_lose_the_reply(self, offset, size):
        if offset + size == length:
            relay.cut("down", 1)
        return read(self, offset, size)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local_file.LocalFile, "read", read_then_lose_the_reply)
        run("put", "big")
    assert relay.is_spent
    assert [each["size"] for each in api.get("versions/big").json()["items"]] == [length]


def test_a_second_run_resumes_a_put(run, api, relay, tmp_path):
    Path("secret-name").write_bytes(DATA)
    relay.cut("up", 7 * MIB)
    run("put", "secret-name", *NO_RETRY, code=1)
    assert api.names() == []
    [note] = read_tree(tmp_path / "state").items()
    assert "secret" not in repr(note)
    run("put", "secret-name")
    assert relay.passed["up"] < len(DATA) + 2 * MIB
    assert api.fetch("secret-name") == DATA
    [baselines] = read_tree(tmp_path / "state").items()
    assert "secret" not in repr(baselines)


def test_a_file_that_changed_between_runs_starts_anew(run, api, relay):
    Path("big").write_bytes(DATA)
    relay.cut("up", 5 * MIB)
    run("put", "big", *NO_RETRY, code=1)
    assert held_by_uploads(api) > 0
    change_in_place("big")
    run("put", "big")
    assert api.fetch("big") == DATA[::-1]
    assert held_by_uploads(api) == 0


def test_a_file_that_changes_while_it_is_read_is_not_stored(run, api, relay):
    Path("big").write_bytes(DATA)
    relay.cut("up", 3 * MIB, lambda: change_in_place("big"))
    assert "changed while it was read" in run("put", "big", code=1).err
    assert (api.names(), held_by_uploads(api)) == ([], 0)


@pytest.mark.parametrize("target", ["big", "-"])
def test_get_goes_on_after_broken_connections(run, api, relay, target):
    api.store("big", DATA)
    relay.cut("down", 3 * MIB)
    relay.cut("down", 7 * MIB)
    result = run("get", "big", target)
    assert relay.is_spent
    assert relay.passed["down"] < len(DATA) + MIB
    assert (result.out, read_tree()) == ((DATA, {}) if target == "-" else (b"", {"big": DATA}))


def test_a_small_file_starts_again_and_repeats_no_byte(run, api, relay):
    api.store("small", DATA[:MIB])
    relay.cut("down", MIB // 2)
    assert run("get", "small", "-").out == DATA[:MIB]
    assert relay.is_spent


@pytest.mark.parametrize("replaced", [False, True])
def test_a_second_run_resumes_a_get_of_the_same_version(run, api, relay, replaced):
    api.store("big", DATA)
    relay.cut("down", 6 * MIB)
    run("get", "big", *NO_RETRY, code=1)
    [draft] = read_tree()
    assert draft.startswith(".strongroom-")
    assert run("put", ".", "elsewhere", "--json").statuses() == {"elsewhere": "made"}
    if replaced:
        api.store("big", DATA[::-1])
    run("get", "big")
    assert read_tree() == {"big": DATA[::-1] if replaced else DATA}
    assert replaced or relay.passed["down"] < len(DATA) + MIB


def test_versions_are_never_mixed_in_a_download(run, api, relay):
    api.store("big", DATA)
    relay.cut("down", 3 * MIB, lambda: api.store("big", DATA[:0:-1]))
    run("get", "big")
    assert read_tree() == {"big": DATA[:0:-1]}
    relay.cut("down", 3 * MIB, lambda: api.store("big", DATA))
    piped = run("get", "big", "-", code=1)
    assert "changed on the server" in piped.err
    assert DATA[:0:-1].startswith(piped.out)


def test_any_part_of_a_file_comes_with_the_crc_of_the_whole(run, api):
    Path("big").write_bytes(DATA)
    run("put", "big")  # In several blobs.
    for reply in (api.head("files/big"), api.get("files/big", headers={"Range": "bytes=5-9"})):
        assert reply.headers["x-file-crc32"] == f"{zlib.crc32(DATA):08x}"
    link = api.post("shares", json={"path": "big"}).json()["download_url"]
    assert "x-file-crc32" not in api.head(link).raise_for_status().headers


@pytest.mark.parametrize("target", ["big", "-"])
@pytest.mark.parametrize(
    ("told", "said"),
    [({"x-file-crc32": f"{zlib.crc32(DATA):08x}"}, "CRC-32"), ({}, "can't be checked")],
)
def test_a_resumed_get_is_checked_as_a_whole(bare, target, told, said):
    wrong, size, half = b"!" + DATA[1:], len(DATA), len(DATA) // 2
    headers = told | {"etag": '"e"'}
    rest = {"content-range": f"bytes {half}-{size - 1}/{size}"}
    parts = iter([(200, headers, wrong[:half]), (206, headers | rest, wrong[half:])])
    version = {"size": size, "etag": '"e"', "modified_at": "2020-01-01T00:00:00Z"}

    def answer(_, path):
        if "/files/" in path:
            return next(parts)
        file = version | {"name": "big", "type": "file"}
        return 200, {}, file if "/items/" in path else listing([])

    with made_up_server(answer) as (url, _):
        result = bare("get", "big", target, "--url", url, "--token", "t", code=1)
    assert said in result.err
    assert (len(result.out) < size, Path("big").exists()) == (True, False)


def test_what_an_earlier_run_fetched_is_checked_too(run, api, relay):
    api.store("big", DATA)
    relay.cut("down", 6 * MIB)
    run("get", "big", *NO_RETRY, code=1)
    [draft] = read_tree()
    flip_byte(Path(draft), 100)
    assert "CRC-32" in run("get", "big", code=1).err
    assert read_tree() == {}
    run("get", "big")
    assert read_tree() == {"big": DATA}


def test_a_local_file_that_turns_up_during_a_get_is_kept(run, api, relay):
    api.store("big", DATA)
    relay.cut("down", 3 * MIB, lambda: Path("big").write_bytes(b"mine"))
    run("get", "big", code=1)
    assert Path("big").read_bytes() == b"mine"


def test_a_server_that_goes_away_stops_everything_with_its_own_exit_code(run, api, relay):
    for name in "abc":
        api.store(name, DATA[: 2 * MIB])
    relay.cut("down", MIB, relay.close)
    result = run("get", "/", "-j", 1, "--json", *NO_RETRY, code=5)
    assert result.statuses() == {"a": "failed"}


def test_a_killed_server_under_a_sub_path(bare, site):
    site.port = free_port()
    settings = {"public_url": f"https://127.0.0.1:{site.port}/sub/path"}
    site.start(**settings)

    def restart():
        site.stop(kill=True)
        site.start(**settings)

    Path("big").write_bytes(DATA)
    with site.new_client() as api, contextlib.closing(Relay(site.port)) as relay:
        url = f"{relay.url}/sub/path/"
        bare("login", url, "--name", api.name, "--password-stdin", stdin=PASSWORD.encode())
        relay.cut("up", 7 * MIB, restart)
        bare("put", "big")
        assert relay.is_spent
        assert relay.passed["up"] < len(DATA) + 3 * MIB
        assert bare("get", "big", "-").out == DATA
