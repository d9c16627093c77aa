"""WebDAV's XML: reading a request's body within limits, and the pieces that replies are made of.

Replies are joined from strings, which is several times as fast as building a tree. They use the
prefixes that Nextcloud does, since its iOS app goes by prefix rather than by namespace.
"""

from collections.abc import Iterable
from http import HTTPStatus
from xml.sax.saxutils import quoteattr

from fastapi import Request, Response
from lxml import etree

from app.http.body import StreamedBody
from app.http.xml import DECLARATION as DECLARATION
from app.http.xml import Element as Element
from app.http.xml import parse
from app.http.xml import text as text
from app.runtime.errors import InvalidRequestError, TooLargeError

DAV, OC, NC = "{DAV:}", "{http://owncloud.org/ns}", "{http://nextcloud.org/ns}"
MEDIA_TYPE = "application/xml; charset=utf-8"

_PREFIXES = {DAV: "d", OC: "oc", NC: "nc"}
_DECLARED = " ".join(f'xmlns:{prefix}="{ns[1:-1]}"' for ns, prefix in _PREFIXES.items())
MULTISTATUS = f"{DECLARATION}<d:multistatus {_DECLARED}>", "</d:multistatus>"

_MOST_BYTES = 64 << 10
_XML = "{http://www.w3.org/XML/1998/namespace}"
_LANGUAGE = f"{_XML}lang"


async def read(request: Request, root_name: str) -> Element | None:
    """The body's root, which must be this element of WebDAV's. None if there is no body."""
    body, data = StreamedBody(request), bytearray()
    _check_size(body.declared_size)
    async for chunk in body:
        data += chunk
        _check_size(len(data))
    if not data.strip():
        return None
    root = parse(bytes(data))
    if root.tag != DAV + root_name:
        raise InvalidRequestError(f"The body must be a {root_name} element in the namespace DAV:.")
    return root


def as_text(element: Element) -> str:
    """The element with the namespaces and the language that it inherits, to stand anywhere."""
    spoken = (each.get(_LANGUAGE) for each in (element, *element.iterancestors()))
    if language := next(filter(None, spoken), None):
        element.set(_LANGUAGE, language)
    return etree.tostring(element, encoding="unicode", with_tail=False)


def tags(name: str) -> tuple[str, str]:
    """The start and end tag for a name that is written `{namespace}local`."""
    split = name.rfind("}") + 1
    namespace, local = name[:split], name[split:]
    if prefix := "xml" if namespace == _XML else _PREFIXES.get(namespace):
        return f"<{prefix}:{local}>", f"</{prefix}:{local}>"
    if not namespace:
        return f"<{local}>", f"</{local}>"
    return f"<x:{local} xmlns:x={quoteattr(namespace[1:-1])}>", f"</x:{local}>"


def empty(name: str) -> str:
    return tags(name)[0][:-1] + "/>"


def propstat(properties: Iterable[str], status: int) -> str:
    line = "200 OK" if status == 200 else f"{status} {HTTPStatus(status).phrase}"
    return (
        f"<d:propstat><d:prop>{''.join(properties)}</d:prop>"
        f"<d:status>HTTP/1.1 {line}</d:status></d:propstat>"
    )


def response(href: str, propstats: str) -> str:
    return f"<d:response><d:href>{href}</d:href>{propstats}</d:response>"


def multistatus(responses: Iterable[str]) -> Response:
    start, end = MULTISTATUS
    return Response(start + "".join(responses) + end, 207, media_type=MEDIA_TYPE)


def _check_size(size: int) -> None:
    if size > _MOST_BYTES:
        raise TooLargeError(f"The XML is over the limit of {_MOST_BYTES} bytes.")
