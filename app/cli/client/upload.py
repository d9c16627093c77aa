"""Sending one file, or standard input."""

import base64
import hashlib
import os
import stat
import time
from functools import partial
from pathlib import Path
from typing import BinaryIO

from app.cli.client import names, state, tus
from app.cli.client.bars import Position
from app.cli.client.errors import ClientError
from app.cli.client.names import RemotePath
from app.cli.client.remote import Remote
from app.cli.client.replies import Stored, moment_of
from app.cli.client.tus import TusUpload

SMALL = 8 << 20
"""Up to here, starting again costs less than the requests and syncs that resuming takes."""
_CLOCK_TICK_NS = 20_000_000


class _Source:
    """An open file that gives bytes only while it is as it was when opened."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise _changed()
        self.size = status.st_size
        self.stamp = _stamp(status)
        try:
            self.modified_at = moment_of(status.st_mtime_ns).isoformat()
        except OverflowError:
            raise ClientError("local_error", "Its modification time is out of range.") from None
        # A write within the same tick of the kernel's clock would leave the stamp as it is.
        if 0 <= (age := time.time_ns() - status.st_ctime_ns) < _CLOCK_TICK_NS:
            time.sleep((_CLOCK_TICK_NS - age) / 1e9)

    def read(self, offset: int, size: int) -> bytes:
        # A byte too many at the end finds out files that misstate their size, as in /proc.
        data = os.pread(self._descriptor, size + (offset + size == self.size), offset)
        if len(data) != size or _stamp(os.fstat(self._descriptor)) != self.stamp:
            raise _changed()
        return data


def send_file(
    remote: Remote, local: Path, path: RemotePath, sealing: dict[str, str], position: Position
) -> int:
    # Non-blocking, in case a pipe has taken the file's place since it was looked at.
    descriptor = os.open(local, os.O_RDONLY | os.O_NONBLOCK)
    try:
        source = _Source(descriptor)
        options = sealing | {"modified_at": source.modified_at}
        if source.size <= SMALL:
            _put(remote, path, options, source.read(0, source.size))
        else:
            note = state.Note("put", remote.url, remote.space, path, str(local.resolve()))
            _resume(remote, source, options | {"path": names.as_text(path)}, note, position)
        return source.size
    finally:
        os.close(descriptor)


def send_stream(
    remote: Remote, stream: BinaryIO, path: RemotePath, sealing: dict[str, str], position: Position
) -> int:
    """Each piece is held until the server has it, since a pipe can't be read again."""
    piece = _fill(stream, SMALL + 1)
    if len(piece) <= SMALL:
        _put(remote, path, sealing, bytes(piece))
        return len(piece)
    upload = TusUpload.create(remote, sealing | {"path": names.as_text(path)}, None)
    try:
        while True:
            start = upload.offset
            read = partial(_slice, piece, start)
            upload.send(read, start + len(piece), position, last=not piece)
            if not piece:
                return start
            piece = _fill(stream, tus.PIECE)
    except BaseException:
        upload.abandon()
        raise


def _put(remote: Remote, path: RemotePath, options: dict[str, str], data: bytes) -> None:
    digest = base64.b64encode(hashlib.sha256(data).digest()).decode()
    headers = {"content-digest": f"sha-256=:{digest}:"}
    reply = remote.repeatable(
        "PUT", names.route("files", path), params=options, headers=headers, content=data
    )
    if remote.parse(Stored, reply).size != len(data):
        raise remote.strange_reply()


def _resume(
    remote: Remote, source: _Source, metadata: dict[str, str], note: state.Note, position: Position
) -> None:
    stamp = state.digest(source.stamp, metadata)
    noted = note.read()
    upload = TusUpload.find(remote, str(noted["id"])) if "id" in noted else None
    # One that had finished proves nothing: its file may have been replaced or deleted since.
    if upload is not None and (noted.get("stamp") != stamp or upload.offset >= source.size):
        upload.abandon()
        upload = None
    if upload is None:
        upload = TusUpload.create(remote, metadata, source.size)
        note.write(id=upload.id, stamp=stamp)
    try:
        upload.send(source.read, source.size, position, last=True)
    except ClientError as error:
        if error.code == "file_changed":
            upload.abandon()
            note.drop()
        raise
    note.drop()


def _fill(stream: BinaryIO, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size and (more := stream.read(min(size - len(data), 1 << 20))):
        data += more
    return data


def _slice(piece: bytearray, start: int, offset: int, size: int) -> memoryview:
    if offset < start:
        raise ClientError("upload_lost", "The server lost bytes that a pipe can't give again.")
    return memoryview(piece)[offset - start : offset - start + size]


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    """With the time of the last change of any kind, which no program can set back."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _changed() -> ClientError:
    return ClientError("file_changed", "It changed while it was read, so it wasn't stored.")
