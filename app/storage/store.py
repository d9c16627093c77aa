"""An open store: what the write path, the read path and the features work with."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cached_property, partial
from typing import ParamSpec, Self, TypeVar

from sqlalchemy import Connection, select

from app.errors import UnavailableError
from app.settings import Settings, split_ports
from app.storage import listing, locks, search
from app.storage.catalogue import Catalogue
from app.storage.key_watch import KeyWatch
from app.storage.listing import BY_NAME, Order, Page, Position
from app.storage.locks import Lock
from app.storage.pacing import Pool
from app.storage.paths import TreePath
from app.storage.reserve import Reserve
from app.storage.roster import Rosters
from app.storage.schema import stores
from app.storage.tree import Tree
from app.vault import master
from app.vault.vault import Vault
from offload import Scheduler
from offload.devices.contract import Kind

P = ParamSpec("P")
T = TypeVar("T")

_DISK_THREADS = 16
"""More than the cores, because most of them wait for a sync."""
_BOARD_THREADS = 8


class Store:
    def __init__(self, settings: Settings, vault: Vault, catalogue: Catalogue) -> None:
        self.settings = settings
        self.vault = vault
        self.catalogue = catalogue
        self.locks = catalogue.locks
        self.keys = KeyWatch(
            vault, catalogue, lambda: master.unlock_newest(vault.objects, settings).ring
        )
        self._in_use = self.locks.wait_for(locks.IN_USE, shared=True)
        self.reserve = Reserve(settings.data)
        self.memory = Pool()
        self.garbage_waiting = asyncio.Event()
        self._rosters = Rosters()
        self._disk_threads = ThreadPoolExecutor(_DISK_THREADS, "disk")
        self._board_threads = ThreadPoolExecutor(_BOARD_THREADS, "board")
        self._listing_threads = ThreadPoolExecutor(2, "listing")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._disk_threads.shutdown()
        self._board_threads.shutdown()
        self._listing_threads.shutdown()
        if "scheduler" in vars(self):
            self.scheduler.close()
        self.keys.close()
        self._in_use.close()
        self.catalogue.close()

    def check_ready(self) -> None:
        """Raise `UnavailableError` unless the catalogue, the store and the keys are in order."""
        self.catalogue.read_now(lambda db: db.scalar(select(stores.c.id)))
        try:
            self.keys.look()
        except OSError as error:
            raise UnavailableError("The object store can't be used.", str(error)) from None

    @contextlib.asynccontextmanager
    async def holding(self, name: str) -> AsyncIterator[Lock]:
        """Hold a lock alone, or raise `InUseError`."""
        taking = self._disk_threads.submit(self.locks.take, name)

        def release() -> None:
            if taking.exception() is None:
                taking.result().close()

        try:
            yield await asyncio.shield(asyncio.wrap_future(taking))
        finally:
            await asyncio.shield(self.on_thread(release))

    @cached_property
    def scheduler(self) -> Scheduler:
        """Started at first use, since commands that manage accounts need no device."""
        settings = self.settings
        return Scheduler(
            policy=settings.policy,
            verify=settings.verify,
            spill_delay=settings.spill_delay,
            fpga=split_ports(settings.fpga),
            fpga_baud=settings.fpga_baud,
        )

    def on_thread(
        self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Start work that waits for a disk or a device. Once started, it runs to its end."""
        return self.on_thread_for(None, function, *args, **kwargs)

    def on_thread_for(
        self, kind: Kind | None, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Transfers that ask for a board wait for seconds, and must not hold up the others."""
        threads = self._board_threads if kind == "fpga" else self._disk_threads
        work = partial(copy_context().run, function, *args, **kwargs)  # For the request's id.
        return asyncio.get_running_loop().run_in_executor(threads, work)

    async def read(self, space_id: bytes, query: Callable[[Tree], T]) -> T:
        return await self.catalogue.read(partial(self._in_tree, space_id, query))

    async def write(self, space_id: bytes, change: Callable[[Tree], T]) -> T:
        return await self.catalogue.write(partial(self._in_tree, space_id, change))

    async def list(
        self,
        space_id: bytes,
        path: TreePath,
        after: Position | str | None,
        limit: int,
        order: Order = BY_NAME,
    ) -> Page:
        """In the order of the names, a name will do for a position."""
        start = Position(after) if isinstance(after, str) else after
        return await self._read_long(
            space_id, lambda tree: listing.page(tree, self._rosters, path, order, start, limit)
        )

    async def search(
        self, space_id: bytes, path: TreePath, text: str, after: search.Position | None, limit: int
    ) -> search.Matches:
        return await self._read_long(
            space_id, lambda tree: search.page(tree, self._rosters, path, text, after, limit)
        )

    async def _read_long(self, space_id: bytes, query: Callable[[Tree], T]) -> T:
        """A large folder takes long, so listings stay out of the queue of short queries."""
        work = partial(self.catalogue.read_now, partial(self._in_tree, space_id, query))
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._listing_threads, copy_context().run, work)

    def _in_tree(self, space_id: bytes, function: Callable[[Tree], T], db: Connection) -> T:
        return function(Tree(db, self.vault.ring, space_id))
