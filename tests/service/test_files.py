"""Storing and fetching files."""

import email.message
import subprocess
import unicodedata
from urllib.parse import quote, unquote

import pytest

import offload
from tests.site import problem
from tests.support import EPOCH, F, digest, eventually, noise, program

AWKWARD_NAMES = [
    *("a#b", "a&b", "a+b", "a b", "9%h", "a%20b", "a%2Fb", "a?b", "a;b", "a,b.txt", 'a"b.txt'),
    *("я.txt", "😀", "..\\x", "...", " a ", "a.", "A", "a", "<b>", "x" * 255, "я" * 127),
]


@pytest.mark.parametrize("cipher", offload.CIPHERS)
def test_exact_bytes_and_sizes(api, cipher):
    contents = [noise(size) for size in (0, 1, F - 1, F, F + 1, 3 * F, EPOCH + F + 1)]
    contents += [b"a/nend/ab" * 9000, bytes(2 * F), b"x" + bytes(15)]
    for number, content in enumerate(contents):
        reply = api.put_file(f"d/{number}", content, params={"cipher": cipher})
        assert reply.status_code == 201
        stored = reply.json()
        assert stored["path"] == f"d/{number}"
        assert (stored["size"], stored["cipher"]) == (len(content), cipher)
        assert stored["legacy"] == (cipher in ("3des", "seal"))
        assert stored["devices"] == {"cpu": len(content), "gpu": 0, "fpga": 0}
        fetched = api.get_file(f"d/{number}")
        assert fetched.content == content
        assert fetched.headers["content-length"] == str(len(content))
        assert fetched.headers["etag"] == stored["etag"] == reply.headers["etag"]
    listed = api.get("folders/d").json()["items"]
    assert [item["size"] for item in listed] == [len(content) for content in contents]
    assert api.used() == sum(map(len, contents))


def test_awkward_names_stay_exact(api):
    for name in AWKWARD_NAMES:
        assert api.store(f"in/{name}", name.encode())["path"] == f"in/{name}"
    assert sorted(api.names("in")) == sorted(AWKWARD_NAMES)
    for name in AWKWARD_NAMES:
        assert api.move(f"in/{name}", f"{name}/{name}").status_code == 200
        assert api.names(name) == [name]
        reply = api.get_file(f"{name}/{name}")
        assert reply.content == name.encode()
        [header] = reply.headers.get_list("content-disposition")
        assert header.isascii()
        message = email.message.EmailMessage()
        message["Content-Disposition"] = header
        assert message["Content-Disposition"].params["filename"] == name


@pytest.mark.once
def test_a_stray_percent_sign_is_part_of_the_name(api):
    with api.raw("PUT files/9%h", "Content-Length: 1", body=b"x") as connection:
        assert connection.status() == 201
    assert api.names() == ["9%h"]


def test_names_are_stored_as_nfc_and_found_in_either_form(api):
    composed, decomposed = (unicodedata.normalize(form, "é/ä.txt") for form in ("NFC", "NFD"))
    assert api.store(decomposed, b"1")["path"] == composed
    assert api.put_file(composed, b"2").status_code == 200
    assert api.fetch(decomposed) == b"2"
    assert api.names() == [composed[0]]


@pytest.mark.parametrize(
    "path",
    ["", "a/", "a//b", "/a", ".", "..", "a/../b", "%2e%2e/b", "..%2Fb", "a%00", "a%0A", "a%0Ab"]
    + ["a%7F", "a%C2%85", "%FF", "%ED%A0%80"],
)
def test_bad_names_are_refused(api, path):
    with api.raw(f"PUT files/{path}", "Content-Length: 1", body=b"x") as connection:
        assert connection.status() == 400
        assert b'"invalid_name"' in connection.body()
    assert api.names() == []


@pytest.mark.parametrize(
    ("path", "setting"),
    [("x" * 256, "NAME"), ("я" * 128, "NAME"), ("/".join(["x" * 240] * 17) + "y", "PATH")],
    ids=["name", "name in bytes", "path"],
)
def test_long_names_are_refused_with_their_setting(api, path, setting):
    api.store("source")
    for reply in (api.put_file(path), api.put(f"folders/{quote(path)}"), api.move("source", path)):
        assert problem(reply) == (413, "limit_exceeded")
        assert f"STRONGROOM_MAX_{setting}_SIZE" in reply.json()["detail"]


def test_the_deepest_path_fits_in_a_request(api):
    path = "/".join("a" * 2048)
    api.store(path, b"deep")
    assert api.fetch(path) == b"deep"


def test_an_overwrite_makes_a_new_version(api):
    first = api.store("f", b"one")
    reply = api.put_file("f", b"second")
    assert reply.status_code == 200
    assert reply.json()["id"] == first["id"]
    assert reply.json()["etag"] != first["etag"]
    current, old = api.get("versions/f").json()["items"]
    assert (current["size"], old["etag"]) == (6, first["etag"])
    for _ in range(2):
        assert (api.fetch("f"), api.fetch("f", version=old["version"])) == (b"second", b"one")
    other = api.store("g")["etag"].strip('"')
    assert problem(api.get_file("f", params={"version": other})) == (404, "not_found")


