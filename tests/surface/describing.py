"""Describes the public surface, in the terms of `comparing`. Prose and this machine stay out."""

import functools
import inspect
import os
from typing import Literal, Union, get_args, get_origin
from unittest import mock

import typer.main
from fastapi.routing import iter_route_contexts

import offload
from app.application import create_app
from app.cli.main import cli
from app.client.errors import Exit
from app.monitoring.shared_metrics import MetricsMemory
from app.runtime import errors
from app.runtime.settings import Settings
from tests.surface.comparing import PART

_PROBLEM = "application/problem+json"
_BOUNDS = {
    "minimum": "min",
    "exclusiveMinimum": "above",
    "minLength": "min_length",
    "minItems": "min_length",
    "maximum": "max",
    "exclusiveMaximum": "below",
    "maxLength": "max_length",
    "maxItems": "max_length",
}
_PUBLIC_METHODS = {"Scheduler": ("close",)}
"""Its other methods are for the service. Of any other class, all are public."""


@functools.cache
def application():
    """The service's own FastAPI, from inside its wrappers. It is never started."""
    return create_app(Settings.model_construct(), MetricsMemory.for_workers(1))._app.app


def routes(app):
    """Pages and mounts too. HEAD is routed as GET."""
    return {
        f"{method} {route.path_format}"
        for route in iter_route_contexts(app.routes)
        for method in route.methods or ["GET"]
        if method != "HEAD"
    }


def surfaces():
    return {
        "api": of_api(application()) | of_errors(errors),
        "commands": of_commands(cli) | {f"exit {e.name}": {"status": e.value} for e in Exit},
        "settings": of_settings(Settings),
        "library": of_library(offload),
    }


def of_api(app):
    document = app.openapi()
    schemas = _Schemas(document.get("components", {}).get("schemas", {}))
    found = {route: {} for route in routes(app)}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            found |= _request(route, operation, schemas)
            found |= _replies(route, operation, schemas)
    return found


def _request(route, operation, schemas):
    if operation.get("security"):
        yield route + PART + "credentials", {"required": True}
    for each in operation.get("parameters", ()):
        name = f"{route}{PART}{each['in']} {each['name']}"
        yield from schemas.sent(name, each["schema"], required=each.get("required", False))
    if body := operation.get("requestBody"):
        name = route + PART + "body"
        yield name, _only(required=body.get("required"))
        for media_type, content in body["content"].items():
            yield from schemas.sent(name + PART + media_type, content.get("schema", {}))


def _replies(route, operation, schemas):
    for status, reply in operation["responses"].items():
        name, contents = route + PART + status, reply.get("content", {})
        yield name, _only(offers=sorted([*contents, *reply.get("headers", ())]))
        for media_type, content in contents.items():
            # Every route has the same problem document.
            inside = _PROBLEM if media_type == _PROBLEM else name + PART + media_type
            yield from schemas.received(inside, content.get("schema", {}))


class _Schemas:
    """Spells out JSON schemas, so that renaming or splitting a model changes nothing."""

    def __init__(self, named):
        self._named = named

    def sent(self, name, schema, required=None):
        """`required` is None for what is no field or parameter, such as a list's items."""
        flat, types = self._flat(schema)
        demands = [f"{key} {flat[key]}" for key in ("format", "pattern") if key in flat]
        demands += ["no other fields"] * (flat.get("additionalProperties") is False)
        attributes = _only(
            required=required,
            takes=sorted(types | {"integer"} if "number" in types else types),
            choices=_values(flat),
            demands=demands,
        )
        attributes |= {ours: flat[theirs] for theirs, ours in _BOUNDS.items() if theirs in flat}
        yield name, attributes | ({"default": flat.get("default")} if required is False else {})
        for part, inner, is_required in _parts(flat):
            yield from self.sent(name + PART + part, inner, is_required)

    def received(self, name, schema, always=None):
        flat, types = self._flat(schema)
        offers = _values(flat) + ([f"format {flat['format']}"] if "format" in flat else [])
        yield name, _only(always=always, gives=sorted(types), offers=offers)
        for part, inner, is_required in _parts(flat):
            yield from self.received(name + PART + part, inner, is_required)

    def _flat(self, schema):
        """One schema for a reference or for alternatives, and all their types."""
        flat, types = {}, {schema["type"]} if "type" in schema else set()
        inner = list(schema.get("anyOf", ()))
        if "$ref" in schema:
            inner.append(self._named[schema["$ref"].rpartition("/")[2]])
        for each, more_types in map(self._flat, inner):
            if clashes := flat.keys() & each.keys() & {"properties", "items", "enum", "const"}:
                raise NotImplementedError(f"Two alternatives both have {clashes}.")
            flat, types = flat | each, types | more_types
        return flat | schema, types


