"""`put`: which local file goes where, which needn't go, and what it may replace."""

import os
import stat
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path

from app.client import console, download, names, partial_files, producers, state, upload
from app.client.baselines import Baselines
from app.client.batch import Batch, Subject, Transfer
from app.client.comparison import Comparison
from app.client.errors import ClientError
from app.client.names import STANDARD, RemotePath
from app.client.progress_bars import OnProgress
from app.client.replies import Content, Item


class Put:
    def __init__(
        self,
        batch: Batch,
        baselines: Baselines,
        sealing: dict[str, str],
        *,
        force: bool,
        recheck: bool,
        allow_empty: bool,
        allow_skips: bool,
    ) -> None:
        self._baselines = baselines
        self._allow_empty = allow_empty
        self._allow_skips = allow_skips
        self._batch = batch
        self._remote = batch.remote
        self._sealing = sealing
        self._force = force
        self._recheck = recheck
        self._taken: set[RemotePath] = set()

    def plan(self, sources: list[str], destination: str) -> None:
        state.drop_old_notes()
        base, inside = names.parse(destination), names.names_a_folder(destination)
        is_folder = inside or self._is_folder(base)
        if STANDARD in sources:
            if is_folder or len(sources) > 1:
                raise ClientError("usage", "Give standard input a name: put - NAME.")
            self._stream(STANDARD, producers.standard_input, base)
            return
        if len(sources) > 1 and not is_folder:
            raise ClientError("usage", "Several sources go into a folder: end its name with /.")
        if self._is_last_source(sources, destination, is_folder=is_folder):
            meant = ("" if Path(destination).is_absolute() else "/") + names.as_text(base)
            raise ClientError(
                "usage",
                f"{destination} is here too. To send it as well, add a folder after it, such as /. "
                f"If it is the place on the server, write it as {meant}{'/' * inside}",
            )
        for source in sources:
            subject = {"local": source, "path": None}
            with self._batch.attempt(subject):
                # `Path` would drop the end of `file/.`, which the system refuses.
                local, status = Path(source), os.stat(source)  # noqa: PTH116
                # A lone folder becomes the destination, so that a second run finds its own copy.
                lone_folder = stat.S_ISDIR(status.st_mode) and len(sources) == 1
                path = base
                if (inside if lone_folder else is_folder) and not names.means_contents(source):
                    path = (*base, names.for_server(local.name))
                subject["path"] = names.as_text(path)
                self._plan_argument(local, status, path)

    def plan_command(self, command: list[str], destination: str) -> None:
        path = names.parse(destination)
        if names.names_a_folder(destination) or self._is_folder(path):
            raise ClientError("usage", "The output of a command needs a file's name.")
        # Only the program is named in messages, since its arguments may hold a password.
        self._stream(command[0], partial(producers.output_of, command), path)

    def _is_folder(self, path: RemotePath) -> bool:
        return self._remote.is_folder(path)

    def _file_at(self, path: RemotePath) -> Item | None:
        return self._remote.file(path)

    def _children(self, folder: RemotePath) -> Iterable[Item]:
        return self._remote.children(folder)

    def _is_last_source(self, sources: list[str], destination: str, *, is_folder: bool) -> bool:
        """Whether REMOTE looks like the last match of a shell pattern, as in `put *`."""
        path, last = names.parse(destination), Path(destination)
        others = [Path(source) for source in sources]
        inside = names.names_a_folder(destination)
        # `put */` ends every match with a slash. A slash after REMOTE alone was typed on purpose.
        if not path or (inside and not sources[-1].endswith("/")):
            return False
        if others[-1].is_absolute() != last.is_absolute() or not os.path.exists(last):  # noqa: PTH110
            return False
        with suppress(OSError):
            if any(map(last.samefile, others)):
                return False
        if is_folder and all(other.is_relative_to(last) for other in others):
            return False  # As in `put work/* work`.
        if self._is_folder(path):
            return last.is_dir() and self._is_copy_of_folder(path, last)
        find = partial(self._baselines.find, path)
        return self._file_at(path) is None or bool(find(last) and not find(others[-1]))

    def _is_copy_of_folder(self, top: RemotePath, local_top: Path) -> bool:
        """Whether a file in the server's folder was last put from, or got into, the local one.

        A folder with no files has no baselines, so it counts as a copy.
        """
        folders, may_hold_files = [(top, local_top)], False
        while folders:
            path, local = folders.pop()
            try:
                spellings = {unicodedata.normalize("NFC", c.name): c.name for c in local.iterdir()}
            except OSError:
                spellings = {}
            for item in self._children(path):
                name = names.checked(item.name)
                child = (*path, name), local / spellings.get(name, name)
                if item.type == "file" and self._baselines.find(*child):
                    return True
                if item.type == "folder" and name in spellings:
                    folders.append(child)
                else:
                    may_hold_files = True
        return not may_hold_files

    def _stream(
        self,
        name: str,
        producer: Callable[[], AbstractContextManager[producers.Read]],
        path: RemotePath,
    ) -> None:
        def send(on_progress: OnProgress) -> int:
            with producer() as read:
                return upload.send_stream(
                    self._remote,
                    read,
                    path,
                    self._sealing,
                    on_progress,
                    allow_empty=self._allow_empty,
                )

        # On this thread: Ctrl-C also ends the program that feeds the pipe, and here the interrupt
        # comes first, so what it had written is not taken for a whole file.
        self._batch.transfer_now(_subject(name, path), "sent", None, send)

    def _plan_argument(self, local: Path, status: os.stat_result, path: RemotePath) -> None:
        if stat.S_ISREG(status.st_mode):
            self._file(local, status, path, self._file_at(path))
        elif not stat.S_ISDIR(status.st_mode):
            raise ClientError("local_error", "It is no regular file. Pipe it to `put - NAME`.")
        elif self._file_at(path):
            raise _other_kind("file")
        else:
            folders = [(local, path, self._is_folder(path))]
            while folders:
                local, path, exists = folders.pop()
                with self._batch.attempt(_subject(local, path)):
                    folders += reversed(self._folder(local, path, exists=exists))

    def _folder(
        self, local: Path, path: RemotePath, *, exists: bool
    ) -> list[tuple[Path, RemotePath, bool]]:
        """Queue the folder's files, and give its subfolders."""
        children = sorted(
            child for child in local.iterdir() if not partial_files.is_partial_file(child.name)
        )
        there = {item.name: item for item in self._children(path)} if exists else {}
        folders = []
        is_empty = True
        for child in children:
            subject = {"local": str(child), "path": None}
            with self._batch.attempt(subject):
                status = child.lstat()
                if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
                    kind = "symbolic link" if stat.S_ISLNK(status.st_mode) else "special file"
                    self._batch.skip(subject, f"It is a {kind}.", allowed=self._allow_skips)
                    continue
                name = names.for_server(child.name)
                subject["path"] = names.as_text((*path, name))
                item = _of_same_kind(there.get(name), status)
                if stat.S_ISDIR(status.st_mode):
                    folders.append((child, (*path, name), item is not None))
                else:
                    self._file(child, status, (*path, name), item)
                is_empty = False
        if is_empty and not exists:
            reply = self._remote.repeatable("PUT", names.route("folders", path))
            if reply.status_code == 201:
                self._batch.record(_subject(local, path), "made")
        return folders

    def _file(
        self, local: Path, status: os.stat_result, path: RemotePath, there: Content | None
    ) -> None:
        if path in self._taken:
            raise ClientError(
                "conflict", "Another file being sent has the same name on the server."
            )
        self._taken.add(path)
        self._send_if_changed(local, status, path, there)

    def _send_if_changed(
        self, local: Path, status: os.stat_result, path: RemotePath, there: Content | None
    ) -> None:
        precondition, notice = upload.ANYTHING if self._force else upload.ABSENT, None
        if there is not None and not self._force:
            compared = Comparison(self._remote, self._baselines, path, local, status)
            is_baseline = compared.is_baseline(there)
            is_same = compared.is_copy_of(there) or (
                not is_baseline and compared.has_bytes_of(there)
            )
            if is_same and there.is_sealed_as(self._sealing):
                if not self._recheck or download.is_readable(self._remote, path):
                    compared.save_as_baseline(there.etag)
                    self._batch.record(_subject(local, path), "unchanged", size=there.size)
                    return
                notice = f"{local}: The server's copy could not be read, and was replaced."
            precondition = upload.if_unchanged(there)
            if not (is_baseline or is_same):
                self._require_newer(compared, there)
                notice = (
                    f"{local}: It replaced a different file of "
                    f"{console.local_time(there.modified_at)}, which is an old version now."
                )
        send = self._transfer(local, path, precondition, notice)
        self._batch.add(_subject(local, path), "sent", status.st_size, send)

    def _transfer(
        self,
        local: Path,
        path: RemotePath,
        precondition: upload.Precondition,
        notice: str | None = None,
    ) -> Transfer:
        def send(on_progress: OnProgress) -> int:
            remote, sealing = self._remote, self._sealing
            baseline = upload.send_file(remote, local, path, sealing, precondition, on_progress)
            self._baselines.keep(path, local, baseline)
            if notice:
                self._batch.tell(notice)
            return baseline.size

        return send

    def _require_newer(self, local: Comparison, there: Content) -> None:
        """Refuse to replace a file on the server that may hold someone's later work."""
        if local.baseline is not None:
            reason = "It has changed on the server since this copy was last put or got"
        elif local.compare_time_with(there) < 0:
            reason = "The server has a different, newer file"
        elif any(v.author != self._remote.account.name for v in local.versions[:1]):
            reason = "The server has a different file, from someone else"
        elif any(map(local.has_crc_of, local.versions[1:])):
            reason = "This is a copy of an old version. The server has a later one"
        else:
            return
        raise ClientError(
            "already_exists", f"{reason}, and that is kept. Add --force to replace it."
        )


