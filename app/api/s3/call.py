"""One request to S3, once its signature has been checked."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from urllib.parse import unquote_to_bytes

from fastapi import Request

from app.accounts import s3_keys
from app.api import auth
from app.api.audit_trail import note
from app.api.auth import Caller
from app.api.mounts import file_systems, watched
from app.api.s3 import signature, xml
from app.api.s3.checksums import ALGORITHMS, header_of
from app.api.s3.errors import S3Error, denied, invalid_argument, malformed
from app.api.s3.payload import Payload
from app.api.s3.signature import Signature
from app.fs import object_keys
from app.fs.buckets import Buckets
from app.fs.filesystem import FileSystem
from app.fs.object_keys import Key
from app.http import body, recent_callers
from app.http.context import store_of
from app.http.middleware import HEAD_ONLY, without_base
from app.http.xml import Element, parse
from app.store.store import Store

_SIGNING = ("algorithm", "credential", "date", "expires", "signedheaders", "signature")
_EMPTY_CRC32 = "AAAAAA=="
_SMALL_XML = 64 << 10
_LARGE_XML = 4 << 20
"""Enough for 10,000 parts with their checksums, or for 1,000 of the longest keys."""
_TAGS_AN_ENTRY = 12


@dataclass
class Call:
    request: Request
    method: str
    caller: Caller
    signature: Signature
    fs: FileSystem
    bucket: str
    key_text: str
    query: dict[str, str]
    headers: dict[str, str]
    """With those that a presigned URL holds in its query. Each byte is one character."""

    @property
    def store(self) -> Store:
        return self.fs.context.store

    @cached_property
    def key(self) -> Key:
        return Key.parse(self.bucket, self.key_text)

    @property
    def buckets(self) -> Buckets:
        return Buckets(self.fs.context, file_systems(self.request).key_indexes)

    @property
    def owner(self) -> dict[str, str]:
        """The key's account stands for the owner of all that the key reaches."""
        return {"ID": self.caller.account.id.hex(), "DisplayName": self.caller.account.name}

    def payload(self, also: Iterable[str] = ()) -> Payload:
        if self.headers.keys().isdisjoint(("content-length", "transfer-encoding")):
            raise S3Error("MissingContentLength", "Send Content-Length, even if it is 0.", 411)
        return Payload(self.request, self.signature, self.headers, also)

    async def read(self, most: int, *, has_own_checksum: bool = True) -> bytes:
        """A small body. Without `has_own_checksum`, the checksum headers are about an object."""
        about_object = () if has_own_checksum else tuple(map(header_of, ALGORITHMS))
        headers = {name: value for name, value in self.headers.items() if name not in about_object}
        payload, data = Payload(self.request, self.signature, headers), bytearray()
        too_long = S3Error("MaxMessageLengthExceeded", f"The body can have {most} bytes at most.")
        if (payload.size or 0) > most:
            raise too_long
        async for chunk in payload:
            if len(data) + len(chunk) > most:
                raise too_long
            self.request.scope[body.SCOPE_KEY].reserve(len(data) + len(chunk))
            data += chunk
        return bytes(data)

    async def read_xml(
        self, root: str, entries: int = 0, *, has_own_checksum: bool = True
    ) -> Element | None:
        """A body that is a list may have so many `entries`, and is allowed the room for them."""
        most = _LARGE_XML if entries else _SMALL_XML
        if not (data := await self.read(most, has_own_checksum=has_own_checksum)):
            return None
        if data.count(b"<") > _TAGS_AN_ENTRY * (entries + 100):
            raise malformed(f"The body has more tags than a {root} can.")
        element = await self.store.on_thread(parse, data) if len(data) > _SMALL_XML else parse(data)
        if xml.name_of(element) != root:
            raise malformed(f"The body must be a {root}.")
        return element

    def number(self, name: str, default: int, most: int) -> int:
        """From the query, or from an x-amz- header. It is cut down to `most`."""
        given = self.query.get(name) or self.headers.get(f"x-amz-{name}")
        if given and not re.fullmatch(r"[0-9]{1,18}", given):
            raise invalid_argument(f"{name} must be a whole number.")
        return min(int(given), most) if given else default


def decoded(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        raise S3Error("InvalidURI", "An address must be UTF-8 text, percent-encoded.") from None


async def authenticate(request: Request) -> Call:
    scope, store = request.scope, store_of(request)
    pairs = _pairs(scope["query_string"]) if scope["query_string"] else []
    signed = signature.read(scope[body.SCOPE_KEY].headers, pairs)
    look_up = partial(_holder, store, signed.access_key)
    caller, secret = await recent_callers.recall(request, "s3", signed.access_key, look_up)
    base, method = store.settings.base_path, "HEAD" if scope[HEAD_ONLY] else request.method
    raw_path = signed.verify(secret, method, scope, pairs, base)
    auth.admit(request, caller)
    # The scope's own path has lost the base twice, if a proxy strips it and a bucket has its name.
    path = without_base(decoded(unquote_to_bytes(raw_path)), base)
    bucket, _, key_text = path.removeprefix("/").partition("/")
    fs = watched(request, await file_systems(request).open(caller.actor))
    note(path=path)
    bucket = object_keys.bucket_name(bucket) if bucket or key_text else ""
    query, headers = _query_and_headers(request, pairs)
    call = Call(request, method, caller, signed, fs, bucket, key_text, query, headers)
    for name in ("x-amz-expected-bucket-owner", "x-amz-source-expected-bucket-owner"):
        if name in call.headers and call.headers[name] != call.owner["ID"]:
            raise denied("The bucket's owner is not the one that was expected.")
    return call


def _pairs(query: bytes) -> signature.Query:
    fields = (each.replace(b"+", b" ").partition(b"=") for each in query.split(b"&"))
    return [(unquote_to_bytes(name), unquote_to_bytes(value)) for name, _, value in fields if name]


async def _holder(store: Store, access_key: str) -> tuple[Caller, str]:
    if (found := await s3_keys.holder(store, access_key)) is None:
        raise S3Error("InvalidAccessKeyId", "The access key is unknown, or has ended.", 403)
    return found


def _query_and_headers(
    request: Request, pairs: signature.Query
) -> tuple[dict[str, str], dict[str, str]]:
    query: dict[str, str] = {}
    headers: dict[str, str] = {}
    for raw_name, raw_value in request.scope["headers"]:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        headers[name] = f"{headers[name]},{value}" if name in headers else value
    for raw_name, raw_value in pairs:
        name = decoded(raw_name)
        if not (header := name.lower()).startswith("x-amz-"):
            if name in query:
                raise invalid_argument(f"Give {name[:40]} only once.")
            query[name] = decoded(raw_value)
        elif header[6:] not in _SIGNING:
            headers[header] = raw_value.decode("latin-1")
            # AWS's JavaScript SDK presigns an upload with the checksum of no content.
            if (header, headers[header]) == (header_of("CRC32"), _EMPTY_CRC32):
                del headers[header]
    return query, headers
