"""What every kind of mount may do, what it may see, and what it reports."""

from functools import partial
from typing import NamedTuple

import pytest

from app.accounts import teams
from app.accounts.credentials import end_all
from app.fs.paths import as_text
from app.fs.preconditions import Precondition
from app.links import service as links
from app.runtime.clock import now
from app.runtime.errors import (
    ConflictError,
    ForbiddenError,
    NotFoundError,
    QuotaError,
    StrongroomError,
    TooLargeError,
    UnauthenticatedError,
)
from tests.fs.support import (
    Pause,
    at,
    begin,
    content,
    copy,
    delete,
    everything,
    history,
    items,
    move,
    names,
    put,
    put_many,
    read,
    trashed,
    tree,
    upload,
    version_ids,
)

READ = {"read", "history"}
EDIT = READ | {"add", "mkdir", "write"}
ALL = EDIT | {"purge"}
OF_TOKEN = {"read": READ, "add": {"add", "mkdir"}, "write": EDIT, "full": ALL}
MAY = {
    "home": ALL,
    "team read": READ,
    "team write": EDIT,
    "team manage": ALL,
    **{
        f"token {rights} {scope}": may
        for rights, may in OF_TOKEN.items()
        for scope in ("unlimited", "home-folder", "team-folder")
    },
    "grant read folder": READ,
    "grant write folder": EDIT,
    "link folder": {"read"},
    "link file": {"read"},
    "link drop": {"add"},
}
ROOT = "secret-outer/secret-root"
OF_FOLDERS = [kind for kind in MAY if kind != "link file"]
LIMITED = [kind for kind in OF_FOLDERS if kind.endswith(("folder", "drop"))]


class Mounted(NamedTuple):
    fs: object
    owner: object
    """The whole space, with every right."""
    above: str
    """What the owner's paths have ahead of the mount's."""


async def mount(installation, kind):
    """Its root holds `d/f`, with two versions, and `g`. A file link's root is `d/f`."""
    family, what, *_ = *kind.split(), None
    owner = await installation.home(quota=10**6)
    if "team" in kind:
        owner = await installation.team(owner, quota=10**6)
    above = f"{ROOT}/" if kind in LIMITED or family == "link" else ""
    await put_many(owner, above.rstrip("/"), {"d/f": b"old", "g": b"g"})
    if family == "grant":  # It hides the versions that were replaced before it.
        fs = await installation.grant(owner, ROOT, what)
    await put(owner, f"{above}d/f", b"newer")
    if family == "team":
        fs = await installation.member(owner, what)
    elif family == "token":
        fs = await installation.token(owner, what, ROOT if above else None)
    elif family == "link":
        path = f"{ROOT}/d/f" if what == "file" else ROOT
        fs = await installation.link(owner, path, "drop" if what == "drop" else "download")
    elif family == "home":
        fs = owner
    return Mounted(fs, owner, above)


async def walked(fs, path=""):
    folder = await fs.open_folder(at(path))
    return sorted([as_text(entry.path) async for entry in folder.walk(lambda _, item: item.name)])


