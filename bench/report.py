"""Takes measurements in turns, and prints them as rows of the manual's tables."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

T = TypeVar("T")


class MissingPeerError(Exception):
    """A program that a benchmark needs isn't installed. The message says how to get it."""


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    peer: str
    result: str
    target: str
    met: bool
    standing: tuple[float, float, float] | None = None
    """For the plot, as times better than the peer: worst, median and best."""

    def __str__(self) -> str:
        return f"| {self.work} | {self.ours} | {self.peer} | {self.result} |"

    def describe_miss(self) -> str:
        ratio = self.result.partition("<br>")[0]
        measured = f"{self.ours}, a ratio of {ratio}" if ratio else self.ours
        return f"Missed: {self.work}. Measured: {measured}. Target: {self.target}."


HEADING = "| Work | Strongroom | Peer | Ratio (range) |\n|---|---|---|---|"


def in_turns(runs: Mapping[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    """Run each in every round, so that a drift in the machine's speed affects all alike."""
    results: dict[str, list[T]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            results[name].append(run())
    return results


def compare(
    work: str,
    ours: list[float],
    peer: str,
    theirs: list[float],
    target: float | None,
    unit: str = "MB/s",
    *,
    at_most: bool = False,
) -> Row:
    """The ratio is the median of the rounds' own ratios."""
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    low, ratio, high = min(ratios), statistics.median(ratios), max(ratios)
    standing = (1 / high, 1 / ratio, 1 / low) if at_most else (low, ratio, high)
    met = not target or (ratio <= target if at_most else ratio >= target)
    return Row(
        work,
        _figure(statistics.median(ours), unit),
        f"{peer}: {_figure(statistics.median(theirs), unit)}",
        f"{ratio:.2f} ({low:.2f} to {high:.2f})",
        f"{'At most ' * at_most}{target:g}" if target else "",
        met,
        standing,
    )


def against_peers(
    work: str,
    figures: Mapping[str, list[float]],
    unit: str,
    target: float | None,
    *,
    at_most: bool = False,
) -> Row:
    """The ratio and the target are against MinIO, and rclone's figure and ratio go beside them."""
    row, other = (
        compare(work, figures["ours"], peer, figures[peer], target, unit, at_most=at_most)
        for peer in ("MinIO", "rclone")
    )
    return replace(
        row, peer=f"{row.peer}<br>{other.peer}", result=f"{row.result}<br>{other.result}"
    )


def within(work: str, figure: float, limit: float, unit: str, runs: Sequence[float] = ()) -> Row:
    spread = f" ({_figure(min(runs))} to {_figure(max(runs))})" if runs else ""
    return Row(
        work, _figure(figure, unit) + spread, "", "", f"Under {limit} {unit}", figure < limit
    )


def _figure(value: float, unit: str = "") -> str:
    return f"{value:,.{2 if value < 10 else 0}f} {unit}".strip()
