"""Parses the If header of RFC 4918, section 10.4."""

import re
from typing import NamedTuple

from app.api.webdav.headers import lock_id
from app.fs.state_lists import Claim
from app.runtime.errors import InvalidRequestError

_CLAIM = r'\s*+(?:(not)\s*+)?(?:<([^<>]*+)>|\[\s*+((?:W/)?"[^"]*+"|[^]"]*+)\s*+\])'
_CLAIMS = re.compile(_CLAIM, re.IGNORECASE)
_LIST = re.compile(rf"[\s,]*+(?:<([^<>]*+)>\s*+)?\(((?:{_CLAIM})++)\s*+\)\s*+", re.IGNORECASE)


class TaggedList(NamedTuple):
    url: str | None
    """None if it is about the request's own resource."""
    claims: list[Claim]


def parse(header: str) -> list[TaggedList]:
    lists, url, at = list[TaggedList](), None, 0
    while at < len(header) or not lists:
        if not (found := _LIST.match(header, at)):
            raise InvalidRequestError('Write the If header as (<LOCK-TOKEN> ["ETAG"]).')
        url, at = found[1] or url, found.end()
        lists.append(TaggedList(url, [_claim(each) for each in _CLAIMS.finditer(found[2])]))
    return lists


def _claim(found: re.Match[str]) -> Claim:
    negation, token, etag = found.groups()
    if token is not None:
        return Claim("lock", lock_id(token.strip()).hex(), bool(negation))
    return Claim("etag", etag.strip().removeprefix("W/").strip('"'), bool(negation))
