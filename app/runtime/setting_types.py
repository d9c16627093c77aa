"""The kinds of value that settings have, each read as people type it."""

import ipaddress
import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from app.runtime import locations
from app.runtime.durations import DAY, HOUR, SECOND, parse_duration
from app.runtime.errors import StartError
from app.runtime.sizes import parse_size


def _typed_size(value: object) -> object:
    return parse_size(value) if isinstance(value, str) else value


Size = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_typed_size)]
"""Bytes, written as 10, 500 MB or 2 GiB."""


def _counted_in(unit: int) -> BeforeValidator:
    return BeforeValidator(
        lambda value: parse_duration(value, unit) if isinstance(value, str) else value
    )


_Span = Annotated[float, Field(gt=0, le=1_000_000)]
Seconds = Annotated[_Span, _counted_in(SECOND)]
UnboundedSeconds = Annotated[float, Field(gt=0), _counted_in(SECOND)]
WholeSeconds = Annotated[int, Field(gt=0), _counted_in(SECOND)]
Delay = Annotated[int, Field(ge=0, le=3600), _counted_in(SECOND)]
Hours = Annotated[_Span, _counted_in(HOUR)]
Days = Annotated[_Span, _counted_in(DAY)]

_Interval = Annotated[float, Field(ge=0, le=1_000_000)]
"""Between runs of a job. 0 turns the job off."""
HoursBetween = Annotated[_Interval, _counted_in(HOUR)]
DaysBetween = Annotated[_Interval, _counted_in(DAY)]

Location = Annotated[Path, BeforeValidator(locations.local)]


def _not_the_secret(value: str | Path) -> str | Path:
    """Messages quote paths. So a relative one must exist, as a secret in its place would not."""
    path = Path(os.path.expanduser(value))  # noqa: PTH111
    if not path.is_absolute() and not path.exists():
        raise ValueError("There is no such file. Give the path of a file that holds the secret.")
    return value


SecretFile = Annotated[Location, BeforeValidator(_not_the_secret)]


def secret_from(value: SecretStr | None, file: Path | None, *, exact: bool = False) -> str | None:
    """A secret that may be given as a variable or in a file, less what an editor puts around it.

    With `exact`, a file loses only its last line ends.
    """
    if value is not None:
        return value.get_secret_value()
    if file is None:
        return None
    try:
        text = file.read_text("utf-8-sig")
        return text.rstrip("\r\n") if exact else text.strip()
    except OSError as error:
        raise StartError(f"Can't read {file}: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise StartError(f"{file} must be UTF-8 text.") from None


def _holds_a_secret(file: Path) -> Path:
    """For a secret that is first needed long after the start."""
    try:
        if not secret_from(None, file):
            raise ValueError(f"{file} is empty.")
    except StartError as error:
        raise ValueError(error.detail) from None
    return file


CheckedSecretFile = Annotated[SecretFile, AfterValidator(_holds_a_secret)]
Word = Annotated[str, AfterValidator(str.strip)]


def _keyword(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


AnyCase = BeforeValidator(_keyword)


def _switch(value: object) -> object:
    words = ("true", "t", "yes", "y", "on", "1", "false", "f", "no", "n", "off", "0")
    if isinstance(value, str) and _keyword(value) not in words:
        raise ValueError("Write true or false.")
    return _keyword(value)


Switch = Annotated[bool, BeforeValidator(_switch)]


def _networks(text: str) -> str:
    """uvicorn takes what it can't parse for a name, which no peer ever has."""
    entries = text.replace(",", " ").replace(";", " ").split()
    try:
        if entries != ["*"]:
            entries = [str(ipaddress.ip_network(each, strict=False)) for each in entries]
    except ValueError:
        raise ValueError(
            "Write addresses or networks, like 127.0.0.1, 10.0.0.0/8. A host's name won't do."
        ) from None
    return ",".join(entries)


Networks = Annotated[str, AfterValidator(_networks)]
