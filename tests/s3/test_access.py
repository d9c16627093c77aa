"""Keys, their rights and mounts, and signatures."""

from datetime import UTC, datetime, timedelta

import pytest
from botocore.crt import auth

from tests.dav.support import new_team, set_role
from tests.s3.support import BUCKET, S3, error, refused, send, unsigned
from tests.site import problem
from tests.support import free_port

pytestmark = pytest.mark.once


@pytest.fixture
def clock(monkeypatch):
    """Puts the signer's clock ahead by some minutes."""

    def shift(minutes):
        moment = datetime.now(UTC) + timedelta(minutes=minutes)
        monkeypatch.setattr(auth, "get_current_datetime", lambda **_: moment)

    return shift


def test_a_key_is_shown_once_and_ends_when_revoked(s3):
    [listed] = s3.api.get("s3-keys").json()["items"]
    assert (listed["access_key"], listed["rights"]) == (s3.access, "write")
    assert s3.secret not in str(listed)
    url = s3.presign("put_object", "f")
    s3.api.delete(f"s3-keys/{s3.key['id']}").raise_for_status()
    with refused("InvalidAccessKeyId"):
        s3.keys()
    assert error(unsigned("PUT", url, b"x")) == (403, "InvalidAccessKeyId")


def test_commands_make_list_and_revoke_keys(shared_site, api):
    printed = shared_site.succeed("s3-key", "create", api.name).stdout
    said = dict(line.split("=", 1) for line in printed.split())
    key = {"access_key": said["AWS_ACCESS_KEY_ID"], "secret_key": said["AWS_SECRET_ACCESS_KEY"]}
    with S3(shared_site, api, key) as s3:
        s3.create_bucket()
        assert s3.access in shared_site.succeed("s3-key", "list", api.name).stdout
        shared_site.succeed("s3-key", "revoke", api.name, s3.access)
        with refused("InvalidAccessKeyId"):
            s3.keys()


def test_a_key_ends_with_the_token_that_made_it(shared_site, api):
    token = api.post("tokens", json={}).json()
    with shared_site.client(token["token"]) as maker, S3(shared_site, maker) as s3:
        s3.create_bucket()
        api.delete(f"tokens/{token['id']}").raise_for_status()
        with refused("InvalidAccessKeyId"):
            s3.keys()


def test_a_key_ends_with_all_of_the_account_s_tokens(shared_site, s3):
    shared_site.succeed("user", "revoke", s3.api.name)
    with refused("InvalidAccessKeyId"):
        s3.keys()


def test_a_secret_opens_no_other_entrance(shared_site, s3):
    with shared_site.client(s3.secret) as other:
        assert problem(other.get("trash"))[0] == 401
        assert other.get(f"{shared_site.url}/dav/").status_code == 401


def test_an_unsigned_request_reaches_no_object(s3):
    s3.put("f", b"private")
    url = f"{s3.url}/{BUCKET}/f"
    assert unsigned("GET", url, authorization=f"Bearer {s3.api.token}").status_code == 404


def test_a_reading_key_changes_nothing(shared_site, s3):
    s3.put("f", b"first")
    with S3(shared_site, s3.api, rights="read") as reader:
        for change in (
            lambda: reader.put("g"),
            lambda: reader.put("g/", b""),
            lambda: reader.copy("f", "g"),
            lambda: reader.delete("f"),
            lambda: reader.delete_objects(Delete={"Objects": [{"Key": "f"}]}),
            lambda: reader.delete_object_tagging(Key="f"),
            lambda: reader.create_multipart_upload(Key="g"),
            lambda: reader.create_bucket(Bucket="other"),
            reader.delete_bucket,
        ):
            with refused("AccessDenied"):
                change()
        assert (reader.keys(), reader.get("f")) == (["f"], b"first")


def test_an_adding_key_neither_reads_nor_replaces(shared_site, s3):
    s3.put("f", b"first")
    with S3(shared_site, s3.api, rights="add") as adder:
        adder.put("new/g")
        for other in (
            adder.keys,
            adder.boto.list_buckets,
            lambda: adder.get("f"),
            lambda: adder.get("missing"),
            lambda: adder.copy("f", "g"),
            lambda: adder.put("f", b"second"),
            lambda: adder.put("new/", b""),
            lambda: adder.delete("f"),
        ):
            with refused("AccessDenied"):
                other()
    assert (s3.keys(), s3.get("f")) == (["f", "new/g"], b"first")


def test_a_key_sees_nothing_above_its_folder(shared_site, s3):
    s3.put("outside")
    s3.api.store("backups/inner/f", b"inside")
    with S3(shared_site, s3.api, path="backups") as limited:
        assert [each["Name"] for each in limited.boto.list_buckets()["Buckets"]] == ["inner"]
        assert limited.get("f", Bucket="inner") == b"inside"
        with refused("NoSuchBucket"):
            limited.copy("outside", "g", Bucket="inner")
        climbing = limited.send("PUT", "inner/g", x_amz_copy_source=f"inner/../../{BUCKET}/outside")
        assert error(climbing) == (400, "InvalidArgument")


