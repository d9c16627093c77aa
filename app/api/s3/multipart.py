"""Beginning, filling, listing and aborting multipart uploads. `completing` ends them."""

import base64
import re
from typing import Any

from fastapi import Response

from app.api.s3 import attributes, checksums, listings, xml
from app.api.s3.call import Call
from app.api.s3.checksums import COMPOSITE, CRC_SIZES, FULL, header_of
from app.api.s3.errors import S3Error, invalid_argument, invalid_request
from app.api.s3.payload import Hashed
from app.api.s3.writing import chunks_of, open_source
from app.content import ciphers
from app.fs import buckets
from app.fs.multipart import MOST_PARTS
from app.fs.upload_records import Part, Plan, State, no_such_upload
from app.fs.writing import Content
from app.runtime.clock import now
from offload import new_key

Notes = dict[str, Any]


async def create(call: Call) -> Response:
    await call.read(0)
    if call.key.is_marker:
        raise invalid_argument('A key that ends in "/" is a folder here, and holds no bytes.')
    algorithm, kind = _checksum_terms(call)
    notes = {"key": call.key_text, "attributes": attributes.given(call.headers), "begun_at": now()}
    plan = Plan(
        path=call.key.path,
        cipher=ciphers.choose(call.store.settings, attributes.cipher(call.headers)).name,
        device=None,
        modified_at=None,
        overwrite=True,
        metadata="",
        file_key=new_key(),
        s3=notes | {"algorithm": algorithm, "kind": kind},
    )
    state = await call.fs.multipart.begin_parts(plan, target=buckets.target_of(call.key))
    about = {"Bucket": call.bucket, "Key": call.key_text, "UploadId": state.id.hex()}
    terms = (
        {"x-amz-checksum-algorithm": algorithm, "x-amz-checksum-type": kind} if algorithm else {}
    )
    return xml.reply("InitiateMultipartUploadResult", xml.fields(about), headers=terms)


async def upload_part(call: Call) -> Response:
    state, notes = await upload_of(call)
    payload = call.payload(filter(None, [notes["algorithm"]]))
    if notes["algorithm"] and payload.algorithm not in (None, notes["algorithm"]):
        raise invalid_request(f"This upload's checksums are {notes['algorithm']}.")
    await _put_part(call, state, payload, payload.size or 0)
    shown = filter(None, [notes["algorithm"] or payload.algorithm])
    own = {header_of(name): payload.values[name] for name in shown}
    return Response(headers={"etag": f'"{payload.etag}"', **own})


async def copy_part(call: Call) -> Response:
    state, notes = await upload_of(call)
    _, source, file = await open_source(call)
    start, stop = _copied_range(call, attributes.size(source))
    async with chunks_of(file, start, stop) as chunks:
        body = Hashed(call.store, chunks, algorithms := list(filter(None, [notes["algorithm"]])))
        await _put_part(call, state, body, stop - start)
    own = {f"Checksum{name}": body.values[name] for name in algorithms}
    about = {"ETag": f'"{body.etag}"', "LastModified": xml.time(now()), **own}
    return xml.reply("CopyPartResult", xml.fields(about))


async def abort(call: Call) -> Response:
    state, _ = await upload_of(call)
    await call.fs.multipart.abort(state.id)
    return Response(status_code=204)


async def list_parts(call: Call) -> Response:
    state, notes = await upload_of(call)
    limit, after = (
        call.number("max-parts", 1000, 1000),
        call.number("part-number-marker", 0, MOST_PARTS),
    )
    later = [part for part in await call.fs.multipart.parts(state.id) if part.number > after]
    about = {
        "Bucket": call.bucket,
        **_described(call, state, notes),
        "PartNumberMarker": after,
        "NextPartNumberMarker": later[:limit][-1].number if later[:limit] else after,
        "MaxParts": limit,
        "IsTruncated": len(later) > limit,
    }
    listed = [("Part", _part_fields(part, notes["algorithm"])) for part in later[:limit]]
    return xml.reply("ListPartsResult", xml.fields(about), xml.fields(listed))


