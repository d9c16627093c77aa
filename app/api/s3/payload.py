"""A request's content, in any of S3's forms. Its iteration ends well only if all checks out."""

import base64
import re
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Mapping

from fastapi import Request

from app.api.s3 import checksums
from app.api.s3.aws_chunked import Decoder
from app.api.s3.checksums import ALGORITHMS, Checksum, encoded, header_of
from app.api.s3.errors import S3Error, invalid_argument, invalid_request, not_implemented
from app.api.s3.signature import UNSIGNED, Signature
from app.content.digests import Beside
from app.http.body import RawBody
from app.http.context import store_of
from app.runtime.errors import BrokenUploadError
from app.store.store import Store
from offload.format import Buffer

_STREAMING = {
    "STREAMING-AWS4-HMAC-SHA256-PAYLOAD": (True, False),
    "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER": (True, True),
    "STREAMING-UNSIGNED-PAYLOAD-TRAILER": (False, True),
}
"""Whether the chunks are signed, and whether a trailer follows them."""
_OUR_NAMES = {"MD5": "md5", "SHA1": "sha", "SHA256": "sha-256"}
_DECODED_ON_A_THREAD = 128 << 10


class Hashed:
    """Chunks, and once they have ended their MD5 and other digests. These are made on threads."""

    def __init__(
        self, store: Store, chunks: AsyncIterable[Buffer], algorithms: Iterable[str]
    ) -> None:
        self.values: dict[str, str] = {}
        """In base64, by S3's names."""
        self._store = store
        self._chunks = chunks
        self._hashes = {name: checksums.new(name) for name in ("MD5", *algorithms)}

    @property
    def etag(self) -> str:
        return base64.b64decode(self.values["MD5"]).hex()

    @property
    def digests(self) -> dict[str, str]:
        """Those that the other entrances know."""
        return {ours: self.values[name] for name, ours in _OUR_NAMES.items() if name in self.values}

    async def __aiter__(self) -> AsyncIterator[Buffer]:
        beside = Beside(self._store, [each.update for each in self._hashes.values()])
        async for chunk in self._chunks:
            await beside.add(chunk)
            yield chunk
        await beside.finish()
        self.values.update({name: encoded(each.digest()) for name, each in self._hashes.items()})
        self._check()

    def _check(self) -> None:
        pass


class Payload(Hashed):
    def __init__(
        self,
        request: Request,
        signature: Signature,
        headers: Mapping[str, str],
        also: Iterable[str] = (),
    ) -> None:
        """`headers` are those about the body. `also` names more checksums to work out."""
        self._body, self._decoder, self._sha256 = RawBody(request), None, None
        self._md5 = _content_md5(headers)
        self.size: int | None = None if "transfer-encoding" in headers else self._body.declared_size
        if signature.payload_hash in _STREAMING:
            is_signed, has_trailer = _STREAMING[signature.payload_hash]
            self._decoder = Decoder(signature if is_signed else None, has_trailer=has_trailer)
            self.size = _decoded_length(headers)
        else:
            self._sha256, has_trailer = _content_sha256(signature.payload_hash, headers), False
        self.algorithm, self._claimed = _claim(headers, has_trailer)
        algorithms = {*also, *filter(None, (self.algorithm, self._sha256 and "SHA256"))}
        super().__init__(store_of(request), self._decoded(), algorithms)

    @property
    def checksum(self) -> Checksum | None:
        return Checksum(self.algorithm, self.values[self.algorithm]) if self.algorithm else None

    async def _decoded(self) -> AsyncIterator[Buffer]:
        count, decoder = 0, self._decoder
        async for piece in self._body:
            if decoder is None:
                yield piece
                continue
            is_large = len(piece) >= _DECODED_ON_A_THREAD
            for data in (
                await self._store.on_thread(decoder.feed, piece)
                if is_large
                else decoder.feed(piece)
            ):
                count += len(data)
                yield data
        if decoder is not None:
            trailer = decoder.end()
            if self.size not in (None, count):
                raise BrokenUploadError("The body's length is not x-amz-decoded-content-length.")
            if self.algorithm and self._claimed is None:
                self._claimed = trailer.pop(header_of(self.algorithm), None) or None
            if trailer or (self.algorithm and self._claimed is None):
                raise S3Error("MalformedTrailerError", "The trailer is not as x-amz-trailer says.")

    def _check(self) -> None:
        if self._sha256 not in (None, self.values.get("SHA256")):
            raise S3Error(
                "XAmzContentSHA256Mismatch", "The body doesn't match x-amz-content-sha256."
            )
        if self._md5 not in (None, self.values["MD5"]):
            raise S3Error("BadDigest", "The body doesn't match its Content-MD5.")
        if self.algorithm and self._claimed not in ("", self.values[self.algorithm]):
            raise S3Error("BadDigest", f"The body doesn't match its {self.algorithm} checksum.")


def _content_md5(headers: Mapping[str, str]) -> str | None:
    given = headers.get("content-md5")
    if given is not None and not re.fullmatch(r"[A-Za-z0-9+/]{22}==", given):
        raise S3Error("InvalidDigest", "Content-MD5 must be 16 bytes in base64.")
    return given


def _content_sha256(given: str, headers: Mapping[str, str]) -> str | None:
    if "x-amz-decoded-content-length" in headers and headers[
        "x-amz-decoded-content-length"
    ] != headers.get("content-length"):
        raise invalid_request("A body in chunks needs a STREAMING- value in x-amz-content-sha256.")
    if given == UNSIGNED:
        return None
    if given.startswith("STREAMING-"):
        raise not_implemented("this kind of signed chunks")
    if not re.fullmatch(r"[0-9a-fA-F]{64}", given):
        raise invalid_argument(f"x-amz-content-sha256 must be a SHA-256 in hex, or {UNSIGNED}.")
    return encoded(bytes.fromhex(given))


def _decoded_length(headers: Mapping[str, str]) -> int | None:
    if (given := headers.get("x-amz-decoded-content-length")) is None:
        return None
    if not re.fullmatch(r"[0-9]{1,18}", given):
        raise invalid_argument("x-amz-decoded-content-length must be a number of bytes.")
    return int(given)


def _claim(headers: Mapping[str, str], has_trailer: bool) -> tuple[str | None, str | None]:
    """The algorithm, and the value. That is None if it is to come, and empty if none is claimed."""
    claims: list[tuple[str, str | None]] = [
        (name, headers[header_of(name)] or "=") for name in ALGORITHMS if header_of(name) in headers
    ]
    if announced := headers.get("x-amz-trailer", "").strip().lower():
        if not has_trailer:
            raise invalid_request("x-amz-trailer needs a -TRAILER value in x-amz-content-sha256.")
        claims.append((checksums.named(announced.removeprefix("x-amz-checksum-")), None))
    if len(claims) > 1:
        raise invalid_request("Send one checksum, in a header or in the trailer.")
    asked = headers.get("x-amz-sdk-checksum-algorithm") or headers.get("x-amz-checksum-algorithm")
    return claims[0] if claims else (checksums.named(asked) if asked else None, "")
