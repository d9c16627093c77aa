"""`put`: which local file goes where, and which needn't go."""

import os
import stat
from functools import partial
from pathlib import Path

from app.cli import piping
from app.cli.client import drafts, names, state, upload
from app.cli.client.bars import Position
from app.cli.client.batch import Batch, Subject
from app.cli.client.errors import ClientError
from app.cli.client.names import STANDARD, RemotePath
from app.cli.client.replies import Content, Item, nanoseconds_of


class Put:
    def __init__(self, batch: Batch, sealing: dict[str, str], *, force: bool) -> None:
        self._batch = batch
        self._remote = batch.remote
        self._sealing = sealing
        self._force = force
        self._taken: set[RemotePath] = set()

    def plan(self, sources: list[str], destination: str) -> None:
        state.drop_old_notes()
        base, inside = names.parse(destination), names.names_a_folder(destination)
        is_folder = inside or self._remote.is_folder(base)
        if STANDARD in sources:
            if is_folder or len(sources) > 1:
                raise ClientError("usage", "Give standard input a name: put - NAME.")
            self._standard_input(base)
            return
        if len(sources) > 1 and not is_folder:
            raise ClientError("usage", "Several sources go into a folder: end its name with /.")
        for source in sources:
            with self._batch.attempt({"local": source, "path": None}):
                local, status = Path(source), Path(source).stat()
                # A lone folder becomes the destination, so that a second run finds its own copy.
                lone_folder = stat.S_ISDIR(status.st_mode) and len(sources) == 1
                path = base
                if (inside if lone_folder else is_folder) and not names.means_contents(source):
                    path = (*base, names.for_server(local.name))
                self._named(local, status, path)

    def _standard_input(self, path: RemotePath) -> None:
        # On this thread: Ctrl-C also ends the program that feeds the pipe, and here the interrupt
        # comes first, so what it had written is not taken for a whole file.
        with piping.reading(STANDARD, "", quiet=True) as stream:
            send = partial(upload.send_stream, self._remote, stream, path, self._sealing)
            self._batch.transfer_now(_subject(STANDARD, path), "sent", None, send)

    def _named(self, local: Path, status: os.stat_result, path: RemotePath) -> None:
        if stat.S_ISREG(status.st_mode):
            self._file(local, status, path, self._remote.file(path))
        elif not stat.S_ISDIR(status.st_mode):
            raise ClientError("local_error", "It is no regular file. Pipe it to `put - NAME`.")
        elif self._remote.file(path):
            raise _other_kind("file")
        else:
            folders = [(local, path, self._remote.is_folder(path))]
            while folders:
                local, path, exists = folders.pop()
                with self._batch.attempt(_subject(local, path)):
                    folders += reversed(self._folder(local, path, exists=exists))

    def _folder(
        self, local: Path, path: RemotePath, *, exists: bool
    ) -> list[tuple[Path, RemotePath, bool]]:
        """Plan its files, and give its folders."""
        children = sorted(child for child in local.iterdir() if not drafts.is_draft(child.name))
        there = {item.name: item for item in self._remote.children(path)} if exists else {}
        folders = []
        is_empty = True
        for child in children:
            subject = {"local": str(child), "path": None}
            with self._batch.attempt(subject):
                status = child.lstat()
                if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
                    kind = "symbolic link" if stat.S_ISLNK(status.st_mode) else "special file"
                    self._batch.skip(subject, f"It is a {kind}.")
                    continue
                name = names.for_server(child.name)
                item = _of_same_kind(there.get(name), status)
                if stat.S_ISDIR(status.st_mode):
                    folders.append((child, (*path, name), item is not None))
                else:
                    self._file(child, status, (*path, name), item)
                is_empty = False
        if is_empty and not exists:
            self._remote.repeatable("PUT", names.route("folders", path))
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
        if there is not None and not self._force and self._is_unchanged(status, there):
            self._batch.record(_subject(local, path), "unchanged", size=there.size)
            return

        def send(position: Position) -> int:
            return upload.send_file(self._remote, local, path, self._sealing, position)

        self._batch.add(_subject(local, path), "sent", status.st_size, send)

    def _is_unchanged(self, status: os.stat_result, there: Content) -> bool:
        return (
            status.st_size == there.size
            and status.st_mtime_ns // 1000 == nanoseconds_of(there.modified_at) // 1000
            and self._sealing.get("cipher", there.cipher) == there.cipher
        )


def _of_same_kind(item: Item | None, status: os.stat_result) -> Item | None:
    if item is not None and (item.type == "folder") != stat.S_ISDIR(status.st_mode):
        raise _other_kind(item.type)
    return item


def _other_kind(kind: str) -> ClientError:
    return ClientError("conflict", f"The server has a {kind} of that name.")


def _subject(local: Path | str, path: RemotePath) -> Subject:
    return {"local": str(local), "path": names.as_text(path)}
