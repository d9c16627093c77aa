"""The trash, old versions, and what the clean-up drops or finishes."""

import itertools
from functools import partial

import pytest
from sqlalchemy import func, select

from app.accounts import teams
from app.db.schema import changes, nodes, spaces, trash
from app.fs import purging
from app.fs.retention import Retention
from app.runtime.errors import AlreadyExistsError, ConflictError, NotFoundError, UnavailableError
from tests.fs.support import (
    Pause,
    at,
    begin,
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
    used,
    version_ids,
)
from tests.support import F, noise


async def test_a_folder_comes_back_whole_with_the_longest_names(fs):
    folder, path = "d" * 255, f"{'d' * 255}/e/{'f' * 255}"
    for data in (b"1", b"2"):
        await put(fs, path, data)
    for deleted in (path, folder):
        item_id = await delete(fs, deleted)
        assert (await trashed(fs), await used(fs)) == ([deleted], 2)
        with pytest.raises(NotFoundError):
            await read(fs, path)
        await fs.trash.restore(item_id)
        assert (await history(fs, path), await trashed(fs)) == ([b"2", b"1"], [])


async def test_a_file_returns_to_its_folder_after_that_is_renamed(fs):
    await put_many(fs, "a", {"f": b"f", "g": b"g"})
    file = await delete(fs, "a/f")
    await move(fs, "a", "b")
    assert await trashed(fs) == ["b/f"]
    await fs.trash.restore(file)
    assert await tree(fs) == {"b": None, "b/f": b"f", "b/g": b"g"}


async def restore_a_file_before_its_folder(fs):
    """`a/b/f` is then in stand-ins for `a` and `a/b`. Gives the id of `a`."""
    await put_many(fs, "a", {"b/f": b"f", "b/g": b"g", "h": b"h"})
    file, folder = await delete(fs, "a/b/f"), await delete(fs, "a")
    await fs.trash.restore(file)
    assert await tree(fs) == {"a": None, "a/b": None, "a/b/f": b"f"}
    return folder


@pytest.mark.parametrize("top", ["a", "renamed"])
async def test_a_folder_takes_the_place_and_contents_of_its_stand_in(installation, fs, top):
    folder = await restore_a_file_before_its_folder(fs)
    await put(fs, "a/new", b"n")
    link, token = await installation.link(fs, "a/b"), await installation.token(fs, "read", "a/b")
    await move(fs, "a", top)
    assert await trashed(fs) == [top]
    restored = await fs.trash.restore(folder)
    assert (restored.id, restored.path, restored.size, restored.files) == (folder, (top,), 4, 4)
    inside = {"": None, "/b": None, "/b/f": b"f", "/b/g": b"g", "/h": b"h", "/new": b"n"}
    assert await tree(fs) == {top + path: data for path, data in inside.items()}
    assert await names(link) == await names(token) == ["f", "g"]


async def test_a_folder_replaces_nothing_in_its_stand_in(fs):
    folder = await restore_a_file_before_its_folder(fs)
    await put(fs, "a/b/g", b"other")
    before = await everything(fs)
    with pytest.raises(AlreadyExistsError):
        await fs.trash.restore(folder)
    assert await everything(fs) == before
    await fs.trash.restore(folder, at("c"))
    assert (await read(fs, "a/b/g"), await read(fs, "c/b/g")) == (b"other", b"g")


async def test_an_item_deleted_from_a_stand_in_returns_to_the_folder(fs):
    folder = await restore_a_file_before_its_folder(fs)
    file = await delete(fs, "a/b/f")
    await fs.trash.restore(folder)
    await move(fs, "a", "renamed")
    assert (await fs.trash.restore(file)).path == ("renamed", "b", "f")


@pytest.mark.parametrize("deleted", ["private", "private/b", "private/b/g"])
async def test_a_stand_in_has_no_claim_on_a_folder_that_was_restored_elsewhere(
    installation, fs, deleted
):
    await fs.trash.restore(await restore_a_file_before_its_folder(fs), at("private"))
    token, before = await installation.token(fs, "write", "a"), await tree(fs)
    item_id = await delete(fs, deleted)
    assert (await trashed(fs), await trashed(token)) == ([deleted], [])
    with pytest.raises(NotFoundError):
        await token.trash.restore(item_id)
    await fs.trash.restore(item_id)
    assert await tree(fs) == before


