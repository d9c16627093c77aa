import base64
import itertools
import os
import random
from datetime import datetime

import numpy as np
import pytest
from sqlalchemy import select

from app.db.schema import accounts
from app.fs import listing, name_index
from app.fs.tree import Tree, whole_space
from app.vault import envelope
from app.vault.envelope import Envelopes, Packed
from tests import crowd
from tests.service.listings import pages, set_sealed_name
from tests.site import problem
from tests.support import native_extension

ORDERS = [
    {"sort": sort, "order": order, "folders_first": first}
    for sort in ("name", "size", "modified")
    for order in ("asc", "desc")
    for first in (False, True)
]
FILES = ["a", "A", "a b", "a.txt", "ab", "B", "ß", "ss", "SS", "é", "я", "ｚ", "😀", "x" * 255]
FOLDERS = ["a!", "Ab", "Я", "zz"]


def listed(api, folder, **params):
    return [item for page in pages(api, f"folders/{folder}", **params) for item in page]


def in_order(items, sort, order, folders_first):
    def key(item):
        modified = datetime.fromisoformat(item["modified_at"])
        value = {"name": 0, "size": item["size"], "modified": modified}[sort]
        return value, item["name"].casefold(), item["name"]

    items = sorted(items, key=key, reverse=order == "desc")
    return sorted(items, key=lambda item: folders_first and item["type"] == "file")


@pytest.fixture(scope="module")
def mixed(shared_site):
    with shared_site.new_client() as api:
        api.post("folders/d", files=[("f", (name, bytes(n % 3))) for n, name in enumerate(FILES)])
        for name in FOLDERS:
            api.put(f"folders/d/{name}").raise_for_status()
        api.store("d/late", b"12345")
        yield api


@pytest.mark.parametrize("order", ORDERS, ids=lambda order: "-".join(map(str, order.values())))
def test_every_order_holds_across_pages(mixed, order):
    everything = listed(mixed, "d")
    assert {item["name"] for item in everything} == {*FILES, *FOLDERS, "late"}
    assert listed(mixed, "d", limit=3, **order) == in_order(everything, **order)


def test_the_default_is_by_name_and_a_name_is_its_cursor(mixed):
    everything = listed(mixed, "d")
    assert everything == in_order(everything, "name", "asc", False)
    cursor = base64.urlsafe_b64encode("é".encode()).decode().rstrip("=")
    rest = mixed.get("folders/d", params={"cursor": cursor}).json()["items"]
    assert [item["name"] for item in rest] == ["Я", "я", "ｚ", "😀"]


def test_the_top_folder_and_an_empty_one_take_every_sort(mixed):
    for sort in ("name", "size", "modified"):
        assert listed(mixed, "d/zz", sort=sort, order="desc", folders_first=True) == []
        assert mixed.get("folders", params={"sort": sort}).json()["items"][0]["name"] == "d"


def test_a_cursor_belongs_to_its_order(mixed):
    by_size = mixed.get("folders/d", params={"sort": "size", "limit": 1}).json()["next_cursor"]
    by_name = mixed.get("folders/d", params={"limit": 1}).json()["next_cursor"]
    huge = base64.urlsafe_b64encode(b"size00/0/" + b"9" * 5000 + b"/a").decode()
    for params in (
        {"cursor": by_size},
        {"cursor": by_size, "sort": "modified"},
        {"cursor": by_size, "sort": "size", "order": "desc"},
        {"cursor": by_name, "sort": "size"},
        {"cursor": huge, "sort": "size"},
        {"cursor": "é"},
        {"cursor": "_w"},
    ):
        assert problem(mixed.get("folders/d", params=params)) == (400, "invalid_request")
    assert problem(mixed.get("folders/d", params={"sort": "colour"}))[1] == "invalid_request"


