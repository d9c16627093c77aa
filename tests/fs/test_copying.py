"""A copy is of one moment, and a new folder's copy is whole or absent."""

import itertools

import pytest
from sqlalchemy import update

from app.db.schema import nodes
from app.fs import copy as copying
from app.fs.retention import Retention
from app.runtime.errors import (
    AlreadyExistsError,
    ConflictError,
    DamagedError,
    NotFoundError,
    QuotaError,
    UnauthenticatedError,
    UnavailableError,
)
from tests.fs.support import (
    Pause,
    at,
    copy,
    everything,
    history,
    items,
    move,
    names,
    put,
    put_many,
    read,
    trashed,
    used,
)
from tests.support import F, noise

FILES = {name: name.encode() for name in ("a", "b", "c", "sub/d", "sub/e", "sub/deep/f")}
WHOLE = FILES | {"sub": None, "sub/deep": None}


@pytest.fixture
def small_commits(monkeypatch):
    monkeypatch.setattr(copying, "ITEMS_A_COMMIT", 4)


@pytest.fixture
def pause(monkeypatch, small_commits):
    """Stops a copy of `FILES` before its fourth file, which is after its first commit."""
    pause, real, calls = Pause(), copying.Copy._stage, itertools.count(1)

    async def stage(*arguments):
        if next(calls) == 4:
            await pause.wait()
        await real(*arguments)

    monkeypatch.setattr(copying.Copy, "_stage", stage)
    return pause


async def under(fs, folder):
    return {
        path.removeprefix(f"{folder}/"): None if item.is_folder else await read(fs, path)
        for path, item in (await items(fs, at(folder))).items()
    }


async def test_a_copy_has_its_own_objects_and_the_same_content(installation, fs):
    files = {"a": b"", "sub/b#": noise(3 * F), "sub/deep/c": b"c"}
    await put(fs, "d/a", b"an old version")
    for path, data in files.items():
        await put(fs, f"d/{path}", data, cipher="3des", modified_at=-5)
    await fs.mkdir(at("d/empty"))
    made = await copy(fs, "d", "x/e")
    assert (made.is_folder, made.path, made.size, made.files) == (True, ("x", "e"), 3 * F + 1, 3)
    garbage = await installation.garbage()
    await fs.delete(at("d"))
    await fs.trash.empty()
    installation.store.vault.delete_many([*await installation.garbage() - garbage], have_blobs=True)
    assert await under(fs, "x/e") == files | dict.fromkeys(["empty", "sub", "sub/deep"])
    made = await copy(fs, "x/e/a", "a")
    assert (made.version.cipher, made.modified_at, await used(fs)) == ("3des", -5, 3 * F + 1)


async def test_a_copy_replaces_only_when_told_and_keeps_what_it_replaced(fs):
    await put_many(fs, "", {"d/f": b"new", "e/f": b"old", "e/other": b"x"})
    with pytest.raises(AlreadyExistsError):
        await copy(fs, "d", "e")
    with pytest.raises(NotFoundError):
        await copy(fs, "none", "n")
    for source, target in [("d", "d"), ("d", "d/in"), ("d/f", "d"), ("", "all"), ("d/f", "e")]:
        with pytest.raises(ConflictError):
            await copy(fs, source, target, overwrite=True)
    await copy(fs, "d", "e", overwrite=True)
    assert (await history(fs, "e/f"), await names(fs, "e")) == ([b"new", b"old"], ["f", "other"])


async def test_a_merge_makes_new_folders_together_with_their_files(fs):
    await put_many(fs, "d", FILES)
    await fs.mkdir(at("e"))
    await copy(fs, "d", "e", overwrite=True)
    assert await under(fs, "e") == WHOLE


@pytest.mark.parametrize(("ours", "theirs"), [("z", "z/inner"), ("z/inner", "z")])
async def test_a_merge_that_meets_a_file_for_a_folder_changes_nothing(fs, ours, theirs):
    await put_many(fs, "", dict.fromkeys(["d/a", f"d/{ours}", f"e/{theirs}"], b"x"))
    with pytest.raises(ConflictError):
        await copy(fs, "d", "e", overwrite=True)
    assert await names(fs, "e") == ["z"]


async def test_a_copy_is_refused_for_a_quota(installation):
    fs = await installation.home(quota=10)
    await put_many(fs, "d", {"a": b"abc", "b": b"def"})
    with pytest.raises(QuotaError):
        await copy(fs, "d", "e")
    assert await names(fs) == ["d"]