def _values(schema):
    return sorted(schema.get("enum", [schema["const"]] if "const" in schema else []))


def _parts(schema):
    for name, inner in schema.get("properties", {}).items():
        yield name, inner, name in schema.get("required", ())
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            yield "each", schema[key], None


def of_errors(module):
    kinds = (each for each in vars(module).values() if hasattr(each, "code"))
    return {f"error {kind.code}": {"status": kind.status} for kind in kinds}


def of_commands(app):
    return dict(_command("strongroom", typer.main.get_command(app)))


def _command(name, command):
    yield name, {}
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        kind = each.type_descriptor
        attributes = _only(
            required=each.required,
            takes={int: ["integer"], float: ["integer", "number"]}.get(kind.annotation),
            choices=sorted(kind.choices or ()),
            offers=[*filter(None, [each.envvar]), *["many values"] * kind.is_list],
            switch=getattr(each, "is_flag", False),
            min=each.min,
            max=each.max,
        )
        attributes |= {} if each.required else {"default": _plain(each.default)}
        if each in arguments:
            yield name + PART + each.name.upper(), attributes | {"position": arguments.index(each)}
        else:
            yield from (
                (name + PART + flag, attributes) for flag in each.opts + each.secondary_opts
            )
    for word, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {word}", inner)


def of_settings(model):
    schema = model.model_json_schema()
    schemas, found = _Schemas(schema.get("$defs", {})), {"settings": {}}
    for name, field in model.model_fields.items():
        with mock.patch.dict(os.environ, clear=True):  # XDG_DATA_HOME would move a default.
            default = _plain(field.get_default(call_default_factory=True))
        variable = f"settings{PART}{model.model_config['env_prefix']}{name.upper()}"
        inner = schema["properties"][name] | {"default": default}
        found |= schemas.sent(variable, inner, required=field.is_required())
    return found


def of_library(module):
    found = {}
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isclass(value):
            found |= _class(name, value)
        elif callable(value):
            found |= {name: {}} | dict(_parameters(name, value))
        else:
            found[name] = {"offers": sorted(value)}
    return found


def _class(name, kind):
    bases = [base.__name__ for base in kind.__mro__[1:-1] if not base.__name__.startswith("_")]
    yield name, _only(offers=sorted(bases))
    ours = [each for each in kind.__mro__ if each.__module__.partition(".")[0] == _package(kind)]
    for member in {member for each in ours for member in vars(each)}:
        value, inside = getattr(kind, member, None), f"{name}{PART}{member}()"
        if member == "__init__":
            yield from _parameters(name, value)
        elif member in ("__enter__", "__exit__"):
            yield inside, {}
        elif not member.startswith("_") and member in _PUBLIC_METHODS.get(name, [member]):
            yield inside if callable(value) else inside.removesuffix("()"), {}
            yield from _parameters(inside, value) if callable(value) else ()


def _package(kind):
    return kind.__module__.partition(".")[0]


def _parameters(name, function):
    every = inspect.signature(function).parameters.values()
    for position, each in enumerate(each for each in every if each.name != "self"):
        if each.name.startswith("_"):
            continue
        is_many = each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        attributes = _only(
            required=each.default is each.empty and not is_many,
            choices=_literals(each.annotation),
            demands=["by position"] * (each.kind is each.POSITIONAL_ONLY),
        )
        attributes |= {} if each.default is each.empty else {"default": _plain(each.default)}
        attributes |= {} if each.kind is each.KEYWORD_ONLY else {"position": position}
        yield name + PART + each.name, attributes


def _literals(annotation):
    if get_origin(annotation) is Union:
        return sorted(value for each in get_args(annotation) for value in _literals(each))
    return sorted(get_args(annotation)) if get_origin(annotation) is Literal else []


def _plain(value):
    """As it would come back from JSON."""
    if isinstance(value, tuple | list):
        return [_plain(each) for each in value]
    if value is None or type(value) in (bool, float, str):
        return value
    return int(value) if isinstance(value, int) else str(value)


def _only(**attributes):
    """Those that say something. A bound of 0 does."""
    return {
        name: value
        for name, value in attributes.items()
        if value is not None and value is not False and value != []
    }
