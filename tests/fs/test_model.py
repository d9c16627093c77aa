"""Random operations, alone and in racing pairs, give what a plain model gives.

Each seed is in its test's name. It fixes the operations, but not how a race turns out.
"""

import asyncio
import itertools
import random
from typing import NamedTuple

import pytest

from app.fs import trash_records
from app.fs.moving import Transfer
from app.fs.paths import as_text
from app.runtime.errors import ConflictError, NotFoundError, QuotaError
from tests.fs.model import Model
from tests.fs.support import begin, content, read, stream

QUOTAS = {"home": None, "team": 150}
STEPS = 40
WEIGHTS = {
    "write": 5,
    "write_many": 2,
    "begin_upload": 2,
    "finish_upload": 2,
    "mkdir": 2,
    "set_time": 1,
    "restore_version": 2,
    "purge_version": 1,
    "delete": 6,
    "move": 5,
    "copy": 4,
    "restore": 6,
    "purge": 1,
    "empty": 0.5,
}
REFUSALS = (ConflictError, NotFoundError, QuotaError)
LATEST_SET_TIME = 10**9
UNLISTED = object()


class Operation(NamedTuple):
    name: str
    arguments: tuple
    """For the model's method of that name."""
    call: object


@pytest.fixture
def stand_in_ids(monkeypatch):
    """Every id that has been derived for a stand-in, in any space."""
    ids, derive = set(), trash_records._stand_in_id

    def noting(*arguments):
        ids.add(derived := derive(*arguments))
        return derived

    monkeypatch.setattr(trash_records, "_stand_in_id", noting)
    return ids


@pytest.mark.parametrize(
    "seed",
    [*range(3), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(3, 500))],
)
async def test_random_operations_match_the_model(installation, fs, stand_in_ids, seed):
    print("Seed", seed)
    mounts = {"home": fs, "team": await installation.team(fs, QUOTAS["team"])}
    chance, model = random.Random(seed), Model(QUOTAS)
    observers = {
        space: Observer(installation, mount, stand_in_ids) for space, mount in mounts.items()
    }
    chooser = Chooser(chance, mounts, observers)
    for observer in observers.values():
        await observer.describe()
    for _ in range(STEPS):
        operations = chooser.choose(model, 2 if chance.random() < 0.35 else 1)
        delays = [0, chance.random() * 0.004]
        outcomes = await asyncio.gather(*map(attempt, operations, delays))
        print(*(f"{each.name}{each.arguments}" for each in operations), outcomes)
        real = {space: await each.describe() for space, each in observers.items()}
        model = explain(model, operations, outcomes, real)
        for observer in observers.values():
            observer.check_times_and_etags(after_one_operation=len(operations) == 1)
            await observer.check_changes()


async def attempt(operation, delay):
    await asyncio.sleep(delay)
    try:
        await operation.call()
    except REFUSALS:
        return False
    return True


def explain(model, operations, outcomes, real):
    """The model after an order of the operations' transactions that gives what really happened."""
    schedules, first = [()], None
    while schedules:
        schedule, after = schedules.pop(), model.clone()
        running = [getattr(after, each.name)(*each.arguments) for each in operations]
        results = [None] * len(running)
        for turn in schedule:
            results[turn] = after.step(running[turn])
        if any(result not in (None, due) for result, due in zip(results, outcomes, strict=True)):
            continue
        schedules += [(*schedule, turn) for turn, result in enumerate(results) if result is None]
        if None not in results:
            if (described := {space: after.describe(space) for space in QUOTAS}) == real:
                return after
            first = first or described
    assert first is not None, f"The model can't end with {outcomes}."
    assert real == first
    raise AssertionError


