"""On small surfaces of each sort, every kind of break is caught, and no addition is."""

import json
from datetime import datetime
from types import SimpleNamespace
from typing import Annotated, Literal

import pytest
import typer
from fastapi import Depends, FastAPI, Query
from fastapi.security import HTTPBearer
from pydantic import ConfigDict, Field, create_model
from pydantic_settings import BaseSettings, SettingsConfigDict

from tests.surface import comparing, describing, recording

GONE = object()
ONE, TWO, THREE = Literal["a"], Literal["a", "b"], Literal["a", "b", "c"]


def model(name, fields, **more):
    kept = {field: kind for field, kind in fields.items() if kind is not GONE}
    return create_model(name, **kept, **more)


def check(describe, change, expected):
    """`expected` is a part of a break's line. None means a change that is no break."""
    old, new = json.loads(comparing.as_text(describe())), describe(**change)
    found = comparing.breaks(old, new)
    if expected is None:
        assert (found, new != old) == ([], True)
    else:
        assert any(expected in line for line in found), found


def api(*, sent=(), got=(), query=(), extra="ignore", path="/a", also=None, name="Form", **route):
    fields = {"name": Annotated[str, Field(min_length=2, max_length=9)], "kind": (TWO, "a")}
    form = model(
        name,
        fields | {"size": (float | None, None)} | dict(sent),
        __config__=ConfigDict(extra=extra),
    )
    item = model("Item", {"id": str, "at": datetime, "kind": TWO, "size": int | None} | dict(got))
    asked = model("Asked", {"limit": (int, Field(10, ge=1, le=100))} | dict(query))

    def handle(body: form, asked: Annotated[asked, Query()]) -> list[item]: ...

    app = FastAPI()
    app.api_route(path, **{"methods": ["POST"], "responses": {201: {}}} | route)(handle)
    if also:
        app.post(also)(handle)
    return describing.of_api(app)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"path": "/b"}, "POST /a: is gone"),
        ({"methods": ["PUT"]}, "POST /a: is gone"),
        ({"dependencies": [Depends(HTTPBearer())]}, "credentials: is new, and required"),
        ({"query": {"limit": GONE, "other": (int, 0)}}, "query limit: is gone"),
        ({"query": {"q": str}}, "query q: is new, and required"),
        ({"query": {"limit": (int, Field(20, ge=1, le=100))}}, "limit: default was 10"),
        ({"query": {"limit": (int, Field(10, ge=2, le=100))}}, "limit: min"),
        ({"query": {"limit": (int, Field(10, ge=1, le=99))}}, "limit: max"),
        ({"sent": {"size": GONE}}, "size: is gone"),
        ({"sent": {"size": float | None}}, "size: required"),
        ({"sent": {"size": (float, None)}}, "size: takes"),
        ({"sent": {"size": (int | None, None)}}, "size: takes"),
        ({"sent": {"size": (float | None, Field(None, gt=0))}}, "size: above"),
        ({"sent": {"more": str}}, "more: is new, and required"),
        ({"sent": {"kind": (ONE, "a")}}, "kind: choices"),
        ({"sent": {"name": TWO}}, "name: choices"),
        ({"sent": {"name": Annotated[str, Field(max_length=8)]}}, "name: max_length"),
        ({"sent": {"name": Annotated[str, Field(min_length=3)]}}, "name: min_length"),
        ({"sent": {"name": Annotated[str, Field(pattern="a")]}}, "name: demands"),
        ({"extra": "forbid"}, "no other fields"),
        ({"responses": {}}, "201: is gone"),
        ({"got": {"id": GONE}}, "each > id: is gone"),
        ({"got": {"id": int}}, "id: gives"),
        ({"got": {"id": str | None}}, "id: gives"),
        ({"got": {"id": object}}, "id: gives"),
        ({"got": {"id": (str, "")}}, "id: always"),
        ({"got": {"at": str}}, "at: offers"),
        ({"got": {"kind": ONE}}, "kind: offers"),
        ({"also": "/b"}, None),
        ({"query": {"q": (str, "")}}, None),
        ({"query": {"limit": (int, Field(10, ge=0))}}, None),
        ({"sent": {"more": (model("More", {"needed": int}) | None, None)}}, None),
        ({"sent": {"name": (str | None, None)}}, None),
        ({"sent": {"kind": (THREE, "a")}}, None),
        ({"sent": {"kind": (str, "a")}}, None),
        ({"responses": {201: {}, 202: {}}}, None),
        ({"got": {"more": str}}, None),
        ({"got": {"size": int}}, None),
        ({"got": {"kind": THREE}}, None),
    ],
)
def test_a_change_to_the_api(change, expected):
    check(api, change, expected)


