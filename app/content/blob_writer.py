"""Writes one blob from a body. Every byte that is stored passes through here."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterable, Callable, Sequence
from functools import partial
from typing import get_args

from pydantic import BaseModel, ConfigDict

from app.content.ciphers import reporting_device_faults
from app.runtime.errors import StrongroomError
from app.runtime.ids import new_id
from app.store.pacing import StepSize
from app.store.store import Store
from app.vault import intents
from app.vault.manifest import BlobEntry
from app.vault.objects import Draft
from app.vault.vault import blob_key
from offload import single_frame
from offload.devices.contract import Kind
from offload.format import FRAME_SIZE, Buffer
from offload.sealing import Sealer
from offload.suites import Suite

EMBEDDED_UP_TO = FRAME_SIZE
"""A blob of one frame goes inside its manifest, and saves an object and its syncs."""

KINDS: tuple[Kind, ...] = get_args(Kind)
_NO_WORK: dict[str, int] = dict.fromkeys(KINDS, 0)

_MOST_PIECES = 256
"""The limit for one step, or a client that sends single bytes would cost an object for each."""


class Written(BaseModel):
    model_config = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex")

    blob: BlobEntry
    devices: dict[str, int]


def bytes_by_device(blobs: Sequence[Written]) -> dict[str, int]:
    total = _NO_WORK.copy()
    for each in blobs:
        for kind in KINDS:
            total[kind] += each.devices[kind]
    return total


def seal_embedded(
    store: Store, key: bytes, suite: Suite, kind: Kind | None, content: bytes
) -> tuple[Written, bytes]:
    """A blob of one frame, as its manifest's entry and tail."""
    store.reserve.hold()
    with reporting_device_faults():
        header, done = single_frame.seal(key, suite, [content], store.scheduler, kind)
    tail, size = header + done.output.data, len(content)
    blob = BlobEntry(
        id=new_id(), header=header, length=size, crc32=done.output.crc, embedded=(0, len(tail))
    )
    return Written(blob=blob, devices=_NO_WORK | {done.kind: size}), tail


class _Output:
    """Where sealed bytes go. If the writer took them itself, it and its sealer would form a cycle,
    and keep their keys and buffers until the next garbage collection."""

    def __init__(self, open_draft: Callable[[], Draft]) -> None:
        self.draft: Draft | None = None
        self._open_draft = open_draft

    def take(self, data: bytes | memoryview) -> None:
        if self.draft is None:
            self.draft = self._open_draft()
        self.draft.write(data)


class _HeldIntent:
    """Lets the clean-up free a blob whose writer dies before the manifest: see `vault.intents`."""

    def __init__(self, store: Store, version_id: bytes) -> None:
        self._vault = store.vault
        self._intent = intents.new(version_id)
        self._lock = store.locks.take(self._intent.lock_name)
        self._vault.after_manifest[version_id] = self._fulfil

    def record(self) -> None:
        self._vault.objects.put_marker(self._intent.key)

    def release(self) -> None:
        """The marker stays, so the clean-up removes any blob that the writer could not."""
        self._vault.after_manifest.pop(self._intent.version_id, None)
        self._lock.close()

    def _fulfil(self) -> None:
        with self._lock:
            self._lock.check()  # If the lock was lost, the blob may have been freed meanwhile.
        # The clean-up removes a leftover marker.
        with contextlib.suppress(OSError, StrongroomError):
            self._vault.objects.delete_marker(self._intent.key)


class BlobWriter:
    """All methods but `pump` wait for the disk, so they run on threads, one at a time.

    If the blob `is_whole_version`, `finish` must be followed by `Vault.put_manifest` or `discard`.
    Otherwise it is a piece that an upload's row accounts for.
    """

    def __init__(
        self,
        store: Store,
        manifest_id: bytes,
        key: bytes,
        suite: Suite,
        kind: Kind | None,
        *,
        is_whole_version: bool,
        expected_size: int = 0,
    ) -> None:
        self.id = blob_id = new_id()
        self.kind = kind
        self.size = 0
        """The bytes that `pump` has received."""
        self.lock = threading.RLock()
        self._store = store
        self._manifest_id = manifest_id
        self._output = output = _Output(
            lambda: store.vault.objects.draft(blob_key(manifest_id, blob_id), expected_size)
        )
        self._sealer = Sealer(key, suite, output.take, store.scheduler, kind=kind, checksum=True)
        self._discarded = False
        self._is_whole_version = is_whole_version
        self._intent: _HeldIntent | None = None

    async def pump(
        self, body: AsyncIterable[Buffer], check_size: Callable[[int], None]
    ) -> list[Buffer]:
        """Write the body, each step while the next arrives, and return what is left at its end."""
        pieces: list[Buffer] = []
        handed = 0
        writing: asyncio.Future[None] | None = None
        try:
            with StepSize(self._store.memory) as step_size:
                async for piece in body:
                    pieces.append(piece)
                    self.size += len(piece)
                    check_size(self.size)
                    # The sealer keeps a frame until a byte follows it, so that one is not ready.
                    ready = (self.size - 1) // FRAME_SIZE * FRAME_SIZE
                    if ready - handed >= step_size.nbytes or len(pieces) >= _MOST_PIECES:
                        if writing is not None:
                            await writing
                        writing = self._store.step(
                            self.kind, ready - handed, partial(self.write, pieces), syncs=False
                        )
                        pieces, handed = [], ready
                        step_size.advance()
                if writing is not None:
                    await writing
        finally:
            if writing is not None:
                writing.cancel()  # This also stops asyncio logging the step's failure as unseen.
        return pieces

    def finish(self, pieces: Sequence[Buffer]) -> Written:
        """Write the last pieces, and make the blob durable."""
        sealer, output = self._sealer, self._output
        with self.lock:
            self.write(pieces, last=True)
            if output.draft is not None:
                if self._is_whole_version:
                    self._intent = _HeldIntent(self._store, self._manifest_id)
                    self._intent.record()
                output.draft.commit()
                output.draft = None
        blob = BlobEntry(id=self.id, header=sealer.header, length=sealer.length, crc32=sealer.crc)
        return Written(
            blob=blob, devices={kind: sealer.bytes_by_kind.get(kind, 0) for kind in KINDS}
        )

    def discard(self) -> None:
        """Remove all that was written.

        Call it only when certain that nothing refers to the blob.
        """
        with self.lock:
            self._discarded = True
            if self._intent is not None:
                self._intent.release()
            self._sealer.abandon()
            if self._output.draft is not None:
                self._output.draft.abandon()
            self._store.vault.delete_blob(self._manifest_id, self.id)

    def write(self, pieces: Sequence[Buffer], *, last: bool = False) -> None:
        with self.lock, reporting_device_faults():
            if self._discarded:
                raise ValueError("This blob was discarded.")
            self._store.reserve.hold()
            self._sealer.write(pieces, last=last)
