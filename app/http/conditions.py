"""Conditional requests, in the order of RFC 9110, section 13.2.2."""

from datetime import UTC
from email.utils import formatdate, parsedate_to_datetime
from functools import lru_cache

from starlette.datastructures import Headers

from app.fs.tree import Version
from app.runtime.clock import SECOND
from app.runtime.errors import PreconditionError


def etag(version: Version) -> str:
    return f'"{version.id.hex()}"'


def last_modified(version: Version) -> str:
    return http_date(version.at_path_since // SECOND)


@lru_cache(maxsize=64)
def http_date(second: int) -> str:
    return formatdate(second, usegmt=True)


def check_change(headers: Headers, current: Version | None) -> None:
    """Raise unless a PUT or DELETE may go ahead."""
    if not _has_any(headers):
        return
    _check_unchanged(headers, current)
    if _matches(headers, "if-none-match", current, weak=True):
        raise PreconditionError("If-None-Match failed: the file is already there.")


def is_fresh(headers: Headers, current: Version) -> bool:
    """Whether the reply to a GET is 304. Raises if it is 412."""
    if not _has_any(headers):
        return False
    _check_unchanged(headers, current)
    if "if-none-match" in headers:
        return _matches(headers, "if-none-match", current, weak=True)
    since = seconds(headers.get("if-modified-since"))
    return since is not None and current.at_path_since // SECOND <= since


def seconds(date: str | None) -> int | None:
    """Read an HTTP date. One that can't be read counts as absent."""
    if not date:
        return None
    try:
        moment = parsedate_to_datetime(date)
        return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        return None


def _has_any(headers: Headers) -> bool:
    return b"if-" in [name[:3] for name, _ in headers.raw]


def _check_unchanged(headers: Headers, current: Version | None) -> None:
    if "if-match" in headers:
        if not _matches(headers, "if-match", current, weak=False):
            raise PreconditionError("If-Match failed: the file has changed, or is not there.")
        return
    since = seconds(headers.get("if-unmodified-since"))
    if since is not None and current is not None and current.at_path_since // SECOND > since:
        raise PreconditionError("If-Unmodified-Since failed: the file has changed.")


def _matches(headers: Headers, name: str, current: Version | None, *, weak: bool) -> bool:
    if current is None:
        return False
    tags = (tag.strip() for field in headers.getlist(name) for tag in field.split(","))
    # A shell easily eats the quotes, and the tag is no less exact without them.
    accepted = {"*", etag(current), current.id.hex()} | ({f"W/{etag(current)}"} if weak else set())
    return not accepted.isdisjoint(tags)
