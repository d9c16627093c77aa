"""Brings the catalogue's tables up to this release.

Alembic is loaded only when there is something to do: it would add a tenth to every start.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from sqlalchemy import Connection, String, column, inspect, select, table

from app.db import access_rows, placement, schema, spaces, totals
from app.runtime.errors import StartError
from app.vault.keyring import KeyRing

_PACKAGE = Path(__file__).parent.parent
_FIRST_SEALED = "0006"
_CACHE_KIB = 100_000
_STAMP = table("alembic_version", column("version_num", String))


def revision(db: Connection) -> str | None:
    return db.scalar(select(_STAMP)) if inspect(db).has_table(_STAMP.name) else None


def is_behind(db: Connection) -> bool:
    current = revision(db)
    _require_known(current)
    return current != _revisions()[-1]


def has_seals(db: Connection) -> bool:
    return (revision(db) or "") >= _FIRST_SEALED


def migrate(db: Connection, ring: KeyRing) -> None:
    """The rows of a catalogue from before there were seals are taken on trust, and counted."""
    had_seals = has_seals(db)
    make_tables(db)
    if had_seals:
        return
    with _large_cache(db):
        access_rows.seal_all(db, ring)
        with _without_node_indexes(db):
            placement.set_all_macs(db, ring)
        totals.recount(db)
        spaces.recount(db)
        spaces.restart_logs(db)


@contextmanager
def _large_cache(db: Connection) -> Iterator[None]:
    """Enlarge SQLite's cache: rows aren't stored by id, so each page would be read many times."""
    if db.dialect.name != "sqlite":
        yield
        return
    usual = db.exec_driver_sql("PRAGMA cache_size").scalar_one()
    db.exec_driver_sql(f"PRAGMA cache_size = -{_CACHE_KIB}")
    try:
        yield
    finally:
        db.exec_driver_sql(f"PRAGMA cache_size = {usual}")


@contextmanager
def _without_node_indexes(db: Connection) -> Iterator[None]:
    """PostgreSQL adds each updated row to every index, which is slower than building them anew.

    After an error, the transaction's rollback brings the indexes back.
    """
    if db.dialect.name != "postgresql":
        yield
        return
    for index in schema.nodes.indexes:
        index.drop(db)
    db.exec_driver_sql("ALTER TABLE nodes DROP CONSTRAINT uq_nodes_name_hash")
    yield
    db.exec_driver_sql("ALTER TABLE nodes ADD CONSTRAINT uq_nodes_name_hash UNIQUE (name_hash)")
    for index in schema.nodes.indexes:
        index.create(db)


def make_tables(db: Connection, to: str | None = None) -> None:
    from alembic import command
    from alembic.config import Config

    _require_known(to or revision(db))
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(_scripts()).replace("%", "%%"))
    command.upgrade(config, to or "head")


def _require_known(wanted: str | None) -> None:
    if wanted is not None and wanted not in _revisions():
        raise StartError(
            f"A newer release of Strongroom wrote the catalogue (revision {wanted}). Upgrade."
        )


@cache
def _revisions() -> list[str]:
    """The known revisions, the oldest first. Each script's name begins with its number."""
    return sorted(script.name[:4] for script in _scripts().glob("versions/[0-9]*.py"))


def _scripts() -> Path:
    """A wheel holds the scripts inside the package; a checkout holds them beside it."""
    packaged = _PACKAGE / "migrations"
    return packaged if packaged.is_dir() else _PACKAGE.parent / "migrations"
