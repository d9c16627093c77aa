"""GetObject, HeadObject and GetObjectAttributes."""

from itertools import accumulate

from fastapi import Response

from app.api.s3 import attributes, conditions, xml
from app.api.s3.attributes import CONTENT_HEADERS
from app.api.s3.call import Call
from app.api.s3.checksums import Checksum
from app.api.s3.errors import S3Error, denied, invalid_argument, invalid_request
from app.fs.buckets import Object
from app.fs.multipart import MOST_PARTS
from app.fs.reading import OpenFile
from app.http import conditions as http_conditions
from app.http import ranges
from app.http.download import FileReply
from app.runtime.clock import SECOND

OVERRIDES = tuple(f"response-{name}" for name in CONTENT_HEADERS)
_RUNS_AS_SCRIPT = (
    "script",
    "worker",
    "sharedworker",
    "serviceworker",
    "audioworklet",
    "paintworklet",
)
_ATTRIBUTES = {"ETag", "Checksum", "ObjectParts", "StorageClass", "ObjectSize"}


async def get(call: Call) -> Response:
    """A page is sandboxed, like every reply. A script would not be, and so is refused."""
    if call.headers.get("sec-fetch-dest") in _RUNS_AS_SCRIPT or "service-worker" in call.headers:
        raise denied("An object can't be loaded as a script.")
    found, file = await call.buckets.open(call.key)
    headers = attributes.headers_of(found)
    conditions.require_unchanged(call.headers, found)
    if await _is_fresh(call, found, file):
        kept = ("etag", "last-modified", "cache-control", "expires")
        return Response(status_code=304, headers={k: v for k, v in headers.items() if k in kept})
    for parameter, given in call.query.items():
        if parameter in OVERRIDES:
            name = parameter.removeprefix("response-")
            headers[name] = attributes.header_value(name, given.encode().decode("latin-1"))
    wants_checksum = call.headers.get("x-amz-checksum-mode", "").upper() == "ENABLED"
    if "partNumber" in call.query:
        span, checksum = await _part(call, found, headers)
    else:
        span = _range(call, found, headers["etag"])
        # A client would test a range against it.
        checksum = attributes.checksum(found) if wants_checksum and not span else None
    if checksum and wants_checksum:
        headers |= checksum.headers
    headers |= attributes.encryption_of(found.item)
    return (
        Response(headers=headers)
        if file is None
        else FileReply(file, [span] if span else None, headers)
    )


async def get_attributes(call: Call) -> Response:
    asked = {each.strip() for each in call.headers.get("x-amz-object-attributes", "").split(",")}
    if not asked <= _ATTRIBUTES:
        raise invalid_argument(
            f"x-amz-object-attributes names some of {', '.join(sorted(_ATTRIBUTES))}."
        )
    found = await call.buckets.get(call.key)
    conditions.require_unchanged(call.headers, found)
    checksum = attributes.checksum(found)
    known = {
        "ETag": attributes.etag(found).strip('"'),
        "Checksum": checksum and checksum.fields,
        "ObjectParts": await _parts(call, found) if "ObjectParts" in asked else None,
        "StorageClass": "STANDARD",
        "ObjectSize": attributes.size(found),
    }
    about = xml.fields({name: value for name, value in known.items() if name in asked})
    modified = {"last-modified": http_conditions.last_modified(found.item)}
    return xml.reply("GetObjectAttributesResponse", about, headers=modified)


async def _is_fresh(call: Call, found: Object, file: OpenFile | None) -> bool:
    if (known := call.headers.get("if-none-match")) is not None:
        return conditions.matches(known, found)
    since = http_conditions.seconds(call.headers.get("if-modified-since"))
    second = found.item.changed_at // SECOND
    if since is None or since != second:
        return since is not None and since > second
    return file is None or await file.has_its_second()


def _range(call: Call, found: Object, etag: str) -> tuple[int, int] | None:
    """S3 gives the whole object where several ranges are asked for."""
    asked = call.headers.get("range", ",")
    if "," in asked or call.headers.get("if-range", etag) != etag:
        return None
    parts = ranges.parse(asked, attributes.size(found))
    return parts[0] if parts else None


async def _part(
    call: Call, found: Object, headers: dict[str, str]
) -> tuple[tuple[int, int] | None, Checksum | None]:
    number, whole = call.number("partNumber", 0, MOST_PARTS + 1), attributes.checksum(found)
    if "range" in call.headers:
        raise invalid_request("Ask for a Range or for a partNumber, not for both.")
    parts = (
        await call.buckets.parts_of(found.item) if "-" in found.attributes.get("etag", "") else []
    )
    if not 1 <= number <= (len(parts) or 1):
        raise S3Error("InvalidPart", "The object has no part of that number.")
    if not parts:
        return None, whole
    headers["x-amz-mp-parts-count"] = str(len(parts))
    start, stop = list(accumulate((size for _, size, _ in parts), initial=0))[
        number - 1 : number + 1
    ]
    own = parts[number - 1][2]
    if start == stop and found.item.size:
        raise S3Error("InvalidRange", "That part is empty.", 416)
    return (start, stop) if start < stop else None, whole._replace(
        value=own
    ) if whole and own else None


async def _parts(call: Call, found: Object) -> list[tuple[str, object]] | None:
    if not (parts := await call.buckets.parts_of(found.item)):
        return None
    limit, after = (
        call.number("max-parts", 1000, 1000),
        call.number("part-number-marker", 0, MOST_PARTS),
    )
    later = [part for part in parts if part[0] > after]
    whole = attributes.checksum(found)
    name = f"Checksum{whole.algorithm if whole else ''}"
    about = {
        "PartsCount": len(parts),
        "PartNumberMarker": after,
        "NextPartNumberMarker": later[:limit][-1][0] if later[:limit] else after,
        "MaxParts": limit,
        "IsTruncated": len(later) > limit,
    }
    listed = [
        ("Part", {"PartNumber": n, "Size": size, name: own}) for n, size, own in later[:limit]
    ]
    return [*about.items(), *listed]
