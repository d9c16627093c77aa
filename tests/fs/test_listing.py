"""Pages of a folder in every order, and the index of names behind them."""

import itertools

import pytest

from app.fs import name_index
from app.fs.listing import BY_NAME, Order, Position
from app.fs.paths import as_text
from app.fs.scanning import Detail
from app.vault import envelope
from app.vault.envelope import Envelopes
from tests import crowd
from tests.fs.support import at, move, names, put, put_many, read, used

ORDERS = [
    Order(*terms) for terms in itertools.product(("name", "size", "modified"), *[(False, True)] * 2)
]
NAMES = [
    *["A", "a", "a b", "a!", "a.txt", "a9", "a10", "Ab", "ab", "B", "é", "late", "SS", "ss", "ß"],
    *["x" * 255, "ｚ", "zz", "Я", "я", "😀"],
]
"""In their order."""
FOLDERS = ["a!", "Ab", "Я", "zz"]
FILES = sorted(set(NAMES) - {*FOLDERS, "late"})


async def pages(fs, folder, order=BY_NAME, limit=1000):
    page = await fs.list(at(folder), order, None, limit)
    yield page.items
    while page.end is not None:
        page = await fs.list(at(folder), order, page.end, limit)
        assert page.items
        yield page.items


async def listed(fs, folder, order=BY_NAME, limit=1000):
    return [item.name async for page in pages(fs, folder, order, limit) for item in page]


def in_order(items, order):
    def key(item):
        value = {"name": 0, "size": item.size, "modified": item.modified_at}[order.sort]
        return value, NAMES.index(item.name) if item.name in NAMES else item.name

    items = sorted(items, key=key, reverse=order.descending)
    items.sort(key=lambda item: order.folders_first and not item.is_folder)
    return [item.name for item in items]


async def test_every_order_holds_across_pages(fs):
    await put_many(fs, "d", {name: bytes(number % 3) for number, name in enumerate(FILES)})
    for name in FOLDERS:
        await fs.mkdir(("d", name))
    await put_many(fs, "d", {"late": b"12345", "Ab/deep/f": b"123"})
    everything = (await fs.list(at("d"))).items
    assert {item.name for item in everything} == {*FILES, *FOLDERS, "late"}
    for order in ORDERS:
        assert await listed(fs, "d", order, 3) == in_order(everything, order), order
        assert (await listed(fs, "d/zz", order), await listed(fs, "", order)) == ([], ["d"])
    assert (await listed(fs, "d", Order("size")))[-2:] == ["Ab", "late"]
    rest = await fs.list(at("d"), after=Position("x" * 255))
    assert [item.name for item in rest.items] == ["ｚ", "zz", "Я", "я", "😀"]


@pytest.mark.parametrize("order", [BY_NAME, ORDERS[3], ORDERS[4], ORDERS[10]], ids=str)
async def test_unchanged_items_come_once_while_the_folder_changes(fs, order):
    await put_many(fs, "d", {f"{'nN'[n % 2]}{n:02}": bytes(n % 4) for n in range(20)})
    before, seen, numbers = await listed(fs, "d", order), [], itertools.count()
    async for page in pages(fs, "d", order, 6):
        seen += [item.name for item in page]
        await fs.delete(page[-1].path)
        number = next(numbers)
        await put(fs, f"d/{'az'[number % 2]}{number}", bytes(number % 2 * 9))
    assert [name for name in seen if name in before] == before


async def test_a_listing_follows_renames_and_overwrites(fs):
    await put_many(fs, "d", {name: bytes(size) for size, name in enumerate("abc")})

    async def by(sort):
        return "".join(await listed(fs, "d", Order(sort)))

    assert (await by("name"), await by("size")) == ("abc", "abc")
    await move(fs, "d/a", "d/z")
    assert (await by("name"), await by("size")) == ("bcz", "zbc")
    await put(fs, "d/b", b"the largest")
    assert (await by("size"), (await by("modified"))[-1]) == ("zcb", "b")