async def purge_a_stand_in_and_make_it_again(fs, meanwhile):
    """`meanwhile` deletes and purges `a`, which is then a stand-in."""
    await put_many(fs, "a", {"f": b"f", "g": b"g"})
    first, second = await delete(fs, "a/f"), await delete(fs, "a/g")
    await delete(fs, "a")
    await fs.trash.restore(first)
    await meanwhile()
    await fs.trash.restore(second)


async def test_a_token_for_a_purged_stand_in_does_not_reach_the_next_one(installation, fs):
    tokens = []

    async def purge():
        tokens.append(await installation.token(fs, "read", "a"))
        await fs.trash.purge(await delete(fs, "a"))

    await purge_a_stand_in_and_make_it_again(fs, purge)
    with pytest.raises(NotFoundError):
        await read(tokens[0], "g")


@pytest.mark.parametrize("is_trashed_again", [False, True])
@pytest.mark.parametrize("late_from", ["the start", "its first step"])
async def test_a_late_purge_spares_a_stand_in_that_was_made_again(
    installation, fs, late_from, is_trashed_again
):
    """The clean-up may purge the same item as a request, and fall behind it."""
    store, pause = installation.store, Pause()

    class LateSteps(purging.Steps):
        async def run(self, step):
            await pause.wait()
            return await super().run(step)

    async def late(marked):
        if late_from == "the start":
            await pause.wait()
        await purging.purge(store, fs.context.space_id, marked, LateSteps(store))

    async def purge_twice():
        this = trash.c.node_id == await delete(fs, "a")
        marked = await store.catalogue.write(lambda db: purging.mark(db, this))
        await pause.start(late(marked))
        await purging.purge(store, fs.context.space_id, marked, purging.Steps(store))

    await purge_a_stand_in_and_make_it_again(fs, purge_twice)
    await put(fs, "a/new", b"n")
    folder = await delete(fs, "a") if is_trashed_again else None
    await pause.finish()
    if folder:
        await fs.trash.restore(folder)
    assert await tree(fs) == {"a": None, "a/g": b"g", "a/new": b"n"}


async def test_a_file_whose_folder_is_purged_returns_to_its_old_path(fs):
    await put(fs, "a/b/f")
    file = await delete(fs, "a/b/f")
    await fs.trash.purge(await delete(fs, "a"))
    assert (await fs.trash.restore(file)).path == ("a", "b", "f")


async def test_purging_frees_its_items_and_spares_the_rest(installation, fs):
    kept, _ = await put(fs, "kept", b"123"), await put(fs, "spared", b"12")
    doomed = [await put(fs, "d/e/f", b"1"), await put(fs, "d/e/f", b"2"), await put(fs, "d/g", b"")]
    link, garbage = await installation.link(fs, "d/g"), await installation.garbage()
    await fs.delete(at("spared"))
    await fs.trash.purge(await delete(fs, "d"))
    assert await installation.garbage() - garbage == {file.version.id for file in doomed}
    assert (await trashed(fs), await used(fs)) == (["spared"], 5)
    for call in (partial(fs.trash.purge, kept.id), partial(read, link, "")):
        with pytest.raises(NotFoundError):
            await call()


async def test_the_trash_is_paged_and_emptied_only_as_far_as_it_was_seen(fs):
    for name in "abc":
        await put(fs, name)
        await fs.delete((name,))
    [latest] = await fs.trash.page(limit=1)
    rest = await fs.trash.page(latest.position)
    assert [each.path for each in (latest, *rest)] == [("c",), ("b",), ("a",)]
    await fs.trash.empty(until=rest[0].deleted_at)
    assert await trashed(fs) == ["c"]


async def test_versions_are_switched_through_moves_and_the_trash(installation, fs):
    contents = {(await put(fs, "f", data)).version.id: data for data in (noise(F + 1), b"two")}
    for version in [*contents] * 2:
        assert (await fs.versions.restore(at("f"), version)).etag == version.hex()
        assert (await version_ids(fs, "f"))[0] == version
        assert await read(fs, "f") == contents[version]
    await move(fs, "f", "d/g")
    await fs.trash.restore(await delete(fs, "d/g"))
    assert {each: await read(fs, "d/g", each) for each in contents} == contents
    authors = [author for _, author in await fs.versions.history(at("d/g"))]
    assert (authors, await used(fs)) == ([installation.account_of(fs).name] * 2, F + 4)


