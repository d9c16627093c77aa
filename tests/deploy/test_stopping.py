"""What SIGTERM does to transfers, and what the container's health check says."""

import asyncio
import contextlib
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pytest
import uvloop
from uvicorn import Config
from uvicorn.server import ServerState

from app.http.server.balancer import ConnectionBalancer
from app.http.server.protocol import ON_SHUTDOWN, BoundedProtocol
from tests.support import EPOCH, accepts, eventually, noise
from tools.image.compose import ROOT

LARGE = 8 * EPOCH
"""More than the sockets between us can hold."""


def begin_upload(api, path, content):
    upload = api.raw(f"PUT files/{path}", f"Content-Length: {len(content)}", "Expect: 100-continue")
    assert upload.status() == 100
    upload.sendall(content[: len(content) // 2])
    return upload


def healthy(site):
    check = [sys.executable, ROOT / "deploy/bin/strongroom-ready"]
    done = subprocess.run(check, env=site.environment(port=site.port), capture_output=True)
    return done.returncode == 0


def begin_drain(site, api):
    """Send SIGTERM, and wait until the drain has begun: that closes idle connections."""
    with api.raw("GET account") as idle:
        assert idle.status() == 200
        idle.body()
        site.process.terminate()
        assert idle.recv(1) == b""


@pytest.mark.once
@pytest.mark.parametrize("workers", [1, 2])
def test_transfers_under_way_are_finished(site, workers):
    content = noise(LARGE)
    with site.start(workers=workers, drain_seconds=200).new_client() as api:
        api.store("old", content)
    assert healthy(site)
    with api.raw("GET files/old") as download, begin_upload(api, "new", content) as upload:
        assert download.status() == 200
        begin_drain(site, api)
        # Refused, and not left to wait: that is what sends a proxy to the other replica.
        eventually(lambda: not accepts(site.port))
        assert not healthy(site)
        assert site.process.poll() is None

        upload.sendall(content[LARGE // 2 :])
        assert upload.status() == 201
        assert download.body() == content
        site.process.wait(60)  # Well short of the drain: it ends with the last transfer.
    with site.start().client(api.token) as api:
        assert api.fetch("new") == content


@pytest.mark.long
def test_a_transfer_that_outlasts_the_drain_is_cut_and_the_old_version_stays(site):
    with site.start(drain_seconds=1, body_timeout=200).new_client() as api:
        api.store("f", b"old")
    with begin_upload(api, "f", noise(EPOCH)) as upload:
        site.process.terminate()
        site.process.wait(60)
        with contextlib.suppress(ConnectionResetError):
            assert not upload.recv(12).startswith(b"HTTP/1.1 2")
    with site.start().client(api.token) as api:
        assert api.fetch("f") == b"old"


@pytest.mark.once
@pytest.mark.parametrize("turns", range(4))
def test_a_connection_that_comes_as_the_drain_begins_does_not_hold_it_up(turns):
    state, config = ServerState(), Config(app=lambda *_: None, log_config=None)
    counts = SimpleNamespace(post_connections=lambda _: None, others_connections=list)
    protocol = partial(BoundedProtocol, config, state, {ON_SHUTDOWN: lambda: None})

    async def stop_while_accepting(listener):
        balancer = ConnectionBalancer(listener, protocol, counts)
        with socket.create_connection(listener.getsockname()):
            balancer._accept()
            for _ in range(turns):
                await asyncio.sleep(0)
            balancer.close()
            for connection in list(state.connections):  # As uvicorn does.
                connection.shutdown()
            for _ in range(20):
                await asyncio.sleep(0)
            return len(state.connections)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        assert pool.submit(uvloop.run, stop_while_accepting(listener)).result() == 0
