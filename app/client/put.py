"""`put`: which local file goes where on the server."""

import stat
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from app.client import file_times, names, producers, state, upload
from app.client.batch import Batch
from app.client.destinations import Destination
from app.client.errors import ClientError
from app.client.listings import Listings
from app.client.local_tree import Entry, LocalTree
from app.client.names import STANDARD, RemotePath
from app.client.progress_bars import OnProgress
from app.client.remote_tree import AddOnlyTree, RemoteTree
from app.client.replies import Item, moment_of, nanoseconds_of
from app.client.sender import Sender

_AHEAD = 3
"""How many of the coming folders are being listed while one is compared."""


class Put:
    def __init__(
        self, batch: Batch, local_tree: LocalTree, sender: Sender, *, allow_empty: bool
    ) -> None:
        self._batch = batch
        self._remote = remote = batch.remote
        self._local_tree = local_tree
        self._tree: RemoteTree = AddOnlyTree(remote) if remote.is_add_only else remote
        self._sender = sender
        self._allow_empty = allow_empty
        self._taken: set[RemotePath] = set()
        self._folders_to_date: list[Entry] = []

    def plan(self, sources: list[str], destination: str) -> None:
        state.drop_old_notes()
        target = Destination(self._tree, destination)
        if STANDARD in sources:
            if target.is_folder or len(sources) > 1:
                raise ClientError("usage", "Give standard input a name: put - NAME.")
            self._stream(STANDARD, producers.standard_input, target.path)
            return
        target.refuse_if_unclear(sources, self._sender.baselines)
        for source in sources:
            subject = {"local": source, "path": None}
            with self._batch.attempt(subject):
                entry = target.place(source, is_alone=len(sources) == 1)
                subject["path"] = names.as_text(entry.path)
                self._plan_argument(entry, is_contents=names.means_contents(source))
        self._sender.flush()
        if not (self._batch.dry_run or self._remote.is_add_only):
            self._batch.wait()  # Each new name in a folder moves its time.
            for folder in self._folders_to_date:
                self._batch.add_job(folder.subject, partial(self._set_time, folder))

    def plan_command(self, command: list[str], destination: str) -> None:
        target = Destination(self._tree, destination)
        if target.is_folder:
            raise ClientError("usage", "The output of a command needs a file's name.")
        # Only the program is named in messages, since its arguments may hold a password.
        self._stream(command[0], partial(producers.output_of, command), target.path)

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
                    self._sender.sealing,
                    on_progress,
                    allow_empty=self._allow_empty,
                )

        # On this thread: Ctrl-C also ends the program that feeds the pipe, and here the interrupt
        # comes first, so what it had written is not taken for a whole file.
        self._batch.transfer_now({"local": name, "path": names.as_text(path)}, "sent", None, send)

    def _plan_argument(self, entry: Entry, *, is_contents: bool) -> None:
        if stat.S_ISREG(entry.status.st_mode):
            self._file(entry, self._tree.file(entry.path))
            return
        if not entry.is_folder:
            raise ClientError("local_error", "It is no regular file. Pipe it to `put - NAME`.")
        folders = [(entry, _of_same_kind(self._tree.item(entry.path), entry))]
        listings = Listings(self._remote)
        while folders:
            for coming, there in folders[-_AHEAD:]:
                listings.expect(coming.path, there)
            folder, there = folders.pop()
            with self._batch.attempt(folder.subject):
                is_dated = bool(folder.path) and not (is_contents and folder is entry)
                folders += reversed(self._folder(folder, there, listings, is_dated=is_dated))

    def _folder(
        self, folder: Entry, there: Item | None, listings: Listings, *, is_dated: bool
    ) -> list[tuple[Entry, Item | None]]:
        """Queue the folder's files, and give its subfolders."""
        exists = there is not None or (not folder.below and self._tree.is_folder(folder.path))
        is_listable = exists and not self._remote.is_add_only
        listed = {item.name: item for item in listings.take(folder.path)} if is_listable else {}
        folders = []
        is_empty, gets_new_name = True, False
        for child in self._local_tree.children(folder):
            with self._batch.attempt(child.subject):
                item = _of_same_kind(listed.get(child.path[-1]), child)
                if child.is_folder:
                    folders.append((child, item))
                else:
                    self._file(child, item)
                is_empty, gets_new_name = False, gets_new_name or item is None
        if is_empty and not exists:
            self._make(folder)
        if is_dated and (gets_new_name or not there or not _has_time_of(folder, there)):
            self._folders_to_date.append(folder)
        return folders

    def _make(self, folder: Entry) -> None:
        if self._batch.dry_run:
            is_new = not self._tree.is_folder(folder.path)
        else:
            reply = self._remote.repeatable("PUT", names.route("folders", folder.path))
            is_new = reply.status_code == 201
        if is_new:
            self._batch.record(folder.subject, "made")

    def _file(self, file: Entry, there: Item | None) -> None:
        if file.path in self._taken:
            raise ClientError(
                "conflict", "Another file being sent has the same name on the server."
            )
        self._taken.add(file.path)
        self._sender.send_if_changed(file, there)

    def _set_time(self, folder: Entry) -> None:
        try:
            order = {"modified_at": moment_of(folder.status.st_mtime_ns).isoformat()}
            self._remote.repeatable("PATCH", names.route("folders", folder.path), json=order)
        except OverflowError:
            raise ClientError("local_error", "Its modification time is out of range.") from None
        except ClientError as error:
            if error.code != "not_found":  # It is made by its first file, and all may have failed.
                raise


def _has_time_of(folder: Entry, there: Item) -> bool:
    return file_times.could_be(folder.status.st_mtime_ns, nanoseconds_of(there.modified_at))


def _of_same_kind(item: Item | None, entry: Entry) -> Item | None:
    if item is not None and (item.type == "folder") != entry.is_folder:
        raise ClientError("conflict", f"The server has a {item.type} of that name.")
    return item
