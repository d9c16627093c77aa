"""Opens file systems: finds the mount that an actor names, and lists those that it may use.

A mount is named by the id of a space, or of the grant by which a folder is shared.
"""

from typing import NamedTuple, TypeVar

from sqlalchemy import Connection

from app.access import grants, members
from app.access.actors import Actor
from app.access.rights import Right, Role
from app.content.late_digests import LateDigests
from app.db import spaces
from app.fs import upload_records
from app.fs.context import Context, Report
from app.fs.feed import Watcher
from app.fs.filesystem import FileSystem
from app.fs.key_index import KeyIndexCache
from app.fs.name_index import NameIndexCache
from app.fs.tree import Tree
from app.runtime.errors import NotFoundError
from app.store.store import Store

Kind = TypeVar("Kind", bound=FileSystem)


class SpaceInfo(NamedTuple):
    """What lies outside the actor's mount, or needs the right to read, is None."""

    id: bytes
    name: str | None
    is_home: bool
    role: Role | None
    rights: Right
    used: int | None = None
    quota: int | None = None
    grant: grants.Grant | None = None
    """If it is a shared folder."""
    team: str | None = None
    """The team that it is shared with, if it is not shared with the account itself."""


class FileSystems:
    """One for each process. `report` is told of every operation, for the audit log."""

    def __init__(self, store: Store, report: Report) -> None:
        self.store = store
        self.watcher = Watcher(store.catalogue)
        self.late_digests = LateDigests(store)
        self.key_indexes = KeyIndexCache()
        self._report = report
        self._name_indexes = NameIndexCache()

    async def open(self, actor: Actor, space: str | bytes | None = None) -> FileSystem:
        """`space` is a team's name, or an id. Without it, the actor's default space is opened."""
        if space is None and actor.default_space_id == actor.home_id:
            return self.at(FileSystem, actor, actor.default_space_id, None)

        def look(db: Connection) -> FileSystem:
            ring = self.store.vault.ring
            mount_id = members.space_named(db, ring, space) if isinstance(space, str) else space
            if space is not None and mount_id is None:
                raise NotFoundError("There is no such space.")
            return self.mount(FileSystem, db, actor, mount_id or actor.default_space_id)

        return await self.store.catalogue.read(look)

    async def of_upload(self, actor: Actor, upload_id: bytes) -> FileSystem:
        """The one in which the actor has begun this upload."""
        found = await self.store.catalogue.read(
            lambda db: upload_records.mount_of(db, upload_id, actor.id)
        )
        return await self.open(actor, found)

    async def all(self, actor: Actor) -> list[FileSystem]:
        """The home first, then the teams by name, then the shared folders."""

        def look(db: Connection) -> list[FileSystem]:
            ids = actor.mount_ids(db, self.store.vault.ring)
            return [self.mount(FileSystem, db, actor, each) for each in ids]

        return await self.store.catalogue.read(look)

    async def describe(self, actor: Actor) -> list[SpaceInfo]:
        def one(db: Connection, mount_id: bytes) -> SpaceInfo:
            ring = self.store.vault.ring
            space_id, root_id, rights, _ = mount = actor.mount(db, ring, mount_id)
            if mount_id != space_id and (grant := grants.held(db, ring, actor.id, mount_id)):
                name = Tree(db, ring, mount).root.name if root_id == grant.node_id else None
                team = members.team_name(db, ring, grant.grantee_id)
                return SpaceInfo(mount_id, name, False, grant.role, rights, grant=grant, team=team)
            name = members.team_name(db, ring, space_id) if root_id == space_id else None
            used, quota = spaces.usage(db, space_id) if mount.shows_quota else (None, None)
            role = members.role(db, ring, actor.id, space_id)
            return SpaceInfo(space_id, name, space_id == actor.home_id, role, rights, used, quota)

        return await self.store.catalogue.read(
            lambda db: [one(db, each) for each in actor.mount_ids(db, self.store.vault.ring)]
        )

    def mount(self, kind: type[Kind], db: Connection, actor: Actor, mount_id: bytes) -> Kind:
        ring = self.store.vault.ring
        if mount_id == actor.home_id == actor.default_space_id:
            return self.at(kind, actor, mount_id, None)
        space_id = actor.mount(db, ring, mount_id).space_id
        opened = self.at(kind, actor, space_id, members.team_name(db, ring, space_id))
        opened.context.mount_id = mount_id
        return opened

    def at(self, kind: type[Kind], actor: Actor, space_id: bytes, name: str | None) -> Kind:
        """For a caller that knows the space. Its first transaction checks the actor's access."""
        context = Context(self.store, actor, space_id, name, self._report)
        return kind(context, self._name_indexes, self.watcher)
