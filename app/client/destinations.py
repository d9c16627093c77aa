"""Where on the server a local argument belongs, and the slips that a shell's pattern makes."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from app.client import names
from app.client.baselines import Baselines
from app.client.errors import ClientError
from app.client.local_tree import Entry
from app.client.names import RemotePath
from app.client.remote_tree import RemoteTree


class Destination:
    def __init__(self, tree: RemoteTree, text: str) -> None:
        self.path = names.parse(text)
        self._tree = tree
        self._text = text
        self._inside = names.names_a_folder(text)
        self.is_folder = self._inside or tree.is_folder(self.path)

    def place(self, source: str, *, is_alone: bool) -> Entry:
        entry = Entry.of_argument(source, self.path)
        # A lone folder becomes the destination, so that a second run finds its own copy.
        goes_inside = self._inside if entry.is_folder and is_alone else self.is_folder
        if goes_inside and not names.means_contents(source):
            return entry._replace(path=(*self.path, names.for_server(entry.local.name)))
        return entry

    def refuse_if_unclear(self, sources: list[str], baselines: Baselines) -> None:
        if len(sources) > 1 and not self.is_folder:
            raise ClientError("usage", "Several sources go into a folder: end its name with /.")
        if self._is_last_source(sources, baselines):
            meant = ("" if Path(self._text).is_absolute() else "/") + names.as_text(self.path)
            raise ClientError(
                "usage",
                f"{self._text} is here too. To send it as well, add a folder after it, such as /. "
                f"If it is the place on the server, write it as {meant}{'/' * self._inside}",
            )

    def _is_last_source(self, sources: list[str], baselines: Baselines) -> bool:
        """Whether REMOTE looks like the last match of a shell pattern, as in `put *`."""
        path, last = self.path, Path(self._text)
        others = [Path(source) for source in sources]
        # `put */` ends every match with a slash. A slash after REMOTE alone was typed on purpose.
        if not path or (self._inside and not sources[-1].endswith("/")):
            return False
        if others[-1].is_absolute() != last.is_absolute() or not os.path.exists(last):  # noqa: PTH110
            return False
        with suppress(OSError):
            if any(map(last.samefile, others)):
                return False
        if self.is_folder and all(other.is_relative_to(last) for other in others):
            return False  # As in `put work/* work`.
        if self._tree.is_folder(path):
            return last.is_dir() and self._is_copy_of_folder(last, baselines)
        find = partial(baselines.find, path)
        return self._tree.file(path) is None or bool(find(last) and not find(others[-1]))

    def _is_copy_of_folder(self, local_top: Path, baselines: Baselines) -> bool:
        """Whether a file in the server's folder was last put from, or got into, the local one.

        A folder with no files has no baselines, so it counts as a copy.
        """
        folders: list[tuple[RemotePath, Path]] = [(self.path, local_top)]
        may_hold_files = False
        while folders:
            path, local = folders.pop()
            try:
                spellings = names.spellings(child.name for child in local.iterdir())
            except OSError:
                spellings = {}
            for item in self._tree.children(path):
                name = names.for_disk(item.name)
                child = (*path, item.name), local / spellings.get(name, name)
                if item.type == "file" and baselines.find(*child):
                    return True
                if item.type == "folder" and name in spellings:
                    folders.append(child)
                else:
                    may_hold_files = True
        return not may_hold_files
