"""`get`: which file goes where on this machine, and what it may replace."""

import os
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from app.client import (
    bundles,
    disk_names,
    download,
    file_times,
    names,
    partial_files,
    state,
    streams,
)
from app.client.baselines import Baselines
from app.client.batch import Batch, Transfer
from app.client.checksums import Checksums
from app.client.comparison import Comparison
from app.client.errors import ClientError
from app.client.excludes import Excludes
from app.client.names import RemotePath
from app.client.outcomes import Subject
from app.client.progress_bars import OnProgress
from app.client.replies import Content, nanoseconds_of


class _Place(NamedTuple):
    path: RemotePath
    target: Path
    content: Content | None
    """None for a folder whose time is not carried over."""
    below: RemotePath = ()
    has_look_alike: bool = False
    """Whether a disk that ignores case would take a sibling's name for this one."""

    @property
    def subject(self) -> Subject:
        return {"path": names.as_text(self.path), "local": str(self.target)}


class _Order(NamedTuple):
    path: RemotePath
    content: Content
    target: Path
    replaced: os.stat_result | None


class Get:
    def __init__(
        self, batch: Batch, baselines: Baselines, excludes: Excludes, *, force: bool
    ) -> None:
        self._baselines = baselines
        self._batch = batch
        self._remote = batch.remote
        self._excludes = excludes
        self._force = force
        self._taken: set[Path] = set()
        self._aliases = disk_names.Aliases()
        self._folders: list[_Place] = []
        self._bundler = bundles.Bundler(batch, "fetched", self._fetch_bundle)

    def plan(self, sources: list[str], destination: str) -> None:
        state.drop_old_notes()
        base, inside = Path(destination), names.names_a_folder(destination)
        is_folder = inside or os.path.isdir(base)  # noqa: PTH112 (Path.is_dir can raise.)
        is_stream = streams.is_stream(destination)
        if len(sources) > 1 and not is_folder and not is_stream:
            raise ClientError("usage", "Several sources go into a folder: end its name with /.")
        look_alikes = disk_names.look_alikes(Path(source).name for source in sources)
        for source in sources:
            with self._batch.attempt({"path": source, "local": None}):
                path = names.parse(source)
                if (item := self._remote.item(path)) is None and path:
                    raise ClientError("not_found", "There is no such file or folder.")
                file = item if item and item.type == "file" else None
                if file is not None:
                    names.refuse_if_written_as_folder(source)
                if is_stream:
                    self._to_stream(path, file, destination)
                    continue
                is_contents = names.means_contents(source)
                # A lone folder becomes the destination, so that a second run finds its own copy.
                goes_inside = inside if file is None and len(sources) == 1 else is_folder
                target = self._target(path, base, goes_inside=goes_inside and not is_contents)
                has_look_alike = Path(source).name in look_alikes and not is_contents
                top = _Place(path, target, None if is_contents else item, (), has_look_alike)
                self._plan_argument(top, file)
        self._set_times()

    def plan_version(self, path: RemotePath, version: Content, destination: str) -> None:
        if streams.is_stream(destination):
            self._to_stream(path, version, destination)
            return
        is_folder = names.names_a_folder(destination) or os.path.isdir(destination)  # noqa: PTH112
        target = self._target(path, Path(destination), goes_inside=is_folder)
        self._plan_argument(_Place(path, target, version), version)
        self._bundler.flush()

    def _target(self, path: RemotePath, base: Path, *, goes_inside: bool) -> Path:
        """A link that the user named is followed. No other is."""
        if goes_inside:
            return base / _local_name(path[-1])
        return Path(os.path.realpath(base)) if base.is_symlink() else base

    def _to_stream(self, path: RemotePath, content: Content | None, name: str) -> None:
        if content is None:
            raise ClientError("usage", "A folder can't go to standard output.")

        def fetch(on_progress: OnProgress) -> int:
            with streams.writing(name, replace=True) as output:
                download.fetch(self._remote, path, content, output.write, on_progress, Checksums())
            return content.size

        subject = {"path": names.as_text(path), "local": name}
        self._batch.transfer_now(subject, "fetched", content.size, fetch)

    def _plan_argument(self, top: _Place, file: Content | None) -> None:
        if not self._batch.dry_run:
            top.target.parent.mkdir(parents=True, exist_ok=True)
        if file is not None:
            with self._batch.attempt(top.subject):
                self._file(top, file)
            return
        folders = [top]
        while folders:
            folder = folders.pop()
            with self._batch.attempt(folder.subject):
                folders += reversed(self._folder(folder))

    def _folder(self, folder: _Place) -> list[_Place]:
        """Queue the folder's files, and give its subfolders."""
        is_new = self._make(folder)
        # The server holds NFC, so a file sent under another spelling would come back as a second.
        spellings = {} if is_new else names.spellings(c.name for c in folder.target.iterdir())
        items = list(self._remote.children(folder.path))
        look_alikes = disk_names.look_alikes(item.name for item in items)
        folders = []
        is_empty = True
        for item in items:
            path, below = (*folder.path, item.name), (*folder.below, item.name)
            subject: Subject = {"path": names.as_text(path), "local": None}
            if self._excludes.match(below, is_folder=item.type == "folder"):
                self._batch.record(subject, "excluded")
                continue
            is_empty = False
            with self._batch.attempt(subject):
                name = _local_name(item.name)
                target = folder.target / spellings.get(name, name)
                child = _Place(path, target, item, below, item.name in look_alikes)
                subject["local"] = str(target)
                if item.type == "folder":
                    folders.append(child)
                else:
                    self._file(child, item)
        if is_empty and is_new:
            self._batch.record(folder.subject, "made")
        self._folders.append(folder)
        return folders

    def _make(self, folder: _Place) -> bool:
        """Whether the folder is new."""
        self._refuse_alias(folder)
        found = download.lstat_if_exists(folder.target)
        if found is None and not self._batch.dry_run:
            with disk_names.explaining_refusal(folder.target):
                folder.target.mkdir()
        elif found is not None and not stat.S_ISDIR(found.st_mode):
            raise _in_the_way(found)
        return found is None

    def _refuse_alias(self, place: _Place) -> None:
        if place.has_look_alike:
            self._aliases.refuse(place.target)
        self._aliases.claim(place.target, self._catch_up)

    def _catch_up(self) -> None:
        self._bundler.flush()
        self._batch.wait()

    def _set_times(self) -> None:
        """Last of all, since each new name in a folder moves its time."""
        self._catch_up()
        for folder in self._folders:
            if folder.content is None or self._batch.dry_run:
                continue
            moment = nanoseconds_of(folder.content.modified_at)
            # One may write into a folder of someone else's, but not set its time.
            with self._batch.attempt(folder.subject), suppress(PermissionError):
                if not file_times.could_be(folder.target.lstat().st_mtime_ns, moment):
                    os.utime(folder.target, ns=(time.time_ns(), moment), follow_symlinks=False)

    def _file(self, file: _Place, content: Content) -> None:
        path, target = file.path, file.target
        if target in self._taken:
            raise ClientError("conflict", "Another file being fetched has the same name here.")
        self._taken.add(target)
        self._refuse_alias(file)
        found = download.lstat_if_exists(target)
        if found is not None and not self._may_replace(path, content, target, found):
            self._batch.record(file.subject, "unchanged", size=content.size)
            return

        order = _Order(path, content, target, found)
        self._bundler.add(file.subject, content.size, order, partial(self._fetch, order, None))

    def _fetch_bundle(self, orders: Sequence[_Order]) -> list[Transfer]:
        contents = bundles.fetch(self._remote, [(each.path, each.content) for each in orders])
        return [partial(self._fetch, *each) for each in zip(orders, contents, strict=True)]

    def _fetch(self, order: _Order, fetched: bytes | None, on_progress: OnProgress) -> int:
        baseline = download.fetch_file(self._remote, *order, on_progress, fetched)
        self._baselines.keep(order.path, order.target, baseline)
        return baseline.size

    def _may_replace(
        self, path: RemotePath, content: Content, target: Path, found: os.stat_result
    ) -> bool:
        """False if the local file is up to date. Raises if replacing it could lose an edit."""
        if self._force and (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)):
            return True
        if not stat.S_ISREG(found.st_mode):
            raise _in_the_way(found)
        local = Comparison(self._remote, self._baselines, path, target, found)
        # The second test is for a time that the disk can't hold, as FAT holds none before 1980.
        if local.is_copy_of(content) or (local.baseline is None and local.has_bytes_of(content)):
            local.save_as_baseline(content.etag)
            return False
        # Going back to an old version is a change too.
        is_edited = local.baseline is not None and not local.is_unedited
        others = () if is_edited else (v for v in local.versions if v.etag != content.etag)
        if any(map(local.is_copy_of, others)):
            return True
        raise ClientError(
            "already_exists", "A different local file is kept. Add --force to replace it."
        )


def _local_name(name: str) -> str:
    if partial_files.is_partial_file(name):
        raise ClientError("invalid_name", "Such names are kept for unfinished downloads.")
    return names.for_disk(name)


def _in_the_way(status: os.stat_result) -> ClientError:
    kinds = {stat.S_IFDIR: "folder", stat.S_IFREG: "file", stat.S_IFLNK: "symbolic link"}
    kind = kinds.get(stat.S_IFMT(status.st_mode), "special file")
    return ClientError("already_exists", f"A local {kind} is in the way.")
