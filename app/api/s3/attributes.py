"""What S3 keeps with an object: its ETag, content headers, metadata, tags and checksum."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from urllib.parse import parse_qsl

from app.api.s3.checksums import Checksum, encoded
from app.api.s3.errors import S3Error, invalid_argument
from app.fs.buckets import Attributes, Object
from app.fs.item import Item
from app.http.conditions import last_modified
from app.http.download import content_type
from app.runtime.clock import SECOND

CONTENT_HEADERS = (
    "cache-control",
    "content-disposition",
    "content-encoding",
    "content-language",
    "content-type",
    "expires",
)
METADATA = "x-amz-meta-"
EMPTY_MD5 = "d41d8cd98f00b204e9800998ecf8427e"

_ENCRYPTION, _AES_256 = "x-amz-server-side-encryption", "aes-256-gcm"
_MOST_METADATA_BYTES = 2048
_MOST_HEADER_BYTES = 8192
_MOST_TAGS = 10
_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SECONDS = re.compile(r"[0-9]{1,10}(\.[0-9]{1,9})?")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def etag(found: Object) -> str:
    """A file that came another way has one like a multipart upload's, which is no MD5."""
    if found.item.is_folder:
        return f'"{EMPTY_MD5}"'
    return f'"{found.attributes.get("etag") or found.item.etag + "-1"}"'


def size(found: Object) -> int:
    return 0 if found.item.is_folder else found.item.size


def checksum(found: Object) -> Checksum | None:
    """The one that it was stored with, or else the CRC-32 that every file has."""
    if stored := found.attributes.get("checksum"):
        return Checksum(*stored)
    known = found.item.checksums
    return known and Checksum("CRC32", encoded(known.crc32.to_bytes(4)))


def headers_of(found: Object) -> dict[str, str]:
    guess = (
        "binary/octet-stream" if "headers" in found.attributes else content_type(found.item.name)
    )
    own = {"etag": etag(found), "last-modified": last_modified(found.item), "content-type": guess}
    if tags := found.attributes.get("tags"):
        own["x-amz-tagging-count"] = str(len(tags))
    stored: dict[str, str] = found.attributes.get("headers", {})
    return own | {"accept-ranges": "bytes"} | stored


def given_headers(headers: Mapping[str, str]) -> dict[str, str]:
    kept = {k: v for k, v in headers.items() if k in CONTENT_HEADERS or k.startswith(METADATA)}
    if "aws-chunked" in kept.get("content-encoding", ""):
        codings = (each.strip() for each in kept.pop("content-encoding").split(","))
        if rest := ", ".join(each for each in codings if each not in ("aws-chunked", "")):
            kept["content-encoding"] = rest
    sizes = {name: len(name.removeprefix(METADATA)) + len(value) for name, value in kept.items()}
    own = sum(count for name, count in sizes.items() if name.startswith(METADATA))
    if own > _MOST_METADATA_BYTES or sum(sizes.values()) > _MOST_HEADER_BYTES:
        raise S3Error(
            "MetadataTooLarge", "Metadata can take 2 KiB, and all of these headers 8 KiB."
        )
    return {name: header_value(name, value) for name, value in kept.items()}


def header_value(name: str, value: str) -> str:
    """What comes in a query may hold anything, and is to go out as a header."""
    if not _NAME.fullmatch(name) or _CONTROL.search(value):
        raise invalid_argument(f"A header can't hold what was given for {name[:40]!r}.")
    return value.strip(" \t")


def given_tags(headers: Mapping[str, str]) -> dict[str, str]:
    if "x-amz-tagging" not in headers:
        return {}
    try:
        text = headers["x-amz-tagging"].encode("latin-1").decode()
        return checked_tags(parse_qsl(text, keep_blank_values=True, errors="strict"))
    except UnicodeDecodeError:
        raise invalid_argument("x-amz-tagging must be UTF-8 text, written as a query.") from None


def checked_tags(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    tags = dict(given := sorted(pairs))
    if len(tags) < len(given) or len(tags) > _MOST_TAGS:
        raise S3Error(
            "InvalidTag", f"An object has at most {_MOST_TAGS} tags, each with its own key."
        )
    if any(not 0 < len(k) <= 128 or len(v) > 256 or _CONTROL.search(k + v) for k, v in given):
        raise S3Error("InvalidTag", "A tag's key has 1 to 128 characters, and its value up to 256.")
    return tags


def given(headers: Mapping[str, str]) -> Attributes:
    return {"headers": given_headers(headers), "tags": given_tags(headers)}


def modified_at(attributes: Attributes) -> int | None:
    """rclone and s3fs keep a file's time in this metadata, so the browser can show that."""
    mtime = attributes["headers"].get(f"{METADATA}mtime", "")
    return int(Decimal(mtime) * SECOND) if _SECONDS.fullmatch(mtime) else None


def cipher(headers: Mapping[str, str]) -> str | None:
    """A client that asks for AES-256 gets that, whatever the server's own cipher is."""
    return _AES_256 if _ENCRYPTION in headers else None


def encryption_of(item: Item) -> dict[str, str]:
    return {_ENCRYPTION: "AES256"} if item.version and item.version.cipher == _AES_256 else {}
