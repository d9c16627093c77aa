"""The host's CPU time for a large transfer with a simulated GPU, beside that of the CPU alone."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial

import offload
from bench.ciphers import on_cores
from bench.instant_card import InstantCard, InstantGpu
from bench.report import Row, compare, in_turns
from offload.devices.contract import FULL_BATCH, Batch, Kind
from offload.devices.cpu import CpuDevice
from offload.format import EPOCH_KEYS_SIZE, FRAME_SIZE
from offload.opening import Opener
from offload.sealing import Sealer
from offload.suites import SUITES, Suite

_SIZE = 256 << 20
_TARGETS = {"3des": 0.35, "seal": 0.75}
_CALLS = 500


class _Transfers:
    """They go as the server's do: 1 MiB at a time, with the CRC-32."""

    def __init__(self, suite: Suite, scheduler: offload.Scheduler) -> None:
        self._suite, self._scheduler, self._key = suite, scheduler, offload.new_key()
        self._plaintext, blob = os.urandom(FULL_BATCH), bytearray()
        self.seal("cpu", blob.extend)
        self._blob = memoryview(bytes(blob))  # As read from a file. A mutable one would be copied.

    def seal(self, kind: Kind, sink: Callable[[bytes | memoryview], object] = len) -> None:
        sealer = Sealer(self._key, self._suite, sink, self._scheduler, kind=kind, checksum=True)
        for left in range(_SIZE, 0, -FULL_BATCH):
            sealer.write([self._plaintext], last=left == FULL_BATCH)
        if sealer.bytes_by_kind[kind] != _SIZE:
            raise RuntimeError(f"The {kind} did not do all the work.")

    def open(self, kind: Kind) -> None:
        def read_at(offset: int, size: int) -> memoryview:
            return self._blob[offset : offset + size]

        opener = Opener(self._key, read_at, self._scheduler, kind=kind, checksum=True)
        for _ in opener.frames(0, _SIZE // FRAME_SIZE):
            pass


def run(rounds: int) -> Iterator[Row]:
    gpu = InstantGpu(card := InstantCard())

    def cpu_seconds(work: Callable[[], object]) -> float:
        began = time.process_time() - card.cpu_seconds
        work()
        return time.process_time() - card.cpu_seconds - began

    # On one core the simulated card can't slow the host's work by running beside it.
    with on_cores([0]), offload.Scheduler([CpuDevice(1), gpu]) as scheduler:
        scheduler.wait_until_tested()
        for name, target in _TARGETS.items():
            transfers = _Transfers(SUITES[name], scheduler)
            for verb, work in (("Sealing", transfers.seal), ("Opening", transfers.open)):
                kinds: tuple[Kind, ...] = ("gpu", "cpu")
                runs = {str(kind): partial(cpu_seconds, partial(work, kind)) for kind in kinds}
                spent = in_turns(runs, rounds)
                ours, alone = ([each * 2**30 / _SIZE for each in spent[kind]] for kind in kinds)
                title = f"{verb} `{name}`, simulated GPU: the host's CPU"
                yield compare(title, ours, "CPU alone", alone, target, "s/GiB", at_most=True)

        batch = Batch("seal", SUITES["3des"], bytes(EPOCH_KEYS_SIZE), 0, 1, True, [b"x"])
        calls = cpu_seconds(lambda: [gpu.run(batch) for _ in range(_CALLS)])
        figure = f"{calls / _CALLS * 1e6:.0f} µs"
        yield Row("One call for one byte, simulated GPU: the host's CPU", figure, "", "", "", True)
