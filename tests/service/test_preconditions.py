"""Every route that changes an item reads its conditions, and passes them to the file system."""

import pytest

from tests.site import problem

PAST = "Sun, 06 Nov 1994 08:49:37 GMT"
TIME = {"modified_at": "2020-01-01T00:00:00Z"}
FILE_CHANGES = ["put", "patch", "delete", "restore", "erase", "move", "copy"]
FOLDER_CHANGES = ["make folder", "delete folder", "form", "move folder", "copy folder"]


def fill(api):
    """A file `d/f` with two versions. Gives the ids of `d` and `d/f`."""
    api.store("d/f", b"old")
    api.store("d/f", b"new")
    return [api.get(f"items/{path}").json()["id"] for path in ("d", "d/f")]


def everything(api):
    routes = ("search?q=d", "search?q=f", "search?q=new", "versions/d/f", "trash")
    return [api.get(route).json() for route in routes]


def change(api, name, headers=None, **ids):
    version = {"version": api.get("versions/d/f").json()["items"][-1]["version"]}
    method, route, more = {
        "put": ("PUT", "files/d/f", {"content": b"x"}),
        "patch": ("PATCH", "files/d/f", {"json": TIME}),
        "delete": ("DELETE", "files/d/f", {}),
        "restore": ("POST", "versions/d/f", {"json": version}),
        "erase": ("DELETE", "versions/d/f", {"params": ids | version}),
        "move": ("POST", "move", {"json": {"from": "d/f", "to": "new", **ids}, "params": {}}),
        "copy": ("POST", "copy", {"json": {"from": "d/f", "to": "new", **ids}, "params": {}}),
        "make folder": ("PUT", "folders/d", {}),
        "delete folder": ("DELETE", "folders/d", {}),
        "form": ("POST", "folders/d", {"files": {"files": ("f", b"x")}}),
        "move folder": ("POST", "move", {"json": {"from": "d", "to": "new", **ids}, "params": {}}),
        "copy folder": ("POST", "copy", {"json": {"from": "d", "to": "new", **ids}, "params": {}}),
    }[name]
    return api.request(method, route, headers=headers, **({"params": ids} | more))


@pytest.mark.parametrize("name", FILE_CHANGES + FOLDER_CHANGES)
def test_item_id_stops_a_change_to_another_item(api, name):
    shown = fill(api)[name in FILE_CHANGES]
    api.move("d", "elsewhere").raise_for_status()
    present, before = fill(api)[name in FILE_CHANGES], everything(api)
    assert problem(change(api, name, item_id=shown)) == (412, "precondition_failed")
    for malformed in ("", "nine"):
        assert problem(change(api, name, item_id=malformed))[0] == 400
    assert everything(api) == before
    change(api, name, item_id=present).raise_for_status()


@pytest.mark.parametrize("name", FILE_CHANGES + FOLDER_CHANGES)
def test_no_change_ignores_a_condition(api, name):
    fill(api)
    before = everything(api)
    for headers, status in [
        ({"If-Match": '"other"'}, 412),
        ({"If-None-Match": "*"}, 412),
        ({"If-Unmodified-Since": PAST}, 412),
        ({"If-Unmodified-Since": "1994-11-06"}, 400),
        ({"If": '(["other"])'}, 400),
        ({"Upload-Offset": "5"}, 400),
        ({"Upload-Complete": "?0"}, 400),
    ]:
        assert problem(change(api, name, headers))[0] == status, headers
    assert everything(api) == before
    tag = api.get_file("d/f").headers["etag"] if name in FILE_CHANGES else "*"
    change(api, name, {"If-Match": tag}).raise_for_status()


@pytest.mark.parametrize("route", ["move", "copy"])
def test_the_target_and_its_folder_can_be_named_by_id(api, route):
    folder, file = fill(api)
    other = api.store("a", b"a")["id"]
    order = {"from": "a", "to": "d/f", "overwrite": True, "to_id": file, "parent_id": folder}
    for field in ("to_id", "parent_id"):
        assert problem(api.post(route, json=order | {field: other}))[0] == 412
    assert api.fetch("d/f") == b"new"
    api.post(route, json=order).raise_for_status()
    assert api.fetch("d/f") == b"a"


def test_an_unknown_field_restores_no_version(api):
    fill(api)
    old = api.get("versions/d/f").json()["items"][-1]["version"]
    assert problem(api.post("versions/d/f", json={"version": old, "dry_run": True}))[0] == 400
    assert api.fetch("d/f") == b"new"


def test_the_trash_is_emptied_only_as_far_as_it_was_seen(api):
    for name in ("seen", "unseen"):
        api.store(name)
        api.delete(f"files/{name}").raise_for_status()
    unseen, seen = api.get("trash").json()["items"]
    for route in ("trash", f"trash/{seen['id']}"):
        assert problem(api.delete(route, headers={"If-Match": '"x"'}))[0] == 400
    api.delete("trash", params={"until": seen["deleted_at"]}).raise_for_status()
    assert api.get("trash").json()["items"] == [unseen]


def test_an_item_counts_the_links_in_it_and_above_it(api):
    stored = api.store("top/d/f", b"abc")
    api.store("top/other")
    for path, kind in [("top", "download"), ("top/d", "drop"), ("top/d/f", "download")]:
        api.post("shares", json={"path": path, "kind": kind}).raise_for_status()
    items = [api.get(f"items/{path}").json() for path in ("top", "top/d", "top/d/f", "top/other")]
    counts = [(item["links"], item["links_above"]) for item in items]
    assert counts == [(3, 0), (2, 1), (1, 1), (0, 1)]
    assert (items[2]["id"], items[2]["etag"], items[2]["size"]) == (stored["id"], stored["etag"], 3)
    assert api.get("folders/top/d").json()["id"] == items[1]["id"]
    assert problem(api.get("items/none")) == (404, "not_found")
    assert problem(api.get("items/top", params={"item_id": stored["id"]}))[0] == 412
