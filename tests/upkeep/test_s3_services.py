"""What S3 services other than SeaweedFS answer, and what networks do to them."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from minio.versioningconfig import VersioningConfig

from app.runtime.errors import StartError, UnavailableError
from app.runtime.settings import Settings
from app.store import backends
from tests import parts
from tests.site import PASSWORD, problem
from tests.support import F, eventually, long, noise
from tests.upkeep.s3_front import Mock, S3Front, s3_error

pytestmark = pytest.mark.once

MIB = 1 << 20


@pytest.fixture
def front():
    with S3Front() as front:
        yield front


def bucket_at(front, **more):
    return backends.objects(Settings(**front.settings | more))


def use(bucket):
    """Each of the two S3 libraries makes some of these requests."""
    for key in ("a/1", "a/2", "a/3"):
        bucket.put(key, key.encode())
    bucket.delete_many(["a/1", "a/2"])
    assert (list(bucket.keys("a")), bucket.get("a/3")) == (["a/3"], b"a/3")


def as_backblaze(front, request):
    if request.method == "PUT" and "if-none-match" in request.headers:
        return s3_error(501, "NotImplemented", "A header implies what is not implemented")
    for name in map(str.lower, request.headers):
        if name.startswith(("x-amz-checksum-", "x-amz-sdk-checksum-")):
            return s3_error(400, "InvalidArgument", f"Unsupported header '{name}' received")
    if request.method == "DELETE" and request.path.endswith("versionId=null"):
        return s3_error(400, "InvalidArgument", "Invalid version id specified")
    return front.forward(request)


def test_a_service_without_conditions_or_checksums_holds_a_store(site):
    """As at Backblaze, the bucket keeps versions."""
    name = parts.s3().new_bucket()
    parts.s3().admin.set_bucket_versioning(name, VersioningConfig("Enabled"))
    with S3Front(bucket=name) as front:
        front.answer = lambda request: as_backblaze(front, request)
        site.settings |= front.settings
        api = site.start().new_client()
        api.store("kept", noise(2 * F))
        api.store("doomed", noise(3 * F))
        for path in ("files/doomed", "trash"):
            api.delete(path).raise_for_status()
        eventually(lambda: len(site.objects("manifests", "blobs")) == 2)
        site.succeed("key", "rotate", "--in-place")
        assert api.fetch("kept") == noise(2 * F)
        assert sum("if-none-match" in each.headers for each in front.requests) == 2
        site.stop()


@pytest.mark.parametrize("status", [400, long(405), long(501)])
def test_keys_are_deleted_one_by_one_where_a_batch_is_refused(front, status):
    def answer(request):
        is_batch = request.method == "POST"
        return s3_error(status, "InvalidArgument") if is_batch else as_backblaze(front, request)

    front.answer = answer
    use(bucket_at(front))


def test_an_outage_of_three_seconds_is_ridden_out(front):
    bucket = bucket_at(front)
    bucket.put("a/1", b"1")
    back_at = time.monotonic() + 3

    def answer(request):
        if time.monotonic() > back_at:
            return front.forward(request)
        return s3_error(503, "SlowDown") if len(front.requests) % 2 else None

    front.answer = answer
    with ThreadPoolExecutor() as pool:
        calls = [
            pool.submit(bucket.get, "a/1"),
            pool.submit(bucket.put, "a/2", b"2"),
            pool.submit(bucket.put_if_absent, "b/1", b"3"),
            pool.submit(bucket.delete, "c/1"),
        ]
        assert [call.result() for call in calls] == [b"1", None, None, None]
    assert (bucket.get("a/2"), bucket.get("b/1")) == (b"2", b"3")


@pytest.mark.parametrize(
    ("status", "code"),
    [
        (409, "ConditionalRequestConflict"),
        long(409, "OperationAborted"),
        long(400, "RequestTimeout"),
    ],
)
def test_a_passing_refusal_is_tried_again_and_a_lasting_one_is_an_outage(front, status, code):
    bucket, refused = bucket_at(front, backend_timeout=4), set()

    def once_each(request):
        if request.method == "GET" or (request.method, request.path) in refused:
            return front.forward(request)
        refused.add((request.method, request.path))
        return s3_error(status, code)

    front.answer = once_each
    use(bucket)
    bucket.put_if_absent("b/1", b"first")
    with pytest.raises(FileExistsError):
        bucket.put_if_absent("b/1", b"second")
    assert bucket.get("b/1") == b"first"
    front.answer = lambda _: s3_error(status, code)
    with pytest.raises(UnavailableError, match=code):
        bucket_at(front, backend_timeout=1).put("b/2", b"")


@pytest.mark.parametrize("size", [8 * MIB, long(20 * MIB)])
def test_a_body_may_take_longer_than_the_timeout(front, tmp_path, size):
    front.seconds_per_mib = 0.15
    draft = bucket_at(front, backend_timeout=1, data=tmp_path).draft("large")
    draft.write(noise(size))
    draft.commit()
    assert bucket_at(front).get("large") == noise(size)


def test_the_buckets_name_can_go_into_the_host():
    """The bucket 127.1.1 at the host 0 gives a loopback address, so no name is looked up."""
    with S3Front(host="127.1.1.0") as front:
        front.answer = lambda request: front.forward(request, before="/tests")
        prefix = front.settings["store_url"].rpartition("/")[2]
        place = {"store_url": f"s3://127.1.1/{prefix}", "s3_endpoint": f"http://0:{front.port}"}
        use(bucket_at(front, **place, s3_addressing=" Host"))
        assert {each.headers["host"] for each in front.requests} == {f"127.1.1.0:{front.port}"}
        assert any("versioning" in each.path for each in front.requests)


def role_source(issued):
    """Answers as EC2's metadata service, a container's agent and STS do."""

    def answer(request):
        url = urlsplit(request.path)
        if url.path == "/latest/api/token":
            return 200, {}, b"imds-token"
        if url.path.startswith("/latest/"):
            if request.headers["x-aws-ec2-metadata-token"] != "imds-token":
                return 401, {}, b""
            if url.path.endswith("/"):
                return 200, {}, b"the-role"
        elif "pod-token" not in (
            request.headers["authorization"],
            *parse_qs(url.query).get("WebIdentityToken", ()),
        ):
            return 403, {}, b""
        issued.append(number := len(issued))
        end = datetime.now(UTC) + timedelta(seconds=3600 if number else 30)
        fields = {"AccessKeyId": f"role{number}", "SecretAccessKey": "hunter2"}
        fields["Expiration"] = f"{end:%FT%TZ}"
        if request.method == "GET":
            return 200, {}, json.dumps(fields | {"Token": f"session{number}"}).encode()
        fields["SessionToken"] = f"session{number}"
        body = "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())
        for tag in ("Credentials", "AssumeRoleWithWebIdentityResult", "Response"):
            body = f"<{tag}>{body}</{tag}>"
        return 200, {}, body.encode()

    return answer


@pytest.mark.parametrize("platform", ["instance", "container", "pod"])
def test_a_role_signs_requests_and_is_renewed(front, monkeypatch, tmp_path, platform):
    issued = []
    (token := tmp_path / "token").write_text("pod-token")
    with Mock(role_source(issued)) as source:
        ambient = {
            "instance": {},
            "container": {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{source.url}/credentials",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(token),
            },
            "pod": {"AWS_WEB_IDENTITY_TOKEN_FILE": str(token), "AWS_ROLE_ARN": "arn:role"},
        }[platform] | {"AWS_ACCESS_KEY_ID": "other", "AWS_SECRET_ACCESS_KEY": "other"}
        for name, value in ambient.items():
            monkeypatch.setenv(name, value)
        role = {"s3_use_role": True, "s3_role_endpoint": source.url}
        use(bucket_at(front, **role))
        assert issued == []  # The key in the settings wins.

        front.requests.clear()
        use(bucket_at(front, **role, s3_access_key=None, s3_secret_key=None))
    signers = {
        (each.headers["authorization"].split("=")[1][:5], each.headers["x-amz-security-token"])
        for each in front.requests
    }
    assert (issued, signers - {("role0", "session0")}) == ([0, 1], {("role1", "session1")})


def test_a_role_is_used_only_if_asked_for_and_its_absence_is_explained(front):
    with Mock(lambda _: (404, {}, b"")) as source:
        keyless = {"s3_access_key": None, "s3_secret_key": None, "s3_role_endpoint": source.url}
        with pytest.raises(StartError, match="STRONGROOM_S3_USE_ROLE"):
            bucket_at(front, **keyless)
        assert source.requests == []
        with pytest.raises(UnavailableError, match="role gave no credentials"):
            bucket_at(front, **keyless, s3_use_role=True).get("a")


@pytest.mark.parametrize(
    ("status", "code", "advice"),
    [
        (403, "SignatureDoesNotMatch", "STRONGROOM_S3_SECRET_KEY"),
        (403, "InvalidAccessKeyId", "STRONGROOM_S3_ACCESS_KEY"),
        (403, "RequestTimeTooSkewed", "clock"),
        (403, "SecondLevelDomainForbidden", "STRONGROOM_S3_ADDRESSING=host"),
        (400, "AuthorizationHeaderMalformed", "STRONGROOM_S3_REGION"),
        (301, "PermanentRedirect", "STRONGROOM_S3_REGION"),
        (404, "NoSuchBucket", "Make the bucket"),
    ],
)
def test_a_refusal_names_its_remedy_and_quotes_no_token(front, status, code, advice):
    front.answer = lambda _: s3_error(status, code, "No.", "<Token-0>hunter2</Token-0>")
    with pytest.raises(UnavailableError, match=advice) as refusal:
        bucket_at(front).get("a")
    assert "hunter2" not in str(refusal.value)


def test_readiness_costs_one_request_and_fails_while_writes_are_refused(site, front):
    site.settings |= front.settings
    api = site.start().new_client()
    api.store("f", b"kept")
    with site.open_store() as store:
        store.keys.close()
        store.check_ready()
        site.stop()
        front.requests.clear()
        store.check_ready()
        assert len(front.requests) == 1
        front.answer = lambda _: s3_error(503, "SlowDown")
        with pytest.raises(UnavailableError):
            store.check_ready()
        assert len(front.requests) == 2

    def read_only(request):
        return s3_error(403, "AccessDenied") if request.method == "PUT" else front.forward(request)

    front.answer = front.forward
    site.start()
    front.answer = read_only
    assert problem(api.put_file("f", b"lost")) == (503, "unavailable")
    assert (api.get("../../readyz").status_code, api.fetch("f")) == (503, b"kept")
    front.answer = front.forward
    assert api.get("../../readyz").status_code == 200
    assert list(site.object_store.keys("tmp")) == []
    site.stop()


def test_a_key_may_be_saved_with_spaces_and_blank_lines(site):
    settings = parts.s3().settings()
    (file := site.folder / "secret").write_text(f"\ufeff {settings.pop('s3_secret_key')} \r\n\r\n")
    settings |= {"s3_secret_key_file": file, "s3_access_key": "tests \n"}
    site.succeed("user", "add", "ann", "--password-stdin", stdin=PASSWORD, **settings)
