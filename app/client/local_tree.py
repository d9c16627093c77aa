"""Which of a local folder's items `put` and `check` take."""

import errno
import os
import stat
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

from app.client import escapes, names, partial_files
from app.client.batch import Batch
from app.client.excludes import Excludes
from app.client.names import RemotePath
from app.client.outcomes import Subject


class Entry(NamedTuple):
    local: Path
    status: os.stat_result
    path: RemotePath
    """Where it belongs on the server."""
    below: RemotePath = ()
    """The end of `path` that lies under the folder that the user named."""
    left_by_link: tuple[Path, ...] = ()
    """The real paths of the folders whose links were followed on the way here."""

    @classmethod
    def of_argument(cls, source: str, path: RemotePath) -> Self:
        # `Path` would drop the end of `file/.`, which the system refuses.
        return cls(Path(source), os.stat(source), path)  # noqa: PTH116

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)

    @property
    def subject(self) -> Subject:
        return {"local": str(self.local), "path": names.as_text(self.path)}


class _SkippedError(Exception):
    """Its text says why."""


class LocalTree:
    def __init__(
        self, batch: Batch, excludes: Excludes, *, follow_links: bool, allow_skips: bool
    ) -> None:
        self.excludes = excludes
        self._batch = batch
        self._follow_links = follow_links
        self._allow_skips = allow_skips

    def children(self, folder: Entry) -> Iterator[Entry]:
        """The files and folders. What is left out gets its outcome here."""
        for name in sorted(os.listdir(folder.local)):  # noqa: PTH208
            if partial_files.is_partial_file(name):
                continue
            local = folder.local / name
            subject, entry = {"local": str(local), "path": None}, None
            with self._batch.attempt(subject):
                try:
                    if (entry := self._entry(folder, local)) is None:
                        self._batch.record(subject, "excluded")
                except _SkippedError as reason:
                    self._batch.skip(subject, str(reason), allowed=self._allow_skips)
            if entry is not None:
                yield entry

    def _entry(self, folder: Entry, local: Path) -> Entry | None:
        below = (*folder.below, escapes.encode(unicodedata.normalize("NFC", local.name)))
        # Before any call that could fail, so that an item that can't be read can be left out.
        if self.excludes.match(below, is_folder=os.path.isdir(local)):  # noqa: PTH112
            return None
        status, left_by_link = local.lstat(), folder.left_by_link
        if stat.S_ISLNK(status.st_mode):
            left_by_link += (folder.local.resolve(),)
            status = self._follow(local, left_by_link)
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            raise _SkippedError("It is a special file.")
        path = (*folder.path, names.for_server(local.name))
        return Entry(local, status, path, below, left_by_link)

    def _follow(self, link: Path, left_by_link: tuple[Path, ...]) -> os.stat_result:
        if not self._follow_links:
            raise _SkippedError("It is a symbolic link. --follow-links takes what it leads to.")
        try:
            status = link.stat()
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                raise
            raise _SkippedError("It is a symbolic link that leads nowhere.") from None
        target = link.resolve()
        if any(folder.is_relative_to(target) for folder in left_by_link):
            raise _SkippedError("It is a symbolic link that leads round in a loop.")
        return status
