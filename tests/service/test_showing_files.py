"""What a browser needs to show or save a file rightly, and errors that people can read."""

import pytest

from tests.service.signing_in import session_of
from tests.support import eventually

pytestmark = pytest.mark.once

INLINE = {"inline": "true"}
TEXTS = [
    ("utf-8", "€"),
    ("utf-8", "plain\n"),
    ("gb18030", "这是一个用于测试的中文文本文件。\n"),
    ("shift_jis", "これは日本語のテキストファイルです。今日は天気がいいですね。\n"),
    ("windows-1251", "Привет, это обычный текстовый файл на русском языке.\n"),
    ("windows-1252", "Le café était fermé, à côté de l'hôtel. Où est le garçon ?\n"),
    ("utf-16le", "\ufeffwörld\n"),
]


@pytest.mark.parametrize(("charset", "text"), TEXTS, ids=[charset for charset, _ in TEXTS])
def test_inline_text_names_its_encoding_in_every_range(api, charset, text):
    for content in (
        text.encode(charset),
        b"  " * ("16" not in charset) + text.encode(charset) * 30_000,
    ):
        api.store("a.txt", content)
        whole = api.get_file("a.txt", params=INLINE)
        part = api.get_file("a.txt", params=INLINE, headers={"Range": "bytes=-1"})
        assert (whole.content, part.content) == (content, content[-1:])
        for reply in (whole, part):
            assert reply.headers["content-type"] == f"text/plain; charset={charset}"


def test_other_text_stays_opaque_and_what_is_not_text_has_no_encoding(api):
    found = {}
    for name, content in {"a.html": "é".encode(), "b": b"\0\1", "empty.csv": b""}.items():
        api.store(name, content)
        headers = api.get_file(name, params=INLINE).headers
        found[name] = headers["content-type"], headers.get("x-text-charset")
    assert found == {
        "a.html": ("application/octet-stream", "utf-8"),
        "b": ("application/octet-stream", None),
        "empty.csv": ("text/csv; charset=utf-8", "utf-8"),
    }


@pytest.mark.parametrize("name", ["a.pdf", "a.png"])
def test_a_304_has_the_policy_of_the_copy_that_it_confirms(api, name):
    etag = api.store(name)["etag"]
    whole = api.get_file(name, params=INLINE)
    again = api.get_file(name, params=INLINE, headers={"If-None-Match": etag})
    assert again.status_code == 304
    assert again.headers["content-security-policy"] == whole.headers["content-security-policy"]


def test_a_pdf_s_policy_lets_webkit_size_its_viewer_and_runs_no_script(api):
    api.store("a.pdf")
    policy = api.get_file("a.pdf", params=INLINE).headers["content-security-policy"]
    assert {"default-src 'none'", "style-src 'unsafe-inline'"} <= set(policy.split("; "))
    assert "script-src" not in policy


def test_a_tag_goes_into_the_saved_name_and_cannot_change_its_ending(api):
    api.store("plan.tar.gz")
    reply = api.get_file("plan.tar.gz", params={"name_tag": "2027-01-31 14.05"})
    assert reply.headers["content-disposition"].endswith('"plan (2027-01-31 14.05).tar.gz"')
    assert api.get_file("plan.tar.gz", params={"name_tag": 'x".exe'}).status_code == 400


def test_a_refused_field_is_explained_in_a_sentence(api):
    json = {"Content-Type": "application/json"}
    for reply, sentence in [
        (api.get("folders?limit=0"), "“limit” must be at least 1."),
        (api.get("folders?limit=many"), "“limit” must be a whole number."),
        (api.get("folders?order=up"), "“order” must be 'asc' or 'desc'."),
        (api.get("search?q="), "“q” can't be empty."),
        (
            api.post("move", json={"from": "a", "too": 1}),
            "“to” is needed. “too” is not known here.",
        ),
        (api.post("move", content=b"{", headers=json), "The body is not valid JSON."),
        (
            api.patch("files/a", json={"modified_at": "1500-01-01T00:00:00Z"}),
            "“modified_at” won't do. The year must be from 1601 to 9998.",
        ),
    ]:
        assert (reply.status_code, reply.json()["detail"]) == (400, sentence)


def test_a_session_that_follows_a_folder_is_recorded_once(shared_site, api):
    api.store("a/0")
    with session_of(shared_site, api.name) as browser, shared_site.new_client(admin=True) as admin:
        cursor = browser.get("changes").json()["cursor"]
        for number in range(1, 4):
            api.store(f"a/{number}")
            cursor = browser.get("changes", params={"cursor": cursor}).json()["cursor"]
            assert len(browser.names("a")) == number + 1
        for folder in ("", "missing", "missing"):
            browser.get(f"folders/{folder}")
        for _ in range(2):
            api.names("a")
        events = admin.get("audit", params={"account": api.name}).json()["items"][::-1]
    looks = [(each["action"], each["path"]) for each in events if each["action"].endswith(".list")]
    paths = ["a", "", "missing", "missing", "a", "a"]
    assert looks == [("change.list", None), *(("folder.list", path) for path in paths)]


def test_a_wait_for_changes_ends_unrecorded_when_its_client_leaves(shared_site, api):
    """Else it would hold up the server's stop."""
    cursor = api.get("changes").json()["cursor"]
    before = len(shared_site.output())
    with api.raw(f"GET changes?wait=60&cursor={cursor}"):
        api.names()
    eventually(lambda: "GET /api/v1/changes 200" in shared_site.output()[before:])
    with shared_site.new_client(admin=True) as admin:
        terms = {"account": api.name, "action": "change.list"}
        assert admin.get("audit", params=terms).json()["items"] == []
