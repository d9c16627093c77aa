"""An open store: what the write path, the read path and the features work with."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator, Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import ParamSpec, Self, TypeVar

from sqlalchemy import Connection, select

from app.db import locks
from app.db.catalogue import Catalogue
from app.db.locks import Lock
from app.db.reserve import Reserve
from app.db.schema import stores
from app.runtime import cores
from app.runtime.errors import DiskFullError, UnavailableError
from app.runtime.groups import Groups, Outcome
from app.runtime.settings import Settings, split_ports
from app.runtime.threads import BriefThreads, Threads
from app.store import revocation_records
from app.store.key_watch import KeyWatch
from app.store.pacing import Pool
from app.vault import durable, master
from app.vault.manifest import Manifest
from app.vault.vault import Vault
from offload import Scheduler
from offload.devices.contract import Kind
from offload.format import FRAME_SIZE

P = ParamSpec("P")
T = TypeVar("T")

_DISK_THREADS = 16
"""More than the cores, because most of them wait for a sync."""
_ACCELERATOR_THREADS = 8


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
        self._rings_when_ready: Hashable = None
        self._is_local = settings.store_url is None
        self._disk_threads = Threads(_DISK_THREADS, "disk")
        self._brief_threads = BriefThreads(_DISK_THREADS, "brief")
        self._sync_threads = Threads(_DISK_THREADS, "sync", cores.pin)
        self._manifests = Groups("manifests", self._put_manifests)
        catalogue.put_between(self._manifests)
        self._accelerator_threads: dict[Kind | None, Threads] = {
            "fpga": Threads(_ACCELERATOR_THREADS, "board"),
            "gpu": Threads(_ACCELERATOR_THREADS, "gpu"),
        }
        self._listing_threads = Threads(4, "listing")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._disk_threads.close()
        self._brief_threads.close()
        self._sync_threads.close()
        self._manifests.close()
        for threads in self._accelerator_threads.values():
            threads.close()
        self._listing_threads.close()
        if "scheduler" in vars(self):
            self.scheduler.close()
        self.keys.close()
        self._in_use.close()
        self.catalogue.close()

    def check_ready(self) -> None:
        """Raise `UnavailableError` unless the catalogue, the store and the keys are in order."""
        self.catalogue.read_now(lambda db: db.scalar(select(stores.c.id)))
        try:
            with contextlib.suppress(DiskFullError), durable.reporting_full_disk():
                tempfile.TemporaryFile(dir=self.settings.data).close()  # It may be read-only.
            found = self.vault.objects.probe("rings")
            if found is None or found != self._rings_when_ready:
                self.keys.look()
                self._rings_when_ready = found
        except OSError as error:
            raise UnavailableError("The object store can't be used.", str(error)) from None

    @contextlib.asynccontextmanager
    async def holding(self, name: str) -> AsyncIterator[Lock]:
        """Hold a lock exclusively, or raise `InUseError`."""
        taking = self.on_thread(self.locks.take, name)
        try:
            yield await asyncio.shield(taking)
        finally:
            await asyncio.shield(self._release(taking))

    async def _release(self, taking: asyncio.Future[Lock]) -> None:
        await asyncio.wait([taking])
        if taking.exception() is None:
            await self.on_thread(taking.result().close)

    @cached_property
    def scheduler(self) -> Scheduler:
        """The scheduler starts at first use, since commands that manage accounts need no device."""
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
        return self._disk_threads.start(partial(function, *args, **kwargs))

    def step(
        self, kind: Kind | None, size: int, work: Callable[[], T], *, syncs: bool = True
    ) -> asyncio.Future[T]:
        """Start a step of a transfer, over about `size` bytes.

        A transfer that names a board, or a GPU on standby, waits for seconds, and must not hold
        up the others.
        """
        if kind in self._accelerator_threads:
            return self._accelerator_threads[kind].start(work)
        if size > FRAME_SIZE or not self._is_local:
            return self._disk_threads.start(work)
        waits = syncs and not durable.syncs_are_quick()
        return (self._sync_threads if waits else self._brief_threads).start(work)

    def put_manifest(
        self, kind: Kind | None, size: int, describe: Callable[[], Manifest]
    ) -> asyncio.Future[None]:
        """Start the last step of an upload. Small files in a folder share their syncs."""
        if kind in self._accelerator_threads or size > FRAME_SIZE or not self._is_local:
            return self.step(kind, size, lambda: self.vault.put_manifest(describe()))
        return self._manifests.submit(describe)

    def _put_manifests(self, group: Sequence[Callable[[], Manifest]]) -> list[Outcome]:
        """If anything fails, each is tried alone, so that it has only its own fault."""
        try:
            self.vault.put_manifests([describe() for describe in group])
        except Exception as error:
            return (
                [self._put_manifests([each])[0] for each in group] if group[1:] else [(None, error)]
            )
        return [(None, None)] * len(group)

    def store_revocations(self) -> None:
        revocation_records.store_or_explain(self.catalogue, self.vault, self.reserve)

    async def read_long(self, query: Callable[[Connection], T]) -> T:
        """A query that may take long stays out of the queue of short ones."""
        return await self._listing_threads.start(partial(self.catalogue.read_now, query))
