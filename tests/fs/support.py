"""Accounts, teams and links made without a server, and calls that take paths as text."""

import asyncio
import itertools

from sqlalchemy import select, update

from app.access import revocations
from app.access.rights import Scope
from app.accounts import credentials, records, teams
from app.accounts.actor import AccountActor
from app.db import spaces
from app.db.schema import garbage, nodes
from app.fs.mounting import FileSystems
from app.fs.moving import Transfer
from app.fs.paths import as_text
from app.fs.paths import parse as at
from app.fs.preconditions import NONE
from app.fs.upload_records import Plan
from app.fs.writing import Content
from app.grants import service as grants
from app.grants.service import Grantee
from app.links import service as links
from app.links.actors import actor_for
from app.links.records import Terms
from app.vault.vault import blob_key
from offload import new_key
from tests import crowd

_numbers = itertools.count()


class Installation:
    def __init__(self, store):
        self.store = store
        self.ring = store.vault.ring
        self.activities = []
        self.file_systems = FileSystems(store, self.activities.append)
        self._accounts = {}

    def configure(self, **settings):
        self.store.settings = self.store.settings.model_copy(update=settings)

    async def commit(self, function, *arguments, **more):
        """Call `function(db, ring, ...)` in a transaction."""
        return await revocations.commit(
            self.store, lambda db: function(db, self.ring, *arguments, **more)
        )

    async def execute(self, statement):
        await self.store.catalogue.write(lambda db: db.execute(statement))

    def account_of(self, fs):
        return self._accounts[fs.context.actor.id]

    async def home(self, quota=None):
        name = f"user{next(_numbers)}"
        account = await self.commit(records.create, name, "", is_admin=False, quota=quota)
        self._accounts[account.id] = account
        credential, _ = await self.commit(credentials.issue, account.id, "session")
        return await self.file_systems.open(AccountActor(account, credential))

    async def team(self, manager, quota=None):
        """A new team's folder, opened by the actor of `manager`."""
        team_id = await self.commit(teams.create, f"team{next(_numbers)}", quota)
        await self.commit(teams.set_member, team_id, manager.context.actor.id, "manage", None)
        return await self.file_systems.open(manager.context.actor, team_id)

    async def member(self, team, role, home=None):
        """The team's folder, opened by a new account or by that of `home`."""
        actor = (home or await self.home()).context.actor
        await self.commit(teams.set_member, team.context.space_id, actor.id, role, None)
        return await self.file_systems.open(actor, team.context.space_id)

    async def grant(self, fs, path, role="write", home=None):
        """The folder, opened by a new account or by that of `home`, with whom it is shared."""
        home = home or await self.home()
        grantee = Grantee(self.account_of(home).name)
        shared, _ = await grants.create(fs, at(path), grantee, role, None)
        return await self.file_systems.open(home.context.actor, shared.grant.id)

    async def token(self, fs, rights="full", folder=None):
        scope, account = Scope(rights), self.account_of(fs)
        if folder is not None:
            scope = Scope(rights, fs.context.mount_id, (await fs.stat(at(folder))).id)
        credential, _ = await self.commit(credentials.issue, account.id, "token", scope=scope)
        return await self.file_systems.open(AccountActor(account, credential), fs.context.mount_id)

    async def end_token(self, token):
        actor = token.context.actor
        await self.commit(credentials.revoke, actor.id, "token", actor.credential_id)

    async def link(self, fs, path, kind="download", max_bytes=1000):
        terms = Terms(kind, max_bytes=max_bytes if kind == "drop" else None)
        link = await links.create(fs, at(path), terms, None)
        return await self.file_systems.open(actor_for(link.share))

    async def space(self, fs):
        return await self.store.catalogue.read(lambda db: spaces.state(db, fs.context.space_id))

    async def garbage(self):
        """The ids of the versions whose objects are to be deleted."""
        query = select(garbage.c.version_id)
        return await self.store.catalogue.read(lambda db: set(db.scalars(query)))

    def objects(self):
        return {
            key for kind in ("manifests", "blobs") for key in self.store.vault.objects.keys(kind)
        }

    def crowd(self, home, folder, count, subfolders=0):
        made = crowd.numbered(folder, count, subfolders)
        crowd.add(self.store, self.account_of(home).name, made)
        return made

    def damage(self, file):
        objects = self.store.vault.objects
        [key] = objects.keys(blob_key(file.version.id, b"").rstrip("/"))
        data = bytearray(objects.get(key))
        data[-99] ^= 1
        objects.put(key, bytes(data))

    def change_sealed_name(self, item, change):
        def alter(db):
            this = nodes.c.id == item.id
            sealed = db.execute(select(nodes.c.sealed_name).where(this)).scalar_one()
            db.execute(update(nodes).where(this).values(sealed_name=change(sealed)))

        self.store.catalogue.write_now(alter)


