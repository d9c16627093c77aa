"""The shim, with one fault in one step of one call: a copy in, a kernel or a copy out."""

from dataclasses import dataclass
from random import Random

import numpy as np

from offload.devices.gpu.twin_slot import REQUEST
from tests.gpu.shim import UPLOAD, ShimCard, ShimStream

KINDS = ("lost", "bit", "zeros", "cut short", "shifted", "stale", "decay")
"""`decay` flips a bit of the step's output later, while that lies in its buffer."""
SHARED_MISTAKES = ("wrong key", "wrong counter")
"""These change both copies of a request alike, so that the two kernels agree."""


@dataclass
class Fault:
    step: str
    kind: str
    calls_before: int
    random: Random
    happened: bool = False


class FaultyCard(ShimCard):
    def __init__(self):
        super().__init__(sanitized=False)
        self.fault = None
        self.latest_outputs = {}
        """By step, for the `stale` fault."""

    def stream(self):
        return FaultyStream(self)

    def write(self, address, data):
        self.request(UPLOAD, address, len(data), send=bytes(data))


class FaultyStream(ShimStream):
    def __init__(self, card):
        super().__init__(card)
        self._steps = []
        self._used = []

    def upload(self, address, pinned):
        super().upload(address, pinned)
        self._steps.append(("upload", self._queue.pop(), None))

    def launch(self, kernel, count, addresses):
        super().launch(kernel, count, addresses)
        self._steps.append((kernel.name, self._queue.pop(), None))

    def download(self, pinned, address):
        super().download(pinned, address)
        self._steps.append(("download", self._queue.pop(), pinned))

    def zero(self, address, size):
        """A call wipes all the memory that it uses, which shows where to look for outputs."""
        super().zero(address, size)
        self._used.append((address, size))

    def wait(self):
        steps, self._steps, fault = self._steps, [], self._card.fault
        due = fault is not None and fault.calls_before == 0
        if fault is not None:
            fault.calls_before -= 1
        decays = {}
        for number, (name, run, pinned) in enumerate(steps):
            if fault is None or name != fault.step:
                run()
            else:
                before = self._read(pinned)
                run()
                after = self._read(pinned)
                stale = self._card.latest_outputs.get(name)
                self._card.latest_outputs[name] = after.copy()
                if due and fault.kind == "decay":
                    at = fault.random.choice(np.flatnonzero(before != after))
                    decays[fault.random.randrange(number, len(steps))] = pinned, at
                elif due:
                    self._write(pinned, _spoilt(fault, before, after, stale))
                fault.happened |= due
            if number in decays:
                where, at = decays[number]
                data = self._read(where)
                data[at] ^= 1 << fault.random.randrange(8)
                self._write(where, data)
        self._used = []
        super().wait()

    def _read(self, pinned):
        if pinned is not None:
            return pinned.copy()
        return np.frombuffer(bytearray().join(self._card.read(*each) for each in self._used), "u1")

    def _write(self, pinned, data):
        if pinned is not None:
            pinned[:] = data
            return
        for address, size in self._used:
            self._card.write(address, data[:size])
            data = data[size:]


def _spoilt(fault, before, after, stale):
    random, written = fault.random, np.flatnonzero(before != after)
    at, start, stop = random.choice(written), written[0], written[-1] + 1
    match fault.kind:
        case "lost":
            return before
        case "bit":
            after[at] ^= 1 << random.randrange(8)
        case "zeros":
            after[at : min(at + random.choice((4, 32, 4096, 65536)), stop)] = 0
        case "cut short":
            after[at:] = before[at:]
        case "shifted":
            after[start:stop] = np.roll(after[start:stop], random.choice((1, 16, 1024, 65536)))
        case "stale":
            shared = min(stop, len(stale))
            after[start:shared] = stale[start:shared]
        case "wrong key" | "wrong counter":
            at = random.randrange(20) if fault.kind == "wrong key" else 32
            after[[at, REQUEST.size + at]] ^= 2 << random.randrange(7)  # DES ignores bit 0.
    return after
