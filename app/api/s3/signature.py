"""Checks AWS's Signature Version 4, in the Authorization header or in a presigned URL."""

import hashlib
import hmac
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from urllib.parse import quote, unquote_to_bytes

from starlette.types import Scope

from app.api.s3.errors import S3Error, denied, invalid_request
from app.http import conditions
from offload.records import mac

UNSIGNED = "UNSIGNED-PAYLOAD"
_ALGORITHM = "AWS4-HMAC-SHA256"
_MOST_SKEW_SECONDS = 15 * 60
_LONGEST_PRESIGNED_SECONDS = 7 * 24 * 3600
_IN_QUERY = re.compile(rb"(?:^|&)(?:X-Amz-(?:Algorithm|Credential|Signature)|AWSAccessKeyId)=")
_CREDENTIAL = re.compile(r"([^/]+)/((\d{8})/([^/]*)/s3/aws4_request)", re.ASCII)
_TIMESTAMP = re.compile(r"[0-9]{8}T[0-9]{6}Z")
_MUST_SIGN = "Host and every x-amz- header must be signed."
_EMPTY_HASH = hashlib.sha256().hexdigest()

Query = Sequence[tuple[bytes, bytes]]


def is_signed(authorization: bytes, query: bytes) -> bool:
    """Older signatures count too, so that their senders get S3's own refusal."""
    return authorization.startswith((b"AWS4-", b"AWS ")) or bool(query and _IN_QUERY.search(query))


@dataclass(slots=True)
class Signature:
    access_key: str
    scope: str
    region: str
    timestamp: str
    signed_headers: bytes
    value: str = field(repr=False)
    payload_hash: str
    is_presigned: bool
    _key: bytes = field(default=b"", repr=False)

    def verify(self, secret: str, method: str, scope: Scope, query: Query, base: str) -> bytes:
        """Gives the path that was signed. A proxy may have taken `base`, the sub-path, off it."""
        self._key = _signing_key(secret, self.scope)
        # Each name counts once, or repeating one would multiply its value in memory.
        signed = dict.fromkeys(self.signed_headers.split(b";"))
        headers: dict[bytes, bytes] = {}
        for name, value in scope["headers"]:
            if name in signed:
                plain = b" ".join(value.split())
                headers[name] = b"%s,%s" % (headers[name], plain) if name in headers else plain
            # With one of these, a presigned upload could be turned into a copy of any object.
            elif name.startswith(b"x-amz-") and name != b"x-amz-content-sha256":
                raise denied(_MUST_SIGN)
        if b"host" not in signed:
            raise denied(_MUST_SIGN)
        rest = [
            _canonical(query) if query else b"",
            *[b"%s:%s" % (name, headers.get(name, b"")) for name in signed],
            b"",
            self.signed_headers,
            self.payload_hash.encode("latin-1"),
        ]
        for path in _spellings(scope["raw_path"], base):
            request_hash = hashlib.sha256(b"\n".join([method.encode(), path, *rest])).hexdigest()
            if self._matches(self.value, _ALGORITHM, request_hash):
                return path
        raise _mismatch("Check the secret key. A proxy must pass on the Host header as it came.")

    def verify_chunk(self, given: str, content_hash: str) -> None:
        """Each signature covers the one before it, so chunks can't be dropped or swapped."""
        if not self._matches(given, f"{_ALGORITHM}-PAYLOAD", self.value, _EMPTY_HASH, content_hash):
            raise _mismatch("A chunk was changed on the way.")
        self.value = given

    def verify_trailer(self, given: str, trailer: bytes) -> None:
        if not self._matches(
            given, f"{_ALGORITHM}-TRAILER", self.value, hashlib.sha256(trailer).hexdigest()
        ):
            raise _mismatch("The trailer was changed on the way.")

    def _matches(self, given: str, algorithm: str, *lines: str) -> bool:
        text = "\n".join([algorithm, self.timestamp, self.scope, *lines]).encode()
        return hmac.compare_digest(mac(self._key, text).hex().encode(), given.encode())


