"""Lists the folders of a tree on the server in few requests, and ahead of their turn."""

import threading
from contextlib import suppress

from app.client import names
from app.client.errors import ClientError, StoppedError
from app.client.names import RemotePath
from app.client.remote import Remote
from app.client.replies import Item, Matches

_MOST_FILES = 2000
"""A folder with no more than this under it is listed with all its subfolders."""
_MOST_PAGES = 4


class Listings:
    """For one walk of one tree. If listing ahead fails, a folder is listed in its turn."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self._known: dict[RemotePath, list[Item]] = {}
        self._threads: dict[RemotePath, threading.Thread] = {}

    def expect(self, path: RemotePath, folder: Item | None) -> None:
        """Begin to list this folder, if it is there."""
        if folder is not None and path not in self._known and path not in self._threads:
            # A daemon, so that Ctrl-C needn't wait for a server that has gone silent.
            thread = threading.Thread(target=self._list, args=(path, folder), daemon=True)
            self._threads[path] = thread
            thread.start()

    def take(self, path: RemotePath) -> list[Item]:
        if thread := self._threads.pop(path, None):
            thread.join()
        known = self._known.pop(path, None)
        return list(self._remote.children(path)) if known is None else known

    def _list(self, path: RemotePath, folder: Item) -> None:
        with suppress(ClientError, StoppedError):
            if folder.files is None or folder.files > _MOST_FILES:
                self._known[path] = list(self._remote.children(path))
            else:
                self._known.update(self._all_under(path))

    def _all_under(self, top: RemotePath) -> dict[RemotePath, list[Item]]:
        found: dict[RemotePath, list[Item]] = {top: []}
        params = {"path": names.as_text(top)}
        for _ in range(_MOST_PAGES):
            reply = self._remote.once("GET", "search", params=params)
            page = self._remote.parse(Matches, reply)
            for item in page.items:
                path = tuple(item.path.split("/"))
                found.setdefault(path[:-1], []).append(item)
                if item.type == "folder":
                    found.setdefault(path, [])
            if page.next_cursor is None:
                return found
            params["cursor"] = page.next_cursor
        return {}