async def test_a_copy_that_fails_leaves_nothing_and_merges_nothing(installation, fs):
    await put_many(fs, "", {"d/a": b"new", "e/a": b"old"})
    await fs.mkdir(at("d/empty"))
    installation.damage(await put(fs, "d/z", noise(5 * F)))
    before = await everything(fs), installation.objects()
    for source, target in [("d", "fresh/copy"), ("d", "e"), ("d/z", "z")]:
        with pytest.raises(DamagedError):
            await copy(fs, source, target, overwrite=True)
    assert (await everything(fs), installation.objects()) == before


@pytest.mark.usefixtures("small_commits")
async def test_only_a_merge_keeps_the_commits_before_a_failure(installation, fs):
    await put_many(fs, "d", FILES)
    await copy(fs, "d", "x/whole")
    installation.damage(await put(fs, "d/sub/deep/z/z", noise(5 * F)))
    before = await everything(fs)
    with pytest.raises(DamagedError):
        await copy(fs, "d", "x/broken")
    assert await everything(fs) == before
    with pytest.raises(DamagedError) as failure:
        await copy(fs, "d", "x/whole", overwrite=True)
    assert "8 of 10 items were merged" in failure.value.detail
    assert await under(fs, "x/whole") == WHOLE


@pytest.mark.parametrize("is_merge", [False, True])
async def test_a_copy_is_of_one_moment_whatever_happens_to_its_source(fs, pause, is_merge):
    await put_many(fs, "d", FILES)
    await fs.mkdir(at("to/e" if is_merge else "to"))
    await pause.start(copy(fs, "d", "to/e", overwrite=True))
    assert await names(fs, "to") == ["e"] * is_merge
    await move(fs, "d", "renamed")
    await put_many(fs, "renamed/sub", {"e": b"changed", "added": b""})
    await fs.delete(at("renamed/sub/deep"))
    await move(fs, "to", "there")
    assert (await pause.finish()).path == ("there", "e")
    assert (await under(fs, "there/e"), await names(fs)) == (WHOLE, ["renamed", "there"])


async def test_a_copy_gives_way_to_what_took_its_name_meanwhile(fs, pause):
    await put_many(fs, "d", FILES)
    await pause.start(copy(fs, "d", "e"))
    await put(fs, "e", b"")
    with pytest.raises(AlreadyExistsError):
        await pause.finish()
    assert (await read(fs, "e"), await trashed(fs), (await fs.usage()).trash) == (b"", [], 0)


async def test_a_copy_ends_with_its_token(installation, fs, pause):
    await put_many(fs, "d", FILES)
    token, before = await installation.token(fs), await everything(fs)
    await pause.start(copy(token, "d", "e"))
    await installation.end_token(token)
    with pytest.raises(UnauthenticatedError):
        await pause.finish()
    assert await everything(fs) == before


async def test_neither_the_clean_up_nor_emptying_the_trash_touches_a_running_copy(
    installation, fs, pause
):
    await put_many(fs, "d", FILES)
    await pause.start(copy(fs, "d", "e"))
    installation.configure(trash_days=0)
    await Retention(installation.store).apply()
    await fs.trash.empty()
    await pause.finish()
    assert await under(fs, "e") == WHOLE


async def test_the_clean_up_shows_an_interrupted_copy_in_the_trash(
    installation, fs, pause, monkeypatch
):
    async def unreachable(*_):
        raise UnavailableError("The catalogue can't be used.")

    await put_many(fs, "d", FILES)
    monkeypatch.setattr(pause, "wait", unreachable)
    monkeypatch.setattr(copying.Copy, "_discard", unreachable)
    with pytest.raises(UnavailableError):
        await copy(fs, "d", "x/e")
    assert (await names(fs), await trashed(fs)) == (["d"], [])
    await Retention(installation.store).apply()
    [part] = await fs.trash.page()
    assert (part.path, part.item.files) == (("x", "e"), 3)
    await fs.trash.restore(part.item.id)
    assert await under(fs, "x/e") == {"a": b"a", "b": b"b", "c": b"c", "sub": None}


async def test_a_file_that_the_catalogue_has_in_the_wrong_folder_is_not_copied(installation, fs):
    folder, theirs = (await fs.mkdir(at("d"))).item, await put(await installation.home(), "secret")
    misplace = update(nodes).where(nodes.c.id == theirs.id)
    await installation.execute(misplace.values(parent_id=folder.id))
    with pytest.raises(DamagedError):
        await copy(fs, "d", "e")
    await installation.execute(misplace.values(parent_id=theirs.parent.id))
    assert list(await items(fs)) == ["d"]
