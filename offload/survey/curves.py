"""Time against size: measured as far as time allows, and a fitted line from there on."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from offload.scheduler import calibration
from offload.scheduler.costs import Cost, Timed

_MOST_GROWTH = 64
"""The largest step between measured sizes.

A line through tiny sizes says little about huge ones.
"""


class Point(NamedTuple):
    size: int
    seconds: float
    extrapolated: bool

    @property
    def rate(self) -> float:
        return self.size / self.seconds


@dataclass(frozen=True)
class Curve:
    measured: dict[int, float]
    """Seconds, by size."""
    cost: Cost

    def at(self, size: int) -> Point:
        return Point(
            size, self.measured.get(size, self.cost.seconds(size)), size not in self.measured
        )

    @property
    def rate(self) -> float:
        """Bytes a second, 1/a."""
        return 1 / self.cost.per_byte


def trace(work: Callable[[int], object], sizes: Sequence[int], allowance: float) -> Curve:
    """Time the first two sizes, and each further one that should end within the allowance."""
    deadline = time.perf_counter() + allowance
    measured: dict[int, float] = {}
    for size in sizes:
        left = deadline - time.perf_counter()
        if len(measured) > 1:
            reach = _MOST_GROWTH * max(measured)
            if size > reach or fit(measured).seconds(size) > left:
                break
        patience = left / (4 * len(sizes))
        _, measured[size], _ = calibration.best(
            partial(work, size), patience, time.process_time, least_runs=1
        )
    return Curve(measured, fit(measured))


def fit(measured: dict[int, float]) -> Cost:
    """T = a·V + b by least squares of the relative errors. Plain ones would leave b to chance."""
    rows = [(size / seconds, 1 / seconds) for size, seconds in measured.items()]
    vv, vw, ww = (sum(r[i] * r[j] for r in rows) for i, j in ((0, 0), (0, 1), (1, 1)))
    v, w = map(sum, zip(*rows, strict=True))
    determinant = vv * ww - vw * vw
    a, b = (v * ww - w * vw) / determinant, (w * vv - v * vw) / determinant
    if b <= 0:
        return Cost(v / vv, 0)
    if a <= 0:  # Noise gave no positive slope, and `Cost.through` always gives one.
        return Cost.through(Timed(*min(measured.items())), Timed(*max(measured.items())))
    return Cost(a, b)


def faster_between(device: Cost, cpu: Cost) -> tuple[float, float] | None:
    """The sizes at which the device's line lies below the CPU's."""
    gain, handicap = cpu.per_byte - device.per_byte, device.per_batch - cpu.per_batch
    if gain > 0:
        return max(handicap / gain, 0), math.inf
    if handicap < 0:
        return 0, handicap / gain if gain else math.inf
    return None
