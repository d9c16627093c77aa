"""Two servers behind a real Caddy with the shipped Caddyfile."""

import contextlib
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from tests import parts
from tests.deploy.support import caddy
from tests.deploy.test_caddy import client_of
from tests.site import Site, problem
from tests.support import eventually, free_port, noise
from tests.upkeep.relay import Relay

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("replicas"), free_port()
    settings = parts.postgres().settings() | parts.s3().settings() | {"stop_delay": 3}
    direct = urlsplit(settings["database_url"])
    with contextlib.ExitStack() as cleanup:
        sites = []
        for name in ("one", "two"):
            relay = cleanup.enter_context(Relay(direct.port))
            url = direct.geturl().replace(f":{direct.port}/", f":{relay.port}/")
            site = Site(folder / name, **settings | {"database_url": url})
            site.key, site.relay = folder / "master.key", relay
            cleanup.callback(site.stop, kill=True)
            sites.append(site.start())
        upstreams = {"server": sites[0].port, "replica": sites[1].port}
        trust = cleanup.enter_context(caddy(folder / "caddy", port, **upstreams))
        token = cleanup.enter_context(sites[0].new_client()).token
        api = cleanup.enter_context(client_of(f"https://localhost:{port}", trust, token))
        yield api, sites


def test_servers_restart_one_at_a_time_with_no_failed_request(stack):
    api, sites = stack
    done = threading.Event()

    def work(number):
        statuses = []
        while not done.wait(0.01):
            statuses.append(api.put_file(str(number), noise(20_000)).status_code)
        return set(statuses)

    with ThreadPoolExecutor(3) as pool:
        results = pool.map(work, range(3))
        try:
            for site in sites:
                site.stop()
                site.start()
        finally:
            done.set()
    assert set().union(*results) == {200, 201}


def test_a_server_that_is_cut_off_is_passed_over_until_all_are(stack):
    api, (one, two) = stack
    one.relay.switch("refuse")
    eventually(lambda: all(api.put_file("f").is_success for _ in range(30)))

    log = one.folder.parent / "caddy/log"
    before = len(log.read_text())
    two.relay.switch("refuse")
    eventually(lambda: log.read_text()[before:].count(f":{two.port}") > 1)  # Caddy's checks fail.
    assert problem(api.put_file("f", noise(100_000))) == (503, "unavailable")

    one.relay.switch("pass")
    eventually(lambda: all(api.put_file("f").is_success for _ in range(30)))


def test_the_way_back_to_one_server_is_a_backup_and_a_restore(tmp_path):
    place, catalogue = str(tmp_path / "backup"), parts.postgres().settings()
    with Site(tmp_path / "site", **catalogue, backup_to=place, backup_hours=0) as site:
        with site.start().new_client() as api:
            api.store("before", noise(100_000))
        site.stop()
        site.settings |= (bucket := parts.s3().settings())
        site.succeed("transfer")
        with site.start().client(api.token) as client:
            client.store("with replicas", noise(200_000))
        site.stop()
        site.succeed("backup", "--recheck")

        site.settings = {k: v for k, v in site.settings.items() if k not in bucket}
        assert "Go back to one server" in site.run("serve", "--port", 0).stderr
        shutil.rmtree(site.data)
        site.settings |= parts.postgres().settings()
        site.succeed("restore")
        with site.start().client(api.token) as client:
            assert client.fetch("before") + client.fetch("with replicas") == noise(100_000) + noise(
                200_000
            )
