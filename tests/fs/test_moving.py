"""Moves within a space, and between spaces."""

import pytest

from app.accounts import records as accounts
from app.links import records
from app.links.actors import actor_for
from app.runtime.errors import (
    AlreadyExistsError,
    ConflictError,
    ForbiddenError,
    InvalidNameError,
    NotFoundError,
    QuotaError,
)
from tests.fs.support import (
    at,
    begin,
    content,
    copy,
    delete,
    everything,
    history,
    move,
    names,
    put,
    put_many,
    read,
    trashed,
    tree,
)


async def counts(installation, *mounts):
    found = [await installation.space(fs) for fs in mounts]
    return [(space.used, space.items) for space in found]


async def visit_again(installation, link):
    share, _ = await installation.commit(records.live, link.context.actor.id)
    return share, await installation.file_systems.open(actor_for(share))


async def test_a_move_keeps_ids_versions_and_contents(fs):
    await put(fs, "a/b/f", b"1")
    file = await put(fs, "a/b/f", b"2")
    assert (await move(fs, "a/b", "x/y")).path == ("x", "y")
    for source in ("x/y/f", "x/y/F"):
        moved = await move(fs, source, "x/y/F")
        assert (moved.id, moved.etag) == (file.id, file.etag)
    assert await tree(fs) == {"a": None, "x": None, "x/y": None, "x/y/F": b"2"}
    assert await history(fs, "x/y/F") == [b"2", b"1"]


async def test_what_a_move_replaces_goes_to_the_trash(fs):
    await put(fs, "a", b"A")
    replaced = await put(fs, "b", b"B")
    with pytest.raises(AlreadyExistsError):
        await move(fs, "a", "b")
    await move(fs, "a", "b", overwrite=True)
    with pytest.raises(AlreadyExistsError):
        await fs.trash.restore(replaced.id)
    await fs.trash.restore(replaced.id, at("c"))
    assert await tree(fs) == {"b": b"A", "c": b"B"}


async def test_impossible_moves_change_nothing(fs):
    await put_many(fs, "", {"d/e/f": b"x", "g": b"x"})
    before = await everything(fs)
    for source, target, error in [
        ("none", "x", NotFoundError),
        ("d", "d/e/inside", ConflictError),
        ("d/e", "d", ConflictError),
        ("g", "d", ConflictError),
        ("d", "g", ConflictError),
        ("d", "g/under", ConflictError),
        ("", "x", ConflictError),
        ("d", "", InvalidNameError),
    ]:
        with pytest.raises(error):
            await move(fs, source, target, overwrite=True)
    assert await everything(fs) == before


async def test_a_move_between_spaces_takes_versions_and_their_room_along(installation, fs):
    team = await installation.team(fs)
    await put_many(fs, "", {"d/e/f": b"old", "d/binned": b"12345", "stays": b"1"})
    file, binned = await put(fs, "d/e/f", b"newer!"), await delete(fs, "d/binned")
    objects = installation.objects()
    moved = await move(team, "d", "x/d", fs)
    assert (moved.size, moved.files, (await team.stat(at("x/d/e/f"))).id) == (6, 1, file.id)
    assert await history(team, "x/d/e/f") == [b"newer!", b"old"]
    assert await counts(installation, fs, team) == [(6, 2), (9, 5)]
    assert installation.objects() == objects

    assert (await trashed(fs), await trashed(team)) == (["d/binned"], [])
    await fs.trash.restore(binned)
    assert await tree(fs) == {"d": None, "d/binned": b"12345", "stays": b"1"}
    await team.trash.purge(await delete(team, "x"))
    assert await counts(installation, fs, team) == [(6, 3), (0, 0)]


async def test_a_move_to_a_space_without_room_changes_neither(installation, fs):
    team = await installation.team(fs, quota=10)
    for data in (b"12345", b"123"):
        await put(fs, "d/f", data)
    await put(team, "d/g", b"123")
    before = [await everything(each) for each in (fs, team)]
    with pytest.raises(QuotaError):
        await move(team, "d", "d", fs, overwrite=True)
    with pytest.raises(ConflictError):
        await move(fs, "", "all", team)
    assert [await everything(each) for each in (fs, team)] == before


