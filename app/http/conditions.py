"""Conditional requests, as in section 13 of RFC 9110."""

import re
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import lru_cache
from wsgiref.handlers import format_date_time

from starlette.datastructures import Headers

from app.fs.item import Item
from app.fs.preconditions import NONE, Precondition
from app.fs.reading import OpenFile
from app.runtime.clock import SECOND
from app.runtime.errors import InvalidRequestError

_FOR_CHANGES = {"if-match", "if-none-match", "if-unmodified-since"}
_TAG = re.compile(r'\*|(W/)?"[^"]*"|[0-9A-Za-z-]+')
"""A tag may lack its quotes, since a shell easily removes them and they add no precision."""
_ENDS_IN_ZONE = re.compile(r" (GMT|UTC?|[+-]\d{4})\Z")
_ASCTIME = re.compile(r"\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}")


def etag(item: Item) -> str:
    return f'"{item.etag}"'


def last_modified(item: Item, *, by_own_time: bool = False) -> str:
    """When the content came to its path. A drive shows the file's own time, which may go back."""
    return http_date((item.modified_at if by_own_time else item.changed_at) // SECOND)


@lru_cache(maxsize=64)
def http_date(second: int) -> str:
    return format_date_time(second)


def names_in(headers: Headers) -> set[str]:
    """The request's conditional headers, whether or not they are known."""
    return {name.decode("latin-1") for name, _ in headers.raw if name[:3] in (b"if-", b"if")}


def for_change(headers: Headers, item_id: bytes | None = None) -> Precondition:
    """Read a change's conditions. Refuse any that can't be checked, since it is a safeguard."""
    if not (names := names_in(headers)):
        return NONE if item_id is None else Precondition(item_id)
    if unknown := names - _FOR_CHANGES:
        raise InvalidRequestError(
            f"A change can't depend on the header {min(unknown)[:40]}. "
            "Send If-Match, If-None-Match or If-Unmodified-Since."
        )
    dates = [seconds(date) for date in headers.getlist("if-unmodified-since")]
    if None in dates or len(dates) > 1:
        raise InvalidRequestError("Send one If-Unmodified-Since, as Sun, 06 Nov 1994 08:49:37 GMT.")
    excluded = _members(headers, "if-none-match")
    if not all(map(_TAG.fullmatch, excluded)):
        raise InvalidRequestError('Write If-None-Match as *, or as ETags such as "48b0".')
    return _precondition(headers, item_id)


async def is_fresh(headers: Headers, file: OpenFile, *, by_own_time: bool = False) -> bool:
    """Whether a GET should get 304. Raises if it should get 412."""
    if not names_in(headers):
        return False
    precondition = _precondition(headers, None)
    precondition.check_unchanged(file.item)
    if precondition.if_none_match is not None:
        return precondition.excludes(file.item)
    since = seconds(headers.get("if-modified-since"))
    if since is not None and since > file.item.changed_at // SECOND and not by_own_time:
        return True
    return await _names_only(since, file, by_own_time)


async def may_send_part(headers: Headers, file: OpenFile, *, by_own_time: bool = False) -> bool:
    """Whether If-Range, if there is one, allows a partial reply."""
    validator = headers.get("if-range")
    if validator is None or validator == etag(file.item):
        return True
    return await _names_only(seconds(validator), file, by_own_time)


async def _names_only(second: int | None, file: OpenFile, by_own_time: bool) -> bool:
    """Whether this date can have come with no other content. A time that a client set can."""
    if second != file.item.changed_at // SECOND:
        return False
    is_shown = not by_own_time or second == file.item.modified_at // SECOND
    return is_shown and await file.has_its_second()


def seconds(date: str | None) -> int | None:
    """Read an HTTP date. One that can't be read, or whose zone is unknown, gives None."""
    if not date or not (_ENDS_IN_ZONE.search(date) or _ASCTIME.fullmatch(date)):
        return None
    try:
        moment = parsedate_to_datetime(date)
        return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        return None


def _precondition(headers: Headers, item_id: bytes | None) -> Precondition:
    """A weak tag matches only in If-None-Match."""
    if_match = tuple(tag.strip('"') for tag in _members(headers, "if-match"))
    excluded = (tag.removeprefix("W/").strip('"') for tag in _members(headers, "if-none-match"))
    since = seconds(headers.get("if-unmodified-since"))
    return Precondition(item_id, if_match or None, tuple(excluded) or None, since)


def _members(headers: Headers, name: str) -> list[str]:
    return [tag.strip() for field in headers.getlist(name) for tag in field.split(",")]
