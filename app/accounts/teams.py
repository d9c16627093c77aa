"""Teams and their members in the catalogue."""

import re
from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from app.access import revocations
from app.access.changes import CloseTeam, SetRole
from app.access.members import role as role_in
from app.access.members import space_named as _space_named
from app.access.members import team_name_hash
from app.access.rights import Role, may_write
from app.db import names, schema, spaces
from app.db.schema import accounts, members, shares, teams
from app.fs import paths, purging
from app.runtime.clock import now
from app.runtime.errors import (
    AlreadyExistsError,
    ConflictError,
    InvalidNameError,
    InvalidRequestError,
    NotFoundError,
)
from app.runtime.name_folding import fold
from app.runtime.settings import Settings
from app.vault.keyring import KeyRing

LONGEST_TYPED_NAME = 4096
"""In characters. Normalising takes quadratic time, so a name is measured first."""


class MemberSummary(NamedTuple):
    name: str
    role: Role
    links: int


class TeamSummary(NamedTuple):
    id: bytes
    name: str
    used: int
    quota: int | None
    members: list[MemberSummary]


def check_name(name: str, settings: Settings) -> str:
    if len(name) > LONGEST_TYPED_NAME:
        raise InvalidNameError(f"A team's name has at most {LONGEST_TYPED_NAME} characters.")
    [as_given] = paths.from_names([name])
    path = paths.from_names([as_given.strip()])
    paths.check_limits(path, settings)
    if re.fullmatch(r"[0-9a-f]{32}", path[0].lower()):
        raise InvalidNameError("A team's name can't be 32 hex digits, which would read as an id.")
    return path[0]


def space_named(db: Connection, ring: KeyRing, name_or_id: str) -> bytes | None:
    """The id of the team that has this name, or the id that the text spells."""
    return _space_named(db, ring, name_or_id) if len(name_or_id) <= LONGEST_TYPED_NAME else None


def find(db: Connection, ring: KeyRing, name_or_id: str) -> bytes:
    """The id of a team. A home's id, which `space_named` lets through, is not found."""
    space_id = space_named(db, ring, name_or_id)
    team_id: bytes | None = db.scalar(select(teams.c.id).where(teams.c.id == space_id))
    if team_id is None:
        raise NotFoundError("There is no such team.")
    return team_id


def describe(db: Connection, ring: KeyRing, only: bytes | None = None) -> list[TeamSummary]:
    theirs = (shares.c.owner_id == members.c.account_id) & (shares.c.space_id == members.c.team_id)
    links = select(func.count()).where(theirs).correlate(members).scalar_subquery().label("links")
    people = select(members, accounts.c.name, links).join_from(members, accounts)
    rows = select(teams, *schema.spaces.c["used", "quota"]).join_from(teams, schema.spaces)
    if only is not None:
        people, rows = people.where(members.c.team_id == only), rows.where(teams.c.id == only)
    members_of = defaultdict(list)
    for person in db.execute(people.order_by(accounts.c.name)):
        members_of[person.team_id].append(
            MemberSummary(name=person.name, role=person.role, links=person.links)
        )
    found = [
        TeamSummary(
            id=row.id,
            name=names.unseal(ring, "name", row.id, row.sealed_name),
            used=row.used,
            quota=row.quota,
            members=members_of[row.id],
        )
        for row in db.execute(rows)
    ]
    return sorted(found, key=lambda team: team.name.casefold())


def create(db: Connection, ring: KeyRing, name: str, quota: int | None) -> bytes:
    team_id = spaces.create(db, quota)
    columns = _name_columns(db, ring, team_id, name)
    db.execute(insert(teams).values(id=team_id, created_at=now(), **columns))
    return team_id


def rename(db: Connection, ring: KeyRing, team_id: bytes, name: str) -> None:
    db.execute(
        update(teams).where(teams.c.id == team_id).values(_name_columns(db, ring, team_id, name))
    )


def remove(db: Connection, ring: KeyRing, team_id: bytes, *, delete_files: bool) -> None:
    if not delete_files and purging.holds_anything(db, team_id):
        raise ConflictError("The team's folder is not empty. Send delete_files=true to lose it.")
    revocations.apply_and_record(db, ring, CloseTeam(team_id=team_id))
    db.execute(delete(teams).where(teams.c.id == team_id))
    purging.remove_space(db, team_id)


def set_member(
    db: Connection,
    ring: KeyRing,
    team_id: bytes,
    account_id: bytes,
    role: Role | None,
    links_to: bytes | None,
) -> None:
    """With no role, the member is removed. `links_to` takes over the links that would end."""
    this = (members.c.team_id == team_id) & (members.c.account_id == account_id)
    if role is None and db.scalar(select(members.c.role).where(this)) is None:
        raise NotFoundError("That account is not a member.")
    if links_to is not None and may_write(role):
        raise InvalidRequestError("A writer or manager keeps their links. Leave out links_to.")
    if links_to is not None and (
        links_to == account_id or not may_write(role_in(db, ring, links_to, team_id))
    ):
        raise ConflictError("Links can go only to another enabled writer or manager of the team.")
    change = SetRole(team_id=team_id, account_id=account_id, role=role, links_to=links_to)
    revocations.apply_and_record(db, ring, change)


def _name_columns(db: Connection, ring: KeyRing, team_id: bytes, name: str) -> dict[str, bytes]:
    others = db.execute(select(teams).where(teams.c.id != team_id))
    taken = {fold(names.unseal(ring, "name", row.id, row.sealed_name)) for row in others}
    holder_id = space_named(db, ring, name)
    if holder_id != team_id and (holder_id is not None or fold(name) in taken):
        raise AlreadyExistsError("A team has that name already.")
    sealed = names.seal(ring, "name", team_id, name)
    return {"name_hash": team_name_hash(ring, name), "sealed_name": sealed}
