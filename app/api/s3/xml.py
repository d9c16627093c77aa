"""S3's XML. A reply is given as nested lists of names and values."""

from collections.abc import Iterable, Mapping

from fastapi import Response

from app.http.xml import DECLARATION, Element, text
from app.runtime.clock import SECOND, as_datetime

Fields = Iterable[tuple[str, object]]

_NAMESPACE = "http://s3.amazonaws.com/doc/2006-03-01/"


class Markup(str):
    """It is XML already."""

    __slots__ = ()


def fields(values: Fields | Mapping[str, object]) -> Markup:
    """An element for each value that is not None. A mapping or a list holds further elements."""
    pieces = []
    for name, value in values.items() if isinstance(values, Mapping) else values:
        if isinstance(value, Mapping | list):
            value = fields(value)
        elif isinstance(value, bool):
            value = "true" if value else "false"
        if value is not None:
            inner = value if isinstance(value, Markup) else text(str(value))
            pieces.append(f"<{name}>{inner}</{name}>")
    return Markup("".join(pieces))


def reply(root: str, *contents: str, headers: Mapping[str, str] | None = None) -> Response:
    """`contents` are XML."""
    body = f'{DECLARATION}<{root} xmlns="{_NAMESPACE}">{"".join(contents)}</{root}>'
    return Response(body, 200, headers, "application/xml")


def time(moment: int) -> str:
    """To the second, as Last-Modified has it."""
    return f"{as_datetime(moment // SECOND * SECOND).isoformat()[:19]}.000Z"


def name_of(element: Element) -> str:
    """Clients send their XML with S3's namespace or with none."""
    return element.tag.rpartition("}")[2]


def children(element: Element, name: str) -> list[Element]:
    return [each for each in element if name_of(each) == name]


def texts(element: Element) -> dict[str, str]:
    return {name_of(each): each.text or "" for each in element}
