"""Putting a folder back as it was, undoing that, and saying what couldn't come back."""

import contextlib
import random

import pytest

from app.fs import change_log
from app.fs.edit import Edit
from app.fs.locks import LockTerms
from app.fs.paths import as_text
from app.fs.rewind import past
from app.runtime.clock import SECOND, now
from app.runtime.errors import (
    ConflictError,
    CursorExpiredError,
    InvalidRequestError,
    NotFoundError,
    TooLargeError,
)
from tests.fs.support import (
    at,
    copy,
    delete,
    everything,
    history,
    items,
    move,
    put,
    put_many,
    trashed,
    tree,
    version_ids,
)


async def state(fs, path=""):
    """By path from the folder: each item's id, and a file's version and time."""
    found = await items(fs, at(path))
    return {
        as_text(item.path[len(at(path)) :]): (
            item.id,
            item.version and (item.etag, item.modified_at),
        )
        for item in found.values()
    }


def done(plan):
    return [(step.action, as_text(step.path)) for step in plan.steps]


def failed(plan):
    return {as_text(path): reason for path, reason in plan.failures}


async def test_contents_names_places_and_deletions_come_back_and_it_can_be_undone(fs):
    await put_many(fs, "job", {"a": b"a", "b": b"b", "sub/c": b"c", "sub/d": b"d", "e": b"e"})
    await put(fs, "beside", b"1")
    before, moment = await state(fs, "job"), now()
    await put(fs, "job/a", b"locked")
    await move(fs, "job/a", "job/a.locked")
    await move(fs, "job/b", "stolen/b")
    await put(fs, "job/sub/late")
    await delete(fs, "job/sub")
    await fs.set_attributes(at("job/e"), modified_at=5)
    await put(fs, "job/ransom note")
    await put(fs, "beside", b"2")
    damaged, untouched = await state(fs), await everything(fs)

    preview = await fs.rewind.preview(at("job"), moment)
    assert await everything(fs) == untouched
    assert done(preview) == [
        ("move", "job/a"),
        ("revert", "job/a"),
        ("move", "job/b"),
        ("revert", "job/e"),
        ("restore", "job/sub"),
        ("remove", "job/ransom note"),
        ("remove", "job/sub/late"),
    ]
    plan = await fs.rewind.run(at("job"), moment)
    assert (done(plan), plan.failures) == (done(preview), [])
    assert await state(fs, "job") == before
    assert await history(fs, "job/a") == [b"a", b"locked"]
    assert await history(fs, "beside") == [b"2", b"1"]
    assert sorted(await trashed(fs)) == ["job/ransom note", "job/sub/late"]
    assert (await fs.rewind.run(at("job"), moment)).steps == []

    await fs.rewind.run(at("job"), plan.made_at)
    assert await state(fs) == damaged


async def test_swapped_names_and_folders_turned_inside_out(fs):
    await put_many(fs, "", {"a": b"a", "b": b"b", "x/y/f": b"f"})
    before, moment = await state(fs), now()
    for source, target in ("at", "ba", "tb", ("x/y", "y"), ("x", "y/y"), "yx"):
        await move(fs, source, target)
    assert (await fs.rewind.run((), moment)).failures == []
    assert (await state(fs), await trashed(fs)) == (before, [])


async def test_what_was_deleted_for_good_is_named_and_the_rest_comes_back(installation, fs):
    team = await installation.team(fs)
    await put_many(fs, "", {"old": b"1", "gone/x": b"x", "gone/kept": b"k", "left": b"l"})
    await put(fs, "~$letter.docx")
    moment = now()
    await put(fs, "old", b"2")
    await fs.versions.purge(at("old"), (await version_ids(fs, "old"))[1])
    await move(fs, "old", "renamed")
    await move(fs, "gone/kept", "kept")
    await move(team, "left", "left", fs)
    for path in ("gone", "~$letter.docx"):
        await fs.trash.purge(await delete(fs, path))

    plan = await fs.rewind.run((), moment)
    assert failed(plan) == {"gone": "gone", "left": "gone", "old": "version_gone"}
    assert await tree(fs) == {"gone": None, "gone/kept": b"k", "old": b"2"}


async def test_a_locked_file_is_named_and_holds_up_nothing_else(fs):
    await put_many(fs, "", {"a": b"1", "b": b"1", "c": b"1"})
    moment = now()
    await put_many(fs, "", {"a": b"2", "b": b"2", "c": b"2"})
    await fs.locks.take(at("b"), LockTerms())
    plan = await fs.rewind.run((), moment)
    assert (failed(plan), await tree(fs)) == ({"b": "locked"}, {"a": b"1", "b": b"2", "c": b"1"})


