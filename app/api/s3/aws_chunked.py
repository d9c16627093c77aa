"""Decodes the content coding `aws-chunked`, and checks its signatures. It does no I/O.

SIZE-IN-HEX[;chunk-signature=HEX] CRLF DATA CRLF     for each chunk
0[;chunk-signature=HEX] CRLF
[NAME:VALUE CRLF] [x-amz-trailer-signature:HEX CRLF] CRLF
"""

import hashlib
import re

from app.api.s3.errors import S3Error, invalid_request
from app.api.s3.signature import Signature
from app.runtime.errors import BrokenUploadError
from offload.format import Buffer

_HEAD = re.compile(rb"([0-9a-fA-F]{1,15})(?:;chunk-signature=([0-9a-f]{64}))?\r\n")
_LONGEST_HEAD = 100
_LONGEST_TRAILER = 1024
_SMALLEST_CHUNK = 8192
"""As in S3, for all but the last. Each chunk costs time, however small it is."""
_MOST_SMALL = 1000
_TRAILER_SIGNATURE = "x-amz-trailer-signature"


class Decoder:
    def __init__(self, signature: Signature | None, *, has_trailer: bool) -> None:
        """The chunks must be signed if and only if there is a `signature` for them to follow."""
        self._signature = signature
        self._has_trailer = has_trailer
        self._line = b""
        self._left = 0
        self._ending = b""
        """What must come next, after a chunk's data."""
        self._given = ""
        self._hash = hashlib.sha256()
        self._allowance = _MOST_SMALL * _SMALLEST_CHUNK
        self._trailer: bytes | None = None

    def feed(self, piece: Buffer) -> list[memoryview]:
        """Give the data in this piece. A chunk's signature is checked only at the chunk's end."""
        view, found = memoryview(piece), []
        while view:
            if self._trailer is not None:
                if len(self._trailer) + len(view) > _LONGEST_TRAILER:
                    raise _bad_trailer()
                self._trailer += view
                break
            if self._left:
                found.append(data := view[: self._left])
                view, self._left = view[len(data) :], self._left - len(data)
                if self._signature is not None:
                    self._hash.update(data)
                if not self._left:
                    self._verify()
            elif self._ending:
                if view[0] != self._ending[0]:
                    raise invalid_request("A chunk is longer than its head says.")
                view, self._ending = view[1:], self._ending[1:]
            else:
                view = self._read_head(view)
        return found

    def end(self) -> dict[str, str]:
        """Give the trailer's fields. Raises unless the body was whole."""
        if self._trailer is None:
            raise BrokenUploadError("The body ended before its last chunk.")
        lines = filter(None, map(str.strip, self._trailer.decode("latin-1").split("\n")))
        pairs = [
            (name.lower(), value.strip())
            for name, _, value in (each.partition(":") for each in lines)
        ]
        if len(fields := dict(pairs)) < len(pairs) or (fields and not self._has_trailer):
            raise _bad_trailer()
        if self._signature is not None and self._has_trailer:
            given = fields.pop(_TRAILER_SIGNATURE, "")
            signed = "".join(f"{name}:{value}\n" for name, value in fields.items())
            self._signature.verify_trailer(given, signed.encode("latin-1"))
        return fields

    def _read_head(self, view: memoryview) -> memoryview:
        line, newline, _ = bytes(view[:_LONGEST_HEAD]).partition(b"\n")
        self._line += line + newline
        if newline or len(self._line) >= _LONGEST_HEAD:
            head, self._line = _HEAD.fullmatch(self._line), b""
            if head is None or bool(head[2]) != (self._signature is not None):
                raise invalid_request("A chunk's head is not as x-amz-content-sha256 has said.")
            self._left, self._given = int(head[1], 16), (head[2] or b"").decode()
            self._ending = b"\r\n"
            self._allowance += self._left - _SMALLEST_CHUNK
            if self._allowance < 0:
                raise S3Error("InvalidChunkSizeError", "Chunks must hold 8192 bytes or more.", 403)
            if not self._left:
                self._verify()
                self._trailer = b""
        return view[len(line + newline) :]

    def _verify(self) -> None:
        if self._signature is not None:
            self._signature.verify_chunk(self._given, self._hash.hexdigest())
            self._hash = hashlib.sha256()


def _bad_trailer() -> S3Error:
    return S3Error("MalformedTrailerError", "The trailer is not what x-amz-trailer has announced.")
