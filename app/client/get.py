"""`get`: which file goes where on this machine, and what it may replace."""

import os
import stat
import unicodedata
from pathlib import Path

from app.client import download, names, partial_files, state, streams
from app.client.baselines import Baselines
from app.client.batch import Batch, Subject
from app.client.checksums import Checksums
from app.client.comparison import Comparison
from app.client.errors import ClientError
from app.client.names import RemotePath
from app.client.progress_bars import OnProgress
from app.client.replies import Content


class Get:
    def __init__(self, batch: Batch, baselines: Baselines, *, force: bool) -> None:
        self._baselines = baselines
        self._batch = batch
        self._remote = batch.remote
        self._force = force
        self._taken: set[Path] = set()

    def plan(self, sources: list[str], destination: str) -> None:
        state.drop_old_notes()
        base, inside = Path(destination), names.names_a_folder(destination)
        is_folder = inside or os.path.isdir(base)  # noqa: PTH112 (Path.is_dir can raise.)
        is_stream = streams.is_stream(destination)
        if len(sources) > 1 and not is_folder and not is_stream:
            raise ClientError("usage", "Several sources go into a folder: end its name with /.")
        for source in sources:
            with self._batch.attempt({"path": source, "local": None}):
                path = names.parse(source)
                content = self._remote.file(path)
                if content is None and not self._remote.is_folder(path):
                    raise ClientError("not_found", "There is no such file or folder.")
                if content is not None:
                    names.refuse_if_written_as_folder(source)
                if is_stream:
                    self._to_stream(path, content, destination)
                    continue
                # A lone folder becomes the destination, so that a second run finds its own copy.
                lone_folder = content is None and len(sources) == 1
                if (inside if lone_folder else is_folder) and not names.means_contents(source):
                    self._plan_argument(path, content, base / _local_name(path[-1]))
                else:  # A link that the user named is followed. No other is.
                    is_link = base.is_symlink()
                    self._plan_argument(
                        path, content, Path(os.path.realpath(base)) if is_link else base
                    )

    def _to_stream(self, path: RemotePath, content: Content | None, name: str) -> None:
        if content is None:
            raise ClientError("usage", "A folder can't go to standard output.")

        def fetch(on_progress: OnProgress) -> int:
            with streams.writing(name, replace=True) as output:
                download.fetch(self._remote, path, content, output.write, on_progress, Checksums())
            return content.size

        self._batch.transfer_now(_subject(path, name), "fetched", content.size, fetch)

    def _plan_argument(self, path: RemotePath, content: Content | None, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        if content is not None:
            with self._batch.attempt(_subject(path, target)):
                self._file(path, content, target)
            return
        folders = [(path, target)]
        while folders:
            path, target = folders.pop()
            with self._batch.attempt(_subject(path, target)):
                folders += reversed(self._folder(path, target))

    def _folder(self, path: RemotePath, target: Path) -> list[tuple[RemotePath, Path]]:
        """Queue the folder's files, and give its subfolders."""
        found = download.lstat_if_exists(target)
        if found is None:
            target.mkdir()
        elif not stat.S_ISDIR(found.st_mode):
            raise _in_the_way(found)
        # The server holds NFC, so a file sent under another spelling would come back as a second.
        here = [child.name for child in target.iterdir()]
        spellings = {unicodedata.normalize("NFC", name): name for name in here}
        spellings |= {name: name for name in here}
        folders = []
        is_empty = True
        for item in self._remote.children(path):
            is_empty = False
            child = (*path, item.name)
            subject: Subject = {"path": names.as_text(child), "local": None}
            with self._batch.attempt(subject):
                local = target / spellings.get(_local_name(item.name), item.name)
                subject["local"] = str(local)
                if item.type == "folder":
                    folders.append((child, local))
                else:
                    self._file(child, item, local)
        if is_empty and found is None:
            self._batch.record(_subject(path, target), "made")
        return folders

    def _file(self, path: RemotePath, content: Content, target: Path) -> None:
        if target in self._taken:
            raise ClientError("conflict", "Another file being fetched has the same name here.")
        self._taken.add(target)
        found = download.lstat_if_exists(target)
        if found is not None and not self._may_replace(path, content, target, found):
            self._batch.record(_subject(path, target), "unchanged", size=content.size)
            return

        def fetch(on_progress: OnProgress) -> int:
            baseline = download.fetch_file(self._remote, path, content, target, found, on_progress)
            self._baselines.keep(path, target, baseline)
            return baseline.size

        self._batch.add(_subject(path, target), "fetched", content.size, fetch)

    def _may_replace(
        self, path: RemotePath, content: Content, target: Path, found: os.stat_result
    ) -> bool:
        """False if the local file is up to date. Raises if replacing it could lose an edit."""
        if self._force and (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)):
            return True
        if not stat.S_ISREG(found.st_mode):
            raise _in_the_way(found)
        local = Comparison(self._remote, self._baselines, path, target, found)
        if local.is_copy_of(content):
            local.save_as_baseline(content.etag)
            return False
        # Going back to an old version is a change too.
        is_edited = local.baseline is not None and not local.is_unedited
        if not is_edited and any(map(local.is_copy_of, local.versions)):
            return True
        raise ClientError(
            "already_exists", "A different local file is kept. Add --force to replace it."
        )


def _local_name(name: str) -> str:
    if partial_files.is_partial_file(name):
        raise ClientError("invalid_name", "Such names are kept for unfinished downloads.")
    return names.checked(name)


def _in_the_way(status: os.stat_result) -> ClientError:
    kinds = {stat.S_IFDIR: "folder", stat.S_IFREG: "file", stat.S_IFLNK: "symbolic link"}
    kind = kinds.get(stat.S_IFMT(status.st_mode), "special file")
    return ClientError("already_exists", f"A local {kind} is in the way.")


def _subject(path: RemotePath, local: Path | str) -> Subject:
    return {"path": names.as_text(path), "local": str(local)}