class AddOnlyPut(Put):
    """For a token that sees no files. Baselines say what was sent, and nothing is replaced."""

    def plan(self, sources: list[str], destination: str) -> None:
        if self._recheck:
            raise ClientError("forbidden", "--recheck reads files, and this token may only add.")
        super().plan(sources, destination)

    def _is_folder(self, path: RemotePath) -> bool:
        """With `If-Match: *`, the request to make a folder succeeds only if it is there already."""
        try:
            if path:
                route = names.route("folders", path)
                self._remote.repeatable("PUT", route, headers={"if-match": "*"})
        except ClientError as error:
            if error.code not in ("precondition_failed", "conflict"):
                raise
            return False
        return True

    def _file_at(self, path: RemotePath) -> None:
        return None

    def _children(self, folder: RemotePath) -> Iterable[Item]:
        return ()

    def _send_if_changed(
        self, local: Path, status: os.stat_result, path: RemotePath, there: Content | None
    ) -> None:
        compared = Comparison(self._remote, self._baselines, path, local, status)
        subject, send = _subject(local, path), self._transfer(local, path, upload.ANYTHING)
        if compared.baseline and not self._force and compared.has_bytes_of_baseline():
            compared.save_as_baseline(etag := compared.baseline.etag)
            is_there = partial(self._remote.has_version, path, etag)
            self._batch.add_unless(is_there, subject, "sent", status.st_size, send)
        else:
            self._batch.add(subject, "sent", status.st_size, send)


def _of_same_kind(item: Item | None, status: os.stat_result) -> Item | None:
    if item is not None and (item.type == "folder") != stat.S_ISDIR(status.st_mode):
        raise _other_kind(item.type)
    return item


def _other_kind(kind: str) -> ClientError:
    return ClientError("conflict", f"The server has a {kind} of that name.")


def _subject(local: Path | str, path: RemotePath) -> Subject:
    return {"local": str(local), "path": names.as_text(path)}