async def test_a_folder_that_was_not_there_is_emptied(fs):
    await put(fs, "source/f")
    moment = now()
    await copy(fs, "source", "copy")
    await fs.rewind.run(at("copy"), moment)
    assert (sorted(await tree(fs)), await trashed(fs)) == (
        ["copy", "source", "source/f"],
        ["copy/f"],
    )


@pytest.mark.parametrize("deleted", ["top", "top/job"])
async def test_a_folder_that_was_made_again_gets_what_the_old_one_held(fs, deleted):
    await put_many(fs, "top/job", {"a": b"a", "b": b"b", "c": b"c", "sub/d": b"d", "still/e": b""})
    before, moment = await state(fs, "top/job"), now()
    await put_many(fs, "top/job", {"b": b"bad", "sub/d": b"bad", "late": b""})
    await delete(fs, "top/job/c")
    await delete(fs, deleted)
    await put_many(fs, "top/job", {"a": b"bad", "sub/note": b""})
    damaged = await state(fs)
    plan = await fs.rewind.run(at("top/job"), moment)
    assert (plan.failures, await state(fs, "top/job")) == ([], before)
    assert (await fs.rewind.run(at("top/job"), moment)).steps == []
    assert (await fs.rewind.run(at("top/job"), plan.made_at)).failures == []
    assert await state(fs) == damaged


async def test_a_folder_that_gave_its_name_to_a_new_one_is_named(fs):
    await put(fs, "job/a")
    moment = now()
    await move(fs, "job", "old job")
    await fs.mkdir(at("job"))
    assert failed(await fs.rewind.run(at("job"), moment)) == {"job": "in_the_way"}
    assert sorted(await tree(fs)) == ["job", "old job", "old job/a"]


async def test_what_was_changed_in_another_space_comes_back_or_is_named(installation, fs):
    team = await installation.team(fs)
    await put_many(fs, "", {"d/f": b"good", "g": b"good"})
    moment = now()
    for top, file in (("d", "d/f"), ("g", "g")):
        await move(team, top, top, fs)
        await put(team, file, b"bad")
        await move(fs, top, top, team)
    for path in ("d", ""):
        assert failed(await fs.rewind.run(at(path), moment)) == {"d": "was_away"}
    assert await tree(fs) == {"d": None, "d/f": b"bad", "g": b"good"}


async def test_a_mount_rewinds_only_what_it_can_see(installation, fs):
    await put_many(fs, "", {"top/in/f": b"1", "top/in/taken": b"t", "top/secret": b"s"})
    await put(fs, "top/in/withdrawn")
    earlier = now()
    await delete(fs, "top/in/withdrawn")
    shared, moment = await installation.grant(fs, "top/in"), now()
    await put(fs, "top/in/f", b"2")
    await move(fs, "top/in/taken", "top/private name")
    await delete(fs, "top/private name")
    await move(fs, "top/secret", "top/in/given")
    await move(fs, "top", "renamed")

    with pytest.raises(CursorExpiredError):
        await shared.rewind.preview((), earlier)
    plan = await shared.rewind.run((), moment)
    assert (done(plan), failed(plan)) == ([("revert", "f"), ("remove", "given")], {"taken": "gone"})
    assert await tree(fs) == {"renamed": None, "renamed/in": None, "renamed/in/f": b"1"}


@pytest.mark.parametrize("deleted", ["shared/in/f", "shared/in"])
async def test_an_older_catalogue_must_not_show_what_was_taken_from_a_shared_trash(
    installation, fs, deleted, monkeypatch
):
    await put_many(fs, "", {"own/f": b"", "shared/in/x": b""})
    shared, moment = await installation.grant(fs, "shared"), now()
    await move(fs, "own/f", "shared/in/f")
    await delete(fs, deleted)
    recorded = []
    monkeypatch.setattr(Edit, "revoke", lambda _, change: recorded.append(change))
    assert done(await fs.rewind.run(at("own"), moment)) == [("restore", "own/f")]
    assert [change.grant_ids for change in recorded] == [(shared.context.mount_id,)]


async def test_moments_that_are_out_of_reach(installation, fs, monkeypatch):
    team = await installation.team(fs)
    await put(fs, "d/f")
    moment = now()
    await move(team, "d", "d", fs)
    with pytest.raises(CursorExpiredError, match="another space"):
        await team.rewind.run(at("d"), moment)
    with pytest.raises(InvalidRequestError, match="future"):
        await fs.rewind.run((), now() + 3600 * SECOND)
    await put_many(fs, "", {"a": b"", "b": b""})
    with monkeypatch.context() as patch:
        patch.setattr(past, "MOST_ITEMS", 1)
        with pytest.raises(TooLargeError):
            await fs.rewind.run((), moment)
    await installation.commit(lambda db, _: change_log.prune(db, fs.context.space_id, now(), 99))
    with pytest.raises(CursorExpiredError, match="goes back only to"):
        await fs.rewind.run((), moment)


