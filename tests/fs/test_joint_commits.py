"""Uploads that wait together share an edit, a row of the log and their syncs."""

import asyncio
import threading
from functools import partial

import pytest
from sqlalchemy import func, select, text

from app.db.catalogue import Catalogue
from app.db.schema import changes
from app.fs.buckets import Buckets
from app.fs.object_keys import Key
from app.fs.preconditions import Precondition
from app.runtime.errors import (
    ForbiddenError,
    InvalidNameError,
    PreconditionError,
    QuotaError,
    UnauthenticatedError,
    UnavailableError,
)
from app.runtime.settings import Settings
from app.store import backends
from app.vault import durable
from tests import parts
from tests.fs.support import content, history, names, put, tree


def hold(began, released, _):
    began.set()
    return released.wait(60)


async def in_one_commit(store, *operations):
    """Hold the writer until each operation, in turn, has queued its transaction."""
    began, released = threading.Event(), threading.Event()
    holding = store.catalogue.write(partial(hold, began, released), within=b"the test")
    await asyncio.to_thread(began.wait)
    tasks = []
    try:
        for operation in operations:
            tasks.append(asyncio.ensure_future(operation))
            while store.catalogue.waiting()["write"] < len(tasks):
                assert not tasks[-1].done(), tasks[-1].result()
                await asyncio.sleep(0.001)
    finally:
        released.set()
    await holding
    outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    return [type(each) if isinstance(each, Exception) else None for each in outcomes]


async def test_one_credentials_files_share_a_row_of_the_log(store, fs):
    cursor, files = (await fs.changes(None, 0)).cursor, {f"d/{n}": bytes(n) for n in range(9)}
    assert not any(await in_one_commit(store, *(put(fs, *each) for each in files.items())))
    assert await tree(fs) == {"d": None} | files
    assert len((await fs.changes(cursor, 0)).items) == 10
    rows = select(func.count()).where(changes.c.space_id == fs.context.space_id)
    assert await store.catalogue.read(lambda db: db.scalar(rows)) == 1


async def test_writes_to_one_path_each_become_a_version(store, fs):
    await put(fs, "old", b"0")
    writes = [put(fs, path, b"%d" % n) for path in ("old", "new") for n in (1, 2, 3)]
    assert not any(await in_one_commit(store, *writes))
    assert await history(fs, "old") == [b"3", b"2", b"1", b"0"]
    assert sorted(await history(fs, "new")) == [b"1", b"2", b"3"]


async def test_each_meets_the_quota_and_its_precondition_as_those_before_left_them(installation):
    fs, absent = await installation.home(quota=10), Precondition(if_none_match=("*",))
    writes = [put(fs, "a", b"123456", absent), put(fs, "a", b"1", absent)]
    writes += [put(fs, "b", b"12345"), put(fs, "c", b"1234")]
    outcomes = await in_one_commit(installation.store, *writes)
    assert outcomes == [None, PreconditionError, QuotaError, None]
    assert await tree(fs) == {"a": b"123456", "c": b"1234"}


async def test_a_revocation_parts_those_before_it_from_those_after(installation, fs):
    token = await installation.token(fs)
    steps = put(token, "before"), installation.end_token(token), put(token, "after"), put(fs, "own")
    outcomes = await in_one_commit(installation.store, *steps)
    assert outcomes == [None, None, UnauthenticatedError, None]
    assert await names(fs) == ["before", "own"]


async def test_nobody_borrows_anothers_rights_root_or_name(installation, fs):
    team = await installation.team(fs)
    await put(team, "d/f")
    other, adder = (
        await installation.member(team, "write"),
        await installation.token(team, "add", "d"),
    )
    steps = put(team, "d/g"), put(adder, "g", b"no"), put(adder, "h"), put(other, "i"), put(fs, "j")
    outcomes = await in_one_commit(installation.store, *steps)
    assert outcomes == [None, ForbiddenError, None, None, None]
    assert set(await tree(team)) == {"d", "d/f", "d/g", "d/h", "i"}
    [(_, author)] = await team.versions.history(("i",))
    assert author == installation.account_of(other).name


@pytest.mark.folder
async def test_a_key_meets_the_spelling_of_a_folder_that_was_just_made(installation, fs):
    await fs.mkdir(("box",))
    buckets = Buckets(fs.context, installation.file_systems.key_indexes)
    keys = [Key.parse("box", text) for text in ("e\u0301/a", "\u00e9/b", "e\u0301/c")]
    puts = (buckets.put(key, content()) for key in keys)
    assert await in_one_commit(installation.store, *puts) == [None, InvalidNameError, None]
    assert [bool(await buckets.find(key)) for key in keys] == [True, False, True]


@pytest.mark.once
async def test_a_manifest_that_cannot_be_written_fails_only_its_own_upload(store, fs, monkeypatch):
    put_many, syncs = store.vault.objects.put_many, []

    def unless_large(objects):
        if any(len(each) > 5000 for each in objects.values()):
            raise UnavailableError("The object store can't be used.")
        put_many(objects)

    await asyncio.gather(*(put(fs, f"warm/{n}") for n in range(8)))
    monkeypatch.setattr(durable, "sync_folder", syncs.append)
    await asyncio.gather(*(put(fs, f"d/{n}") for n in range(30)))
    assert len(syncs) < 15

    monkeypatch.setattr(store.vault.objects, "put_many", unless_large)
    writes = (put(fs, str(size), bytes(size)) for size in (1, 6000, 2))
    outcomes = await asyncio.gather(*writes, return_exceptions=True)
    assert [isinstance(each, UnavailableError) for each in outcomes] == [False, True, False]


@pytest.mark.once
async def test_in_postgresql_writers_take_turns_only_within_a_space():
    settings = Settings(**parts.postgres().settings())
    ours, theirs = (Catalogue(backends.database(settings)) for _ in range(2))
    waiting = text("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
    for within in (b"one space", None):
        began, released = threading.Event(), threading.Event()
        holding = ours.write(partial(hold, began, released), within=b"one space")
        await asyncio.to_thread(began.wait)
        assert await theirs.write(lambda _: "done", within=b"another") == "done"
        blocked = theirs.write(lambda _, released=released: released.is_set(), within=within)
        while not await ours.read(lambda db: db.scalar(waiting)):
            assert not blocked.done()
        released.set()
        assert await asyncio.gather(holding, blocked) == [True, True]
    ours.close()
    theirs.close()
