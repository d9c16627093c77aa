"""The temporary credentials of an instance's, a container's or a pod's role."""

import copy
import threading
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import urllib3
from minio.credentials.credentials import Credentials
from minio.credentials.providers import IamAwsProvider, Provider

from app.runtime.errors import UnavailableError
from app.runtime.settings import Settings

if TYPE_CHECKING:
    from obstore.store import S3Credential

_RENEW_BEFORE = timedelta(minutes=4)
"""Amazon has the next credentials ready five minutes before the present ones expire."""
_RETRIES = urllib3.Retry(2, backoff_factor=0.2, status_forcelist=(429, 500, 502, 503, 504))


class Role(Provider):
    """minio's provider finds the platform, and this gives its answer to both S3 libraries."""

    def __init__(self, settings: Settings, region: str) -> None:
        self._source = IamAwsProvider(
            custom_endpoint=settings.s3_role_endpoint,
            region=region,
            http_client=urllib3.PoolManager(timeout=settings.backend_timeout / 4, retries=_RETRIES),
        )
        self._credentials: Credentials | None = None
        self._mutex = threading.Lock()

    def retrieve(self) -> Credentials:
        with self._mutex:
            present = self._credentials
            if present is not None and _expiry(present) - datetime.now(UTC) > _RENEW_BEFORE:
                return present
            try:
                # A copy has nothing cached. The provider would wait until the last ten seconds.
                self._credentials = copy.copy(self._source).retrieve()
            except (urllib3.exceptions.HTTPError, OSError, ValueError, KeyError, SyntaxError) as e:
                if present is not None and not present.is_expired():
                    return present
                # A query holds the pod's token.
                reason = f"The role gave no credentials: {str(e).partition('?')[0]}"
                raise UnavailableError("The object store can't be used.", reason) from None
            return self._credentials

    def __call__(self) -> "S3Credential":
        found = self.retrieve()
        return {
            "access_key_id": found.access_key,
            "secret_access_key": found.secret_key,
            "token": found.session_token,
            "expires_at": _expiry(found),
        }


def _expiry(credentials: Credentials) -> datetime:
    return (credentials.expiration or datetime(9000, 1, 1)).replace(tzinfo=UTC)
