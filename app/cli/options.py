"""The flags that commands share, and their way into `Settings`."""

import os
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from app.runtime import environment
from app.runtime.errors import StartError
from app.runtime.settings import VARIABLES, Settings, split_ports

_OPTION_VARIABLES: set[str] = set()


def flag(name: str, text: str, **more: Any) -> Any:
    """A flag that can also be given as its `STRONGROOM_*` variable."""
    variable = "STRONGROOM_" + name.upper().replace("-", "_")
    _OPTION_VARIABLES.add(variable)
    return typer.Option(f"--{name}", help=text, envvar=variable, **more)


Data = Annotated[
    Path | None, flag("data", "The data folder.", show_default="~/.local/share/strongroom")
]
MasterKeyFile = Annotated[
    Path | None,
    flag(
        "master-key-file",
        "The master key, outside the data folder.",
        show_default="~/.config/strongroom/master.key",
    ),
]
Fpga = Annotated[
    list[str] | None,
    flag("fpga", "A board's serial port or pyserial URL. Repeat it for more.", metavar="PORT"),
]
FpgaBaud = Annotated[int, flag("fpga-baud", "The rate that the bitstream was built for.", min=1)]


def ports_of(fpga: list[str] | None) -> list[str]:
    return split_ports(",".join(fpga or ()))


def load_settings(**flags: Any) -> Settings:
    environment.refuse_near_misses(VARIABLES, _OPTION_VARIABLES)
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        faults = [
            f"{_spelling(str(fault['loc'][0]), flags)}: {fault['msg']}".replace("Value error, ", "")
            for fault in error.errors()
        ]
        raise StartError("\n".join(faults)) from None


def announce_new_store(where: str, about_the_key: str) -> None:
    typer.echo(
        f"Made a new store in {where}.\n\n{textwrap.indent(about_the_key, '  ')}\n"
        "  If you lose it, you lose every file: nobody can get them back.\n",
        err=True,
    )


def _spelling(setting: str, flags: dict[str, Any]) -> str:
    variable = f"STRONGROOM_{setting.upper()}"
    if setting in flags and variable not in os.environ:
        return f"--{setting.replace('_', '-')}"
    return variable
