"""What a check gives."""

from typing import Literal, NamedTuple

Level = Literal["good", "warning", "bad", "skipped"]


class Verdict(NamedTuple):
    level: Level
    summary: str
    advice: str = ""


class Finding(NamedTuple):
    check: str
    level: Level
    summary: str
    advice: str = ""


class SkippedError(Exception):
    """The check can't be made. If a fault is the cause, another check reports it."""


def good(summary: str) -> Verdict:
    return Verdict("good", summary)


def warning(summary: str, advice: str) -> Verdict:
    return Verdict("warning", summary, advice)


def bad(summary: str, advice: str) -> Verdict:
    return Verdict("bad", summary, advice)
