"""Makes the `STRONGROOM_*` variables what their writer meant, before anything reads them."""

import difflib
import io
import os
import re
from collections.abc import Collection
from pathlib import Path

from dotenv.parser import parse_stream

from app.runtime.errors import StartError

PREFIX = "STRONGROOM_"
SETTINGS_FILE = "STRONGROOM_SETTINGS_FILE"

_SERVICE_LINK = re.compile(r"(tcp|udp|sctp)://\S+:\d+")
"""Kubernetes puts this into NAME_PORT for each service, and one may be called strongroom."""
_KUBERNETES = re.compile(r"(_|^)(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)\w*)$")
_TAKEN_AS_IT_IS = re.compile(r"(PASSPHRASE|PASSWORD)$")
"""A space or a quotation mark may be part of these."""
_SECRET = re.compile(r"(PASSPHRASE|PASSWORD|CLIENT_SECRET)$")
"""Those that people make up."""
_LEAST_LIKENESS = 0.8


def prepare(known: Collection[str]) -> None:
    """Add the settings file's variables, and tidy them all. `known` are the settings' variables."""
    if file := os.environ.pop(SETTINGS_FILE, "").strip():
        for name, value in read_file(Path(file), known).items():
            if not os.environ.get(name):
                os.environ[name] = value
    for typed in [name for name in os.environ if name.upper().startswith(PREFIX)]:
        name, value = typed.upper(), os.environ.pop(typed)
        if name.endswith("_PORT") and _SERVICE_LINK.fullmatch(value):
            continue
        if not _TAKEN_AS_IT_IS.search(name):
            value = value.strip()
            if re.fullmatch(r"([\"']).*\1", value):
                raise StartError(
                    f"{name}: Its value has quotation marks around it. Leave them out: "
                    "`docker run --env-file`, for one, doesn't remove them."
                )
        if value and (name == typed or not os.environ.get(name)):
            os.environ[name] = value


def refuse_near_misses(known: Collection[str], others: Collection[str]) -> None:
    """A misspelt setting would be ignored. `others` are the variables of commands' options."""
    names = [each.removeprefix(PREFIX) for each in (*known, SETTINGS_FILE)]
    for variable in os.environ:
        start, _, name = variable.upper().replace("-", "_").partition("_")
        is_ours = difflib.SequenceMatcher(None, start, "STRONGROOM").ratio() >= _LEAST_LIKENESS
        if not is_ours or variable in known or variable in others or _KUBERNETES.search(name):
            continue
        stem = re.sub(r"_(DIR|DIRECTORY|FOLDER|PATH|FILE)$", "", name)
        meant = difflib.get_close_matches(name, names, 1, _LEAST_LIKENESS)
        if meant := meant or [each for each in names if stem == each.removesuffix("_FILE")]:
            raise StartError(f"{variable} is not a setting. Did you mean {PREFIX}{meant[0]}?")


def read_file(file: Path, known: Collection[str]) -> dict[str, str]:
    """Lines of NAME=value. A message quotes no value, which may be a secret."""
    try:
        text = file.read_text("utf-8-sig")
    except OSError as error:
        raise StartError(f"Can't read the settings in {file}: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise StartError(f"{file} must be UTF-8 text.") from None
    variables = {}
    for binding in parse_stream(io.StringIO(text)):
        entry = binding.original.string
        line = binding.original.line + entry[: -len(entry.lstrip()) or None].count("\n")
        where = f"{file}, line {line}"
        if binding.error or "\0" in entry or (binding.key and binding.value is None):
            raise StartError(f"{where}: Write NAME=value, with any quotation mark closed.")
        if binding.key is None:
            continue
        name = binding.key.upper()
        if PREFIX + name in known:
            raise StartError(f"{where}: {binding.key} is not a setting. Write {PREFIX}{name}.")
        if name in variables:
            raise StartError(f"{where}: {name} is set a second time. Remove one of the two.")
        variables[name] = binding.value or ""
        if _SECRET.search(name) and not _is_literal(variables[name], entry.partition("=")[2]):
            raise StartError(
                f"{where}: A # or a backslash would change {name}. Put single quotation marks "
                "around the value, or put it into a file of its own."
            )
    return variables


def _is_literal(value: str, typed: str) -> bool:
    """A store sealed with part of a passphrase would not open with the one that was noted down."""
    typed = typed.strip()
    quote = typed[:1] if typed.startswith(("'", '"')) else ""
    return typed.startswith(f"{quote}{value}{quote}") if quote else typed == value
