"""Where the room has gone, freeing it, and each space's own retention."""

import pytest
from sqlalchemy import update

from app.access import revocations
from app.access.changes import SetRetention
from app.db import schema
from app.fs import usage
from app.fs.paths import as_text
from app.fs.retention import Retention
from app.runtime.clock import SECOND, now
from app.runtime.errors import ForbiddenError
from tests.fs.support import at, begin, delete, history, move, put, put_many, trashed


def sizes(items):
    return [(as_text(item.path), item.size) for item in items]


async def test_the_largest_folders_files_and_old_versions(installation, fs):
    await put_many(fs, "", {"a/deep/big": bytes(9), "a/s": b"1", "b/mid": bytes(20), "t": b"22"})
    await put_many(fs, "", {"b/mid": bytes(5), "a/s": b"2", "bin": bytes(99)})
    await put(fs, "a/s", b"3")
    await delete(fs, "bin")
    found = await fs.largest((), 2)
    assert sizes(found.folders) == [("a", 10), ("b", 5)]
    assert sizes(found.files) == [("a/deep/big", 9), ("b/mid", 5)]
    old = [(as_text(file.path), size, number) for file, size, number in found.versions]
    assert (old, found.versions_size) == ([("b/mid", 20, 1), ("a/s", 2, 2)], 22)
    assert await fs.usage() == (138, None, 17, 22, 99, 0)

    inside = await (await installation.grant(fs, "a")).largest((), 5)
    assert (sizes(inside.files), inside.versions) == ([("deep/big", 9), ("s", 1)], [])


async def test_clearing_old_versions_spares_later_ones_and_other_folders(fs, monkeypatch):
    monkeypatch.setattr(usage, "_FOUND_AT_ONCE", 2)
    for data in (b"1", b"2", b"3"):
        await put_many(fs, "", {"d/f": data, "d/sub/g": data, "other": data})
    await fs.versions.restore(at("d/sub/g"), (await fs.versions.history(at("d/sub/g")))[2][0].id)
    seen = (await fs.largest(at("d"), 1)).as_of
    await put(fs, "d/f", b"4")
    await fs.clear_versions(at("d"), seen)
    assert [await history(fs, path) for path in ("d/f", "d/sub/g", "other")] == [
        [b"4", b"3"],
        [b"1"],
        [b"3", b"2", b"1"],
    ]
    await fs.clear_versions(at("other"))
    assert await fs.usage() == (4, None, 3, 1, 0, 0)


async def test_clearing_old_versions_spares_files_that_came_since_they_were_shown(fs):
    for data in (b"1", b"2"):
        await put_many(fs, "", {"old name/f": data, "old name/back": data, "moved": data})
    back = await delete(fs, "old name/back")
    await move(fs, "old name", "d")
    seen = (await fs.largest(at("d"), 1)).as_of
    await move(fs, "moved", "d/moved")
    await fs.trash.restore(back)
    await fs.clear_versions(at("d"), seen)
    assert [len(await history(fs, f"d/{name}")) for name in ("f", "back", "moved")] == [1, 2, 2]


async def test_clearing_uploads_takes_those_of_links_and_colleagues_too(installation, fs):
    await fs.mkdir(at("d"))
    colleague = await installation.home()
    senders = fs, await installation.link(fs, "d", "drop")
    for sender in (*senders, await installation.grant(fs, "d", home=colleague), colleague):
        await begin(sender, "f", 10)
    with pytest.raises(ForbiddenError):
        await (await installation.token(fs, "full", "d")).clear_uploads()
    assert (await fs.usage()).uploads == 30
    await fs.clear_uploads()
    assert ((await fs.usage()).used, (await colleague.usage()).uploads) == (0, 10)


async def test_a_space_keeps_things_longer_or_shorter_than_the_settings(installation):
    installation.configure(trash_days=5, max_old_versions=1)
    rules = [
        {},
        {"trash_days": None, "max_old_versions": None},
        {"trash_days": 20, "version_days": 1},
    ]
    homes = [await installation.home() for _ in rules]
    for fs, own in zip(homes, rules, strict=True):
        change = SetRetention(space_id=fs.context.space_id, own=own)
        await installation.commit(revocations.apply_and_record, change)
        for data in (b"1", b"2", b"3"):
            await put_many(fs, "", {"f": data, "bin": data})
        await delete(fs, "bin")
    ago, old = 10 * 86400 * SECOND, schema.versions.c.replaced_at
    await installation.execute(update(schema.trash).values(deleted_at=now() - ago))
    await installation.execute(update(schema.versions).values(replaced_at=old - ago))
    await Retention(installation.store).apply()
    assert [(await history(fs, "f"), await trashed(fs)) for fs in homes] == [
        ([b"3", b"2"], []),
        ([b"3", b"2", b"1"], ["bin"]),
        ([b"3"], ["bin"]),
    ]
    kept = [(await fs.trash.page())[0].days_kept(installation.store.settings) for fs in homes[1:]]
    assert kept == [None, 20]
