"""Reading many nodes at once.

The driver gives up the GIL at every row, and beside a busy thread getting it back takes 5 ms. So
the database joins each column into one value. SQLite keeps the zero bytes in those since 3.37.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    ColumnElement,
    LargeBinary,
    Row,
    Select,
    String,
    case,
    cast,
    func,
    null,
    select,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from app.db import placement
from app.db.schema import nodes, versions
from app.vault.envelope import Packed
from app.vault.keyring import KeyRing

Numbers = NDArray[np.int64]

COLUMNS = 9
"""How many `query` gives. A caller may add more."""
_PLACE = {"parent_id": 16, "name_hash": 32, "place_mac": placement.MAC_SIZE}


def query(which: ColumnElement[bool], *, with_sizes: bool = False) -> Select[*tuple[Any, ...]]:
    """Gives one row, for `Rows.read`. Sizes cost a look-up each, and so are left out if unused."""
    size = select(versions.c.size).where(versions.c.id == nodes.c.version_id).scalar_subquery()
    return select(
        _Joined(nodes.c.id),
        _Joined(nodes.c.sealed_name),
        *(_of_size(nodes.c[name], size) for name, size in _PLACE.items()),
        _numbers(func.coalesce(func.length(cast(nodes.c.sealed_name, LargeBinary)), 0)),
        _numbers(case((nodes.c.version_id.is_(None), 1), else_=0)),
        _numbers(nodes.c.modified_at),
        _numbers(func.coalesce(size, nodes.c.size)) if with_sizes else null(),
    ).where(which)


class Rows(NamedTuple):
    ids: NDArray[np.void]
    sealed: bytes
    """The sealed names, end to end."""
    lengths: Numbers
    is_placed: NDArray[np.bool_]
    """Whether it has the MAC of its place."""
    is_folder: NDArray[np.bool_]
    modified: Numbers
    sizes: Numbers | None

    @classmethod
    def read(cls, ring: KeyRing, row: Row[*tuple[Any, ...]]) -> Self:
        ids = np.frombuffer(row[0] or b"", "V16")
        lengths, is_folder, modified, sizes = (
            np.fromstring(column or "", np.int64, sep=",") for column in row[5:COLUMNS]
        )
        known_sizes = sizes if len(sizes) == len(ids) else None
        is_placed = placement.are_valid(ring, *(column or b"" for column in (row[0], *row[2:5])))
        return cls(ids, row[1] or b"", lengths, is_placed, is_folder == 1, modified, known_sizes)

    def packed(self, chosen: NDArray[np.bool_] | slice = slice(None)) -> Packed:
        """The sealed names. A misplaced row's is cut to nothing, and so shows as damaged."""
        ends = self.lengths.cumsum()
        spans = np.column_stack([ends - self.lengths * self.is_placed, ends])
        return Packed(self.ids[chosen].tobytes(), self.sealed, spans[chosen])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The sizes are dropped."""
        ids, sealed, lengths, is_placed, is_folder, modified, _ = zip(*parts, strict=True)
        join = np.concatenate
        return cls(
            join(ids),
            b"".join(sealed),
            join(lengths),
            join(is_placed),
            join(is_folder),
            join(modified),
            None,
        )


class _Joined(FunctionElement[bytes]):
    """A binary column's values, end to end."""

    type = LargeBinary()
    inherit_cache = True


@compiles(_Joined)
def _in_sqlite(joined: _Joined, compiler: SQLCompiler, **options: Any) -> str:
    return f"CAST(group_concat({compiler.process(joined.clauses, **options)}, '') AS BLOB)"


@compiles(_Joined, "postgresql")
def _in_postgres(joined: _Joined, compiler: SQLCompiler, **options: Any) -> str:
    return f"string_agg({compiler.process(joined.clauses, **options)}, ''::bytea)"


def _of_size(column: ColumnElement[bytes], size: int) -> _Joined:
    """Zeros stand for a value of another size, which would shift all that follow."""
    fits = func.length(cast(column, LargeBinary)) == size
    return _Joined(case((fits, column), else_=bytes(size)))


def _numbers(column: ColumnElement[Any]) -> ColumnElement[str]:
    return func.aggregate_strings(cast(column, String), ",")
