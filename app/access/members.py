"""Who may use which space."""

import re
from typing import cast

from sqlalchemy import Connection, bindparam, select, update

from app.access.rights import Role
from app.db import names
from app.db.access_rows import ACCOUNTS, MEMBERS
from app.db.schema import accounts, members, teams
from app.db.statements import Statement
from app.runtime.name_folding import fold
from app.runtime.text import normalize
from app.vault.keyring import KeyRing

_TEAM_SCOPE = b"teams, by a name"
_NAME = Statement(select(teams.c.sealed_name).where(teams.c.id == bindparam("space")))
_ROLE = Statement(
    select(*ACCOUNTS.columns, *MEMBERS.columns)
    .outerjoin_from(
        accounts,
        members,
        (members.c.account_id == accounts.c.id) & (members.c.team_id == bindparam("space")),
    )
    .where(accounts.c.id == bindparam("account"), accounts.c.disabled_at.is_(None))
)
_TEAMS = Statement(
    select(teams.c.sealed_name, *MEMBERS.columns)
    .join_from(teams, members)
    .where(members.c.account_id == bindparam("account"))
)


def role(db: Connection, ring: KeyRing, account_id: bytes, space_id: bytes) -> Role | None:
    """The account's role in the space. None if it has none there, or is disabled or deleted."""
    if (row := _ROLE.run(db, account=account_id, space=space_id)) is None:
        return None
    account, member = row[: -len(MEMBERS.columns)], row[-len(MEMBERS.columns) :]
    (_, _, _, home_id, *_), (_, _, in_team, _) = account, member
    if not ACCOUNTS.is_genuine(ring, account):
        return None
    if home_id == space_id:
        return "manage"
    return cast("Role", in_team) if in_team and MEMBERS.is_genuine(ring, member) else None


def team_name(db: Connection, ring: KeyRing, space_id: bytes) -> str | None:
    row = _NAME.run(db, space=space_id)
    return None if row is None else names.unseal(ring, "name", space_id, row[0])


def team_name_hash(ring: KeyRing, name: str) -> bytes:
    """The hash by which a team is looked up. It ignores case, as teams' names do."""
    return ring.index(_TEAM_SCOPE, normalize(name.strip().lower()))


def teams_of(db: Connection, ring: KeyRing, account_id: bytes) -> list[tuple[str, bytes, Role]]:
    """The name, id and role for each of the account's teams, sorted by name."""
    found = [
        (names.unseal(ring, "name", team_id, sealed_name), team_id, its_role)
        for sealed_name, team_id, _, its_role, seal in _TEAMS.all(db, account=account_id)
        if MEMBERS.is_genuine(ring, (team_id, account_id, its_role, seal))
    ]
    return sorted(found, key=lambda team: team[0].casefold())


def note_vacated_name(db: Connection, ring: KeyRing, home_id: bytes, name: str) -> None:
    """Keep a team from taking over, on its member's drives, the name that an item has just left.

    A client that still sent files to that name would send them to the team.
    """
    team = select(teams.c.id).where(teams.c.name_hash == team_name_hash(ring, name))
    if (team_id := db.scalar(team)) and team_name(db, ring, team_id) == name:
        owner = select(accounts.c.id).where(accounts.c.home_id == home_id)
        theirs = members.c.team_id == team_id, members.c.account_id.in_(owner)
        db.execute(update(members).where(*theirs).values(has_given_way=True))


def teams_that_gave_way(db: Connection, account_id: bytes) -> set[bytes]:
    query = select(members.c.team_id).where(members.c.account_id == account_id)
    return set(db.scalars(query.where(members.c.has_given_way)))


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
    return row.id if row and is_its_own else _only_team_like(db, ring, name_or_id)


def _only_team_like(db: Connection, ring: KeyRing, name: str) -> bytes | None:
    """For the spellings that lower case doesn't bring together, such as STRASSE and Straße."""
    wanted, rows = fold(normalize(name)), db.execute(select(teams.c.id, teams.c.sealed_name))
    alike = [r.id for r in rows if fold(names.unseal(ring, "name", r.id, r.sealed_name)) == wanted]
    return alike[0] if len(alike) == 1 else None
