"""PostgreSQL's ordinary refusals, and its limit on connections. Each remedy is run as printed."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from app.db import connection_limit
from app.db.catalogue import MOST_CONNECTIONS
from app.runtime.errors import StartError
from tests import parts
from tests.site import PASSWORD, problem
from tests.support import eventually

pytestmark = pytest.mark.once

ADD_ANN = ("user", "add", "ann", "--password-stdin")


@pytest.fixture
def role(site):
    """An ordinary role with a database of the same name, which it doesn't own."""
    server = parts.postgres()
    name = server.settings()["database_url"].rpartition("/")[2]
    server.run(f"CREATE ROLE {name} LOGIN PASSWORD 'hunter2'")
    url = f"postgresql://{name}:hunter2@127.0.0.1:{server.port}/{name}"
    site.settings["database_url"] = url
    return SimpleNamespace(name=name, url=url, as_admin=lambda sql: server.run(sql, name))


def refusal(site, **settings):
    result = site.run(*ADD_ANN, stdin=PASSWORD, **settings)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
    assert "hunter2" not in result.stderr
    return result.stderr


def statements(message):
    return re.search(r"(GRANT|CREATE DATABASE) .*;", message)[0]


def test_the_printed_statements_make_a_role_fit(site, role):
    parts.postgres().run(f"DROP DATABASE {role.name}")
    parts.postgres().run(statements(refusal(site)))
    role.as_admin(f"ALTER DATABASE {role.name} OWNER TO tests")
    role.as_admin(f"REVOKE CONNECT ON DATABASE {role.name} FROM PUBLIC")
    role.as_admin(statements(refusal(site)))
    message = refusal(site)
    assert ("may not create tables" in message, site.key.exists()) == (True, False)
    role.as_admin(statements(message))
    site.succeed(*ADD_ANN, stdin=PASSWORD)


def test_tables_that_another_role_has_made_are_handed_over(site, role):
    role.as_admin(f"GRANT CREATE ON SCHEMA public TO {role.name}")
    api = site.start().new_client()
    api.store("f", b"kept")
    role.as_admin(f"REASSIGN OWNED BY {role.name} TO tests")
    assert problem(api.get_file("f")) == (503, "unavailable")
    role.as_admin(statements(refusal(site)))
    assert api.fetch("f") == b"kept"


def test_a_refused_connection_names_its_cause(site, role):
    bare = role.url.replace(":hunter2", "")
    assert "Check the user and the password" in refusal(site, database_url=bare)
    (file := site.folder / "password").write_text("hunter2 \n")
    assert "with a space" in refusal(site, database_url=bare, database_password_file=file)
    role.as_admin(f"ALTER ROLE {role.name} CONNECTION LIMIT 0")
    assert "Raise the limit on connections" in refusal(site)


def test_a_pooler_must_be_in_session_mode(site):
    url, port = parts.postgres().settings()["database_url"], parts.postgres().port
    through = {
        mode: url.replace(f":{port}/", f":{parts.pooler(mode)}/")
        for mode in ("session", "transaction")
    }
    assert "pool_mode = session" in refusal(site, database_url=through["transaction"])
    site.succeed(*ADD_ANN, stdin=PASSWORD, database_url=through["session"])


def test_servers_together_stay_within_the_limit(site, role):
    role.as_admin(f"GRANT CREATE ON SCHEMA public TO {role.name}")
    role.as_admin(f"ALTER ROLE {role.name} CONNECTION LIMIT 30")
    site.start()
    with site.open_store() as store:
        with pytest.raises(StartError, match=r"enough for 2 workers.* run 1,.* by 10\."):
            connection_limit.reserved(store.catalogue, 2).__enter__()
        with connection_limit.reserved(store.catalogue, 1):
            result = site.run("serve", "--port", "0")
            assert (result.returncode, "max_connections" in result.stderr) == (1, True)
        site.stop()
        with connection_limit.reserved(store.catalogue, 2):
            assert not store.locks.is_free("connections 1")


def test_any_number_of_threads_share_a_few_connections(site, role):
    role.as_admin(f"GRANT CREATE ON SCHEMA public TO {role.name}")
    site.succeed(*ADD_ANN, stdin=PASSWORD)
    go_on, processes = threading.Event(), []

    def hold(db):
        processes.append(db.exec_driver_sql("SELECT pg_backend_pid()").scalar())
        return go_on.wait(60)

    with site.open_store() as store, ThreadPoolExecutor(30) as pool:
        reads = [pool.submit(store.catalogue.read_now, hold) for _ in range(30)]
        eventually(lambda: len(processes) >= MOST_CONNECTIONS - 2 and reads[-1].running())
        go_on.set()
        assert all(read.result() for read in reads)
    assert len(set(processes)) == MOST_CONNECTIONS - 2
