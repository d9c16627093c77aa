"""The account and the credential behind a request, and what they may do outside the file system."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection

from app.access import revocations
from app.accounts import credentials, factor_policy
from app.accounts.actor import AccountActor
from app.accounts.credentials import Credential
from app.accounts.records import Account
from app.runtime.errors import ForbiddenError
from app.store.store import Store
from app.vault.keyring import KeyRing

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Caller:
    account: Account
    credential: Credential
    is_enrolling: bool = False
    """Whether it is a session that may only set up a second factor, or sign out."""

    @property
    def actor(self) -> AccountActor:
        return AccountActor(self.account, self.credential)

    @property
    def read_only(self) -> bool:
        return self.credential.rights == "read"

    @property
    def is_for_files_only(self) -> bool:
        """Whether its token is kept out of the account's settings and of administration."""
        return self.credential.space_id is not None or self.credential.rights in ("add", "write")

    @property
    def session_id(self) -> bytes:
        """The id of the calling session. It is empty if the caller uses a token."""
        return self.credential.id if self.credential.kind == "session" else b""

    def require_account_rights(self, *, to_change: bool) -> None:
        if self.is_for_files_only:
            raise ForbiddenError(
                "This token is for files alone. Sign in, or use a full token that is not limited "
                "to a space or a folder."
            )
        if to_change and self.read_only:
            raise ForbiddenError("This token may only read.")

    def confirm(self, ring: KeyRing, db: Connection) -> None:
        """Raises if the caller has lost any right since the request began."""
        _, account = credentials.require_live(db, ring, self.credential.id)
        if self.account.is_admin and not account.is_admin:
            raise ForbiddenError("The account has just ceased to be an administrator.")

    async def recheck(self, store: Store) -> None:
        await store.catalogue.read(partial(self.confirm, store.vault.ring))

    async def change(
        self, store: Store, transaction: Callable[[Connection], T], *, must_store: bool = True
    ) -> T:
        """Change who has access, unless the caller was shut out while the request waited."""

        def if_confirmed(db: Connection) -> T:
            self.confirm(store.vault.ring, db)
            return transaction(db)

        return await revocations.commit(store, if_confirmed, must_store=must_store)


async def identify(store: Store, kind: credentials.Kind, secret: str) -> Caller | None:
    """The caller who holds this secret, or None if it is no live credential's."""

    def look(db: Connection) -> Caller | None:
        if (found := credentials.holder(db, store.vault.ring, kind, secret)) is None:
            return None
        credential, account = found
        if kind != "session":
            return Caller(account, credential)
        standing = factor_policy.standing_of(db, store, account.id, credential.id)
        return None if standing == "ended" else Caller(account, credential, standing == "enrolling")

    return await store.catalogue.read(look)
