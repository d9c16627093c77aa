"""The change feed."""

import asyncio

import pytest

from app.db import spaces
from app.fs import feed
from app.fs.mounting import FileSystems
from app.fs.paths import as_text
from app.fs.retention import Retention
from app.maintenance.startup import open_store
from app.runtime.errors import CursorExpiredError, InvalidRequestError, UnauthenticatedError
from tests.fs.support import at, copy, delete, move, put, put_many


async def since(fs, cursor):
    page = await fs.changes(cursor)
    assert not page.has_more
    return [
        " ".join([change.kind, *map(as_text, filter(None, [change.source, change.path]))])
        for change in page.items
    ]


async def present(fs):
    page = await fs.changes()
    assert (page.items, page.has_more) == ([], False)
    return page.cursor


@pytest.fixture
def waiting(monkeypatch):
    """Set when a poll has found nothing, and has begun to wait."""
    event, wait = asyncio.Event(), feed.Watcher.wait

    async def announce(*arguments):
        event.set()
        await wait(*arguments)

    monkeypatch.setattr(feed.Watcher, "wait", announce)
    return event


async def test_each_change_is_told_once_and_in_order(fs):
    cursor = await present(fs)
    first = await put(fs, "d/f", b"1")
    await put(fs, "d/f", b"22")
    await fs.set_attributes(at("d/f"), modified_at=5)
    await fs.versions.restore(at("d/f"), first.version.id)
    await copy(fs, "d", "e")
    await move(fs, "e/f", "d/f", overwrite=True)
    await fs.trash.restore(await delete(fs, "d"))
    await fs.trash.empty()
    assert await since(fs, cursor) == [
        *("created d", "created d/f", *["modified d/f"] * 3, "created e"),
        *("deleted d/f", "moved e/f d/f", "deleted d", "created d"),
    ]
    page = await fs.changes(cursor)
    assert page.items[1][3:7] == page.items[4][3:7] == (first.id, first.etag, 1, first.modified_at)
    assert (page.cursor, await since(fs, page.cursor)) == (await present(fs), [])


@pytest.mark.parametrize("limit", ["_PAGE", "_ROWS_AT_ONCE"])
async def test_pages_end_between_transactions_and_miss_nothing(
    installation, fs, monkeypatch, limit
):
    monkeypatch.setattr(feed, limit, 2)
    await fs.mkdir(at("in"))
    token = await installation.token(fs, "read", "in")
    page, pages = await token.changes(), []
    for number in range(5):
        await put_many(fs, "in", {f"{number}{letter}": b"" for letter in "abc"})
        for _ in range(number):
            await put(fs, "outside")
    while not pages or page.has_more:
        page = await token.changes(page.cursor)
        pages.append([change.path[0] for change in page.items])
    assert len(pages) > 2
    assert all(each and len(each) % 3 == 0 for each in pages)
    assert [name for each in pages for name in each] == [n + c for n in "01234" for c in "abc"]


async def test_a_move_across_a_mounts_edge_creates_or_deletes(installation, fs):
    team = await installation.team(fs)
    await put_many(fs, "", {"top/in/f": b"", "out/g": b""})
    token = await installation.token(fs, "read", "top/in")
    cursor, of_team = await present(token), await present(team)
    await put(fs, "elsewhere")
    await move(fs, "top", "renamed")
    await move(fs, "renamed/in", "in")
    assert await present(token) == cursor
    await move(fs, "out", "in/came")
    await move(fs, "in/f", "in/came/f")
    await move(fs, "in/came/g", "left")
    await move(team, "in/came", "ours", fs)
    await move(fs, "ours/f", "in/back", team)
    assert await since(token, cursor) == [
        *("created came", "moved f came/f", "deleted came/g", "deleted came", "created back")
    ]
    assert await since(team, of_team) == ["created ours", "deleted ours/f"]


async def test_what_a_folder_takes_from_its_stand_in_is_created_in_it(installation, fs):
    await put_many(fs, "a", {"f": b"", "g": b""})
    token = await installation.token(fs, "read", "a")
    cursor, file, folder = await present(token), await delete(fs, "a/f"), await delete(fs, "a")
    await fs.trash.restore(file)
    await put(fs, "a/new")
    await fs.trash.restore(folder)
    assert sorted(await since(token, cursor)) == ["created f", "created new", "deleted f"]


