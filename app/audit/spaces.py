"""Which space an event happened in, and what that space is called."""

import re
from typing import NamedTuple

from sqlalchemy import Connection, select

from app.audit.events import Event
from app.db import names
from app.db.schema import accounts, teams
from app.store.store import Store

_FROM_SPACE = re.compile(r"from space ([0-9a-f]{32})")


class Spaces(NamedTuple):
    """The present teams' names and homes' owners, by the space's id."""

    teams: dict[str, str]
    owners: dict[str, str]

    @classmethod
    def load(cls, store: Store) -> "Spaces":
        def read(db: Connection) -> Spaces:
            ring = store.vault.ring
            sealed = db.execute(select(teams.c.id, teams.c.sealed_name))
            named = {id_.hex(): names.unseal(ring, "name", id_, name) for id_, name in sealed}
            homes = db.execute(select(accounts.c.home_id, accounts.c.name))
            return cls(named, {home_id.hex(): name for home_id, name in homes})

        return store.catalogue.read_now(read)

    def key(self, event: Event) -> str:
        """One key for each space. A home has no id in its owner's events, but has in a link's."""
        if event.space is None or event.space in self.owners:
            return f"~{self.owners.get(event.space or '', event.account)}"
        return event.space

    def source_key(self, event: Event) -> str:
        """The key of the space that the event's `path` is in."""
        if event.from_space is None:
            return self.key(event)
        if event.from_space_name:
            return event.from_space
        return f"~{self.owners.get(event.from_space, event.account)}"

    def with_names(self, event: Event) -> Event:
        """An event from a release that recorded only ids gets its teams' present names."""
        if event.space_name is None and event.space in self.teams:
            event = event._replace(space_name=self.teams[event.space])
        is_bare = event.action == "item.copy" and event.from_space is None
        if is_bare and (source := _FROM_SPACE.fullmatch(event.detail or "")):
            event = event._replace(from_space=source[1])
            if name := self.teams.get(source[1]):
                event = event._replace(from_space_name=name, detail=f"from space {name}")
        return event
