"""WebAuthn's messages. Call these on a thread: each imports the library, which is slow to load."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from app.accounts.records import Account
from app.runtime.errors import InvalidRequestError, StrongroomError, WrongPasskeyError

_TIMEOUT_MS = 240_000
_LONGEST_ID, _LONGEST_KEY = 1023, 4096


class Created(NamedTuple):
    challenge: bytes
    credential_id: bytes
    public_key: bytes
    sign_count: int


def creation_options(
    origin: str, account: Account, challenge: bytes, present: list[bytes]
) -> dict[str, Any]:
    import webauthn
    from webauthn.helpers import options_to_json_dict, structs

    options = webauthn.generate_registration_options(
        rp_id=_host(origin),
        rp_name="Strongroom",
        user_id=account.id,
        user_name=account.name,
        challenge=challenge,
        timeout=_TIMEOUT_MS,
        authenticator_selection=structs.AuthenticatorSelectionCriteria(
            resident_key=structs.ResidentKeyRequirement.REQUIRED,
            user_verification=structs.UserVerificationRequirement.REQUIRED,
        ),
        exclude_credentials=[structs.PublicKeyCredentialDescriptor(each) for each in present],
    )
    return options_to_json_dict(options)


def check_creation(origin: str, answer: dict[str, Any]) -> Created:
    """The caller must still check that the challenge is its own."""
    import webauthn
    from webauthn import helpers

    with _refusing(InvalidRequestError, origin):
        credential = helpers.parse_registration_credential_json(answer)
        challenge = helpers.parse_client_data_json(credential.response.client_data_json).challenge
        made = webauthn.verify_registration_response(
            credential=credential,
            expected_challenge=challenge,
            expected_rp_id=_host(origin),
            expected_origin=origin,
            require_user_verification=True,
        )
    if len(made.credential_id) > _LONGEST_ID or len(made.credential_public_key) > _LONGEST_KEY:
        raise InvalidRequestError("This passkey is too large.")
    return Created(challenge, made.credential_id, made.credential_public_key, made.sign_count)


def request_options(origin: str, challenge: bytes) -> dict[str, Any]:
    import webauthn
    from webauthn.helpers import options_to_json_dict, structs

    options = webauthn.generate_authentication_options(
        rp_id=_host(origin),
        challenge=challenge,
        timeout=_TIMEOUT_MS,
        user_verification=structs.UserVerificationRequirement.REQUIRED,
    )
    return options_to_json_dict(options)


def read_assertion(answer: dict[str, Any]) -> tuple[bytes, bytes]:
    """The passkey's id and the challenge, both still unchecked."""
    from webauthn import helpers

    with _refusing(WrongPasskeyError):
        credential = helpers.parse_authentication_credential_json(answer)
        client_data = helpers.parse_client_data_json(credential.response.client_data_json)
        return credential.raw_id, client_data.challenge


def check_assertion(
    origin: str, answer: dict[str, Any], challenge: bytes, public_key: bytes, sign_count: int
) -> int:
    """Gives the passkey's new count of signatures."""
    import webauthn

    with _refusing(WrongPasskeyError, origin):
        return webauthn.verify_authentication_response(
            credential=answer,
            expected_challenge=challenge,
            expected_rp_id=_host(origin),
            expected_origin=origin,
            credential_public_key=public_key,
            credential_current_sign_count=sign_count,
            require_user_verification=True,
        ).new_sign_count


def _host(origin: str) -> str:
    return urlsplit(origin).hostname or "localhost"


@contextmanager
def _refusing(refusal: type[StrongroomError], origin: str | None = None) -> Iterator[None]:
    """On a malformed answer, the library lets the errors of several parsers through."""
    try:
        yield
    except Exception:
        where = (
            f" It works only at {origin}, with the device's PIN or fingerprint." if origin else ""
        )
        raise refusal(f"The passkey's answer is not valid.{where}") from None