@pytest.mark.parametrize("travels", ["top", "top/in"])
async def test_a_cursor_expires_if_its_folder_has_been_in_another_space(installation, fs, travels):
    team = await installation.team(fs)
    await put(fs, "top/in/f")
    token = await installation.token(fs, "read", "top/in")
    cursor = await present(token)
    await move(team, travels, travels, fs)
    await delete(team, "top/in/f")
    await put(fs, "elsewhere")
    returned = await move(fs, travels, travels, team)
    assert returned.etag == (await fs.stat(at(travels))).etag
    await move(fs, "top/in", "in")
    with pytest.raises(CursorExpiredError):
        await token.changes(cursor)
    cursor = await present(token)
    await put(fs, "in/g")
    assert await since(token, cursor) == ["created g"]


async def test_a_long_poll_is_woken_by_another_process(installation, fs, waiting):
    await fs.mkdir(at("in"))
    token = await installation.token(fs, "read", "in")
    poll = asyncio.create_task(token.changes(await present(token), wait=3600))
    with open_store(installation.store.settings) as store:
        other = await FileSystems(store, lambda _: None).open(fs.context.actor)
        await waiting.wait()
        waiting.clear()
        await put(other, "outside")
        await waiting.wait()
        await put(other, "in/f")
        assert [change.path for change in (await poll).items] == [("f",)]
    assert [each.action for each in installation.activities].count("change.list") == 1


async def test_a_long_poll_ends_at_its_time_or_when_the_server_stops(installation, fs, waiting):
    cursor = await present(fs)
    assert (await fs.changes(cursor, wait=0.01))[:3] == ([], cursor, False)
    waiting.clear()
    poll = asyncio.create_task(fs.changes(cursor, wait=3600))
    await waiting.wait()
    installation.file_systems.watcher.close()
    assert (await poll)[:3] == ([], cursor, False)
    assert installation.activities == []


async def test_a_long_poll_tells_nothing_once_its_token_has_ended(installation, fs, waiting):
    token = await installation.token(fs, "read")
    poll = asyncio.create_task(token.changes(await present(token), wait=3600))
    await waiting.wait()
    await installation.end_token(token)
    await put(fs, "f")
    with pytest.raises(UnauthenticatedError):
        await poll


async def test_a_cursor_expires_when_changes_after_it_are_pruned(installation, fs):
    await fs.mkdir(at("quiet"))
    quiet = await installation.token(fs, "read", "quiet")
    behind, of_quiet = await present(fs), await present(quiet)
    await put(fs, "f")
    up_to_date = await present(fs)
    installation.configure(change_days=0)
    await Retention(installation.store).apply()
    with pytest.raises(CursorExpiredError) as refusal:
        await fs.changes(behind)
    assert refusal.value.status == 410
    of_quiet = (await quiet.changes(of_quiet)).cursor
    await put(fs, "quiet/g")
    assert await since(fs, up_to_date) == ["created quiet/g"]
    assert await since(quiet, of_quiet) == ["created g"]


async def test_a_cursor_of_another_mount_or_catalogue_has_expired(installation, fs):
    team = await installation.team(fs)
    await put(fs, "d/f")
    own = await present(fs)
    root, _, moment = own.partition("-")
    of_token = await present(await installation.token(fs, "read", "d"))
    never_given = [f"{root}-{int(moment, 16) + step:x}" for step in (-1, 1)]
    for cursor in (await present(team), of_token, *never_given):
        with pytest.raises(CursorExpiredError):
            await fs.changes(cursor)
    for cursor in ("", "nine", f"{own}{'f' * 9}"):
        with pytest.raises(InvalidRequestError):
            await fs.changes(cursor)

    etag = (await fs.stat(at("d"))).etag
    await installation.store.catalogue.write(spaces.restart_logs)
    with pytest.raises(CursorExpiredError):
        await fs.changes(own)
    assert (await fs.stat(at("d"))).etag != etag
    assert await since(fs, await present(fs)) == []
