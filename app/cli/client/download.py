"""Fetching one file, to the disk or to standard output."""

import os
import stat
from collections.abc import Callable
from pathlib import Path

from app.cli.client import drafts, names
from app.cli.client.bars import Position
from app.cli.client.errors import ClientError, PassingError
from app.cli.client.names import RemotePath
from app.cli.client.remote import Remote
from app.cli.client.replies import Content, nanoseconds_of

SMALL = 8 << 20
"""Up to here a broken download starts again, since only a whole read has its CRC checked."""
_MOST_VERSIONS = 3


def fetch_file(
    remote: Remote,
    path: RemotePath,
    content: Content,
    target: Path,
    replaced: os.stat_result | None,
    position: Position,
) -> int:
    """`replaced` is the local file that may go. Any other that turns up in the meantime stays."""
    is_file = replaced is not None and stat.S_ISREG(replaced.st_mode)
    mode = replaced.st_mode & 0o777 if replaced and is_file else None
    with drafts.draft_for(target, mode) as draft:
        for tries_left in reversed(range(_MOST_VERSIONS)):
            draft.begin(content.etag, resumable=content.size > SMALL)
            try:
                fetch(remote, path, content, draft.write, position, start=draft.size)
                break
            except ClientError as error:
                newer = error.code == "file_changed" and tries_left and remote.file(path)
                if not newer:
                    raise
                content = newer
        draft.seal(nanoseconds_of(content.modified_at))
        if _stamp(look(target)) != _stamp(replaced):
            raise ClientError("already_exists", "It changed here during the download, and is kept.")
        draft.become(target, mode)
    return content.size


def fetch(
    remote: Remote,
    path: RemotePath,
    content: Content,
    write: Callable[[bytes], object],
    position: Position,
    start: int = 0,
) -> int:
    """Write each byte of one version from `start` on, once, however often the connection breaks."""
    done = start

    def attempt() -> None:
        nonlocal done
        headers = {"accept-encoding": "identity"}
        offset = min(done, content.size - 1) if content.size > SMALL and content.etag else 0
        if offset:
            headers |= {"range": f"bytes={offset}-", "if-range": str(content.etag)}
        with remote.stream("GET", names.route("files", path), headers=headers) as reply:
            if reply.headers.get("etag", "").removeprefix("W/") != content.etag:
                raise ClientError("file_changed", "It changed on the server during the download.")
            whole_rest = f"bytes {offset}-{content.size - 1}/{content.size}"
            if reply.status_code != 206:
                offset = 0
            elif reply.headers.get("content-range") != whole_rest:
                raise ClientError("transfer_failed", "The server sent the wrong range.")
            position(done)
            for chunk in reply.iter_bytes():
                remote.check_running()
                fresh = chunk[done - offset :] if offset < done else chunk
                offset += len(chunk)
                if offset > content.size:
                    raise ClientError("transfer_failed", "The server sent more than the file has.")
                write(fresh)
                done += len(fresh)
                position(done)
        if offset != content.size:
            raise PassingError("transfer_failed", "The download ended early.")

    remote.persist(attempt, lambda: done)
    return content.size


def look(path: Path) -> os.stat_result | None:
    try:
        return path.lstat()
    except FileNotFoundError:
        return None


def _stamp(status: os.stat_result | None) -> tuple[int, ...] | None:
    return status and (status.st_ino, status.st_size, status.st_mtime_ns)
