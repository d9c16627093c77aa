"""The AWS CLI, restic, rclone and s3cmd, each with its own defaults."""

import json
import os

import pytest

from tests.dav.support import local_tree, run
from tests.s3.support import BUCKET, MIB
from tests.support import noise, program

pytestmark = pytest.mark.once

FILES = {"empty": b"", "a b/я#&+%.txt": b"text", "a b/deep/big": noise(11 * MIB), "c": noise(999)}


@pytest.fixture
def local(tmp_path):
    for path, content in FILES.items():
        (file := tmp_path / "local" / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        os.utime(file, (1_500_000_000, 1_500_000_000))
    return tmp_path / "local"


@pytest.fixture
def client(s3, tmp_path):
    keys = {"AWS_ACCESS_KEY_ID": s3.access, "AWS_SECRET_ACCESS_KEY": s3.secret}
    keys |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1"}

    def named(name, *options, **settings):
        command = [program(name), *options]
        return lambda *words, check=True: run(
            *command, *words, home=tmp_path, check=check, **keys, **settings
        )

    return named


def test_the_aws_cli(s3, client, local, tmp_path):
    aws = client("aws", "--endpoint-url", s3.url)
    aws("s3", "sync", local, f"s3://{BUCKET}/up")
    assert "ChecksumCRC64NVME" in s3.head("up/a b/deep/big", ChecksumMode="ENABLED")
    assert aws("s3", "sync", local, f"s3://{BUCKET}/up").stdout == ""
    aws("s3", "mv", "--recursive", f"s3://{BUCKET}/up", f"s3://{BUCKET}/moved")
    aws("s3", "sync", f"s3://{BUCKET}/moved", tmp_path / "back")
    assert (local_tree(tmp_path / "back"), s3.api.names(BUCKET)) == (FILES, ["moved"])


def test_restic(s3, client, local, tmp_path):
    restic = client("restic", "--repo", f"s3:{s3.url}/restic", "--no-cache", RESTIC_PASSWORD="x")
    restic("init")
    restic("backup", "local")
    (local / "a b/deep/big").write_bytes(noise(MIB))
    restic("backup", "local")
    restic("forget", "--keep-last", "1", "--prune")
    assert "no errors were found" in restic("check", "--read-data").stdout
    restic("restore", "latest", "--target", tmp_path / "back")
    assert local_tree(tmp_path / "back/local") == local_tree(local)
    kept = s3.list_objects_v2(Bucket="restic")["Contents"]
    assert sum(each["Size"] for each in kept) < 2 * MIB < 11 * MIB < s3.api.used()


def test_rclone(s3, client, local, tmp_path):
    options = {"type": "s3", "provider": "Other", "endpoint": s3.url, "upload_cutoff": "5Mi"}
    options |= {"access_key_id": s3.access, "secret_access_key": s3.secret}
    settings = {f"RCLONE_CONFIG_FAR_{name.upper()}": value for name, value in options.items()}
    rclone, far = client("rclone", "--retries=1", **settings), f"far:{BUCKET}"
    rclone("sync", local, far)
    (local / "c").unlink()
    os.utime(local / "empty", (1_600_000_000, 1_600_000_000))
    rclone("sync", local, far)
    report = rclone("check", local, far).stderr
    assert ("3 matching files" in report, "could not be checked" in report) == (True, False)
    [listed] = json.loads(rclone("lsjson", f"{far}/empty").stdout)
    assert listed["ModTime"].startswith("2020-09-13T")
    s3.api.store(f"{BUCKET}/by rest", b"came another way")
    rclone("copy", far, tmp_path / "back")
    assert local_tree(tmp_path / "back") == local_tree(local) | {"by rest": b"came another way"}


def test_s3cmd(s3, client, local, tmp_path):
    host = s3.url.removeprefix("http://")
    options = [f"--host={host}", f"--host-bucket={host}", "--no-ssl", "--multipart-chunk-size-mb=5"]
    s3cmd = client("s3cmd", *options, f"--access_key={s3.access}", f"--secret_key={s3.secret}")
    s3cmd("mb", "s3://other")
    s3cmd("sync", f"{local}/", "s3://other/")
    s3cmd("cp", "s3://other/c", "s3://other/copy")
    s3.api.store("other/by rest", b"came another way")
    (back := tmp_path / "back").mkdir()
    assert "WARNING" not in s3cmd("sync", "s3://other/", f"{back}/").stderr
    assert local_tree(back) == FILES | {"copy": FILES["c"], "by rest": b"came another way"}
    assert "MD5 sum" in s3cmd("info", "s3://other/c").stdout
    s3cmd("rb", "--recursive", "s3://other")
    assert s3.api.names() == [BUCKET]
