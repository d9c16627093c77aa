"""A file or a folder that an actor has opened, to fetch its bytes."""

from collections.abc import AsyncGenerator, Sequence
from functools import partial

from app.content.download import Download
from app.fs import feed, walk
from app.fs.context import Audited, Context
from app.fs.item import Item
from app.fs.walk import Entry, Rename
from offload.devices.contract import Kind


class OpenFile:
    """One version, which stays the same and stays readable whatever happens to its file."""

    def __init__(self, context: Context, item: Item, device: Kind | None = None) -> None:
        assert item.version is not None
        self.item = item
        self.content = Download(context.store, item.version, device)
        self.shows_checksums = context.actor.sees_checksums
        self._context = context

    async def has_its_second(self) -> bool:
        """Whether a date to the second tells this content from all that was at its path before."""
        return await self._context.read_long(partial(feed.has_its_second, file=self.item))


class OpenFolder:
    def __init__(self, context: Context, item: Item, only: Sequence[bytes] | None) -> None:
        self.item = item
        self.store = context.store
        self._context = context
        self._only = only

    def walk(self, rename: Rename, as_of: int | None = None) -> AsyncGenerator[Entry, None]:
        return walk.walk(self._context, self.item, self._only, rename, as_of)

    def open(self, file: Item) -> Download:
        """A file that the walk has given."""
        assert file.version is not None
        context = self._context
        context.report(Audited(context, "file.read", file.path, file.id, "in a zip", is_part=True))
        return Download(context.store, file.version)
