"""The folder that `recover` writes into. Nothing in it is overwritten, and no path leads out."""

import contextlib
import errno
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from stat import S_ISREG

from app.vault import durable

_NO_SUCH_PATH = (
    errno.EEXIST,
    errno.ENOTDIR,
    errno.ELOOP,
    errno.ENAMETOOLONG,
    errno.EINVAL,
    errno.EILSEQ,
    errno.ENOENT,
)
"""These errors mean that a name is taken, is a link, or is one that this file system can't hold."""


class OutputFolder:
    def __init__(self, root: Path, scratch: Path) -> None:
        """`scratch` is a folder on the same file system."""
        self._root = root
        self._draft = scratch / "draft"

    def write(self, chunks: Iterable[bytes | memoryview], moment: int) -> None:
        """Write the next file, under no name yet."""
        self._draft.unlink(missing_ok=True)
        with durable.reporting_full_disk():
            self._draft.touch(0o600)
            with self._draft.open("wb") as file:
                for chunk in chunks:
                    file.write(chunk)
                file.flush()
                durable.sync(file.fileno())  # A later sync of the whole disk reports no failure.
        with contextlib.suppress(OSError, OverflowError):
            os.utime(self._draft, ns=(moment * 1000, moment * 1000))

    def name(self, choices: Iterable[Sequence[str]]) -> Sequence[str] | None:
        """Give the written file the first of these paths that is free or has the same content."""
        for path in choices:
            with self._trying(), self._folder(path[:-1]) as folder:
                _require_plain(path[-1])
                try:
                    os.stat(path[-1], dir_fd=folder, follow_symlinks=False)
                except FileNotFoundError:
                    os.rename(self._draft, path[-1], dst_dir_fd=folder)
                    return path
                if self._is_same(folder, path[-1]):
                    return path
        return None

    def make_folder(self, path: Sequence[str]) -> None:
        with self._trying(), self._folder(path):
            pass

    def _is_same(self, folder: int, name: str) -> bool:
        found = os.stat(name, dir_fd=folder, follow_symlinks=False)
        if not S_ISREG(found.st_mode) or found.st_size != self._draft.stat().st_size:
            return False
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=folder)
        with os.fdopen(descriptor, "rb") as theirs, self._draft.open("rb") as ours:
            while data := ours.read(1 << 20):
                if data != theirs.read(len(data)):
                    return False
        return True

    @contextlib.contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            with durable.reporting_full_disk():
                yield
        except UnicodeError:
            pass
        except OSError as error:
            if error.errno not in _NO_SUCH_PATH:
                raise

    @contextlib.contextmanager
    def _folder(self, path: Sequence[str]) -> Iterator[int]:
        """Open a folder one name at a time, so that no link is followed and no path is too long."""
        descriptor = os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for name in path:
                _require_plain(name)
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, 0o700, dir_fd=descriptor)
                flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
                descriptor, above = os.open(name, flags, dir_fd=descriptor), descriptor
                os.close(above)
            yield descriptor
        finally:
            os.close(descriptor)


def _require_plain(name: str) -> None:
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise OSError(errno.EINVAL, "No name")
