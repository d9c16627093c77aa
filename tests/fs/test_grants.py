"""Folders that are shared with a colleague or a team. `test_mounts` has their rights."""

import asyncio

import pytest
from sqlalchemy import update

from app.accounts import records, teams
from app.db import schema
from app.fs.drive import Drive
from app.fs.scanning import Detail
from app.grants import service as grants
from app.grants.service import Grantee
from app.links import service as links
from app.links.records import Terms
from app.runtime.errors import (
    ConflictError,
    ForbiddenError,
    InvalidRequestError,
    NotFoundError,
    QuotaError,
)
from tests.fs.support import (
    at,
    begin,
    content,
    copy,
    delete,
    history,
    items,
    move,
    names,
    put,
    put_many,
    read,
    trashed,
    tree,
    used,
    version_ids,
)


async def shared_with(installation, fs):
    found = await installation.file_systems.describe(fs.context.actor)
    return [(each.name, each.role) for each in found if each.grant]


async def on_drive(installation, fs):
    drive = Drive(installation.file_systems, fs.context.actor)
    points = await drive.mount_points(await drive.locate(()), Detail(0))
    return [place.above[0] for place, _ in points]


async def test_it_follows_its_folder_and_counts_against_the_owner(installation):
    fs, home = await installation.home(quota=10), await installation.home()
    await put(fs, "above/job/f", b"12")
    shared = await installation.grant(fs, "above/job", home=home)
    await move(fs, "above/job", "wedding")
    await put(shared, "g", b"345")
    assert await shared_with(installation, home) == [("wedding", "write")]
    assert (await used(fs), await used(home), await names(fs, "wedding")) == (5, 0, ["f", "g"])
    with pytest.raises(QuotaError) as refusal:
        await put(shared, "large", bytes(6))
    assert "10" not in refusal.value.detail

    upload, team = await begin(shared, "late", 2), await installation.team(fs)
    await move(team, "wedding", "archive", fs)
    with pytest.raises(ConflictError):
        await names(shared)
    shared = await installation.file_systems.of_upload(home.context.actor, upload)
    await shared.uploads.append(upload, 0, content(b"67"))
    assert (await used(fs), await used(team), await names(shared)) == (0, 7, ["f", "g", "late"])

    deleted = await delete(team, "archive")
    assert (await shared_with(installation, home), await on_drive(installation, home)) == ([], [])
    await team.trash.restore(deleted)
    assert await on_drive(installation, home) == ["archive"]


async def test_what_was_deleted_or_replaced_before_it_was_shared_stays_hidden(installation, fs):
    await put_many(fs, "d", {"f": b"secret", "salaries": b"secret"})
    [secret] = await version_ids(fs, "d/f")
    await put(fs, "d/f", b"1")
    salaries = await delete(fs, "d/salaries")
    shared = await installation.grant(fs, "d")
    await put(fs, "d/f", b"2")
    assert (await history(shared, "f"), await trashed(shared)) == ([b"2", b"1"], [])
    for attempt in (
        read(shared, "f", secret),
        shared.versions.restore(at("f"), secret),
        shared.trash.restore(salaries),
    ):
        with pytest.raises(NotFoundError):
            await attempt


async def test_what_is_moved_in_leaves_its_past_hidden(installation, fs):
    await put_many(fs, "", {"d/x": b"", "own/quote": b"margin", "own/salaries": b"", "own/f": b""})
    shared, [secret] = await installation.grant(fs, "d"), await version_ids(fs, "own/quote")
    await put(fs, "own/quote", b"1")
    salaries = await delete(fs, "own/salaries")
    await move(fs, "own", "d/given")
    await put(fs, "d/given/quote", b"2")
    await delete(fs, "d/given/f")
    await move(fs, "d/given", "d/renamed")
    assert await history(shared, "renamed/quote") == [b"2", b"1"]
    assert await trashed(shared) == ["renamed/f"]
    for attempt in (read(shared, "renamed/quote", secret), shared.trash.restore(salaries)):
        with pytest.raises(NotFoundError):
            await attempt
    assert ((await shared.largest((), 9)).versions, (await shared.usage()).versions) == ([], 0)
    await delete(fs, "d/renamed")
    assert (await shared.usage()).trash == 1
    assert await trashed(shared) == ["renamed", "renamed/f"]
    assert len(await trashed(fs)) == 3


async def test_a_restore_leaves_a_colleague_with_one_grant_of_the_folder(installation, fs):
    await put(fs, "d/f")
    home = await installation.home()
    await installation.grant(fs, "d", "write", home)
    file, folder = await delete(fs, "d/f"), await delete(fs, "d")
    await fs.trash.restore(file)
    in_use = await installation.grant(fs, "d", "read", home)
    await fs.trash.restore(folder)
    assert (await shared_with(installation, home), await names(in_use)) == ([("d", "read")], ["f"])


async def test_a_colleague_neither_shares_it_further_nor_takes_things_out(installation, fs):
    await put(fs, "d/sub/f")
    home = await installation.home()
    shared = await installation.grant(fs, "d", home=home)
    for attempt in (
        links.create(shared, at("sub"), Terms(), None),
        installation.grant(shared, "sub"),
        move(home, "sub", "sub", shared),
    ):
        with pytest.raises(ForbiddenError):
            await attempt
    await copy(home, "sub", "mine", shared)
    link = await installation.link(home, "mine")
    await move(shared, "mine", "given", home)
    assert await names(fs, "d") == ["given", "sub"]
    with pytest.raises(NotFoundError):
        await names(link)


