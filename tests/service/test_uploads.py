"""Resumable uploads: tus 1.0 by hand, by tuspy and by tus-js-client."""

import hashlib
import io
import json
import sqlite3
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest
from tusclient.client import TusClient

from tests import independent_reader
from tests.service.tus import BYTES, TUS, Tus, b64, post
from tests.site import problem
from tests.support import F, eventually, node_package, noise, program

MIB = 1 << 20


def blobs(site, reply):
    version = reply.headers["etag"].strip('"')
    return list(site.objects(f"blobs/{version[:2]}/{version}"))


@pytest.mark.once
def test_options_lists_the_extensions_to_anyone(shared_site):
    reply = shared_site.client().options("uploads")
    wanted = "creation creation-with-upload creation-defer-length termination expiration checksum"
    assert set(reply.headers["tus-extension"].split(",")) == set(wanted.split())
    assert (reply.status_code, reply.headers["tus-version"]) == (204, "1.0.0")


@pytest.mark.parametrize(
    ("size", "step"),
    [(1, 1), (F - 1, 9999), (F, F), (F + 1, F), (3 * F, F + 1), (5 * MIB, MIB + 3)],
)
def test_pieces_of_any_size_make_the_file(api, size, step):
    content, name = noise(size), "d/a#b я+9%h"
    upload = Tus(api, name, size, cipher="seal", modified_at="2001-02-03T04:05:06Z", name="kept")
    assert api.names() == []
    last = upload.send(content, step)
    [item] = api.get("folders/d").json()["items"]
    assert (item["size"], item["cipher"], item["etag"]) == (size, "seal", last.headers["etag"])
    assert (item["modified_at"], api.fetch(name), api.used()) == (
        "2001-02-03T04:05:06Z",
        content,
        size,
    )
    head = upload.head().headers
    assert (head["upload-offset"], head["upload-length"]) == (str(size), str(size))
    assert (head["tus-resumable"], head["cache-control"]) == ("1.0.0", "no-store")
    assert f"name {b64('kept')}" in head["upload-metadata"]


@pytest.mark.folder
def test_ranges_cross_the_edges_of_blobs_and_the_specification_reads_them(shared_site, api):
    content, step = noise(3 * MIB + 9), MIB + 3
    assert len(blobs(shared_site, Tus(api, "f", len(content)).send(content, step))) == 3
    for start, stop in [(step - 1, step + 1), (step, step + 1), (5, 2 * step + 5)]:
        reply = api.get_file("f", headers={"Range": f"bytes={start}-{stop - 1}"})
        assert reply.content == content[start:stop]
    files = independent_reader.Store(shared_site.data, shared_site.key).files_of(api.name)
    assert files == {"f": content}


def test_an_empty_file_is_finished_as_it_is_created(api):
    Tus(api, "empty", 0)
    assert api.fetch("empty") == b""


def test_creation_with_upload_and_a_deferred_length(api):
    upload = Tus(api, "f", None, content=b"abc")
    assert upload.created.headers["upload-offset"] == "3"
    assert upload.head().headers["upload-defer-length"] == "1"
    assert problem(upload.patch(3, b"", {"Upload-Length": "2"})) == (400, "invalid_request")
    upload.patch(3, b"de").raise_for_status()
    assert (api.names(), api.used()) == ([], 5)
    upload.patch(5, b"", {"Upload-Length": "5"}).raise_for_status()
    assert api.fetch("f") == b"abcde"


@pytest.mark.parametrize("count", [150, pytest.param(3000, marks=pytest.mark.long)])
def test_tiny_pieces_are_merged_under_new_salts(site, count):
    api, content, salts = site.start().new_client(), noise(count * 700), set()
    upload = Tus(api, "f", len(content))
    for offset in range(0, len(content), 700):
        upload.patch(offset, content[offset : offset + 700]).raise_for_status()
        objects = site.objects("blobs")
        assert len(objects) <= 1 + offset // MIB
        salts |= {path.read_bytes()[16:48] for path in objects}
    assert (len(salts), api.fetch("f")) == (count, content)


def test_a_small_file_costs_one_object(shared_site, api):
    assert blobs(shared_site, Tus(api, "f", 100).send(noise(100), 30)) == []


@pytest.mark.parametrize(("sent", "size"), [(5, 10), (3 * F, 9 * F), (MIB + 7, 3 * MIB)])
def test_what_came_before_a_broken_connection_is_kept(api, sent, size):
    content = noise(size)
    upload = Tus(api, "f", len(content))
    upload.begin(0, len(content), content[:sent]).close()
    eventually(lambda: upload.offset() == sent)
    upload.send(content, len(content), start=sent)
    assert api.fetch("f") == content


