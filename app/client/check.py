"""`check`: compares local files with the server's by their checksums, and downloads nothing."""

import stat
from functools import partial

from app.client import local_file, names
from app.client.baselines import Baselines
from app.client.batch import Batch
from app.client.destinations import Destination
from app.client.errors import ClientError
from app.client.local_tree import Entry, LocalTree
from app.client.replies import Item


class Check:
    def __init__(
        self, batch: Batch, local_tree: LocalTree, baselines: Baselines, *, one_way: bool
    ) -> None:
        self._batch = batch
        self._remote = batch.remote
        self._local_tree = local_tree
        self._baselines = baselines
        self._one_way = one_way

    def plan(self, source: str, destination: str) -> None:
        """The arguments are read as `put` reads them."""
        subject = {"local": source, "path": None}
        with self._batch.attempt(subject):
            top = Destination(self._remote, destination).place(source, is_alone=True)
            subject["path"] = names.as_text(top.path)
            if not (top.is_folder or stat.S_ISREG(top.status.st_mode)):
                raise ClientError("local_error", "It is no regular file.")
            if (item := self._remote.item(top.path)) is None and top.path:
                raise ClientError("not_found", f"The server has no {subject['path']}.")
            folders = self._compare(top, item) if top.path else [top]
            while folders:
                folder = folders.pop()
                with self._batch.attempt(folder.subject):
                    folders += reversed(self._folder(folder))

    def _folder(self, folder: Entry) -> list[Entry]:
        """Queue the folder's files, and give the subfolders that both sides have."""
        listed = {item.name: item for item in self._remote.children(folder.path)}
        folders = []
        for child in self._local_tree.children(folder):
            folders += self._compare(child, listed.pop(child.path[-1], None))
        for name, item in () if self._one_way else listed.items():
            below, is_folder = (*folder.below, name), item.type == "folder"
            if not self._local_tree.excludes.match(below, is_folder=is_folder):
                subject = {"path": names.as_text((*folder.path, name)), "local": None}
                self._batch.record(subject, "only_remote", type=item.type)
        return folders

    def _compare(self, entry: Entry, item: Item | None) -> list[Entry]:
        kind = "folder" if entry.is_folder else "file"
        if item is None:
            self._batch.record(entry.subject, "only_local", type=kind)
        elif item.type != kind:
            self._batch.record(entry.subject, "different", by="type")
        elif entry.is_folder:
            return [entry]
        elif item.size != entry.status.st_size:
            self._batch.record(entry.subject, "different", by="size")
        else:
            self._batch.add_job(entry.subject, partial(self._compare_bytes, entry, item))
        return []

    def _compare_bytes(self, entry: Entry, item: Item) -> None:
        if (crc32 := self._remote.crc32(entry.path, item)) is None:
            raise ClientError("data_damaged", "The server can't tell its checksum.")
        sha256, baseline = item.sha256, self._baselines.find(entry.path, entry.local)
        if sha256 is None and baseline is not None and baseline.etag == item.etag:
            sha256 = bytes.fromhex(baseline.sha256)
        with local_file.opened(entry.local) as file:
            file.checksum_up_to(file.size, self._remote.check_running)
        ours = file.checksums
        is_same = (ours.size, ours.crc32) == (item.size, crc32) and sha256 in (None, ours.sha256)
        status, by = "same" if is_same else "different", "crc32" if sha256 is None else "sha-256"
        self._batch.record(entry.subject, status, by=by, size=item.size)
