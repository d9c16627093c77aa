"""Every setting. Each is read from `STRONGROOM_<NAME>`, and a flag wins over its variable.

A field's docstring is its description in the manual: run `make docs` after changing one.
"""

import os
import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    SecretStr,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.runtime import group_rules, locations, mail_addresses, time_of_day
from app.runtime.setting_types import (
    AnyCase,
    CheckedSecretFile,
    Days,
    DaysBetween,
    Delay,
    Hours,
    HoursBetween,
    Location,
    Networks,
    Seconds,
    SecretFile,
    Size,
    Switch,
    UnboundedSeconds,
    WholeSeconds,
    Word,
)
from app.runtime.setting_types import secret_from as secret_from
from offload.devices.fpga.builds import DEFAULT_BAUD
from offload.scheduler.checks import Verify, verify_named
from offload.scheduler.policy import Policy
from offload.suites import DEFAULT_CIPHER, suite_named

_HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-f]*(:[0-9a-f]*){2,7}", re.ASCII)


def split_ports(text: str) -> list[str]:
    return list(dict.fromkeys(text.replace(",", " ").split()))


def _require(info: ValidationInfo, *names: str) -> None:
    """Raise unless one of these earlier settings is set. A wrong one has a message of its own."""
    if not any(info.data.get(name, True) for name in names):
        raise ValueError(f"It needs {' or '.join(f'STRONGROOM_{each.upper()}' for each in names)}.")