def test_a_checksummed_piece_counts_whole_or_not_at_all(shared_site, api):
    content = noise(2 * MIB)
    upload, before = Tus(api, "f", len(content) + 1), shared_site.objects()
    right = f"sha1 {b64(hashlib.sha1(content).digest())}"
    upload.begin(0, len(content), content[:MIB], f"Upload-Checksum: {right}").close()
    wrong = upload.patch(0, content[::-1], {"Upload-Checksum": right})
    assert (problem(wrong), wrong.headers["tus-resumable"]) == ((460, "checksum_mismatch"), "1.0.0")
    assert problem(upload.patch(0, b"x", {"Upload-Checksum": "crc9 AAAA"}))[0] == 400
    eventually(lambda: shared_site.objects() <= before)
    assert upload.offset() == 0
    assert upload.patch(0, content, {"Upload-Checksum": right}).status_code == 204
    assert upload.offset() == len(content)


def test_a_connection_that_was_given_up_spoils_nothing(site):
    api, content = site.start().new_client(), noise(4 * F)
    upload = Tus(api, "f", len(content))
    with upload.begin(0, len(content), bytes(3 * F)) as stale:
        eventually(lambda: site.objects("tmp"))
        upload.send(content, len(content))
        stale.sendall(bytes(F))
        assert stale.status() == 409
    assert (api.fetch("f"), len(site.objects())) == (content, 2)


def test_a_killed_server_loses_under_64_mib(site):
    api, content = site.start().new_client(), noise(MIB) * 110
    upload = Tus(api, "f", len(content))
    with upload.begin(0, len(content), content[: 100 * MIB]):
        site.stop(kill=True)
    site.start()
    offset = upload.offset()
    assert 36 * MIB <= offset <= 100 * MIB
    upload.send(content, len(content), start=offset)
    assert api.fetch("f") == content


def test_a_clash_at_the_end_loses_nothing(api):
    upload = Tus(api, "f", 2 * F, overwrite="false")
    api.store("f", b"first")
    assert problem(upload.patch(0, noise(2 * F))) == (409, "already_exists")
    assert (upload.head().status_code, api.fetch("f")) == (409, b"first")
    assert problem(post(api, "f", 1, overwrite="false")) == (409, "already_exists")
    api.move("f", "g").raise_for_status()
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda _: upload.offset(), range(6))) == {2 * F}
    assert (api.fetch("f"), api.used()) == (noise(2 * F), 2 * F + 5)
    assert len(api.get("versions/f").json()["items"]) == 1


def test_it_makes_a_new_version_of_a_file_that_is_there(api):
    first = api.store("f", b"old")
    Tus(api, "f", 3).send(b"new", 2)
    assert api.get("folders/").json()["items"][0]["id"] == first["id"]
    assert [api.fetch("f"), api.fetch("f", version=first["etag"].strip('"'))] == [b"new", b"old"]


@pytest.mark.parametrize(
    ("headers", "refusal"),
    [
        ({"Upload-Length": "-1"}, (400, "invalid_request")),
        ({"Upload-Length": "1e3"}, (400, "invalid_request")),
        ({"Upload-Length": "9" * 25}, (413, "limit_exceeded")),
        ({"Upload-Defer-Length": "1"}, (400, "invalid_request")),
        ({"Tus-Resumable": "0.2.2"}, (412, "unsupported_tus_version")),
        ({"Upload-Metadata": ""}, (400, "invalid_request")),
        ({"Upload-Metadata": "path !!"}, (400, "invalid_request")),
        ({"Upload-Metadata": f"path {b64('a/../b')}"}, (400, "invalid_name")),
        ({"Upload-Metadata": "path /w=="}, (400, "invalid_name")),
        ({"Upload-Metadata": f"path YQ==,cipher {b64('rot13')}"}, (400, "unknown_cipher")),
        ({"Upload-Metadata": f"path YQ==,overwite {b64('false')}"}, (400, "invalid_request")),
        ({"Upload-Metadata": f"path YQ==,item_id {b64('nine')}"}, (400, "invalid_request")),
        ({"Upload-Concat": "partial"}, (400, "invalid_request")),
        ({"Upload-Concat": "final;/api/v1/uploads/0"}, (400, "invalid_request")),
        ({"Upload-Complete": "?0"}, (400, "invalid_request")),
        ({"Upload-Offset": "3"}, (400, "invalid_request")),
        ({"Trailer": "Upload-Checksum"}, (400, "invalid_request")),
        ({"If-Unmodified-Since": "Sun, 06 Nov 1994 08:49:37 GMT"}, (400, "invalid_request")),
        ({"If-Match": "*"}, (412, "precondition_failed")),
    ],
)
def test_a_bad_creation_makes_nothing(api, headers, refusal):
    assert problem(post(api, "f", 5, headers)) == refusal
    assert (api.names(), api.used()) == ([], 0)


