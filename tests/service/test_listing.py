"""The parameters and cursors of a listing."""

import base64
from datetime import datetime

import pytest

from tests.fs.test_listing import FILES, FOLDERS, NAMES
from tests.service.listings import pages
from tests.site import problem

ORDERS = [
    {"sort": sort, "order": order, "folders_first": first}
    for sort in ("name", "size", "modified")
    for order in ("asc", "desc")
    for first in (False, True)
]


def listed(api, folder, **params):
    return [item for page in pages(api, f"folders/{folder}", **params) for item in page]


def in_order(items, sort, order, folders_first):
    def key(item):
        modified = datetime.fromisoformat(item["modified_at"])
        value = {"name": 0, "size": item["size"], "modified": modified}[sort]
        return value, NAMES.index(item["name"])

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
def test_a_cursor_carries_every_order_across_pages(mixed, order):
    everything = listed(mixed, "d")
    assert {item["name"] for item in everything} == {*FILES, *FOLDERS, "late"}
    assert listed(mixed, "d", limit=3, **order) == in_order(everything, **order)


def test_the_default_is_by_name_and_a_name_is_its_cursor(mixed):
    everything = listed(mixed, "d")
    assert everything == in_order(everything, "name", "asc", False)
    cursor = base64.urlsafe_b64encode("ｚ".encode()).decode().rstrip("=")
    rest = mixed.get("folders/d", params={"cursor": cursor}).json()["items"]
    assert [item["name"] for item in rest] == ["zz", "Я", "я", "😀"]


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
