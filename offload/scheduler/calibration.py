"""Measures a device's costs, in a time that stays short however slow the device is."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from offload.devices.contract import FULL_BATCH, Batch, Output
from offload.format import EPOCH_KEYS_SIZE
from offload.scheduler.costs import Cost, Work
from offload.suites import Suite

_SIZES = (16, 4096, FULL_BATCH // 16, FULL_BATCH)
_REPEATS = 3

T = TypeVar("T")
Run = Callable[[Batch], Output]


def fit(
    run: Run, suite: Suite, patience: float, cpu_clock: Callable[[], float]
) -> dict[Work, Cost]:
    """Time ever larger batches, until the next would take much over `patience` seconds."""
    sealing: list[tuple[int, float, float]] = []
    opening: list[tuple[int, float, float]] = []
    for size in _SIZES:
        if len(sealing) > 1 and sealing[-1][1] - sealing[0][1] > patience / 8:
            break
        batch = Batch("seal", suite, bytes(EPOCH_KEYS_SIZE), 0, size, True, [bytes(size)], True)
        sealed, *times = best(partial(run, batch), patience, cpu_clock)
        sealing.append((size, times[0], times[1]))
        batch = replace(batch, direction="open", pieces=[sealed.data])
        _, *times = best(partial(run, batch), patience, cpu_clock)
        opening.append((size, times[0], times[1]))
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


def _line(points: list[tuple[int, float, float]]) -> Cost:
    return Cost.through(points[0][:2], points[-1][:2], cpu=max(points[-1][2] - points[0][2], 0))
