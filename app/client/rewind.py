"""`rewind`: the changes under a folder, and putting it back as it was."""

from datetime import datetime

import httpx
import typer

from app.client import console, names
from app.client.errors import Exit
from app.client.names import RemotePath
from app.client.remote import Remote
from app.client.replies import Activity, Rewound

_DONE = {"restore": "restored", "move": "moved", "revert": "reverted", "remove": "removed"}
_TIMEOUT = httpx.Timeout(3600, connect=15)
"""The reply comes only when the whole rewind is done."""


def list_changes(remote: Remote, folder: RemotePath, *, as_json: bool) -> None:
    reply = remote.repeatable("GET", "activity", params={"path": names.as_text(folder)})
    bursts = remote.parse(Activity, reply).items
    if as_json:
        console.show_json([burst.model_dump(mode="json") for burst in bursts])
        return
    for burst in bursts:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in burst.counts.items() if count)
        who = (burst.author or "a drop link") + " (a rewind)" * burst.is_rewind
        first = ", ".join(change.path for change in burst.first)
        console.show(f"{_exactly(burst.before)}  {who}: {counts}: {first}")


def rewind(
    remote: Remote, folder: RemotePath, to: datetime, *, dry_run: bool, as_json: bool
) -> None:
    order = {"path": names.as_text(folder), "to": to.isoformat(), "dry_run": dry_run}
    result = remote.parse(Rewound, remote.once("POST", "rewind", json=order, timeout=_TIMEOUT))
    if as_json:
        console.show_json(result.model_dump(mode="json"))
    else:
        _report(result, dry_run=dry_run)
    for failure in result.failures:
        console.tell(f"strongroom: {failure.path}: {failure.detail}")
    if result.failed:
        raise typer.Exit(Exit.FAILED.value)


def _report(result: Rewound, *, dry_run: bool) -> None:
    counts = [f"{n:,} {_DONE.get(action, action)}" for action, n in result.counts.items() if n]
    summary = ", ".join(counts + [f"{result.failed:,} failed"] * bool(result.failed))
    if dry_run:
        for step in result.items:
            console.show(f"Would {step.action} {step.path}")
    if not summary:
        console.tell("The folder is as it was then.")
    elif result.undo_to is None:
        console.tell(f"Nothing was changed. A real run would give: {summary}.")
    else:
        console.tell(f"{summary}. To undo this, rewind with --to {_exactly(result.undo_to)}")


def _exactly(moment: datetime) -> str:
    return moment.astimezone().isoformat(timespec="microseconds")
