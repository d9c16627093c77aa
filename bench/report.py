"""Takes measurements in turns, and prints them beside their targets."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass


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

    def __str__(self) -> str:
        verdict = f"{self.target}, {'met' if self.met else 'MISSED'}" if self.target else ""
        return f"| {self.work} | {self.ours} | {self.peer} | {self.result} | {verdict} |"


HEADING = "| Work | Strongroom | Peer | Ratio (range) | Target |\n|---|---|---|---|---|"


def in_turns(runs: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Run each in every round, so that a change in the machine's mood hits all alike."""
    results: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            results[name].append(run())
    return results


def compare(
    work: str, ours: list[float], peer: str, theirs: list[float], target: float | None
) -> Row:
    """The ratio is the median of the rounds' own ratios."""
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    ratio = statistics.median(ratios)
    return Row(
        work,
        f"{statistics.median(ours):,.0f} MB/s",
        f"{peer}: {statistics.median(theirs):,.0f} MB/s",
        f"{ratio:.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        f"{target:g}" if target else "",
        ratio >= (target or 0),
    )
