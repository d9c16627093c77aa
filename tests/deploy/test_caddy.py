"""Behind a real Caddy with the shipped Caddyfile, over TLS and under a sub-path."""

import base64
import contextlib
import re
import subprocess
from types import SimpleNamespace

import httpx
import pytest

from tests.deploy.support import caddy
from tests.site import PASSWORD, Client, Site, problem
from tests.support import EPOCH, eventually, free_port, noise, program

pytestmark = pytest.mark.once

TUS = {"Tus-Resumable": "1.0.0"}
NAME = "tax/я a+b%20#?;.bin"
PROXY, VISITOR, FORGED = "127.0.0.1", "127.0.0.2", "192.0.2.1"


@pytest.fixture(scope="module")
def front(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("caddy"), free_port()
    url = f"https://localhost:{port}/vault"
    with Site(folder) as site:
        site.port = free_port()
        site.start(public_url=url, trusted_proxies=PROXY)
        with caddy(folder / "caddy", port, server=site.port) as trust:
            yield SimpleNamespace(site=site, url=url, trust=trust, folder=folder / "caddy")


def client_of(url, trust=True, token=None, address=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    transport = httpx.HTTPTransport(verify=trust, local_address=address)
    return Client(
        base_url=f"{url}/api/v1/", headers=headers, transport=transport, timeout=60, trust_env=False
    )


@pytest.fixture
def api(front):
    with front.site.new_client(quota=10 * EPOCH) as direct:
        client = client_of(front.url, front.trust, direct.token)
    client.name, client.token = direct.name, direct.token
    with client:
        yield client


@pytest.fixture
def visitor(front):
    with client_of(front.url, front.trust) as client:
        yield client


def cookie_of(reply):
    return {part.strip() for part in reply.raise_for_status().headers["set-cookie"].split(";")}


def test_files_go_up_and_come_back_whole_and_in_ranges(api):
    content = noise(EPOCH + 1)
    stored = api.store(NAME, content)
    assert stored["path"].lstrip("/") == NAME
    whole = api.get_file(NAME)
    assert (whole.content, whole.headers["etag"]) == (content, stored["etag"])
    assert whole.headers["content-length"] == str(len(content))
    part = api.get_file(NAME, headers={"Range": "bytes=65535-65537", "If-Range": stored["etag"]})
    assert (part.status_code, part.content) == (206, content[65535:65538])
    assert api.get_file(NAME, headers={"If-None-Match": stored["etag"]}).status_code == 304

    api.put_file("of no stated length", iter([content[:9], content[9:]])).raise_for_status()
    assert api.fetch("of no stated length") == content


def test_http2_carries_files_and_refusals(front, api, tmp_path):
    def curl(*arguments):
        authority = front.folder / "caddy/pki/authorities/local/root.crt"
        options = ["--silent", "--http2", "--noproxy", "*", "--ipv4", "--cacert", authority]
        options += ["--oauth2-bearer", api.token, "--write-out", "%{http_version} %{http_code}"]
        command = [program("curl"), *options, "--output", tmp_path / "reply", *arguments]
        return subprocess.run([*command, f"{front.url}/api/v1/files/f"], capture_output=True).stdout

    (tmp_path / "fits").write_bytes(noise(EPOCH))
    (tmp_path / "over the quota").write_bytes(bytes(11 * EPOCH))
    assert curl("--upload-file", tmp_path / "fits") == b"2 201"
    assert curl("--upload-file", tmp_path / "over the quota") == b"2 507"
    assert curl() == b"2 200"
    assert (tmp_path / "reply").read_bytes() == noise(EPOCH)


def test_a_resumable_upload_follows_its_location(front, api):
    content, path = noise(200_000), base64.b64encode(NAME.encode()).decode()
    wish = TUS | {"Upload-Length": str(len(content)), "Upload-Metadata": f"path {path}"}
    created = api.post("uploads", headers=wish).raise_for_status()
    location = str(created.url.join(created.headers["location"]))
    assert location.startswith(f"{front.url}/api/v1/uploads/")
    for start in (0, 100_000):
        offset = api.head(location, headers=TUS).raise_for_status().headers["upload-offset"]
        headers = TUS | {"Upload-Offset": offset, "Content-Type": "application/offset+octet-stream"}
        api.patch(location, headers=headers, content=content[start:][:100_000]).raise_for_status()
    assert api.fetch(NAME) == content


def test_a_link_and_its_cookie_are_for_the_public_address(front, api, visitor):
    api.store(NAME, noise(1000))
    link = api.post("shares", json={"path": NAME, "max_downloads": 1}).raise_for_status().json()
    assert link["url"].startswith(f"{front.url}/s/")
    assert link["download_url"].startswith(f"{front.url}/")
    visitor.get(link["url"]).raise_for_status()
    first = visitor.get(link["download_url"])
    assert first.content == noise(1000)
    assert {"Secure", "HttpOnly"} <= cookie_of(first)
    assert visitor.get(link["download_url"], headers={"Range": "bytes=1-"}).status_code == 206
    visitor.cookies.clear()
    assert visitor.get(link["download_url"]).is_client_error


def test_a_session_keeps_to_tls_and_the_sub_path(front, api, visitor):
    visitor.headers["Origin"] = front.url.removesuffix("/vault")
    reply = visitor.post("session", json={"name": api.name, "password": PASSWORD})
    assert {"Secure", "HttpOnly", "Path=/vault"} <= cookie_of(reply)
    assert problem(visitor.put_file("f"))[0] == 403
    visitor.headers["X-CSRF-Token"] = reply.json()["csrf_token"]
    visitor.store("f", b"by cookie")
    assert api.fetch("f") == b"by cookie"


@pytest.mark.parametrize("end", ["", "/"])
def test_all_that_a_page_refers_to_is_under_the_sub_path(front, api, visitor, end):
    visitor.post("session", json={"name": api.name, "password": PASSWORD}).raise_for_status()
    page = visitor.get(front.url + end).raise_for_status()
    references = set(re.findall(r'(?:href|src)="([^"#]+)', page.text))
    assert {".css", ".js", ".svg"} <= {each[each.rfind(".") :] for each in references}
    for reference in references:
        assert reference.startswith("/vault/")
        visitor.get(page.url.join(reference)).raise_for_status()


def test_forwarded_headers_count_only_from_the_proxy(front, api):
    def seen_as(url, address, method, route):
        """The address that the server logs, which is the one that its limits count by."""
        before = len(front.site.output())
        with client_of(url, front.trust, api.token, address) as client:
            client.request(method, route, headers={"X-Forwarded-For": FORGED})
        line = eventually(lambda: re.search(f".*/{route}.*\n", front.site.output()[before:]))[0]
        return {each for each in (PROXY, VISITOR, FORGED) if each in line}

    assert seen_as(front.site.url, PROXY, "GET", "account") == {FORGED}
    assert seen_as(front.site.url, VISITOR, "GET", "trash") == {VISITOR}
    assert seen_as(front.url, VISITOR, "GET", "shares") == {VISITOR}


def test_a_forwarded_scheme_counts_only_from_the_proxy(site, shared_site):
    def believed(server, address):
        with server.new_client() as ann, client_of(server.url, address=address) as client:
            form = {"name": ann.name, "password": PASSWORD}
            reply = client.post("session", json=form, headers={"X-Forwarded-Proto": "https"})
        return "Secure" in cookie_of(reply)

    assert not believed(shared_site, "127.0.0.1")
    site.start(trusted_proxies="127.0.0.2/31")
    assert not believed(site, "127.0.0.1")
    assert believed(site, "127.0.0.2")


def test_a_request_goes_to_the_replica_that_is_up(front, api, tmp_path):
    port = free_port()
    with (
        caddy(tmp_path / "caddy", port, server=free_port(), replica=front.site.port) as trust,
        client_of(f"https://localhost:{port}/vault", trust, api.token) as client,
    ):
        for number in range(12):
            client.store("f", noise(100_000, number))
            assert api.fetch("f") == noise(100_000, number)


def test_caddy_writes_down_no_name_token_or_content_even_of_a_failed_request(site, tmp_path):
    port, folder, content = free_port(), tmp_path / "caddy", b"plaintext" * 4 * (1 << 20)
    with (
        site.start().new_client() as direct,
        caddy(folder, port, server=site.port) as trust,
        client_of(f"https://localhost:{port}", trust, direct.token) as api,
    ):

        def cut_short():
            yield content
            eventually(lambda: site.objects("tmp"))
            site.stop(kill=True)
            yield content

        api.store("telltale", content)
        with api.stream("GET", "files/telltale") as download:
            with contextlib.suppress(httpx.TransportError):
                assert api.put_file("telltale", cut_short()).status_code == 502
            with pytest.raises(httpx.TransportError):
                download.read()
        eventually(lambda: '"status":502' in (folder / "log").read_text())
        eventually(lambda: "incomplete response" in (folder / "log").read_text())
    written = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    for secret in (b"telltale", b"plaintext", direct.token.encode()):
        assert secret not in written
