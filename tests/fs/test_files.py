"""Writing files and folders: names, totals, checksums, limits, and the order of commits."""

import asyncio
import base64
import hashlib
import time
import zlib
from functools import partial

import pytest
from sqlalchemy import select, update

from app.content.checksums import Checksums
from app.db import spaces
from app.db.schema import versions
from app.fs import staging
from app.fs.context import Context
from app.fs.preconditions import Precondition
from app.runtime.clock import SECOND, as_moment, now
from app.runtime.errors import (
    ConflictError,
    InvalidNameError,
    LimitError,
    NotFoundError,
    PreconditionError,
    QuotaError,
    TooManyItemsError,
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
    used,
)
from tests.support import F, noise

HOUR = 3600 * SECOND


async def test_an_overwrite_makes_a_new_version_of_the_same_file(fs):
    first, second = [await fs.write(at("f"), content(data)) for data in (b"one", b"second")]
    assert (first.is_new, second.is_new, second.item.id) == (True, False, first.item.id)
    assert second.item.etag != first.item.etag
    assert await history(fs, "f") == [b"second", b"one"]
    with pytest.raises(NotFoundError):
        await read(fs, "f", (await put(fs, "g")).version.id)


async def test_one_name_twice_in_a_batch_makes_two_versions(fs):
    await put_many(fs, "", {"a": b"1", "/a": b"2"})
    assert await history(fs, "a") == [b"2", b"1"]


async def test_a_batch_is_stored_whole_or_not_at_all(installation, fs):
    objects = installation.objects()
    for bad, error in [("a/b", ConflictError), ("", InvalidNameError), ("x" * 256, LimitError)]:
        with pytest.raises(error):
            await put_many(fs, "d", {"a": noise(2 * F), bad: b"x"})
    assert (await names(fs), await used(fs), installation.objects()) == ([], 0, objects)


@pytest.mark.parametrize("meanwhile", [None, "d/other", "d/a"])
async def test_a_batch_that_was_drafted_meets_what_came_since(fs, monkeypatch, meanwhile):
    write = Context.write

    async def after_another(context, *arguments, **more):
        monkeypatch.setattr(Context, "write", write)
        if meanwhile:
            await put(fs, meanwhile, b"first")
        return await write(context, *arguments, **more)

    monkeypatch.setattr(staging, "_DRAFTED_FROM", 2)
    monkeypatch.setattr(Context, "write", after_another)
    cursor = (await fs.changes()).cursor
    await put_many(fs, "d", {"a": b"1", "e/b": b"22"})
    others = {meanwhile: b"first"} if meanwhile else {}
    assert await tree(fs) == others | {"d": None, "d/a": b"1", "d/e": None, "d/e/b": b"22"}
    assert await history(fs, "d/a") == [b"1", b"first"][: 1 + (meanwhile == "d/a")]
    assert len((await fs.changes(cursor)).items) == 4 + bool(meanwhile)


async def test_racing_writes_to_a_new_path_all_become_its_versions(fs):
    contents = [noise(F + number) for number in range(12)]
    stored = await asyncio.gather(*(fs.write(at("new/f"), content(each)) for each in contents))
    assert sum(each.is_new for each in stored) == len({each.item.id for each in stored}) == 1
    assert sorted(await history(fs, "new/f")) == sorted(contents)


async def test_racing_writes_share_one_quota(installation):
    fs = await installation.home(quota=5 * F)
    writes = (put(fs, f"f{number}", noise(2 * F)) for number in range(8))
    results = await asyncio.gather(*writes, return_exceptions=True)
    assert sum(isinstance(each, QuotaError) for each in results) == 6
    assert (len(await names(fs)), await used(fs)) == (2, 4 * F)


