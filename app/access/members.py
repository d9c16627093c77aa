"""Who may use which space."""

import re
import unicodedata

from sqlalchemy import Connection, bindparam, select

from app.access.rights import Role
from app.db import names
from app.db.access_rows import ACCOUNTS, MEMBERS
from app.db.schema import accounts, members, spaces, teams
from app.db.spaces import Usage
from app.db.statements import Statement
from app.runtime.errors import NotFoundError
from app.vault.keyring import KeyRing

_TEAM_SCOPE = b"teams, by a name"
_ROLE = Statement(
    select(spaces.c.used, spaces.c.quota, *ACCOUNTS.columns, *MEMBERS.columns)
    .outerjoin_from(
        accounts,
        members,
        (members.c.account_id == accounts.c.id) & (members.c.team_id == bindparam("space")),
    )
    .join(spaces, spaces.c.id == bindparam("space"))
    .where(accounts.c.id == bindparam("account"), accounts.c.disabled_at.is_(None))
)


def role(db: Connection, ring: KeyRing, account_id: bytes, space_id: bytes) -> Role | None:
    """None for a stranger, and for an account that is disabled or gone."""
    found = standing(db, ring, account_id, space_id)
    return found[0] if found else None


def standing(
    db: Connection, ring: KeyRing, account_id: bytes, space_id: bytes
) -> tuple[Role, Usage] | None:
    """Its role, and the space's use of its quota, in the one query that every upload makes."""
    if (row := _ROLE.run(db, account=account_id, space=space_id)) is None:
        return None
    split = -len(MEMBERS.columns)
    usage, account, member = Usage(*row[:2]), row[2:split], row[split:]
    (_, _, _, home_id, *_), (_, _, in_team, _) = account, member
    if not ACCOUNTS.is_genuine(ring, account):
        return None
    if home_id == space_id:
        return "manage", usage
    return (in_team, usage) if in_team and MEMBERS.is_genuine(ring, member) else None


def require(db: Connection, ring: KeyRing, account_id: bytes, space_id: bytes) -> Role:
    if (found := role(db, ring, account_id, space_id)) is None:
        raise NotFoundError("There is no such space.")
    return found


def team_name_hash(ring: KeyRing, name: str) -> bytes:
    """Teams' names ignore case."""
    return ring.index(_TEAM_SCOPE, unicodedata.normalize("NFC", name.strip().lower()))


def teams_of(db: Connection, ring: KeyRing, account_id: bytes) -> list[tuple[str, bytes, Role]]:
    """The name, id and role of each, by name."""
    query = select(teams.c.id, teams.c.sealed_name, *MEMBERS.columns).join_from(teams, members)
    rows = db.execute(query.where(members.c.account_id == account_id))
    found = [
        (names.unseal(ring, "name", row.id, row.sealed_name), row.id, row.role)
        for row in rows
        if MEMBERS.holds(ring, row)
    ]
    return sorted(found, key=lambda team: team[0].casefold())


def space_named(db: Connection, ring: KeyRing, name_or_id: str) -> bytes | None:
    """The id that `?space=` stands for, whether or not the caller may use it."""
    if re.search(r"[\ud800-\udfff]", name_or_id):
        return None
    if re.fullmatch(r"[0-9a-f]{32}", name_or_id):
        return bytes.fromhex(name_or_id)
    wanted = team_name_hash(ring, name_or_id)
    row = db.execute(select(teams).where(teams.c.name_hash == wanted)).first()
    # A hash that was copied to another team's row would send uploads there.
    is_its_own = row is not None and wanted == team_name_hash(
        ring, names.unseal(ring, "name", row.id, row.sealed_name)
    )
    return row.id if row and is_its_own else None