def read(headers: dict[bytes, bytes], query: Query) -> Signature:
    """Raises unless the signature is well formed and in time. It is yet to be verified."""
    algorithm, _, rest = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    payload_hash = headers.get(b"x-amz-content-sha256", b"").decode("latin-1")
    if is_presigned := not algorithm.startswith("AWS"):
        fields = {
            k[6:].decode("latin-1"): v.decode("latin-1") for k, v in query if k[:6] == b"X-Amz-"
        }
        algorithm, timestamp = fields.get("Algorithm", ""), fields.get("Date", "")
        if b"x-amz-content-sha256" not in headers:
            payload_hash = fields.get("Content-Sha256", UNSIGNED)
    else:
        fields = dict([each.strip().partition("=")[::2] for each in rest.split(",")])
        timestamp = _timestamp(headers)
    if algorithm != _ALGORITHM:
        # Clients look for these very words, and then switch.
        raise invalid_request(
            "The authorization mechanism you have provided is not supported. "
            f"Please use {_ALGORITHM}."
        )
    code = "AuthorizationQueryParametersError" if is_presigned else "AuthorizationHeaderMalformed"
    credential = _CREDENTIAL.fullmatch(fields.get("Credential", ""))
    if not (credential and fields.get("SignedHeaders") and fields.get("Signature")):
        raise S3Error(
            code, "It needs a Credential for the service s3, SignedHeaders and a Signature."
        )
    _require_in_time(timestamp, fields.get("Expires", "") if is_presigned else None)
    if credential[3] != timestamp[:8]:
        raise S3Error(code, "The Credential's date is not that of the request.")
    if not payload_hash:
        raise invalid_request("Missing required header for this request: x-amz-content-sha256")
    return Signature(
        credential[1],
        credential[2],
        credential[4],
        timestamp,
        fields["SignedHeaders"].encode("latin-1"),
        fields["Signature"],
        payload_hash,
        is_presigned,
    )


def _canonical(query: Query) -> bytes:
    pairs = [(quote(k, safe=""), quote(v, safe="")) for k, v in query if k != b"X-Amz-Signature"]
    return "&".join(map("=".join, sorted(pairs))).encode()


def _timestamp(headers: dict[bytes, bytes]) -> str:
    if b"x-amz-date" in headers:
        return headers[b"x-amz-date"].decode("latin-1")
    seconds = conditions.seconds(date := headers.get(b"date", b"").decode("latin-1"))
    return date if seconds is None else time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(seconds))


def _require_in_time(timestamp: str, expires: str | None) -> None:
    try:
        if not _TIMESTAMP.fullmatch(timestamp):
            raise ValueError
        age = time.time() - datetime.fromisoformat(timestamp).timestamp()
    except ValueError:
        raise denied("A signed request needs X-Amz-Date, as 20270131T180000Z.") from None
    if expires is None:
        if abs(age) > _MOST_SKEW_SECONDS:
            detail = "The request's time is over 15 minutes from the server's. Check both clocks."
            raise S3Error("RequestTimeTooSkewed", detail, 403)
    elif not re.fullmatch(r"-?[0-9]{1,9}", expires) or int(expires) > _LONGEST_PRESIGNED_SECONDS:
        detail = f"X-Amz-Expires must be at most {_LONGEST_PRESIGNED_SECONDS} seconds, or a week."
        raise S3Error("AuthorizationQueryParametersError", detail)
    elif age > int(expires):
        raise denied("Request has expired")
    elif age < -_MOST_SKEW_SECONDS:
        raise denied("Request is not valid yet")


def _spellings(raw: bytes, base: str) -> Iterator[bytes]:
    """The path as it came, and as S3 encodes it. A browser may have changed one to the other."""
    for path in (raw, base.encode() + raw) if base else (raw,):
        yield path
        if (encoded := quote(unquote_to_bytes(path)).encode()) != path:
            yield encoded


@lru_cache(maxsize=256)
def _signing_key(secret: str, scope: str) -> bytes:
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = mac(key, part.encode())
    return key


def _mismatch(advice: str) -> S3Error:
    return S3Error("SignatureDoesNotMatch", f"The signature doesn't match. {advice}", 403)
