"""The caller's passkeys, and signing in with one."""

from datetime import datetime
from typing import Any, Self
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from app.accounts import passkeys
from app.accounts.passkeys import Passkey
from app.api import auth
from app.api.accounts.schemas import Form, Label, PasswordConfirmation, Session
from app.api.audit_trail import note
from app.api.auth import Enrolling, SignedIn
from app.api.clients import client_of, signed_in
from app.http.context import OpenStore, is_encrypted, store_of
from app.http.ids import parse_id
from app.runtime.clock import as_datetime

router = APIRouter(prefix="/api/v1")


class Ceremony(BaseModel):
    options: dict[str, Any] = Field(description="WebAuthn's `publicKey` options, in JSON form.")


class PasskeyAnswer(Form):
    credential: dict[str, Any] = Field(description="The browser's credential, in JSON form.")


class NewPasskey(PasskeyAnswer):
    label: Label = ""


class PasskeyInfo(BaseModel):
    id: str
    label: str
    created_at: datetime
    last_used_at: datetime | None

    @classmethod
    def of(cls, key: Passkey) -> Self:
        made, used = as_datetime(key.created_at), key.last_used_at
        last_used_at = None if used is None else as_datetime(used)
        return cls(id=key.id.hex(), label=key.label, created_at=made, last_used_at=last_used_at)


class PasskeyList(BaseModel):
    items: list[PasskeyInfo]


@router.get("/passkeys")
async def list_passkeys(caller: SignedIn, store: OpenStore) -> PasskeyList:
    return PasskeyList(items=list(map(PasskeyInfo.of, await passkeys.list_own(store, caller))))


@router.post("/passkeys/options")
async def begin_passkey(
    form: PasswordConfirmation, caller: Enrolling, store: OpenStore, request: Request
) -> Ceremony:
    """Ask for a challenge, with which the browser makes a passkey."""
    client, origin = client_of(request), _origin(request)
    options = await passkeys.begin_adding(store, caller, client, form.password, origin)
    return Ceremony(options=options)


@router.post("/passkeys", status_code=201)
async def add_passkey(
    form: NewPasskey, caller: Enrolling, store: OpenStore, request: Request
) -> PasskeyInfo:
    added = await passkeys.add(store, caller, form.label.strip(), form.credential, _origin(request))
    note(detail=f"passkey {added.id.hex()}")
    return PasskeyInfo.of(added)


@router.post("/passkeys/{passkey_id}/remove", status_code=204)
async def remove_passkey(
    passkey_id: str,
    form: PasswordConfirmation,
    caller: SignedIn,
    store: OpenStore,
    request: Request,
) -> None:
    chosen = parse_id(passkey_id, "passkey")
    note(detail=f"passkey {passkey_id}")
    await passkeys.remove(store, caller, client_of(request), form.password, chosen)


@router.post("/session/passkey/options")
async def begin_passkey_sign_in(store: OpenStore, request: Request) -> Ceremony:
    """Ask for a challenge, which the browser answers with a passkey."""
    return Ceremony(options=await passkeys.begin_signing_in(store, _origin(request)))


@router.post("/session/passkey", status_code=201, dependencies=[Depends(auth.refuse_other_sites)])
async def sign_in_with_passkey(
    form: PasskeyAnswer, store: OpenStore, request: Request, response: Response
) -> Session:
    """Trade a passkey's answer for a session cookie."""
    note(detail="passkey")
    client = client_of(request)
    made = await passkeys.sign_in(store, client, form.credential, _origin(request))
    return signed_in(request, response, client, *made)


def _origin(request: Request) -> str:
    """As a browser writes it: in lower case, and without a default port."""
    url = urlsplit(store_of(request).settings.public_url or f"//{request.url.netloc}")
    scheme = url.scheme or ("https" if is_encrypted(request) else "http")
    return f"{scheme}://{url.netloc.lower()}".removesuffix(":443" if scheme == "https" else ":80")
