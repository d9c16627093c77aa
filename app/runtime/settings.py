"""Every setting. Each is read from `STRONGROOM_<NAME>`, and a flag wins over its variable."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.runtime import locations
from app.runtime.errors import StartError
from app.runtime.sizes import parse_size
from offload.devices.fpga.builds import DEFAULT_BAUD
from offload.scheduler.checks import Verify, verify_named
from offload.scheduler.policy import Policy
from offload.suites import DEFAULT_CIPHER, suite_named


def _typed_size(value: object) -> object:
    return parse_size(value) if isinstance(value, str) else value


Size = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_typed_size)]
"""Bytes, written as 10, 500 MB or 2 GiB."""

Span = Annotated[float, Field(gt=0, le=1_000_000)]

Interval = Annotated[float, Field(ge=0, le=1_000_000)]
"""Between runs of a job. 0 turns the job off."""

Location = Annotated[Path, BeforeValidator(locations.local)]


def _not_the_secret(value: str | Path) -> str | Path:
    """Messages quote paths. So a relative one must exist, as a secret in its place would not."""
    path = Path(os.path.expanduser(value))  # noqa: PTH111
    if not path.is_absolute() and not path.exists():
        raise ValueError("There is no such file. Give the path of a file that holds the secret.")
    return value


SecretFile = Annotated[Location, BeforeValidator(_not_the_secret)]


def split_ports(text: str) -> list[str]:
    return list(dict.fromkeys(text.replace(",", " ").split()))


def secret_from(value: SecretStr | None, file: Path | None) -> str | None:
    """A secret that may be given as a variable or in a file, less what an editor puts around it."""
    if value is not None:
        return value.get_secret_value()
    if file is None:
        return None
    try:
        return file.read_text("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise StartError(f"Can't read {file}: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise StartError(f"{file} must be UTF-8 text.") from None


def _xdg_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default) / "strongroom"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="STRONGROOM_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data: Location = Field(default_factory=lambda: _xdg_folder("XDG_DATA_HOME", "~/.local/share"))
    master_key_file: Location = Field(
        default_factory=lambda: _xdg_folder("XDG_CONFIG_HOME", "~/.config") / "master.key"
    )
    master_key: SecretStr | None = None
    master_passphrase: SecretStr | None = None
    master_passphrase_file: SecretFile | None = None
    vault_url: str | None = None
    vault_token: SecretStr | None = None
    vault_token_file: SecretFile | None = None
    vault_key: str = "transit/strongroom"

    database_url: SecretStr | None = None
    database_password_file: SecretFile | None = None
    store_url: str | None = None
    s3_endpoint: str | None = None
    s3_region: str | None = None
    s3_access_key: str | None = None
    s3_secret_key: SecretStr | None = None
    s3_secret_key_file: SecretFile | None = None
    backend_timeout: Span = 20

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    workers: PositiveInt = 1
    pin_workers: bool = True
    public_url: str | None = None
    trusted_proxies: str = ""
    drain_seconds: PositiveInt = 30

    log_format: Literal["json", "text"] | None = None
    metrics_token: SecretStr | None = None
    metrics_token_file: SecretFile | None = None
    audit_days: Span = 365
    snapshot_hours: Interval = 6
    snapshots_kept: PositiveInt = 8
    scrub_days: Interval = 30

    allow_legacy_ciphers: bool = True
    cipher: str = DEFAULT_CIPHER
    policy: Policy = "fastest"
    verify: Annotated[Verify, BeforeValidator(verify_named)] = "all"
    spill_delay: PositiveFloat = 0.1
    fpga: str = ""
    fpga_baud: PositiveInt = DEFAULT_BAUD

    trash_days: Span | None = None
    version_days: Span | None = None
    max_old_versions: int | None = Field(default=None, ge=0, lt=2**31)
    upload_hours: Span = 168

    max_name_size: Size = 255
    max_path_size: Size = 4096
    max_file_size: Size = 2**40
    max_json_size: Size = 2**20
    max_connections: PositiveInt = 2048
    body_timeout: PositiveFloat = 60
    login_failures_per_account: PositiveInt = 10
    login_failures_per_address: PositiveInt = 30
    login_window: PositiveInt = 900

    @field_validator("master_key_file", mode="before")
    @classmethod
    def _not_the_key(cls, value: str | Path) -> str | Path:
        if re.fullmatch(r"[0-9a-fA-F]{64}|[A-Za-z0-9+/]{43}=", str(value).strip()):
            raise ValueError("That is a key, and no path. A key goes into STRONGROOM_MASTER_KEY.")
        return value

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

    @field_validator("database_url")
    @classmethod
    def _postgres_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url is not None and not re.match(
            r"postgres(ql)?(\+psycopg)?://", url.get_secret_value()
        ):
            raise ValueError("Write it like postgresql://user@host/database.")
        return url

    @field_validator("store_url")
    @classmethod
    def _bucket_url(cls, url: str | None) -> str | None:
        if url is not None and not locations.BUCKET.fullmatch(url):
            raise ValueError("Write it like s3://bucket or s3://bucket/prefix.")
        return url and url.rstrip("/")

    @field_validator("s3_endpoint", "vault_url")
    @classmethod
    def _service_url(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://[^/?#@\s]+(/[^?#\s]*)?", url):
            raise ValueError("Write it like https://host or http://host:port.")
        return url and url.rstrip("/")

    @property
    def base_path(self) -> str:
        """The sub-path that a proxy serves us under, with no slash at its end."""
        return urlsplit(self.public_url or "").path

    def as_environment(self) -> dict[str, str]:
        """Less the secrets, which have no flags and so are in the environment already."""
        secrets = {name for name, value in self if isinstance(value, SecretStr)}
        values = self.model_dump(mode="json", exclude_none=True, exclude=secrets)
        return {f"STRONGROOM_{name.upper()}": str(value) for name, value in values.items()}
