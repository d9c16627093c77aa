"""ListObjects, ListObjectsV2 and ListObjectVersions."""

import base64
from collections.abc import Callable
from urllib.parse import quote

from fastapi import Response

from app.api.s3 import attributes, xml
from app.api.s3.call import Call
from app.api.s3.errors import invalid_argument
from app.fs.buckets import Object, attributes_of
from app.fs.key_listing import Page, Query
from app.fs.object_keys import LONGEST_KEY
from app.http.xml import can_hold, text

_MOST_KEYS = 1000


async def list_objects(call: Call) -> Response:
    if (version := call.query.get("list-type", "1")) not in ("1", "2"):
        raise invalid_argument("list-type must be 2, or be left out.")
    return await (_second_version if version == "2" else _first_version)(call)


async def _first_version(call: Call) -> Response:
    marker, encode = call.query.get("marker", ""), encoder(call)
    page, about = await _page(call, marker)
    # Only AWS's own SDKs would decode the prefix of this version, and they don't.
    about |= {"Marker": encode(marker), "Prefix": call.query.get("prefix", "")}
    if page.is_truncated:
        about["NextMarker"] = encode(page.listed[-1].key)
    owner = xml.fields({"Owner": call.owner})
    return xml.reply(
        "ListBucketResult", xml.fields(about), _entries(page, "Contents", owner, encode)
    )


async def _second_version(call: Call) -> Response:
    token, start, encode = (
        call.query.get("continuation-token"),
        call.query.get("start-after"),
        encoder(call),
    )
    page, about = await _page(call, _key_in(token) if token else start or "")
    about |= {
        "KeyCount": len(page.listed),
        "ContinuationToken": token,
        "StartAfter": start and encode(start),
    }
    if page.is_truncated:
        about["NextContinuationToken"] = base64.urlsafe_b64encode(
            page.listed[-1].key.encode()
        ).decode()
    owner = (
        xml.fields({"Owner": call.owner})
        if call.query.get("fetch-owner", "").lower() == "true"
        else ""
    )
    return xml.reply(
        "ListBucketResult", xml.fields(about), _entries(page, "Contents", owner, encode)
    )


async def list_versions(call: Call) -> Response:
    """Each object shows once, as in a bucket that has never had versions."""
    marker, encode = call.query.get("key-marker", ""), encoder(call)
    page, about = await _page(call, marker)
    about |= {
        "KeyMarker": encode(marker),
        "VersionIdMarker": call.query.get("version-id-marker", ""),
    }
    if page.is_truncated:
        about |= {"NextKeyMarker": encode(page.listed[-1].key), "NextVersionIdMarker": "null"}
    more = xml.fields({"VersionId": "null", "IsLatest": True, "Owner": call.owner})
    return xml.reply(
        "ListVersionsResult", xml.fields(about), _entries(page, "Version", more, encode)
    )


def encoder(call: Call) -> Callable[[str], str]:
    encoding = call.query.get("encoding-type")
    if encoding not in (None, "url"):
        raise invalid_argument("encoding-type must be url, or be left out.")
    return quote if encoding else str


async def _page(call: Call, after: str) -> tuple[Page, dict[str, object]]:
    prefix, delimiter = call.query.get("prefix", ""), call.query.get("delimiter", "")
    limit, encode = call.number("max-keys", _MOST_KEYS, _MOST_KEYS), encoder(call)
    if len(prefix) > LONGEST_KEY:
        raise invalid_argument(f"A prefix has at most {LONGEST_KEY} bytes.")
    page = await call.buckets.page(call.bucket, Query(prefix, delimiter, after, limit))
    if encode is str and not all(can_hold(each.key) for each in page.listed):
        raise invalid_argument(
            "A key here has a character that XML can't hold. Add encoding-type=url."
        )
    return page, {
        "Name": call.bucket,
        "Prefix": encode(prefix),
        "Delimiter": encode(delimiter) or None,
        "MaxKeys": limit,
        "EncodingType": call.query.get("encoding-type"),
        "IsTruncated": page.is_truncated,
    }


def _entries(page: Page, tag: str, more: str, encode: Callable[[str], str]) -> str:
    objects, prefixes = [], []
    for key, item in page.listed:
        if item is None:
            prefixes.append(
                f"<CommonPrefixes><Prefix>{text(encode(key))}</Prefix></CommonPrefixes>"
            )
            continue
        found = Object(item, attributes_of(item))
        objects.append(
            f"<{tag}><Key>{text(encode(key))}</Key>"
            f"<LastModified>{xml.time(item.changed_at)}</LastModified>"
            f"<ETag>{attributes.etag(found)}</ETag><Size>{attributes.size(found)}</Size>"
            f"{more}<StorageClass>STANDARD</StorageClass></{tag}>"
        )
    return "".join(objects + prefixes)


def _key_in(token: str) -> str:
    try:
        return base64.b64decode(token, "-_", validate=True).decode()
    except ValueError:
        raise invalid_argument("The continuation token is not one that a listing gave.") from None