async def calls(fs, owner, above):
    """Each method, with the rights that it needs, and the action and path that it reports.

    No call relies on an earlier one, so all that the mount allows must succeed.
    """
    await put_many(owner, f"{above}bin", {"back": b"1", "gone": b"2"})
    back, gone = [await delete(owner, f"{above}bin/{name}") for name in ("back", "gone")]
    new, old = await version_ids(owner, f"{above}d/f")
    f, versions, trash = at("d/f"), fs.versions, fs.trash
    return [
        ("read", None, None, partial(fs.stat, f)),
        ("read", "folder.list", "d", partial(fs.list, at("d"))),
        ("read", "folder.search", "d", partial(fs.search, at("d"), "f")),
        ("read", "file.read", "d/f", partial(read, fs, "d/f")),
        ("read", "folder.read", "d", partial(walked, fs, "d")),
        ("history", "file.read", "d/f", partial(read, fs, "d/f", old)),
        ("history", "version.list", "d/f", partial(versions.history, f)),
        ("history", "trash.list", None, trash.page),
        ("history", None, None, fs.changes),
        ("history", None, None, fs.usage),
        ("history", "change.list", "d", partial(fs.rewind.activity, at("d"))),
        ("history", "change.list", "d", partial(fs.rewind.preview, at("d"), now())),
        ("write", "folder.rewind", "d", partial(fs.rewind.run, at("d"), now())),
        ("add", "file.write", "new", partial(put, fs, "new")),
        ("add", "file.write", "many", partial(put_many, fs, "", {"many": b"x"})),
        ("add", "upload.begin", "begun", partial(begin, fs, "begun", 1)),
        ("mkdir", "folder.create", "made/in", partial(fs.mkdir, at("made/in"))),
        ("read add", "item.copy", "g", partial(copy, fs, "g", "g2")),
        ("read add", "item.copy", "d", partial(copy, fs, "d", "d2")),
        ("write", "item.copy", "d/f", partial(copy, fs, "d/f", "g", overwrite=True)),
        ("write", "file.change", "g", partial(fs.set_attributes, at("g"), modified_at=1)),
        ("write", "version.restore", "d/f", partial(versions.restore, f, old)),
        ("purge", "version.delete", "d/f", partial(versions.purge, f, new)),
        ("history", "folder.list", "d", partial(fs.largest, at("d"), 1)),
        ("purge", "version.delete", "d", partial(fs.clear_versions, at("d"))),
        ("write", "item.move", "g", partial(move, fs, "g", "h")),
        ("write", "file.delete", "d/f", partial(fs.delete, f, folder=False)),
        ("write", "folder.delete", "d", partial(fs.delete, at("d"), folder=True)),
        ("write", "trash.restore", "bin/back", partial(trash.restore, back)),
        ("purge", "trash.purge", "bin/gone", partial(trash.purge, gone)),
        ("purge", "trash.empty", None, trash.empty),
    ]


def reported(installation):
    """The operations since the last call, less the parts of each."""
    whole = [each for each in installation.activities if not each.is_part]
    installation.activities.clear()
    return whole


@pytest.mark.parametrize("kind", OF_FOLDERS)
async def test_each_method_needs_its_right_and_reports_once(installation, kind):
    fs, owner, above = mounted = await mount(installation, kind)
    each_call = await calls(*mounted)
    before = await everything(owner), installation.objects()
    reported(installation)
    for needs, action, _, call in each_call:
        if not MAY[kind].issuperset(needs.split()):
            with pytest.raises(ForbiddenError):
                await call()
            due = action or ("change.list" if call == fs.changes else None)
            found = [(each.action, each.has_failed) for each in reported(installation)]
            assert found == [(due, True)] * bool(due)
    assert (await everything(owner), installation.objects()) == before

    reported(installation)
    is_own_home = fs.context.actor.home_id == owner.context.space_id
    space_id = None if is_own_home else owner.context.space_id
    for needs, action, path, call in each_call:
        if MAY[kind].issuperset(needs.split()):
            await call()
            found = [(e.action, e.space_id, e.path, e.has_failed) for e in reported(installation)]
            assert found == [(action, space_id, path and above + path, False)] * bool(action)


@pytest.mark.parametrize("kind", [kind for kind in OF_FOLDERS if "mkdir" in MAY[kind]])
async def test_replacing_a_file_needs_more_than_adding_one(installation, kind):
    fs, owner, above = await mount(installation, kind)
    for store in (put, upload, lambda fs, path, data: put_many(fs, "", {path: data})):
        if "write" in MAY[kind]:
            await store(fs, "g", b"again")
        else:
            with pytest.raises(ForbiddenError):
                await store(fs, "g", b"again")
    assert await history(owner, f"{above}g") == [b"again"] * 3 * ("write" in MAY[kind]) + [b"g"]


async def test_a_token_has_no_more_than_its_accounts_role(installation, fs):
    team = await installation.team(fs)
    await put(team, "f")
    for role, call in [("read", partial(put, path="g")), ("write", lambda fs: fs.trash.empty())]:
        with pytest.raises(ForbiddenError, match="team"):
            await call(await installation.token(await installation.member(team, role), "full"))


