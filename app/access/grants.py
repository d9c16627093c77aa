"""Folders that are shared with an account, directly or through one of its teams.

A grant names its folder by id, and so follows it. Like a link, it works only while the account that
made it is enabled and may write there.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, select

from app.access import members
from app.access.actors import Mount
from app.access.rights import OF_GRANT, OF_ROLE, may_write
from app.db.access_rows import GRANTS
from app.db.schema import accounts, grants
from app.db.statements import Statement
from app.runtime.clock import now
from app.vault.keyring import KeyRing

GrantRole = Literal["read", "write"]


class Grant(NamedTuple):
    id: bytes
    space_id: bytes
    node_id: bytes
    owner_id: bytes
    grantee_id: bytes
    """An account's or a team's."""
    role: GrantRole
    history_start: int
    created_at: int
    owner: str

    @property
    def mount(self) -> Mount:
        return Mount(self.space_id, self.node_id, OF_GRANT[self.role], self.history_start)


_GRANTS = select(*GRANTS.columns, grants.c.created_at, accounts.c.name).join_from(
    grants, accounts, accounts.c.id == grants.c.owner_id
)
_BY_ID = Statement(_GRANTS.where(grants.c.id == bindparam("grant")))
_BY_GRANTEE = Statement(_GRANTS.where(grants.c.grantee_id == bindparam("grantee")))


def where(db: Connection, ring: KeyRing, *which: ColumnElement[bool]) -> list[Grant]:
    """The oldest first."""
    rows = db.execute(_GRANTS.where(*which).order_by(grants.c.created_at))
    return [grant for row in rows if (grant := _if_genuine(ring, row))]


def _if_genuine(ring: KeyRing, row: Sequence[Any] | None) -> Grant | None:
    if row is None or not GRANTS.is_genuine(ring, row[:-2]):
        return None
    return Grant._make([*row[:-3], *row[-2:]])


def held(db: Connection, ring: KeyRing, account_id: bytes, grant_id: bytes) -> Grant | None:
    """The grant, if it works now and is for this account."""
    if (grant := _if_genuine(ring, _BY_ID.run(db, grant=grant_id))) is None:
        return None
    is_theirs = grant.grantee_id == account_id or members.role(
        db, ring, account_id, grant.grantee_id
    )
    return grant if is_theirs and is_in_force(db, ring, grant) else None


def is_in_force(db: Connection, ring: KeyRing, grant: Grant) -> bool:
    return may_write(members.role(db, ring, grant.owner_id, grant.space_id))


def of_account(db: Connection, ring: KeyRing, account_id: bytes) -> list[Grant]:
    """One for each folder, less those that give the account nothing that it lacks."""
    grantees = [account_id, *(team_id for _, team_id, _ in members.teams_of(db, ring, account_id))]
    best: dict[bytes, Grant] = {}
    found = (
        _if_genuine(ring, row) for each in grantees for row in _BY_GRANTEE.all(db, grantee=each)
    )
    for grant in sorted(filter(None, found), key=attrgetter("created_at")):
        own, other = members.role(db, ring, account_id, grant.space_id), best.get(grant.node_id)
        is_needless = (own and OF_GRANT[grant.role] in OF_ROLE[own]) or (
            other and OF_GRANT[grant.role] in OF_GRANT[other.role]
        )
        if not is_needless and is_in_force(db, ring, grant):
            best[grant.node_id] = grant
    return list(best.values())


def hide_history(db: Connection, ring: KeyRing) -> None:
    """For a recovery, which gives every deletion and replacement the present time."""
    GRANTS.update(db, ring, history_start=now())