async def test_files_and_folders_do_not_replace_each_other(fs):
    await put(fs, "d/f")
    for call in (partial(put, fs, "d"), partial(put, fs, "d/f/g"), partial(fs.mkdir, at("d/f"))):
        with pytest.raises(ConflictError):
            await call()
    for path, is_folder in [("d", False), ("d/f", True), ("none", False), ("none", True)]:
        with pytest.raises(NotFoundError):
            await (fs.list if is_folder else fs.open)(at(path))
        with pytest.raises(NotFoundError):
            await fs.delete(at(path), folder=is_folder)
    assert await tree(fs) == {"d": None, "d/f": b"x"}


async def test_the_deepest_path_works(fs):
    path = "/".join("a" * 2048)
    await put(fs, path, b"deep")
    assert (await read(fs, path), (await fs.stat(at("a"))).size) == (b"deep", 4)
    await fs.delete(at("a"))
    await fs.trash.empty()
    assert await used(fs) == 0


async def test_a_folder_totals_its_current_files_and_its_etag_follows_them(fs):
    first = await put(fs, "a/b/f", b"1")
    await put(fs, "other/f", b"12")
    seen, untouched = set(), (await fs.stat(at("other"))).etag
    for change, totals in [
        (partial(put, fs, "a/b/f", b"123"), (3, 1)),
        (partial(put_many, fs, "a/b", {"g": b"12", "c/h": b"1"}), (6, 3)),
        (partial(upload, fs, "a/b/up", b"1234"), (10, 4)),
        (partial(fs.mkdir, at("a/b/empty")), (10, 4)),
        (partial(fs.set_attributes, at("a/b/c/h"), modified_at=1), (10, 4)),
        (partial(fs.versions.restore, at("a/b/f"), first.version.id), (8, 4)),
        (partial(move, fs, "a/b/g", "a/b/c/g"), (8, 4)),
        (partial(copy, fs, "other", "a/b/copy"), (10, 5)),
        (partial(move, fs, "a/b/c", "out"), (7, 3)),
        (partial(fs.delete, at("a/b/f")), (6, 2)),
        (partial(fs.trash.restore, first.id), (7, 3)),
    ]:
        await change()
        found = await items(fs)
        assert [(found[path].size, found[path].files) for path in ("a", "a/b")] == [totals] * 2
        etags = {found["a"].etag, found["a/b"].etag, (await fs.stat(())).etag}
        assert len(etags - seen) == 3
        seen |= etags
    assert found["other"].etag == untouched


async def test_usage_says_what_fills_the_quota(fs):
    for path, size in [("f", 1), ("f", 20), ("d/e/g", 300), ("d/e/g", 4000)]:
        await put(fs, path, bytes(size))
    await fs.delete(at("d"))
    await begin(fs, "coming", 50_000)
    parts = {"files": 20, "versions": 1, "trash": 4300, "uploads": 50_000}
    assert (await fs.usage())._asdict() == {"used": 54_321, "quota": None, **parts}


async def test_a_quota_limits_the_number_of_items(installation, monkeypatch):
    monkeypatch.setattr(spaces, "_ITEMS_WITH_ANY_QUOTA", 3)
    fs = await installation.home(quota=2 * 4096)
    team = await installation.team(fs)
    await put(team, "f", b"")
    await put_many(fs, "d", {"f": b"", "g": b""})
    await put(fs, "d/f", b"")
    with pytest.raises(TooManyItemsError):
        await put_many(fs, "", {"fits": b"", "too many": b""})
    await fs.mkdir(at("fifth"))
    binned = await delete(fs, "fifth")
    before, objects = await everything(fs), installation.objects()
    for call in (
        partial(put, fs, "new", b""),
        partial(put, fs, "d/f", b""),
        partial(upload, fs, "new", b""),
        partial(fs.mkdir, at("new")),
        partial(copy, fs, "d/f", "new"),
        partial(copy, fs, "d", "new"),
        partial(move, fs, "d/f", "new/f"),
        partial(move, fs, "f", "new", team),
    ):
        with pytest.raises(TooManyItemsError, match="5"):
            await call()
    assert (await everything(fs), installation.objects()) == (before, objects)
    await move(fs, "d/g", "g")
    await fs.trash.purge(binned)
    await put(fs, "new", b"")


