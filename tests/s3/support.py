"""boto3 for tests, and requests that are signed by botocore and then sent just as they are."""

import base64
import hashlib
import hmac
from contextlib import contextmanager
from urllib.parse import quote
from xml.etree import ElementTree

import boto3
import httpx
import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.exceptions import ClientError

BUCKET = "box"
UNSIGNED = "UNSIGNED-PAYLOAD"
MIB = 1 << 20

_SESSION = boto3.Session("unused", "unused")  # It keeps the service's model, which is slow to load.
_CONFIG = Config(
    signature_version="s3v4",
    s3={"addressing_style": "path"},
    retries={"total_max_attempts": 1},
    proxies={},
)
_HTTP = httpx.Client(trust_env=False, verify=False, timeout=60)


class _Signer(S3SigV4Auth):
    def payload(self, request):
        return request.context["hash"]


class S3:
    """One key. It passes unknown names on to boto3, with the bucket filled in."""

    def __init__(self, site, api, key=None, *, url=None, region="us-east-1", verify=None, **terms):
        self.api, self.url, self.region = api, url or site.url, region
        self.key = key or api.post("s3-keys", json=terms).raise_for_status().json()
        self.access, self.secret = self.key["access_key"], self.key["secret_key"]
        self.boto = _SESSION.client(
            "s3",
            region,
            endpoint_url=self.url,
            aws_access_key_id=self.access,
            aws_secret_access_key=self.secret,
            verify=verify,
            config=_CONFIG,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.boto.close()

    def __getattr__(self, operation):
        return lambda **given: getattr(self.boto, operation)(**({"Bucket": BUCKET} | given))

    def put(self, key, content=b"x", **more):
        return self.put_object(Key=key, Body=content, **more)

    def get(self, key, **more):
        return self.get_object(Key=key, **more)["Body"].read()

    def head(self, key, **more):
        return self.head_object(Key=key, **more)

    def delete(self, key, **more):
        return self.delete_object(Key=key, **more)

    def copy(self, source, key, **more):
        return self.copy_object(CopySource={"Bucket": BUCKET, "Key": source}, Key=key, **more)

    def keys(self, operation="list_objects_v2", size=1000, **query):
        """Keys and common prefixes, through all the pages."""
        paging = {"Bucket": BUCKET, "PaginationConfig": {"PageSize": size}}
        found = []
        for page in self.boto.get_paginator(operation).paginate(**(paging | query)):
            objects = [each["Key"] for each in page.get("Contents", page.get("Versions", []))]
            prefixes = [each["Prefix"] for each in page.get("CommonPrefixes", [])]
            assert (objects, prefixes) == (sorted(objects), sorted(prefixes))
            assert len(objects + prefixes) <= size
            found += sorted(objects + prefixes)
        return found

    def presign(self, operation, key, seconds=60, **more):
        return self.boto.generate_presigned_url(
            operation, {"Bucket": BUCKET, "Key": key, **more}, seconds
        )

    def trash(self):
        return self.api.get("trash").raise_for_status().json()["items"]

    def history(self, key):
        """The content of each version, the current one first."""
        path = f"{BUCKET}/{key}"
        listed = self.api.get(f"versions/{quote(path)}").raise_for_status().json()["items"]
        return [self.api.fetch(path, version=each["version"]) for each in listed]

    def sign(self, method, target, payload_hash=UNSIGNED, **headers):
        """Underscores in a header's name stand for hyphens."""
        fields = {name.replace("_", "-"): str(value) for name, value in headers.items()}
        request = AWSRequest(method, f"{self.url}/{target}", fields)
        request.context["hash"] = payload_hash
        _Signer(Credentials(self.access, self.secret), "s3", self.region).add_auth(request)
        return request

    def send(self, method, target, content=b"", payload_hash=UNSIGNED, **headers):
        return send(self.sign(method, target, payload_hash, **headers), content)

    def signed_chunks(self, request, chunks, trailer=None):
        """The pieces of a body, as AWS's "Transferring Payload in Multiple Chunks" has them."""
        moment = request.headers["X-Amz-Date"]
        scope, key = f"{moment[:8]}/{self.region}/s3/aws4_request", f"AWS4{self.secret}".encode()
        for part in scope.split("/"):
            key = hmac.digest(key, part.encode(), "sha256")
        last, pieces = request.headers["Authorization"][-64:], []

        def signature(kind, *contents):
            hashes = (hashlib.sha256(each).hexdigest() for each in contents)
            text = "\n".join([f"AWS4-HMAC-SHA256-{kind}", moment, scope, last, *hashes])
            return hmac.digest(key, text.encode(), "sha256").hex()

        for chunk in [*chunks, b""]:
            last = signature("PAYLOAD", b"", chunk)
            head = f"{len(chunk):x};chunk-signature={last}\r\n".encode()
            pieces.append(head + chunk + b"\r\n" * bool(chunk))
        if trailer:
            last = signature("TRAILER", f"{trailer}\n".encode())
            pieces.append(f"{trailer}\r\nx-amz-trailer-signature:{last}\r\n".encode())
        return [*pieces, b"\r\n"]


def send(request, content=b""):
    return _HTTP.request(
        request.method, request.url, content=content, headers=dict(request.headers)
    )


def unsigned(method, url, content=None, **headers):
    fields = {name.replace("_", "-"): value for name, value in headers.items()}
    return _HTTP.request(method, url, content=content, headers=fields)


def error(reply):
    """Check that the reply is an error of S3's, and give its status and code."""
    root = ElementTree.fromstring(reply.content)
    assert (root.tag, bool(root.findtext("Message"))) == ("Error", True)
    return reply.status_code, root.findtext("Code")


@contextmanager
def refused(code):
    with pytest.raises(ClientError) as caught:
        yield
    assert caught.value.response["Error"]["Code"] == code


def b64(digest):
    return base64.b64encode(digest).decode()


def md5_etag(content):
    return f'"{hashlib.md5(content).hexdigest()}"'


def parts_etag(contents):
    digests = b"".join(hashlib.md5(each).digest() for each in contents)
    return f'"{hashlib.md5(digests).hexdigest()}-{len(contents)}"'


class Upload:
    def __init__(self, s3, key="f", **terms):
        self.s3, self.named = s3, {}
        self.which = {
            "Key": key,
            "UploadId": s3.create_multipart_upload(Key=key, **terms)["UploadId"],
        }
        self.algorithm = {k: v for k, v in terms.items() if k == "ChecksumAlgorithm"}

    def send(self, number, content):
        reply = self.s3.upload_part(PartNumber=number, Body=content, **self.which, **self.algorithm)
        kept = ("ETag", *(f"Checksum{name}" for name in self.algorithm.values()))
        self.named[number] = {"PartNumber": number} | {name: reply[name] for name in kept}

    def complete(self, *numbers, **more):
        parts = {"Parts": [self.named[number] for number in numbers or sorted(self.named)]}
        return self.s3.complete_multipart_upload(MultipartUpload=parts, **self.which, **more)
