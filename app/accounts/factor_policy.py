"""What `STRONGROOM_REQUIRE_SECOND_FACTOR` means for a session, and for making tokens.

A session is judged at each request, so the setting also binds those that began before it.
"""

from typing import Literal

from sqlalchemy import Connection

from app.accounts import records, second_factor, session_origins
from app.accounts.session_origins import Proof
from app.runtime.errors import SecondFactorRequiredError
from app.store.store import Store

Standing = Literal["full", "enrolling", "ended"]
"""A session that is enrolling may only set up a second factor, or sign out."""


def refusal() -> SecondFactorRequiredError:
    return SecondFactorRequiredError(
        "This server requires a second factor. Sign in with a browser, and set one up."
    )


def has_factor(db: Connection, account_id: bytes) -> bool:
    return second_factor.is_on(db, account_id) or records.count_passkeys(db, account_id) > 0


def standing(db: Connection, store: Store, account_id: bytes, proof: Proof) -> Standing:
    settings = store.settings
    is_vouched_for = proof == "provider" and settings.oidc_has_second_factor
    if not settings.require_second_factor or is_vouched_for:
        return "full"
    if not has_factor(db, account_id):
        return "enrolling"
    # Else a password's thief would gain all rights at the moment when its owner enrols.
    return "full" if proof in ("code", "passkey") else "ended"


def standing_of(db: Connection, store: Store, account_id: bytes, session_id: bytes) -> Standing:
    if not store.settings.require_second_factor:
        return "full"
    proof = session_origins.of(db, store.vault.ring, session_id).proof
    return standing(db, store, account_id, proof)


def require_for_new_token(db: Connection, store: Store, account_id: bytes) -> None:
    """An old token goes on working, but makes no more until its account has a second factor."""
    proof: Proof = "provider" if records.has_identity(db, account_id) else "password"
    if standing(db, store, account_id, proof) == "enrolling":
        raise refusal()
