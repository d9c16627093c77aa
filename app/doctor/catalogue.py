"""Checks of the catalogue."""

import contextlib
from functools import partial
from itertools import islice

from sqlalchemy import Connection, select

from app.db import connection_limit, migrate
from app.db.catalogue import Catalogue
from app.db.schema import versions
from app.db.sqlite import Sqlite
from app.doctor.findings import SkippedError, Verdict, bad, good, warning
from app.doctor.installation import Installation
from app.maintenance import catalogue_check, startup
from app.store import backends, revocation_records

REBUILD = (
    "Stop the server, move the catalogue aside (with SQLite's -wal and -shm files), and run "
    "`strongroom rebuild`."
)
_SAMPLE = 20


def reachable(site: Installation) -> Verdict:
    settings = site.settings()
    if settings.database_url is None:
        site.may_write()
    catalogue = Catalogue(backends.database(settings, read_only=True))
    site.opened.enter_context(contextlib.closing(catalogue))
    database = catalogue.database
    database.require_fit(to_migrate=False)
    if startup.store_described(catalogue) is None:
        advice = "Check the settings. If it is lost, make a new one with `strongroom rebuild`."
        return bad(f"The catalogue {database.where} is missing or empty.", advice)
    site.catalogue.value = catalogue
    return good(f"{database.where} answers.")


def revision(site: Installation) -> Verdict:
    catalogue = site.catalogue()
    found = catalogue.read_now(migrate.revision)
    if catalogue.read_now(migrate.is_behind):
        catalogue.database.require_fit(to_migrate=True)
        advice = "Make a backup, and stop its servers. This release's first start upgrades it."
        return warning(f"An older release wrote the catalogue (revision {found}).", advice)
    site.current.value = catalogue
    return good(f"It is at revision {found}, which is this release's.")


def connections(site: Installation) -> Verdict:
    catalogue, workers = site.catalogue(), site.settings().workers
    if isinstance(catalogue.database, Sqlite):
        raise SkippedError("The catalogue is not in PostgreSQL.")
    limit = catalogue.read_now(connection_limit.limit)
    most = connection_limit.most_workers(limit)
    summary = f"PostgreSQL allows {limit} connections. That is enough for {most} workers in all."
    if workers > most:
        return bad(summary, "Lower STRONGROOM_WORKERS, or raise max_connections.")
    return good(summary)


def matches_store(site: Installation) -> Verdict:
    catalogue, vault = site.current(), site.vault()
    if startup.store_described(catalogue) != vault.ring.store_id:
        advice = "Check STRONGROOM_DATABASE_URL, STRONGROOM_STORE_URL and STRONGROOM_DATA."
        return bad("The catalogue belongs to another store.", advice)
    site.matching.value = catalogue
    # A revocation's row is written before its object, so the store is listed first.
    stored = revocation_records.in_store(vault.objects)
    if unknown := stored - catalogue.read_now(revocation_records.in_catalogue):
        return bad(
            f"The catalogue is older than the store: it lacks {len(unknown)} revocations.",
            "Stop the server, and run `strongroom rebuild --keep`.",
        )
    newest = select(versions.c.id).order_by(versions.c.created_at.desc()).limit(_SAMPLE)
    sample = catalogue.read_now(lambda db: db.scalars(newest).all())
    absent = [each for each in sample if not vault.has_manifest(each)]
    if lost := [each for each in absent if catalogue.read_now(partial(_is_listed, each))]:
        return bad(
            f"The store lacks {len(lost)} of the newest {len(sample)} versions.",
            "Check that the store is no old copy. `strongroom scrub` names all that is missing, "
            "and with --repair-from BACKUP it brings that back.",
        )
    return good("It is this store's, and the store has its newest files.")


def _is_listed(version_id: bytes, db: Connection) -> bool:
    """A version may have been purged since it was sampled."""
    return db.scalar(select(versions.c.id).where(versions.c.id == version_id)) is not None


def integrity(site: Installation) -> Verdict:
    catalogue = site.catalogue()
    if isinstance(catalogue.database, Sqlite):
        catalogue.read_now(startup.check_pages)
    for problem in islice(catalogue_check.problems(site.matching(), site.vault()), 1):
        return bad(problem, f"`strongroom scrub` lists all the damage. {REBUILD}")
    return good("Its sealed records and its tree of folders are intact.")
