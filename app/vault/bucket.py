"""An object store in an S3 bucket. obstore retries time-outs and 5xx replies."""

import contextlib
import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeVar

from obstore import exceptions
from obstore.store import S3Store

from app.runtime.errors import StartError, UnavailableError
from app.runtime.settings import Settings, secret_from
from app.vault import network
from app.vault.multipart_draft import MultipartDraft

if TYPE_CHECKING:
    from obstore.store import ClientConfig

    from app.vault.bucket_versions import BucketVersions

T = TypeVar("T")
R = TypeVar("R")

_RETRIES = 4
_REQUESTS_AT_ONCE = 16
_KEYS_WORTH_A_REQUEST = 200
"""Listing this many more keys takes about as long as one more request."""
_PIECE = 64 << 10
_environment_lock = threading.Lock()


class BucketStore:
    def __init__(self, url: str, settings: Settings) -> None:
        secret = secret_from(settings.s3_secret_key, settings.s3_secret_key_file)
        if not settings.s3_access_key or not secret:
            raise StartError(f"{url} needs STRONGROOM_S3_ACCESS_KEY and STRONGROOM_S3_SECRET_KEY.")
        timeout = timedelta(seconds=settings.backend_timeout)
        bucket, _, prefix = url.removeprefix("s3://").partition("/")
        region = settings.s3_region or "us-east-1"
        endpoint = settings.s3_endpoint or f"https://s3.{region}.amazonaws.com"
        client: ClientConfig = {
            "allow_http": endpoint.startswith("http://"),
            "connect_timeout": timeout,
            "read_timeout": timeout,
            "timeout": timedelta(days=30),  # A download goes at its client's pace.
        }
        if proxy := network.proxy_for(endpoint):
            client["proxy_url"] = proxy
        self.where = url
        self._spool = settings.data
        self._versions_arguments = (url, endpoint, region, secret, settings)
        self._is_versioned = False
        """True once versioning has been seen. A bucket never becomes unversioned again."""
        with _ambient_settings_hidden(), _reporting():
            self._s3 = S3Store(
                bucket,
                prefix=prefix or None,
                endpoint=endpoint,
                region=region,
                access_key_id=settings.s3_access_key,
                secret_access_key=secret,
                client_options=client,
                retry_config={"max_retries": _RETRIES, "retry_timeout": 1.5 * timeout},
            )

    def draft(self, key: str, expected_size: int = 0) -> MultipartDraft:
        def send(parts: Iterator[bytes], part_size: int) -> None:
            with _reporting(missing_is_fault=True):
                self._s3.put(key, parts, chunk_size=part_size, max_concurrency=1)

        return MultipartDraft(self._spool, expected_size, lambda data: self.put(key, data), send)

    def put(self, key: str, data: bytes) -> None:
        with _reporting(missing_is_fault=True):
            self._s3.put(key, data, use_multipart=False)

    def put_if_absent(self, key: str, data: bytes) -> None:
        if any(found == key for found in self.keys(key.rpartition("/")[0])):
            raise FileExistsError(key)  # Some services ignore the condition below.
        try:
            with _reporting(missing_is_fault=True):
                self._s3.put(key, data, mode="create")
        except FileExistsError:
            if self.get(key) != data:  # Else a retry has met its own first attempt.
                raise

    def get(self, key: str) -> bytes:
        with _reporting():
            return self._s3.get(key).bytes().to_bytes()

    def size(self, key: str) -> int:
        with _reporting():
            return self._s3.head(key)["size"]

    def open(self, key: str, span: range) -> "_RangedReader":
        return _RangedReader(self, key, span)

    def stream(self, key: str, start: int, stop: int) -> Iterator[Any]:
        """One ranged GET, as buffers."""
        try:
            with _reporting():
                reply = self._s3.get(key, options={"range": (start, stop)})
        except UnavailableError as error:
            if " 416 " in error.reason and self.size(key) <= start:
                return
            raise
        with _reporting():
            yield from reply.stream(min_chunk_size=_PIECE)

    def keys(self, prefix: str) -> Iterator[str]:
        with _reporting(missing_is_fault=True):
            for page in self._s3.list(prefix or None, chunk_size=1000):
                for found in page:
                    yield found["path"]

    def delete(self, key: str) -> None:
        self.delete_many([key])

    def delete_many(self, keys: Collection[str]) -> None:
        if keys and self._keeps_versions(lambda: keys):
            _in_parallel(self._erase, keys)
        else:
            self._delete_only_versions(list(keys))

    def delete_under(self, *prefixes: str) -> None:
        if prefixes and self._keeps_versions(lambda: chain(*map(self.keys, prefixes))):
            _in_parallel(
                lambda prefix: self._versions.erase(f"{prefix}/", lambda *_: True), prefixes
            )
        else:
            listings = _in_parallel(lambda prefix: list(self.keys(prefix)), prefixes)
            self._delete_only_versions(list(chain(*listings)))

    def occupied(self, prefixes: Collection[str]) -> set[str]:
        if not prefixes or self._keeps_versions(lambda: self.keys("rings")):
            return set(prefixes)  # A plain listing doesn't show hidden versions.
        by_parent = defaultdict[str, set[str]](set)
        for prefix in prefixes:
            by_parent[prefix.rpartition("/")[0]].add(prefix)
        return set[str]().union(
            *_in_parallel(lambda each: self._occupied(*each), by_parent.items())
        )

    def put_marker(self, key: str) -> None:
        with _reporting(missing_is_fault=True):
            if self._s3.put(key, b"", use_multipart=False)["version"]:
                self._is_versioned = True

    def delete_marker(self, key: str) -> None:
        """`put_marker` has shown whether the bucket keeps versions, which saves asking."""
        if self._is_versioned:
            self._erase(key)
        else:
            self._delete_only_versions([key])

    def drop_history(self, prefix: str, *, of_deleted: bool) -> None:
        if self._keeps_versions(lambda: self.keys("rings")):
            self._versions.erase(
                f"{prefix}/", lambda _, is_hidden: of_deleted or not is_hidden, keep_current=True
            )

    def require_deletable(self) -> None:
        if self._keeps_versions(lambda: self.keys("rings")):
            self._versions.require_rights()

    def remove_dead_drafts(self) -> None:
        """The bucket's lifecycle rule removes them: see docs/operating/postgresql-and-s3.md."""

    @cached_property
    def _versions(self) -> "BucketVersions":
        """The minio library takes a fifth of a second to load, and only deletions need it."""
        from app.vault.bucket_versions import BucketVersions

        return BucketVersions(*self._versions_arguments)

    def _keeps_versions(self, samples: Callable[[], Iterable[str]]) -> bool:
        """Whether versioning is on. It is asked each time, since it can be turned on at any time.

        If the bucket won't say, the version ids of the objects in `samples` show it.
        """
        if not self._is_versioned:
            answer = self._versions.are_kept()
            if answer or (answer is None and any(_in_parallel(self._has_version, [*samples()]))):
                self._is_versioned = True
        return self._is_versioned

    def _has_version(self, key: str) -> bool:
        with contextlib.suppress(FileNotFoundError), _reporting():
            return bool(self._s3.head(key)["version"])
        return False

    def _erase(self, key: str) -> None:
        self._versions.erase(key, lambda found, _: found == key)

    def _delete_only_versions(self, keys: list[str]) -> None:
        """One request deletes up to a thousand keys."""
        if not keys:
            return
        try:
            with _reporting():
                self._s3.delete(keys)
        except FileNotFoundError:  # Some services stop at a key that is gone already.
            if len(keys) > 1:
                _in_parallel(lambda key: self._delete_only_versions([key]), keys)

    def _occupied(self, parent: str, folders: set[str]) -> set[str]:
        """List the parent once, unless it holds so much that listing each folder is quicker."""
        if len(folders) > 1:
            most = len(folders) * _KEYS_WORTH_A_REQUEST
            keys = list(islice(self.keys(parent), most))
            if len(keys) < most:
                depth = parent.count("/") + 2
                return folders & {"/".join(key.split("/")[:depth]) for key in keys}
        return {folder for folder in folders if any(self.keys(folder))}


