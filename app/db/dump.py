"""The whole catalogue as plain rows, which any release and either database can take in again.

The tables are read from the database, not from the code, since a dump is also made before a
migration. It is loaded at the revision that it was made at, and migrated from there.
"""

import base64
import contextlib
import warnings
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import Connection, LargeBinary, MetaData, Table, insert, inspect, select, tuple_

from app.db import migrate
from app.vault.keyring import KeyRing

# A dump needs no indexes, and SQLAlchemy can't reflect one on an expression from SQLite.
warnings.filterwarnings("ignore", "Skipped unsupported reflection of expression-based index")

_ROWS_A_PART = 2000
_FEWER_ROWS = {"audit": 50, "changes": 100, "properties": 200, "uploads": 200}
"""Smaller parts, for the tables whose rows can be large."""


class Part(NamedTuple):
    """Some rows of a table, as JSON can hold them: binary columns are in base64."""

    table: str
    columns: list[str]
    rows: list[list[Any]]


def parts(db: Connection, without: Collection[str] = ()) -> Iterator[Part]:
    """Yield every table's rows, each table after those that it refers to."""
    for table in _tables(db).sorted_tables:
        if table.name in ("alembic_version", *without) or not table.primary_key:
            continue
        columns, key = table.columns.keys(), list(table.primary_key)
        binary = _binary(table, columns)
        page = first_page = (
            select(table).order_by(*key).limit(_FEWER_ROWS.get(table.name, _ROWS_A_PART))
        )
        while found := db.execute(page).all():
            rows = [list(row) for row in found]
            for row in rows:
                for at in binary:
                    row[at] = row[at] if row[at] is None else base64.b64encode(row[at]).decode()
            yield Part(table.name, columns, rows)
            page = first_page.where(tuple_(*key) > tuple(found[-1]._mapping[c] for c in key))


def load(db: Connection, ring: KeyRing, revision: str, given: Iterable[Part]) -> None:
    """Fill an empty database, and bring it up to this release."""
    fill(db, revision, given)
    migrate.migrate(db, ring)


def fill(db: Connection, revision: str, given: Iterable[Part]) -> None:
    migrate.make_tables(db, revision)
    tables = _tables(db).tables
    with _children_first(db):
        for name, columns, rows in given:
            if name not in tables:
                continue  # The table belongs to another program that shared the database.
            for at in _binary(tables[name], columns):
                for row in rows:
                    row[at] = row[at] if row[at] is None else base64.b64decode(row[at])
            db.execute(insert(tables[name]), [dict(zip(columns, row, strict=True)) for row in rows])


def _tables(db: Connection) -> MetaData:
    found = MetaData()
    found.reflect(db)
    return found


def _binary(table: Table, columns: list[str]) -> list[int]:
    return [at for at, name in enumerate(columns) if isinstance(table.c[name].type, LargeBinary)]


@contextlib.contextmanager
def _children_first(db: Connection) -> Iterator[None]:
    """Defer the foreign keys, so that a node may be inserted before its folder."""
    if db.dialect.name == "sqlite":
        db.exec_driver_sql("PRAGMA defer_foreign_keys = ON")
        yield
        return
    keys = inspect(db).get_foreign_keys("nodes")
    [name] = [key["name"] for key in keys if key["referred_table"] == "nodes"]
    db.exec_driver_sql(f'ALTER TABLE nodes ALTER CONSTRAINT "{name}" DEFERRABLE INITIALLY DEFERRED')
    yield
    db.exec_driver_sql("SET CONSTRAINTS ALL IMMEDIATE")
    db.exec_driver_sql(f'ALTER TABLE nodes ALTER CONSTRAINT "{name}" NOT DEFERRABLE')