async def stream(items):
    for item in items:
        yield item


def content(data=b"x", **more):
    return Content(stream([data]), **more)


class Pause:
    """Stops an operation at one point, so that a test can act while it is under way."""

    def __init__(self):
        self._reached, self._released = asyncio.Event(), asyncio.Event()

    async def wait(self):
        self._reached.set()
        await self._released.wait()

    def content(self, data=b"x"):
        async def chunks():
            yield data[:1]
            await self.wait()
            yield data[1:]

        return Content(chunks())

    async def start(self, operation):
        """Run the operation until it waits here."""
        self._task = asyncio.ensure_future(operation)
        self._task.add_done_callback(lambda _: self._reached.set())
        await self._reached.wait()
        assert not self._task.done(), self._task.result()

    async def finish(self):
        self._released.set()
        return await self._task


async def put(fs, path, data=b"x", precondition=NONE, **more):
    return (await fs.write(at(path), content(data, **more), precondition)).item


async def put_many(fs, folder, files, *more):
    """`files` maps each path to its bytes, or to a `Content`."""
    pairs = [
        (at(path), each if isinstance(each, Content) else content(each))
        for path, each in files.items()
    ]
    return await fs.write_many(at(folder), stream(pairs), *more)


async def begin(fs, path, length, **more):
    """Begin a resumable upload, and give its id."""
    usual = {"cipher": "aes-256-gcm", "device": None, "modified_at": None, "overwrite": True}
    plan = Plan(path=at(path), metadata="", file_key=new_key(), **usual | more)
    return (await fs.uploads.begin(plan, length)).id


async def upload(fs, path, data=b"x", **more):
    return await fs.uploads.append(await begin(fs, path, len(data), **more), 0, content(data))


async def read(fs, path, version_id=None):
    file = await fs.open(at(path), version_id)
    async with file.content as download:
        return b"".join([bytes(chunk) async for chunk in download.read(0, file.item.size)])


async def version_ids(fs, path):
    return [version.public_id for version, _ in await fs.versions.history(at(path))]


async def history(fs, path):
    """The content of each version, the current one first."""
    return [await read(fs, path, each) for each in await version_ids(fs, path)]


async def names(fs, path=""):
    return [item.name for item in (await fs.list(at(path))).items]


async def items(fs, path=()):
    """All that is under the folder, by path."""
    found = {}
    for item in (await fs.list(path)).items:
        found[as_text(item.path)] = item
        if item.is_folder:
            found |= await items(fs, item.path)
    return found


async def tree(fs):
    """Each file's content by its path, and None for each folder."""
    found = await items(fs)
    return {path: None if item.is_folder else await read(fs, path) for path, item in found.items()}


async def trashed(fs):
    return [as_text(each.path) for each in await fs.trash.page()]


async def delete(fs, path):
    """Gives the id of the item, for restoring it."""
    item = await fs.stat(at(path))
    await fs.delete(at(path))
    return item.id


async def move(fs, source, target, origin=None, **more):
    return (await fs.move(Transfer(at(source), at(target), **more), origin)).item


async def copy(fs, source, target, origin=None, **more):
    return (await fs.copy(Transfer(at(source), at(target), **more), origin)).item


async def used(fs):
    return (await fs.usage()).used


async def everything(fs):
    """What a refused operation must leave as it was."""
    found = await items(fs)
    state = {path: (item.id, item.etag, item.modified_at) for path, item in found.items()}
    return state, await trashed(fs), await fs.usage(), (await fs.changes()).cursor
