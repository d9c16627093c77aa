"""How connections end: behind the manual's nginx, in HTTP/1.0, and when a client half-closes."""

import contextlib
import io
import re
import socket
import subprocess
import zipfile
from http.client import HTTPConnection, HTTPResponse

import httpx
import pytest

from tests.nginx import NGINX
from tests.s3.support import MIB, S3
from tests.site import Site, flip_byte, problem
from tests.support import EPOCH, accepts, eventually, free_port, noise, program
from tools.image.compose import ROOT

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    [block] = re.findall(r"(?s)```nginx\n(.*?)```", (ROOT / "docs/operating/proxy.md").read_text())
    with Site(folder, max_file_size="50 MiB", trusted_proxies="127.0.0.1") as site:
        site.port = free_port()
        site.start(public_url=f"http://127.0.0.1:{port}/vault")
        block = block.replace(":8000", f":{site.port}")
        (folder / "nginx.conf").write_text(NGINX.format(port=port, block=block))
        with subprocess.Popen(
            [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "e"]
        ) as it:
            try:
                eventually(lambda: accepts(port))
                site.url = f"http://127.0.0.1:{port}/vault"
                yield site
            finally:
                it.terminate()


def exchange(api, line, *headers, body=b"", half_close=False):
    """Give all that comes back until the server closes."""
    method, target, version = line.split()
    lines = [f"{method} {api.base_url.path}{target} {version}", "Host: localhost", *headers]
    head = "\r\n".join([*lines, f"Authorization: Bearer {api.token}", "", ""])
    with socket.create_connection((api.base_url.host, api.base_url.port), 30) as connection:
        connection.sendall(head.encode() + body)
        if half_close:
            connection.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: connection.recv(1 << 20), b""))


def parsed(received):
    reply = HTTPResponse(type("", (), {"makefile": lambda *_: io.BytesIO(received)})())
    reply.begin()
    return reply.status, reply.read()


def test_an_early_refusal_gets_through_nginx(proxied):
    with proxied.new_client(quota=MIB) as api, proxied.client("sr_wrong") as stranger:
        for _ in range(5):
            assert problem(stranger.put_file("f", bytes(20 * MIB)))[0] == 401
            assert problem(api.put_file("f", bytes(20 * MIB)))[0] == 507
            assert problem(api.put_file("f", bytes(51 * MIB)))[0] == 413


def test_nginx_passes_on_what_s3_clients_sign(proxied):
    with proxied.new_client() as api, S3(proxied, api) as s3:
        s3.create_bucket()
        s3.put("a b/я+%.bin", content := noise(2 * MIB))
        assert s3.get("a b/я+%.bin") == content


@pytest.mark.parametrize("headers", [{"Connection": "close"}, {"Expect": "100-continue"}])
def test_a_refusal_reaches_a_client_that_sends_its_whole_body_first(shared_site, headers):
    with contextlib.closing(HTTPConnection("127.0.0.1", shared_site.port, 30)) as connection:
        connection.request("PUT", "/api/v1/files/f", bytes(40 * MIB), headers)
        assert connection.getresponse().status == 401


def test_so_does_the_refusal_of_a_broken_body(api):
    body = b"1\r\nx\r\nnot a size\r\n" + bytes(7 * MIB)
    received = exchange(api, "PUT files/f HTTP/1.1", "Transfer-Encoding: chunked", body=body)
    assert (parsed(received)[0], api.names()) == (400, [])


def test_a_zip_over_http_1_0_is_the_zip_alone(api):
    api.store("d/f", content := noise(EPOCH))
    head, _, body = exchange(api, "GET archives/d HTTP/1.0").partition(b"\r\n\r\n")
    assert b"transfer-encoding" not in head
    assert body == api.get("archives/d").content
    assert zipfile.ZipFile(io.BytesIO(body)).read("f") == content


@pytest.mark.folder
def test_a_broken_reply_in_http_1_0_does_not_pass_for_a_whole_one(shared_site, api):
    flip_byte(shared_site.blob_of(api.store("d/f", noise(2 * EPOCH))), -20)
    with pytest.raises(ConnectionResetError):
        exchange(api, "GET archives/d HTTP/1.0")
    with pytest.raises(httpx.TransportError):
        api.get("archives/d")


@pytest.mark.parametrize("version", ["HTTP/1.0", "HTTP/1.1"])
@pytest.mark.parametrize("size", [1, 2 * EPOCH])
def test_a_client_that_half_closes_gets_its_reply(api, version, size):
    content, length = noise(size), f"Content-Length: {size}"
    stored = exchange(api, f"PUT files/f {version}", length, body=content, half_close=True)
    assert parsed(stored)[0] == 201
    assert parsed(exchange(api, f"GET files/f {version}", half_close=True)) == (200, content)
    cursor = api.get("changes").json()["cursor"]
    waited = exchange(api, f"GET changes?cursor={cursor}&wait=0.2 {version}", half_close=True)
    assert parsed(waited)[0] == 200


def test_half_of_a_request_still_stores_nothing(api):
    sent = exchange(api, "PUT files/f HTTP/1.1", "Content-Length: 9", body=b"x", half_close=True)
    assert (sent, api.names()) == (b"", [])


def test_a_client_that_closes_altogether_ends_its_wait(shared_site, api):
    cursor = api.get("changes").json()["cursor"]
    mine = api.get("account").json()["id"]
    api.raw(f"GET changes?cursor={cursor}&wait=60").close()

    def ended():
        lines = shared_site.output().splitlines()
        return sum(mine in each and "/changes" in each for each in lines) == 2

    eventually(ended)