class Observer:
    """Reads all of a mount after each step, and keeps a mirror of it from the change feed."""

    def __init__(self, installation, fs, stand_in_ids):
        self._installation, self._fs, self._stand_in_ids = installation, fs, stand_in_ids
        self.items, self.versions, self.trash = {}, {}, []
        self._contents, self._changed_at, self._folders = {}, {}, {}
        self._mirror, self._cursor = {}, None

    async def describe(self):
        self._cursor = self._cursor or (await self._fs.changes()).cursor
        self.items = {(): await self._fs.stat(())}
        await self._list(())
        described = await asyncio.gather(*map(self._describe_item, self.items.values()))
        self.trash = await self._fs.trash.page()
        space = await self._installation.space(self._fs)
        return {
            "tree": dict(zip(self.items, described, strict=True)),
            "trash": [(each.path, (each.item.size, each.item.files)) for each in self.trash],
            "used": space.used,
            "items": space.items,
        }

    async def _list(self, path):
        for item in (await self._fs.list(path)).items:
            self.items[item.path] = item
            if item.is_folder:
                await self._list(item.path)

    async def _describe_item(self, item):
        history = [] if item.is_folder else await self._fs.versions.history(item.path)
        self.versions[item.path] = [version.public_id for version, _ in history]
        versions = []
        for version, _ in history:
            if version.id not in self._contents:
                self._contents[version.id] = await read(self._fs, as_text(item.path), version.id)
            set_time = version.shown_time if version.shown_time < LATEST_SET_TIME else None
            versions.append((self._contents[version.id], set_time))
        assert not history or (item.version, item.modified_at) == (
            history[0][0],
            history[0][0].shown_time,
        )
        return (item.size, item.files), versions, item.id in self._stand_in_ids

    def check_times_and_etags(self, *, after_one_operation):
        """Two operations may undo each other, and still change an ETag."""
        folders = {}
        for path, item in self.items.items():
            assert item.changed_at >= self._changed_at.get(path, 0), path
            self._changed_at[path] = item.changed_at
            if item.is_folder:
                inside = {
                    at[len(path) :]: (each.id, each.version and (each.etag, each.modified_at))
                    for at, each in self.items.items()
                    if at[: len(path)] == path
                }
                folders[item.id] = inside, item.etag
                was_inside, old_etag = self._folders.get(item.id, folders[item.id])
                if inside != was_inside or after_one_operation:
                    assert (item.etag == old_etag) == (inside == was_inside), path
        self._folders = folders

    async def check_changes(self):
        page = await self._fs.changes(self._cursor)
        self._cursor = page.cursor
        for change in page.items:
            self._replay(change)
        real = {
            path: item.version and (item.etag, item.size, item.modified_at)
            for path, item in self.items.items()
            if path
        }
        for top in [path for path, state in self._mirror.items() if state is UNLISTED]:
            assert real[top] is None
            self._mirror |= {at: state for at, state in real.items() if at[: len(top)] == top}
        assert self._mirror == real

    def _replay(self, change):
        """A folder that is created may hold things already, so it is listed at the end."""
        state = (change.etag, change.size, change.modified_at) if change.etag else UNLISTED
        arriving = {(): state}
        left = change.source or change.path
        if change.kind != "created" and self._is_known(left):
            assert left in self._mirror, change
            inside = [path for path in self._mirror if path[: len(left)] == left]
            removed = {path[len(left) :]: self._mirror.pop(path) for path in inside}
            arriving = removed if change.kind == "moved" else arriving
        if change.kind != "deleted" and self._is_known(change.path):
            assert change.path not in self._mirror, change
            assert len(change.path) == 1 or self._mirror[change.path[:-1]] is None, change
            self._mirror |= {change.path + path: state for path, state in arriving.items()}

    def _is_known(self, path):
        return all(self._mirror.get(path[:depth]) is not UNLISTED for depth in range(len(path)))


