"""Fetching one file, to the disk or to standard output."""

import os
import stat
import time
from collections.abc import Callable
from pathlib import Path

import httpx

from app.client import disk_names, local_file, names, partial_files
from app.client.baselines import Baseline
from app.client.checksums import Checksums
from app.client.errors import ClientError, TransientError
from app.client.names import RemotePath
from app.client.progress_bars import OnProgress
from app.client.remote import Remote, crc32_of, etag_of
from app.client.replies import Content, Version, nanoseconds_of

SMALL = 8 << 20
"""Up to here a broken download starts again, and leaves nothing for a later run."""
_MOST_TRIES_IF_CHANGED = 3


def fetch_file(
    remote: Remote,
    path: RemotePath,
    content: Content,
    target: Path,
    replaced: os.stat_result | None,
    on_progress: OnProgress,
    fetched: bytes | None = None,
) -> Baseline:
    """`replaced` is the local file that may go. Any other that turns up in the meantime stays.

    `fetched` is the content, if it has come in a bundle and been checked.
    """
    is_file = replaced is not None and stat.S_ISREG(replaced.st_mode)
    mode = replaced.st_mode & 0o777 if replaced and is_file else None
    with partial_files.open_for(target, mode) as partial_file:
        for tries_left in reversed(range(_MOST_TRIES_IF_CHANGED)):
            partial_file.begin(content.etag, resumable=content.size > SMALL)
            checksums = Checksums()
            if fetched is not None:
                checksums.add(fetched)
                partial_file.write(fetched)
                break
            for chunk in partial_file.kept():
                remote.check_running()
                checksums.add(chunk)
            try:
                fetch(remote, path, content, partial_file.write, on_progress, checksums)
                break
            except ClientError as error:
                newer = error.code == "file_changed" and tries_left and remote.file(path)
                if not newer or isinstance(content, Version):
                    raise
                content = newer
        partial_file.finish(nanoseconds_of(content.modified_at))
        if _stamp(lstat_if_exists(target)) != _stamp(replaced):
            raise ClientError("already_exists", "It changed here during the download, and is kept.")
        with disk_names.explaining_refusal(target):
            status = partial_file.rename_to(target, mode)
    return Baseline.of(content.etag, checksums, status, time.time_ns())


def fetch(
    remote: Remote,
    path: RemotePath,
    content: Content,
    write: Callable[[bytes], object],
    on_progress: OnProgress,
    written: Checksums,
) -> None:
    """Write each byte of one version that is not in `written`, once, however often it breaks off.

    The last bytes are written only if the whole has the CRC-32 of the upload. A `Version` is
    fetched by its id, and other content only while it is the current one.
    """
    route = names.route("files", path)
    params = {"version": content.version} if isinstance(content, Version) else {}
    listed_crc32 = None if content.crc32 is None else int(content.crc32, 16)

    def attempt() -> None:
        # If-Match, since a proxy may drop the reply's ETag.
        headers = {"accept-encoding": "identity", "if-match": content.etag or "*"}
        is_resumed = written.size > 0
        offset = min(written.size, content.size - 1) if content.size > SMALL and content.etag else 0
        if offset:
            headers |= {"range": f"bytes={offset}-", "if-range": str(content.etag)}
        with remote.stream("GET", route, params=params, headers=headers) as reply:
            if etag_of(reply) not in (None, content.etag):
                raise _changed()
            crc32 = crc32_of(reply) if listed_crc32 is None else listed_crc32
            whole_rest = f"bytes {offset}-{content.size - 1}/{content.size}"
            if reply.status_code != 206:
                offset = 0
            elif reply.headers.get("content-range") != whole_rest:
                raise ClientError("transfer_failed", "The server sent the wrong range.")
            on_progress(written.size)
            for chunk in reply.iter_bytes():
                remote.check_running()
                fresh = chunk[written.size - offset :]
                offset += len(chunk)
                if offset > content.size:
                    raise ClientError("transfer_failed", "The server sent more than the file has.")
                written.add(fresh)
                if offset == content.size:
                    _check_whole(written, crc32, is_resumed=is_resumed)
                write(fresh)
                on_progress(written.size)
        if offset != content.size:
            raise TransientError("transfer_failed", "The download ended early.")

    try:
        remote.retry(attempt, lambda: written.size)
    except ClientError as error:
        if error.code == "precondition_failed":
            raise _changed() from None
        raise


def is_readable(remote: Remote, path: RemotePath) -> bool:
    """Fetch the file and drop its bytes. The server breaks off a reply where it finds damage."""

    def attempt() -> bool:
        with remote.stream("GET", names.route("files", path)) as reply:
            try:
                for _ in reply.iter_raw():
                    remote.check_running()
            except httpx.RequestError:
                return False
        return True

    try:
        return remote.retry(attempt)
    except ClientError as error:
        if error.code != "data_damaged":
            raise
        return False


def _changed() -> ClientError:
    return ClientError("file_changed", "It changed on the server during the download.")


def _check_whole(written: Checksums, expected: int | None, *, is_resumed: bool) -> None:
    """Only a resumed download needs the header: the server checks what it sends whole."""
    if expected is None and is_resumed:
        raise ClientError(
            "transfer_failed",
            "It was resumed, and can't be checked: the reply has no X-File-CRC32. Upgrade the "
            "server, or let its proxy pass that header on.",
        )
    if expected not in (None, written.crc32):
        raise ClientError("data_damaged", "It doesn't match the CRC-32 of what was uploaded.")


def lstat_if_exists(path: Path) -> os.stat_result | None:
    try:
        return path.lstat()
    except FileNotFoundError:
        return None


def _stamp(status: os.stat_result | None) -> tuple[int, ...] | None:
    return status and local_file.stamp(status)
