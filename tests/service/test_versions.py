"""Versions, file times, copies, retention, and what a quota counts."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.site import flip_byte, problem
from tests.support import F, eventually, noise

OLD = "1969-07-20T20:17:40.500000Z"


def version_of(stored):
    return stored["etag"].strip('"')


def history(api, path):
    return api.get(f"versions/{path}").raise_for_status().json()["items"]


def copy(api, source, target, **more):
    return api.post("copy", json={"from": source, "to": target, **more})


def test_switching_versions_through_moves_and_the_trash(api):
    contents = {version_of(api.store("f", each)): each for each in (noise(F + 1), b"two")}
    for version in [*contents] * 2:
        restored = api.post("versions/f", json={"version": version}).json()
        assert (version_of(restored), api.fetch("f")) == (version, contents[version])
        assert history(api, "f")[0]["version"] == version
    api.move("f", "d/g").raise_for_status()
    api.delete("files/d/g").raise_for_status()
    api.post(f"trash/{restored['id']}/restore").raise_for_status()
    assert {each: api.fetch("d/g", version=each) for each in contents} == contents
    assert [each["author"] for each in history(api, "d/g")] == [api.name] * 2
    assert api.used() == F + 4


def test_only_a_files_own_old_versions_can_be_restored_or_deleted(shared_site, api):
    old, current, other = api.store("f", b"old"), api.store("f", b"new!"), api.store("g")
    assert api.post("versions/f", json={"version": version_of(other)}).status_code == 404
    stale = {"If-Match": old["etag"]}
    assert (
        api.post("versions/f", json={"version": version_of(old)}, headers=stale).status_code == 412
    )
    refusals = [
        api.delete("versions/f", params={"version": version_of(each)}) for each in (other, current)
    ]
    assert [reply.status_code for reply in refusals] == [404, 409]
    api.delete("versions/f", params={"version": version_of(old)}).raise_for_status()
    eventually(lambda: not shared_site.manifest_of(old).exists())
    assert (api.fetch("f"), api.used()) == (b"new!", 5)


def test_a_client_sets_the_modification_time(api):
    def shown():
        return api.get("folders/").json()["items"][0]["modified_at"]

    first = api.store("f", modified_at=OLD)
    assert shown() == OLD
    api.store("f")
    assert shown() > "2020"
    api.patch("files/f", json={"modified_at": "2010-01-01T02:00:00+02:00"}).raise_for_status()
    assert [each["modified_at"] for each in history(api, "f")] == ["2010-01-01T00:00:00Z", OLD]
    api.post("versions/f", json={"version": version_of(first)})
    assert shown() == OLD
    for bad in ("yesterday", "2010-01-01T00:00:00", "0001-01-01T00:00:00+09:00"):
        assert problem(api.put_file("f", params={"modified_at": bad}))[0] == 400


def test_a_copy_has_its_own_objects_and_the_same_content(shared_site, api):
    files = {"a": b"", "sub/b#": noise(3 * F), "sub/deep/c": b"c"}
    originals = [
        api.store(f"d/{path}", each, cipher="3des", modified_at=OLD) for path, each in files.items()
    ]
    api.put("folders/d/empty")
    assert copy(api, "d", "x/e").json()["type"] == "folder"
    api.delete("folders/d")
    api.delete("trash")
    eventually(lambda: not any(shared_site.manifest_of(each).exists() for each in originals))
    assert {path: api.fetch(f"x/e/{path}") for path in files} == files
    assert api.names("x/e") == ["a", "empty", "sub"]
    made = copy(api, "x/e/a", "a").json()
    assert (made["cipher"], made["modified_at"], api.used()) == ("3des", OLD, 3 * F + 1)


def test_a_copy_replaces_only_when_told_and_keeps_what_it_replaced(api):
    api.store("d/f", b"new")
    api.store("e/f", b"old")
    api.store("e/other")
    assert problem(copy(api, "d", "e")) == (409, "already_exists")
    assert problem(copy(api, "none", "n")) == (404, "not_found")
    for source, target in [("d", "d"), ("d", "d/in"), ("d/f", "d"), ("", "all"), ("d/f", "e")]:
        assert problem(copy(api, source, target, overwrite=True)) == (409, "conflict")
    copy(api, "d", "e", overwrite=True).raise_for_status()
    assert [api.fetch("e/f", version=each["version"]) for each in history(api, "e/f")] == [
        b"new",
        b"old",
    ]
    assert api.names("e") == ["f", "other"]


def test_a_copy_is_refused_for_a_quota_damage_or_anothers_space(shared_site, api):
    small = shared_site.new_client(quota=10)
    small.store("d/a", b"abc")
    small.store("d/b", b"def")
    assert problem(copy(small, "d", "e")) == (507, "quota_exceeded")
    assert small.names() == ["d"]
    home = small.get("spaces").json()["items"][0]["id"]
    assert problem(copy(api, "d", "e", from_space=home)) == (404, "not_found")
    flip_byte(shared_site.blob_of(api.store("f", noise(5 * F))), -99)
    assert problem(copy(api, "f", "g")) == (500, "data_damaged")
    assert api.names() == ["f"]


def test_usage_says_what_fills_the_quota(api):
    for path, size in [("f", 1), ("f", 20), ("d/e/g", 300), ("d/e/g", 4000)]:
        api.store(path, bytes(size))
    api.delete("folders/d")
    parts = {"files": 20, "versions": 1, "trash": 4300, "uploads": 0}
    assert api.get("usage").json() == {"used": 4321, "quota": None, **parts}


def test_parallel_uploads_share_one_quota(shared_site):
    api = shared_site.new_client(quota=5 * F)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda n: api.put_file(f"f{n}", iter([noise(2 * F)])), range(8)))
    assert sorted(reply.status_code for reply in replies) == [201] * 2 + [507] * 6
    assert api.used() == 4 * F


@pytest.mark.parametrize(
    ("settings", "versions", "trash"),
    [
        ({"max_old_versions": 1, "trash_days": 1}, [b"0", b"2"], 1),
        ({"version_days": 1e-6, "trash_days": 1e-6}, [b"0"], 0),
    ],
)
def test_retention_drops_only_what_its_settings_name(site, settings, versions, trash):
    api = site.start().new_client()
    first, *_ = [api.store("f", each) for each in (b"0", b"1", b"2")]
    api.post("versions/f", json={"version": version_of(first)}).raise_for_status()
    api.store("binned")
    api.delete("files/binned")
    assert api.used() == 4
    site.stop()
    site.start(**settings)
    eventually(lambda: len(site.objects()) == len(versions) + trash)
    assert [api.fetch("f", version=each["version"]) for each in history(api, "f")] == versions
    assert (len(api.get("trash").json()["items"]), api.used()) == (trash, len(versions) + trash)


@pytest.mark.parametrize("ranged", [{}, {"Range": "bytes=0-3"}])
def test_only_passive_types_are_shown_inline(api, ranged):
    shown = {}
    for name in ("a.png", "a.pdf", "a.webm", "a.html", "a.svg", "a"):
        api.store(name, b"<script>alert(1)</script>")
        headers = api.get_file(name, params={"inline": "true"}, headers=ranged).headers
        shown[name] = (headers["content-disposition"].split(";")[0], headers["content-type"])
        assert ("sandbox" in headers["content-security-policy"]) == (name != "a.pdf")
    assert shown == {
        "a.png": ("inline", "image/png"),
        "a.pdf": ("inline", "application/pdf"),
        "a.webm": ("inline", "video/webm"),
        **dict.fromkeys(("a.html", "a.svg", "a"), ("attachment", "application/octet-stream")),
    }