class Chooser:
    """Each method that is named in `WEIGHTS` gives the model's arguments and the real call."""

    def __init__(self, chance, mounts, observers):
        self._chance, self._mounts, self._observers = chance, mounts, observers
        self._numbers, self._upload_ids = itertools.count(), {}

    def choose(self, model, count):
        self._model, chosen = model, []
        self._space = self._chance.choice(["home", "home", "team"])
        self._fs, self._observer = self._mounts[self._space], self._observers[self._space]
        while len(chosen) < count:
            [name] = self._chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
            if name == "begin_upload" and count > 1:
                continue  # Nothing shows which folder it came to hold, so no order could be chosen.
            if made := getattr(self, name)():
                chosen.append(Operation(name, *made))
        return chosen

    def _pick(self, options):
        return self._chance.choice(list(options)) if options else None

    def _data(self):
        return b"%d," % next(self._numbers) * self._chance.randrange(6)

    def _names(self):
        return tuple(self._chance.choices("abc", k=self._chance.choice([1, 1, 2])))

    def _existing(self, space=None):
        return self._pick(sorted(self._model.below(space or self._space))[1:])

    def _path(self, space=None):
        """One that exists, or that is a name or two further down."""
        near, roll = self._existing(space) or (), self._chance.random()
        return near if near and roll < 0.35 else near[: self._chance.randrange(3)] + self._names()

    def _old_version(self):
        below = self._model.below(self._space).items()
        versions = {path: self._model.nodes[node].versions for path, node in below}
        if path := self._pick(sorted(path for path, each in versions.items() if len(each) > 1)):
            at = self._chance.randrange(len(versions[path]))
            return path, versions[path][at].id, self._observer.versions[path][at]
        return None

    def _trashed(self):
        real_ids = [each.item.id for each in self._observer.trash]
        return self._pick(list(zip(self._model.trash_of(self._space), real_ids, strict=True)))

    def _transfer(self, method):
        space = self._chance.choice([self._space, self._space, *QUOTAS])
        if not (source := self._existing()):
            return None
        model, target = self._model, self._path(space)
        if self._chance.random() < 0.4:  # Onto its own kind, so that it replaces or merges.
            is_file = model.is_file(model.find(self._space, source))
            alike = [
                at for at, node in model.below(space).items() if model.is_file(node) == is_file
            ]
            target = self._pick(sorted(filter(None, alike))) or target
        transfer = Transfer(source, target, self._chance.random() < 0.8)
        arguments = self._space, source, space, transfer.target, transfer.overwrite
        return arguments, lambda: getattr(self._mounts[space], method)(transfer, self._fs)

    def write(self):
        path, data = self._path(), self._data()
        return (self._space, path, data), lambda: self._fs.write(path, content(data))

    def write_many(self):
        folder, files = self._path()[:-1], [(self._names(), self._data()) for _ in range(3)]
        contents = [(path, content(data)) for path, data in files]
        return (self._space, folder, files), lambda: self._fs.write_many(folder, stream(contents))

    def begin_upload(self):
        key, path, data = next(self._numbers), self._path(), self._data() + b"up"

        async def call():
            upload_id = await begin(self._fs, as_text(path), len(data))
            await self._fs.uploads.append(upload_id, 0, content(data[:1]))
            self._upload_ids[key] = upload_id

        return (key, self._space, path, data), call

    def finish_upload(self):
        if (key := self._pick(sorted(self._upload_ids))) is None:
            return None
        upload_id, (target, data) = self._upload_ids.pop(key), self._model.uploads[key]
        uploads = self._mounts[target.space].uploads

        async def call():
            try:
                await uploads.append(upload_id, 1, content(data[1:]))
            except REFUSALS:
                await uploads.abort(upload_id)
                raise

        return (key,), call

    def mkdir(self):
        path = self._path()
        return (self._space, path), lambda: self._fs.mkdir(path)

    def set_time(self):
        path, moment = self._existing() or self._path(), next(self._numbers)
        return (self._space, path, moment), lambda: self._fs.set_attributes(
            path, modified_at=moment
        )

    def restore_version(self):
        if not (found := self._old_version()):
            return None
        path, version, real_id = found
        return (self._space, path, version), lambda: self._fs.versions.restore(path, real_id)

    def purge_version(self):
        if not (found := self._old_version()):
            return None
        path, version, real_id = found
        return (self._space, path, version), lambda: self._fs.versions.purge(path, real_id)

    def delete(self):
        path = self._existing()
        return path and ((self._space, path), lambda: self._fs.delete(path))

    def move(self):
        return self._transfer("move")

    def copy(self):
        return self._transfer("copy")

    def restore(self):
        found, to = self._trashed(), self._path() if self._chance.random() < 0.15 else None
        return found and ((self._space, found[0], to), lambda: self._fs.trash.restore(found[1], to))

    def purge(self):
        found = self._trashed()
        return found and ((self._space, found[0]), lambda: self._fs.trash.purge(found[1]))

    def empty(self):
        return (self._space,), self._fs.trash.empty
