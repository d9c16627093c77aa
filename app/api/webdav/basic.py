"""Who is calling from a drive or a sync client: an account's name and one of its tokens."""

import base64
from functools import partial

from fastapi import Request

from app.accounts.records import is_same_name
from app.api import auth
from app.api.audit_trail import note
from app.api.auth import Caller
from app.runtime.errors import DeviceUnauthenticatedError

_ADVICE = (
    "Use your account's name, and a token as the password. Your account's own password doesn't "
    'work here. "Connect a device", on the account page in the browser, makes a token.'
)


def has_credentials(request: Request) -> bool:
    """Office asks first with a `Bearer` that has no token."""
    return len(request.headers.get("authorization", "").split()) > 1


async def authenticate(request: Request) -> Caller:
    """No cookie counts. No password is ever checked, so none can be guessed this way."""
    if not has_credentials(request):
        note(is_routine=True)  # Most clients ask once without credentials.
        raise DeviceUnauthenticatedError(f"Sign in. {_ADVICE}")
    name, token = None, auth.bearer_token(request)
    scheme, encoded = request.headers["authorization"].split(maxsplit=1)
    if scheme.lower() == "basic":
        try:
            name, _, token = base64.b64decode(encoded).decode().partition(":")
        except ValueError:
            raise DeviceUnauthenticatedError("Send the name and token in UTF-8.") from None
        name = name.rpartition("\\")[2]  # Windows may put a domain in front.
    caller = await auth.identify(request, "token", token.strip()) if token else None
    if caller is None:
        raise DeviceUnauthenticatedError(f"That is no token, or it has ended. {_ADVICE}")
    if name is not None and not is_same_name(name, caller.account.name):
        raise DeviceUnauthenticatedError("The token is not one of the account with that name.")
    return caller


async def caller_of_transfer(request: Request) -> Caller:
    """As `authenticate`, for a route that uses the file system and nothing else."""
    given = request.headers.get("authorization", "")
    return await auth.recall(request, "drive", given, partial(authenticate, request))
