"""Each form of a body, and each checksum. What doesn't check out stores nothing."""

import hashlib
import socket
import zlib

import httpx
import pytest

from tests.deploy.support import caddy
from tests.s3.support import BUCKET, MIB, S3, b64, error, md5_etag, refused, send
from tests.site import RawConnection
from tests.support import F, free_port, noise

pytestmark = pytest.mark.once

# The check values of "123456789", from the catalogue of CRCs and from the hashes themselves.
CHECKS = {
    "CRC32": b64(bytes.fromhex("cbf43926")),
    "CRC32C": b64(bytes.fromhex("e3069283")),
    "CRC64NVME": b64(bytes.fromhex("ae8b14860a799888")),
    "SHA1": b64(hashlib.sha1(b"123456789").digest()),
    "SHA256": b64(hashlib.sha256(b"123456789").digest()),
}
SIGNED = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
CHUNKS = [noise(F), noise(3 * F, 1), b"the last"]
WHOLE = b"".join(CHUNKS)
TRAILER = f"x-amz-checksum-crc32:{b64(zlib.crc32(WHOLE).to_bytes(4))}"


@pytest.fixture
def kept(s3):
    """The test may not change the object that is there, or leave anything."""
    s3.put("f", b"kept")
    yield
    assert (s3.keys(), s3.history("f"), s3.api.used()) == (["f"], [b"kept"], 4)


def chunked(s3, kind, length=None, **headers):
    headers |= {"x_amz_decoded_content_length": length or len(WHOLE)}
    if kind.endswith("TRAILER"):
        headers["x_amz_trailer"] = "x-amz-checksum-crc32"
    return s3.sign("PUT", f"{BUCKET}/f", kind, **({"content_encoding": "aws-chunked"} | headers))


def test_each_checksum_is_checked_kept_and_given_back(s3):
    for name, value in CHECKS.items():
        field = f"Checksum{name}"
        with refused("BadDigest"):
            s3.put(name, b"123456780", **{field: value})
        with refused("NoSuchKey"):
            s3.get(name)
        assert s3.put(name, b"123456789", **{field: value})[field] == value
        assert s3.head(name, ChecksumMode="ENABLED")[field] == value
        assert field not in s3.get_object(Key=name, ChecksumMode="ENABLED", Range="bytes=1-2")
        described = s3.get_object_attributes(Key=name, ObjectAttributes=["Checksum"])
        assert described["Checksum"] == {field: value, "ChecksumType": "FULL_OBJECT"}


@pytest.mark.usefixtures("kept")
def test_a_wrong_digest_stores_nothing(s3):
    content, other = noise(3 * MIB), hashlib.sha256(b"other").hexdigest()
    for given, code in [
        ({"content_md5": b64(hashlib.md5(b"other").digest())}, "BadDigest"),
        ({"content_md5": "abc"}, "InvalidDigest"),
        ({"payload_hash": other}, "XAmzContentSHA256Mismatch"),
        ({"payload_hash": "abc"}, "InvalidArgument"),
        ({"x_amz_checksum_crc32": ""}, "BadDigest"),
        (
            {"x_amz_checksum_crc32": "AAAAAA==", "x_amz_checksum_crc32c": "AAAAAA=="},
            "InvalidRequest",
        ),
    ]:
        assert error(s3.send("PUT", f"{BUCKET}/f", content, **given)) == (400, code)


@pytest.mark.usefixtures("kept")
def test_a_short_body_stores_nothing(s3):
    request, url = s3.sign("PUT", f"{BUCKET}/f", content_length=10), httpx.URL(s3.url)
    lines = [f"PUT /{BUCKET}/f HTTP/1.1", f"Host: {url.netloc.decode()}"]
    lines += [f"{name}: {value}" for name, value in request.headers.items()]
    with RawConnection((url.host, url.port)) as connection:
        connection.sendall("\r\n".join([*lines, "", "short"]).encode())
        connection.shutdown(socket.SHUT_WR)
        assert b" 200 " not in connection.recv(4096)


@pytest.mark.parametrize("trailer", [None, TRAILER])
def test_signed_chunks(s3, trailer):
    kind = SIGNED + "-TRAILER" * bool(trailer)
    request = chunked(s3, kind, content_encoding="aws-chunked, br")
    reply = send(request, b"".join(s3.signed_chunks(request, CHUNKS, trailer)))
    assert reply.headers["etag"] == md5_etag(WHOLE)
    assert (s3.get("f"), s3.head("f")["ContentEncoding"]) == (WHOLE, "br")


@pytest.mark.usefixtures("kept")
def test_changed_chunks_store_nothing(s3):
    request = chunked(s3, f"{SIGNED}-TRAILER")
    first, second, third, end, trailer, blank = s3.signed_chunks(request, CHUNKS, TRAILER)
    mismatch = (403, "SignatureDoesNotMatch")
    for pieces, expected in [
        ([first, second, third.replace(b"last", b"lost"), end, trailer, blank], mismatch),
        ([second, first, third, end, trailer, blank], mismatch),
        ([first, second, end, trailer, blank], mismatch),
        ([first, second, third, end, blank], mismatch),
        ([first, second, third, end, trailer.replace(b"==", b"=A"), blank], mismatch),
        ([first, second, third], (400, "IncompleteBody")),
        ([b"8\r\nunsigned\r\n0\r\n\r\n"], (400, "InvalidRequest")),
        (s3.signed_chunks(request, CHUNKS, "x-amz-checksum-crc32:AAAAAA=="), (400, "BadDigest")),
        (s3.signed_chunks(request, CHUNKS[:2], TRAILER), (400, "IncompleteBody")),
    ]:
        assert error(send(request, b"".join(pieces))) == expected


@pytest.mark.usefixtures("kept")
def test_an_unsigned_trailer_must_come_and_match(s3):
    request = chunked(s3, "STREAMING-UNSIGNED-PAYLOAD-TRAILER", 4)
    for trailer, code in [
        (f"{TRAILER}\r\n", "BadDigest"),
        ("", "MalformedTrailerError"),
        ("x-amz-checksum-crc32:\r\n", "MalformedTrailerError"),
    ]:
        assert error(send(request, f"4\r\ndata\r\n0\r\n{trailer}\r\n".encode())) == (400, code)


def test_boto3_sends_trailers_over_tls(shared_site, s3, tmp_path):
    port, content, forms = free_port(), noise(11 * MIB), set()
    authority = tmp_path / "caddy/caddy/pki/authorities/local/root.crt"
    (file := tmp_path / "file").write_bytes(content)
    with (
        caddy(tmp_path / "caddy", port, server=shared_site.port),
        S3(None, s3.api, s3.key, url=f"https://localhost:{port}", verify=str(authority)) as tls,
    ):
        tls.boto.meta.events.register(
            "before-send", lambda request, **_: forms.add(request.headers["X-Amz-Content-SHA256"])
        )
        for name, value in CHECKS.items():
            assert tls.put(name, b"123456789", ChecksumAlgorithm=name)[f"Checksum{name}"] == value
        assert forms == {b"STREAMING-UNSIGNED-PAYLOAD-TRAILER"}
        tls.put("empty", b"")
        tls.boto.upload_file(str(file), BUCKET, "a b/я+%.bin")
        assert (tls.get("empty"), tls.get("a b/я+%.bin")) == (b"", content)
        assert "ContentEncoding" not in tls.head("empty")