@pytest.mark.parametrize("order", [ORDERS[3], ORDERS[4], ORDERS[10]], ids=lambda o: o["sort"])
def test_unchanged_items_come_once_while_the_folder_changes(api, order):
    api.post("folders/d", files=[("f", (f"n{n:02}", bytes(n % 4))) for n in range(20)])
    before = [item["name"] for item in listed(api, "d", **order)]
    seen = []
    for number, page in enumerate(pages(api, "folders/d", limit=6, **order)):
        seen += [item["name"] for item in page]
        api.delete(f"files/d/{seen[-1]}").raise_for_status()
        api.store(f"d/{'az'[number % 2]}{number}", bytes(number % 2 * 9))
    assert [name for name in seen if name in before] == before


def test_a_listing_follows_renames_and_overwrites(api):
    api.post("folders/d", files=[("f", (name, bytes(n))) for n, name in enumerate("abc")])

    def by(sort):
        return "".join(item["name"] for item in listed(api, "d", sort=sort))

    assert (by("name"), by("size")) == ("abc", "abc")
    api.move("d/a", "d/z").raise_for_status()
    assert (by("name"), by("size")) == ("bcz", "zbc")
    api.store("d/b", b"the largest")
    assert (by("size"), by("modified")[-1]) == ("zcb", "b")


def test_a_folder_moves_in_the_order_of_times_when_it_changes(api):
    for name in "ab":
        api.put(f"folders/d/{name}").raise_for_status()
    assert [item["name"] for item in listed(api, "d", sort="modified")] == ["a", "b"]
    api.store("d/a/new")
    assert [item["name"] for item in listed(api, "d", sort="modified")] == ["b", "a"]


def test_damaged_names_do_not_hide_their_neighbours(shared_site, api):
    changes = [lambda old: old[:-1], lambda old: old[:3], lambda _: b"", lambda _: None]
    ids = [api.store(f"d/n{number}")["id"] for number in range(2 * len(changes))][::2]
    for node_id, change in zip(ids, changes, strict=True):
        set_sealed_name(shared_site, node_id, change)
    expected = [*sorted(f"damaged-name-{node_id}" for node_id in ids), "n1", "n3", "n5", "n7"]
    assert [item["name"] for item in listed(api, "d", limit=3)] == expected
    api.store("d/z")
    assert api.names("d") == [*expected, "z"]


def test_a_sealed_name_opens_only_for_its_own_node(shared_site, api):
    first, second = (api.store(f"d/{name}")["id"] for name in ("one", "two"))
    assert api.names("d") == ["one", "two"]
    taken = []
    set_sealed_name(shared_site, first, lambda old: taken.append(old) or old)
    set_sealed_name(shared_site, second, lambda _: taken[0])
    api.store("d/z")
    assert api.names("d") == [f"damaged-name-{second}", "one", "z"]


@pytest.fixture
def names_in(shared_site, api):
    """Lists in this process, where a test can watch."""
    with shared_site.open_store() as store:

        def read(kept, folder):
            def query(db):
                home = db.scalar(select(accounts.c.home_id).where(accounts.c.name == api.name))
                tree = Tree(db, store.vault.ring, whole_space(home))
                return listing.page(tree, kept, (folder,), listing.BY_NAME, None, 1000)

            return [item.name for item in store.catalogue.read_now(query).items]

        yield read


@pytest.fixture
def opened(monkeypatch):
    """How many names each call has opened."""
    counts, real = [], Envelopes.open_texts

    def counting(self, purpose, packed):
        counts.append(len(packed.spans))
        return real(self, purpose, packed)

    monkeypatch.setattr(Envelopes, "open_texts", counting)
    return counts


def test_only_new_names_are_opened(api, names_in, opened):
    api.post("folders/d", files=[("f", (name, b"")) for name in "abcde"])
    kept = name_index.NameIndexCache()
    assert names_in(kept, "d") == names_in(kept, "d") == list("abcde")
    api.store("d/f")
    api.move("d/a", "d/g")
    api.delete("files/d/c")
    assert names_in(kept, "d") == list("bdefg")
    assert opened == [5, 2]