async def test_a_token_that_only_adds_learns_no_size(installation, fs):
    await put(fs, "d/f", b"12345")
    token = await installation.token(fs, "add")
    folder, is_new = await token.mkdir(at("d"))
    assert (folder.size, folder.files, folder.revision, is_new) == (0, 0, 0, False)
    [space] = await installation.file_systems.describe(token.context.actor)
    assert (space.used, space.quota) == (None, None)


async def test_a_token_that_only_adds_is_not_told_where_its_folder_is(installation, fs):
    await fs.mkdir(at("secret/inbox"))
    token = await installation.token(fs, "add", "secret/inbox")
    assert (await token.mkdir(())).item.path == ()


async def test_a_link_to_a_file_gives_that_file_alone(installation):
    fs, owner, above = await mount(installation, "link file")
    _, old = await version_ids(owner, f"{above}d/f")
    assert (await read(fs, ""), (await fs.stat(())).path) == (b"newer", ())
    each_call = await calls(fs, owner, above)
    before = await everything(owner)
    for needs, _, _, call in each_call:
        with pytest.raises(NotFoundError if needs == "read" else ForbiddenError):
            await call()
    with pytest.raises(ForbiddenError):
        await read(fs, "", old)
    for call in (partial(fs.list, ()), partial(fs.search, (), "f"), partial(read, fs, "f")):
        with pytest.raises(NotFoundError):
            await call()
    assert await everything(owner) == before


async def test_a_drop_link_adds_to_its_own_folder_and_replaces_nothing(installation):
    fs, owner, above = await mount(installation, "link drop")
    await put(fs, "g", b"1")
    await put_many(fs, "", {"g": b"2", "d": b"3"})
    await upload(fs, "g", b"4")
    await put(fs, "d/f", b"5")
    await upload(fs, "d/f", b"6")
    with pytest.raises(TooLargeError):
        await put(fs, "large", bytes(997))
    inside = {path.removeprefix(above): data for path, data in (await tree(owner)).items() if data}
    added = {"g (2)": b"1", "g (3)": b"2", "d (2)": b"3", "g (4)": b"4"}
    added |= {"d (3)/f": b"5", "d (3)/f (2)": b"6"}
    assert inside == {"d/f": b"newer", "g": b"g"} | added


@pytest.mark.parametrize("limit", ["bytes", "items"])
@pytest.mark.parametrize("kind", ["drop link", "add token", "folder's token"])
async def test_no_refusal_gives_away_a_quota_that_the_mount_hides(
    installation, monkeypatch, kind, limit
):
    owner = await installation.home(quota=77)
    await put(owner, "in/d/f", bytes(70))
    if limit == "items":
        monkeypatch.setattr("app.db.spaces._ITEMS_WITH_ANY_QUOTA", 3)
    data = bytes(8 if limit == "bytes" else 0)
    if kind == "drop link":
        fs = await installation.link(owner, "in", "drop")
    else:
        fs = await installation.token(owner, *(["add"] if kind == "add token" else ["full", "in"]))
    each_call = [partial(store, fs, "g", data) for store in (put, upload)]
    each_call.append(partial(put_many, fs, "", {"g": data}))
    if kind != "drop link" and limit == "items":
        each_call.append(partial(fs.mkdir, at("e")))
    if kind == "folder's token":
        each_call += [partial(copy, fs, source, "e") for source in ("d", "d/f")]
    for call in each_call:
        with pytest.raises(QuotaError, match=r"^The folder's owner has no room for this\.$"):
            await call()
    with pytest.raises(StrongroomError, match="quota of 77" if data else "limit of 3"):
        await put(owner, "g", data)


