"""The versions that a bucket with versioning keeps, which obstore can neither list nor delete.

There a plain delete only hides an object, so an old key ring would go on opening the store.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

import httpx
import urllib3
from minio import Minio
from minio.credentials.providers import StaticProvider
from minio.datatypes import Object
from minio.error import MinioException, S3Error

from app.runtime.errors import UnavailableError, UndeletableError
from app.vault import network
from app.vault.s3_service import RETRIES, S3Service

_PASSING = (409, 429, 500, 502, 503, 504)
_CONNECTIONS = 16

KeyFilter = Callable[[str, bool], bool]
"""Whether a key's versions go, given the key and whether it is hidden."""


class _Retry(urllib3.Retry):
    """A time-out is tried again only once, since each takes long."""

    def is_exhausted(self) -> bool:
        timeouts = (urllib3.exceptions.ConnectTimeoutError, urllib3.exceptions.ReadTimeoutError)
        late = [each for each in self.history if type(each.error) in timeouts]
        return len(late) > 1 or super().is_exhausted()


class BucketVersions:
    def __init__(self, service: S3Service) -> None:
        self._where, self._bucket = service.url, service.bucket
        self._prefix = service.prefix and f"{service.prefix}/"
        self._client: Minio | None = None
        with contextlib.suppress(ValueError):  # minio refuses an endpoint that has a path.
            self._client = Minio(
                service.endpoint.partition("://")[2],
                secure=service.endpoint.startswith("https://"),
                region=service.region,
                credentials=service.role or StaticProvider(service.access_key, service.secret),
                http_client=_connections(service),
            )
            if service.is_host_style:
                self._client.enable_virtual_style_endpoint()  # type: ignore[no-untyped-call]

    def are_kept(self) -> bool | None:
        """Whether versions are kept, or None if the service won't say.

        Versioning that is suspended keeps what it has."""
        with contextlib.suppress(UndeletableError), self._request() as client:
            return client.get_bucket_versioning(self._bucket).status is not None
        return None

    def require_rights(self) -> None:
        """Test the access key's rights by listing and deleting a version that doesn't exist."""
        self._list("tmp/none")
        with self._request() as client:
            try:
                client.remove_object(self._bucket, f"{self._prefix}tmp/none", "null")
            except S3Error as error:
                if error.response.status not in (400, 404):  # 400: "null" is no id there.
                    raise

    def erase(self, start: str, chosen: KeyFilter, *, keep_current: bool = False) -> None:
        """Delete the versions of the `chosen` keys that begin with `start`.

        The newest goes last, or a kill would bring back an older one.
        """
        listed, doomed = self._list(start), []
        current = {each.object_name: each for each in listed if each.is_latest == "true"}
        for version in sorted(listed, key=lambda each: each.is_latest == "true"):
            name, newest = str(version.object_name), current.get(version.object_name, version)
            is_kept = keep_current and version is newest and not newest.is_delete_marker
            if not is_kept and chosen(name.removeprefix(self._prefix), newest.is_delete_marker):
                doomed.append((name, version.version_id))
        with self._request() as client:
            for name, version_id in doomed:
                client.remove_object(self._bucket, name, version_id)
        if doomed and {*doomed} & {
            (each.object_name, each.version_id) for each in self._list(start)
        }:
            raise UndeletableError(f"{self._where} still lists versions that it has deleted.")

    def _list(self, start: str) -> list[Object]:
        with self._request() as client:
            start = self._prefix + start
            return list(client.list_objects(self._bucket, start, True, include_version=True))

    @contextlib.contextmanager
    def _request(self) -> Iterator[Minio]:
        if self._client is None:
            raise UndeletableError("Versions can't be deleted at an endpoint that has a path.")
        try:
            yield self._client
        except urllib3.exceptions.HTTPError as error:
            raise UnavailableError("The object store can't be used.", str(error)) from None
        except (MinioException, ValueError, SyntaxError) as error:  # SyntaxError: not XML.
            answer = f"{error.code}: {error.message}" if isinstance(error, S3Error) else str(error)
            raise UndeletableError(
                f"{self._where} says {answer[:300]}. Its key needs s3:ListBucketVersions and "
                "s3:DeleteObjectVersion, and no object lock may hold the versions."
            ) from None


def _connections(service: S3Service) -> urllib3.PoolManager:
    tls = None
    if service.endpoint.startswith("https://"):
        tls = httpx.create_ssl_context()
        tls.load_default_certs()  # obstore trusts the system's roots.
    retries = _Retry(
        RETRIES,
        backoff_factor=service.first_pause / 2,
        backoff_max=service.longest_pause,
        status_forcelist=_PASSING,
    )
    options: dict[str, Any] = {
        "timeout": service.timeout,
        "retries": retries,
        "maxsize": _CONNECTIONS,
        "ssl_context": tls,
    }
    if (proxy := network.proxy_for(service.address)) is None:
        return urllib3.PoolManager(**options)
    login = urllib3.util.parse_url(proxy).auth
    headers = urllib3.make_headers(proxy_basic_auth=login and unquote(login))
    return urllib3.ProxyManager(proxy, proxy_headers=headers, **options)