def _xdg_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default) / "strongroom"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="STRONGROOM_",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )

    data: Location = Field(default_factory=lambda: _xdg_folder("XDG_DATA_HOME", "~/.local/share"))
    """The data folder. The default follows `XDG_DATA_HOME`."""
    master_key_file: Location = Field(
        default_factory=lambda: _xdg_folder("XDG_CONFIG_HOME", "~/.config") / "master.key"
    )
    """The file that holds the master key. It must lie outside the data folder. The default follows
    `XDG_CONFIG_HOME`."""
    master_key: SecretStr | None = None
    """The master key itself, in place of a key file."""
    master_passphrase: SecretStr | None = None
    """A passphrase from which the master key is derived, in place of a key file."""
    master_passphrase_file: SecretFile | None = None
    """A file that holds the passphrase."""
    vault_url: str | None = None
    """A Vault server whose transit engine wraps the master key, in place of a key file."""
    vault_token: SecretStr | None = None
    """The token with which Strongroom signs in to Vault."""
    vault_token_file: SecretFile | None = None
    """A file that holds the Vault token."""
    vault_key: str = "transit/strongroom"
    """The transit engine's mount and the key's name, with a slash between them."""

    database_url: SecretStr | None = None
    """A PostgreSQL database for the catalogue, such as `postgresql://user@host/database`. Without
    this setting, the catalogue is an SQLite file in the data folder."""
    database_password_file: SecretFile | None = None
    """A file that holds the database's password, for a URL that has none."""
    store_url: str | None = None
    """A bucket for the store: `s3://bucket` or `s3://bucket/prefix`. Without this setting, the
    store is `store/` in the data folder."""
    s3_endpoint: str | None = None
    """The S3 service's address, such as `http://host:8333`. Without this setting, Amazon's is
    used."""
    s3_region: str | None = None
    """The bucket's region. Without this setting, `us-east-1` is used."""
    s3_access_key: str | None = None
    """The id of the S3 access key."""
    s3_secret_key: SecretStr | None = None
    """The secret of the S3 access key."""
    s3_secret_key_file: SecretFile | None = None
    """A file that holds the S3 secret."""
    s3_use_role: Switch = False
    """`true` signs in to S3 with the role of the instance, the container or the pod, where no
    access key is set."""
    s3_role_endpoint: str | None = None
    """Where to ask for the role's credentials, such as `http://[fd00:ec2::254]`. Without this
    setting, the platform's usual address is used."""
    s3_addressing: Annotated[Literal["path", "host"] | None, AnyCase] = None
    """`host` puts the bucket's name before the endpoint's host, and `path` after it. Without this
    setting, it is `path` where an endpoint is set or the name has a dot, and otherwise `host`."""
    backend_timeout: Seconds = 20
    """Seconds to wait for PostgreSQL, S3, Vault, the mail server or the OpenID provider. A part of
    a large upload gets 45 times as long to reach S3."""

    host: str = "127.0.0.1"
    """The address to listen on. `0.0.0.0` serves other machines too."""
    published_host: str | None = None
    """In a container, the host's address on which its port is published. It only decides whether
    the start warns of plain HTTP. The compose files set it."""
    port: int = Field(default=8000, ge=0, le=65535)
    """The port to listen on. `0` picks a free port."""
    workers: PositiveInt = 1
    """How many processes serve requests."""
    pin_workers: Switch = True
    """On Linux, keep each worker's Python threads on one core, which makes small requests cheaper.
    Turn this off where servers in several containers share few cores."""
    public_url: str | None = None
    """The address that users see, with any sub-path. Set it behind a proxy, and with TLS."""
    tls_cert: Location | None = None
    """A PEM file with the server's certificate, followed by its chain. With this setting, the port
    speaks only HTTPS. A renewed certificate is taken up within seconds."""
    tls_key: SecretFile | None = None
    """A PEM file with the certificate's private key, unless the certificate's file holds it."""
    trusted_proxies: Networks = ""
    """The proxies whose `X-Forwarded-For` and `X-Forwarded-Proto` headers are believed: addresses
    or networks, with commas between them."""
    cors_origins: str = ""
    """The other sites whose pages may make resumable uploads, such as `https://app.example.org`,
    with commas between them. They use a token or a drop link, and never a session."""
    stop_delay: Delay = 0
    """Seconds after SIGTERM in which the server still takes requests, while `/readyz` fails. A load
    balancer then has time to turn to another server. The drain follows."""
    drain_seconds: WholeSeconds = 30
    """Seconds that transfers may go on after SIGTERM."""

    smtp_host: Word | None = None
    """The mail server's name. Mail also needs the public URL and `STRONGROOM_SMTP_FROM`. Without
    this setting, no mail is sent."""
    smtp_security: Annotated[Literal["starttls", "tls", "none"], AnyCase] = "starttls"
    """`starttls`, `tls` from the first byte, or `none` for a relay on a network that you trust."""
    smtp_port: int | None = Field(default=None, ge=1, le=65535)
    """The mail server's port. Without this setting, it is 587 for `starttls`, 465 for `tls` and 25
    for `none`."""
    smtp_from: Annotated[str, AfterValidator(mail_addresses.parse)] | None = None
    """The address that mail comes from."""
    smtp_password: SecretStr | None = None
    """The password for the mail server."""
    smtp_password_file: CheckedSecretFile | None = None
    """A file that holds the mail server's password."""
    smtp_user: Word | None = None
    """The user name for the mail server, if it asks for one."""

    require_second_factor: Switch = False
    """`true` lets nobody in by a password alone. An account with neither TOTP nor a passkey must
    set one up before it can do anything else. Tokens that exist go on working."""
    oidc_issuer: Word | None = None
    """The issuer of an OpenID Connect provider, exactly as the provider writes it. Single sign-on
    also needs the public URL, a client id and its secret."""
    oidc_client_secret: SecretStr | None = None
    """The client's secret, from the provider."""
    oidc_client_secret_file: CheckedSecretFile | None = None
    """A file that holds the client's secret."""
    oidc_client_id: Word | None = None
    """The client's id, from the provider."""
    oidc_name: Word = "single sign-on"
    """What the sign-in page calls the provider, after "Continue with"."""
    oidc_scopes: str = "openid profile email"
    """The scopes to ask for, with spaces between them. Some providers need `groups` too."""
    oidc_new_accounts: Switch = False
    """`true` makes an account for anyone whom the provider signs in. Otherwise a person needs an
    invitation, or connects an account that they have."""
    oidc_quota: Size | None = None
    """The quota of an account that single sign-on makes. Without this setting, it has none."""
    oidc_teams: str = ""
    """Which of the provider's groups are in which teams: `GROUP=TEAM:ROLE`, with semicolons between
    such rules."""
    oidc_groups_claim: Word = "groups"
    """The claim that lists a person's groups."""
    oidc_has_second_factor: Switch = False
    """`true` says that the provider demands a second factor of everyone, so that signing in through
    it meets `STRONGROOM_REQUIRE_SECOND_FACTOR`."""

    log_format: Annotated[Literal["json", "text"], AnyCase] | None = None
    """`text` or `json`. Without this setting, the log is text on a terminal and JSON elsewhere."""
    metrics_token: SecretStr | None = None
    """A bearer token that opens `/metrics` and nothing else."""
    metrics_token_file: SecretFile | None = None
    """A file that holds the metrics token."""
    audit_days: Days = 365
    """Days that the audit log keeps an event."""
    snapshot_hours: HoursBetween = 6
    """Hours between snapshots of the catalogue. `0` turns scheduled snapshots off."""
    snapshots_kept: PositiveInt = 8
    """How many snapshots of the catalogue the store keeps."""
    scrub_days: DaysBetween = 30
    """Days between scrubs. `0` turns scheduled scrubs off."""

    backup_to: Word | None = None
    """Where the server makes its backups: a folder, or `s3://bucket/prefix`. `backup` and `restore`
    use it when they are given no place. Without this setting, the server makes none."""
    backup_at: Annotated[str, AfterValidator(time_of_day.parse)] = "03:00"
    """The time of day of the scheduled backup, in the server's time zone."""
    backup_hours: HoursBetween = 24
    """Hours between scheduled backups, counted from `STRONGROOM_BACKUP_AT`. `168` is each Sunday,
    and `0` turns scheduled backups off."""
    backup_keep_daily: int = Field(default=0, ge=0)
    """Keep the last run of each of this many days. Once any of the three rules is above 0, a backup
    to `STRONGROOM_BACKUP_TO` prunes the runs that none of them keeps."""
    backup_keep_weekly: int = Field(default=0, ge=0)
    """Keep the last run of each of this many weeks."""
    backup_keep_monthly: int = Field(default=0, ge=0)
    """Keep the last run of each of this many months."""
    backup_s3_endpoint: str | None = None
    """The S3 service of a backup's bucket. Without this setting, it is `STRONGROOM_S3_ENDPOINT`."""
    backup_s3_region: Word | None = None
    """The region of a backup's bucket. Without this setting, it is `STRONGROOM_S3_REGION`, or
    `us-east-1` at a service of the backup's own."""
    backup_s3_secret_key: SecretStr | None = None
    """The secret of the backup's S3 access key."""
    backup_s3_secret_key_file: CheckedSecretFile | None = None
    """A file that holds the backup's S3 secret."""
    backup_s3_access_key: Word | None = None
    """The id of the access key for a backup's bucket. Without this setting, the store's is used."""

    allow_legacy_ciphers: Switch = True
    """`false` refuses new uploads in `3des` and `seal`. Files already stored in them still open."""
    cipher: Annotated[str, AnyCase] = DEFAULT_CIPHER
    """The cipher suite for uploads that name none."""
    policy: Annotated[Policy, AnyCase] = "fastest"
    """How the scheduler chooses a device: `fastest` or `spare-cpu`."""
    verify: Annotated[Verify, BeforeValidator(verify_named)] = "twin"
    """How a GPU's 3-DES and SEAL are checked. `twin` compares two keystreams from the GPU, and
    `all` has the CPU recompute them. All other work of a GPU or board is always recomputed."""
    spill_delay: UnboundedSeconds = 0.1
    """Seconds that the `spare-cpu` policy lets a batch lose by waiting for an accelerator."""
    fpga: str = ""
    """The serial ports or pyserial URLs of FPGA boards, with commas between them."""
    fpga_baud: PositiveInt = DEFAULT_BAUD
    """The baud rate that the boards' bitstreams were built for."""

    trash_days: Days | None = None
    """Days after which an item in the trash is deleted for good. Without this setting, items stay
    until a user deletes them."""
    change_days: Days = 90
    """Days for which the change log is kept. A client whose cursor is older must list its folders
    again."""
    version_days: Days | None = None
    """Days after its replacement that an old version is deleted for good. Without this setting, age
    deletes no version."""
    max_old_versions: int | None = Field(default=None, ge=0, lt=2**31)
    """How many old versions a file keeps. Those replaced last are kept. Without this setting, there
    is no limit."""
    s3_undo_days: Days = 7
    """Days for which what an S3 client overwrites or deletes can be brought back. It is then
    deleted for good. The other retention settings don't apply to it."""
    upload_hours: Hours = 168
    """Hours that an unfinished resumable or multipart upload may rest before it expires."""

    max_name_size: Size = 255
    """The longest new name, in bytes of UTF-8."""
    max_path_size: Size = 4096
    """The longest new path, in bytes of UTF-8."""
    max_file_size: Size = 2**40
    """The largest file."""
    max_json_size: Size = 2**20
    """The largest request body that is not a file."""
    max_connections: PositiveInt = 2048
    """How many connections each worker takes. Further requests get a plain 503."""
    body_timeout: UnboundedSeconds = 60
    """Seconds that a request may be silent. A client that reads nothing of a download gets ten
    times as long."""
    login_failures_per_account: PositiveInt = 10
    """How many failed sign-ins an account or a link may have within the login window."""
    login_failures_per_address: PositiveInt = 30
    """How many failed sign-ins an address may have within the login window. An IPv6 /64 counts as
    one address."""
    login_window: WholeSeconds = 900
    """Seconds for which a failed sign-in counts."""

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
        origin = r"(?i:https?)://(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?"
        found = re.fullmatch(rf"({origin})((?:/[\w.~-]+)*)/?", url, re.ASCII)
        if not found or int(found[2] or 0) > 65535:
            raise ValueError(
                "Write it like https://example.org or https://example.org:8443/files. Write a host "
                "that has other than ASCII letters in its xn-- form."
            )
        return found[1].lower() + found[3]

    @field_validator("tls_key")
    @classmethod
    def _key_of_certificate(cls, key: Path | None, info: ValidationInfo) -> Path | None:
        if key is not None:
            _require(info, "tls_cert")
        return key

    @field_validator("tls_cert")
    @classmethod
    def _https_url(cls, file: Path | None, info: ValidationInfo) -> Path | None:
        if file is not None and (info.data.get("public_url") or "").startswith("http://"):
            raise ValueError("With a certificate, STRONGROOM_PUBLIC_URL must begin with https://.")
        return file

    @field_validator("host")
    @classmethod
    def _listening_host(cls, host: str) -> str:
        host = host.strip().removeprefix("[").removesuffix("]").lower()
        if not re.fullmatch(_HOST, host.partition("%")[0]):
            raise ValueError("Write only an address or a name, like 0.0.0.0, with no port.")
        return host

    @field_validator("cors_origins")
    @classmethod
    def _origins(cls, text: str) -> str:
        """Spell each as a browser's Origin header does."""
        origins = []
        for typed in text.lower().replace(",", " ").split():
            found = re.fullmatch(r"(https?)://([\w.-]+|\[[\da-f:]+\])(:\d+)?/?", typed, re.ASCII)
            if found is None:
                raise ValueError("Write each like https://app.example.org, with no path and no *.")
            is_usual = found[3] == {"http": ":80", "https": ":443"}[found[1]]
            origins.append(f"{found[1]}://{found[2]}{'' if is_usual else found[3] or ''}")
        return ",".join(origins)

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

    @field_validator("backup_to")
    @classmethod
    def _backup_place(cls, place: str | None) -> str | None:
        return None if place is None else str(locations.of_backup(place))

    @field_validator("backup_s3_access_key")
    @classmethod
    def _backup_login(cls, key: str | None, info: ValidationInfo) -> str | None:
        if key is not None:
            _require(info, "backup_s3_secret_key", "backup_s3_secret_key_file")
            return key
        for name in ("endpoint", "secret_key", "secret_key_file"):
            if info.data.get(f"backup_s3_{name}"):
                raise ValueError(f"STRONGROOM_BACKUP_S3_{name.upper()} needs it.")
        return None

    @field_validator("s3_endpoint", "s3_role_endpoint", "backup_s3_endpoint", "vault_url")
    @classmethod
    def _service_url(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://[^/?#@\s]+(/[^?#\s]*)?", url):
            raise ValueError("Write it like https://host or http://host:port.")
        return url and url.rstrip("/")

    @field_validator("smtp_host")
    @classmethod
    def _mail_host(cls, host: str | None, info: ValidationInfo) -> str | None:
        if host is not None:
            if not re.fullmatch(_HOST, host):
                raise ValueError("Write only the name, like mail.example.org, with no port.")
            _require(info, "public_url")
        return host

    @field_validator("smtp_from")
    @classmethod
    def _mail_sender(cls, address: str | None, info: ValidationInfo) -> str | None:
        if address is not None:
            _require(info, "smtp_host")
        elif info.data.get("smtp_host"):
            raise ValueError("Mail needs it: the address that mail comes from.")
        return address

    @field_validator("smtp_user")
    @classmethod
    def _mail_login(cls, user: str | None, info: ValidationInfo) -> str | None:
        password = secret_from(info.data.get("smtp_password"), info.data.get("smtp_password_file"))
        if user is None:
            if password is not None:
                raise ValueError("The mail server's password needs it.")
            return None
        _require(info, "smtp_password", "smtp_password_file")
        if info.data.get("smtp_security") == "none":
            raise ValueError("With STRONGROOM_SMTP_SECURITY=none, its password would be exposed.")
        if not f"{user}{password}".isascii():
            raise ValueError("It and its password can have only ASCII characters.")
        return user

    @field_validator("oidc_issuer")
    @classmethod
    def _issuer_url(cls, url: str | None, info: ValidationInfo) -> str | None:
        if url is not None:
            origin = r"https://[^/?#@\s]+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?"
            if not re.fullmatch(rf"({origin})(/[^?#\s]*)?", url) or "/.well-known/" in url:
                raise ValueError("Write it like https://id.example.org, without /.well-known/.")
            _require(info, "public_url")
        return url

    @field_validator("oidc_client_id")
    @classmethod
    def _client(cls, client_id: str | None, info: ValidationInfo) -> str | None:
        if client_id is not None:
            _require(info, "oidc_issuer")
            _require(info, "oidc_client_secret", "oidc_client_secret_file")
        elif info.data.get("oidc_issuer"):
            raise ValueError("Single sign-on needs it: the client's id, from the provider.")
        return client_id

    @field_validator("oidc_scopes")
    @classmethod
    def _scopes(cls, text: str) -> str:
        if "openid" not in (scopes := text.replace(",", " ").split()):
            raise ValueError("It must include openid.")
        return " ".join(scopes)

    @field_validator("oidc_teams")
    @classmethod
    def _group_rules(cls, text: str) -> str:
        group_rules.parse(text)
        return text

    @property
    def base_path(self) -> str:
        """The sub-path that a proxy serves us under, with no slash at its end."""
        return urlsplit(self.public_url or "").path

    def as_environment(self) -> dict[str, str]:
        """Less the secrets, which have no flags and so are in the environment already."""
        secrets = {name for name, value in self if isinstance(value, SecretStr)}
        values = self.model_dump(mode="json", exclude_none=True, exclude=secrets)
        return {f"STRONGROOM_{name.upper()}": _written(value) for name, value in values.items()}


VARIABLES = frozenset(f"STRONGROOM_{name.upper()}" for name in Settings.model_fields)


def _written(value: object) -> str:
    """A number with neither an exponent nor just three decimals, which is refused as unclear."""
    return f"{value:.12f}" if isinstance(value, float) else str(value)
