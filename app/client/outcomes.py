"""What became of each file of a command, in words."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from rich.filesize import decimal

Subject = dict[str, Any]
"""Says which file an outcome is about. Its first value names it in messages."""

DIFFERENCES = {
    "different": "Different",
    "only_local": "Only here",
    "only_remote": "Only on the server",
}
_VERBS = {"sent": "send", "fetched": "fetch", "made": "make", "moved": "move", "trashed": "trash"}
_SUMMED_UP = (
    *("sent", "fetched", "made", "unchanged", "same", *DIFFERENCES),
    *("excluded", "skipped", "failed"),
)


def name_of(subject: Subject) -> str:
    return str(next(iter(subject.values()))) or "/"


def lines(outcomes: list[Subject]) -> Iterator[str]:
    """The result of a dry run or a check. Other commands have none."""
    for outcome in outcomes:
        if (status := outcome["status"]) in DIFFERENCES:
            yield f"{DIFFERENCES[status]}: {name_of(outcome)}"
        elif outcome.get("dry_run") and status in _VERBS:
            to = f" to {outcome['to']}" if "to" in outcome else ""
            yield f"Would {_VERBS[status]} {name_of(outcome)}{to}"


def summary(outcomes: list[Subject]) -> str:
    counts = Counter(outcome["status"] for outcome in outcomes)
    parts = []
    for status in _SUMMED_UP:
        if count := counts[status]:
            parts.append(f"{count:,} {DIFFERENCES.get(status, status).lower()}")
            if status in ("sent", "fetched"):
                size = sum(each["size"] or 0 for each in outcomes if each["status"] == status)
                parts[-1] += f" ({decimal(size)})"
            elif status == "made":
                parts[-1] = f"{count:,} empty folder{'s' * (count > 1)} made"
    start = "Nothing was changed. A real run would give: " if outcomes[0].get("dry_run") else ""
    return start + ", ".join(parts) + "."