async def described(fs, path):
    """The checksums of a file, from each call that shows one."""
    listed, found = await fs.list(at(path)[:-1]), await fs.search((), at(path)[-1])
    shown = [await fs.stat(at(path)), *listed.items, *found.items]
    return [item.checksums for item in shown if item.path == at(path)]


@pytest.mark.parametrize("size", [0, 5, 3 * F])
@pytest.mark.parametrize("sealed", [..., None, b"damaged"], ids=["kept", "lacking", "damaged"])
async def test_a_file_shows_its_checksum_and_its_senders_digests(installation, fs, size, sealed):
    data = noise(size)
    digests = {"sha-256": base64.b64encode(hashlib.sha256(data).digest()).decode()}
    due, file = Checksums(zlib.crc32(data), digests), await put(fs, "d/f", data, digests=digests)
    assert file.checksums == due
    this = versions.c.id == file.version.id

    async def shown_by(call):
        if sealed is not ...:
            await installation.execute(update(versions).where(this).values(sealed_checksums=sealed))
        return await call

    assert (await shown_by(fs.stat(at("d/f")))).checksums == due
    assert (await shown_by(fs.list(at("d")))).items[0].checksums == due
    assert (await shown_by(fs.search((), "f"))).items[0].checksums == due
    kept = select(versions.c.sealed_checksums).where(this)
    assert await installation.store.catalogue.read(lambda db: db.scalar(kept)) not in (None, sealed)
    assert (await shown_by(copy(fs, "d/f", "copy"))).checksums == due
    assert (await shown_by(move(fs, "d/f", "d/g"))).checksums == due
    assert (await shown_by(fs.set_attributes(at("d/g"), modified_at=1))).checksums == due
    assert (await shown_by(fs.trash.restore(await delete(fs, "d/g")))).checksums == due
    assert (await put(fs, "d/g", b"other")).checksums == Checksums(zlib.crc32(b"other"), {})
    assert (await shown_by(fs.versions.restore(at("d/g"), file.version.id))).checksums == due
    assert await shown_by(described(await installation.link(fs, "d"), "g")) == [None] * 3


async def test_a_resumable_upload_keeps_a_digest_only_of_the_whole(fs):
    digests = {"sha-256": "given"}
    whole, parts = await begin(fs, "whole", 2), await begin(fs, "parts", 2)
    await fs.uploads.append(whole, 0, content(b"12", digests=digests))
    for offset, data in enumerate([b"1", b"2"]):
        await fs.uploads.append(parts, offset, content(data, digests=digests))
    assert await described(fs, "whole") == [Checksums(zlib.crc32(b"12"), digests)] * 3
    assert await described(fs, "parts") == [Checksums(zlib.crc32(b"12"), {})] * 3


async def start_storing(fs, how, path):
    """Begin to store `late` at the path. Gives the call that finishes it."""
    pause = Pause()
    if how == "resumable":
        upload_id = await begin(fs, path, 4)
        await fs.uploads.append(upload_id, 0, content(b"la"))
        return partial(fs.uploads.append, upload_id, 2, content(b"te"))
    folder, _, name = path.rpartition("/")
    late = pause.content(b"late")
    await pause.start(
        put_many(fs, folder, {name: late}) if how == "batch" else fs.write(at(path), late)
    )
    return pause.finish