def test_a_key_for_a_team_follows_the_member_s_role(shared_site, api):
    with shared_site.new_client(admin=True) as admin:
        team = new_team(admin, {api: "write"})
        with S3(shared_site, api, space=team) as s3:
            s3.create_bucket()
            s3.put("f", b"ours")
            assert api.fetch(f"{BUCKET}/f", space=team) == b"ours"
            set_role(admin, team, api, "read")
            with refused("AccessDenied"):
                s3.put("g")


def test_under_a_sub_path_that_a_proxy_keeps_or_strips(site):
    site.port = free_port()
    with site.start(public_url="http://localhost/files").new_client() as api, S3(site, api) as s3:
        api.store("files/f")
        api.store("photos/f")
        for sent in ("/files/files/photos/x", "/files/photos/x"):
            request = s3.sign("PUT", "files/files/photos/x")
            request.url = site.url + sent
            send(request, sent.encode()).raise_for_status()
            assert api.fetch("files/photos/x") == sent.encode()


def test_any_region_serves(shared_site, s3):
    with S3(shared_site, s3.api, s3.key, region="my-cellar-1") as other:
        assert other.get_bucket_location()["LocationConstraint"] == "my-cellar-1"


def test_a_signature_covers_the_whole_request(s3):
    def altered(**changes):
        request = s3.sign("PUT", f"{BUCKET}/f?x-id=1", x_amz_meta_a="1")
        request.url = request.url.replace(*changes.pop("url", ("", "")))
        request.method = changes.pop("method", "PUT")
        for name, value in changes.items():
            del request.headers[name := name.replace("_", "-")]
            request.headers[name] = value
        return send(request, b"x")

    for change in (
        {"url": ("/f?", "/g?")},
        {"url": ("id=1", "id=2")},
        {"method": "DELETE"},
        {"x_amz_meta_a": "2"},
        {"host": "localhost"},
    ):
        assert error(altered(**change)) == (403, "SignatureDoesNotMatch")
    assert error(altered(x_amz_copy_source=f"{BUCKET}/g")) == (403, "AccessDenied")
    assert (s3.keys(), altered().status_code) == ([], 200)
    s3.secret = s3.secret.swapcase()
    assert error(altered()) == (403, "SignatureDoesNotMatch")


@pytest.mark.parametrize("minutes", [-16, 16])
def test_a_stale_signature_stores_nothing(s3, clock, minutes):
    clock(minutes)
    with refused("RequestTimeTooSkewed"):
        s3.put("f")
    clock(minutes * 14 / 16)
    assert s3.keys() == []


def test_presigned_addresses(s3, clock):
    key = "a b+c/я?#%.txt"
    assert unsigned("PUT", s3.presign("put_object", key), b"content").status_code == 200
    url = s3.presign("get_object", key)
    assert unsigned("GET", url).content == b"content"
    assert error(unsigned("DELETE", url)) == (403, "SignatureDoesNotMatch")
    longer = url.replace("Expires=60", "Expires=61")
    assert error(unsigned("GET", longer)) == (403, "SignatureDoesNotMatch")
    over_a_week = s3.presign("get_object", key, 7 * 86400 + 1)
    assert error(unsigned("GET", over_a_week)) == (400, "AuthorizationQueryParametersError")
    clock(-2)
    assert error(unsigned("GET", s3.presign("get_object", key))) == (403, "AccessDenied")


@pytest.mark.parametrize(
    ("authorization", "code"),
    [
        ("AWS name:signature", "InvalidRequest"),
        ("AWS4-HMAC-SHA256", "AuthorizationHeaderMalformed"),
        ("AWS4-HMAC-SHA256 Credential=a/b, Signature=c", "AuthorizationHeaderMalformed"),
    ],
)
def test_other_signatures_get_s3_s_own_refusal(shared_site, authorization, code):
    assert error(unsigned("GET", shared_site.url, authorization=authorization)) == (400, code)


@pytest.mark.parametrize("kind", ["text/html", "image/svg+xml", "text/javascript"])
def test_an_object_runs_no_script_on_our_origin(s3, kind):
    s3.put("page", b"<script>alert(1)</script>", ContentType=kind)
    s3.put("plain")
    for url in (
        s3.presign("get_object", "page"),
        s3.presign("get_object", "plain", ResponseContentType=kind),
    ):
        headers = unsigned("GET", url).headers
        assert (headers["content-type"], headers["x-content-type-options"]) == (kind, "nosniff")
        assert "sandbox" in map(str.strip, headers["content-security-policy"].split(";"))
        assert error(unsigned("GET", url, sec_fetch_dest="script")) == (403, "AccessDenied")
    assert s3.api.get_file(f"{BUCKET}/page").headers["content-type"] != kind