def test_bad_pieces_change_nothing(api):
    upload = Tus(api, "f", 5)
    assert problem(upload.patch(0, b"sixsix")) == (413, "limit_exceeded")
    assert problem(upload.patch(0, iter([b"five5", b"more"]))) == (413, "limit_exceeded")
    assert problem(upload.patch(1, b"x")) == (409, "offset_mismatch")
    assert problem(upload.patch(0, b"x", {"Content-Type": "text/plain"}))[0] == 415
    assert problem(upload.patch(0, b"x", {"Upload-Length": "6"}))[0] == 400
    assert problem(post(api, "g", 5, content=b"sixsix"))[0] == 413
    assert (upload.offset(), api.names(), api.used()) == (0, [], 5)


def test_a_piece_cannot_bring_new_terms_or_a_checksum_in_a_trailer(api):
    upload = Tus(api, "f", 5)
    for headers in ({"If-Match": '"0"'}, {"Upload-Metadata": "path Zw=="}, {"Upload-Concat": "x"}):
        assert problem(upload.patch(0, b"five5", headers)) == (400, "invalid_request")
    lines = [f"{name}: {value}" for name, value in BYTES.items()]
    lines += ["Upload-Offset: 0", "Transfer-Encoding: chunked", "Expect: 100-continue"]
    body = b"5\r\nfive5\r\n0\r\nUpload-Checksum: sha1 AAAA\r\n\r\n"
    with api.raw(f"PATCH {upload.url}", *lines) as connection:
        assert connection.status() == 100
        connection.sendall(body)
        assert connection.status() == 400
    assert (upload.offset(), api.names()) == (0, [])


@pytest.mark.once
def test_the_metadata_that_uppy_adds_is_accepted(api):
    added = {"name": "a.txt", "filename": "a.txt", "type": "text/plain", "filetype": "text/plain"}
    Tus(api, "f", 1, relativePath="null", **added).send(b"x", 1)
    assert api.names() == ["f"]


def test_conditions_hold_at_the_start_and_at_the_end(api):
    first = api.store("f", b"first")
    seen = {"If-Match": first["etag"]}
    assert problem(post(api, "f", 3, {"If-None-Match": "*"}))[0] == 412
    assert problem(post(api, "f", 3, {"If-Match": f"W/{first['etag']}"}))[0] == 412
    winner, loser = (Tus(api, "f", 3, headers=seen) for _ in range(2))
    same_file = Tus(api, "f", 3, item_id=first["id"])
    winner.patch(0, b"won", seen).raise_for_status()
    assert problem(loser.patch(0, b"bad")) == (412, "precondition_failed")
    assert problem(post(api, "f", 3, seen))[0] == 412
    api.move("f", "g").raise_for_status()
    api.store("f", b"other")
    assert problem(same_file.patch(0, b"bad")) == (412, "precondition_failed")
    assert (api.fetch("g"), api.fetch("f")) == (b"won", b"other")


def test_unfinished_uploads_are_listed_to_their_sender_alone(shared_site, api):
    Tus(api, "done", 1).send(b"x", 1)
    upload = Tus(api, "d/film", 9, cipher="seal", modified_at="2001-02-03T04:05:06Z")
    upload.patch(0, b"four").raise_for_status()
    [listed] = api.get("uploads").json()["items"]
    assert upload.url == f"uploads/{listed['id']}"
    wanted = {"path": "d/film", "size": 9, "offset": 4, "cipher": "seal", "overwrite": True}
    assert listed.items() >= (wanted | {"modified_at": "2001-02-03T04:05:06Z"}).items()
    assert shared_site.new_client().get("uploads").json() == {"items": []}
    api.delete(upload.url, headers=TUS).raise_for_status()
    assert api.get("uploads").json() == {"items": []}


def test_the_list_gives_a_checksum_of_what_has_come(api):
    content = noise(3 * MIB)
    Tus(api, "f", len(content) + 1).send(content, MIB + 3)
    [listed] = api.get("uploads", params={"checksums": True}).json()["items"]
    assert listed["crc32"] == zlib.crc32(content)


def test_an_upload_is_its_senders_alone(shared_site, api):
    upload = Tus(api, "f", 5)
    upload.api = shared_site.new_client()
    assert [upload.head().status_code, upload.patch(0, b"x").status_code] == [404, 404]
    assert upload.api.delete(upload.url, headers=TUS).status_code == 404
    upload.api = api
    assert upload.offset() == 0


