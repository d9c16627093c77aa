"""Moves small files many to a request.

A bundle succeeds or fails as a whole. If it fails for any reason, each of its files goes by itself,
and so gets its own retries and its own message. One that a proxy finds too large goes in halves.
"""

import base64
import io
import json
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from app.client import local_file, names
from app.client.baselines import Baseline
from app.client.batch import Batch, Transfer
from app.client.errors import ClientError
from app.client.names import RemotePath
from app.client.outcomes import Subject
from app.client.remote import Remote
from app.client.replies import Content, StoredFiles, moment_of
from app.client.upload import Precondition

T = TypeVar("T")

LARGEST_FILE = 64 << 10
_MOST_FILES = 200
_MOST_BYTES = 1 << 20
"""With the index. It is what nginx lets through by default."""
_MOST_INDEX_BYTES = 200 << 10
_ENTRY_BYTES = 200
"""About what the index takes for a file, beside its path."""


class _Member(NamedTuple):
    subject: Subject
    size: int
    alone: Transfer


class Bundler(Generic[T]):
    """`move` makes a bundle's request, and gives what is then left to do for each of its files."""

    def __init__(
        self, batch: Batch, status: str, move: Callable[[Sequence[T]], list[Transfer]]
    ) -> None:
        self._batch = batch
        self._status = status
        self._move = move
        self._files: list[T] = []
        self._members: list[_Member] = []
        self._bytes = self._index_bytes = 0

    def add(self, subject: Subject, size: int, file: T, alone: Transfer) -> None:
        if size > LARGEST_FILE or self._batch.dry_run:
            self._batch.add(subject, self._status, size, alone)
            return
        entry = _ENTRY_BYTES + len(json.dumps(subject["path"]))
        is_full = len(self._files) == _MOST_FILES or self._index_bytes + entry > _MOST_INDEX_BYTES
        if is_full or self._bytes + entry + size > self._batch.remote.body_limit.of(_MOST_BYTES):
            self.flush()
        self._batch.expect(size)
        self._files.append(file)
        self._members.append(_Member(subject, size, alone))
        self._bytes, self._index_bytes = self._bytes + entry + size, self._index_bytes + entry

    def flush(self) -> None:
        if self._files:
            self._batch.enqueue(partial(self._run, self._files, self._members))
        self._files, self._members, self._bytes, self._index_bytes = [], [], 0, 0

    def _run(self, files: list[T], members: list[_Member]) -> None:
        """What has been moved is finished and recorded even if the run is being stopped."""
        batch, rests = self._batch, None
        if len(files) > 1:
            try:
                rests = self._move(files)
            except ClientError as error:
                if error.code == "proxy_limit" and len(files) > 3:
                    for half in slice(len(files) // 2), slice(len(files) // 2, None):
                        self._run(files[half], members[half])
                    return
            except (OSError, OverflowError):
                pass
        for number, (subject, size, alone) in enumerate(members):
            if rests is None:
                batch.transfer_now(subject, self._status, size, alone)
            else:
                batch.finish(subject, self._status, size, rests[number])


def send(
    remote: Remote, files: Sequence[tuple[Path, RemotePath, Precondition]], sealing: dict[str, str]
) -> list[Baseline]:
    index, contents, read = [], [], []
    for local, path, precondition in files:
        with local_file.opened(local) as file:
            if file.size > LARGEST_FILE:
                raise ClientError("file_changed", "It has grown.")
            contents.append(file.read(0, file.size))
        read.append(file)
        index.append(
            {
                "path": names.as_text(path),
                "size": file.size,
                "modified_at": moment_of(file.status.st_mtime_ns).isoformat(),
                "sha256": base64.b64encode(file.checksums.sha256).decode(),
                "overwrite": "if-none-match" not in precondition,
                "etag": precondition.get("if-match"),
            }
        )
    body = b"".join([json.dumps(index).encode(), b"\n", *contents])
    reply = remote.once("POST", "bundles", params=sealing, content=body)
    stored = remote.parse(StoredFiles, reply).items
    if [each.size for each in stored] != [file.size for file in read]:
        raise remote.unexpected_reply()
    return [
        Baseline.of(each.etag, file.checksums, file.status, file.opened_ns)
        for each, file in zip(stored, read, strict=True)
    ]


def fetch(remote: Remote, files: Sequence[tuple[RemotePath, Content]]) -> list[bytes]:
    """Each file's bytes, which have the size and the CRC-32 of its listing."""
    items = [{"path": names.as_text(path), "etag": content.etag} for path, content in files]
    data, most = bytearray(), sum(content.size for _, content in files)
    with remote.stream("POST", "bundles/fetch", json={"items": items}) as reply:
        for chunk in reply.iter_bytes():
            if len(data) + len(chunk) > most:
                raise remote.unexpected_reply()
            data += chunk
    source = io.BytesIO(data)
    contents = [source.read(content.size) for _, content in files]
    for found, (_, listed) in zip(contents, files, strict=True):
        if (len(found), f"{zlib.crc32(found):08x}") != (listed.size, listed.crc32):
            raise ClientError("data_damaged", "It doesn't match the CRC-32 of what was uploaded.")
    return contents
