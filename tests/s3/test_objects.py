"""Buckets and objects, and how they show as folders and files."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.dav.support import Dav
from tests.s3.support import BUCKET, S3, error, md5_etag, refused
from tests.support import F, noise

once = pytest.mark.once
DESCRIPTION = {
    "CacheControl": "max-age=5",
    "ContentDisposition": 'attachment; filename="a.txt"',
    "ContentEncoding": "gzip",
    "ContentLanguage": "de",
    "ContentType": "application/x-ours",
    "Metadata": {"colour": "deep blue"},
}


def description(reply):
    return {name: reply[name] for name in DESCRIPTION if name in reply}


def tags(s3, key):
    return {each["Key"]: each["Value"] for each in s3.get_object_tagging(Key=key)["TagSet"]}


def test_buckets_are_the_folders_at_the_top(s3):
    s3.api.store("My Photos/f", b"photo")
    s3.api.store("a file")
    assert [each["Name"] for each in s3.boto.list_buckets()["Buckets"]] == ["My Photos", BUCKET]
    assert s3.send("GET", "My%20Photos/f").content == b"photo"
    with refused("InvalidBucketName"):
        s3.create_bucket(Bucket="Not_Allowed")
    with refused("NoSuchBucket"):
        s3.put("f", Bucket="missing")
    s3.put("d/f")
    with refused("BucketNotEmpty"):
        s3.delete_bucket()
    s3.delete("d/f")
    s3.head_bucket()
    s3.delete_bucket()
    with refused("404"):
        s3.head_bucket()


def test_an_object_is_a_file(s3):
    content = noise(2 * F + 1)
    stored = s3.put("a b/я&<.bin", content, Metadata={"mtime": "1500000000.5"})
    assert stored["ETag"] == s3.head("a b/я&<.bin")["ETag"] == md5_etag(content)
    assert s3.api.fetch(f"{BUCKET}/a b/я&<.bin") == content
    [item] = s3.api.get(f"folders/{BUCKET}/a b").json()["items"]
    assert item["modified_at"].startswith("2017-07-14T02:40:00.5")


def test_a_file_that_came_another_way_has_an_etag_that_is_no_md5(s3):
    s3.put("f.txt", b"first", **DESCRIPTION)
    s3.api.store(f"{BUCKET}/f.txt", b"second")
    s3.delete_object_tagging(Key="f.txt")
    found = s3.get_object(Key="f.txt", ChecksumMode="ENABLED")
    assert (found["Body"].read(), found["Metadata"]) == (b"second", {})
    assert (found["ContentType"][:10], "ChecksumCRC32" in found) == ("text/plain", True)
    assert re.fullmatch(r'"[0-9a-f]{32}-1"', found["ETag"])
    assert s3.list_objects_v2()["Contents"][0]["ETag"] == found["ETag"]


@once
def test_headers_metadata_and_overrides(s3):
    s3.put("f", **DESCRIPTION)
    assert description(s3.head("f")) == description(s3.get_object(Key="f")) == DESCRIPTION
    assert s3.get_object(Key="f", ResponseContentLanguage="fr")["ContentLanguage"] == "fr"
    with refused("InvalidArgument"):
        s3.get("f", ResponseContentLanguage="fr\r\nSet-Cookie: a=b")
    with refused("MetadataTooLarge"):
        s3.put("f", Metadata={"long": "x" * 2045})


def test_tags_change_without_a_new_version(s3):
    s3.put("f", Tagging="a=1&b=%D1%8F")
    assert (tags(s3, "f"), s3.get_object(Key="f")["TagCount"]) == ({"a": "1", "b": "я"}, 2)
    s3.put_object_tagging(Key="f", Tagging={"TagSet": [{"Key": "<c>", "Value": "&"}]})
    with refused("InvalidTag"):
        s3.put_object_tagging(Key="f", Tagging={"TagSet": [{"Key": "d", "Value": ""}] * 2})
    assert tags(s3, "f") == {"<c>": "&"}
    s3.delete_object_tagging(Key="f")
    assert (tags(s3, "f"), s3.history("f"), s3.head("f")["ETag"]) == ({}, [b"x"], md5_etag(b"x"))


@once
def test_ranges_and_conditions_on_reads(s3):
    etag, hour = s3.put("f", content := noise(2 * F))["ETag"], timedelta(hours=1)
    assert s3.get("f", Range=f"bytes={F - 1}-{F}", IfMatch=etag) == content[F - 1 : F + 1]
    assert s3.get("f", Range="bytes=-3", IfNoneMatch='"other"') == content[-3:]
    for asked, code in [
        ({"Range": f"bytes={2 * F}-"}, "InvalidRange"),
        ({"IfMatch": '"other"'}, "PreconditionFailed"),
        ({"IfUnmodifiedSince": datetime.now(UTC) - hour}, "PreconditionFailed"),
        ({"IfNoneMatch": etag}, "304"),
        ({"IfModifiedSince": datetime.now(UTC) + hour}, "304"),
    ]:
        with refused(code):
            s3.get("f", **asked)


def test_of_racing_conditional_writes_one_wins(s3):
    def race(**condition):
        def attempt(number):
            body = f"{condition}{number}".encode()
            return s3.send("PUT", f"{BUCKET}/f", body, **condition).status_code

        with ThreadPoolExecutor(6) as pool:
            return sorted(pool.map(attempt, range(6)))

    assert race(if_none_match="*") == [200] + [412] * 5
    assert race(if_match=s3.head("f")["ETag"]) == [200] + [412] * 5
    assert len(s3.history("f")) == 2
    with refused("NoSuchKey"):
        s3.put("missing", IfMatch='"any"')


def test_copies(s3):
    s3.put("a +я", content := noise(F + 1), Tagging="a=1", **DESCRIPTION)
    assert s3.copy("a +я", "d/b")["CopyObjectResult"]["ETag"] == md5_etag(content)
    assert (s3.get("d/b"), tags(s3, "d/b")) == (content, {"a": "1"})
    assert description(s3.head("d/b")) == DESCRIPTION
    with refused("InvalidRequest"):
        s3.copy("d/b", "d/b")
    with refused("PreconditionFailed"):
        s3.copy("d/b", "c", CopySourceIfMatch='"other"')
    s3.copy("d/b", "d/b", MetadataDirective="REPLACE", Metadata={"new": "1"})
    assert (s3.get("d/b"), s3.head("d/b")["Metadata"]) == (content, {"new": "1"})


def test_deleting_many_reports_each_key(shared_site, s3):
    plain = [f"d/{number}" for number in range(30)]
    for key in [*plain, "changed", "locked"]:
        s3.put(key)
    with Dav(shared_site, s3.api) as dav:
        dav.lock(f"{BUCKET}/locked")
    asked = [{"Key": key} for key in [*plain, "missing", "locked", "a//b"]]
    reply = s3.delete_objects(Delete={"Objects": [*asked, {"Key": "changed", "ETag": '"other"'}]})
    assert [each["Key"] for each in reply["Deleted"]] == [*plain, "missing"]
    assert {each["Key"]: each["Code"] for each in reply["Errors"]} == {
        "locked": "OperationAborted",
        "a//b": "InvalidArgument",
        "changed": "PreconditionFailed",
    }
    assert s3.api.names(BUCKET) == s3.keys() == ["changed", "locked"]


def test_an_implied_folder_goes_with_its_last_key_and_a_marker_stays(s3):
    s3.api.put(f"folders/{BUCKET}/by hand").raise_for_status()
    for key in ("a/b/1", "a/2", "marked/", "marked/3", "by hand/4"):
        s3.put(key, b"")
    s3.delete("a/b/1")
    assert s3.api.names(f"{BUCKET}/a") == ["2"]
    for key in ("a/2", "marked/3", "by hand/4"):
        s3.delete(key)
    assert (s3.keys(), s3.get("marked/")) == (["by hand/", "marked/"], b"")
    s3.put("marked/5")
    s3.delete("marked/")
    assert s3.keys() == ["by hand/", "marked/5"]


def test_a_key_comes_back_as_it_was_spelt(s3):
    decomposed, composed = "e\u0301/u\u0308", "\u00e9/\u00fc"
    s3.put(decomposed, b"first")
    assert (s3.keys(), s3.api.fetch(f"{BUCKET}/{composed}")) == ([decomposed], b"first")
    with refused("NoSuchKey"):
        s3.get(composed)
    with refused("InvalidArgument"):
        s3.put(composed, b"second")
    s3.delete(composed)
    assert s3.get(decomposed) == b"first"


@once
def test_a_key_that_a_tree_cannot_hold_lands_nowhere(s3):
    held = [" a ", "A", "a", "a\\b", "d/f", "f"]
    for key in held:
        s3.put(key)
    for key in ("a//b", "/a", "./a", "d/../a", "d/.", "a\nb", "d", "f/g", "f/", "full/"):
        with refused("InvalidArgument"):
            s3.put(key, b"second" * (key != "f/"))
    for key in ("n" * 256, "a/" * 512 + "b"):
        with refused("KeyTooLongError"):
            s3.put(key)
    assert error(s3.send("PUT", f"{BUCKET}/%FF")) == (400, "InvalidURI")
    assert (s3.keys(), s3.api.used()) == (held, len(held))


@once
def test_what_is_not_implemented_is_refused_and_changes_nothing(s3):
    s3.put("f", b"kept", ACL="private")
    s3.create_bucket(Bucket="empty")
    targets = [f"{BUCKET}/f?{name}" for name in ("retention", "legal-hold", "renameObject", "new")]
    targets += [f"empty?{name}" for name in ("policy", "versioning", "lifecycle", "object-lock")]
    for target in targets:
        for method in ("PUT", "DELETE"):
            assert error(s3.send(method, target, b"<a/>")) == (501, "NotImplemented")
    for header in [
        {"x_amz_acl": "public-read"},
        {"x_amz_grant_read": "id=1"},
        {"x_amz_object_lock_mode": "COMPLIANCE"},
        {"x_amz_server_side_encryption": "aws:kms"},
        {"x_amz_server_side_encryption_customer_algorithm": "AES256"},
        {"x_amz_write_offset_bytes": "4"},
        {"content_range": "bytes 0-0/4"},
        {"if_unmodified_since": "Sat, 01 Jan 2000 00:00:00 GMT"},
    ]:
        assert error(s3.send("PUT", f"{BUCKET}/f", b"x", **header)) == (501, "NotImplemented")
    with refused("NotImplemented"):
        s3.create_bucket(Bucket="locked", ObjectLockEnabledForBucket=True)
    with refused("InvalidArgument"):
        s3.delete("f", VersionId="other")
    assert (s3.history("f"), s3.api.names()) == ([b"kept"], [BUCKET, "empty"])


@once
def test_xml_is_bounded(s3):
    s3.put("f")
    entity = '<!DOCTYPE d [<!ENTITY e "f">]><Delete><Object><Key>&e;</Key></Object></Delete>'
    for body, code in [
        (entity, "MalformedXML"),
        ("<Delete><Object><Key>f<a/>g</Key></Object></Delete>", "MalformedXML"),
        ("<Delete>" + "<a>" * 500 + "</a>" * 500 + "</Delete>", "MalformedXML"),
        ("<Delete>" + "<Object><Key>f</Key></Object>" * 1001 + "</Delete>", "MalformedXML"),
        (" " * (5 << 20), "MaxMessageLengthExceeded"),
    ]:
        assert error(s3.send("POST", f"{BUCKET}?delete", body.encode())) == (400, code)
    assert s3.keys() == ["f"]


@once
def test_a_client_that_asks_for_aes_256_gets_it(site):
    with site.start(cipher="chacha20-poly1305").new_client() as api, S3(site, api) as s3:
        s3.create_bucket()
        assert "ServerSideEncryption" not in s3.put("usual")
        assert s3.put("f", ServerSideEncryption="AES256")["ServerSideEncryption"] == "AES256"
        assert api.get(f"items/{BUCKET}/f").json()["cipher"] == "aes-256-gcm"
        upload = s3.create_multipart_upload(Key="g")["UploadId"]
        part = f"{BUCKET}/g?partNumber=1&uploadId={upload}"
        too_late = s3.send("PUT", part, b"x", x_amz_server_side_encryption="AES256")
        assert error(too_late) == (400, "InvalidRequest")
