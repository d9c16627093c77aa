import hashlib
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.s3.support import BUCKET, MIB, S3, Upload, b64, md5_etag, parts_etag, refused
from tests.support import eventually, noise
from tests.upkeep.support import wake_clean_up

once = pytest.mark.once
PARTS = [noise(5 * MIB + 1), noise(5 * MIB, 1), b"the end"]
WHOLE = b"".join(PARTS)


def test_parts_come_in_any_order_and_completing_copies_nothing(shared_site, s3):
    upload = Upload(s3, "d/f", Metadata={"a": "1"}, ContentType="video/mp4")
    upload.send(4, b"sent again later")
    upload.send(5, b"never named")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(upload.send, (9, 4, 1), reversed(PARTS)))
    page = s3.list_parts(**upload.which, MaxParts=2, PartNumberMarker=1)
    assert [(each["PartNumber"], each["Size"]) for each in page["Parts"]] == [(4, 5 * MIB), (5, 11)]
    assert (page["IsTruncated"], s3.keys()) == (True, [])
    blobs = shared_site.objects("blobs")
    assert upload.complete(1, 4, 9)["ETag"] == upload.complete(1, 4, 9)["ETag"] == parts_etag(PARTS)
    assert shared_site.objects("blobs") <= blobs
    assert (s3.history("d/f"), s3.api.used()) == ([WHOLE], len(WHOLE))
    assert s3.get("d/f", Range=f"bytes={5 * MIB}-{5 * MIB + 1}") == WHOLE[5 * MIB : 5 * MIB + 2]
    second = s3.get_object(Key="d/f", PartNumber=2)
    assert (second["Body"].read(), second["PartsCount"]) == (PARTS[1], 3)
    assert (second["Metadata"], second["ContentType"]) == ({"a": "1"}, "video/mp4")
    with refused("NoSuchUpload"):
        upload.send(1, b"too late")


@once
def test_a_wrong_list_of_parts_stores_nothing_and_can_be_mended(s3):
    upload = Upload(s3)
    for number, content in enumerate([b"small", PARTS[1], b"last"], 1):
        upload.send(number, content)
    upload.named[4] = {"PartNumber": 4, "ETag": md5_etag(b"last")}
    upload.named[5] = {"PartNumber": 3, "ETag": md5_etag(b"other")}
    s3.put("f", b"kept")
    for numbers, more, code in [
        ((1, 3), {}, "EntityTooSmall"),
        ((3, 2), {}, "InvalidPartOrder"),
        ((2, 2), {}, "InvalidPartOrder"),
        ((2, 4), {}, "InvalidPart"),
        ((2, 5), {}, "InvalidPart"),
        ((2, 3), {"MpuObjectSize": 1}, "InvalidRequest"),
        ((2, 3), {"IfNoneMatch": "*"}, "PreconditionFailed"),
    ]:
        with refused(code):
            upload.complete(*numbers, **more)
    with refused("BadDigest"):
        s3.upload_part(PartNumber=3, Body=b"lost", ChecksumCRC32="AAAAAA==", **upload.which)
    upload.complete(2, 3, IfMatch=md5_etag(b"kept"))
    assert s3.history("f") == [PARTS[1] + b"last", b"kept"]


@once
@pytest.mark.parametrize(
    ("algorithm", "kind", "digest"),
    [
        ("CRC32", "FULL_OBJECT", lambda data: zlib.crc32(data).to_bytes(4)),
        ("SHA256", "COMPOSITE", lambda data: hashlib.sha256(data).digest()),
    ],
)
def test_whole_and_composite_checksums(s3, algorithm, kind, digest):
    upload, field = (
        Upload(s3, ChecksumAlgorithm=algorithm, ChecksumType=kind),
        f"Checksum{algorithm}",
    )
    for number, content in enumerate(PARTS, 1):
        upload.send(number, content)
    right = b64(digest(WHOLE))
    if kind == "COMPOSITE":
        right = b64(digest(b"".join(map(digest, PARTS)))) + "-3"
    with refused("BadDigest"):
        upload.complete(**{field: b64(digest(b"other"))})
    assert upload.complete(**{field: right})[field] == right
    found = s3.get_object_attributes(Key="f", ObjectAttributes=["Checksum", "ObjectParts"])
    assert found["Checksum"] == {field: right, "ChecksumType": kind}
    listed = [each[field] for each in found["ObjectParts"]["Parts"]]
    assert listed == [b64(digest(each)) for each in PARTS]


@once
def test_a_part_can_be_copied(s3):
    s3.put("source", PARTS[0])
    upload, source = Upload(s3), {"CopySource": f"{BUCKET}/source"}
    for number, asked in enumerate([{}, {"CopySourceRange": "bytes=1-3"}], 1):
        reply = s3.upload_part_copy(PartNumber=number, **source, **asked, **upload.which)
        upload.named[number] = {"PartNumber": number, "ETag": reply["CopyPartResult"]["ETag"]}
    with refused("InvalidRange"):
        s3.upload_part_copy(
            PartNumber=3, CopySourceRange="bytes=0-9999999", **source, **upload.which
        )
    upload.complete()
    assert s3.get("f") == PARTS[0] + PARTS[0][1:4]


def test_uploads_are_listed_to_their_owner_and_aborted(shared_site, s3):
    uploads = [Upload(s3, key) for key in ("b", "d/c", "a", "b")]
    pages = s3.boto.get_paginator("list_multipart_uploads").paginate(
        Bucket=BUCKET, PaginationConfig={"PageSize": 1}
    )
    listed = [each["UploadId"] for page in pages for each in page["Uploads"]]
    assert listed == [uploads[n].which["UploadId"] for n in (2, 0, 3, 1)]
    with shared_site.new_client() as api, S3(shared_site, api) as other:
        other.create_bucket()
        assert "Uploads" not in other.list_multipart_uploads()
        with refused("NoSuchUpload"):
            other.abort_multipart_upload(**uploads[0].which)
    uploads[0].send(1, b"part")
    s3.abort_multipart_upload(**uploads[0].which)
    with refused("NoSuchUpload"):
        uploads[0].complete()
    rest = s3.list_multipart_uploads(KeyMarker="b", UploadIdMarker=uploads[0].which["UploadId"])
    assert [each["Key"] for each in rest["Uploads"]] == ["b", "d/c"]


@once
def test_abandoned_parts_count_against_the_quota_until_they_expire(site):
    with site.start(upload_hours=2 / 3600).new_client(quota=MIB) as api, S3(site, api) as s3:
        s3.create_bucket()
        Upload(s3).send(1, content := noise(MIB - 1))
        with refused("QuotaExceeded"):
            s3.put("g", b"12")
        eventually(lambda: wake_clean_up(api) or not site.objects("blobs"))
        s3.put("g", content)
