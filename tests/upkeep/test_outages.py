"""PostgreSQL or the S3 store goes away for a while, fails or hangs."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from app.db import locks
from app.runtime.errors import UnavailableError
from tests import parts
from tests.site import Site, problem
from tests.support import F, eventually, long, noise
from tests.upkeep.relay import Relay
from tests.upkeep.support import files_of

pytestmark = pytest.mark.once

LARGE = noise(40 << 20)


@pytest.fixture(scope="module")
def relayed(tmp_path_factory):
    postgres, s3 = parts.postgres(), parts.s3()
    with Relay(postgres.port) as database, Relay(s3.port) as store:
        settings = s3.settings() | {
            "s3_endpoint": f"http://127.0.0.1:{store.port}",
            "database_url": postgres.settings()["database_url"].replace(
                f":{postgres.port}/", f":{database.port}/"
            ),
            "backend_timeout": 3,
        }
        with Site(tmp_path_factory.mktemp("relayed"), **settings) as site:
            site.database, site.store = database, store
            yield site.start()


@pytest.fixture
def api(relayed):
    with relayed.new_client() as client:
        client.store("f", b"kept")
        yield client
    for relay in (relayed.database, relayed.store):
        relay.switch("pass")
        relay.failed, relay.failures_left = 0, None


@pytest.mark.parametrize(("part", "mode"), [("database", "refuse"), ("store", "fail")])
def test_an_outage_is_a_503_and_leaves_no_trace(relayed, api, part, mode):
    relay = getattr(relayed, part)
    relay.switch(mode)
    with ThreadPoolExecutor() as pool:
        asked = [pool.submit(api.get, path) for path in ("files/f", "../../readyz")]
        asked.append(pool.submit(api.put_file, "f", b"lost"))
        refused = relayed.run("user", "list")
    for reply in (each.result() for each in asked):
        assert problem(reply) == (503, "unavailable")
        assert str(relay.port) not in reply.text
    assert api.get("../../healthz").status_code == 200
    assert (refused.returncode, "can't be used" in refused.stderr) == (1, True)
    relay.switch("pass")
    api.store("g", noise(2 * F))
    assert (files_of(api), api.used()) == ({"f": b"kept", "g": noise(2 * F)}, 2 * F + 4)
    eventually(lambda: api.get("../../readyz").status_code == 200)
    for secret in (parts.postgres().password, parts.s3().secret):
        assert secret not in relayed.output() + refused.stderr


@pytest.mark.parametrize("part", ["database", long("store")])
def test_a_server_that_is_cut_off_in_silence_is_not_ready(relayed, api, part):
    relay = getattr(relayed, part)
    relay.flowing.clear()
    assert problem(api.get("../../readyz")) == (503, "unavailable")
    relay.flowing.set()
    eventually(lambda: api.get("../../readyz").status_code == 200)


def test_a_few_failures_are_retried_unnoticed(relayed, api):
    for request in (lambda: api.get_file("f"), lambda: api.put_file("g", noise(2 * F))):
        relayed.store.failed, relayed.store.failures_left = 0, 2
        relayed.store.switch("fail")
        assert (request().is_success, relayed.store.failed) == (True, 2)
    assert api.fetch("g") == noise(2 * F)


def test_a_time_out_is_retried_and_then_reported(relayed, api):
    relayed.store.switch("ignore")
    assert problem(api.get_file("f")) == (503, "unavailable")
    assert relayed.store.failed >= 2


def test_large_transfers_ride_out_broken_connections(relayed, api):
    def body():
        for start in range(0, len(LARGE), 10 << 20):
            yield LARGE[start : start + (10 << 20)]
            relayed.store.switch("pass")
            relayed.database.switch("pass")

    api.store("large", body())
    received = bytearray()
    with api.stream("GET", "files/large") as reply:
        for chunk in reply.iter_bytes(10 << 20):
            received += chunk
            relayed.store.switch("pass")
    assert received == LARGE

    relayed.store.bytes_back = 0
    middle = api.get_file("large", headers={"Range": f"bytes={300 * F + 5}-{301 * F + 5}"})
    assert middle.content == LARGE[300 * F + 5 : 301 * F + 6]
    assert 2 * F < relayed.store.bytes_back < 3 * F


def test_an_outage_in_mid_transfer_is_never_a_success(relayed, api):
    api.store("large", LARGE)

    def body():
        yield LARGE[: 20 << 20]
        relayed.store.switch("refuse")
        yield LARGE[20 << 20 :]

    with api.raw("GET files/large") as download:
        assert download.status() == 200
        try:
            status = api.put_file("f", body()).status_code
        except httpx.WriteError:
            status = 503  # The refusal came before the body's end.
        part = download.body()
    assert (status, len(part) < len(LARGE), LARGE.startswith(part)) == (503, True, True)
    relayed.store.switch("pass")
    assert api.fetch("f") == b"kept"


def test_a_lost_lease_is_noticed_and_a_readers_lock_comes_back(relayed, api):
    with relayed.open_store() as store, relayed.open_store() as other:
        with store.locks.wait_for(locks.LEASE) as lease, store.locks.take("r", shared=True):
            assert not other.locks.is_free("r")
            lease.check()
            relayed.database.switch("pass")
            with pytest.raises(UnavailableError):
                lease.check()
            eventually(lambda: store.locks.renew() or not other.locks.is_free("r"))
            eventually(lambda: other.locks.is_free(locks.LEASE))
        eventually(lambda: other.locks.is_free("r"))


def test_wrong_settings_are_explained(site):
    good, password = parts.postgres().settings() | parts.s3().settings(), site.folder / "password"
    bare = good["database_url"].replace(f":{parts.postgres().password}", "")
    password.write_text("wrong-password\n")
    for wrong, message in (
        ({"database_url": bare, "database_password_file": password}, "authentication failed"),
        ({"database_url": "mysql://a:wrong-password@b/c"}, "STRONGROOM_DATABASE_URL"),
        ({"database_url": bare + "?wrong-password"}, "STRONGROOM_DATABASE_URL"),
        ({"s3_secret_key": "wrong-password"}, "403"),
        ({"s3_secret_key": ""}, "STRONGROOM_S3_SECRET_KEY"),
        ({"store_url": "s3://no-such-bucket"}, "object store can't be used"),
    ):
        result = site.run("serve", "--port", "0", **good | wrong)
        assert (result.returncode, message in result.stderr) == (1, True), result.stderr
        assert "wrong-password" not in result.stderr
    assert not site.key.exists()
    password.write_text(parts.postgres().password + "\r\n")
    site.start(**good | {"database_url": bare, "database_password_file": password})