def test_a_download_keeps_its_version_through_overwrite_and_purge(api, shared_site):
    content = noise(40 << 20)
    stored = api.store("f", content)
    with api.raw("GET files/f") as connection:
        assert connection.status() == 200
        newer = api.store("f", b"newer")
        assert api.delete("files/f").status_code == api.delete("trash").status_code == 204
        eventually(lambda: not shared_site.manifest_of(newer).exists())
        assert shared_site.blob_of(stored).exists()
        assert connection.body() == content
    eventually(lambda: not shared_site.manifest_of(stored).exists())


def test_each_route_takes_only_its_own_type_of_item(api):
    api.store("d/f")
    for reply in (api.put_file("d"), api.put_file("d/f/g"), api.put("folders/d/f")):
        assert problem(reply) == (409, "conflict")
    for route in ("files/d", "folders/d/f", "files/none", "folders/none"):
        assert problem(api.get(route)) == problem(api.delete(route)) == (404, "not_found")
    assert api.fetch("d/f") == b"x"


@pytest.mark.once
@pytest.mark.parametrize(
    ("query", "refusal"),
    [
        ({"cipher": "rot13"}, (400, "unknown_cipher")),
        ({"device": "abacus"}, (400, "invalid_request")),
        ({"device": "fpga"}, (409, "device_unavailable")),
        ({"space": "team"}, (404, "not_found")),
    ],
)
def test_bad_choices_are_refused(api, query, refusal):
    api.store("f", b"old")
    assert problem(api.put_file("f", b"new", params=query)) == refusal
    assert problem(api.post("folders/", files={"a": ("f", b"new")}, params=query)) == refusal
    if "cipher" not in query:
        assert problem(api.get_file("f", params=query)) == refusal
    assert api.fetch("f", device="cpu") == b"old"


@pytest.mark.once
@pytest.mark.parametrize(
    "header", [digest(b"hello"), digest(b"hello", "sha-512"), f"md5=:AA==:, {digest(b'hello')}"]
)
def test_a_right_content_digest_is_accepted(api, header):
    assert api.put_file("f", b"hello", headers={"Content-Digest": header}).status_code == 201


@pytest.mark.parametrize(
    ("headers", "refusal"),
    [
        ({"Content-Digest": digest(b"other")}, (400, "digest_mismatch")),
        ({"Content-Digest": "sha-256=abc"}, (400, "invalid_request")),
        ({"Content-Digest": "md5=:AA==:"}, (400, "invalid_request")),
        ({"Content-Range": "bytes 0-9/100"}, (400, "invalid_request")),
        ({"Content-Encoding": "gzip"}, (415, "unsupported_media_type")),
    ],
)
def test_a_body_that_is_not_the_file_leaves_the_old_version(api, shared_site, headers, refusal):
    api.store("f", b"old")
    before = shared_site.objects()
    assert problem(api.put_file("f", noise(5 * F), headers=headers)) == refusal
    assert api.fetch("f") == b"old"
    assert shared_site.objects() <= before


@pytest.mark.once
@pytest.mark.parametrize("name", ["a.html", "a.svg", "a.xml", "a.xhtml", "a.js", "a"])
@pytest.mark.parametrize("headers", [{}, {"Range": "bytes=0-"}])
def test_no_download_can_run_as_a_page(api, name, headers):
    api.put_file(name, b"<script>alert(1)</script>", headers={"Content-Type": "text/html"})
    reply = api.get_file(name, headers=headers)
    assert reply.headers["content-type"] == "application/octet-stream"
    assert reply.headers["content-disposition"].startswith("attachment")
    assert reply.headers["x-content-type-options"] == "nosniff"
    assert "sandbox" in reply.headers["content-security-policy"]


@pytest.mark.once
@pytest.mark.parametrize(
    "route",
    ["files/f.png", "files/none", "folders/", "versions/f.png", "devices", "account", "trash"]
    + ["../../", "../../healthz", "../../openapi.json", "../../static/style.css", "../../none"],
)
def test_head_answers_as_get_does(api, route):
    api.store("f.png", noise(3 * F))
    head, get = api.head(route), api.get(route)
    assert (head.status_code, head.content) == (get.status_code, b"")
    varying = {"date": "", "x-request-id": ""}
    assert {**head.headers, **varying} == {**get.headers, **varying}


@pytest.mark.once
@pytest.mark.parametrize(
    "how",
    [
        ["-T", "{file}"],
        ["-T", "-"],
        ["-X", "PUT", "--data-binary", "@{file}"],
        ["--http2", "-T", "{file}"],
        ["--http2", "-T", "-"],
    ],
    ids=" ".join,
)
def test_curl_in_all_its_ways(api, tmp_path, how):
    content, file = b"a=%41&b\r\n" + noise(2 << 20), tmp_path / "file"
    file.write_bytes(content)
    curl = [program("curl"), "-fsS", "--noproxy", "*", "--oauth2-bearer", api.token]
    url = unquote(f"{api.base_url}files/f")
    upload = [*curl, *(word.format(file=file) for word in how), url]
    subprocess.run(upload, input=content, check=True, capture_output=True)
    assert subprocess.run([*curl, url], check=True, capture_output=True).stdout == content
