"""How long a space keeps its trash and old versions: by the settings, or by its own rule."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from sqlalchemy import ColumnElement, Connection, select

from app.db.schema import spaces
from app.runtime.settings import Settings

Own = Mapping[str, Any]
"""The fields of `Policy` in which a space departs from the settings."""


class Policy(NamedTuple):
    """None is no limit."""

    trash_days: float | None
    version_days: float | None
    max_old_versions: int | None

    @classmethod
    def of(cls, settings: Settings, own: Own | None = None) -> Self:
        usual = cls(settings.trash_days, settings.version_days, settings.max_old_versions)
        return usual._replace(**own or {})


def own_of(db: Connection, space_id: bytes) -> Own:
    return db.scalar(select(spaces.c.retention).where(spaces.c.id == space_id)) or {}


def in_force(
    db: Connection, settings: Settings, space_id: ColumnElement[bytes]
) -> list[tuple[Policy, ColumnElement[bool]]]:
    """Each policy, with the condition on `space_id` under which it applies."""
    usual, others = Policy.of(settings), defaultdict[Policy, list[bytes]](list)
    departing = select(spaces.c.id, spaces.c.retention).where(spaces.c.retention.is_not(None))
    for each, own in db.execute(departing):
        others[Policy.of(settings, own)].append(each)
    others.pop(usual, None)
    everywhere_else = space_id.not_in([each for ids in others.values() for each in ids])
    return [(usual, everywhere_else), *((it, space_id.in_(ids)) for it, ids in others.items())]