async def test_activity_comes_in_bursts_by_author_and_leads_to_the_moment(installation, fs):
    await put(fs, "d/a", b"1")
    colleague = await installation.grant(fs, "d")
    await put_many(colleague, "", {"a": b"2", "b": b"", "c": b"", "e": b""})
    await put(fs, "elsewhere")
    await delete(colleague, "b")
    theirs, mine = (await fs.rewind.activity(at("d"))).bursts
    names = [installation.account_of(each).name for each in (colleague, fs)]
    assert [theirs.author, mine.author] == names
    assert theirs.counts == {"modified": 1, "created": 3, "deleted": 1}
    assert [change.path for change in theirs.first] == [("a",), ("b",), ("c",)]
    assert (await colleague.rewind.activity(())).bursts == [theirs]
    assert (await fs.rewind.activity(at("d"), theirs.began_at)).bursts == [mine]

    await fs.rewind.run(at("d"), theirs.began_at - 1)
    assert (await tree(colleague), (await fs.rewind.activity(at("d"))).bursts[0].is_rewind) == (
        {"a": b"1"},
        True,
    )


@pytest.mark.parametrize("deleted", ["top", "top/job"])
async def test_activity_goes_on_into_the_folder_that_had_the_path_before(installation, fs, deleted):
    team = await installation.team(fs)
    await put(fs, "all/top/job/a")
    await put(team, "unrelated/f")
    await move(fs, "unrelated", "unrelated", team)
    await move(fs, "all", "renamed")
    colleague = await installation.grant(fs, "renamed")
    await put(fs, "renamed/top/job/b")
    await delete(colleague, deleted)
    await put(colleague, "top/job/note")
    theirs, mine = (await fs.rewind.activity(at("renamed/top/job"))).bursts
    assert [(each.kind, each.path) for each in theirs.first] == [
        ("deleted", ()),
        ("created", ("note",)),
    ]
    assert mine.first[-1].path == ("b",)
    assert (await fs.rewind.activity(at("renamed"))).bursts[-1].first[0].path == ("top",)
    await fs.rewind.run(at("renamed/top/job"), theirs.began_at - 1)
    assert sorted(await state(fs, "renamed/top/job")) == ["a", "b"]


async def shuffle(fs, dice, count):
    def path():
        return "/".join(dice.choices("abc", k=dice.randint(1, 3)))

    for _ in range(count):
        there = dice.choice([*await items(fs), path()])
        bin_ = await fs.trash.page()
        with contextlib.suppress(ConflictError, NotFoundError):
            match dice.choice("ppppmmmmmddrrckvt"):
                case "p":
                    await put(fs, dice.choice([there, path()]), dice.randbytes(dice.randint(0, 9)))
                case "m":
                    await move(fs, there, path(), overwrite=True)
                case "d":
                    await delete(fs, there)
                case "r" if bin_:
                    await fs.trash.restore(dice.choice(bin_).item.id)
                case "c":
                    await copy(fs, there, path())
                case "k":
                    await fs.mkdir(at(path()))
                case "v":
                    await fs.versions.restore(at(there), (await version_ids(fs, there))[-1])
                case "t":
                    await fs.set_attributes(at(there), modified_at=dice.randrange(10**6))


def files_and_folders(found):
    """A stand-in that was merged away is made again under a new id."""
    return {path: each if each[1] else None for path, each in found.items()}


SEEDS = [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(3, 300))]


@pytest.mark.parametrize("seed", SEEDS)
async def test_any_moment_of_a_random_history_comes_back(fs, seed):
    dice, moments = random.Random(seed), []
    for _ in range(4):
        await shuffle(fs, dice, 12)
        moments.append((now(), await items(fs), await state(fs)))
    for _ in range(6):
        moment, then, whole = dice.choice(moments)
        present = await items(fs)
        was_at = {item.id: path for path, item in then.items() if item.is_folder}
        path = dice.choice(["", *(path for path, item in present.items() if item.id in was_at)])
        prefix = f"{was_at[present[path].id]}/" if path else ""
        wanted = {key[len(prefix) :]: each for key, each in whole.items() if key.startswith(prefix)}
        before = await state(fs, path)
        plan = await fs.rewind.run(at(path), moment)
        # A folder can't take back one that it now lies in.
        above = {each.id for each in present[path].lineage()} if path else set()
        if above.isdisjoint(node_id for node_id, _ in wanted.values()):
            assert plan.failures == []
            assert files_and_folders(await state(fs, path)) == files_and_folders(wanted)
        if dice.random() < 0.5:
            assert (await fs.rewind.run(at(path), plan.made_at)).failures == []
            assert await state(fs, path) == before
