"""WebDAV's XML: reading a request's body within limits, and the pieces that replies are made of.

Replies are joined from strings, which is several times as fast as building a tree. They use the
prefixes that Nextcloud does, since its iOS app goes by prefix rather than by namespace.
"""

import re
from collections.abc import Iterable
from http import HTTPStatus
from xml.sax.saxutils import escape, quoteattr

from fastapi import Request, Response
from lxml import etree

from app.http.body import StreamedBody
from app.runtime.errors import InvalidRequestError, TooLargeError

Element = etree._Element

DAV, OC, NC = "{DAV:}", "{http://owncloud.org/ns}", "{http://nextcloud.org/ns}"
MEDIA_TYPE = "application/xml; charset=utf-8"
DECLARATION = '<?xml version="1.0" encoding="utf-8"?>\n'

_PREFIXES = {DAV: "d", OC: "oc", NC: "nc"}
_DECLARED = " ".join(f'xmlns:{prefix}="{ns[1:-1]}"' for ns, prefix in _PREFIXES.items())
MULTISTATUS = f"{DECLARATION}<d:multistatus {_DECLARED}>", "</d:multistatus>"

_MOST_BYTES = 64 << 10
_DEEPEST = 32
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"


async def read(request: Request, root_name: str) -> Element | None:
    """The body's root, which must be this element of WebDAV's. None if there is no body."""
    body, data = StreamedBody(request), bytearray()
    _check_size(body.declared_size)
    async for chunk in body:
        data += chunk
        _check_size(len(data))
    if not data.strip():
        return None
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(bytes(data), parser)
    except etree.XMLSyntaxError as error:
        line, column = error.position
        raise InvalidRequestError(
            f"The body is not XML: see line {line}, column {column}."
        ) from None
    if root.getroottree().docinfo.internalDTD is not None:
        raise InvalidRequestError("The XML must have no document type, and so no entities.")
    if root.find("/".join("*" * _DEEPEST)) is not None:
        raise InvalidRequestError(f"The XML is nested over {_DEEPEST} levels deep.")
    if root.tag != DAV + root_name:
        raise InvalidRequestError(f"The body must be a {root_name} element in the namespace DAV:.")
    return root


def as_text(element: Element) -> str:
    """The element with the namespaces and the language that it inherits, to stand anywhere."""
    spoken = (each.get(_LANGUAGE) for each in (element, *element.iterancestors()))
    if language := next(filter(None, spoken), None):
        element.set(_LANGUAGE, language)
    return etree.tostring(element, encoding="unicode", with_tail=False)


def text(value: str) -> str:
    """Escape it, and replace the characters that XML can't hold in any form."""
    return _NOT_IN_XML.sub("\ufffd", escape(value))


def tags(name: str) -> tuple[str, str]:
    """The start and end tag for a name that is written `{namespace}local`."""
    split = name.rfind("}") + 1
    namespace, local = name[:split], name[split:]
    if prefix := _PREFIXES.get(namespace):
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
