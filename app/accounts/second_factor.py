"""TOTP (RFC 6238) and recovery codes. Spend a code in a write, so that it can't work twice."""

import hmac
import logging
import re
import secrets

import pyotp
import segno
from sqlalchemy import Connection, delete, func, insert, select

from app.accounts import records
from app.db.schema import accounts, recovery_codes
from app.runtime.clock import SECOND, now
from app.runtime.errors import ConfirmationError, ConflictError
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing

log = logging.getLogger(__name__)

_STEP = 30 * SECOND
_RECOVERY_CODES = 10
_RECOVERY_SCOPE = b"codes to recover"
_LETTERS = "23456789abcdefghjkmnpqrstuvwxyz"  # None is easily misread. Twelve make 59 bits.


def is_on(db: Connection, account_id: bytes) -> bool:
    return db.scalar(select(accounts.c.totp_step).where(accounts.c.id == account_id)) is not None


def begin(db: Connection, ring: KeyRing, account_id: bytes) -> str:
    """Draw a secret. It counts only once a code has confirmed that an app holds it."""
    if is_on(db, account_id):
        raise ConflictError("TOTP is on already. Turn it off first.")
    secret = pyotp.random_base32()
    sealed = ring.envelopes.seal("totp", account_id, secret.encode())
    records.change(db, ring, account_id, sealed_totp=sealed)
    return secret


def provisioning(secret: str, name: str) -> tuple[str, str]:
    """The URI that authenticator apps read, and its QR code as a data: URI."""
    uri = pyotp.TOTP(secret).provisioning_uri(name, issuer_name="Strongroom")
    return uri, segno.make_qr(uri).svg_data_uri(scale=4, light="#fff")


def require_begun(db: Connection, account_id: bytes) -> None:
    sealed = db.scalar(select(accounts.c.sealed_totp).where(accounts.c.id == account_id))
    if sealed is None or is_on(db, account_id):
        raise ConflictError("No TOTP secret is waiting to be confirmed.")


def confirm(db: Connection, ring: KeyRing, account_id: bytes, code: str) -> list[str]:
    """Turn TOTP on, and give the recovery codes."""
    require_begun(db, account_id)
    if not _spend_totp(db, ring, account_id, _plain(code)):
        raise ConfirmationError("The code is wrong. Check the clock of the device that made it.")
    return new_recovery_codes(db, ring, account_id)


def turn_off(db: Connection, ring: KeyRing, account_id: bytes) -> None:
    records.change(db, ring, account_id, sealed_totp=None, totp_step=None)
    _drop_recovery_codes(db, account_id)
    records.persist_sign_in(db, ring, account_id)


def spend(db: Connection, ring: KeyRing, account_id: bytes, code: str) -> bool:
    """Use up a TOTP code or a recovery code. Gives False if the code is neither."""
    code = _plain(code)
    query = delete(recovery_codes).where(
        recovery_codes.c.account_id == account_id,
        recovery_codes.c.code_hash == _recovery_hash(ring, account_id, code),
    )
    if not db.execute(query).rowcount:
        return _spend_totp(db, ring, account_id, code)
    records.persist_sign_in(db, ring, account_id)
    return True


def new_recovery_codes(db: Connection, ring: KeyRing, account_id: bytes) -> list[str]:
    if not is_on(db, account_id):
        raise ConflictError("Recovery codes go with TOTP, which is off.")
    codes = ["-".join(_letters(4) for _ in range(3)) for _ in range(_RECOVERY_CODES)]
    hashes = [_recovery_hash(ring, account_id, _plain(code)) for code in codes]
    _drop_recovery_codes(db, account_id)
    db.execute(insert(recovery_codes), [{"account_id": account_id, "code_hash": h} for h in hashes])
    records.persist_sign_in(db, ring, account_id)
    return codes


def recovery_codes_left(db: Connection, account_id: bytes) -> int:
    query = select(func.count()).where(recovery_codes.c.account_id == account_id)
    return db.execute(query).scalar_one()


def _spend_totp(db: Connection, ring: KeyRing, account_id: bytes, code: str) -> bool:
    """Allow a step of drift each way, but never the step last used or one before it."""
    query = select(accounts.c.sealed_totp, accounts.c.totp_step).where(accounts.c.id == account_id)
    sealed, last_step = db.execute(query).one()
    try:
        totp = pyotp.TOTP(ring.envelopes.open("totp", account_id, sealed or b"").decode())
    except EnvelopeError:
        log.error("The sealed TOTP secret of account %s is damaged.", account_id.hex())
        return False
    current = now() // _STEP
    for step in (current + 1, current, current - 1):
        matches = hmac.compare_digest(totp.generate_otp(step).encode(), code.encode())
        if matches and step > (last_step or 0):
            records.change(db, ring, account_id, totp_step=step)
            return True
    return False


def _drop_recovery_codes(db: Connection, account_id: bytes) -> None:
    db.execute(delete(recovery_codes).where(recovery_codes.c.account_id == account_id))


def _recovery_hash(ring: KeyRing, account_id: bytes, code: str) -> bytes:
    """The hash is keyed, so that a stolen catalogue allows no guessing at the codes."""
    return ring.index(_RECOVERY_SCOPE + account_id, code)


def _letters(count: int) -> str:
    return "".join(secrets.choice(_LETTERS) for _ in range(count))


def _plain(code: str) -> str:
    return re.sub(r"[\s\-\u2010-\u2015]", "", code).lower()
