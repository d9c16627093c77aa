"""Recomputes an accelerator's work on the CPU, since a fault can hide under a valid tag."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

from offload.devices.contract import Batch, Output
from offload.errors import DamagedFrameError, DeviceError
from offload.format import FRAME_SIZE, STORED_FRAME_SIZE, Buffer, frame_count, stored_size

Verify = Literal["sample", "all"]


class WrongResultError(DeviceError):
    """The device gave wrong bytes, opened a damaged frame or refused a good one."""


def check(batch: Batch, output: Output, on_cpu: Callable[[Batch], Output], *, whole: bool) -> None:
    """Recompute all of the batch, or one frame drawn at random."""
    framed = batch.direction == "seal" and not batch.bare
    made = memoryview(output.data)
    if len(made) != (stored_size(batch.suite, batch.length) if framed else batch.length):
        raise WrongResultError(f"its {batch.suite.name} output had the wrong length")
    if not whole:
        index = random.randrange(frame_count(batch.length))
        step = STORED_FRAME_SIZE if framed else FRAME_SIZE
        batch, made = _one_frame(batch, index), made[index * step : (index + 1) * step]
    try:
        expected = on_cpu(batch)
    except DamagedFrameError:
        raise WrongResultError(f"it opened a damaged {batch.suite.name} frame") from None
    # As bytes: memoryviews are compared an element at a time.
    if bytes(made) != bytes(expected.data) or (whole and output.crc != expected.crc):
        raise WrongResultError(f"its {batch.suite.name} output differed from the CPU's")


def _one_frame(batch: Batch, index: int) -> Batch:
    length = min(FRAME_SIZE, batch.length - index * FRAME_SIZE)
    step = FRAME_SIZE if batch.direction == "seal" else STORED_FRAME_SIZE
    return replace(
        batch,
        first=batch.first + index,
        length=length,
        last=batch.last and index == frame_count(batch.length) - 1,
        pieces=list(_slices(batch.pieces, index * step, (index + 1) * step)),
        checksum=False,
    )


def _slices(pieces: Sequence[Buffer], start: int, stop: int) -> Iterator[memoryview]:
    for piece in pieces:
        if start < len(piece) and stop > 0:
            yield memoryview(piece)[max(start, 0) : stop]
        start, stop = start - len(piece), stop - len(piece)
