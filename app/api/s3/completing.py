"""CompleteMultipartUpload. Its checks need only the parts' records, so no byte is read."""

import contextlib
import hashlib
import json
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import quote

from fastapi import Response

from app.api.s3 import attributes, checksums, conditions, xml
from app.api.s3.call import Call
from app.api.s3.checksums import ALGORITHMS, CRC_SIZES, FULL, Checksum, header_of
from app.api.s3.errors import S3Error, invalid_request, malformed
from app.api.s3.multipart import Notes, etag_of, upload_of
from app.fs import buckets
from app.fs.multipart import MOST_PARTS, Joining
from app.fs.upload_records import NoSuchUploadError, Part, State, no_such_upload
from app.http.context import root_url

_SMALLEST_PART = 5 << 20


class _Named(NamedTuple):
    """A part, as the request has it."""

    number: int
    etag: str
    checksums: dict[str, str]


async def complete(call: Call) -> Response:
    """A client that missed the reply may ask again, and gets the same answer."""
    state, notes = await upload_of(call, may_be_finished=True)
    named = await _read(call)
    mark = hashlib.sha256(json.dumps([each[:2] for each in named]).encode()).hexdigest()

    def choose(_: State, parts: list[Part]) -> Joining:
        chosen = _chosen(named, parts)
        about = {
            **notes["attributes"],
            "etag": _etag(chosen),
            "checksum": _checksum(call, notes, chosen),
        }
        algorithm = about["checksum"].algorithm if about["checksum"] else ""
        listed = [(part.number, part.size, part.digests.get(algorithm)) for part in chosen]
        fields = {"attributes": about, "key": call.key.spelling, "parts": listed}
        result = {
            "key": notes["key"],
            "mark": mark,
            "etag": about["etag"],
            "checksum": about["checksum"],
        }
        return Joining(chosen, {}, attributes.modified_at(about), fields, result)

    if not state.finished:
        target = buckets.target_of(call.key, await conditions.for_write(call))
        with contextlib.suppress(NoSuchUploadError):  # The first try may have ended it just now.
            then = buckets.after_storing(call.key)
            await call.fs.multipart.join(state.id, call.fs.context, target, choose, then)
    return _reply(call, (await upload_of(call, may_be_finished=True))[1], mark)


def _reply(call: Call, result: dict[str, Any], mark: str) -> Response:
    if result.get("mark") != mark:
        raise no_such_upload()
    about = {
        "Location": f"{root_url(call.request)}/{quote(call.bucket)}/{quote(call.key_text)}",
        "Bucket": call.bucket,
        "Key": call.key_text,
        "ETag": f'"{result["etag"]}"',
    }
    checksum = Checksum(*result["checksum"]).fields if result["checksum"] else {}
    return xml.reply("CompleteMultipartUploadResult", xml.fields(about | checksum))


async def _read(call: Call) -> list[_Named]:
    root = await call.read_xml("CompleteMultipartUpload", MOST_PARTS, has_own_checksum=False)
    elements = [] if root is None else xml.children(root, "Part")
    if not 0 < len(elements) <= MOST_PARTS:
        raise malformed(f"A CompleteMultipartUpload names 1 to {MOST_PARTS} parts.")
    named = []
    for fields in map(xml.texts, elements):
        if not re.fullmatch(r"[0-9]{1,9}", number := fields.pop("PartNumber", "").strip()):
            raise malformed("Each Part needs a PartNumber and an ETag.")
        etag = fields.pop("ETag", "").strip().strip('"').lower()
        own = {name.removeprefix("Checksum"): value for name, value in fields.items() if value}
        named.append(_Named(int(number), etag, own))
    if any(earlier.number >= later.number for earlier, later in pairwise(named)):
        raise S3Error("InvalidPartOrder", "Name the parts in ascending order, each once.")
    return named


def _chosen(named: Sequence[_Named], parts: Sequence[Part]) -> list[Part]:
    by_number, chosen = {part.number: part for part in parts}, []
    for number, etag, claimed in named:
        part = by_number.get(number)
        if part is None or etag != etag_of(part) or not claimed.items() <= part.digests.items():
            raise S3Error(
                "InvalidPart", f"Part {number} has not come, or has another ETag or checksum."
            )
        chosen.append(part)
    if any(part.size < _SMALLEST_PART for part in chosen[:-1]):
        raise S3Error("EntityTooSmall", "Each part but the last must have 5 MiB or more.")
    return chosen


def _etag(parts: Sequence[Part]) -> str:
    return (
        f"{checksums.of_digests('MD5', [part.digests['MD5'] for part in parts]).hex()}-{len(parts)}"
    )


def _checksum(call: Call, notes: Notes, parts: Sequence[Part]) -> Checksum | None:
    """The object's. Raises unless the request's claims about the whole are true."""
    headers, size = call.headers, sum(part.size for part in parts)
    if headers.get("x-amz-mp-object-size", str(size)) != str(size):
        raise invalid_request(f"The parts hold {size} bytes, and not x-amz-mp-object-size.")
    claims = {name: headers[header_of(name)] for name in ALGORITHMS if header_of(name) in headers}
    # An upload that named no algorithm can still be checked by a CRC that all its parts have.
    algorithm = notes["algorithm"] or next((name for name in claims if name in CRC_SIZES), "")
    kind, values = notes["kind"] or FULL, [part.digests.get(algorithm, "") for part in parts]
    if claims.keys() - {algorithm} or (algorithm and not all(values)):
        raise invalid_request("The parts were not uploaded with that kind of checksum.")
    if not algorithm:
        return None
    if headers.get("x-amz-checksum-type", kind).upper() != kind:
        raise S3Error("BadDigest", f"The upload's checksum type is {kind}.")
    whole = checksums.of_parts(
        algorithm, kind, [(v, p.size) for v, p in zip(values, parts, strict=True)]
    )
    if claims.get(algorithm, whole.value) not in (whole.value, whole.value.partition("-")[0]):
        raise S3Error("BadDigest", f"The parts don't match the object's {algorithm} checksum.")
    return whole
