"""Conditions on reads, copies, writes and deletions. They are about S3's ETags, not the tree's."""

from collections.abc import Callable, Mapping

from app.api.s3 import attributes
from app.api.s3.call import Call
from app.api.s3.errors import invalid_argument, not_implemented
from app.fs.buckets import Object
from app.fs.object_keys import NoSuchKeyError
from app.fs.preconditions import NONE, Precondition
from app.http import conditions
from app.runtime.clock import SECOND
from app.runtime.errors import PreconditionError


def matches(header: str, found: Object) -> bool:
    tags = {tag.strip().removeprefix("W/").strip('"') for tag in header.split(",")}
    return not tags.isdisjoint(("*", attributes.etag(found).strip('"')))


def require_unchanged(headers: Mapping[str, str], found: Object, prefix: str = "") -> None:
    since = conditions.seconds(headers.get(f"{prefix}if-unmodified-since"))
    if (wanted := headers.get(f"{prefix}if-match")) is not None:
        if not matches(wanted, found):
            raise _failed("If-Match")
    elif since is not None and found.item.changed_at // SECOND > since:
        raise _failed("If-Unmodified-Since")


def require_source(headers: Mapping[str, str], found: Object) -> None:
    prefix = "x-amz-copy-source-"
    for name in ("if-modified-since", "if-unmodified-since"):
        if prefix + name in headers and conditions.seconds(headers[prefix + name]) is None:
            raise invalid_argument(f"{prefix}{name} must be an HTTP date.")
    require_unchanged(headers, found, prefix)
    since = conditions.seconds(headers.get(f"{prefix}if-modified-since"))
    if (unwanted := headers.get(f"{prefix}if-none-match")) is not None:
        if matches(unwanted, found):
            raise _failed("x-amz-copy-source-If-None-Match")
    elif since is not None and found.item.changed_at // SECOND <= since:
        raise _failed("x-amz-copy-source-If-Modified-Since")


async def for_write(call: Call) -> Precondition:
    """It holds the write to the version that met the conditions, so nothing can come between."""
    wanted, unwanted = call.headers.get("if-match"), call.headers.get("if-none-match")
    if wanted is None and unwanted in (None, "*"):
        return Precondition(if_none_match=("*",)) if unwanted else NONE
    if (found := await call.buckets.find(call.key)) is None:
        if wanted is not None:
            raise NoSuchKeyError
        return Precondition(if_none_match=("*",))
    require_unchanged(call.headers, found)
    if unwanted is not None and matches(unwanted, found):
        raise _failed("If-None-Match")
    return Precondition(if_match=("*" if (wanted, unwanted) == ("*", None) else found.item.etag,))


def for_deletion(
    etag: str | None, size: str | None, time: str | None
) -> Callable[[Object], None] | None:
    if (etag, size, time) == (None, None, None):
        return None
    if time is not None and conditions.seconds(time) is None:
        raise invalid_argument("The time that an object must have is not an HTTP date.")

    def check(found: Object) -> None:
        if etag is not None and not matches(etag, found):
            raise _failed("the ETag")
        if size is not None and size.strip() != str(attributes.size(found)):
            raise _failed("the size")
        if time is not None and conditions.seconds(time) != found.item.changed_at // SECOND:
            raise _failed("the time")

    return check


def refuse_others(headers: Mapping[str, str], *heeded: str) -> None:
    """For a change, since a condition is a safeguard."""
    for name in headers:
        if (name.startswith("if-") or name in ("if", "content-range")) and name not in heeded:
            raise not_implemented(f"the header {name[:40]} on this request")


def _failed(which: str) -> PreconditionError:
    return PreconditionError(f"A condition doesn't hold: {which}.")