async def test_it_ends_with_a_revocation_a_membership_or_its_maker(installation, fs):
    await put(fs, "d/sub/f")
    team, home = await installation.team(fs), await installation.home()
    await installation.member(team, "read", home)
    team_id, account_id = team.context.space_id, home.context.actor.id
    to_team, _ = await grants.create(fs, at("d"), Grantee(team=team_id.hex()), "read", None)
    assert (await shared_with(installation, home), await shared_with(installation, fs)) == (
        [("d", "read")],
        [],
    )
    direct = await installation.grant(fs, "d", home=home)
    token = await installation.token(direct, "write", "sub")
    assert await shared_with(installation, home) == [("d", "write")]
    with pytest.raises(NotFoundError):  # One member can't end it for the whole team.
        await grants.end(await installation.file_systems.all(home.context.actor), to_team.grant.id)

    await begin(direct, "unfinished", 100)
    assert (await installation.grant(fs, "d", "read", home)).context.mount_id == (
        direct.context.mount_id
    )
    assert await used(fs) == 1
    with pytest.raises(ForbiddenError):
        await put(token, "g")
    await move(fs, "d/sub", "private")
    with pytest.raises(NotFoundError):
        await names(token)

    await installation.commit(records.change, fs.context.actor.id, disabled_at=1)
    assert await shared_with(installation, home) == []
    await installation.commit(records.change, fs.context.actor.id, disabled_at=None)
    await grants.end([direct], direct.context.mount_id)
    by_team = await installation.file_systems.open(home.context.actor, to_team.grant.id)
    await installation.commit(teams.set_member, team_id, account_id, None, None)
    for ended in (direct, by_team):
        with pytest.raises(NotFoundError):
            await names(ended)


async def test_its_end_stops_a_wait_for_changes(installation, fs, monkeypatch):
    await put(fs, "d/f")
    shared = await installation.grant(fs, "d")
    watcher, cursor = installation.file_systems.watcher, (await shared.changes()).cursor
    wait = watcher.wait

    async def end_then_wait(*terms):
        await grants.end([fs], shared.context.mount_id)
        await wait(*terms)

    monkeypatch.setattr(watcher, "wait", end_then_wait)
    with pytest.raises(NotFoundError):
        await asyncio.wait_for(shared.changes(cursor, wait=60), 20)


async def test_a_forged_grant_gives_nothing(installation, fs):
    await put_many(fs, "", {"d/f": b"", "private/f": b""})
    shared, private = await installation.grant(fs, "d"), await fs.stat(at("private"))
    rows = schema.grants
    this = update(rows).where(rows.c.id == shared.context.mount_id)
    await installation.execute(this.values(node_id=private.id))
    with pytest.raises(NotFoundError):
        await tree(shared)


async def test_no_shared_folder_takes_over_a_name_on_a_drive(installation, fs):
    home, rival = await installation.home(), await installation.home()
    owner, other = (installation.account_of(each).name for each in (fs, rival))
    await put_many(rival, "", {"Bait/f": b"", "Photos/f": b""})
    await put_many(fs, "", {"Shoot/f": b"", "Mine/f": b""})
    await put_many(home, "", {"Photos/f": b"", "Mine/f": b""})
    await delete(home, "Photos")
    await installation.grant(rival, "Bait", home=home)
    await installation.grant(rival, "Photos", home=home)
    shoot = await installation.grant(fs, "Shoot", home=home)
    await installation.grant(fs, "Mine", home=home)
    await move(rival, "Bait", "Shoot")
    rivals, mine = [f"Shoot (from {other})", f"Photos (from {other})"], f"Mine (from {owner})"
    assert await on_drive(installation, home) == [*rivals, "Shoot", mine]
    await grants.end([fs], shoot.context.mount_id)
    await delete(home, "Mine")
    assert await on_drive(installation, home) == [*rivals, mine]


async def test_lists_mark_what_is_shared_or_public_for_those_who_may_share(installation, fs):
    await put_many(fs, "d", {"plain": b"", "public": b"", "expired": b"", "shared/f": b""})
    await installation.link(fs, "d/public")
    await links.create(fs, at("d/expired"), Terms(expires_at=1), None)
    await installation.grant(fs, "d/shared")

    async def marks(mount, path):
        found = (await items(mount, at(path))).values()
        return {item.name: item.is_public for item in found if item.is_public or item.is_shared}

    assert await marks(fs, "d") == {"public": True, "shared": False}
    assert await marks(await installation.grant(fs, "d"), "") == {}


@pytest.mark.parametrize(
    ("path", "who", "error"),
    [
        ("d/f", "colleague", InvalidRequestError),
        ("", "colleague", InvalidRequestError),
        ("d", "self", InvalidRequestError),
        ("d", "nobody", NotFoundError),
        ("d", "another's team", NotFoundError),
    ],
)
async def test_what_can_not_be_shared(installation, fs, path, who, error):
    await put(fs, "d/f")
    home = await installation.home()
    grantee = {
        "colleague": Grantee(installation.account_of(home).name),
        "self": Grantee(installation.account_of(fs).name),
        "nobody": Grantee("nobody"),
        "another's team": Grantee(team=(await installation.team(home)).context.space_name),
    }[who]
    with pytest.raises(error):
        await grants.create(fs, at(path), grantee, "read", None)
    assert await grants.find(fs, None) == []
