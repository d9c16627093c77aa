"""Sending one file, or a stream.

When a reply is lost, the client must learn whether the file was stored. After a PUT it looks at the
path. An `add` token can't look, but it can ask about its own tus upload, so it always uses tus.
"""

import base64
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from app.client import local_file, names, state, tus
from app.client.baselines import Baseline
from app.client.errors import ClientError
from app.client.local_file import LocalFile
from app.client.names import RemotePath
from app.client.producers import Read
from app.client.progress_bars import OnProgress
from app.client.remote import Remote
from app.client.replies import Content, Stored, moment_of
from app.client.tus import TusUpload

SMALL = 8 << 20
"""Up to this size, starting again costs less than the requests and syncs that resuming takes."""


Precondition = dict[str, str]
"""The headers that say what must be at the path as the server commits."""
ANYTHING: Precondition = {}
ABSENT: Precondition = {"if-none-match": "*"}


def if_unchanged(version: Content) -> Precondition:
    return {"if-match": str(version.etag)}


def send_file(
    remote: Remote,
    local: Path,
    path: RemotePath,
    sealing: dict[str, str],
    precondition: Precondition,
    on_progress: OnProgress,
) -> Baseline:
    with local_file.opened(local) as file, _explaining_taken_name(remote):
        try:
            modified_at = moment_of(file.status.st_mtime_ns)
        except OverflowError:
            raise ClientError("local_error", "Its modification time is out of range.") from None
        options = sealing | {"modified_at": modified_at.isoformat()}
        etag = None
        try:
            if _goes_whole(remote, file.size):
                etag = _put(remote, path, options, precondition, file.read(0, file.size))
            if etag is None:
                note = state.ResumeNote("put", remote.root_id, path, str(local.resolve()))
                metadata = _metadata(remote, path, options)
                etag = _resume(remote, file, path, metadata, precondition, note, on_progress)
        except ClientError as error:
            if error.code != "precondition_failed":
                raise
            # A request whose reply was lost fails its precondition when it is repeated.
            if (etag := _etag_if_stored(remote, path, file, sealing)) is None:
                raise ClientError(
                    "already_exists",
                    "It changed on the server during the upload, and that is kept. "
                    "Add --force to replace it.",
                ) from None
        if etag is None and not remote.is_add_only:  # A proxy has dropped the header.
            etag = _etag_if_stored(remote, path, file, sealing)
        file.checksum_up_to(file.size, remote.check_running)
        return Baseline.of(etag, file.checksums, file.status, file.opened_ns)


def send_stream(
    remote: Remote,
    read: Read,
    path: RemotePath,
    sealing: dict[str, str],
    on_progress: OnProgress,
    *,
    allow_empty: bool,
) -> int:
    """Each piece is held until the server has it, since a pipe can't be read again."""
    piece = _fill(read, SMALL + 1)
    if not piece and not allow_empty:
        raise ClientError(
            "empty_input", "No bytes came, so nothing was stored. Add --allow-empty to store that."
        )
    if _goes_whole(remote, len(piece)) and _put(remote, path, sealing, ANYTHING, bytes(piece)):
        return len(piece)
    with _explaining_taken_name(remote):
        upload = TusUpload.create(remote, _metadata(remote, path, sealing), None, ANYTHING)
        try:
            if len(piece) <= SMALL:
                upload.digest = _digest(piece)
                upload.send(partial(_slice, piece, 0), len(piece), on_progress, last=True)
                return len(piece)
            while True:
                start = upload.offset
                upload.send(
                    partial(_slice, piece, start), start + len(piece), on_progress, last=not piece
                )
                if not piece:
                    return start
                piece = _fill(read, tus.PIECE)
        except BaseException:
            upload.abandon()
            raise


def _goes_whole(remote: Remote, size: int) -> bool:
    return size <= remote.body_limit.of(SMALL) and not remote.is_add_only


def _metadata(remote: Remote, path: RemotePath, options: dict[str, str]) -> dict[str, str]:
    # Without this key, a taken name would give an `add` token the same 403 as lost access does.
    only_new = {"overwrite": "false"} if remote.is_add_only else {}
    return options | {"path": names.as_text(path)} | only_new


@contextmanager
def _explaining_taken_name(remote: Remote) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if error.code != "already_exists" or not remote.is_add_only:
            raise
        detail = "Not stored: the server has a file of that name, and this token may only add."
        raise ClientError(error.code, detail) from None


def _digest(data: bytes | bytearray) -> dict[str, str]:
    digest = base64.b64encode(hashlib.sha256(data).digest()).decode()
    return {"content-digest": f"sha-256=:{digest}:"}


def _put(
    remote: Remote,
    path: RemotePath,
    options: dict[str, str],
    precondition: Precondition,
    data: bytes,
) -> str | None:
    """The new version's ETag. None if a proxy takes no request of this size."""
    route, headers = names.route("files", path), precondition | _digest(data)
    try:
        reply = remote.repeatable("PUT", route, params=options, headers=headers, content=data)
    except ClientError as error:
        if not remote.body_limit.lower_for(error, len(data)):
            raise
        return None
    if (stored := remote.parse(Stored, reply)).size != len(data):
        raise remote.unexpected_reply()
    return stored.etag


def _etag_if_stored(
    remote: Remote, path: RemotePath, file: LocalFile, sealing: dict[str, str]
) -> str | None:
    there = remote.file(path)
    ours = file.size, moment_of(file.status.st_mtime_ns)
    if there and (there.size, there.modified_at) == ours and there.is_sealed_as(sealing):
        file.checksum_up_to(file.size, remote.check_running)
        sums = file.checksums
        if sums.crc32 == remote.crc32(path, there) and there.sha256 in (None, sums.sha256):
            return there.etag
    return None


def _resume(
    remote: Remote,
    file: LocalFile,
    path: RemotePath,
    metadata: dict[str, str],
    precondition: Precondition,
    note: state.ResumeNote,
    on_progress: OnProgress,
) -> str | None:
    stamp = state.digest(local_file.stamp(file.status), metadata, precondition)
    noted = note.read()
    upload = TusUpload(remote, str(noted["id"])) if "id" in noted else None
    try:
        # An upload of other content is cancelled unasked, since a HEAD could finish it. A finished
        # upload is sent again, since its file may have been replaced or deleted afterwards. For an
        # `add` token it counts as sent while its file is there, which would fail a second try.
        if upload and not (
            noted.get("stamp") == stamp
            and upload.find()
            and (
                upload.offset < file.size
                or (remote.is_add_only and remote.has_version(path, upload.etag))
            )
        ):
            upload.abandon()
            upload = None
        if upload is None:
            upload = TusUpload.create(remote, metadata, file.size, precondition)
            note.write(id=upload.id, stamp=stamp)
        file.checksum_up_to(upload.offset, remote.check_running)
        if file.size <= SMALL:
            upload.digest = _digest(file.read(0, file.size))
        upload.send(file.read, file.size, on_progress, last=True)
    except ClientError as error:
        if upload and error.code in ("file_changed", "precondition_failed", "already_exists"):
            upload.abandon()
            note.drop()
        raise
    note.drop()
    return upload.etag


def _fill(read: Read, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size and (more := read(min(size - len(data), 1 << 20))):
        data += more
    return data


def _slice(piece: bytearray, start: int, offset: int, size: int) -> memoryview:
    if offset < start:
        raise ClientError("upload_lost", "The server lost bytes that a pipe can't give again.")
    return memoryview(piece)[offset - start : offset - start + size]