@pytest.mark.parametrize(("limit", "value"), [("_MOST_KEPT", 2), ("_MOST_KEPT_BYTES", 600)])
def test_the_folder_used_longest_ago_is_let_go(api, names_in, opened, monkeypatch, limit, value):
    monkeypatch.setattr(name_index, limit, value)
    kept = name_index.NameIndexCache()
    for folder in "abc":
        api.store(f"{folder}/file")
    loads = [names_in(kept, folder) and len(opened) for folder in "abacab"]
    assert loads == [1, 2, 2, 3, 3, 4]


def test_the_order_is_the_same_without_the_extension(api, names_in, monkeypatch):
    api.post("folders/d", files=[("f", (name, b"")) for name in FILES])
    monkeypatch.setattr(envelope, "_open_natively", None)
    monkeypatch.setattr(name_index, "_sort_natively", None)
    assert names_in(name_index.NameIndexCache(), "d") == api.names("d")


def test_native_code_opens_just_what_python_opens():
    native_extension()
    assert envelope._open_natively is not None
    chance, store_id = random.Random(1), os.urandom(16)
    keys = {generation: os.urandom(32) for generation in (1, 2, 2**32 - 1)}
    cases = []
    for size in range(1, 300):
        text, record_id = "".join(chance.choices("aZ é€😀", k=size)), os.urandom(16)
        generation = chance.choice(list(keys))
        padded = text.encode() + bytes(chance.randrange(32))
        sealed = Envelopes(store_id, {generation: keys[generation]}).seal("name", record_id, padded)
        cases.append((record_id, sealed, text))

    record_id, good, _ = cases[0]
    damaged = [good[:at] + bytes([good[at] ^ 3]) + good[at + 1 :] for at in range(len(good))]
    damaged += [good[:size] for size in range(len(good))]
    damaged += [
        good + b"\0",
        cases[1][1],
        Envelopes(store_id, keys).seal("path", record_id, b"a"),
        Envelopes(os.urandom(16), keys).seal("name", record_id, b"a"),
    ]
    cases += [(record_id, sealed, "") for sealed in damaged]
    chance.shuffle(cases)

    ids, sealed, texts = zip(*cases, strict=True)
    spans = np.array(list(itertools.pairwise([0, *itertools.accumulate(map(len, sealed))])))
    packed, envelopes = Packed(b"".join(ids), b"".join(sealed), spans), Envelopes(store_id, keys)
    assert envelopes.open_texts("name", packed) == list(texts)
    assert envelopes.open_texts_singly("name", packed) == list(texts)


def test_native_code_sorts_as_python_does():
    chance = random.Random(2)
    rows = [
        ["".join(chance.choices("a\1é\uffff😀", k=chance.randrange(3))) for _ in range(3)]
        for _ in range(2000)
    ]
    columns = ["\0".join([*column, ""]).encode() for column in zip(*rows, strict=True)]
    order = np.frombuffer(native_extension().sort_texts(columns), np.int64)
    assert order.tolist() == sorted(range(len(rows)), key=rows.__getitem__)


def test_native_code_refuses_arguments_that_disagree():
    native = native_extension()
    for ids, span in [(16, [0, 5]), (16, [3, 2]), (16, [-1, 2]), (32, [0, 4]), (17, [0, 4])]:
        with pytest.raises(ValueError, match="span"):
            native.open_texts([], b"", b"", bytes(ids), b"data", np.array(span).tobytes())
    for columns in ([], [b"a\0", b"a\0b\0"]):
        with pytest.raises(ValueError, match="column"):
            native.sort_texts(columns)


@pytest.mark.parametrize("count", [1500, pytest.param(100_000, marks=pytest.mark.long)])
def test_a_crowded_folder_is_listed_whole(shared_site, api, count):
    made = crowd.fill(shared_site, api, "d", count)
    everything = listed(api, "d")
    assert [f"d/{item['name']}" for item in everything] == made
    assert api.fetch(made[-1]) == crowd.content(made[-1])
    assert api.used() == sum(item["size"] for item in everything)
    for order in (ORDERS[7], ORDERS[8]):
        assert listed(api, "d", **order) == in_order(everything, **order)
