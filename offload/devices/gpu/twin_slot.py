"""A stream with its own memory, which makes one run of keystream at a time, and its twin.

    on the card:  the stream's request | the twin's request | the digest key      one copy in
                  the stream's tables | the digest's tables
                  the twin's digests | the stream                                 one copy out
                  the twin

Neither plaintext nor the key of a tag ever reaches the card. The request mirrors that of
cuda/keystream.cuh.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from offload.devices.gpu.card import Bytes, Card
from offload.devices.gpu.kernels import DIGEST, GCM_SET_UP, TWIN_RECIPES
from offload.devices.gpu.layout import SCHEDULE_SIZE
from offload.format import EPOCH_FRAMES, FRAME_SIZE, TAG_SIZE, Buffer, frame_count
from offload.suites import Suite

DIGESTS_SIZE = EPOCH_FRAMES * TAG_SIZE
"""A result begins with this much room for digests, and the keystream follows."""

REQUEST = struct.Struct("<24sIIQQ")
DIGEST_KEY = struct.Struct("<32sI")
_REQUESTS_SIZE = 256
_TABLES_SIZE = 3 * 16 * 48 * 4  # The key masks of 3-DES, which outweigh SEAL's tables.

_TWIN_REQUEST_AT = REQUEST.size
_DIGEST_KEY_AT = 2 * REQUEST.size
_TABLES_AT = _REQUESTS_SIZE
_SCHEDULE_AT = _TABLES_AT + _TABLES_SIZE
_DIGESTS_AT = _SCHEDULE_AT + SCHEDULE_SIZE
_STREAM_AT = _DIGESTS_AT + DIGESTS_SIZE


class Request(NamedTuple):
    suite: Suite
    key: Buffer
    counter: int
    length: int
    first: int = 0
    digest_key: bytes | None = None
    """None leaves out the twin, for a caller that checks the stream in another way."""


class TwinSlot:
    def __init__(self, card: Card, frames: int = EPOCH_FRAMES) -> None:
        self.stream = card.stream()
        self._requests = card.pin(_REQUESTS_SIZE)
        self._requests[:] = 0
        self._memory = card.allocate(_STREAM_AT + 2 * frames * FRAME_SIZE)
        self._unwiped = 0
        """The bytes of the card's memory that may still hold keys or keystream."""
        self._late: Bytes | None = None
        """The result of a failed call, which the stream may write to until it has drained."""

    def make(self, request: Request, result: Bytes) -> None:
        """Fill pinned memory with the digests and the stream. After an error, don't reuse it."""
        self.wipe()
        self._late = result
        with self.loaded(request):
            self.launch_stream(request)
            if request.digest_key is not None:
                self.launch_twin(request)
            size = DIGESTS_SIZE + request.length
            self.stream.download(result[:size], self._memory.ptr + _DIGESTS_AT)
            self.stream.zero(self._memory.ptr, self._unwiped)
            self.stream.wait()
            self._unwiped, self._late = 0, None

    @contextmanager
    def loaded(self, request: Request) -> Iterator[None]:
        """Send the request. On any exit, wipe the keys and the card."""
        _, key, counter, length, first, digest_key = request
        self._unwiped = _STREAM_AT + 2 * frame_count(length) * FRAME_SIZE
        requests = self._requests.data
        try:
            for at in (0, _TWIN_REQUEST_AT):
                REQUEST.pack_into(requests, at, b"", len(key), length, counter, first)
                requests[at : at + len(key)] = key
            DIGEST_KEY.pack_into(requests, _DIGEST_KEY_AT, digest_key or b"", 32)
            self.stream.upload(self._memory.ptr, self._requests)
            yield
        finally:
            try:
                self.wipe()
            finally:
                requests[:] = bytes(_REQUESTS_SIZE)

    def launch_stream(self, request: Request) -> None:
        recipe, base = TWIN_RECIPES[request.suite.name], self._memory.ptr
        pointers = (base, base + _TABLES_AT, base + _STREAM_AT)
        self.stream.launch(recipe.set_up, 1, pointers)
        self.stream.launch(recipe.stream, frame_count(request.length), pointers)

    def launch_twin(self, request: Request) -> None:
        base, frames, launch = self._memory.ptr, frame_count(request.length), self.stream.launch
        its_request, schedule = base + _TWIN_REQUEST_AT, base + _SCHEDULE_AT
        twin = base + _STREAM_AT + frames * FRAME_SIZE
        launch(TWIN_RECIPES[request.suite.name].twin, frames, (its_request, 0, twin))
        launch(GCM_SET_UP, 1, (0, schedule, base + _DIGEST_KEY_AT, 0))
        launch(DIGEST, frames, (its_request, schedule, twin, base + _DIGESTS_AT))

    def wipe(self) -> None:
        """Wipe the card and drain the stream. If that fails, the next call tries first."""
        if not self._unwiped:
            return
        try:
            try:
                self.stream.zero(self._memory.ptr, self._unwiped)
            finally:
                self.stream.wait()
        finally:
            if self._late is not None:
                self._late[:] = 0
        self._unwiped, self._late = 0, None
