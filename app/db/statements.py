"""Statements that every request runs, compiled once and handed straight to the driver.

SQLAlchemy's own execution takes ten times as long as SQLite takes over such a statement.
"""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import ClauseElement, Connection, Dialect, LargeBinary, exc
from sqlalchemy.sql.compiler import SQLCompiler

Values = tuple[Any, ...]
_ROWS_AN_INSERT = 100
_Convert = Callable[[Any], Any]


class _Compiled(NamedTuple):
    text: str
    constants: dict[str, Any]
    going_in: list[tuple[str, _Convert]]
    in_order: _Convert
    """Arranges the parameters as the driver wants them."""
    coming_out: list[tuple[int, _Convert]]

    def bind(self, parameters: dict[str, Any]) -> Any:
        parameters.update(self.constants)
        for name, convert in self.going_in:
            parameters[name] = convert(parameters[name])
        return self.in_order(parameters)


class Statement:
    """A query with named parameters. An insert or an update sets those that name columns."""

    def __init__(self, query: ClauseElement) -> None:
        self._query = query
        self._compiled: dict[tuple[str, ...], _Compiled] = {}

    def run(self, db: Connection, **parameters: Any) -> Values | None:
        """Run the statement, and return its first row if there is one."""
        compiled = self._compiled_for(db, parameters)
        rows, coming_out = (
            on_driver(db, compiled.text, compiled.bind(parameters)),
            compiled.coming_out,
        )
        if not rows or not coming_out:
            return rows[0] if rows else None
        row = list(rows[0])
        for at, convert in coming_out:
            row[at] = convert(row[at])
        return tuple(row)

    def all(self, db: Connection, **parameters: Any) -> list[list[Any]]:
        compiled = self._compiled_for(db, parameters)
        rows = list(map(list, on_driver(db, compiled.text, compiled.bind(parameters))))
        for at, convert in compiled.coming_out:
            for row in rows:
                row[at] = convert(row[at])
        return rows

    def insert_all(self, db: Connection, rows: Sequence[dict[str, Any]]) -> None:
        """Run an insert for many rows. They must name the same columns, and are modified.

        A call into the driver for each row would give up the interpreter's lock each time, while
        all other writers wait.
        """
        if len(rows) <= 1:
            for row in rows:
                self.run(db, **row)
            return
        compiled = self._compiled_for(db, rows[0])
        head, _, marks = compiled.text.partition(" VALUES ")
        if db.dialect.name == "postgresql":  # For psycopg, `bind` gives the values by name.
            names = re.findall(r"%\((\w+)\)s", marks)
            marks = re.sub(r"%\(\w+\)s", "%s", marks)
            values = [[bound[name] for name in names] for bound in map(compiled.bind, rows)]
        else:
            values = list(map(compiled.bind, rows))
        for start in range(0, len(values), _ROWS_AN_INSERT):
            some = values[start : start + _ROWS_AN_INSERT]
            text = f"{head} VALUES {','.join([marks] * len(some))}"
            on_driver(db, text, list(chain.from_iterable(some)))

    def _compiled_for(self, db: Connection, parameters: dict[str, Any]) -> _Compiled:
        key = (db.dialect.name, *parameters)
        if (compiled := self._compiled.get(key)) is None:
            compiled = self._compiled[key] = self._compile(db.dialect, list(parameters))
        return compiled

    def _compile(self, dialect: Dialect, given: list[str]) -> _Compiled:
        compiled = self._query.compile(dialect=dialect, column_keys=given)
        assert isinstance(compiled, SQLCompiler)
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        going_in = {
            name: bind.type.dialect_impl(dialect).bind_processor(dialect)
            for name, bind in binds.items()
            if not isinstance(bind.type, LargeBinary)  # Both drivers take bytes as they are.
        }
        coming_out = {
            at: column.type.dialect_impl(dialect).result_processor(dialect, None)
            for at, column in enumerate(getattr(self._query, "exported_columns", ()))
            if not isinstance(column.type, LargeBinary)
        }
        return _Compiled(
            compiled.string,
            {
                name: bind.value
                for name, bind in binds.items()
                if not bind.required and name not in given
            },
            [(name, convert) for name, convert in going_in.items() if convert],
            _arranger(compiled.positiontup),
            [(at, convert) for at, convert in coming_out.items() if convert],
        )


def _arranger(names: list[str] | None) -> _Convert:
    if names is None:
        return dict
    if len(names) == 1:
        return lambda values: (values[names[0]],)
    return itemgetter(*names) if names else lambda _: ()


def on_driver(db: Connection, text: str, values: Any = ()) -> list[Values]:
    """Run SQL directly on the driver, and raise the errors that SQLAlchemy would."""
    driver: Any = db.connection.dbapi_connection
    try:
        cursor = driver.execute(text, values) if values else driver.execute(text)
        rows: list[Values] = cursor.fetchall() if cursor.description else []
    except db.dialect.loaded_dbapi.Error as error:
        raise exc.DBAPIError.instance(None, None, error, db.dialect.loaded_dbapi.Error) from error
    return rows
