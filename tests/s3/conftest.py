import pytest

from tests.s3.support import S3


@pytest.fixture(autouse=True, scope="package")
def no_outside_credentials():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture
def s3(shared_site, api):
    """A new account's key, and an empty bucket."""
    with S3(shared_site, api) as client:
        client.create_bucket()
        yield client