def test_prose_and_the_names_of_models_are_not_recorded():
    assert api(name="Other", description="Words.", summary="More", tags=["t"]) == api()


def test_the_parts_of_what_is_gone_are_not_listed():
    assert comparing.breaks(api(), api(path="/b")) == ["POST /a: is gone"]


def error_codes(**change):
    codes = {"not_found": 404} | change
    kinds = {code: SimpleNamespace(code=code, status=status) for code, status in codes.items()}
    return describing.of_errors(SimpleNamespace(**{c: k for c, k in kinds.items() if k.status}))


@pytest.mark.parametrize(
    ("change", "expected"),
    [({"not_found": None}, "is gone"), ({"not_found": 410}, "status"), ({"new": 400}, None)],
)
def test_a_change_to_the_error_codes(change, expected):
    check(error_codes, change, expected)


def function(parameters):
    """One with these parameters, as they would be written."""
    scope = {}
    exec(f"def function({parameters}): ...", globals(), scope)
    return scope["function"]


def flag(*spellings, envvar="JOBS", **more):
    return typer.Option(*spellings or ("--jobs", "-j"), envvar=envvar, **{"min": 1} | more)


def commands(word="add", also=None, **change):
    parameters = {
        "arguments": "source: str, target: str",
        "jobs": "jobs: Annotated[int, flag()] = 4",
        "kind": "kind: TWO = 'a'",
        "ports": "port: list[str] | None = None",
        "force": "force: bool = False",
    } | change
    app, group = typer.Typer(add_completion=False), typer.Typer()
    group.command(word)(function(", ".join(filter(None, parameters.values()))))
    app.add_typer(group, name="user")
    if also:
        app.command(also)(function("needed: str"))
    return describing.of_commands(app)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"word": "create"}, "strongroom user add: is gone"),
        ({"arguments": "source: str"}, "TARGET: is gone"),
        ({"arguments": "target: str, source: str"}, "SOURCE: position"),
        ({"arguments": "source: str, target: int"}, "TARGET: takes"),
        ({"arguments": "source: str, target: str, more: str"}, "MORE: is new, and required"),
        ({"jobs": None}, "--jobs: is gone"),
        ({"jobs": "jobs: Annotated[int, flag('--jobs')] = 4"}, "-j: is gone"),
        ({"jobs": "jobs: Annotated[int, flag(envvar='OTHER')] = 4"}, "--jobs: offers"),
        ({"jobs": "jobs: Annotated[int, flag(envvar=None)] = 4"}, "--jobs: offers"),
        ({"jobs": "jobs: Annotated[int, flag()] = 8"}, "--jobs: default"),
        ({"jobs": "jobs: Annotated[int, flag()]"}, "--jobs: required"),
        ({"jobs": "jobs: Annotated[int, flag(max=9)] = 4"}, "--jobs: max"),
        ({"kind": "kind: ONE = 'a'"}, "--kind: choices"),
        ({"ports": "port: str | None = None"}, "--port: offers"),
        ({"force": "force: int = 0"}, "--force: switch"),
        ({"more": "*, more: Annotated[str, typer.Option()]"}, "--more: is new, and required"),
        ({"also": "pairs"}, None),
        ({"more": "more: str = ''"}, None),
        ({"more": "more: Annotated[str, typer.Argument()] = ''"}, None),
        ({"arguments": "source: str, target: Annotated[str, typer.Argument()] = '.'"}, None),
        ({"jobs": "jobs: Annotated[float, flag(min=0)] = 4"}, None),
        ({"kind": "kind: THREE = 'a'"}, None),
    ],
)
def test_a_change_to_the_commands(change, expected):
    check(commands, change, expected)