def test_the_quota_counts_unfinished_uploads(shared_site):
    api = shared_site.new_client(quota=10)
    assert problem(post(api, "f", 11)) == (507, "quota_exceeded")
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda n: post(api, f"f{n}", 6), range(8)))
    [made] = [reply for reply in replies if reply.status_code != 507]
    assert problem(api.put_file("g", b"five5"))[0] == 507
    assert problem(Tus(api, "g", None).patch(0, iter([b"five5"])))[0] == 507
    assert api.get("usage").json()["uploads"] == 6
    api.delete(made.headers["location"].removeprefix("/api/v1/"), headers=TUS).raise_for_status()
    Tus(api, "f", 10).send(b"0123456789", 5)
    assert (api.fetch("f"), api.used()) == (b"0123456789", 10)


def test_cancelled_and_expired_uploads_go_but_finished_files_stay(site):
    api = site.start(upload_hours=12 / 3600).new_client()
    cancelled, expired, finished = (Tus(api, name, 2 * F) for name in "abc")
    assert expired.patch(0, noise(F)).headers["upload-expires"].endswith("GMT")
    cancelled.patch(0, noise(F)).raise_for_status()
    assert api.delete(cancelled.url, headers=TUS).status_code == 204
    finished.send(noise(2 * F), F)
    api.delete(finished.url, headers=TUS).raise_for_status()
    eventually(lambda: len(site.objects()) == 2, 60)
    assert [each.head().status_code for each in (cancelled, expired)] == [404, 404]
    assert (api.fetch("c"), api.used()) == (noise(2 * F), 2 * F)


@pytest.mark.sqlite
def test_an_old_catalogue_never_costs_a_finished_upload_its_objects(site):
    api = site.start().new_client()
    upload = Tus(api, "f", 2 * F)
    upload.patch(0, noise(2 * F)[:F]).raise_for_status()
    backup = sqlite3.connect(":memory:")
    with closing(sqlite3.connect(site.data / "catalogue.sqlite3")) as live:
        live.backup(backup)
        upload.send(noise(2 * F), F, start=F)
        site.stop()
        backup.backup(live)
    objects = site.objects()
    site.start()
    api.delete(upload.url, headers=TUS).raise_for_status()
    with closing(sqlite3.connect(site.data / "catalogue.sqlite3")) as live:
        eventually(lambda: not live.execute("SELECT * FROM garbage").fetchall())
    assert site.objects() == objects


def test_no_name_or_content_of_an_unfinished_upload_is_in_the_clear(shared_site, api):
    Tus(api, "tell-tale-name", 99, filename="tell-tale-note").patch(0, b"tell-tale-content")
    needles = [b"tell-tale", b64("tell-tale-name").encode(), b"tell-tale".hex().encode()]
    for path in filter(Path.is_file, shared_site.folder.rglob("*")):
        with suppress(FileNotFoundError):
            stored = path.read_bytes() if path.stat().st_size < 50 * MIB else b""
            assert not any(needle in stored for needle in needles), path


@pytest.mark.once
def test_tuspy_pauses_and_resumes(api):
    content = noise(5 * F + 1)
    client = TusClient(f"{api.base_url}uploads", headers={"Authorization": f"Bearer {api.token}"})
    options = {"chunk_size": F + 1, "metadata": {"path": "ü"}, "upload_checksum": True}
    first = client.uploader(file_stream=io.BytesIO(content), **options)
    first.upload(stop_at=2 * F)
    second = client.uploader(file_stream=io.BytesIO(content), url=first.url, **options)
    assert second.offset >= 2 * F
    second.upload()
    assert api.fetch("ü") == content


@pytest.mark.once
@pytest.mark.parametrize(
    "extra",
    [
        {"uploadDataDuringCreation": True},
        {"uploadLengthDeferred": True, "overridePatchMethod": True},
    ],
)
def test_tus_js_client_aborts_and_resumes(api, tmp_path, extra):
    (tmp_path / "f").write_bytes(noise(5 * F + 1))
    options = {
        "endpoint": f"{api.base_url}uploads",
        "headers": {"Authorization": f"Bearer {api.token}"},
        "chunkSize": F + 1,
        "metadata": {"path": "ü"},
    }
    script = node_package("tus-js-client").parents[1] / "upload.js"
    command = [program("node"), script, tmp_path / "f", json.dumps(options | extra)]
    assert subprocess.check_output(command, text=True).split() == ["resumed", "done"]
    assert api.fetch("ü") == noise(5 * F + 1)


def test_purging_a_drop_links_folder_frees_what_its_uploads_held(shared_site, api):
    api.put("folders/inbox")
    secret = api.post("shares", json={"path": "inbox", "kind": "drop"}).json()["url"].split("/")[-1]
    headers = TUS | {"Upload-Length": "99", "Upload-Metadata": f"path {b64('f')}"}
    shared_site.client().post(f"links/{secret}/uploads", headers=headers).raise_for_status()
    assert api.used() == 99
    api.delete("folders/inbox")
    api.delete("trash").raise_for_status()
    assert api.used() == 0
