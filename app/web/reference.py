"""Turns the OpenAPI document into the lists that the reference page shows."""

import json
from typing import Any, NamedTuple

Json = dict[str, Any]

_FORMATS = {"date-time": "time (RFC 3339)", "binary": "bytes"}
_BOUNDS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "minLength": "length at least {}",
    "maxLength": "length at most {}",
    "maxItems": "at most {} of them",
}
_STOCK_DESCRIPTION = "Successful Response"


class Word(NamedTuple):
    """A piece of a type's description. One that names a shape is shown as a link."""

    text: str
    is_shape: bool = False


class Line(NamedTuple):
    """A row of a table: a parameter, a field, a body or a reply."""

    name: str
    type: list[Word]
    about: str = ""
    required: bool = False


class Route(NamedTuple):
    method: str
    path: str
    summary: str
    about: str
    needs_token: bool
    query: list[Line]
    headers: list[Line]
    body: list[Line]
    body_fields: list[Line]
    replies: list[Line]


class Shape(NamedTuple):
    """A named JSON schema."""

    name: str
    about: str
    fields: list[Line]


class Outline(NamedTuple):
    version: str
    groups: dict[str, list[Route]]
    shapes: list[Shape]


def outline(document: Json) -> Outline:
    schemas = document["components"]["schemas"]
    groups: dict[str, list[Route]] = {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            tag = operation.get("tags", ["other"])[0]
            groups.setdefault(tag, []).append(_route(method, path, operation, schemas))
    shapes = [
        Shape(name, schema.get("description", ""), _fields(schema))
        for name, schema in sorted(schemas.items())
    ]
    return Outline(document["info"]["version"], groups, shapes)


def _route(method: str, path: str, operation: Json, schemas: Json) -> Route:
    def parameters(place: str) -> list[Line]:
        return [
            _line(each["name"], each["schema"] | each, required=each.get("required", False))
            for each in operation.get("parameters", [])
            if each["in"] == place
        ]

    content = operation.get("requestBody", {}).get("content", {})
    bodies = {media: _choices(each.get("schema", {}))[0] for media, each in content.items()}
    return Route(
        method=method.upper(),
        path=path,
        summary=operation["summary"].capitalize().replace("totp", "TOTP"),
        about=operation.get("description", ""),
        needs_token=bool(operation.get("security")),
        query=parameters("query"),
        headers=parameters("header"),
        body=[Line(media, _type(schema)) for media, schema in bodies.items()],
        body_fields=[
            line
            for schema in bodies.values()
            for line in _fields(schemas[_shape_name(schema)] if "$ref" in schema else schema)
        ],
        replies=[_reply(*each) for each in sorted(operation["responses"].items())],
    )


def _reply(status: str, reply: Json) -> Line:
    schemas = [each.get("schema", {}) for each in reply.get("content", {}).values()]
    words = _type(schemas[0]) if schemas else [Word("no body")]
    about = reply["description"]
    return Line(status, words, "" if about == _STOCK_DESCRIPTION else about)


def _fields(schema: Json) -> list[Line]:
    return [
        _line(name, each, required=name in schema.get("required", []))
        for name, each in schema.get("properties", {}).items()
    ]


def _line(name: str, schema: Json, *, required: bool) -> Line:
    main = _choices(schema)[0]
    notes = [text.format(int(main[key])) for key, text in _BOUNDS.items() if key in main]
    if schema.get("default") is not None:
        notes.append(f"default {json.dumps(schema['default'])}")
    words = _type(schema) + [Word(f", {note}") for note in notes]
    return Line(name, words, schema.get("description") or main.get("description", ""), required)


def _choices(schema: Json) -> list[Json]:
    choices: list[Json] = schema.get("anyOf") or schema.get("oneOf") or [schema]
    return choices


def _shape_name(schema: Json) -> str:
    return str(schema["$ref"]).rpartition("/")[2]


def _type(schema: Json) -> list[Word]:
    first, *others = _choices(schema)
    if others:
        return _type(first) + [word for each in others for word in (Word(" or "), *_type(each))]
    if "$ref" in first:
        return [Word(_shape_name(first), is_shape=True)]
    if "enum" in first or "const" in first:
        return [Word(" | ".join(map(json.dumps, first.get("enum") or [first["const"]])))]
    if "items" in first:
        return [Word("list of "), *_type(first["items"])]
    if isinstance(first.get("additionalProperties"), dict):
        return [Word("map of names to "), *_type(first["additionalProperties"])]
    return [Word(_FORMATS.get(first.get("format", ""), str(first.get("type", "anything"))))]
