"""What the audit log holds."""

from typing import Literal, NamedTuple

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
    item_id: str | None = None
    space_name: str | None = None
    """A team's, as it then was."""
    credential_name: str | None = None
    link_owner: str | None = None
    from_space: str | None = None
    """For a move or copy between spaces, the space that `path` is in."""
    from_space_name: str | None = None

    @property
    def weight(self) -> int:
        """About its size in a row, if its names are ASCII."""
        names = self.space_name, self.credential_name, self.from_space_name
        return 350 + sum(map(len, filter(None, (self.path, self.to, self.detail, *names))))