@pytest.mark.parametrize("how", ["streamed", "batch", "resumable"])
class TestWhileAFileUploads:
    async def test_it_follows_its_renamed_folder(self, installation, fs, how):
        await fs.mkdir(at("a/d"))
        finish = await start_storing(fs, how, "a/d/new/f")
        await move(fs, "a", "b")
        await move(fs, "b/d", "b/e")
        await finish()
        assert installation.activities[-1].path == "b/e/new/f"
        assert await tree(fs) == {"b": None, "b/e": None, "b/e/new": None, "b/e/new/f": b"late"}
        assert manifest(installation, await fs.stat(at("b/e/new/f"))).path == "b/e/new/f"

    async def test_it_goes_by_its_path_once_its_folder_is_deleted(self, fs, how):
        await fs.mkdir(at("d"))
        finish = await start_storing(fs, how, "d/f")
        await fs.delete(at("d"))
        await finish()
        assert await tree(fs) == {"d": None, "d/f": b"late"}

    async def test_it_stays_in_its_mount_when_its_folder_leaves(self, installation, fs, how):
        await fs.mkdir(at("in/d"))
        finish = await start_storing(await installation.token(fs, "add", "in"), how, "d/f")
        await move(fs, "in/d", "out")
        await finish()
        assert await tree(fs) == {"in": None, "in/d": None, "in/d/f": b"late", "out": None}

    async def test_it_lands_at_its_path_though_the_old_file_moves(self, installation, fs, how):
        old = await put(fs, "f", b"old")
        finish = await start_storing(fs, how, "f")
        await move(fs, "f", "moved")
        await finish()
        new = await fs.stat(at("f"))
        assert manifest(installation, new).file_id == new.id != old.id
        assert await tree(fs) == {"f": b"late", "moved": b"old"}


async def test_the_later_files_of_a_batch_follow_its_renamed_folder(fs):
    await fs.mkdir(at("d"))
    pause = Pause()
    await pause.start(put_many(fs, "d", {"a": b"1", "b": pause.content(b"2"), "c": b"3"}))
    await move(fs, "d", "e")
    await pause.finish()
    assert await tree(fs) == {"e": None, "e/a": b"1", "e/b": b"2", "e/c": b"3"}


def manifest(installation, file):
    return installation.store.vault.manifest(file.version.id).contents


@pytest.mark.parametrize("is_new", [False, True])
async def test_a_slow_batch_comes_after_a_write_that_commits_first(installation, fs, is_new):
    if not is_new:
        await put(fs, "f", b"old")
    pause = Pause()
    await pause.start(put_many(fs, "", {"f": b"slow", "g": pause.content()}))
    quick = await put(fs, "f", b"quick")
    await pause.finish()
    slow = await fs.stat(at("f"))
    assert (await history(fs, "f"))[:2] == [b"slow", b"quick"]
    assert slow.changed_at > quick.changed_at
    earlier, later = (manifest(installation, each) for each in (quick, slow))
    assert (earlier.file_id, earlier.created_at < later.created_at) == (later.file_id, True)


async def test_the_order_of_changes_outlasts_a_clock_that_steps_back(installation, fs, monkeypatch):
    await put_many(fs, "d", {"binned": b"", "other": b"other"})
    await fs.delete(at("d/binned"))
    files, cursor = [await put(fs, "d/f", b"0")], (await fs.changes()).cursor
    real = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: real() - HOUR * 1000)

    files += [await put(fs, "d/f", data) for data in (b"1", b"2")]
    assert await history(fs, "d/f") == [b"2", b"1", b"0"]
    assert files[-1].modified_at <= now()
    stamps = [as_moment(manifest(installation, file).created_at) for file in files]
    assert stamps == sorted(set(stamps))
    with pytest.raises(PreconditionError):
        await put(fs, "d/f", b"3", Precondition(unmodified_since=files[0].changed_at // SECOND))
    assert not await (await fs.open(at("d/f"))).has_its_second()

    files.append(await move(fs, "d/other", "d/f", overwrite=True))
    times = [file.changed_at for file in files]
    assert times == sorted(set(times))
    assert len((await fs.changes(cursor)).items) == 4
    assert await trashed(fs) == ["d/f", "d/binned"]
    await fs.trash.empty()
    assert (await trashed(fs), await used(fs)) == ([], 5)
