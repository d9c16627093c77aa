"""Turns what a request did into events of the audit log, with who made it and how it ended."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from app.api import audit_rules
from app.audit.events import Event, Outcome
from app.audit.recorder import Recorder
from app.fs.context import Activity
from app.http.middleware import Exchange, current
from app.runtime.clock import now

_REFUSALS = (401, 403, 429)
_LONGEST = 4096
_LONGEST_IF_REFUSED = 256
"""Characters. A refused request costs an anonymous caller nothing to send."""
_THROUGH_LINK = {
    "file.read": "link.read",
    "file.check": "link.check",
    "file.write": "link.write",
    "folder.read": "link.read",
    "folder.check": "link.check",
    "folder.list": "link.list",
}
_ACTIVITIES = "activities"


class Notes(TypedDict, total=False):
    account: str
    typed_name: str
    """The account name that was given at a sign-in."""
    credential_id: bytes
    credential_name: str | None
    link_id: bytes
    link_owner: str
    space: str | None
    under: Sequence[str]
    """The link's own path, which the others are relative to."""
    path: str | None
    """Instead of the one in the URL."""
    to: str
    space_name: str | None
    detail: str | None
    is_routine: bool
    """A step of a protocol that neither shows nor changes anything, and so is no event."""


def note(**notes: Unpack[Notes]) -> None:
    """Describe the current request. Call it from the route's task, not from a transaction."""
    current.get().notes.update(notes)


def report(recorder: Recorder, activity: Activity) -> None:
    """Take an operation of the file system's. Its event waits for the end of the request.

    A part's does not, since one request may have any number of parts.
    """
    exchange = current.get()
    if not activity.is_part:
        exchange.notes.setdefault(_ACTIVITIES, []).append(activity)
    elif exchange.method != "HEAD":
        # The exchange learns its route only at the end of the request.
        route_action = "link.read" if "link_owner" in exchange.notes else activity.action
        event = _event(exchange, route_action, activity, "ok")
        event = event._replace(status=None, received=None, sent=None)
        recorder.add(event, is_anonymous="account" not in exchange.notes, is_part=True)


def record(recorder: Recorder, exchange: Exchange) -> None:
    for event in events_of(exchange):
        recorder.add(event, is_anonymous="account" not in exchange.notes)


def events_of(exchange: Exchange) -> list[Event]:
    notes, status, action = exchange.notes, exchange.status, _route_action(exchange)
    detail, activities = notes.get("detail"), list[Activity](notes.get(_ACTIVITIES, []))
    if notes.get("is_routine"):
        return []
    if action is None or (action == audit_rules.REFUSALS_ONLY and not activities):
        if status not in _REFUSALS and (action or status == 405 or not _is_ours(exchange)):
            return []
        action, detail = action or audit_rules.UNKNOWN, exchange.route

    dead_link = status == 410 or (status == 404 and "link_id" not in notes)
    outcome: Outcome = "ok" if exchange.whole else "broken"
    if status in _REFUSALS or (action.startswith("link.") and dead_link):
        outcome = "denied"
    elif status >= 400:
        outcome = "failed"

    if len(activities) > 1:  # One request may begin an upload, append to it and finish it.
        others = [each for each in activities if not each.action.startswith("upload.")]
        activities = others or activities[:1]
    if not activities:
        if action == "change.list" and status < 400:
            return []
        path = notes.get("path", exchange.scope["path_params"].get("path"))
        if "under" in notes:
            path = "/".join((*notes["under"], path or ""))
        space_name, to = notes.get("space_name"), notes.get("to")
        activities = [Activity(action, None, space_name, path, to, detail=detail)]
    return [_event(exchange, action, activity, outcome) for activity in activities]


def _route_action(exchange: Exchange) -> str | None:
    return audit_rules.ACTIONS.get((exchange.scope["method"], exchange.route))


def _event(exchange: Exchange, route_action: str, activity: Activity, outcome: Outcome) -> Event:
    notes, status, action = exchange.notes, exchange.status, activity.action
    is_check = exchange.method == "HEAD" or status == 304
    if is_check and action in ("file.read", "folder.read", "link.read"):
        action = action.replace("read", "check")
    if route_action.startswith("link.") and not action.startswith("link."):
        action = _THROUGH_LINK.get(action, route_action)
    most = _LONGEST if status < 400 or "account" in notes else _LONGEST_IF_REFUSED
    link_id, credential_id = notes.get("link_id"), notes.get("credential_id")
    space = activity.space_id.hex() if activity.space_id else notes.get("space")
    detail = ", ".join(dict.fromkeys(filter(None, (activity.detail, notes.get("detail")))))
    return Event(
        now(),
        action,
        outcome,
        notes.get("account") or notes.get("typed_name"),
        space and space[:_LONGEST_IF_REFUSED],
        activity.path and activity.path[:most].strip("/"),
        activity.to and activity.to[:most].strip("/"),
        detail[:most] or None,
        link_id and link_id.hex(),
        credential_id and credential_id.hex(),
        exchange.address,
        exchange.id,
        exchange.method,
        status,
        exchange.received,
        exchange.sent,
        activity.item_id.hex() if activity.item_id else None,
        activity.space_name,
        notes.get("credential_name"),
        notes.get("link_owner"),
        activity.from_space_id.hex() if activity.from_space_id else None,
        activity.from_space_name,
    )


def _is_ours(exchange: Exchange) -> bool:
    """A route of the API that has no rule is recorded all the same."""
    return exchange.route.startswith("/api/")
