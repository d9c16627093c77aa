"""Where a batch should go. Pure functions of costs and queues, with no clock and no thread."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from offload.devices.contract import FULL_BATCH
from offload.scheduler.costs import Cost

Policy = Literal["fastest", "spare-cpu"]

MOST_DEPTH = 32
_WORTHWHILE_SHARE = 0.04
"""A device that adds less than this to the speed isn't worth a stream's waiting on it."""
WORTHWHILE_RELIEF = 0.8
"""A device isn't used if its calls and checks cost the CPU nearly as much as the cipher would."""


class Offer(NamedTuple):
    """One device's terms. In any sequence of offers, the CPU's comes first."""

    cost: Cost
    width: int
    """How many batches it works on at once."""
    depth: int
    wait: float = 0
    """Seconds until the batch in question would begin."""

    def finish(self, size: int) -> float:
        return self.wait + self.cost.seconds(size)

    @property
    def rate(self) -> float:
        """Full batches a second."""
        return self.width / self.cost.seconds(FULL_BATCH)


class Rule(NamedTuple):
    """A policy. `patience` is how much later than on the CPU a batch may finish elsewhere."""

    spare_cpu: bool
    patience: float = 0
    at_any_cost: bool = False
    """Whether it takes an accelerator that spares the CPU nothing."""

    def choose(self, offers: Sequence[Offer], size: int) -> int:
        """The index of the offer to take."""
        others = self._accelerators(offers, size)
        if not others:
            return 0
        best = min(others, key=lambda index: offers[index].finish(size))
        return best if offers[best].finish(size) < offers[0].finish(size) + self.patience else 0

    def depth(self, offers: Sequence[Offer]) -> int:
        """How many batches a stream must keep in the works for every useful device to be busy."""
        useful = [offers[index] for index in self._accelerators(offers, FULL_BATCH)]
        if not self.spare_cpu:
            total = sum(offer.rate for offer in (offers[0], *useful))
            useful = [offer for offer in useful if offer.rate >= _WORTHWHILE_SHARE * total]
        if not useful:
            return offers[0].depth
        if not self.spare_cpu:
            useful.append(offers[0])
        # Output is in order, so the fast devices need work for as long as the slowest takes.
        horizon = 2 * max(offer.cost.seconds(FULL_BATCH) for offer in useful)
        needed = math.ceil(horizon * sum(offer.rate for offer in useful))
        return min(max(needed, sum(offer.depth for offer in useful)), MOST_DEPTH)

    def _accelerators(self, offers: Sequence[Offer], size: int) -> list[int]:
        if self.at_any_cost:
            return list(range(1, len(offers)))
        limit = WORTHWHILE_RELIEF * offers[0].cost.cpu_seconds(size)
        return [i for i in range(1, len(offers)) if offers[i].cost.cpu_seconds(size) < limit]


FASTEST = Rule(spare_cpu=False)
AS_NAMED = Rule(spare_cpu=True, patience=math.inf, at_any_cost=True)
"""The rule for a request that names its kind of device."""
