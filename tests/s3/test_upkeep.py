"""What S3 replaces can be brought back, and what it stores is sealed and outlives upkeep."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from app.db.schema import trash
from tests.dav.support import Dav
from tests.s3.support import BUCKET, S3, Upload, parts_etag
from tests.s3.test_multipart import PARTS
from tests.support import eventually
from tests.upkeep.support import lose_catalogue, wake_clean_up


def test_a_key_cannot_defeat_the_undo_which_then_ends(site):
    strictest = {"max_old_versions": 0, "version_days": 1e-9, "trash_days": 1e-9}
    with site.start(**strictest).new_client() as api, S3(site, api, rights="full") as s3:
        s3.create_bucket()
        for content in (b"precious", b"1", b"2"):
            s3.put("d/f", content)
        s3.delete("d/f")
        s3.delete_bucket()
        api.store("bait")
        api.delete("files/bait").raise_for_status()
        site.stop()
        site.start(**strictest)  # A start cleans up.
        eventually(lambda: api.used() == 10)
        [file] = [each for each in s3.trash() if each["type"] == "file"]
        left = datetime.fromisoformat(file["expires_at"]) - datetime.now(UTC)
        assert timedelta(days=6.99) < left < timedelta(days=7)
        api.post(f"trash/{file['id']}/restore").raise_for_status()
        assert s3.history("d/f") == [b"2", b"1", b"precious"]

        s3.put("data/pruned", b"pack")
        s3.delete("data/pruned")
        api.store("other", b"old")
        api.store("other", b"new")
        site.stop()
        site.start(s3_undo_days=1e-9)
        eventually(lambda: api.used() == 7)
        assert s3.history("d/f") == [b"2"]
        with site.open_store() as store:
            eventually(lambda: not store.catalogue.read_now(lambda db: db.scalar(select(trash))))


def test_a_restored_key_is_as_it_was_wherever_its_bucket_has_gone(shared_site, s3):
    s3.put(key := "e\u0301/d/f")
    s3.delete(key)
    s3.api.move(BUCKET, "renamed").raise_for_status()
    token = s3.api.post("tokens", json={"path": "renamed"}).json()["token"]
    with shared_site.client(token) as limited:
        [file] = limited.get("trash").json()["items"]
        limited.post(f"trash/{file['id']}/restore").raise_for_status()
    assert (s3.api.names(), s3.keys(Bucket="renamed")) == (["renamed"], [key])
    s3.delete(key, Bucket="renamed")
    s3.delete_bucket(Bucket="renamed")


def test_a_key_cannot_destroy_a_folder_s_properties(shared_site, s3):
    s3.api.store(f"{BUCKET}/own/f")
    with Dav(shared_site, s3.api) as dav:
        dav.patch(f"{BUCKET}/own", '<x:note xmlns:x="urn:x">kept</x:note>')
        s3.put("own/", b"")
        s3.delete("own/")
        s3.delete("own/f")
        assert dav.value(f"{BUCKET}/own", 'x:note xmlns:x="urn:x"') == "kept"


def described(s3):
    asked = ["ETag", "Checksum", "ObjectParts", "ObjectSize"]
    return [
        (
            key,
            s3.get(key),
            s3.head(key)["Metadata"],
            s3.get_object_tagging(Key=key)["TagSet"],
            list(map(s3.get_object_attributes(Key=key, ObjectAttributes=asked).get, asked)),
        )
        for key in s3.keys(size=100)
    ]


def fill(s3, mark):
    s3.put(f"unmistakable e\u0301{mark}/f", Metadata={"note": "unmistakable"})
    upload = Upload(s3, f"parts{mark}", ChecksumAlgorithm="CRC32C")
    upload.send(1, PARTS[2])
    assert upload.complete()["ETag"] == parts_etag(PARTS[2:])
    tags = {"TagSet": [{"Key": "note", "Value": "unmistakable"}]}
    s3.put_object_tagging(Key=f"parts{mark}", Tagging=tags)


@pytest.mark.once
def test_secrets_keys_and_metadata_are_sealed_and_survive_a_new_root_key(site):
    with site.start().new_client() as api, S3(site, api) as s3:
        s3.create_bucket()
        fill(s3, 1)
        before = described(s3)
        site.succeed("key", "rotate", "--deep")
        site.succeed("scrub")
        assert described(s3) == before
        site.stop()
    for path in site.folder.rglob("*"):
        content = path.read_bytes() if path.is_file() else b""
        assert (b"unmistakable" in content, s3.secret.encode() in content) == (False, False), path


def test_a_rebuild_brings_back_what_s3_knew(site):
    with site.start().new_client() as api, S3(site, api) as s3:
        s3.create_bucket()
        fill(s3, 1)
        site.succeed("snapshot")
        fill(s3, 2)
        s3.put("parts1", b"replaced")
        before = described(s3)
        lose_catalogue(site)
        site.succeed("rebuild")
        site.start(max_old_versions=0)
        api.store("bait")
        api.store("bait", b"new")
        eventually(lambda: wake_clean_up(api) or len(api.get("versions/bait").json()["items"]) == 1)
        assert (described(s3), s3.history("parts1")) == (before, [b"replaced", PARTS[2]])
