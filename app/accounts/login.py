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
    factor_policy,
    known_clients,
    passwords,
    records,
    second_factor,
    session_origins,
)
from app.accounts.callers import Caller
from app.accounts.known_clients import Client
from app.accounts.records import Account
from app.accounts.session_origins import Origin, Proof
from app.runtime.clock import SECOND, now
from app.runtime.errors import (
    AccountDisabledError,
    CodeRequiredError,
    ConfirmationError,
    InvalidRequestError,
    PasskeyRequiredError,
    SignInAgainError,
    StrongroomError,
    WrongCodeError,
    WrongPasswordError,
)
from app.runtime.name_folding import fold
from app.store.store import Store
from app.vault.keyring import KeyRing

T = TypeVar("T")

_ACCOUNT_SCOPE = b"login by account"
_RECENT = 10 * 60 * SECOND
"""For how long a sign-in stands in for a password."""


async def begin_attempt(store: Store, client: Client, name: str) -> attempts.Attempt:
    """All spellings of a name share one count, whether or not an account has that name."""
    stored = await store.catalogue.read(lambda db: records.stored_name(db, name))
    name = stored or fold(records.canonical_name(name))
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
        is_disabled = records.is_disabled(db, account.id)
        proof = disabled() if is_disabled else second_step(db, store, account, "password", code)
        if isinstance(proof, StrongroomError):
            attempt.withdraw(db)
            return proof
        attempt.forgive(db)
        return account, begin_session(db, ring, client, account, proof)

    outcome = await revocations.commit(store, admit, must_store=False)
    if isinstance(outcome, StrongroomError):
        raise outcome
    return outcome


def disabled() -> AccountDisabledError:
    return AccountDisabledError("This account is disabled. Ask an administrator.")


def second_step(
    db: Connection, store: Store, account: Account, first: Proof, code: str | None
) -> Proof | StrongroomError:
    """Gives what has been proven, or a refusal that is no failed guess. A wrong code raises."""
    if second_factor.is_on(db, account.id):
        if not code:
            return CodeRequiredError("Give the code from your app, or a recovery code.")
        if not second_factor.spend(db, store.vault.ring, account.id, code):
            raise WrongCodeError("The code is wrong, or was used already.")
        return "code"
    if factor_policy.standing(db, store, account.id, first) == "ended":
        return PasskeyRequiredError(
            "This server requires a second factor, and yours is a passkey. Sign in with that in a "
            "browser. A program needs a token from the Account page."
        )
    return first


def begin_session(
    db: Connection,
    ring: KeyRing,
    client: Client,
    account: Account,
    proof: Proof = "password",
    proved_at: int | None = None,
) -> str:
    """Gives the new session's secret."""
    known_clients.remember(db, account.id, client.marks(ring, account.name))
    label = browsers.describe(client.user_agent)
    session, secret = credentials.issue(db, ring, account.id, "session", label)
    session_origins.put(db, ring, session.id, Origin(client.address, proof, proved_at or now()))
    return secret


async def with_password(
    store: Store,
    caller: Caller,
    client: Client,
    password: str | None,
    change: Callable[[Connection], T],
    *,
    must_store: bool = True,
) -> T:
    """Make a change that a session or token alone is not enough for.

    A recent sign-in does instead if the account has no password, or must set up a second factor.
    """

    def if_recent(db: Connection) -> T:
        if records.has_password(db, caller.account.id) and not caller.is_enrolling:
            raise InvalidRequestError("Give your password.")
        proved_at = session_origins.of(db, store.vault.ring, caller.session_id).proved_at
        if caller.is_enrolling:  # Else one who signed in at the provider hours ago never gets in.
            proved_at = caller.credential.created_at
        if now() - proved_at > _RECENT:
            raise SignInAgainError("Sign in again first, to show that it is you.")
        return change(db)

    if password is None:
        return await caller.change(store, if_recent, must_store=must_store)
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
