"""Local names that the server would refuse, and disks that keep less than it does."""

import os
import subprocess
import unicodedata
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from app.client import escapes, file_times, names
from app.fs import paths
from tests.service import client_support
from tests.service.client_support import read_tree, write_tree
from tests.support import eventually, program

pytestmark = pytest.mark.once

bare, run = client_support.bare_command, client_support.signed_in_command

SECOND = 10**9
_PIECES = st.sampled_from([*"‛␍␡␀é", "E9", "C3", "A9", "C2", "85", "2F", "e9"])
_BYTES = st.sampled_from([b"\r", b"\x7f", b"\xe9", b"\xc3", b"\xa9", b"\xc2\x85"])


@given(st.lists(_PIECES.map(str.encode) | _BYTES, min_size=1, max_size=6))
@example(["‛".encode() * 64, b"E9"])
def test_every_local_name_has_a_name_of_its_own_on_the_server(pieces):
    name = b"".join(pieces).decode(errors="surrogateescape")
    if unicodedata.is_normalized("NFC", name):
        [stored] = paths.from_names([names.for_server(name)])
        assert names.for_disk(stored) == name


@given(st.lists(_PIECES, min_size=1, max_size=6).map("".join))
def test_every_name_on_the_server_has_a_local_name_of_its_own(name):
    local = names.for_disk(name)
    assert (escapes.encode(local), {"/", "\0"} & set(local)) == (name, set())


@pytest.mark.skipif(os.uname().sysname == "Darwin", reason="Its file systems take only UTF-8.")
def test_names_with_control_characters_or_in_latin_1_go_there_and_back(run, api):
    folder = os.fsdecode("caf\u00e9".encode("latin-1"))
    files = {"Icon\r": b"1", "Icon␍": b"2", f"{folder}/f": b"3", "‛so’": b"4"}
    write_tree({f"d/{name}": content for name, content in files.items()})
    run("put", "d")
    assert sorted(api.names("d")) == sorted(["Icon␍", "Icon‛␍", "caf‛E9", "‛so’"])
    run("get", "d", "copy")
    assert read_tree("copy") == files
    for order in (("put", "d"), ("get", "d", "d")):
        assert run(*order).err == "4 unchanged.\n"
    run("check", "copy", "d")
    run("put", "d/Icon\r")
    run("get", "Icon␍", "one/")
    assert read_tree("one") == {"Icon\r": b"1"}
    run("put", "d", "d\r", code=1)  # A script with Windows line ends.


@pytest.mark.parametrize(
    ("local", "is_same"),
    [
        (1001 * SECOND + 987_654_321, True),
        (1001 * SECOND + 980_000_000, True),  # exFAT
        (1001 * SECOND, True),
        (1000 * SECOND, True),  # FAT, by Linux
        (1002 * SECOND, True),  # FAT, by Windows
        (4600 * SECOND, True),  # FAT, in summer
        (1001 * SECOND + 987_655_000, False),
        (1001 * SECOND + 970_000_000, False),
        (1004 * SECOND, False),
        (4601 * SECOND + 987_654_000, False),
    ],
)
def test_times_that_a_disk_has_rounded(local, is_same):
    assert file_times.could_be(local, 1001 * SECOND + 987_654_000) == is_same


@pytest.fixture(params=["fat", "exfat"])
def stick(request, run, tmp_path):
    """A real file system in an image, mounted by FUSE at `stick`."""
    if os.geteuid() or not all(Path(f"/dev/{name}").exists() for name in ("fuse", "loop-control")):
        pytest.skip("Mounting an image needs root, FUSE and loop devices.")
    image, point = tmp_path / "image", Path("stick").absolute()
    point.mkdir()
    with image.open("wb") as file:
        file.truncate(40 << 20)
    if request.param == "fat":
        making, mounting = [program("mkfs.vfat"), "-F32"], [program("fusefat"), "-o", "rw+"]
    else:
        program("mount.exfat-fuse")
        making, mounting = [program("mkfs.exfat")], ["mount", "-t", "exfat-fuse", "-o", "loop"]
    subprocess.run([*making, image], check=True)
    if subprocess.run([*mounting, image, point]).returncode:
        pytest.skip("This machine mounts no images.")
    try:
        eventually(point.is_mount)
        yield
    finally:
        subprocess.run(["umount", "--lazy", point], check=True)


def test_a_stick_is_kept_up_to_date(run, api, stick, tmp_path):
    times = {"odd": "2020-01-01T00:00:01.987654Z", "early": "1971-01-01T00:00:01Z"}
    for name, moment in times.items():
        api.store(f"d/sub/{name}", b"one", modified_at=moment)
    run("get", "d", "stick/")
    for order in (("get", "d", "stick/"), ("put", "stick/d")):
        assert run(*order).err == "2 unchanged.\n"
        (tmp_path / "state/strongroom/baselines.sqlite").unlink()  # As on another machine.
        assert run(*order).err == "2 unchanged.\n"
    (tmp_path / "state/strongroom/baselines.sqlite").unlink()
    api.store("d/sub/odd", b"two")
    assert run("get", "d", "stick/").err == "1 fetched (3 bytes), 1 unchanged.\n"
    assert read_tree("stick/d/sub") == {"odd": b"two", "early": b"one"}


def test_names_that_a_stick_takes_for_one_or_refuses_are_reported(run, api, stick):
    for path in ("A", "a", "F/x", "f/y", "why?", "who?/z"):
        api.store(f"d/{path}", path.encode())
    run("get", "d", "plain")
    assert len(read_tree("plain")) == 6
    for flags in ((), (), ("--force",)):
        outcomes = run("get", "d", "stick/", "--json", *flags, code=1).json
        codes = [(each["path"], each["code"]) for each in outcomes if each["status"] == "failed"]
        assert [code for _, code in codes].count("conflict") == 2
        assert {("d/why?", "invalid_name"), ("d/who?", "invalid_name")} < set(codes)
        fetched = read_tree("stick/d")
        assert (len(fetched), [*fetched]) == (2, [each.decode() for each in fetched.values()])
    said = run("get", "d/A", "d/a", "stick/", "--force", code=1).err
    assert "d/a: Not fetched: this disk can't tell its name from A." in said
    assert Path("stick/A").read_bytes() == b"A"


def test_names_from_two_sources_that_a_stick_takes_for_one_are_reported(run, api, stick):
    for path in ("x/A", "x/F/g", "y/a", "y/f/g"):
        api.store(path, path.encode())
    run("get", "x/.", "y/.", "plain/")
    assert len(read_tree("plain")) == 4
    for _ in range(2):
        outcomes = run("get", "x/.", "y/.", "stick/", "--force", "--json", code=1).json
        failed = {each["path"]: each["code"] for each in outcomes if each["status"] == "failed"}
        assert failed == {"y/a": "conflict", "y/f": "conflict"}
        assert read_tree("stick") == {"A": b"x/A", "F/g": b"x/F/g"}
