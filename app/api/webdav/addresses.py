"""Translates between URLs and paths in the drive."""

import re
from collections.abc import Sequence
from urllib.parse import quote, unquote, unquote_to_bytes, urlsplit

from fastapi import Request

from app.http.context import store_of
from app.runtime.errors import InvalidNameError, InvalidRequestError, OtherServerError

_ORIGIN = re.compile(r"(?:https?(?::|%3a))?//([^/]*)", re.IGNORECASE)
"""Nextcloud's desktop client percent-encodes the colons too."""
_PORT = re.compile(r":\d*\Z")


def of_request(request: Request) -> tuple[list[str], str]:
    """The names in the request's path, and the path as a reply's `href` gives it.

    That is the client's own spelling, with no slash at its end, since many compare it as text.
    """
    raw: bytes = request.scope["raw_path"]
    _refuse_encoded_slash(raw)
    own = [each for each in raw.split(b"/")[-request.scope["path"].count("/") :] if each]
    href = quote(b"/".join(own), safe="/%@:+=,;!$()*")
    return _decoded(own), f"{store_of(request).settings.base_path}/{href}"


def of_url(request: Request, url: str) -> list[str]:
    """The names in a URL that a header gives. Raises unless it is one of this service's."""
    settings = store_of(request).settings
    if origin := _ORIGIN.match(url):
        # A proxy may change the scheme and the port, but must pass the host on.
        own = request.headers.get("host", ""), urlsplit(settings.public_url or "").netloc
        if _host(unquote(origin[1])) not in map(_host, filter(None, own)):
            raise OtherServerError(
                "That address is on another server. Behind a proxy, set STRONGROOM_PUBLIC_URL."
            )
        url = url[origin.end() :] or "/"
    if not url.startswith("/") or "?" in url or "#" in url:
        raise InvalidRequestError("Give a whole URL or a path from the top, percent-encoded.")
    _refuse_encoded_slash(raw := url.encode("latin-1"))
    names = _decoded([each for each in raw.split(b"/") if each])
    base = [unquote(each) for each in settings.base_path.split("/") if each]
    if names[: len(base)] != base:
        raise OtherServerError("That address is outside this service.")
    return names[len(base) :]


def child(href: str, name: str) -> str:
    return f"{href}/{quote(name, safe='')}"


def _host(authority: str) -> str:
    return _PORT.sub("", authority.rpartition("@")[2]).lower()


def _refuse_encoded_slash(raw: bytes) -> None:
    if b"%2f" in raw.lower():
        raise InvalidNameError('A name can\'t hold a "/".')


def _decoded(segments: Sequence[bytes]) -> list[str]:
    try:
        return [unquote_to_bytes(each).decode() for each in segments]
    except UnicodeDecodeError:
        raise InvalidNameError("A name must be UTF-8 text, percent-encoded.") from None
