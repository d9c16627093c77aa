"""Reads WebDAV's own headers, and those that its clients have added."""

import base64
import contextlib
import hashlib
import re
import uuid
from decimal import Decimal

from starlette.datastructures import Headers

from app.content.digests import ALGORITHMS
from app.fs.locks import LONGEST_SECONDS
from app.http import conditions
from app.runtime.clock import SECOND
from app.runtime.errors import InvalidRequestError

_LOCK_SCHEME = "opaquelocktoken:"
_TIMES = range(-11_644_473_600 * SECOND, 253_370_764_800 * SECOND)
"""The years 1601 to 9998, as the REST API has them."""
CHECKSUM_TYPES = {"SHA1": "sha", "MD5": "md5", "SHA256": "sha-256"}
"""Nextcloud's name for each digest, and RFC 9530's."""


def depth(headers: Headers, *allowed: str) -> str:
    given = headers.get("depth", "infinity").lower().replace(" ", "")
    if given not in allowed:
        raise InvalidRequestError(f"Depth must be {' or '.join(allowed)} here.")
    return given


def may_overwrite(headers: Headers) -> bool:
    given = headers.get("overwrite", "T").upper()
    if given not in ("T", "F", "TRUE", "FALSE"):
        raise InvalidRequestError("Overwrite must be T or F.")
    return given.startswith("T")


def lock_seconds(headers: Headers) -> int:
    """The first wish counts. The server may grant another time in any case."""
    wish = re.match(r"second-([0-9]{1,10})", headers.get("timeout", ""), re.IGNORECASE)
    return int(wish[1]) if wish else LONGEST_SECONDS


def lock_token(lock_id: bytes) -> str:
    return f"{_LOCK_SCHEME}{uuid.UUID(bytes=lock_id)}"


def lock_id(token: str) -> bytes:
    """Empty for a token that is none of ours."""
    with contextlib.suppress(ValueError):
        if token.startswith(_LOCK_SCHEME):
            return uuid.UUID(token.removeprefix(_LOCK_SCHEME)).bytes
    return b""


def moment(text: str) -> int | None:
    """Read an HTTP date, or seconds since 1970. Nextcloud's iOS app gives those with a fraction."""
    if re.fullmatch(r"-?[0-9]{1,12}(\.[0-9]{1,20})?", text := text.strip()):
        found = int(Decimal(text) * SECOND)
    elif (seconds := conditions.seconds(text)) is not None:
        found = seconds * SECOND
    else:
        return None
    return found if found in _TIMES else None


def modified_at(headers: Headers) -> int | None:
    if (given := headers.get("x-oc-mtime")) is None:
        return None
    if (found := moment(given)) is None:
        raise InvalidRequestError("X-OC-Mtime must be the seconds since 1970.")
    return found


def length(headers: Headers, name: str) -> int | None:
    if (given := headers.get(name)) is None:
        return None
    if not re.fullmatch(r"[0-9]{1,18}", given):
        raise InvalidRequestError(f"{name} must be a number of bytes.")
    return int(given)


def checksums(headers: Headers) -> dict[str, str]:
    """The digests in OC-Checksum, as the file system has them. Refuse any that can't be checked."""
    found: dict[str, str] = {}
    for each in " ".join(headers.getlist("oc-checksum")).split():
        kind, _, value = each.partition(":")
        name = CHECKSUM_TYPES.get(kind.upper())
        digits = 2 * hashlib.new(ALGORITHMS[name], usedforsecurity=False).digest_size if name else 0
        if name is None or not re.fullmatch(f"[0-9a-fA-F]{{{digits}}}", value):
            raise InvalidRequestError("OC-Checksum must be SHA1:HEX, SHA256:HEX or MD5:HEX.")
        digest = base64.b64encode(bytes.fromhex(value)).decode()
        if found.setdefault(name, digest) != digest:
            raise InvalidRequestError(f"OC-Checksum gives two values for {kind.upper()}.")
    return found
