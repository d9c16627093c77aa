"""A bucket that keeps versions, on a real SeaweedFS."""

import io
import json

import pytest
from minio.objectlockconfig import DAYS, ObjectLockConfig
from minio.versioningconfig import VersioningConfig

from tests import parts
from tests.site import PASSWORD, problem, version_id
from tests.support import F, eventually, long, noise
from tests.upkeep.support import files_of

pytestmark = pytest.mark.once

ROTATE = ("key", "rotate", "--in-place")


class Bucket:
    def __init__(self, name):
        self.name, self.admin = name, parts.s3().admin
        self.settings = parts.s3().settings(name)
        self.prefix = self.settings["store_url"].split("/", 3)[3]

    def versioning(self, status):
        self.admin.set_bucket_versioning(self.name, VersioningConfig(status))

    def versions(self, folder):
        """A key for each version and each delete marker."""
        start = f"{self.prefix}/{folder}/"
        listed = self.admin.list_objects(self.name, start, recursive=True, include_version=True)
        names = (each.object_name.removeprefix(start) for each in listed)
        return sorted(name for name in names if name and not name.endswith("/"))

    def deny(self, *actions):
        places = [f"arn:aws:s3:::{self.name}", f"arn:aws:s3:::{self.name}/*"]
        rule = {"Effect": "Deny", "Principal": "*", "Action": actions, "Resource": places}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
        self.admin.set_bucket_policy(self.name, policy)


@pytest.fixture
def bucket(site):
    bucket = Bucket(parts.s3().new_bucket())
    site.settings |= bucket.settings
    return bucket


def make_store(site):
    site.succeed("user", "add", "ann", "--password-stdin", stdin=PASSWORD)


@pytest.mark.parametrize("then", ["Enabled", long("Suspended")])
def test_what_is_deleted_leaves_no_version(site, bucket, then):
    api = site.start().new_client()
    api.store("from before", noise(2 * F))
    bucket.versioning("Enabled")
    api.store("doomed", noise(2 * F))
    kept = version_id(api.store("kept", noise(3 * F))).hex()
    site.succeed("snapshot")
    bucket.versioning(then)
    for path in ("files/from before", "files/doomed", "trash"):
        api.delete(path).raise_for_status()
    eventually(lambda: len(bucket.versions("manifests") + bucket.versions("blobs")) == 2)

    site.succeed(*ROTATE)
    assert bucket.versions("rings") == ["00000002", "00000002.spare"]
    site.succeed(*ROTATE, "--deep")
    assert bucket.versions("rings") == ["00000004", "00000004.spare"]
    assert bucket.versions("manifests") == [f"{kept[:2]}/{kept}"]
    assert len(bucket.versions("snapshots")) == 1
    assert files_of(api) == {"kept": noise(3 * F)}
    assert site.succeed("scrub").stdout == ""


def test_a_rotation_removes_hidden_rings_and_spares_hidden_files(site, bucket):
    bucket.versioning("Enabled")
    make_store(site)
    for key in ("rings/00000000", f"manifests/00/{'0' * 32}"):
        bucket.admin.put_object(bucket.name, f"{bucket.prefix}/{key}", io.BytesIO(b"x"), 1)
        bucket.admin.remove_object(bucket.name, f"{bucket.prefix}/{key}")
    site.succeed(*ROTATE, "--deep")
    assert bucket.versions("rings") == ["00000003", "00000003.spare"]
    assert len(bucket.versions("manifests")) == 2


def test_a_backup_drops_its_old_ring(site):
    bucket = Bucket(parts.s3().new_bucket())
    bucket.versioning("Enabled")
    place = bucket.settings.pop("store_url")
    make_store(site)
    site.succeed("backup", place, **bucket.settings)
    site.succeed(*ROTATE)
    site.succeed("backup", place, **bucket.settings)
    assert bucket.versions("rings") == ["00000002", "00000002.spare"]


@pytest.mark.parametrize(
    "denied", [["s3:DeleteObjectVersion"], ["s3:DeleteObjectVersion", "s3:GetBucketVersioning"]]
)
def test_without_the_rights_it_fails_and_says_why(site, bucket, denied):
    bucket.versioning("Enabled")
    api = site.start().new_client()
    old = api.store("f", b"old")
    api.store("f", b"new")
    api.store("binned")
    api.delete("files/binned")
    [item] = api.get("trash").json()["items"]
    bucket.deny(*denied)
    eventually(lambda: api.delete("trash/" + "0" * 32).status_code == 503)
    for path in ("trash", f"trash/{item['id']}", f"versions/f?version={version_id(old).hex()}"):
        assert problem(api.delete(path)) == (503, "undeletable")
    assert api.get("trash").json()["items"] == [item]
    key, result = site.key.read_text(), site.run(*ROTATE)
    assert (result.returncode, "s3:DeleteObjectVersion" in result.stderr) == (1, True)
    assert site.succeed("key", "export").stdout == key


def test_a_bucket_without_versions_needs_no_further_rights(site, bucket):
    bucket.deny("s3:DeleteObjectVersion", "s3:GetBucketVersioning")
    make_store(site)
    site.succeed(*ROTATE)
    assert bucket.versions("rings") == ["00000002", "00000002.spare"]


def test_a_locked_ring_makes_every_run_of_the_rotation_fail(site):
    bucket = Bucket(parts.s3().new_bucket(object_lock=True))
    bucket.admin.set_object_lock_config(bucket.name, ObjectLockConfig("COMPLIANCE", 1, DAYS))
    site.settings |= bucket.settings
    make_store(site)
    for _ in range(2):
        result = site.run(*ROTATE)
        assert (result.returncode, "object lock" in result.stderr) == (1, True), result.stderr
    site.succeed("user", "list")
