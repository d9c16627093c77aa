"""Measures a device's costs, in a time that stays short however slow the device is."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from offload.devices.contract import FULL_BATCH, Batch, Output
from offload.format import EPOCH_FRAMES, EPOCH_KEYS_SIZE, FRAME_SIZE
from offload.scheduler.costs import Cost, Timed, Work
from offload.suites import Suite

SIZES = (16, 4096, FRAME_SIZE, FULL_BATCH)
TWIN_SIZES = (FRAME_SIZE, 4 * FRAME_SIZE, EPOCH_FRAMES * FRAME_SIZE)
"""From one frame, which the CPU recomputes in every call, to the epoch that a stream fetches."""
_REPEATS = 3

T = TypeVar("T")
Run = Callable[[Batch], Output]


def fit(
    run: Run,
    suite: Suite,
    patience: float,
    cpu_clock: Callable[[], float],
    sizes: Sequence[int] = SIZES,
) -> dict[Work, Cost]:
    """Time ever larger batches, until the next would take much over `patience` seconds."""
    sealing: list[Timed] = []
    opening: list[Timed] = []
    for size in sizes:
        if len(sealing) > 1 and sealing[-1].seconds - sealing[0].seconds > patience / 8:
            break
        batch = Batch("seal", suite, bytes(EPOCH_KEYS_SIZE), 0, size, True, [bytes(size)], True)
        sealed, *times = best(partial(run, batch), patience, cpu_clock)
        sealing.append(Timed(size, *times))
        batch = replace(batch, direction="open", pieces=[sealed.data])
        _, *times = best(partial(run, batch), patience, cpu_clock)
        opening.append(Timed(size, *times))
    return {(suite.name, "seal"): _line(sealing), (suite.name, "open"): _line(opening)}


def best(
    work: Callable[[], T], patience: float, cpu_clock: Callable[[], float], least_runs: int = 2
) -> tuple[T, float, float]:
    """The result, and the least of a few times by the wall's clock and the CPU's.

    Noise only ever adds, and real batches correct the optimism.
    """
    elapsed: list[float] = []
    spent: list[float] = []
    while True:
        began, cpu_before = time.perf_counter(), cpu_clock()
        output = work()
        elapsed.append(time.perf_counter() - began)
        spent.append(cpu_clock() - cpu_before)
        if len(elapsed) == _REPEATS or (len(elapsed) >= least_runs and sum(elapsed) > patience):
            return output, min(elapsed), min(spent)


def _line(points: list[Timed]) -> Cost:
    return Cost.through(points[0], points[-1])
