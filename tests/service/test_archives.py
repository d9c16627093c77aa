"""Folders as zips, read back by other people's unpackers."""

import io
import os
import re
import shutil
import subprocess
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest

from tests import crowd
from tests.site import flip_byte, problem
from tests.support import EPOCH, F, eventually, noise, program

UNPACKERS = {
    "unzip": ("unzip", '"$0" -q "$1"'),
    "7z": ("7z", '"$0" x "$1"'),
    "bsdtar": ("bsdtar", '"$0" -xf "$1"'),
    "bsdtar from a pipe": ("bsdtar", 'cat "$1" | "$0" -xf -'),
}


def archive(api, path="", **params):
    return api.get(f"archives/{quote(path)}", params=params).raise_for_status().content


def contents(data):
    with zipfile.ZipFile(io.BytesIO(data)) as opened:
        assert len(set(opened.namelist())) == len(opened.namelist())
        return {name: opened.read(name) for name in opened.namelist()}


def shell(script, *arguments, **more):
    environment = os.environ | {"LC_ALL": "C.UTF-8", "TZ": "UTC"}
    command = ["bash", "-o", "pipefail", "-c", script, *arguments]
    return subprocess.run(
        command, env=environment, check=True, capture_output=True, text=True, **more
    ).stdout


def unpack(unpacker, data, folder):
    name, script = UNPACKERS[unpacker]
    (folder / "in.zip").write_bytes(data)
    (out := folder / "out").mkdir()
    shell(script, program(name), folder / "in.zip", cwd=out)
    return out


def peak_memory(site):
    status = Path(f"/proc/{site.process.pid}/status")
    if not status.exists():
        pytest.skip("Memory is read from /proc.")
    return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024


@pytest.fixture(scope="module")
def sample(shared_site):
    files = {f"sizes/{size}": noise(size) for size in (0, 1, F - 1, F, F + 1, 3 * F, EPOCH + 1)}
    names = ("a#b", "a&b", "a+b", "a b", "9%h", "a,b.txt", "a'b.txt", "ä.txt", "я.txt", "n" * 255)
    files |= {f"odd/deeper/{name}": name.encode() for name in names}
    files["marks"] = b"/nend/ab" + bytes(F) + b"PK\7\x08PK\3\4PK\5\6"
    with shared_site.new_client() as api:
        for name, content in files.items():
            api.store(f"top/{name}", content)
        api.put("folders/top/empty").raise_for_status()
        api.store("outside")
        return files, archive(api, "top")


def test_python_reads_every_name_and_size(sample):
    files, data = sample
    folders = dict.fromkeys(["sizes/", "odd/", "odd/deeper/", "empty/"], b"")
    assert contents(data) == files | folders
    for info in zipfile.ZipFile(io.BytesIO(data)).infolist():
        assert info.flag_bits & 0x800, "not marked as UTF-8"
        assert info.compress_type == zipfile.ZIP_STORED


@pytest.mark.once
@pytest.mark.parametrize("unpacker", UNPACKERS)
def test_other_programs_unpack_it(sample, unpacker, tmp_path):
    files, data = sample
    out = unpack(unpacker, data, tmp_path)
    found = {str(p.relative_to(out)): p.read_bytes() for p in out.rglob("*") if p.is_file()}
    assert found == files
    assert (out / "empty").is_dir()


def test_a_folder_of_several_pages_with_a_long_directory(api, shared_site):
    made = [f"top/{'d' * 250}/{'f' * 240}{number}" for number in range(1100)]
    with shared_site.open_store() as store:
        crowd.add(store, api.name, made)
    files = {name: data for name, data in contents(archive(api)).items() if data}
    assert files == {path: crowd.content(path) for path in made}


def test_a_resumed_upload_has_one_crc_for_all_its_blobs(api):
    content, tus = noise(2 * EPOCH + 5), {"Tus-Resumable": "1.0.0"}
    made = api.post(
        "uploads",
        headers=tus | {"Upload-Length": str(len(content)), "Upload-Metadata": "path YQ=="},
    )
    for start in range(0, len(content), EPOCH + 1):
        piece = {"Upload-Offset": str(start), "Content-Type": "application/offset+octet-stream"}
        url = api.base_url.join(made.headers["location"])
        api.patch(url, headers=tus | piece, content=content[start:][: EPOCH + 1]).raise_for_status()
    assert contents(archive(api)) == {"a": content}


@pytest.mark.parametrize(
    ("unpacker", "years"),
    [("bsdtar", [1970, 1975, 2021, 2050]), ("unzip", [1975, 2021]), ("7z", [1960, 2021, 2200])],
)
def test_modification_times_are_kept(api, tmp_path, unpacker, years):
    times = {year: datetime(year, 3, 4, 5, 6, 7, tzinfo=UTC) for year in years}
    for year, when in times.items():
        api.store(str(year), modified_at=when.isoformat())
    out = unpack(unpacker, archive(api), tmp_path)
    assert {int(p.name): p.stat().st_mtime for p in out.iterdir()} == {
        year: when.timestamp() for year, when in times.items()
    }


