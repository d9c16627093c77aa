"""What an account does with grants: it makes, lists and ends them, through a mount."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from app.access import grants, members
from app.access.changes import SetGrant
from app.access.grants import Grant, GrantRole
from app.access.rights import Right, may_write
from app.accounts import records as account_records
from app.accounts import teams
from app.db import schema
from app.db.access_rows import GRANTS
from app.db.schema import accounts
from app.fs import drive_names
from app.fs.edit import Edit
from app.fs.filesystem import FileSystem
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.preconditions import Precondition
from app.fs.tree import Tree
from app.runtime.clock import now
from app.runtime.errors import InvalidRequestError, NotFoundError, TooLargeError
from app.runtime.ids import new_id
from app.vault.keyring import KeyRing

MOST_GRANTS = 1000
"""For each account that shares, since every listing of a drive's top reads those that it holds."""

_ROWS = schema.grants.c


class Grantee(NamedTuple):
    """One of the two is set."""

    account: str | None = None
    team: str | None = None

    def __str__(self) -> str:
        return self.account or f"the team {self.team}"


class Shared(NamedTuple):
    grant: Grant
    grantee: Grantee
    path: TreePath | None
    """The folder's path from the mount's root, or None while it is in the trash."""


async def create(
    fs: FileSystem, path: TreePath, grantee: Grantee, role: GrantRole, item_id: bytes | None
) -> tuple[Shared, bool]:
    """If the grantee has the folder already, its role is set. Tells whether the grant is new."""
    context = fs.context

    def change(edit: Edit) -> tuple[Shared, bool]:
        db, ring = edit.db, edit.ring
        folder = _require_sharable(Precondition(item_id).require(edit.find(path)))
        grantee_id = _grantee_id(db, ring, context.actor.id, grantee)
        this = _ROWS.node_id == folder.id, _ROWS.grantee_id == grantee_id
        found = grants.where(db, ring, *this)
        # One whose maker is disabled gives nothing, and makes way.
        if found and not grants.is_in_force(db, ring, found[0]):
            edit.revoke(SetGrant(id=found.pop().id, role=None))
        if not found:
            _add(edit, folder, context.actor.id, grantee_id, role)
        elif found[0].role != role:
            edit.revoke(SetGrant(id=found[0].id, role=role))
        return _describe(edit, grants.where(db, ring, *this)[0]), not found

    with context.auditing("grant.create", path) as operation:
        shared, is_new = await context.write(change, Right.SHARE)
        operation.item_id, operation.detail = shared.grant.node_id, f"{shared.grantee}, {role}"
        return shared, is_new


async def find(fs: FileSystem, path: TreePath | None) -> list[Shared]:
    """The actor's own grants in the mount, or everyone's of the folder at `path`."""

    def look(tree: Tree) -> list[Shared]:
        which = [_ROWS.owner_id == fs.context.actor.id, _ROWS.space_id == tree.space_id]
        if path is not None:
            which = [_ROWS.node_id == tree.get(path).id]
        if Right.SHARE not in tree.rights:
            return []
        found = [_describe(tree, each) for each in grants.where(tree.db, tree.ring, *which)]
        return [each for each in found if each.path is not None or tree.is_whole_space]

    return await fs.context.read_long(look)


async def end(mounts: list[FileSystem], grant_id: bytes) -> None:
    """Whoever may share the folder may end a grant of it, and so may the account that has it."""

    def look(tree: Tree) -> tuple[Shared, Right] | None:
        """With the right that ending it takes."""
        db, actor = tree.db, context.actor
        for grant in grants.where(db, tree.ring, _ROWS.id == grant_id):
            if context.mount_id == grant_id and actor.may_leave(grant.grantee_id):
                return _describe(tree, grant), Right(0)
            is_here = grant.space_id == context.mount_id and (
                tree.is_whole_space or tree.locate(grant.node_id)
            )
            if is_here and may_write(members.role(db, tree.ring, actor.id, grant.space_id)):
                return _describe(tree, grant), Right.SHARE
        return None

    def change(edit: Edit) -> None:
        if look(edit):
            edit.revoke(SetGrant(id=grant_id, role=None))
            edit.tick()  # It wakes whoever waits for the folder's changes, who then finds it gone.

    for context in (fs.context for fs in mounts):
        if found := await context.read(look, Right(0)):
            shared, need = found
            with context.auditing("grant.revoke", shared.path) as operation:
                operation.item_id, operation.detail = shared.grant.node_id, str(shared.grantee)
                await context.write(change, need)
            context.store.garbage_waiting.set()
            return
    raise NotFoundError("There is no such grant, or it is not yours to end.")


def colleagues(db: Connection, ring: KeyRing, account_id: bytes) -> list[Grantee]:
    """Whom the account can share with: its own teams, and every other enabled account."""
    others = select(accounts.c.name).where(
        accounts.c.id != account_id, accounts.c.disabled_at.is_(None)
    )
    return [
        *(Grantee(team=name) for name, _, _ in members.teams_of(db, ring, account_id)),
        *(Grantee(account=name) for name in db.scalars(others.order_by(accounts.c.name))),
    ]


def _require_sharable(item: Item) -> Item:
    if not item.is_folder:
        raise InvalidRequestError(
            "Only a folder can be shared with a colleague. Put the file into one, or make a link."
        )
    if item.parent is None:
        raise InvalidRequestError("The top folder can't be shared. Share a folder inside it.")
    return item


def _grantee_id(db: Connection, ring: KeyRing, sharer_id: bytes, grantee: Grantee) -> bytes:
    if grantee.team is not None:
        team_id = teams.space_named(db, ring, grantee.team)
        own = [each for _, each, _ in members.teams_of(db, ring, sharer_id)]
        if team_id is None or team_id not in own:
            raise NotFoundError("You are in no team of that name.")
        return team_id
    row = account_records.row_named(db, grantee.account or "")
    if row is None or row.disabled_at is not None:
        raise NotFoundError("There is no account of that name, or it is disabled.")
    if row.id == sharer_id:
        raise InvalidRequestError("That is your own account.")
    return bytes(row.id)


def _add(edit: Edit, folder: Item, owner_id: bytes, grantee_id: bytes, role: GrantRole) -> None:
    made = select(func.count()).where(_ROWS.owner_id == owner_id)
    if edit.db.execute(made).scalar_one() >= MOST_GRANTS:
        raise TooLargeError(f"You have shared {MOST_GRANTS} times. End some, or share with teams.")
    GRANTS.insert(
        edit.db,
        edit.ring,
        id=new_id(),
        space_id=edit.space_id,
        node_id=folder.id,
        owner_id=owner_id,
        grantee_id=grantee_id,
        role=role,
        history_start=edit.clock,
        created_at=now(),
    )
    drive_names.claim(edit.db, edit.ring, grantee_id, folder.name, folder.id)


def _describe(tree: Tree, grant: Grant) -> Shared:
    name = tree.db.scalar(select(accounts.c.name).where(accounts.c.id == grant.grantee_id))
    team = None if name else members.team_name(tree.db, tree.ring, grant.grantee_id)
    return Shared(grant, Grantee(name, team), tree.path_of(grant.node_id))
