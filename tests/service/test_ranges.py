"""Ranges and conditional requests."""

import email
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.runtime.ids import new_id
from app.vault.manifest import Manifest
from app.vault.vault import blob_key
from offload.format import frame_offset
from tests.library.blobs import seal
from tests.site import flip_byte, problem
from tests.support import EPOCH, F, noise

PAST, FUTURE = "Mon, 01 Jan 2001 00:00:00 GMT", "Fri, 01 Jan 2100 00:00:00 GMT"


def get_range(api, spec, **headers):
    return api.get_file("f", headers={"Range": f"bytes={spec}", **headers})


@pytest.mark.once
@pytest.mark.parametrize(
    ("spec", "status", "content", "content_range"),
    [
        ("-2", 206, b"lo", "bytes 3-4/5"),
        ("0-9", 206, b"hello", "bytes 0-4/5"),
        ("-99", 206, b"hello", "bytes 0-4/5"),
        ("1-1", 206, b"e", "bytes 1-1/5"),
        ("4-", 206, b"o", "bytes 4-4/5"),
        ("9-, 1-2", 206, b"el", "bytes 1-2/5"),
        ("5-", 416, None, "bytes */5"),
        ("-0", 416, None, "bytes */5"),
        ("3-1", 200, b"hello", None),
        ("x", 200, b"hello", None),
        ("-", 200, b"hello", None),
        ("0-,0-,0-", 200, b"hello", None),
    ],
)
def test_ranges_of_hello(api, spec, status, content, content_range):
    api.store("f", b"hello")
    reply = get_range(api, spec)
    assert (reply.status_code, reply.headers.get("content-range")) == (status, content_range)
    if content is None:
        assert problem(reply) == (416, "range_not_satisfiable")
    else:
        assert reply.content == content


def test_ranges_of_an_empty_file(api):
    api.store("f", b"")
    assert [get_range(api, spec).status_code for spec in ("0-", "-1")] == [416, 200]


@pytest.mark.parametrize("cipher", ["aes-256-gcm", "aes-128-cbc", "3des", "seal"])
def test_ranges_across_frame_and_epoch_edges(api, cipher):
    content = noise(EPOCH + 2 * F + 9)
    api.store("f", content, cipher=cipher)
    marks = [0, F - 1, F, EPOCH - 1, EPOCH, EPOCH + 2 * F, len(content) - 1]
    for first in marks:
        for last in (mark for mark in marks if mark >= first):
            assert get_range(api, f"{first}-{last}").content == content[first : last + 1]


def test_a_range_reads_only_its_frames(api, shared_site):
    content = noise(6 * F)
    blob = shared_site.blob_of(api.store("f", content))
    for frame in (0, 1, 4, 5):
        flip_byte(blob, frame_offset(frame) + 100)
    assert get_range(api, f"{2 * F}-{4 * F - 1}").content == content[2 * F : 4 * F]
    assert problem(get_range(api, f"{2 * F - 1}-{2 * F}")) == (500, "data_damaged")


def test_several_ranges_come_as_multipart(api):
    content = noise(5 * F)
    api.store("f", content)
    reply = get_range(api, f"0-2, {F - 1}-{3 * F}, -4")
    assert reply.status_code == 206
    head = f"Content-Type: {reply.headers['content-type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + reply.content).get_payload()
    assert [(part["Content-Range"], part.get_payload(decode=True)) for part in parts] == [
        (f"bytes {start}-{stop - 1}/{5 * F}", content[start:stop])
        for start, stop in ((0, 3), (F - 1, 3 * F + 1), (5 * F - 4, 5 * F))
    ]


def test_ranges_across_the_blobs_of_one_manifest(api, shared_site):
    """The format allows several blobs of any sizes, stored or embedded."""
    sizes = [F + 7, 0, 5, 2 * F]
    content = noise(sum(sizes))
    version = bytes.fromhex(api.store("f", content)["etag"].strip('"'))
    with shared_site.open_store() as store:
        manifest = store.vault.manifest(version)
        entries, tail, start = [], b"", 0
        for size in sizes:
            part, blob_id, start = content[start : start + size], new_id(), start + size
            blob = seal(part, key=manifest.contents.file_key)
            fields = {"id": blob_id, "header": blob[:80], "length": size, "crc32": zlib.crc32(part)}
            if size < F:
                fields["embedded"], tail = (len(tail), len(blob)), tail + blob
            else:
                store.vault.objects.put(blob_key(version, blob_id), blob)
            entries.append(manifest.contents.blobs[0].model_copy(update=fields))
        contents = manifest.contents.model_copy(update={"blobs": tuple(entries)})
        store.vault.put_manifest(Manifest(version, contents, tail))
    assert api.fetch("f") == content
    for first, last in ((F + 6, F + 7), (F + 7, F + 11), (F + 11, F + 12), (3, 2 * F + 99)):
        assert get_range(api, f"{first}-{last}").content == content[first : last + 1]


