"""Login flow v2: a client opens our page, its user approves there, and the client gets a token."""

import contextlib
import json
from datetime import datetime
from typing import Annotated
from urllib.parse import parse_qsl, quote

from fastapi import APIRouter, Path, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic import BaseModel, Field

from app.accounts import device_logins
from app.api.audit_trail import note
from app.api.auth import SignedIn
from app.api.clients import client_of
from app.http.context import OpenStore, root_url
from app.runtime.clock import as_datetime
from app.runtime.errors import NotFoundError

router = APIRouter()

Ticket = Annotated[str, Path(description="The end of the address that the client opened.")]


class DeviceLogin(BaseModel):
    label: str = Field(description="What the client calls itself. Nothing vouches for it.")
    address: str = Field(description="The network address that the client asked from.")
    is_same_address: bool = Field(description="Whether that is also this caller's.")
    expires_at: datetime


@router.post("/index.php/login/v2", include_in_schema=False)
async def begin(request: Request, store: OpenStore) -> Response:
    note(is_routine=True)
    client, flow = client_of(request), f"{root_url(request)}/index.php/login/v2"
    label = request.headers.get("user-agent", "").encode("latin-1").decode(errors="replace")
    ticket, secret = device_logins.begin(store.vault.ring, label, client.network)
    poll = {"token": secret, "endpoint": f"{flow}/poll"}
    return JSONResponse({"poll": poll, "login": f"{flow}/flow/{ticket}"})


@router.get("/index.php/login/v2/flow/{ticket}", include_in_schema=False)
async def show(ticket: str, store: OpenStore) -> Response:
    """The app asks its user to sign in first, and keeps the fragment meanwhile."""
    page = f"{store.settings.base_path}/#connect?ticket={quote(ticket, safe='')}"
    return RedirectResponse(page, 303)


@router.post("/index.php/login/v2/poll", include_in_schema=False)
async def poll(request: Request, store: OpenStore, token: str = "") -> Response:
    """The iOS app sends the secret in the query, and the others in a form."""
    body = (await request.body())[:1000].decode("latin-1")
    fields = dict(parse_qsl(body))
    if "json" in request.headers.get("content-type", ""):
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            fields = dict(json.loads(body))
    found = await device_logins.collect(store, token or str(fields.get("token", "")))
    if found is None:
        note(is_routine=True)
        raise NotFoundError("That sign-in has not been approved, or its token has been fetched.")
    account, credential, secret = found
    note(account=account.name, detail=f"token {credential.id.hex()}, rights write")
    return JSONResponse(
        {"server": root_url(request), "loginName": account.name, "appPassword": secret}
    )


@router.get("/api/v1/device-logins/{ticket}", tags=["accounts"])
async def get_device_login(
    ticket: Ticket, _: SignedIn, request: Request, store: OpenStore
) -> DeviceLogin:
    """What a Nextcloud client that waits to be let in has said of itself."""
    found = await device_logins.waiting(store, ticket)
    return DeviceLogin(
        label=found.label,
        address=found.address,
        is_same_address=found.address == client_of(request).network,
        expires_at=as_datetime(found.expires_at),
    )


@router.post("/api/v1/device-logins/{ticket}", status_code=204, tags=["accounts"])
async def approve_device_login(ticket: Ticket, caller: SignedIn, store: OpenStore) -> None:
    """Let the client fetch a `write` token of the caller's account, once."""
    approved = await device_logins.approve(store, caller, ticket)
    note(detail=f"{approved.label}, at {approved.address}")
