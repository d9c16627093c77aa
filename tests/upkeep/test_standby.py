"""A database URL that lists a real standby before its primary."""

import pytest

from app.db import locks
from app.runtime.errors import UnavailableError
from tests import parts
from tests.site import problem
from tests.support import eventually
from tests.upkeep.support import files_of

pytestmark = pytest.mark.once


def is_ready(api):
    return api.get("../../readyz").status_code == 200


def test_only_a_writable_server_is_used(site):
    primary = parts.Postgres()
    url = primary.settings()["database_url"]
    standby = parts.Postgres(standby_of=primary)
    first, second = (f"127.0.0.1:{each.port}" for each in (standby, primary))
    result = site.run("serve", "--port", "0", database_url=url.replace(second, first))
    assert (result.returncode, "read-only" in result.stderr) == (1, True)

    both = url.replace(second, f"{first},{second}")
    site.settings["database_url"] = f"{both}?target_session_attrs=any"
    api = site.start().new_client()
    api.store("f", b"before")
    taken = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"
    assert (primary.run(taken).fetchone()[0] > 0, standby.run(taken).fetchone()[0]) == (True, 0)

    with site.open_store() as store, store.locks.wait_for(locks.LEASE) as lease:
        primary.run("ALTER SYSTEM SET default_transaction_read_only = on")
        primary.run("SELECT pg_reload_conf()")
        eventually(lambda: not is_ready(api))
        assert problem(api.put_file("f", b"lost")) == (503, "unavailable")
        [sent] = primary.run("SELECT pg_current_wal_lsn()::text").fetchone()
        eventually(
            lambda: standby.run(f"SELECT pg_last_wal_replay_lsn() >= '{sent}'").fetchone()[0]
        )
        standby.run("SELECT pg_promote()")
        eventually(lambda: is_ready(api))
        with pytest.raises(UnavailableError):
            lease.check()
    api.store("g", b"after")
    assert files_of(api) == {"f": b"before", "g": b"after"}
    eventually(lambda: standby.run(taken).fetchone()[0] and not primary.run(taken).fetchone()[0])