@pytest.mark.parametrize("kind", LIMITED)
async def test_nothing_outside_the_root_is_shown_or_changed(installation, kind):
    fs, owner, above = await mount(installation, kind)
    may = MAY[kind]
    cursor = (await fs.changes()).cursor if "history" in may else None
    outside = {"secret-outer/secret-f": bytes(1000), "secret-top": bytes(1000), "secret-bin": b"1"}
    await put_many(owner, "", outside)
    binned, outer = await delete(owner, "secret-bin"), await owner.stat(at("secret-top"))
    foreign_upload = await begin(owner, "secret-upload", 500)
    await delete(owner, f"{above}g")
    before = await everything(owner)

    if "read" in may:
        assert list(await items(fs)) == await walked(fs) == ["d", "d/f"]
        assert [item.path for item in (await fs.search((), "f")).items] == [("d", "f")]
        assert (await fs.search((), "secret")).items == []
        assert ((root := await fs.stat(())).path, root.size, root.files) == ((), 5, 1)
    if "history" in may:
        assert await trashed(fs) == ["g"]
        old = 0 if "grant" in kind else 3
        assert await fs.usage() == (6 + old, None, 5, old, 1, 0)
        assert [change.path for change in (await fs.changes(cursor)).items] == [("g",)]
    assert await fs.uploads.unfinished() == []
    *home, space = await installation.file_systems.describe(fs.context.actor)
    expected = (1, "secret-root") if "grant" in kind else (0, None)
    assert (len(home), space.name, space.used, space.quota) == (*expected, None, None)

    for call in (
        partial(fs.stat, at("secret-top")),
        partial(fs.stat, ("..",)),
        partial(fs.stat, at("d"), outer.id),
        partial(read, fs, "d/f", outer.version.id),
        partial(fs.versions.restore, at("d/f"), outer.version.id),
        partial(fs.trash.restore, binned),
        partial(fs.trash.restore, binned, at("here")),
        partial(fs.trash.purge, binned),
        partial(fs.uploads.get, foreign_upload),
        partial(fs.uploads.append, foreign_upload, 0, content()),
        partial(fs.uploads.abort, foreign_upload),
        partial(put_many, fs, "", {"x": b"x"}, Precondition(), outer.parent.id),
        partial(move, fs, "d", "e", parent_id=outer.parent.id),
        partial(move, fs, "", "e"),
        partial(fs.delete, ()),
    ):
        with pytest.raises(StrongroomError) as refusal:
            await call()
        assert refusal.value.status in (403, 404, 409, 412)
        assert "secret" not in str(refusal.value)
    assert await everything(owner) == before

    if "purge" in may:
        await fs.trash.empty()
        assert await trashed(owner) == ["secret-bin"]


async def test_an_actor_opens_only_its_own_spaces(installation, fs):
    team, stranger = await installation.team(fs), await installation.home()
    await put(fs, "d/f")
    limited, link = await installation.token(fs, "full", "d"), await installation.link(fs, "d")
    for other, space in [(stranger, fs), (stranger, team), (limited, team), (link, team)]:
        with pytest.raises(NotFoundError):
            await installation.file_systems.open(other.context.actor, space.context.space_id)
    with pytest.raises(NotFoundError):
        await installation.file_systems.open(fs.context.actor, "no such team")
    opened = await installation.file_systems.all(fs.context.actor)
    assert [each.context.space_id for each in opened] == [
        fs.context.space_id,
        team.context.space_id,
    ]


async def test_a_limited_mount_follows_its_folder_and_ends_with_it(installation, fs):
    team = await installation.team(fs)
    await put(fs, "a/b/f")
    token = await installation.token(fs, "full", "a/b")
    await move(fs, "a", "x/y")
    await put(token, "g")
    assert (installation.activities[-1].path, await names(token)) == ("x/y/b/g", ["f", "g"])
    deleted = await delete(fs, "x")
    with pytest.raises(NotFoundError):
        await names(token)
    await fs.trash.restore(deleted)
    assert await names(token) == ["f", "g"]
    await move(team, "x", "x", fs)
    with pytest.raises(NotFoundError):
        await put(token, "h")
    await move(fs, "x", "x", team)
    await fs.trash.purge(await delete(fs, "x"))
    await fs.mkdir(at("x/y/b"))
    with pytest.raises((NotFoundError, UnauthenticatedError)):
        await names(token)


