import pytest

from tests.dav.support import Dav

NEXTCLOUD = "/remote.php/dav/files/{name}"


@pytest.fixture
def dav(shared_site, api):
    """A new account's drive."""
    with Dav(shared_site, api) as client:
        yield client


@pytest.fixture
def cloud(shared_site, api):
    """The same account's drive, at Nextcloud's address."""
    with Dav(shared_site, api, NEXTCLOUD) as client:
        yield client


@pytest.fixture
def colleague(shared_site):
    with shared_site.new_client() as api, Dav(shared_site, api) as client:
        yield client


@pytest.fixture(scope="session")
def admin(shared_site):
    with shared_site.new_client(admin=True) as client:
        yield client