@pytest.mark.parametrize("sort", ["modified", "size"])
async def test_a_folder_moves_in_the_order_when_it_changes(fs, sort):
    for name in "ab":
        await fs.mkdir(("d", name))
    assert await listed(fs, "d", Order(sort)) == ["a", "b"]
    await put(fs, "d/a/new")
    assert await listed(fs, "d", Order(sort)) == ["b", "a"]


async def test_damaged_names_do_not_hide_their_neighbours(installation, fs):
    changes = [lambda old: old[:-1], lambda old: old[:3], lambda _: b"", lambda _: None]
    files = [await put(fs, f"d/n{number}") for number in range(2 * len(changes))][::2]
    for file, change in zip(files, changes, strict=True):
        installation.change_sealed_name(file, change)
    damaged = sorted((f"damaged-name-{file.id.hex()}" for file in files), key=name_index.name_key)
    expected = [*damaged, "n1", "n3", "n5", "n7"]
    assert await listed(fs, "d", limit=3) == expected
    await put(fs, "d/z")
    assert await names(fs, "d") == [*expected, "z"]


async def test_a_sealed_name_opens_only_for_its_own_node(installation, fs):
    first, second = [await put(fs, f"d/{name}") for name in ("one", "two")]
    assert await names(fs, "d") == ["one", "two"]
    taken = []
    installation.change_sealed_name(first, lambda old: taken.append(old) or old)
    installation.change_sealed_name(second, lambda _: taken[0])
    await put(fs, "d/z")
    assert await names(fs, "d") == [f"damaged-name-{second.id.hex()}", "one", "z"]


@pytest.fixture
def opened(monkeypatch):
    """How many names each call has opened."""
    counts, real = [], Envelopes.open_texts

    def counting(self, purpose, packed):
        counts.append(len(packed.spans))
        return real(self, purpose, packed)

    monkeypatch.setattr(Envelopes, "open_texts", counting)
    return counts


async def test_only_new_names_are_opened(fs, opened):
    await put_many(fs, "d", dict.fromkeys("abcde", b""))
    assert await names(fs, "d") == await names(fs, "d") == list("abcde")
    await put(fs, "d/f")
    await move(fs, "d/a", "d/g")
    await fs.delete(at("d/c"))
    assert await names(fs, "d") == list("bdefg")
    assert opened == [5, 2]


@pytest.mark.parametrize(("limit", "value"), [("_MOST_KEPT", 2), ("_MOST_KEPT_BYTES", 600)])
async def test_the_folder_used_longest_ago_is_let_go(fs, opened, monkeypatch, limit, value):
    monkeypatch.setattr(name_index, limit, value)
    for folder in "abc":
        await put(fs, f"{folder}/file")
    loads = [await names(fs, folder) and len(opened) for folder in "abacab"]
    assert loads == [1, 2, 2, 3, 3, 4]


async def test_the_order_is_the_same_without_the_extension(fs, monkeypatch):
    stored = await put_many(fs, "d", dict.fromkeys(FILES, b""))
    monkeypatch.setattr(envelope, "_open_natively", None)
    monkeypatch.setattr(name_index, "_sort_natively", None)
    assert await names(fs, "d") == in_order([each.item for each in stored], BY_NAME)


@pytest.mark.parametrize("count", [1500, pytest.param(100_000, marks=pytest.mark.long)])
async def test_a_crowded_folder_is_listed_whole(installation, fs, count):
    made = installation.crowd(fs, "d", count)
    everything = [item async for page in pages(fs, "d") for item in page]
    assert [as_text(item.path) for item in everything] == made
    assert await read(fs, made[-1]) == crowd.content(made[-1])
    assert await used(fs) == sum(item.size for item in everything)
    for order in (ORDERS[7], ORDERS[8]):
        assert await listed(fs, "d", order) == in_order(everything, order)


async def test_a_scan_gives_each_name_that_lasts_through_it(installation, fs):
    made = installation.crowd(fs, "d", 520)
    await put(fs, "other")
    pages = fs.scan(await fs.stat(("d",)), Detail(0))
    first = await anext(pages)
    await move(fs, "other", made[510], overwrite=True)
    await move(fs, made[515], "d/a first name")
    found = first + [item async for page in pages for item in page]
    assert [f"d/{item.name}" for item in found] == made
