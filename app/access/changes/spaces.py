"""Changes to who has a space, and to what it keeps."""

from typing import Literal

from sqlalchemy import Connection, delete, select, update

from app.access.changes.base import Change, account_exists, end_grants, end_links
from app.access.rights import Role, may_write
from app.db import schema, upload_rows
from app.db.access_rows import ACCOUNTS, GRANTS, MEMBERS, SHARES
from app.db.schema import (
    accounts,
    credentials,
    grants,
    members,
    shares,
    teams,
    uploads,
)
from app.vault.keyring import KeyRing


class SetRole(Change):
    """One who may no longer write loses their uploads, and the links and grants not handed over."""

    change: Literal["set role"] = "set role"
    team_id: bytes
    account_id: bytes
    role: Role | None
    links_to: bytes | None = None

    def apply(self, db: Connection, ring: KeyRing) -> None:
        team_id, account_id = self.team_id, self.account_id
        both = select(teams.c.id).where(teams.c.id == team_id, account_exists(account_id))
        if db.scalar(both) is None:
            return
        this = (members.c.team_id == team_id) & (members.c.account_id == account_id)
        kept = {"has_given_way": db.scalar(select(members.c.has_given_way).where(this))}
        db.execute(delete(members).where(this))
        if self.role is not None:
            MEMBERS.insert(db, ring, team_id=team_id, account_id=account_id, role=self.role, **kept)
        if not may_write(self.role):
            theirs = (shares.c.owner_id == account_id) & (shares.c.space_id == team_id)
            granted = (grants.c.owner_id == account_id) & (grants.c.space_id == team_id)
            if self.links_to is not None:
                SHARES.update(
                    db, ring, theirs, account_exists(self.links_to), owner_id=self.links_to
                )
                GRANTS.update(
                    db, ring, granted, account_exists(self.links_to), owner_id=self.links_to
                )
            end_links(db, theirs)
            end_grants(db, granted)
            upload_rows.drop(db, uploads.c.sender_id == account_id, uploads.c.space_id == team_id)
        if self.role is None:
            of_team = uploads.c.grant_id.in_(select(grants.c.id).filter_by(grantee_id=team_id))
            upload_rows.drop(db, uploads.c.sender_id == account_id, of_team)


class SetRetention(Change):
    """Under an older catalogue's rule, the clean-up might delete what is now to be kept."""

    change: Literal["set retention"] = "set retention"
    space_id: bytes
    own: dict[str, int | float | None]

    def apply(self, db: Connection, ring: KeyRing) -> None:
        rows = schema.spaces
        db.execute(
            update(rows).where(rows.c.id == self.space_id).values(retention=self.own or None)
        )


class CloseAccount(Change):
    """What deleting an account does to its access."""

    change: Literal["close account"] = "close account"
    account_id: bytes
    at: int

    def apply(self, db: Connection, ring: KeyRing) -> None:
        ACCOUNTS.update(db, ring, accounts.c.id == self.account_id, disabled_at=self.at)
        end_links(db, shares.c.owner_id == self.account_id)
        end_grants(db, grants.c.owner_id == self.account_id)
        end_grants(db, grants.c.grantee_id == self.account_id)
        upload_rows.drop(db, uploads.c.sender_id == self.account_id)
        for table in (members, credentials):
            db.execute(delete(table).where(table.c.account_id == self.account_id))


class CloseTeam(Change):
    """What deleting a team does to the access to it."""

    change: Literal["close team"] = "close team"
    team_id: bytes

    def apply(self, db: Connection, ring: KeyRing) -> None:
        end_links(db, shares.c.space_id == self.team_id)
        end_grants(db, (grants.c.space_id == self.team_id) | (grants.c.grantee_id == self.team_id))
        db.execute(delete(members).where(members.c.team_id == self.team_id))
