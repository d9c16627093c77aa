"""What the audit log holds, and how a route adds to what the edge can see."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypedDict, Unpack

from app.http.edge import current

Outcome = Literal["ok", "denied", "failed", "broken"]


class Event(NamedTuple):
    """Stored as an array, so a new field goes last and has a default."""

    time: int
    action: str
    outcome: Outcome
    account: str | None = None
    space: str | None = None
    path: str | None = None
    to: str | None = None
    detail: str | None = None
    link_id: str | None = None
    credential_id: str | None = None
    address: str | None = None
    request_id: str | None = None
    method: str | None = None
    status: int | None = None
    received: int | None = None
    sent: int | None = None

    @property
    def weight(self) -> int:
        """About its size in a row, if its names are ASCII."""
        return 300 + len(self.path or "") + len(self.to or "") + len(self.detail or "")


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
