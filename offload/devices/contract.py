"""What every device does, and the work that it is given."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from offload.errors import DamagedFrameError
from offload.format import EPOCH_FRAMES, FRAME_SIZE, Buffer, frame_count
from offload.suites import SUITES, Suite

Kind = Literal["cpu", "gpu", "fpga"]
Direction = Literal["seal", "open"]

BATCH_FRAMES = 16
FULL_BATCH = BATCH_FRAMES * FRAME_SIZE
"""The most that a stream puts in one batch: 1 MiB, which stays in a CPU's cache."""


def batch_room(first: int) -> int:
    """The most frames in a batch that begins at frame `first`. None crosses an epoch."""
    return min(BATCH_FRAMES, EPOCH_FRAMES - first % EPOCH_FRAMES)


class Frame(NamedTuple):
    """A length header's fields, in their stored order."""

    length: int
    last: bool
    number: int


@dataclass(frozen=True, slots=True)
class Batch:
    """Consecutive frames of one epoch of one blob."""

    direction: Direction
    suite: Suite
    keys: bytes = field(repr=False)
    first: int
    """The number of the first frame."""
    length: int
    """The length of the plaintext: whole frames, unless `last`."""
    last: bool
    """Whether the batch ends the blob."""
    pieces: Sequence[Buffer] = field(repr=False)
    """When sealing, the plaintext, cut anywhere. When opening, the stored frames in one piece."""
    checksum: bool = False
    bare: bool = False
    """For benchmarks and test data: `keys` is the cipher's own key, and `run_bare` does it."""

    def frames(self) -> Iterator[Frame]:
        count = frame_count(self.length)
        for index in range(count):
            length = min(FRAME_SIZE, self.length - index * FRAME_SIZE)
            yield Frame(length, self.last and index == count - 1, self.first + index)


class Output(NamedTuple):
    data: bytes | memoryview
    crc: int
    """The CRC-32 of the plaintext, computed by the host; 0 unless the batch asked for it."""


class Keystream(Protocol):
    """Keystream that was fetched ahead of its data. It is wiped as it is used, or when dropped."""

    def apply(self, batch: Batch) -> Output | None:
        """Seal or open the batch, or raise `WrongResultError` if the keystream fails its check.

        It gives None unless it holds unused keystream for all the batch's frames.
        """

    def release(self) -> None:
        """Wipe what is left, and give the memory back."""


class Device(ABC):
    """Something that seals and opens frames. All devices give the same bytes.

    A device never writes to a batch's input, so a failed batch can be tried again elsewhere, and
    each call returns memory of its own. Up to `concurrency` threads call it at once;
    a device of kind `cpu` takes any number, since it also checks the others' work.

    `DamagedFrameError` names the lowest frame whose length header or tag is wrong, and then no
    plaintext is returned. Any other exception is the device's fault, and worth a retry elsewhere.
    """

    name: str
    kind: Kind
    detail: str = ""
    suites: Collection[str] = tuple(SUITES)
    twinned: Collection[str] = ()
    """The suites for which it makes only keystream, twice, and raises `WrongResultError` itself."""
    on_demand: bool = False
    """Whether `connect` takes so much time and memory that it should wait until there is work."""
    concurrency: int = 1
    depth: int = 1
    """How many batches of one stream it takes at once to keep the device busy."""
    merges_up_to: int = 0
    """The most plaintext bytes that `run_many` takes. 0 if merging gains the device nothing."""
    slow: bool = False
    """Whether a frame takes so long that the self-test should make do with few full ones."""
    simulated: bool = False
    grace: float = 0
    """The seconds that its own retries may add to a call."""

    def connect(self) -> None:  # noqa: B027
        """Called before each self-test, and may change `suites`. Raises if the device is away."""

    def fetch(self, batch: Batch) -> Keystream | None:
        """Make the keystream of a twinned batch that has no pieces yet. None if there's no room."""
        return None

    def poll(self) -> None:  # noqa: B027
        """Called now and then while the device is idle. Raises if it has gone."""

    def tidy(self) -> None:  # noqa: B027
        """Called often, busy or not, to wipe what has grown old. It must not wait or raise."""

    def free(self) -> None:  # noqa: B027
        """Wipe and give back its memory, while no call runs. It may wait, and may raise."""

    def close(self) -> None:  # noqa: B027
        """Release whatever another process may want, such as a port."""

    @abstractmethod
    def run(self, batch: Batch) -> Output:
        """Seal or open the batch."""

    def run_many(self, batches: Sequence[Batch]) -> list[Output | DamagedFrameError]:
        """Do batches of one suite and direction, of any keys. Damage fails only its own batch."""
        results: list[Output | DamagedFrameError] = []
        for batch in batches:
            try:
                results.append(self.run(batch))
            except DamagedFrameError as error:
                results.append(error)
        return results

    @abstractmethod
    def bare(self, suite: Suite, key: bytes, nonce: bytes, data: Buffer, aad: bytes = b"") -> bytes:
        """Encrypt with no frames and no key derivation: for benchmarks and test data only.

        An AEAD appends its tag. The others take no `aad` and make no tag. `3des` with an 8-byte
        key is single DES.
        """

    def run_bare(self, batch: Batch) -> Output:
        """Give the ciphertext alone, with no length header and no tag.

        Each frame is a message whose nonce or IV is its number. The keystream of a legacy suite
        runs on from frame to frame.
        """
        suite, data = batch.suite, memoryview(b"".join(batch.pieces))
        step = len(data) if suite.legacy else FRAME_SIZE
        parts = []
        for start in range(0, len(data), step):
            count = (batch.first * FRAME_SIZE + start) // (suite.bytes_per_count or FRAME_SIZE)
            message, nonce = data[start : start + step], count.to_bytes(suite.nonce_size)
            parts.append(memoryview(self.bare(suite, batch.keys, nonce, message))[: len(message)])
        return Output(parts[0] if len(parts) == 1 else b"".join(parts), 0)

    def do(self, batch: Batch) -> Output:
        return self.run_bare(batch) if batch.bare else self.run(batch)


@dataclass(frozen=True, slots=True)
class Absent:
    """A device that was looked for and can't be used."""

    name: str
    kind: Kind
    reason: str


class MergingDevice(Device):
    """A device that does many batches in one call, so `run` is a special case of `run_many`."""

    def run(self, batch: Batch) -> Output:
        [result] = self.run_many([batch])
        if isinstance(result, DamagedFrameError):
            raise result
        return result

    @abstractmethod
    def run_many(self, batches: Sequence[Batch]) -> list[Output | DamagedFrameError]: ...