async def test_only_a_files_own_old_versions_can_be_restored_or_purged(installation, fs):
    files = [("f", b"old"), ("f", b"new!"), ("g", b"x")]
    old, current, other = [(await put(fs, *each)).version.id for each in files]
    for method in (fs.versions.restore, fs.versions.purge):
        with pytest.raises(NotFoundError):
            await method(at("f"), other)
    with pytest.raises(ConflictError):
        await fs.versions.purge(at("f"), current)
    await fs.versions.purge(at("f"), old)
    assert await installation.garbage() & {old, current, other} == {old}
    assert (await history(fs, "f"), await used(fs)) == ([b"new!"], 5)


@pytest.mark.parametrize(
    ("settings", "versions", "in_trash"),
    [
        ({"max_old_versions": 1, "trash_days": 1}, [b"0", b"2"], ["binned"]),
        ({"version_days": 0, "trash_days": 0}, [b"0"], []),
    ],
)
async def test_retention_drops_only_what_its_settings_name(
    installation, fs, settings, versions, in_trash
):
    first, *_ = [await put(fs, "f", data) for data in (b"0", b"1", b"2")]
    await fs.versions.restore(at("f"), first.version.id)
    await put(fs, "binned")
    await fs.delete(at("binned"))
    installation.configure(**settings)
    await Retention(installation.store).apply()
    assert (await history(fs, "f"), await trashed(fs)) == (versions, in_trash)
    assert await used(fs) == len(versions) + len(in_trash)


def interrupt_purging(patch, after_steps):
    """Small steps, of which only so many are made."""
    real, steps = purging._delete_nodes, iter(range(after_steps))

    def failing(*arguments):
        if next(steps, None) is None:
            raise UnavailableError("The catalogue can't be used.")
        return real(*arguments)

    patch.setattr(purging, "_AT_ONCE", 2)
    patch.setattr(purging, "_delete_nodes", failing)


async def fill(fs):
    """Gives the ids of the versions under `d`."""
    stored = await put_many(fs, "d", {f"{n % 2}/{n}": b"123" for n in range(5)})
    files = [each.item for each in stored] + [await put(fs, "d/many") for _ in range(5)]
    return {file.version.id for file in files}


@pytest.mark.parametrize("width", [1, 2, 3])
async def test_purging_leaves_no_row_whatever_the_shape_of_the_tree(
    installation, fs, monkeypatch, width
):
    monkeypatch.setattr(purging, "_AT_ONCE", 3)
    paths = ["/".join(names) for names in itertools.product("abc"[:width], repeat=3)]
    await put_many(fs, "d", dict.fromkeys([*paths, "a/x/y/z/deep"], b"1"))
    await fs.trash.purge(await delete(fs, "d"))
    assert ((space := await installation.space(fs)).used, space.items) == (0, 0)


@pytest.mark.parametrize("after_steps", [0, 1, 4])
async def test_the_clean_up_finishes_an_interrupted_purge(installation, fs, after_steps):
    doomed, kept = await fill(fs), await put(fs, "kept")
    folder = await delete(fs, "d")
    with pytest.MonkeyPatch.context() as patch:
        interrupt_purging(patch, after_steps)
        with pytest.raises(UnavailableError):
            await fs.trash.empty()
    assert await trashed(fs) == []
    with pytest.raises(NotFoundError):
        await fs.trash.restore(folder)
    await Retention(installation.store).apply()
    assert await installation.garbage() & {*doomed, kept.version.id} == doomed
    assert ((space := await installation.space(fs)).used, space.items) == (1, 1)


@pytest.mark.parametrize("after_steps", [0, 1, 5])
async def test_the_clean_up_finishes_removing_a_space(installation, fs, after_steps):
    team, kept = await installation.team(fs), await put(fs, "kept")
    doomed, space_id = await fill(team), team.context.space_id
    await installation.link(team, "d/0")
    await team.delete(at("d/1"))
    await begin(team, "coming", 5)
    await installation.commit(teams.remove, space_id, delete_files=True)
    with pytest.MonkeyPatch.context() as patch:
        interrupt_purging(patch, after_steps)
        with pytest.raises(UnavailableError):
            await Retention(installation.store).apply()
    await Retention(installation.store).apply()
    assert await installation.garbage() & {*doomed, kept.version.id} == doomed
    for column in (spaces.c.id, nodes.c.space_id, trash.c.space_id, changes.c.space_id):
        count = select(func.count()).where(column == space_id)
        assert installation.store.catalogue.read_now(lambda db, q=count: db.scalar(q)) == 0
