"""An object store in an S3 bucket. obstore retries time-outs and 5xx replies."""

import contextlib
import random
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeVar

from app.runtime.errors import UnavailableError
from app.runtime.settings import Settings
from app.vault import s3_errors
from app.vault.multipart_draft import MultipartDraft
from app.vault.s3_errors import BucketError
from app.vault.s3_service import RETRIES, S3Service

if TYPE_CHECKING:
    from obstore.store import S3Store

    from app.vault.bucket_versions import BucketVersions

T = TypeVar("T")
R = TypeVar("R")

_REQUESTS_AT_ONCE = 16
_KEYS_WORTH_A_REQUEST = 200
"""Listing this many more keys takes about as long as one more request."""
_PIECE = 64 << 10
_SMALL_BODY = 256 << 10
_PROBE = "tmp/probe"


class BucketStore:
    def __init__(self, url: str, settings: Settings, variables: str = "STRONGROOM_S3") -> None:
        """`variables` begins the names by which messages call the `s3_*` settings."""
        self.where = url
        self._spool = settings.data
        self._reporting = partial(s3_errors.reporting, variables)
        with self._reporting():
            self.service = S3Service(url, settings, variables)
        self._s3 = self.service.usual
        self._is_versioned = False
        """True once versioning has been seen. A bucket never becomes unversioned again."""
        self._refuses_writes = False

    def draft(self, key: str, expected_size: int = 0) -> MultipartDraft:
        def send(parts: Iterator[bytes], part_size: int) -> None:
            with self._reporting(missing_is_fault=True):
                self.service.patient.put(key, parts, chunk_size=part_size, max_concurrency=1)

        return MultipartDraft(self._spool, expected_size, lambda data: self.put(key, data), send)

    def put(self, key: str, data: bytes) -> None:
        self._put(self._s3 if len(data) <= _SMALL_BODY else self.service.patient, key, data)

    def put_many(self, objects: Mapping[str, bytes]) -> None:
        for key, data in objects.items():
            self.put(key, data)

    def put_if_absent(self, key: str, data: bytes) -> None:
        if any(found == key for found in self.keys(key.rpartition("/")[0])):
            raise FileExistsError(key)  # Some services ignore the condition, and some refuse it.
        for client in (self.service.once, self._s3):  # The usual client would retry a 501.
            try:
                self._put(client, key, data, mode="create")
            except BucketError as error:
                if error.reply_status == 501 or "NotImplemented" in error.reason:
                    self.put(key, data)
                elif error.reply_status in (304, 412):
                    if self.get(key) != data:  # Else a retry has met its own first attempt.
                        raise FileExistsError(key) from None
                elif client is self._s3:
                    raise
                else:
                    continue
            return

    def probe(self, prefix: str) -> Hashable:
        """One request, never retried. After a write was refused, it is a write until one works."""
        if self._refuses_writes:
            self._put(self.service.once, _PROBE, b"", retries=0)
            with contextlib.suppress(UnavailableError):
                self.delete_marker(_PROBE)
        with self._reporting(missing_is_fault=True):
            found = self.service.once.list(prefix).collect()
        return frozenset((each["path"], each["e_tag"], each["last_modified"]) for each in found)

    def get(self, key: str) -> bytes:
        with self._reporting():
            return self._s3.get(key).bytes().to_bytes()

    def size(self, key: str) -> int:
        with self._reporting():
            return self._s3.head(key)["size"]

    def open(self, key: str, span: range) -> "_RangedReader":
        return _RangedReader(self, key, span)

    def stream(self, key: str, start: int, stop: int) -> Iterator[Any]:
        """One ranged GET, as buffers."""
        try:
            with self._reporting():
                reply = self._s3.get(key, options={"range": (start, stop)})
        except BucketError as error:
            if error.reply_status == 416 and self.size(key) <= start:
                return
            raise
        with self._reporting():
            yield from reply.stream(min_chunk_size=_PIECE)

    def keys(self, prefix: str) -> Iterator[str]:
        with self._reporting(missing_is_fault=True):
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
        if not prefixes or self.keeps_versions():
            return set(prefixes)  # A plain listing doesn't show hidden versions.
        by_parent = defaultdict[str, set[str]](set)
        for prefix in prefixes:
            by_parent[prefix.rpartition("/")[0]].add(prefix)
        return set[str]().union(
            *_in_parallel(lambda each: self._occupied(*each), by_parent.items())
        )

    def put_marker(self, key: str) -> None:
        self.put(key, b"")

    def delete_marker(self, key: str) -> None:
        """Writing the marker has shown whether the bucket keeps versions, which saves asking."""
        if self._is_versioned:
            self._erase(key)
        else:
            self._delete_only_versions([key])

    def drop_history(self, prefix: str, *, of_deleted: bool) -> None:
        if self.keeps_versions():
            self._versions.erase(
                f"{prefix}/", lambda _, is_hidden: of_deleted or not is_hidden, keep_current=True
            )

    def require_deletable(self) -> None:
        if self.keeps_versions():
            self._versions.require_rights()

    def keeps_versions(self) -> bool:
        return self._keeps_versions(lambda: self.keys("rings"))

    def remove_dead_drafts(self) -> None:
        """The bucket's lifecycle rule removes them: see docs/operating/postgresql-and-s3.md."""

    @cached_property
    def _versions(self) -> "BucketVersions":
        """The minio library takes a fifth of a second to load, and only deletions need it."""
        from app.vault.bucket_versions import BucketVersions

        return BucketVersions(self.service)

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
        with contextlib.suppress(FileNotFoundError), self._reporting():
            return bool(self._s3.head(key)["version"])
        return False

    def _erase(self, key: str) -> None:
        self._versions.erase(key, lambda found, _: found == key)

    def _delete_only_versions(self, keys: list[str]) -> None:
        """One request deletes up to a thousand keys. If that fails, each key gets its own.

        Some services have no such request, refuse its checksum header, or stop at a missing key.
        """
        if len(keys) > 1:
            with contextlib.suppress(FileNotFoundError, BucketError), self._reporting():
                self.service.once.delete(keys)
                return
        _in_parallel(self._delete_one, keys)

    def _delete_one(self, key: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._changing(lambda: self._s3.delete(key), missing_is_fault=False)

    def _put(
        self, client: "S3Store", key: str, data: bytes, retries: int = RETRIES, **options: Any
    ) -> None:
        request = partial(client.put, key, data, use_multipart=False, **options)
        try:
            stored = self._changing(request, retries)
        except BucketError as error:
            self._refuses_writes |= error.reply_status == 403
            raise
        self._refuses_writes = False
        if stored["version"]:
            self._is_versioned = True

    def _changing(
        self, request: Callable[[], R], retries: int = RETRIES, *, missing_is_fault: bool = True
    ) -> R:
        """Make a request, and repeat it after the passing refusals that obstore doesn't retry."""
        service = self.service
        while True:
            try:
                with self._reporting(missing_is_fault=missing_is_fault):
                    return request()
            except BucketError as error:
                if not error.is_passing or (retries := retries - 1) < 0:
                    raise
            time.sleep(random.uniform(service.first_pause, service.longest_pause))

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
