"""The client behind a real nginx that is set up badly, and through a SOCKS proxy."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from app.client import download
from tests.service import client_support
from tests.service.client_support import MIB, Relay, read_tree, write_tree
from tests.support import accepts, eventually, free_port, noise, program

pytestmark = pytest.mark.once

bare, run = client_support.bare_command, client_support.signed_in_command

NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;
  scgi_temp_path t;
  map $upstream_http_etag $weak {{ "" ""; default W/$upstream_http_etag; }}
  server {{
    listen 127.0.0.1:{port};
    location / {{ proxy_pass {upstream}; {more} }}
  }}
}}
"""
DROPPED = "client_max_body_size 0; proxy_hide_header ETag;"
FILES = {"empty": b"", "small": b"x", "middle": noise(MIB), "large": noise(3 * MIB + 1)}


@pytest.fixture
def nginx(run, shared_site, tmp_path, monkeypatch):
    def start(more):
        port, command = free_port(), [program("nginx"), "-p", tmp_path, "-c", "nginx.conf"]
        text = NGINX.format(port=port, upstream=shared_site.url, more=more)
        (tmp_path / "nginx.conf").write_text(text)
        process = stack.enter_context(subprocess.Popen([*command, "-e", "nginx.log"]))
        stack.callback(process.terminate)
        eventually(lambda: accepts(port))
        monkeypatch.setenv("STRONGROOM_URL", f"http://127.0.0.1:{port}")

    with contextlib.ExitStack() as stack:
        yield start


@pytest.mark.parametrize("limit", ["", "client_max_body_size 300k;"])
def test_uploads_fit_themselves_to_a_limit_on_bodies(run, api, nginx, limit):
    nginx(limit)
    write_tree({f"d/{name}": content for name, content in FILES.items()})
    assert run("put", "d").err.count("client_max_body_size") == 1
    for name in ("middle", "large"):
        run("put", "-", f"piped {name}", stdin=FILES[name])
        assert api.fetch(f"piped {name}") == FILES[name]
    run("put", "d/middle")
    assert {name: api.fetch(f"d/{name}") for name in FILES} == FILES
    assert (api.fetch("middle"), api.get("usage").json()["uploads"]) == (FILES["middle"], 0)


def test_bundles_fit_themselves_to_a_limit_on_bodies(run, api, nginx, monkeypatch):
    nginx("client_max_body_size 100k;")
    write_tree(files := {f"f{n}": noise(8000, n) for n in range(40)})
    monkeypatch.delattr("app.client.upload.send_file")  # None goes by itself.
    run("put", ".", "/")
    assert {name: api.fetch(name) for name in api.names()} == files


def test_a_limit_that_no_piece_fits_is_named(run, nginx):
    nginx("client_max_body_size 1k;")
    [outcome] = run("put", "-", "f", "--json", stdin=noise(MIB), code=1).json
    assert (outcome["code"], "client_max_body_size" in outcome["detail"]) == ("proxy_limit", True)


@pytest.mark.parametrize("proxy", [DROPPED, f"{DROPPED} add_header ETag $weak always;"])
def test_etags_that_are_dropped_or_weakened_are_not_missed(run, api, nginx, proxy, monkeypatch):
    nginx(proxy)
    write_tree({f"d/{name}": content for name, content in FILES.items()})
    run("put", "d")
    run("get", "d", "copy")
    write_tree({"d/large": noise(2 * MIB)})
    assert run("put", "d").err == "1 sent (2.1 MB), 3 unchanged.\n"
    assert run("get", "d", "copy").err == "1 fetched (2.1 MB), 3 unchanged.\n"
    assert read_tree("copy") == read_tree("d")
    adder = ("--token", api.post("tokens", json={"rights": "add"}).json()["token"])
    run("put", "d", "added", *adder)
    assert run("put", "d", "added", *adder).err == "4 unchanged.\n"

    def after_a_change(*arguments, fetch=download.fetch):
        api.store("d/small", b"y")
        return fetch(*arguments)

    monkeypatch.setattr(download, "fetch", after_a_change)
    assert run("get", "d/small", "-", code=1).out == b""


class Socks(Relay):
    """A SOCKS 5 proxy that leads every host to the one port."""

    hosts = frozenset()

    def _connect(self, client):
        client.recv(257)
        client.sendall(b"\x05\x00")
        self.hosts |= {client.recv(262)[5:-2]}
        client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        super()._connect(client)


class NoSocks(Relay):
    def _connect(self, client):
        with client:
            client.recv(257)
            client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")


def test_a_socks_proxy_is_used_and_a_wrong_one_is_named(run, api, shared_site, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("STRONGROOM_URL", "http://files.invalid")
    Path("f").write_bytes(FILES["large"])
    with contextlib.closing(Socks(shared_site.port)) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks5"))
        run("put", "f")
        assert (run("get", "f", "-").out, proxy.hosts) == (FILES["large"], {b"files.invalid"})
    with contextlib.closing(NoSocks(shared_site.port)) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks5"))
        assert "SOCKS 5" in run("ls", code=5).err
    for wrong in ("socks4://me:hush@127.0.0.1:1", "socks5://me:hush@127.0.0.1:port"):
        monkeypatch.setenv("ALL_PROXY", wrong)
        said = run("ls", code=2).err
        assert ("ALL_PROXY" in said, "hush" in said) == (True, False)
