"""Parses the XML of requests within limits, and escapes text for that of replies."""

import re
from io import BytesIO
from xml.sax.saxutils import escape

from lxml import etree

from app.runtime.errors import InvalidRequestError

Element = etree._Element

DECLARATION = '<?xml version="1.0" encoding="utf-8"?>\n'

_DEEPEST = 32
_MOST_TAGS = 200_000
"""What S3's longest request has, with room to spare. Each becomes an object."""
_LONGEST_NAMESPACE = 256
"""Every element's name repeats it."""
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class MalformedXmlError(InvalidRequestError):
    pass


def parse(data: bytes) -> Element:
    """The caller limits the size."""
    if data.count(b"<") + data.count(b"=") > _MOST_TAGS:
        raise MalformedXmlError(f"The XML has over {_MOST_TAGS} tags and attributes.")
    events = etree.iterparse(
        BytesIO(data), ("start-ns",), resolve_entities=False, remove_comments=True, remove_pis=True
    )
    try:
        if any(len(namespace) > _LONGEST_NAMESPACE for _, (_, namespace) in events):
            raise MalformedXmlError(f"A namespace has over {_LONGEST_NAMESPACE} characters.")
    except etree.XMLSyntaxError as error:
        line, column = error.position
        raise MalformedXmlError(f"The body is not XML: see line {line}, column {column}.") from None
    root: Element = events.root
    if root.getroottree().docinfo.internalDTD is not None:
        raise MalformedXmlError("The XML must have no document type, and so no entities.")
    if root.find("/".join("*" * _DEEPEST)) is not None:
        raise MalformedXmlError(f"The XML is nested over {_DEEPEST} levels deep.")
    return root


def can_hold(value: str) -> bool:
    return not _NOT_IN_XML.search(value)


def text(value: str) -> str:
    """Escape it, and replace the characters that XML can't hold in any form."""
    return _NOT_IN_XML.sub("\ufffd", escape(value, {"\r": "&#13;"}))
