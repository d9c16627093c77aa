"""Compares a local file with the versions at a path on the server."""

import os
from functools import cached_property
from pathlib import Path

from app.client import download, file_times, local_file
from app.client.baselines import Baseline, Baselines
from app.client.checksums import Checksums
from app.client.names import RemotePath
from app.client.remote import Remote
from app.client.replies import Content, Version, nanoseconds_of


class Comparison:
    """The file is read, and the server asked, only where sizes and times leave a doubt."""

    def __init__(
        self,
        remote: Remote,
        baselines: Baselines,
        path: RemotePath,
        local: Path,
        status: os.stat_result,
    ) -> None:
        self.baseline = baselines.find(path, local)
        self._remote = remote
        self._baselines = baselines
        self._path = path
        self._local = local
        self._status = status
        self._file_read: local_file.LocalFile | None = None
        self._crcs: dict[str | None, int | None] = {}

    @cached_property
    def versions(self) -> list[Version]:
        return self._remote.versions(self._path)

    @cached_property
    def is_unedited(self) -> bool:
        """Whether the local file has the baseline's bytes and its time."""
        base = self.baseline
        return bool(base and self._has_time(base.local_mtime_ns) and self.has_bytes_of_baseline())

    def has_bytes_of_baseline(self) -> bool:
        base, status = self.baseline, self._status
        if base is None or base.size != status.st_size:
            return False
        return (
            base.stamp == local_file.stamp(status)
            or base.sha256 == self._read().checksums.sha256.hex()
        )

    def is_baseline(self, version: Content) -> bool:
        return self.baseline is not None and self.baseline.etag == version.etag

    def is_copy_of(self, version: Content) -> bool:
        """Whether the local file has that version's bytes and its time."""
        if version.size != self._status.st_size:
            return False
        if self.is_baseline(version):
            return self.is_unedited
        if not (self._has_time(nanoseconds_of(version.modified_at)) and self.has_crc_of(version)):
            return False
        return version.sha256 is None or version.sha256 == self._read().checksums.sha256

    def has_bytes_of(self, current: Content) -> bool:
        """Whether the bytes match, at any time. A CRC is too weak, so a likely match is fetched."""
        if not self.has_crc_of(current):
            return False
        if (known := current.sha256) is not None:
            return known == self._read().checksums.sha256
        theirs = Checksums()
        download.fetch(self._remote, self._path, current, _ignore, _ignore, theirs)
        return theirs.sha256 == self._read().checksums.sha256

    def has_crc_of(self, version: Content) -> bool:
        if version.size != self._status.st_size:
            return False
        base = self.baseline
        ours = base.crc32 if base and self.is_unedited else self._read().checksums.crc32
        return ours == self._crc32(version)

    def compare_time_with(self, version: Content) -> int:
        """Positive if the local file was modified later than the version, negative if earlier."""
        return file_times.compare(self._status.st_mtime_ns, nanoseconds_of(version.modified_at))

    def save_as_baseline(self, etag: str | None) -> None:
        """Record that the local file is a copy of the version with this ETag."""
        base, read = self.baseline, self._file_read
        if read is not None and local_file.stamp(read.status) == local_file.stamp(self._status):
            base = Baseline.of(etag, read.checksums, read.status, read.opened_ns)
        elif base is not None:
            base = base.model_copy(update={"etag": etag})
        if base is not None and base != self.baseline:
            self._baselines.keep(self._path, self._local, base)

    def _has_time(self, moment_ns: int) -> bool:
        return file_times.could_be(self._status.st_mtime_ns, moment_ns)

    def _read(self) -> local_file.LocalFile:
        if self._file_read is None:
            with local_file.opened(self._local) as file:
                file.checksum_up_to(file.size, self._remote.check_running)
            self._file_read = file
        return self._file_read

    def _crc32(self, version: Content) -> int | None:
        if version.etag not in self._crcs:
            self._crcs[version.etag] = self._remote.crc32(self._path, version)
        return self._crcs[version.etag]


def _ignore(_: object) -> None:
    pass