async def test_only_a_manager_moves_items_out_of_a_team(installation, fs):
    team, home = await installation.team(fs), await installation.home()
    await put(home, "mine")
    await put(team, "f")
    reader = await installation.member(team, "read", home)
    with pytest.raises(ForbiddenError):
        await move(reader, "mine", "mine", home)
    writer = await installation.member(team, "write", home)
    await move(writer, "mine", "mine", home)
    with pytest.raises(ForbiddenError, match="managers"):
        await move(home, "f", "f", writer)
    await copy(home, "f", "copy", writer)
    await move(home, "f", "f", await installation.member(team, "manage", home))
    assert (await names(home), await names(team)) == (["copy", "f"], ["mine"])


async def test_links_follow_their_items_to_another_space(installation, fs):
    team = await installation.team(fs)
    writer = await installation.member(team, "write")
    await put(team, "d/f", b"shared")
    link, drop = await installation.link(writer, "d/f"), await installation.link(team, "d", "drop")
    upload_id = await begin(drop, "coming", 4)
    await move(fs, "d", "mine", team)
    assert await counts(installation, fs, team) == [(10, 2), (0, 0)]

    share, link = await visit_again(installation, link)
    assert (share.owner_id, await read(link, "")) == (fs.context.actor.id, b"shared")
    _, drop = await visit_again(installation, drop)
    await drop.uploads.append(upload_id, 0, content(b"came"))
    assert await tree(fs) == {"mine": None, "mine/coming": b"came", "mine/f": b"shared"}


async def test_a_move_does_not_revive_the_links_of_a_disabled_account(installation, fs):
    team = await installation.team(fs)
    writer = await installation.member(team, "write")
    await put(team, "d/f", b"12")
    link, drop = await installation.link(writer, "d"), await installation.link(writer, "d", "drop")
    await begin(drop, "coming", 4)
    await installation.commit(accounts.change, writer.context.actor.id, disabled_at=1)
    await move(fs, "d", "mine", team)
    for each in (link, drop):
        with pytest.raises(NotFoundError):
            await visit_again(installation, each)
    assert await counts(installation, fs, team) == [(2, 2), (0, 0)]


async def test_a_link_keeps_an_owner_who_may_write_in_the_new_space(installation, fs):
    team, other = await installation.team(fs), await installation.team(fs)
    writer = await installation.member(team, "write")
    await installation.member(other, "write", writer)
    await put(team, "f")
    link = await installation.link(writer, "f")
    await move(other, "f", "f", team)
    share, _ = await visit_again(installation, link)
    assert (share.owner_id, share.space_id) == (writer.context.actor.id, other.context.space_id)


async def test_only_a_move_that_changes_access_is_recorded_in_the_store(installation, fs):
    def count():
        return len(list(installation.store.vault.objects.keys("revocations")))

    for path in ("read/a", "read/b", "read/c", "add/a", "linked/a", "file", "plain/a"):
        await put(fs, path)
    await installation.token(fs, "read", "read")
    await installation.token(fs, "add", "add")
    await installation.token(fs, "full", "")
    for path in ("linked", "file"):
        await installation.link(fs, path)
    team = await installation.team(fs)
    before = count()
    for source, target in [
        ("read/a", "read/deep/a"),
        ("linked/a", "linked/b"),
        ("add/a", "a"),
        ("file", "renamed"),
        ("plain", "read/plain"),
    ]:
        await move(fs, source, target)
    await fs.trash.restore(binned := await delete(fs, "read/c"))
    assert count() == before
    await move(fs, "read/b", "b")
    await move(team, "read/deep", "deep", fs)
    await delete(fs, "read/c")
    await fs.trash.restore(binned, at("c"))
    assert count() == before + 3
