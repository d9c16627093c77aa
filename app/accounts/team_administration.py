"""What an administrator does to teams. Each `team` is a team's name or its id."""

from sqlalchemy import Connection

from app.access.rights import Role
from app.accounts import records, teams
from app.accounts.callers import Caller
from app.accounts.teams import TeamSummary
from app.db import spaces
from app.store.store import Store


async def list_all(store: Store) -> list[TeamSummary]:
    return await store.catalogue.read(lambda db: teams.describe(db, store.vault.ring))


async def add(store: Store, caller: Caller, name: str, quota: int | None) -> TeamSummary:
    name = teams.check_name(name, store.settings)

    def create(db: Connection) -> TeamSummary:
        ring = store.vault.ring
        return teams.describe(db, ring, teams.create(db, ring, name, quota))[0]

    return await caller.change(store, create)


async def change(
    store: Store,
    caller: Caller,
    team: str,
    *,
    name: str | None,
    sets_quota: bool,
    quota: int | None,
) -> TeamSummary:
    new_name = None if name is None else teams.check_name(name, store.settings)

    def update(db: Connection) -> TeamSummary:
        ring = store.vault.ring
        team_id = teams.find(db, ring, team)
        if new_name is not None:
            teams.rename(db, ring, team_id, new_name)
        if sets_quota:
            spaces.set_quota(db, team_id, quota)
        return teams.describe(db, ring, team_id)[0]

    return await caller.change(store, update)


async def remove(store: Store, caller: Caller, team: str, *, delete_files: bool) -> TeamSummary:
    def delete(db: Connection) -> TeamSummary:
        ring = store.vault.ring
        [found] = teams.describe(db, ring, teams.find(db, ring, team))
        teams.remove(db, ring, found.id, delete_files=delete_files)
        return found

    removed = await caller.change(store, delete)
    store.garbage_waiting.set()
    return removed


async def set_role(
    store: Store, caller: Caller, team: str, name: str, role: Role | None, links_to: str | None
) -> TeamSummary:
    """With no role, the account `name` is removed from the team."""

    def update(db: Connection) -> TeamSummary:
        ring = store.vault.ring
        team_id, member = teams.find(db, ring, team), records.named(db, ring, name)
        new_owner_id = None if links_to is None else records.named(db, ring, links_to).id
        teams.set_member(db, ring, team_id, member.id, role, new_owner_id)
        return teams.describe(db, ring, team_id)[0]

    changed = await caller.change(store, update)
    store.garbage_waiting.set()
    return changed
