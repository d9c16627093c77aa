"""Every setting. Each is read from `STRONGROOM_<NAME>`, and a flag wins over its variable."""

import os
import re
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from offload.devices.fpga.builds import DEFAULT_BAUD
from offload.scheduler.checks import Verify
from offload.scheduler.policy import Policy
from offload.suites import DEFAULT_CIPHER, suite_named


def _plain_size(value: object) -> object:
    """pydantic alone would read "1,000" and "1 000" as 1."""
    if isinstance(value, str) and not re.fullmatch(r"\s*\d+(\.\d+)?\s*[a-zA-Z]*\s*", value):
        raise ValueError("Write a size like 10, 500MB or 2GiB.")
    return value


Size = Annotated[ByteSize, Field(ge=0, lt=2**63), BeforeValidator(_plain_size)]
"""Bytes, written as 10, 500MB or 2GiB."""

Span = Annotated[float, Field(gt=0, le=1_000_000)]

Location = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


def split_ports(text: str) -> list[str]:
    return list(dict.fromkeys(text.replace(",", " ").split()))


def _xdg_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default) / "strongroom"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="STRONGROOM_", env_ignore_empty=True, frozen=True)

    data: Location = Field(default_factory=lambda: _xdg_folder("XDG_DATA_HOME", "~/.local/share"))
    master_key_file: Location = Field(
        default_factory=lambda: _xdg_folder("XDG_CONFIG_HOME", "~/.config") / "master.key"
    )

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    workers: PositiveInt = 1
    public_url: str | None = None
    trusted_proxies: str = ""

    allow_legacy_ciphers: bool = True
    cipher: str = DEFAULT_CIPHER
    policy: Policy = "fastest"
    verify: Verify = "sample"
    spill_delay: PositiveFloat = 0.1
    fpga: str = ""
    fpga_baud: PositiveInt = DEFAULT_BAUD

    trash_days: Span | None = None
    version_days: Span | None = None
    max_old_versions: int | None = Field(default=None, ge=0, lt=2**31)
    upload_hours: Span = 168

    max_name_size: Size = ByteSize(255)
    max_path_size: Size = ByteSize(4096)
    max_file_size: Size = ByteSize(2**40)
    max_json_size: Size = ByteSize(2**20)
    max_connections: PositiveInt = 2048
    body_timeout: PositiveFloat = 60
    login_failures_per_account: PositiveInt = 10
    login_failures_per_address: PositiveInt = 30
    login_window: PositiveInt = 900

    @field_validator("cipher")
    @classmethod
    def _usable_cipher(cls, name: str, info: ValidationInfo) -> str:
        if suite_named(name).legacy and not info.data.get("allow_legacy_ciphers", True):
            raise ValueError("It is a legacy cipher, and STRONGROOM_ALLOW_LEGACY_CIPHERS is off.")
        return name

    @field_validator("public_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        if not re.fullmatch(r"https?://[^/?#@\s]+(/[\w.~-]+)*/?", url, re.ASCII):
            raise ValueError("Write it like https://example.org or https://example.org/files.")
        return url.rstrip("/")

    @property
    def base_path(self) -> str:
        """The sub-path that a proxy serves us under, with no slash at its end."""
        return urlsplit(self.public_url or "").path

    def as_environment(self) -> dict[str, str]:
        values = self.model_dump(mode="json", exclude_none=True)
        return {f"STRONGROOM_{name.upper()}": str(value) for name, value in values.items()}