@pytest.mark.once
def test_readers_of_the_old_time_field_get_the_nearest_it_holds(api):
    for year in ("1601", "2021", "9998"):
        api.store(year, modified_at=f"{year}-03-04T05:06:08Z")
    found = zipfile.ZipFile(io.BytesIO(archive(api))).infolist()
    assert [info.date_time for info in found] == [
        (1980, 1, 1, 0, 0, 0),
        (2021, 3, 4, 5, 6, 8),
        (2107, 12, 31, 23, 59, 58),
    ]


@pytest.mark.once
def test_names_are_harmless_on_windows_and_stay_apart(api):
    plain = {"..\\x": "..%5Cx", "C:": "C%3A", "a.txt:s": "a.txt%3As", ".. ": "..%20", "a.": "a%2E"}
    plain |= {"nul": "%6Eul", "COM1.txt": "%43OM1.txt", "console": "console", "a%5Cb": "a%5Cb"}
    plain |= {"\\%5C": "%5C%255C", "%5C\\": "%255C%5C", "..\\../x": "..%5C.%2E/x"}
    plain |= {"why?.txt": "why%3F.txt", '<"*|">': "%3C%22%2A%7C%22%3E"}
    awkward = ["a\\b", "\\" * 250 + "a.txt", "\\" * 250 + "b.txt"]
    for name in [*plain, *awkward]:
        api.store(name, name.encode())
    found = {content.decode(): name for name, content in contents(archive(api)).items() if content}
    assert {name: found[name] for name in plain} == plain
    assert re.fullmatch(r"a%5Cb~[0-9a-f]{32}", found["a\\b"])
    for name in awkward[1:]:
        assert re.fullmatch(r"[%5C]{218}~[0-9a-f]{32}\.txt", found[name])


@pytest.mark.once
def test_names_that_differ_only_in_case_stay_apart(api):
    paths = ["a.txt", "A.txt", "Dir/x", "Dir/X", "dir/x", "other/a.txt"]
    for path in paths:
        api.store(path, path.encode())
    found = {content.decode(): name for name, content in contents(archive(api)).items() if content}
    tagged = ["a~.txt", "A.txt", "Dir/x~", "Dir/X", "dir~/x", "other/a.txt"]
    assert [re.sub("[0-9a-f]{32}", "", found[path]) for path in paths] == tagged

    # The zip is unpacked and uploaded again, so its made-up name is now a real one.
    for path in (found["a.txt"], "ΣΣ", "σσ"):
        api.store(path)
    names = [name.casefold() for name in contents(archive(api))]
    assert len(set(names)) == len(paths) + 6


def test_items_of_several_folders_are_gathered_at_the_top(api):
    for path in ("top/a/f", "top/a/unwanted", "top/b/f", "top/b/sub/g", "top/h"):
        api.store(path, path.encode())
    found = contents(archive(api, "top", item=["a/f", "b/f", "b/sub"], name="h"))
    assert {re.sub("[0-9a-f]{32}", "", name): content for name, content in found.items()} == {
        "h": b"top/h",
        "f": b"top/a/f",
        "f~": b"top/b/f",
        "sub/": b"",
        "sub/g": b"top/b/sub/g",
    }
    assert problem(api.get("archives/top?item=a/f&item=b/absent")) == (404, "not_found")
    assert problem(api.get("archives/top?item=../top/h")) == (400, "invalid_name")


def test_a_selection_holds_only_what_was_chosen(api):
    for path in ("top/a+b", "top/a b", "top/ä", "top/sub/c", "top/other/d"):
        api.store(path, path.encode())
    chosen = contents(archive(api, "top", name=["a+b", "sub", "a\u0308", "ä"]))
    assert sorted(chosen) == ["a+b", "sub/", "sub/c", "ä"]
    assert problem(api.get("archives/top?name=sub&name=absent")) == (404, "not_found")
    for name in ("", "..", "sub/c"):
        assert problem(api.get("archives/top", params={"name": name})) == (400, "invalid_name")


def test_only_a_folder_of_ones_own_can_be_had(api, shared_site):
    api.store("top/file")
    api.store("top/binned")
    api.delete("files/top/binned").raise_for_status()
    assert contents(api.get("archives").content) == {"top/": b"", "top/file": b"x"}
    assert problem(api.get("archives/top/file")) == (404, "not_found")
    with shared_site.new_client() as other, shared_site.client() as stranger:
        assert problem(other.get("archives/top")) == (404, "not_found")
        assert contents(archive(other)) == {}
        assert problem(stranger.get("archives/top")) == (401, "unauthenticated")


