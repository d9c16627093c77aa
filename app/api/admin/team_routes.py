"""Administrators manage teams. To see a team's files they must be members, like anyone else."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from sqlalchemy import Connection

from app.access.rights import Role
from app.accounts import records as accounts
from app.accounts import teams as records
from app.api.admin.team_schemas import HEIR, Membership, NewTeam, Team, TeamChange, TeamList
from app.api.audit_trail import note
from app.api.auth import ADMINISTRATORS_ONLY, Administrator
from app.db import spaces
from app.http.context import OpenStore
from app.vault.keyring import KeyRing

router = APIRouter(prefix="/api/v1/teams", tags=["teams"], dependencies=[ADMINISTRATORS_ONLY])

NameOrId = Annotated[str, Path(description="The team's name or id.")]


@router.get("")
async def list_teams(store: OpenStore) -> TeamList:
    teams = await store.catalogue.read(lambda db: records.describe(db, store.vault.ring))
    return TeamList(items=teams)


@router.post("", status_code=201)
async def add_team(form: NewTeam, caller: Administrator, store: OpenStore) -> Team:
    note(detail=form.summary())
    ring, name = store.vault.ring, records.check_name(form.name, store.settings)

    def add(db: Connection) -> Team:
        return records.describe(db, ring, records.create(db, ring, name, form.quota))[0]

    added = await caller.change(store, add)
    note(space=added.id)
    return added


@router.patch("/{team}")
async def change_team(
    team: NameOrId, form: TeamChange, caller: Administrator, store: OpenStore
) -> Team:
    note(detail=f"{team}: {form.summary()}")
    ring = store.vault.ring
    name = None if form.name is None else records.check_name(form.name, store.settings)

    def change(db: Connection) -> Team:
        team_id = records.find(db, ring, team)
        if name is not None:
            records.rename(db, ring, team_id, name)
        if "quota" in form.model_fields_set:
            spaces.set_quota(db, team_id, form.quota)
        return records.describe(db, ring, team_id)[0]

    changed = await caller.change(store, change)
    note(space=changed.id)
    return changed


@router.delete("/{team}", status_code=204)
async def delete_team(
    team: NameOrId,
    caller: Administrator,
    store: OpenStore,
    delete_files: Annotated[bool, Query(description="Needed if it holds anything.")] = False,
) -> None:
    """Its files and its trash are deleted for good."""
    note(detail=team)

    def remove(db: Connection) -> None:
        ring = store.vault.ring
        records.remove(db, ring, records.find(db, ring, team), delete_files=delete_files)

    await caller.change(store, remove)
    store.garbage_waiting.set()


@router.put("/{team}/members/{name}")
async def set_member(
    team: NameOrId, name: str, form: Membership, caller: Administrator, store: OpenStore
) -> Team:
    """A member who is lowered to `read` loses their links and unfinished uploads in the team."""
    note(detail=f"{name} in {team}: {form.summary()}")
    ring = store.vault.ring

    def change(db: Connection) -> Team:
        team_id = _set_role(db, ring, team, name, form.role, form.links_to)
        return records.describe(db, ring, team_id)[0]

    changed = await caller.change(store, change)
    note(space=changed.id)
    store.garbage_waiting.set()
    return changed


@router.delete("/{team}/members/{name}", status_code=204)
async def remove_member(
    team: NameOrId,
    name: str,
    caller: Administrator,
    store: OpenStore,
    links_to: Annotated[str | None, Query(max_length=256, description=HEIR)] = None,
) -> None:
    """Their links and unfinished uploads in the team end. The files that they wrote stay."""
    note(detail=f"{name} in {team}{f', links to {links_to}' if links_to else ''}")
    await caller.change(
        store, lambda db: _set_role(db, store.vault.ring, team, name, None, links_to)
    )
    store.garbage_waiting.set()


def _set_role(
    db: Connection, ring: KeyRing, team: str, name: str, role: Role | None, links_to: str | None
) -> bytes:
    team_id, member = records.find(db, ring, team), accounts.named(db, ring, name)
    heir = None if links_to is None else accounts.named(db, ring, links_to).id
    records.set_member(db, ring, team_id, member.id, role, heir)
    return team_id
