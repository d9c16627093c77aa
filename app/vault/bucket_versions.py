"""The versions that a bucket with versioning keeps, which obstore can neither list nor delete.

There a plain delete only hides an object, so an old key ring would go on opening the store.
"""

import contextlib
from collections.abc import Callable, Iterator
from urllib.parse import unquote

import httpx
import urllib3
from minio import Minio
from minio.datatypes import Object
from minio.error import MinioException, S3Error

from app.runtime.errors import UnavailableError, UndeletableError
from app.runtime.settings import Settings
from app.vault import network

_RETRIES = urllib3.Retry(2, backoff_factor=0.1, status_forcelist=(500, 502, 503, 504))
_CONNECTIONS = 16

KeyFilter = Callable[[str, bool], bool]
"""Whether a key's versions go, given the key and whether it is hidden."""


class BucketVersions:
    def __init__(
        self, url: str, endpoint: str, region: str, secret: str, settings: Settings
    ) -> None:
        self._where = url
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = prefix and f"{prefix}/"
        self._client: Minio | None = None
        with contextlib.suppress(ValueError):  # minio refuses an endpoint that has a path.
            self._client = Minio(
                endpoint.partition("://")[2],
                settings.s3_access_key,
                secret,
                secure=endpoint.startswith("https://"),
                region=region,
                http_client=_connections(endpoint, settings.backend_timeout),
            )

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
                if error.response.status != 404:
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


def _connections(endpoint: str, timeout: float) -> urllib3.PoolManager:
    tls = None
    if endpoint.startswith("https://"):
        tls = httpx.create_ssl_context()
        tls.load_default_certs()  # obstore trusts the system's roots.
    if (proxy := network.proxy_for(endpoint)) is None:
        return urllib3.PoolManager(
            timeout=timeout, retries=_RETRIES, maxsize=_CONNECTIONS, ssl_context=tls
        )
    login = urllib3.util.parse_url(proxy).auth
    return urllib3.ProxyManager(
        proxy,
        proxy_headers=urllib3.make_headers(proxy_basic_auth=login and unquote(login)),
        timeout=timeout,
        retries=_RETRIES,
        maxsize=_CONNECTIONS,
        ssl_context=tls,
    )
