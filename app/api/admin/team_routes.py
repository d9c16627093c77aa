"""Administrators manage teams. To see a team's files they must be members, like anyone else."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from app.accounts import team_administration
from app.api.admin.team_schemas import (
    LINKS_TO_HELP,
    Membership,
    NewTeam,
    Team,
    TeamChange,
    TeamList,
)
from app.api.audit_trail import note
from app.api.auth import ADMINISTRATORS_ONLY, Administrator
from app.http.context import OpenStore

router = APIRouter(prefix="/api/v1/teams", tags=["teams"], dependencies=[ADMINISTRATORS_ONLY])

NameOrId = Annotated[str, Path(description="The team's name or id.")]


@router.get("")
async def list_teams(store: OpenStore) -> TeamList:
    return TeamList(items=[Team.of(each) for each in await team_administration.list_all(store)])


@router.post("", status_code=201)
async def add_team(form: NewTeam, caller: Administrator, store: OpenStore) -> Team:
    note(detail=form.summary())
    added = await team_administration.add(store, caller, form.name, form.quota)
    note(space=added.id.hex(), space_name=added.name)
    return Team.of(added)


@router.patch("/{team}")
async def change_team(
    team: NameOrId, form: TeamChange, caller: Administrator, store: OpenStore
) -> Team:
    note(detail=f"{team}: {form.summary()}")
    sets_quota = "quota" in form.model_fields_set
    changed = await team_administration.change(
        store, caller, team, name=form.name, sets_quota=sets_quota, quota=form.quota
    )
    note(space=changed.id.hex(), space_name=changed.name)
    return Team.of(changed)


@router.delete("/{team}", status_code=204)
async def delete_team(
    team: NameOrId,
    caller: Administrator,
    store: OpenStore,
    delete_files: Annotated[bool, Query(description="Needed if it holds anything.")] = False,
) -> None:
    """The team's files and its trash are deleted for good."""
    note(detail=team)
    removed = await team_administration.remove(store, caller, team, delete_files=delete_files)
    note(space=removed.id.hex(), space_name=removed.name)


@router.put("/{team}/members/{name}")
async def set_member(
    team: NameOrId, name: str, form: Membership, caller: Administrator, store: OpenStore
) -> Team:
    """A member who is lowered to `read` loses their links and unfinished uploads in the team."""
    note(detail=f"{name} in {team}: {form.summary()}")
    changed = await team_administration.set_role(
        store, caller, team, name, form.role, form.links_to
    )
    note(space=changed.id.hex(), space_name=changed.name)
    return Team.of(changed)


@router.delete("/{team}/members/{name}", status_code=204)
async def remove_member(
    team: NameOrId,
    name: str,
    caller: Administrator,
    store: OpenStore,
    links_to: Annotated[str | None, Query(max_length=256, description=LINKS_TO_HELP)] = None,
) -> None:
    """Their links and unfinished uploads in the team end. The files that they wrote stay."""
    note(detail=f"{name} in {team}{f', links to {links_to}' if links_to else ''}")
    changed = await team_administration.set_role(store, caller, team, name, None, links_to)
    note(space=changed.id.hex(), space_name=changed.name)
