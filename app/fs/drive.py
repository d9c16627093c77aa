"""All that an actor has, as one tree: the home at the top, with teams and shared folders in it."""

import hashlib
from collections.abc import Sequence
from functools import partial
from itertools import chain, count, filterfalse
from typing import NamedTuple

from sqlalchemy import Connection

from app.access import members
from app.access.actors import Actor
from app.access.rights import Right
from app.db import spaces
from app.db.catalogue import once_per_snapshot
from app.fs import drive_names, scanning
from app.fs.item import Item
from app.fs.mounting import FileSystems
from app.fs.paths import TreePath
from app.fs.saving import DriveFileSystem
from app.fs.scanning import Detail
from app.fs.shared_folders import shared_folders
from app.fs.tree import Tree


class Place(NamedTuple):
    fs: DriveFileSystem
    path: TreePath
    above: TreePath = ()
    """Where the mount's root is in the drive."""
    is_folder: bool = False
    """Whether a folder was there. It is known only to an actor that may read."""

    @property
    def is_top(self) -> bool:
        return not self.path and not self.above


class Room(NamedTuple):
    used: int
    quota: int | None

    @property
    def free(self) -> int | None:
        return None if self.quota is None else max(self.quota - self.used, 0)


class MountState(NamedTuple):
    root: Item
    rights: Right
    room: Room
    """A mount of one folder is told only that folder's size."""
    fingerprint: bytes
    is_shared: bool


class Drive:
    """It serves one request. A token that is limited to a space or a folder has only that."""

    def __init__(self, file_systems: FileSystems, actor: Actor) -> None:
        self._file_systems = file_systems
        self._store = file_systems.store
        self._actor = actor
        self._opened: dict[bytes, DriveFileSystem] = {}

    async def locate(self, path: TreePath) -> Place:
        def look(db: Connection) -> Place:
            top = self._open(db, self._actor.default_space_id)
            tree = top.context.shared_tree(db, Right(0))
            found = Place(top, path)
            if path and tree.child(tree.root, path[0]) is None:
                for place in self._mount_points(tree):
                    if place.above == path[:1]:
                        found = place._replace(path=path[1:])
                        tree = place.fs.context.shared_tree(db, Right(0))
            item, missing = tree.descend(tree.root, found.path)
            is_folder = item.is_folder and not missing and Right.READ in tree.rights
            return found._replace(is_folder=is_folder)

        return await self._store.catalogue.read(look)

    async def state_of(self, place: Place) -> MountState:
        return await place.fs.context.read(partial(_state, place))

    async def mount_points(self, top: Place, details: Detail) -> list[tuple[Place, MountState]]:
        def one(db: Connection, place: Place) -> tuple[Place, MountState]:
            state = _state(place, tree := place.fs.context.tree(db, Right.READ))
            scanning.fill(place.fs.context, tree, [state.root], details)
            return place, state

        return await top.fs.context.read(
            lambda tree: [one(tree.db, place) for place in self._mount_points(tree)]
        )

    def _mount_points(self, top: Tree) -> list[Place]:
        named = once_per_snapshot(top.db, (Drive, top), partial(self._name_mounts, top))
        return [Place(self._open(top.db, mount_id), (), (name,)) for mount_id, name in named]

    def _name_mounts(self, top: Tree) -> list[tuple[bytes, str]]:
        """A team gives way to an item of its name, and keeps its other name from then on."""
        if top.space_id != self._actor.home_id or self._actor.is_limited_to_a_space:
            return []
        db, ring, account_id = top.db, top.ring, self._actor.id
        teams = members.teams_of(db, ring, account_id)
        taken, found = {name.casefold() for name, _, _ in teams}, []
        gave_way = members.teams_that_gave_way(db, account_id) if teams else set()

        def is_taken(name: str) -> bool:
            return name.casefold() in taken or top.child(top.root, name) is not None

        def add(mount_id: bytes, name: str, qualifier: str | None) -> None:
            if qualifier is not None:
                numbered = (f"{name} ({qualifier} {number})" for number in count(2))
                name = next(filterfalse(is_taken, chain([f"{name} ({qualifier})"], numbered)))
            taken.add(name.casefold())
            found.append((mount_id, name))

        for name, team_id, _ in teams:
            add(team_id, name, "team" if team_id in gave_way or top.child(top.root, name) else None)
        grantee_ids = [account_id, *(team_id for _, team_id, _ in teams)]
        for grant, folder in shared_folders(db, ring, account_id):
            is_plain = not is_taken(folder.name) and drive_names.is_free_for(
                db, ring, top.space_id, grantee_ids, folder.name, folder.id
            )
            add(grant.id, folder.name, None if is_plain else f"from {grant.owner}")
        return found

    def _open(self, db: Connection, mount_id: bytes) -> DriveFileSystem:
        if mount_id not in self._opened:
            opened = self._file_systems.mount(DriveFileSystem, db, self._actor, mount_id)
            self._opened[mount_id] = opened
        return self._opened[mount_id]


def etag_of_top(own: str, mount_points: Sequence[tuple[Place, MountState]]) -> str:
    """It changes with the teams' files, names and rights, since a sync client watches it alone."""
    if not mount_points:
        return own
    teams = [(place.above, state.root.etag, state.rights.value) for place, state in mount_points]
    return hashlib.sha256(repr((own, teams)).encode()).hexdigest()[:32]


def _state(place: Place, tree: Tree) -> MountState:
    root, space = tree.get(()), tree.read_space()
    room = Room(root.size, None) if space.is_secret else Room(space.used, space.quota)
    is_shared = place.fs.context.grant_id is not None
    return MountState(root, tree.rights, room, spaces.fingerprint(tree.db), is_shared)
