"""Turns the database's settings into libpq's options.

libpq cuts a URL at the first `@` or `/`, so part of a password that holds one would become the
host or the database, which its messages quote. Such a URL is refused here, unquoted.
"""

import math
import os
import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from app.runtime.errors import StartError
from app.runtime.settings import Settings, secret_from

_NAME = r"[^@/:?=&;\s]*"
_HOST = r"(\[[\w:.%]+\]|[\w.%~-]*)(:\d{0,5})?"
_URL = re.compile(rf"({_NAME}(:[^@/]*)?@)?{_HOST}(,{_HOST})*(/{_NAME}(\?.*)?|\?[^@]*)?")

_REDIRECTING = (
    "PGHOST",
    "PGHOSTADDR",
    "PGPORT",
    "PGDATABASE",
    "PGUSER",
    "PGSERVICE",
    "PGOPTIONS",
    "PGLOADBALANCEHOSTS",
)
"""These variables could lead to another catalogue than the URL names, and libpq reads them at
every connection. Its variables for passwords and TLS only add to the URL, and stay."""


def options(url: str, settings: Settings) -> dict[str, Any]:
    for name in _REDIRECTING:
        os.environ.pop(name, None)
    defaults = {
        "application_name": "strongroom",
        "client_encoding": "UTF8",
        "connect_timeout": math.ceil(settings.backend_timeout),
        "tcp_user_timeout": math.ceil(1000 * settings.backend_timeout),
        "keepalives_idle": 5,
        "keepalives_interval": 5,
    }
    if (password := secret_from(None, settings.database_password_file, exact=True)) is not None:
        defaults["password"] = password
    # A standby grants advisory locks too, and they exclude nobody on the primary.
    return defaults | _parse(url) | {"target_session_attrs": "read-write"}


def _parse(url: str) -> dict[str, Any]:
    rest = url.strip().partition("://")[2]
    try:
        given = conninfo_to_dict(f"postgresql://{rest}") if _URL.fullmatch(rest) else None
    except (psycopg.ProgrammingError, UnicodeError):  # The error's message may quote the password.
        given = None
    if given is None or ":" in str(given.get("user")) or "@" in str(given.get("host"))[1:]:
        raise StartError(
            "STRONGROOM_DATABASE_URL can't be read. Write it like "
            "postgresql://user:password@host:5432/database. In a password, write @ as %40, / as "
            "%2F and % as %25, or put it into STRONGROOM_DATABASE_PASSWORD_FILE."
        )
    return given