def settings(prefix="APP_", **change):
    class Base(BaseSettings):
        model_config = SettingsConfigDict(env_prefix=prefix)

    fields = {"port": (int, Field(80, le=999)), "url": (str | None, None), "kind": (TWO, "a")}
    return describing.of_settings(model("Settings", fields | change, __base__=Base))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"prefix": "OTHER_"}, "APP_PORT: is gone"),
        ({"url": GONE}, "APP_URL: is gone"),
        ({"url": str | None}, "APP_URL: required"),
        ({"url": (str | None, "x")}, "APP_URL: default"),
        ({"url": (str | None, Field(default_factory=lambda: "x"))}, "APP_URL: default"),
        ({"port": (int, Field(80, le=99))}, "APP_PORT: max"),
        ({"kind": (ONE, "a")}, "APP_KIND: choices"),
        ({"more": int}, "APP_MORE: is new, and required"),
        ({"more": (int, 0)}, None),
        ({"port": (int, 80)}, None),
    ],
)
def test_a_change_to_the_settings(change, expected):
    check(settings, change, expected)


def library(init="file, key, *, kind: TWO | None = None", base=ValueError, methods=(), **change):
    methods = {"__init__": init, "read": "size=-1", "__enter__": ""} | dict(methods)
    members = {
        name: function(f"self, {text}") for name, text in methods.items() if text is not GONE
    }
    names = {
        "Reader": type("Reader", (), members),
        "Error": type("Error", (base,), {}),
        "new_key": function(""),
        "CIPHERS": ("a", "b"),
    } | change
    public = [name for name, value in names.items() if value is not GONE]
    return describing.of_library(SimpleNamespace(__all__=public, **names))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"new_key": GONE}, "new_key: is gone"),
        ({"new_key": function("size")}, "size: is new, and required"),
        ({"CIPHERS": ("a", "c")}, "CIPHERS: offers"),
        ({"base": Exception}, "Error: offers"),
        ({"init": "key, file, *, kind: TWO | None = None"}, "key: position"),
        ({"init": "file, *, key, kind: TWO | None = None"}, "key: position"),
        ({"init": "file, /, key, *, kind: TWO | None = None"}, "file: demands"),
        ({"init": "file, secret, *, kind: TWO | None = None"}, "key: is gone"),
        ({"init": "file, key, *, kind: TWO | None"}, "kind: required"),
        ({"init": "file, key, *, kind: ONE | None = None"}, "kind: choices"),
        ({"methods": {"read": GONE}}, "read(): is gone"),
        ({"methods": {"__enter__": GONE}}, "__enter__(): is gone"),
        ({"methods": {"read": "size=1"}}, "size: default"),
        ({"more": function("needed")}, None),
        ({"CIPHERS": ("a", "b", "c")}, None),
        ({"base": UnicodeError}, None),
        ({"init": "file, key, kind: THREE | None = None, *, more=0"}, None),
        ({"methods": {"peek": "size"}}, None),
    ],
)
def test_a_change_to_the_library(change, expected):
    check(library, change, expected)


def test_what_is_shown_is_recorded_and_an_unnamed_break_changes_no_snapshot(tmp_path):
    def record(surface, docs="", step="None."):
        changelog = f"## New\n### Upgrading\n- {step}\n"
        found = recording.record({"settings": surface}, docs, changelog, tmp_path)
        return found, [name.rpartition("_")[2] for name in recording.recorded("settings", tmp_path)]

    (tmp_path / "settings.json").write_text("{}")
    assert record(settings(), "`APP_URL`") == ([], ["settings", "URL"])
    assert record(settings(port=GONE)) == ([], ["settings", "URL"])
    broken, gone = settings(url=GONE), ["settings: settings > APP_URL: is gone"]
    assert record(broken, "`APP_KIND`") == (gone, ["settings", "URL"])
    assert record(broken, "`APP_KIND`", "Unset `APP_URL`.") == ([], ["settings", "KIND"])
