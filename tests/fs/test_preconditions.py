"""A change is made to the item that its caller meant, on the caller's conditions, or not at all."""

from functools import partial

import pytest

from app.fs.preconditions import NONE, Precondition
from app.runtime.clock import SECOND
from app.runtime.errors import AlreadyExistsError, PreconditionError
from tests.fs.support import (
    Pause,
    at,
    begin,
    content,
    copy,
    everything,
    history,
    move,
    names,
    put,
    put_many,
    read,
    upload,
)

F, D = at("d/f"), at("d")
CHANGES = {
    "write": (F, lambda fs, only_if, _: put(fs, "d/f", b"x", only_if)),
    "write many": (F, lambda fs, only_if, _: put_many(fs, "d", {"f": b"x"}, only_if)),
    "upload": (F, lambda fs, only_if, _: upload(fs, "d/f", **as_plan(only_if))),
    "set time": (F, lambda fs, only_if, _: fs.set_attributes(F, only_if, modified_at=1)),
    "delete": (F, lambda fs, only_if, _: fs.delete(F, only_if)),
    "restore version": (F, lambda fs, only_if, old: fs.versions.restore(F, old, only_if)),
    "purge version": (F, lambda fs, only_if, old: fs.versions.purge(F, old, only_if)),
    "move": (F, lambda fs, only_if, _: move(fs, "d/f", "new", precondition=only_if)),
    "copy": (F, lambda fs, only_if, _: copy(fs, "d/f", "new", precondition=only_if)),
    "mkdir": (D, lambda fs, only_if, _: fs.mkdir(D, only_if)),
    "delete folder": (D, lambda fs, only_if, _: fs.delete(D, only_if)),
    "move folder": (D, lambda fs, only_if, _: move(fs, "d", "new", precondition=only_if)),
    "copy folder": (D, lambda fs, only_if, _: copy(fs, "d", "new", precondition=only_if)),
}


def as_plan(only_if):
    fields = ("item_id", "if_match", "if_none_match", "overwrite")
    return {name: getattr(only_if, name) for name in fields}


@pytest.mark.parametrize("name", CHANGES)
async def test_no_change_ignores_a_condition(fs, name):
    path, change = CHANGES[name]
    await put(fs, "d/f")
    other = await fs.stat(path)
    await move(fs, "d", "elsewhere")
    old = (await put(fs, "d/f", b"old")).version.id
    stale = await fs.stat(path)
    await put(fs, "d/f", b"new")
    item, before = await fs.stat(path), await everything(fs)
    second = item.changed_at // SECOND
    failing = [
        Precondition(item_id=other.id),
        Precondition(if_match=(stale.etag, other.etag)),
        Precondition(if_none_match=("*",)),
        Precondition(if_none_match=("other", item.etag)),
    ]
    if name != "upload":  # Its plan keeps no date.
        failing.append(Precondition(unmodified_since=second - 1))
    for only_if in failing:
        with pytest.raises(PreconditionError):
            await change(fs, only_if, old)
    assert await everything(fs) == before
    await change(fs, Precondition(item.id, ("other", item.etag), (stale.etag,), second - 1), old)
    assert (await everything(fs) == before) == (name == "mkdir")


async def test_a_date_holds_until_the_item_changes(fs):
    second = (await put(fs, "f")).changed_at // SECOND
    await put(fs, "f", b"new", Precondition(unmodified_since=second))
    assert await read(fs, "f") == b"new"


@pytest.mark.parametrize("only_if", [Precondition(bytes(16)), Precondition(if_match=("*",))])
async def test_nothing_is_made_where_an_item_was_expected(fs, only_if):
    for name in ("write", "write many", "upload", "mkdir"):
        with pytest.raises(PreconditionError):
            await CHANGES[name][1](fs, only_if, None)
    with pytest.raises(PreconditionError):
        await put_many(fs, "d", {"f": b"x"}, NONE, bytes(16))
    assert await names(fs) == []


@pytest.mark.parametrize("how", ["write", "write many", "upload"])
@pytest.mark.parametrize("field", ["item_id", "if_match", "if_none_match", "overwrite"])
async def test_a_condition_is_checked_again_at_the_commit(installation, fs, how, field):
    first, pause = await put(fs, "f", b"first"), Pause()
    wanted = {"item_id": first.id, "if_match": (first.etag,), "if_none_match": ("*",)}
    only_if = Precondition(**{field: wanted.get(field, False)})
    path = "f" if field in ("item_id", "if_match") else "g"
    if how == "upload":
        upload_id = await begin(fs, path, 4, **as_plan(only_if))
        finish = partial(fs.uploads.append, upload_id, 0, content(b"late"))
    else:
        late, finish = pause.content(b"late"), pause.finish
        many = partial(put_many, fs, "", {path: late})
        await pause.start(many(only_if) if how != "write" else fs.write(at(path), late, only_if))
    await move(fs, "f", "aside")
    await put(fs, path, b"between")
    manifests = set(installation.store.vault.objects.keys("manifests"))
    with pytest.raises(AlreadyExistsError if field == "overwrite" else PreconditionError):
        await finish()
    assert await history(fs, path) == [b"between"]
    assert set(installation.store.vault.objects.keys("manifests")) == manifests


@pytest.mark.parametrize("transfer", [move, copy])
async def test_the_target_and_its_folder_can_be_named_by_id(fs, transfer):
    file, other = await put(fs, "d/f", b"old"), await put(fs, "a", b"a")
    terms = {"overwrite": True, "target_id": file.id, "parent_id": file.parent.id}
    for field in ("target_id", "parent_id"):
        with pytest.raises(PreconditionError):
            await transfer(fs, "a", "d/f", **terms | {field: other.id})
    assert await read(fs, "d/f") == b"old"
    await transfer(fs, "a", "d/f", **terms)
    assert await read(fs, "d/f") == b"a"
