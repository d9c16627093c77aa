"""Runs every check in order. A fault stops only the checks that need what it has broken."""

import http.client
from collections.abc import Callable, Iterator

from sqlalchemy.exc import DBAPIError

from app.doctor import catalogue, certificate, clock, key, proxy, store
from app.doctor.findings import Finding, SkippedError, Verdict
from app.doctor.installation import Installation
from app.monitoring import status
from app.runtime.errors import StartError, StrongroomError
from app.runtime.settings import Settings

_STORE = "Check that the disk is mounted and writable, or that the service runs and allows it."
_DATABASE = f"Check that the database runs. If it is damaged: {catalogue.REBUILD}"
_KEY = "Check that this user can read the key and the store."
_PROXY = "Look for the cause in the proxy's log."

_CHECKS: tuple[tuple[str, Callable[[Installation], Verdict], str], ...] = (
    ("data folder", store.data_folder, "Run this as the server's user."),
    ("store", store.reachable, _STORE),
    ("store versioning", store.versioning, _STORE),
    ("store writes", store.writable, _STORE),
    ("key", key.opens_store, _KEY),
    ("key file mode", key.file_mode, _KEY),
    ("key file place", key.apart_from_data, _KEY),
    ("key in Vault", key.vault_token, _KEY),
    ("catalogue", catalogue.reachable, _DATABASE),
    ("catalogue revision", catalogue.revision, _DATABASE),
    ("catalogue connections", catalogue.connections, _DATABASE),
    ("catalogue and store", catalogue.matches_store, _DATABASE),
    ("catalogue integrity", catalogue.integrity, catalogue.REBUILD),
    ("clock and NTP", clock.synchronised, ""),
    ("clock and database", clock.against_database, _DATABASE),
    ("clock and bucket", clock.against_bucket, _STORE),
    ("clock and records", clock.against_records, _DATABASE),
    ("certificate", certificate.usable, ""),
    ("certificate names", certificate.names, ""),
    ("public URL", proxy.reachable, _PROXY),
    ("proxy headers", proxy.headers, _PROXY),
    ("proxy client address", proxy.client_address, _PROXY),
    ("proxy body limit", proxy.body_limit, _PROXY),
    ("proxy ETag", proxy.etag, _PROXY),
    ("proxy buffering", proxy.buffering, _PROXY),
    ("proxy methods", proxy.methods, _PROXY),
    ("proxy paths", proxy.encoded_paths, _PROXY),
)
"""Each check's name, its function, and the advice for an error that brings none of its own."""
_STATUS_NAMES = {"key": "key export"}


def run(settings: Settings | None) -> Iterator[Finding]:
    """`settings` is None if they are too wrong to say where the installation is."""
    with Installation(settings) as site:
        for name, check, advice in _CHECKS:
            try:
                yield Finding(name, *check(site))
            except Exception as error:
                yield _failure(name, error, advice)
        try:
            for each in status.checks(site.open_store()):
                name = _STATUS_NAMES.get(each.name, each.name)
                yield Finding(name, each.level, each.summary, each.advice)
        except Exception as error:
            for name in ("backup", "scrub", "key export", "data disk"):
                yield _failure(name, error, _DATABASE)


def _failure(name: str, error: Exception, advice: str) -> Finding:
    if isinstance(error, SkippedError):
        return Finding(name, "skipped", str(error))
    if isinstance(error, StartError):  # Its first sentence says what is wrong, and the rest how.
        summary, _, rest = error.detail.removesuffix(" Nothing was changed.").partition(". ")
        return Finding(name, "bad", f"{summary.rstrip('.')}.", rest or advice)
    if isinstance(error, OSError):
        summary = f"Can't use {error.filename or 'it'}: {error.strerror or error}."
    elif isinstance(error, StrongroomError | http.client.HTTPException):
        summary = str(error)
    elif isinstance(error, DBAPIError):
        summary = f"The catalogue can't be used. ({' '.join(str(error.orig).split())})"
    else:  # Its message might hold a secret.
        summary = f"The check failed with {type(error).__name__}."
    return Finding(name, "bad", summary, advice)
