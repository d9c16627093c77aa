"""The routes for versions, file times, usage and inline downloads."""

import pytest

from tests.site import problem
from tests.support import eventually

OLD = "1969-07-20T20:17:40.500000Z"


def version_of(stored):
    return stored["etag"].strip('"')


def history(api, path):
    return api.get(f"versions/{path}").raise_for_status().json()["items"]


def test_a_version_is_listed_restored_and_deleted_by_its_id(shared_site, api):
    first, second = api.store("f", b"one"), api.store("f", b"second")
    restored = api.post("versions/f", json={"version": version_of(first)}).json()
    assert (restored["etag"], api.fetch("f")) == (first["etag"], b"one")
    listed = [(each["version"], each["author"]) for each in history(api, "f")]
    assert listed == [(version_of(each), api.name) for each in (first, second)]
    api.delete("versions/f", params={"version": version_of(second)}).raise_for_status()
    eventually(lambda: not shared_site.manifest_of(second).exists())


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


def test_usage_is_shown_in_its_parts(api):
    for path, size in [("f", 1), ("f", 20), ("d/e/g", 300), ("d/e/g", 4000)]:
        api.store(path, bytes(size))
    api.delete("folders/d")
    parts = {"files": 20, "versions": 1, "trash": 4300, "uploads": 0}
    assert api.get("usage").json() == {"used": 4321, "quota": None, **parts}


def test_a_server_applies_its_retention_settings(site):
    api = site.start().new_client()
    for content in (b"0", b"1", b"2"):
        api.store("f", content)
    api.store("binned")
    api.delete("files/binned").raise_for_status()
    site.stop()
    site.start(max_old_versions=1, trash_days=1e-6)
    eventually(lambda: len(site.objects()) == api.used() == 2)


@pytest.mark.once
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
