"""`make docs`: rewrites the manual's tables of settings and commands from the code.

A generated page begins with text that is written by hand. Everything after `MARKER` is replaced.
"""

import os
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import typer
from pydantic.fields import FieldInfo

from app.cli import units
from app.cli.main import cli
from app.runtime.settings import Settings

REFERENCE = Path(__file__).parent.parent / "docs" / "reference"
MARKER = "<!-- `make docs` writes the rest of this page from the code. Don't edit it here. -->\n"

_PREFIX = "STRONGROOM_"
_SECTIONS = {
    "data": "The data folder and the master key",
    "database_url": "PostgreSQL and S3",
    "host": "Serving",
    "smtp_host": "Mail",
    "require_second_factor": "Signing in",
    "log_format": "Logs and upkeep",
    "backup_to": "Scheduled backups",
    "allow_legacy_ciphers": "Ciphers and devices",
    "trash_days": "Retention",
    "max_name_size": "Limits",
}
"""Each heading, under the name of the first setting that follows it."""


def settings_tables() -> Iterator[str]:
    serve = dict(_commands())["strongroom serve"]
    flags = {option.envvar: f"`{option.opts[0]}`" for option in serve.params}
    for name, field in Settings.model_fields.items():
        if not field.description:
            raise ValueError(f"Give the setting {name} a docstring in app/runtime/settings.py.")
        if name in _SECTIONS:
            yield f"\n## {_SECTIONS[name]}\n"
            yield from _table_head("Variable", "Flag", "Default", "Meaning")
        variable = _PREFIX + name.upper()
        default = _setting_default(name, field)
        yield _row(f"`{variable}`", flags.get(variable, ""), default, field.description)


def command_tables() -> Iterator[str]:
    commands = dict(_commands())
    yield ""
    yield from _table_head("Command", "What it does")
    for name, command in commands.items():
        yield _row(f"[`{name}`](#{name.replace(' ', '-')})", command.help.split("\n\n")[0])
    for name, command in commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        options = [each for each in command.params if each not in arguments and not each.hidden]
        usage = [name, *["[OPTIONS]"] * bool(options), *map(_argument_usage, arguments)]
        yield f"\n## {name}\n\n```text\n{' '.join(usage)}\n```\n"
        yield textwrap.fill(command.help, 100)
        described = [each for each in arguments if each.help] + options
        if described:
            yield ""
            yield from _table_head("Argument or option", "Default", "Meaning")
            yield from map(_parameter_row, described)


PAGES: dict[Path, Callable[[], Iterator[str]]] = {
    REFERENCE / "settings.md": settings_tables,
    REFERENCE / "commands.md": command_tables,
}


def render(page: Path) -> str:
    """What the page should hold now."""
    introduction, _ = page.read_text().split(MARKER)
    return introduction + MARKER + "\n".join(PAGES[page]()) + "\n"


def _commands(name: str = "strongroom", command: Any = None) -> Iterator[tuple[str, Any]]:
    """Each command that can be run, under its full name. Typer keeps their classes private."""
    command = command or typer.main.get_command(cli)
    if not hasattr(command, "commands"):
        yield name, command
        return
    for word, inner in command.commands.items():
        if not inner.hidden:
            yield from _commands(f"{name} {word}", inner)


def _setting_default(name: str, field: FieldInfo) -> str:
    with mock.patch.dict(os.environ, clear=True):  # XDG_DATA_HOME would move a default.
        value = field.get_default(call_default_factory=True)
    is_large_size = name.endswith("_size") and value is not None and value >= 2**20
    return _literal(units.size(value) if is_large_size else value)


def _argument_usage(argument: Any) -> str:
    name = (argument.metavar or argument.name).upper()
    return name if argument.required or name.startswith("[") else f"[{name}]"


def _parameter_row(parameter: Any) -> str:
    meaning = parameter.help or ""
    if parameter.param_type_name == "argument":
        return _row(f"`{_argument_usage(parameter)}`", _literal(parameter.default), meaning)
    flags = sorted([*parameter.opts, *parameter.secondary_opts], key=len)
    if not parameter.is_flag:
        choices = "|".join(parameter.type_descriptor.choices or ())
        flags[-1] += f" {parameter.metavar or choices or _value_name(parameter)}"
    if not parameter.envvar:
        meaning += " No variable sets this option."
    return _row(", ".join(f"`{flag}`" for flag in flags), _option_default(parameter), meaning)


def _value_name(option: Any) -> str:
    names = {int: "N", float: "NUMBER", Path: "PATH"}
    return names.get(option.type_descriptor.annotation, "TEXT")


def _option_default(option: Any) -> str:
    if option.required:
        return "Required"
    if isinstance(option.show_default, str):
        return option.show_default
    return "" if option.default is False else _literal(option.default)


def _literal(value: object) -> str:
    if value is None or value == "":
        return ""
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


def _table_head(*titles: str) -> Iterator[str]:
    yield _row(*titles)
    yield "|---" * len(titles) + "|"


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(render(path))
