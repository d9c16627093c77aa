"""Several workers at one socket."""

import os
import resource
import signal
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.site import Site
from tests.support import eventually

pytestmark = [pytest.mark.once, pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("pair")) as site:
        site.start("--workers", 2)
        admin = site.new_client(admin=True)
        eventually(lambda: "strongroom_workers 2" in admin.get(f"{site.url}/metrics").text)
        admin.close()
        yield site, site.new_client()


def workers(site):
    pid = site.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [int(c) for c in children if b"spawn_main" in Path(f"/proc/{c}/cmdline").read_bytes()]


def connections_of(pid, port):
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    served = {f"socket:[{r[9]}]" for r in rows if r[1].endswith(f":{port:04X}") and r[3] == "01"}
    return sum(
        os.path.realpath(fd).split("/")[-1] in served for fd in Path(f"/proc/{pid}/fd").iterdir()
    )


@contextmanager
def burst(api, count):
    with ExitStack() as stack:
        connections = [stack.enter_context(api.raw("GET account")) for _ in range(count)]
        assert [each.status() for each in connections] == [200] * count
        yield


def test_a_burst_of_connections_is_shared_evenly(pair):
    site, api = pair

    def fewest():
        time.sleep(0.1)  # The last burst's connections count until their workers have closed them.
        with burst(api, 16):
            return min(connections_of(pid, site.port) for pid in workers(site))

    even = [fewest() >= 7 for _ in range(10)]  # On a busy machine a worker may miss its turn.
    assert sum(even) >= 6


def test_a_stuck_worker_keeps_nobody_out(pair):
    site, api = pair
    stuck, other = workers(site)
    os.kill(stuck, signal.SIGSTOP)
    try:
        with burst(api, 16):
            assert connections_of(other, site.port) == 16
    finally:
        os.kill(stuck, signal.SIGCONT)


def test_the_parent_holds_keys_and_so_dumps_no_core(pair):
    site, _ = pair
    for pid in (site.process.pid, *workers(site)):
        assert resource.prlimit(pid, resource.RLIMIT_CORE) == (0, 0)


def test_workers_are_replaced_after_a_rotation_and_if_none_can_be_the_server_fails(pair):
    """It ends the server, and so comes last."""
    site, api = pair
    api.store("f", b"kept")
    site.succeed("key", "rotate", "--deep", "--new-key-file", site.key.with_name("new"))
    for pid in workers(site):
        os.kill(pid, signal.SIGKILL)
    with site.client(api.token) as again:
        assert again.fetch("f") == b"kept"

    (site.data / "store.moved").touch()
    os.kill(workers(site)[0], signal.SIGKILL)
    assert site.process.wait(60) == 1
    assert "A worker did not start" in site.output()
