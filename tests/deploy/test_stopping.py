"""What SIGTERM does to transfers, and what the container's health check says."""

import contextlib
import subprocess
import sys

import pytest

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
