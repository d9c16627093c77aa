import gc

import pytest
from hypothesis import settings

from tests import parts
from tests.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--shared-backends", action="store_true", help="Serve from PostgreSQL and S3.")


def pytest_configure(config):
    Site.shared_backends = config.getoption("--shared-backends")


def pytest_unconfigure():
    parts.stop_all()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if Site.shared_backends:
        local = {"folder", "sqlite", "once"}
        left_out = [item for item in items if local & {mark.name for mark in item.iter_markers()}]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]
    for item in items:
        if item.path.parent.name in ("fpga", "hdl"):
            item.add_marker(pytest.mark.hdl)
        # A file's tests share fixtures. Boards keep together, as they reuse each other's ptys.
        on_board = item.get_closest_marker("hdl") and item.path.parent.name != "hdl"
        file = f"{item.path.parent.name}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group("board" if on_board else file))
        if item.get_closest_marker("long"):
            item.add_marker(pytest.mark.timeout(3600))


def pytest_collection_finish():
    gc.collect()
    gc.freeze()  # Else each full collection walks every module and every test.


@pytest.fixture(scope="session")
def shared_site(tmp_path_factory):
    """One server for the tests that need no settings of their own."""
    with Site(tmp_path_factory.mktemp("shared")) as site:
        yield site.start()


@pytest.fixture
def site(tmp_path):
    """A store of the test's own, not yet started."""
    with Site(tmp_path) as site:
        yield site


@pytest.fixture
def api(shared_site):
    """A client of a new account on the shared server."""
    with shared_site.new_client() as client:
        yield client
