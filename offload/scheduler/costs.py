"""What a batch costs on a device: T = a·V + b, fitted once and then corrected."""

from typing import NamedTuple, Self

from offload.devices.contract import Batch, Direction

_LEARNING_RATE = 0.2
_MOST_SURPRISE = 3.0
"""Caps a correction, so that one batch that lost its core doesn't make a device look slow."""
_LEAST_SECONDS = 1e-6

Work = tuple[str, Direction]
"""A suite's name, and which way."""


def work_of(batch: Batch) -> Work:
    return batch.suite.name, batch.direction


class Cost(NamedTuple):
    per_byte: float
    """The term a, in seconds, with copies and checks."""
    per_batch: float
    """The term b, in seconds."""
    cpu_per_byte: float = 0
    """The core-seconds that the host itself spends on a byte of a large batch."""

    @classmethod
    def through(cls, small: tuple[int, float], large: tuple[int, float], cpu: float) -> Self:
        """The line through two (size, seconds), kept positive however noisy they are."""
        (few, quick), (many, slow) = small, large
        per_byte = max(slow - quick, slow / 20) / (many - few)
        return cls(per_byte, max(quick - few * per_byte, _LEAST_SECONDS), cpu / many)

    def seconds(self, size: int) -> float:
        return self.per_byte * size + self.per_batch

    def corrected(self, size: int, seconds: float) -> "Cost":
        """Move towards what a real batch took, each term by its share of the prediction."""
        per_byte, per_batch, cpu = self
        predicted = per_byte * size + per_batch
        error = _LEARNING_RATE * (min(seconds / predicted, _MOST_SURPRISE) - 1)
        fixed_share = per_batch / predicted
        return Cost(
            per_byte * (1 + error * (1 - fixed_share)), per_batch * (1 + error * fixed_share), cpu
        )