async def list_uploads(call: Call) -> Response:
    """The account's own, by key and then by their beginning."""
    await call.buckets.require(call.bucket)
    prefix, delimiter, marker, id_marker = (
        call.query.get(name, "")
        for name in ("prefix", "delimiter", "key-marker", "upload-id-marker")
    )
    limit, encode = call.number("max-uploads", 1000, 1000), listings.encoder(call)
    uploads = [
        (state, notes)
        for state, path, _ in await call.fs.multipart.unfinished()
        if (notes := state.plan.s3) and path == state.plan.path and path[0] == call.bucket
    ]
    uploads.sort(key=lambda each: (each[1]["key"], each[1]["begun_at"]))
    found: dict[tuple[str, str], tuple[str, dict[str, object]]] = {}
    # If the marker's upload has ended, its key's others come again, which is better than never.
    has_passed = bool(id_marker) and all(state.id.hex() != id_marker for state, _ in uploads)
    for state, notes in uploads:
        key = notes["key"]
        cut = key.find(delimiter, len(prefix)) if delimiter else -1
        if key.startswith(prefix) and cut >= 0:
            if (common := key[: cut + len(delimiter)]) > marker:
                found[common, ""] = "CommonPrefixes", {"Prefix": encode(common)}
        elif key.startswith(prefix) and (key > marker or (key == marker and has_passed)):
            found[key, state.id.hex()] = (
                "Upload",
                _described(call, state, notes) | {"Key": encode(key)},
            )
        has_passed |= state.id.hex() == id_marker
    last_key, last_id = list(found)[:limit][-1] if found and limit else ("", "")
    about = {
        "Bucket": call.bucket,
        "KeyMarker": encode(marker),
        "UploadIdMarker": id_marker,
        "NextKeyMarker": encode(last_key),
        "NextUploadIdMarker": last_id,
        "Prefix": encode(prefix) or None,
        "Delimiter": encode(delimiter) or None,
        "MaxUploads": limit,
        "EncodingType": call.query.get("encoding-type"),
        "IsTruncated": len(found) > limit,
    }
    return xml.reply(
        "ListMultipartUploadsResult", xml.fields(about), xml.fields(list(found.values())[:limit])
    )


async def upload_of(call: Call, *, may_be_finished: bool = False) -> tuple[State, Notes]:
    if not re.fullmatch(r"[0-9a-f]{32}", given := call.query.get("uploadId", "")):
        raise no_such_upload()
    state = await call.fs.multipart.get(bytes.fromhex(given))
    notes = state.plan.s3
    if notes is None or (state.plan.path[0], notes["key"]) != (call.bucket, call.key_text):
        raise no_such_upload()
    if state.finished and not may_be_finished:
        raise no_such_upload()
    if attributes.cipher(call.headers) not in (None, state.plan.cipher):
        raise invalid_request("Ask for AES256 when the upload begins.")
    return state, notes


def etag_of(part: Part) -> str:
    return base64.b64decode(part.digests["MD5"]).hex()


async def _put_part(call: Call, state: State, body: Hashed, size: int) -> None:
    if not 1 <= (number := call.number("partNumber", 0, MOST_PARTS + 1)) <= MOST_PARTS:
        raise invalid_argument(f"partNumber must be from 1 to {MOST_PARTS}.")
    await call.fs.multipart.put_part(
        state.id, number, str(number), Content(body, size, body.values)
    )


def _checksum_terms(call: Call) -> tuple[str, str]:
    asked, kind = (
        call.headers.get(f"x-amz-checksum-{name}", "").upper() for name in ("algorithm", "type")
    )
    algorithm = checksums.named(asked) if asked else ""
    kinds = [COMPOSITE] * (algorithm not in ("", "CRC64NVME")) + [FULL] * (algorithm in CRC_SIZES)
    if kind and kind not in kinds:
        raise invalid_request("x-amz-checksum-type doesn't go with this x-amz-checksum-algorithm.")
    return algorithm, kind or "".join(kinds[:1])


def _copied_range(call: Call, size: int) -> tuple[int, int]:
    if (given := call.headers.get("x-amz-copy-source-range")) is None:
        return 0, size
    found = re.fullmatch(r"bytes=([0-9]{1,18})-([0-9]{1,18})", given)
    if not found or int(found[1]) > int(found[2]):
        raise invalid_argument("Write x-amz-copy-source-range as bytes=FIRST-LAST.")
    if int(found[2]) >= size:
        raise S3Error("InvalidRange", f"The source has {size} bytes.")
    return int(found[1]), int(found[2]) + 1


def _described(call: Call, state: State, notes: Notes) -> dict[str, object]:
    return {
        "Key": notes["key"],
        "UploadId": state.id.hex(),
        "Initiator": call.owner,
        "Owner": call.owner,
        "StorageClass": "STANDARD",
        "Initiated": xml.time(notes["begun_at"]),
        "ChecksumAlgorithm": notes["algorithm"] or None,
        "ChecksumType": notes["kind"] or None,
    }


def _part_fields(part: Part, algorithm: str) -> dict[str, object]:
    return {
        "PartNumber": part.number,
        "LastModified": xml.time(part.written_at),
        "ETag": f'"{etag_of(part)}"',
        "Size": part.size,
        f"Checksum{algorithm}": part.digests.get(algorithm),
    }