def _in_parallel(request: Callable[[T], R], items: Collection[T]) -> list[R]:
    if len(items) < 2:
        return list(map(request, items))
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        return list(pool.map(request, items))
    finally:
        pool.shutdown(cancel_futures=True)


class _RangedReader:
    """Reads its span with one request, however small the steps, and anything else by itself."""

    def __init__(self, store: BucketStore, key: str, span: range) -> None:
        self._store = store
        self._key = key
        self._span = span
        self._stream: Iterator[Any] | None = None
        self._held = bytearray()
        self._start = 0
        """Where in the object the bytes held begin."""

    def read_at(self, offset: int, size: int) -> bytes:
        if offset not in self._span or offset + size > self._span.stop:
            return b"".join(self._store.stream(self._key, offset, offset + size))
        if not self._start <= offset <= self._start + len(self._held):
            self.close()
        del self._held[: offset - self._start]
        self._start = offset
        was_open = self._stream is not None
        try:
            self._fill(size)
        except UnavailableError:
            if not was_open:
                raise
            self._fill(size)  # A service hangs up on a reader that rests too long.
        data = bytes(memoryview(self._held)[:size])
        if (passed := len(data) - 1) > 0:  # The next read may begin with this one's last byte.
            del self._held[:passed]
            self._start += passed
        return data

    def close(self) -> None:
        self._stream = None
        self._held.clear()

    def _fill(self, size: int) -> None:
        while len(self._held) < size:
            stream, self._stream = self._stream, None
            stream = stream or self._store.stream(
                self._key, self._start + len(self._held), self._span.stop
            )
            piece, self._stream = next(stream, None), stream
            if piece is None:
                return
            self._held += piece


@contextlib.contextmanager
def _ambient_settings_hidden() -> Iterator[None]:
    """Hide the AWS_* and proxy variables, some of which obstore prefers to its arguments."""
    with _environment_lock:
        names = [name for name in os.environ if re.match(r"AWS_|\w+_PROXY$", name, re.IGNORECASE)]
        hidden = {name: os.environ.pop(name) for name in names}
        try:
            yield
        finally:
            os.environ.update(hidden)


@contextlib.contextmanager
def _reporting(*, missing_is_fault: bool = False) -> Iterator[None]:
    try:
        yield
    except (exceptions.AlreadyExistsError, exceptions.PreconditionError):
        raise FileExistsError from None
    except (exceptions.BaseError, FileNotFoundError) as error:
        missing = isinstance(error, FileNotFoundError | exceptions.NotFoundError)
        if missing and not missing_is_fault and "NoSuchBucket" not in str(error):
            raise FileNotFoundError from None
        reason = re.sub(r"\s+", " ", str(error).partition("\n\nDebug source")[0])
        raise UnavailableError("The object store can't be used.", reason[:600]) from None