@pytest.mark.once
def test_head_gives_the_same_headers(api):
    api.store("я/a")
    head, get = api.head("archives/я"), api.get("archives/я")
    assert (head.status_code, head.content) == (200, b"")
    varying = ("date", "x-request-id", "transfer-encoding")
    assert [h for h in head.headers.items() if h[0] not in varying] == [
        h for h in get.headers.items() if h[0] not in varying
    ]
    assert get.headers["content-type"] == "application/zip"
    assert "filename*=UTF-8''%D1%8F.zip" in get.headers["content-disposition"]
    assert api.head("archives/absent").status_code == 404


def test_damage_never_ends_in_a_zip(api, shared_site):
    api.store("top/a", noise(3 * F))
    flip_byte(shared_site.blob_of(api.store("top/b", noise(EPOCH))), -100)
    received = io.BytesIO()
    with api.stream("GET", "archives/top") as reply, pytest.raises(httpx.RemoteProtocolError):
        received.writelines(reply.iter_bytes())
    assert received.tell() > 3 * F
    assert not zipfile.is_zipfile(received)

    flip_byte(shared_site.manifest_of(api.store("small/a")), -1)
    assert problem(api.get("archives/small")) == (500, "data_damaged")


def test_stalled_clients_hold_no_thread_and_leave_nothing_open(api, shared_site):
    stored = api.store("top/big", bytes(6 * EPOCH))
    stalled = [api.raw("GET archives/top") for _ in range(20)]
    assert {connection.status() for connection in stalled} == {200}
    api.store("other/a")
    assert contents(archive(api, "other")) == {"a": b"x"}
    for connection in stalled:
        connection.close()
    api.delete("folders/top").raise_for_status()
    api.delete("trash").raise_for_status()
    eventually(lambda: not shared_site.manifest_of(stored).exists(), seconds=90)


def test_what_is_moved_behind_a_zip_under_way_is_still_in_it(api):
    held_up = bytes(8 * EPOCH)
    files = {"a/taken": b"1", "m": held_up, "z/file": b"2", "z/folder/f": b"3", "z/over": b"4"}
    for path, content in files.items():
        api.store(f"top/{path}", content)
    with api.stream("GET", "archives/top") as reply:
        chunks = reply.iter_bytes()
        data = next(chunks)
        api.move("top/z/file", "top/a/file").raise_for_status()
        api.move("top/z/folder", "top/a/folder").raise_for_status()
        over = api.move("top/z/over", "top/a/taken", overwrite=True).json()["id"]
        data += b"".join(chunks)
    assert {path: each for path, each in contents(data).items() if each} == {
        "a/taken": b"1",
        "m": held_up,
        "a/file": b"2",
        "a/folder/f": b"3",
        f"a/taken~{over}": b"4",
    }


def fetch_to_disk(site, api, target):
    """Gives how much the server's peak memory grew."""
    before = peak_memory(site)
    with api.stream("GET", "archives/top") as reply, target.open("wb") as file:
        for chunk in reply.raise_for_status().iter_bytes():
            if chunk == bytes(len(chunk)):
                file.seek(len(chunk), os.SEEK_CUR)  # A hole spares the disk.
            else:
                file.write(chunk)
        file.truncate()
    return peak_memory(site) - before


def check_with_every_program(target, names, size):
    shell('"$0" -tq "$1"', program("unzip"), target)
    assert "warning" not in shell('"$0" t "$1"', program("7z"), target).lower()
    for reading in ('"$0" {}f "$1"', 'cat "$1" | "$0" {}f -'):
        assert int(shell(reading.format("-xO") + " | wc -c", program("bsdtar"), target)) == size
        assert sorted(shell(reading.format("-t"), program("bsdtar"), target).splitlines()) == names
    with zipfile.ZipFile(target) as opened:
        assert opened.testzip() is None
        assert sorted(opened.namelist()) == names


@pytest.mark.long
@pytest.mark.folder
def test_a_zip_over_4_gib(site, tmp_path):
    megabytes = 4097
    with site.start().new_client() as api:
        api.store("top/a", b"first")
        api.store("top/b", (bytes(2**20) for _ in range(megabytes)))
        api.store("top/c", b"last")
        assert fetch_to_disk(site, api, tmp_path / "big.zip") < 64 * 2**20
    shutil.rmtree(site.data / "store" / "blobs")
    check_with_every_program(tmp_path / "big.zip", ["a", "b", "c"], megabytes * 2**20 + 9)


@pytest.mark.long
def test_a_zip_of_70000_files(site, tmp_path):
    with site.start().new_client() as api:
        made = crowd.fill(site, api, "top", 70_000)
        assert fetch_to_disk(site, api, tmp_path / "many.zip") < 24 * 2**20
    names = [path.removeprefix("top/") for path in made]
    size = sum(len(crowd.content(path)) for path in made)
    check_with_every_program(tmp_path / "many.zip", names, size)
