"""Makes, lists and revokes API tokens and S3 keys."""

from typing import NamedTuple

from sqlalchemy import Connection

from app.access import revocations
from app.access.changes import EndCredential
from app.access.rights import TokenRights
from app.accounts import credentials, factor_policy, records, token_scopes
from app.accounts.callers import Caller
from app.accounts.credentials import Credential
from app.accounts.records import Account
from app.accounts.s3_keys import access_key
from app.runtime.errors import ConflictError, NotFoundError
from app.store.store import Store
from app.vault.keyring import KeyRing


class TokenRequest(NamedTuple):
    label: str
    rights: TokenRights
    space: str | None
    """A team's name or id, or the home's id."""
    path: str | None
    expires_at: int | None = None
    kind: credentials.Kind = "token"


class Token(NamedTuple):
    credential: Credential
    path: str | None
    """Where the folder that it is limited to is now."""

    def summary(self) -> str:
        """Its id and any limits, for the audit log."""
        own_id, is_s3 = self.credential.id, self.credential.kind == "s3"
        parts = [f"S3 key {access_key(own_id)}" if is_s3 else f"token {own_id.hex()}"]
        if self.credential.rights != "full":
            parts.append(f"rights {self.credential.rights}")
        if self.credential.space_id is not None:
            parts += [f"space {self.credential.space_id.hex()}", f"path {self.path}"]
        return ", ".join(parts)


async def create(store: Store, caller: Caller, wanted: TokenRequest) -> tuple[Token, str]:
    """Gives the token and its secret. One that is made with a token ends with that token."""
    caller.require_account_rights(to_change=True)
    maker = caller.credential
    wanted = wanted._replace(expires_at=maker.expiry_of_new_token(wanted.expires_at))
    parent_id = maker.id if maker.kind == "token" else None

    def issue(db: Connection) -> tuple[Token, str]:
        caller.confirm(store.vault.ring, db)
        factor_policy.require_for_new_token(db, store, caller.account.id)
        return _issue(db, store.vault.ring, caller.account, wanted, parent_id)

    return await store.catalogue.write(issue)


def create_as_operator(store: Store, name: str, wanted: TokenRequest) -> tuple[Token, str]:
    """`create`, for the account `name`, from the server's own command line."""

    def issue(db: Connection) -> tuple[Token, str]:
        if records.row_named(db, name) is None:
            raise NotFoundError(f"There is no account {name}. Add it with `strongroom user add`.")
        account = records.named(db, store.vault.ring, name)
        if records.is_disabled(db, account.id):
            raise ConflictError(f"The account {name} is disabled, so no token of its would work.")
        return _issue(db, store.vault.ring, account, wanted, None)

    return store.catalogue.write_now(issue)


async def visible_to(store: Store, caller: Caller) -> list[Token]:
    """A token that is for files alone sees only itself, and its own folder as the top."""

    def read(db: Connection) -> list[Token]:
        ring, account = store.vault.ring, caller.account
        if caller.is_for_files_only:
            own = _with_path(db, ring, account, caller.credential)
            return [own._replace(path=own.path and token_scopes.TOP)]
        live = credentials.live(db, account.id, "token")
        return [_with_path(db, ring, account, each) for each in live]

    return await store.catalogue.read(read)


async def s3_keys(store: Store, caller: Caller) -> list[Token]:
    def read(db: Connection) -> list[Token]:
        live = credentials.live(db, caller.account.id, "s3")
        return [_with_path(db, store.vault.ring, caller.account, each) for each in live]

    return await store.catalogue.read(read)


async def revoke(
    store: Store, caller: Caller, token_id: bytes, kind: credentials.Kind = "token"
) -> None:
    """Any token may revoke itself, so that any program can log out."""
    if token_id != caller.credential.id:
        caller.require_account_rights(to_change=True)

    def end(db: Connection) -> None:
        credentials.revoke(db, store.vault.ring, caller.account.id, kind, token_id)

    await caller.change(store, end)


async def revoke_if_suspended(store: Store, token_id: bytes, secret: str) -> None:
    """Let a disabled account's token revoke itself, though it can't authenticate.

    Its holder takes the 401 to mean that it has ended, so enabling the account must not revive it.
    """
    if await store.catalogue.read(lambda db: credentials.is_suspended(db, token_id, secret)):
        ended = EndCredential(id=token_id)
        await revocations.commit(
            store, lambda db: revocations.apply_and_record(db, store.vault.ring, ended)
        )


def _issue(
    db: Connection, ring: KeyRing, account: Account, wanted: TokenRequest, parent_id: bytes | None
) -> tuple[Token, str]:
    made, secret = credentials.issue(
        db,
        ring,
        account.id,
        wanted.kind,
        wanted.label,
        expires_at=wanted.expires_at,
        scope=token_scopes.resolve(db, ring, account, wanted.rights, wanted.space, wanted.path),
        parent_id=parent_id,
    )
    return _with_path(db, ring, account, made), secret


def _with_path(db: Connection, ring: KeyRing, account: Account, credential: Credential) -> Token:
    return Token(credential, token_scopes.present_path(db, ring, account, credential.scope))
