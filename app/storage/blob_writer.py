"""Writes one blob from a body. Every byte that is stored passes through here."""

import asyncio
import threading
from collections.abc import AsyncIterable, Callable, Sequence
from functools import partial
from typing import get_args

from pydantic import BaseModel, ConfigDict

from app.storage.ciphers import reporting_device_faults
from app.storage.pacing import Pace
from app.storage.schema import new_id
from app.storage.store import Store
from app.vault.manifest import BlobEntry
from app.vault.objects import Draft
from app.vault.vault import blob_key
from offload.devices.contract import Kind
from offload.format import FRAME_SIZE, Buffer
from offload.sealing import Sealer
from offload.suites import Suite

EMBEDDED_UP_TO = FRAME_SIZE
"""A blob of one frame goes inside its manifest, and saves an object and its syncs."""

KINDS: tuple[str, ...] = get_args(Kind)

_MOST_PIECES = 256
"""In a step. A client that sends single bytes would otherwise cost an object for each."""


class Written(BaseModel):
    model_config = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex")

    blob: BlobEntry
    devices: dict[str, int]


class BlobWriter:
    """All but `pump` wait for the disk, so they run on threads, and they take turns."""

    def __init__(
        self,
        store: Store,
        manifest_id: bytes,
        key: bytes,
        suite: Suite,
        kind: Kind | None,
        *,
        may_embed: bool,
        expected_size: int = 0,
    ) -> None:
        self.id = new_id()
        self.kind = kind
        self.embedded = b""
        """The whole blob, if it was small enough to need no object."""
        self.size = 0
        """Of what `pump` has received."""
        self.turn = threading.RLock()
        self._store = store
        self._manifest_id = manifest_id
        self._may_embed = may_embed
        self._expected_size = expected_size
        self._sealer = Sealer(key, suite, self._take, store.scheduler, kind=kind, checksum=True)
        self._draft: Draft | None = None
        self._discarded = False

    async def pump(
        self, body: AsyncIterable[Buffer], check_size: Callable[[int], None]
    ) -> list[Buffer]:
        """Write the body, each step while the next arrives, and return what is left at its end."""
        pieces: list[Buffer] = []
        held = 0
        writing: asyncio.Future[None] | None = None
        try:
            with Pace(self._store.memory) as pace:
                async for piece in body:
                    pieces.append(piece)
                    held += len(piece)
                    self.size += len(piece)
                    check_size(self.size)
                    if held >= pace.size or len(pieces) >= _MOST_PIECES:
                        if writing is not None:
                            await writing
                        writing = self._store.step(
                            self.kind, held, partial(self.write, pieces), syncs=False
                        )
                        pieces, held = [], 0
                        pace.advance()
                if writing is not None:
                    await writing
        finally:
            if writing is not None:
                writing.cancel()  # Also marks its own failure, if any, as seen.
        return pieces

    def finish(self, pieces: Sequence[Buffer]) -> Written:
        """Write the last pieces, and make the blob durable."""
        with self.turn:
            self.write(pieces, last=True)
            if self._draft is not None:
                self._draft.commit()
                self._draft = None
        sealer = self._sealer
        blob = BlobEntry(
            id=self.id,
            header=sealer.header,
            length=sealer.length,
            crc32=sealer.crc,
            embedded=(0, len(self.embedded)) if self.embedded else None,
        )
        devices = dict.fromkeys(KINDS, 0) | {
            str(kind): n for kind, n in sealer.bytes_by_kind.items()
        }
        return Written(blob=blob, devices=devices)

    @property
    def was_sampled(self) -> bool:
        """Whether some of its frames were taken from a GPU unchecked."""
        return bool(self._sealer.trust.makers)

    def check_devices(self) -> None:
        """The last word before the commit: has a device that we relied on been caught out?"""
        with reporting_device_faults():
            self._sealer.trust.check()

    def discard(self) -> None:
        """Remove all that was written. Only for a blob that surely nothing points at."""
        with self.turn:
            self._discarded = True
            self._sealer.abandon()
            if self._draft is not None:
                self._draft.abandon()
            self._store.vault.delete_blob(self._manifest_id, self.id)

    def write(self, pieces: Sequence[Buffer], *, last: bool = False) -> None:
        with self.turn, reporting_device_faults():
            if self._discarded:
                raise ValueError("This blob was discarded.")
            self._store.reserve.hold()
            self._sealer.write(pieces, last=last)

    def _take(self, data: bytes | memoryview) -> None:
        if self._draft is None:
            if self._may_embed and self._sealer.length <= EMBEDDED_UP_TO:
                self.embedded += data
                return
            key = blob_key(self._manifest_id, self.id)
            self._draft = self._store.vault.objects.draft(key, self._expected_size)
        self._draft.write(data)
