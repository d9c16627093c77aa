import pytest

from tests.support import F, noise
from tests.upkeep.mounting import namespace

FILES = {
    "empty": b"",
    "notes/ä.txt": b"hello",
    "notes/deep/frames": noise(3 * F + 7),
    "exact": noise(F),
}


@pytest.fixture
def filled(site):
    """A client of a running site that holds `FILES`, with each reply in `stored`."""
    with site.start().new_client() as api:
        api.stored = {path: api.store(path, content) for path, content in FILES.items()}
        yield api


@pytest.fixture
def mounts(site):
    with namespace(site) as mounts:
        yield mounts
