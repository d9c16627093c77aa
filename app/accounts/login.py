"""Signs in, and checks a signed-in caller's password, within the limits on failures.

Wrong passwords and wrong codes share one count, which only a whole sign-in clears: if a password
could, its thief would have endless guesses at the code. Names that don't exist are counted like
those that do.
"""

from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import Connection

from app.access import revocations
from app.accounts import (
    attempts,
    browsers,
    credentials,
    known_clients,
    passwords,
    records,
    second_factor,
)
from app.accounts.callers import Caller
from app.accounts.known_clients import Client
from app.accounts.records import Account
from app.runtime.errors import (
    AccountDisabledError,
    CodeRequiredError,
    ConfirmationError,
    StrongroomError,
    WrongCodeError,
    WrongPasswordError,
)
from app.store.store import Store
from app.vault.keyring import KeyRing

T = TypeVar("T")

_ACCOUNT_SCOPE = b"login by account"


async def begin_attempt(store: Store, client: Client, name: str) -> attempts.Attempt:
    name = records.canonical_name(name)
    subject = store.vault.ring.index(_ACCOUNT_SCOPE, name)
    return await attempts.begin(store, client, subject, name)


def clear_failures(db: Connection, ring: KeyRing, account: Account) -> None:
    of_unknown_clients = ring.index(_ACCOUNT_SCOPE, account.name)
    attempts.clear(db, [of_unknown_clients, *known_clients.of_account(db, account.id)])


async def sign_in(
    store: Store, client: Client, name: str, password: str, code: str | None
) -> tuple[Account, str]:
    """Gives the account, and its new session's secret."""
    ring, wrong = store.vault.ring, WrongPasswordError("The name or the password is wrong.")
    attempt = await begin_attempt(store, client, name)
    if (hashed := await _matching_hash(store, name, password)) is None:
        raise wrong

    def admit(db: Connection) -> tuple[Account, str] | StrongroomError:
        """A refusal that is no failed guess is returned, since raising would undo `withdraw`."""
        found = records.find(db, store.vault.ring, name)
        if found is None or found[1] != hashed:  # The password changed while it was checked.
            raise wrong
        account = found[0]
        if records.is_disabled(db, account.id):
            attempt.withdraw(db)
            return AccountDisabledError("This account is disabled. Ask an administrator.")
        if second_factor.is_on(db, account.id):
            if not code:
                attempt.withdraw(db)
                return CodeRequiredError("Give the code from your app, or a recovery code.")
            if not second_factor.spend(db, ring, account.id, code):
                raise WrongCodeError("The code is wrong, or was used already.")
        attempt.forgive(db)
        return account, begin_session(db, ring, client, account)

    outcome = await revocations.commit(store, admit, must_store=False)
    if isinstance(outcome, StrongroomError):
        raise outcome
    return outcome


def begin_session(db: Connection, ring: KeyRing, client: Client, account: Account) -> str:
    """Gives the new session's secret."""
    known_clients.remember(db, account.id, client.marks(ring, account.name))
    label = browsers.describe(client.user_agent)
    return credentials.issue(db, ring, account.id, "session", label)[1]


async def with_password(
    store: Store,
    caller: Caller,
    client: Client,
    password: str,
    change: Callable[[Connection], T],
    *,
    must_store: bool = True,
) -> T:
    """Make a change that a session or token alone is not enough for."""
    name = caller.account.name
    wrong = ConfirmationError("The password is wrong.")
    attempt = await begin_attempt(store, client, name)
    if (hashed := await _matching_hash(store, name, password)) is None:
        raise wrong
    await store.catalogue.write(attempt.withdraw)

    def if_unchanged(db: Connection) -> T:
        found = records.find(db, store.vault.ring, name)
        if found is None or found[1] != hashed:
            raise wrong
        return change(db)

    return await caller.change(store, if_unchanged, must_store=must_store)


async def _matching_hash(store: Store, name: str, password: str) -> str | None:
    found = await store.catalogue.read(lambda db: records.find(db, store.vault.ring, name))
    hashed = found[1] if found else None
    return hashed if await passwords.verify(hashed, password) else None
