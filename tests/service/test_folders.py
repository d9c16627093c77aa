"""Folders, forms, moves and the trash."""

from pathlib import Path
from unittest.mock import ANY

import pytest

from tests.site import problem
from tests.support import F, digest, eventually, noise

FORM = {"Content-Type": "multipart/form-data; boundary=B"}


def part(filename, content):
    disposition = f'Content-Disposition: form-data; name="f"; filename="{filename}"'
    return b"--B\r\n%s\r\n\r\n%s\r\n" % (disposition.encode(), content)


def trash(api, **params):
    return api.get("trash", params=params).raise_for_status().json()


def test_making_and_listing_folders(api):
    home = api.get("spaces").json()["items"][0]["id"]
    empty = {"id": home, "etag": ANY, "items": [], "next_cursor": None}
    assert api.get("folders").json() == empty
    assert [api.put("folders/a/b/").status_code for _ in range(2)] == [201, 200]
    api.store("a/f", b"12345")
    items = api.get("folders/a").json()["items"]
    assert [(item["name"], item["type"], item["size"]) for item in items] == [
        ("b", "folder", 0),
        ("f", "file", 5),
    ]
    assert api.delete("folders/a", headers={"If-Match": '"x"'}).status_code == 412
    assert problem(api.delete("folders/")) == (409, "conflict")
    assert problem(api.get("folders/a", params={"cursor": "!"})) == (400, "invalid_request")


def test_a_form_stores_each_file(api):
    contents = {"a.txt": b"", 'q"я.bin': noise(3 * F), "sub/b": b"\r\n--"}
    files = [("files", item) for item in contents.items()]
    reply = api.post("folders/new", data={"cipher": "seal"}, files=files)
    assert reply.status_code == 201
    assert [(item["path"], item["cipher"]) for item in reply.json()["items"]] == [
        (f"new/{name}", "seal") for name in contents
    ]
    assert {name: api.fetch(f"new/{name}") for name in contents} == contents


@pytest.mark.parametrize(
    ("rest", "headers", "code"),
    [
        (part("b", b"cut")[:-2], {}, "invalid_request"),
        (part("b", b"no closing boundary"), {}, "invalid_request"),
        (part("../b", b"x") + b"--B--", {}, "invalid_name"),
        (part("", b"content") + b"--B--", {}, "invalid_request"),
        (part("b", b"x").replace(b"filename", b"filename*") + b"--B--", {}, "invalid_request"),
        (
            part("b", b"eA==").replace(b'"b"', b'"b"\r\nContent-Transfer-Encoding: base64'),
            {},
            "unsupported_media_type",
        ),
        (part("d/" * 1999 + "f", b"") * 3 + b"--B--", {}, "invalid_request"),
        (b"--B--", {"If-Match": "*"}, "precondition_failed"),
        (part("a/b", b"a is a file") + b"--B--", {}, "conflict"),
        (b"--B--", {"Content-Digest": digest(b"other")}, "digest_mismatch"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_form_stores_none_of_its_files(api, shared_site, rest, headers, code):
    before = shared_site.objects()
    reply = api.post("folders/", content=part("a", noise(2 * F)) + rest, headers=FORM | headers)
    assert problem(reply)[1] == code
    assert (api.names(), api.used()) == ([], 0)
    assert shared_site.objects() <= before


@pytest.mark.once
def test_what_is_no_form_of_files_is_refused(api):
    assert problem(api.post("folders/", content=b"x")) == (415, "unsupported_media_type")
    unused_input = part("", b"") + b"--B--"
    assert problem(api.post("folders/", content=unused_input, headers=FORM))[0] == 400


def test_a_moves_paths_are_parsed_and_checked(api):
    stored = api.store("a/f")
    moved = api.move("/a/f", "x/y").json()
    assert (moved["path"], moved["id"]) == ("x/y", stored["id"])
    for source, target, status in [
        ("none", "x", 404),
        ("", "z", 409),
        ("x", "", 400),
        ("x", "../z", 400),
    ]:
        assert problem(api.move(source, target))[0] == status


def test_a_move_takes_overwrite_and_a_restore_takes_a_path(api):
    api.store("a", b"A")
    api.store("b", b"B")
    assert problem(api.move("a", "b")) == (409, "already_exists")
    assert api.move("a", "b", overwrite=True).status_code == 200
    [item] = trash(api)["items"]
    assert problem(api.post(f"trash/{item['id']}/restore")) == (409, "already_exists")
    assert api.post(f"trash/{item['id']}/restore", json={"to": "c"}).status_code == 200
    assert (api.fetch("b"), api.fetch("c")) == (b"A", b"B")


@pytest.mark.once
def test_bad_json_gets_a_clear_error(api):
    json_type = {"Content-Type": "application/json"}
    for body in (b"{", b"[]", b'{"from": "a"}', b'{"from": "a", "to": "b", "overwite": true}'):
        assert problem(api.post("move", content=body, headers=json_type))[0] == 400
    surrogate = b'{"from": "a", "to": "\\ud800"}'
    assert problem(api.post("move", content=surrogate, headers=json_type))[0] == 400
    assert problem(api.post("move", data={"from": "a", "to": "b"}))[0] == 415
    for body in (b" " * (2**20 + 1), iter([b" " * 2**19] * 3)):
        reply = api.post("move", content=body, headers=json_type)
        assert problem(reply) == (413, "limit_exceeded")
        assert "STRONGROOM_MAX_JSON_SIZE" in reply.text


def test_purging_frees_quota_and_disk_and_spares_the_rest(api, shared_site):
    kept, spared = api.store("kept", noise(2 * F)), api.store("spared", b"12")
    doomed = [api.store("d/e/f", noise(2 * F)), api.store("d/e/f", b"1"), api.store("d/g", b"")]
    blob = shared_site.blob_of(doomed[0])
    api.delete("files/spared")
    api.delete("folders/d")
    first = trash(api, limit=1)
    second = trash(api, limit=1, cursor=first["next_cursor"])
    assert (second["items"][0]["path"], second["next_cursor"]) == ("spared", None)

    assert api.delete(f"trash/{first['items'][0]['id']}").status_code == 204
    assert api.used() == 2 * F + 2
    eventually(lambda: not any(shared_site.manifest_of(each).exists() for each in doomed))
    eventually(lambda: not blob.exists())
    eventually(lambda: not isinstance(blob, Path) or not blob.parent.exists())
    assert shared_site.manifest_of(spared).exists()
    assert problem(api.delete(f"trash/{kept['id']}")) == (404, "not_found")
    assert api.fetch("kept") == noise(2 * F)