@pytest.mark.once
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"If-None-Match": "{etag}"}, 304),
        ({"If-None-Match": '"a", W/{etag}'}, 304),
        ({"If-None-Match": "*"}, 304),
        ({"If-None-Match": '"a"', "If-Modified-Since": FUTURE}, 200),
        ({"If-Modified-Since": "{date}"}, 304),
        ({"If-Modified-Since": PAST}, 200),
        ({"If-Modified-Since": "soon"}, 200),
        ({"If-Match": "{etag}", "If-Unmodified-Since": PAST}, 200),
        ({"If-Match": "W/{etag}"}, 412),
        ({"If-Match": '"a"', "If-None-Match": "{etag}"}, 412),
        ({"If-Unmodified-Since": PAST}, 412),
        ({"If-Unmodified-Since": "{date}"}, 200),
        ({"Range": "bytes=0-0", "If-Range": "{etag}"}, 206),
        ({"Range": "bytes=0-0", "If-Range": "{date}"}, 206),
        ({"Range": "bytes=0-0", "If-Range": "W/{etag}"}, 200),
        ({"Range": "bytes=9-", "If-Range": '"a"'}, 200),
        ({"Range": "bytes=0-0", "If-Range": FUTURE}, 200),
    ],
)
def test_conditional_get(api, headers, status):
    etag = api.store("f", b"hello")["etag"]
    date = api.head("files/f").headers["last-modified"]
    filled = {name: value.format(etag=etag, date=date) for name, value in headers.items()}
    reply = api.get_file("f", headers=filled)
    assert reply.status_code == status
    if status == 304:
        assert (reply.headers["etag"], reply.content) == (etag, b"")


def test_a_date_that_two_versions_share_resumes_nothing(api):
    dates = []
    while len(dates) < 2 or dates[-1] != dates[-2]:
        api.store("f", str(time.time()).encode())
        dates.append(api.head("files/f").headers["last-modified"])
    assert get_range(api, "1-", **{"If-Range": dates[-1]}).status_code == 200


def test_a_date_does_not_vouch_for_an_older_file_moved_into_place(api):
    api.store("old/f", b"AAAA")
    api.store("now/f", b"BBBB")
    date = api.head("files/now/f").headers["last-modified"]
    time.sleep(1)
    api.move("old", "now", overwrite=True).raise_for_status()
    for headers in ({"If-Modified-Since": date}, {"If-Range": date, "Range": "bytes=2-"}):
        assert api.get_file("now/f", headers=headers).content == b"AAAA"
    assert api.put_file("now/f", headers={"If-Unmodified-Since": date}).status_code == 412


def test_conditional_put_and_delete(api):
    refused = (412, "precondition_failed")
    assert problem(api.put_file("f", headers={"If-Match": "*"})) == refused
    first = api.put_file("f", b"1", headers={"If-None-Match": "*"}).json()["etag"]
    for headers in ({"If-None-Match": "*"}, {"If-None-Match": first}, {"If-Match": '"a"'}):
        assert problem(api.put_file("f", b"no", headers=headers)) == refused
    second = api.put_file("f", b"2", headers={"If-Match": first}).json()["etag"]
    assert problem(api.put_file("f", b"no", headers={"If-Match": first})) == refused
    assert problem(api.delete("files/f", headers={"If-Match": first})) == refused
    assert api.fetch("f") == b"2"
    assert api.delete("files/f", headers={"If-Match": second}).status_code == 204


def test_a_condition_is_checked_again_when_the_upload_ends(api, shared_site):
    etag = api.store("f", b"old")["etag"]
    headers = (f"If-Match: {etag}", f"Content-Length: {3 * F}", "Expect: 100-continue")
    with api.raw("PUT files/f", *headers) as connection:
        assert connection.status() == 100
        api.store("f", b"meanwhile")
        before = shared_site.objects()
        connection.sendall(noise(3 * F))
        assert connection.status() == 412
    assert api.fetch("f") == b"meanwhile"
    assert shared_site.objects() <= before


def test_of_racing_creators_exactly_one_wins(api):
    def create(number):
        return api.put_file("f", b"%d" % number, headers={"If-None-Match": "*"}).status_code

    with ThreadPoolExecutor(10) as pool:
        statuses = list(pool.map(create, range(10)))
    assert sorted(statuses) == [201] + [412] * 9
    assert api.fetch("f") == b"%d" % statuses.index(201)
