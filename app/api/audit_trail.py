"""Turns a finished request into its events."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from app.api import audit_rules
from app.audit.events import Event, Outcome
from app.audit.recorder import Recorder
from app.http.middleware import Exchange, current
from app.runtime.clock import now

_REFUSALS = (401, 403, 429)
_LONGEST = 4096
_LONGEST_IF_REFUSED = 256
"""Characters. What a stranger is refused costs them nothing to send."""


class Notes(TypedDict, total=False):
    was_finished: bool
    finished: bool
    """A resumable upload, before the request and after it."""
    account: str
    typed_name: str
    """Who a stranger says they are."""
    credential_id: bytes
    link_id: bytes
    space: str | None
    under: Sequence[str]
    """The link's own path, which the others are relative to."""
    path: str | None
    """Instead of the one in the URL."""
    paths: Sequence[str]
    """One event for each."""
    to: str | None
    detail: str | None


def note(**notes: Unpack[Notes]) -> None:
    """Describe the current request. Call it from the route's task, not from a transaction."""
    current.get().notes.update(notes)


def record(recorder: Recorder, exchange: Exchange) -> None:
    for event in events_of(exchange):
        recorder.add(event, is_anonymous="account" not in exchange.notes)


def events_of(exchange: Exchange) -> list[Event]:
    scope, notes, status = exchange.scope, exchange.notes, exchange.status
    action = audit_rules.ACTIONS.get((scope["method"], exchange.route))
    detail = notes.get("detail")
    if action in (None, audit_rules.REFUSALS_ONLY):
        if status not in _REFUSALS and (action or status == 405 or not _is_ours(exchange)):
            return []
        action, detail = action or audit_rules.UNKNOWN, exchange.route
    through_link = action.startswith("link.")
    if notes.get("finished") and not notes.get("was_finished"):
        action = "link.write" if through_link else "file.write"

    dead_link = status == 410 or (status == 404 and "link_id" not in notes)
    outcome: Outcome = "ok" if exchange.whole else "broken"
    if status in _REFUSALS or (through_link and dead_link):
        outcome = "denied"
    elif status >= 400:
        outcome = "failed"

    most = _LONGEST if status < 400 or "account" in notes else _LONGEST_IF_REFUSED
    paths = notes.get("paths") or [notes.get("path", scope["path_params"].get("path"))]
    if "under" in notes:
        paths = ["/".join((*notes["under"], path or "")) for path in paths]
    link_id, credential_id = notes.get("link_id"), notes.get("credential_id")
    account, space, to = notes.get("account"), notes.get("space"), notes.get("to")
    moment = now()
    return [
        Event(
            moment,
            action,
            outcome,
            account or notes.get("typed_name"),
            space and space[:_LONGEST_IF_REFUSED],
            path and path[:most].strip("/"),
            to and to[:most].strip("/"),
            detail and detail[:most],
            link_id and link_id.hex(),
            credential_id and credential_id.hex(),
            exchange.address,
            exchange.id,
            exchange.method,
            status,
            exchange.received,
            exchange.sent,
        )
        for path in paths
    ]


def _is_ours(exchange: Exchange) -> bool:
    """A route of the API that has no rule is recorded all the same."""
    return exchange.route.startswith("/api/")