async def end_access(installation, kind, fs, owner):
    """Gives the error that the mount gets from then on."""
    actor_id = fs.context.actor.id
    if kind.startswith("link"):
        await links.revoke(owner, actor_id)
        return NotFoundError
    if kind.startswith("team"):
        await installation.commit(teams.set_member, owner.context.space_id, actor_id, None, None)
        return NotFoundError
    if kind.startswith("token"):
        await installation.end_token(fs)
    else:
        await installation.commit(end_all, actor_id)
    return UnauthenticatedError


@pytest.mark.parametrize("kind", MAY)
async def test_access_that_ends_stops_the_next_step(installation, kind):
    fs, owner, _ = mounted = await mount(installation, kind)
    each_call = [call for *_, call in await calls(*mounted)] + [fs.confirm]
    objects, pause = installation.objects(), Pause()
    if "add" in MAY[kind]:
        upload_id = await begin(fs, "resumed", 1)
        each_call += [partial(fs.uploads.append, upload_id, 0, content()), pause.finish]
        await pause.start(fs.write(at("late"), pause.content()))
    if "read" in MAY[kind] and kind != "link file":
        each_call.append((await fs.open_folder(())).walk(lambda _, item: item.name).__anext__)
    error = await end_access(installation, kind, fs, owner)
    for call in each_call:
        with pytest.raises(error):
            await call()
    assert installation.objects() == objects


async def test_a_writer_who_becomes_a_reader_commits_nothing(installation, fs):
    team, home, pause = await installation.team(fs), await installation.home(), Pause()
    writer = await installation.member(team, "write", home)
    await pause.start(put_many(writer, "d", {"a": b"1", "b": pause.content()}))
    await installation.member(team, "read", home)
    with pytest.raises(ForbiddenError):
        await pause.finish()
    assert await names(writer) == []


async def test_an_operation_on_many_items_reports_each_of_them(installation, fs):
    stored = await put_many(fs, "d", {"a": b"1", "b": b"2"})
    due = [("d/a", stored[0].item.id), ("d/b", stored[1].item.id)]
    assert [(each.path, each.item_id) for each in reported(installation)] == due
    with pytest.raises(ConflictError):
        await put_many(fs, "d", {"c": b"1", "a/x": b"2"})
    assert [(each.path, each.has_failed) for each in reported(installation)] == [("d", True)]

    folder = await fs.open_folder(at("d"))
    async for entry in folder.walk(lambda _, item: item.name):
        folder.open(entry.item)
    for name in "ab":
        await fs.delete(("d", name))
    await fs.trash.empty()
    parts = [(e.action, (e.path, e.item_id)) for e in installation.activities if e.is_part]
    assert parts == [("file.read", each) for each in due] + [("trash.purge", e) for e in due[::-1]]


async def test_each_step_of_a_resumable_upload_reports_once(installation, fs):
    first, second = await begin(fs, "f", 2), await begin(fs, "g", 2)
    await fs.uploads.append(first, 0, content(b"1"))
    await fs.uploads.complete(first)
    await fs.uploads.append(first, 1, content(b"2"))
    await fs.uploads.abort(second)
    assert [(each.action, each.path) for each in reported(installation)] == [
        ("upload.begin", "f"),
        ("upload.begin", "g"),
        ("upload.append", "f"),
        ("upload.check", "f"),
        ("file.write", "f"),
        ("upload.cancel", "g"),
    ]


async def test_a_move_is_reported_with_both_of_its_paths_in_the_space(installation, fs):
    team, file = await installation.team(fs), await put(fs, "top/f")
    token = await installation.token(fs, "write", "top")
    reported(installation)
    await move(token, "f", "g")
    await move(team, "top/g", "h", fs)
    within, between = reported(installation)
    assert (within.path, within.to, within.item_id) == ("top/f", "top/g", file.id)
    assert (between.path, between.to, between.space_id) == ("top/g", "h", team.context.space_id)
    assert between.space_name == team.context.space_name
    assert (between.from_space_id, between.detail) == (fs.context.space_id, "from the home")
