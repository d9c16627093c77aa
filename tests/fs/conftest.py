import asyncio
import inspect

import pytest

from app.db import spaces, totals
from app.maintenance.startup import open_store
from app.runtime.settings import Settings
from tests import parts
from tests.fs.support import Installation
from tests.site import Site
from tests.support import run

_LONGEST_TEST_SECONDS = 280


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Run each `async def` test in an event loop of its own."""
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}
    run(asyncio.wait_for(test(**arguments), _LONGEST_TEST_SECONDS))
    return True


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fs")
    shared = parts.postgres().settings() | parts.s3().settings() if Site.shared_backends else {}
    settings = Settings(data=folder / "data", master_key_file=folder / "master.key", **shared)
    with open_store(settings, lambda *_: None) as store:
        yield store


@pytest.fixture
def installation(store):
    """Every test that uses it must leave the totals of folders and spaces right."""
    settings = store.settings
    yield Installation(store)
    store.settings = settings
    wrong = store.catalogue.read_now(lambda db: totals.miscounted(db) + spaces.miscounted(db))
    if wrong:  # The next test shares the store, and must not fail for this one's fault.
        store.catalogue.write_now(lambda db: (totals.recount(db), spaces.recount(db)))
    assert wrong == []


@pytest.fixture
def fs(installation):
    """The home of a new account."""
    return run(installation.home())
