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


class Timed(NamedTuple):
    size: int
    seconds: float
    cpu_seconds: float = 0


def _line(few: int, many: int, quick: float, slow: float) -> tuple[float, float]:
    per_byte = max(slow - quick, slow / 20) / (many - few)
    return per_byte, max(quick - few * per_byte, 0)


class Cost(NamedTuple):
    per_byte: float
    """The term a, in seconds, with copies and checks."""
    per_batch: float
    """The term b, in seconds."""
    cpu_per_byte: float = 0
    """This and the next are the same two terms for the core-seconds that the host spends."""
    cpu_per_batch: float = 0

    @classmethod
    def through(cls, small: Timed, large: Timed) -> Self:
        """The lines through two measurements, kept positive however noisy those are."""
        sizes = small.size, large.size
        per_byte, per_batch = _line(*sizes, small.seconds, large.seconds)
        cpu = _line(*sizes, small.cpu_seconds, large.cpu_seconds)
        return cls(per_byte, max(per_batch, _LEAST_SECONDS), *cpu)

    def cpu_seconds(self, size: int) -> float:
        return self.cpu_per_byte * size + self.cpu_per_batch

    def seconds(self, size: int) -> float:
        return self.per_byte * size + self.per_batch

    def corrected(self, size: int, seconds: float) -> "Cost":
        """Move towards what a real batch took, each term by its share of the prediction."""
        per_byte, per_batch, *cpu = self
        predicted = per_byte * size + per_batch
        error = _LEARNING_RATE * (min(seconds / predicted, _MOST_SURPRISE) - 1)
        fixed_share = per_batch / predicted
        return Cost(
            per_byte * (1 + error * (1 - fixed_share)), per_batch * (1 + error * fixed_share), *cpu
        )
