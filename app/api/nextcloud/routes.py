"""What a client asks of the server and the account, before and beside the files."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse

from app.accounts import tokens
from app.accounts.records import is_same_name
from app.api.audit_trail import note
from app.api.auth import Caller
from app.api.mounts import file_systems
from app.api.nextcloud.dialect import UNLIMITED
from app.api.webdav import basic
from app.http.context import OpenStore
from app.runtime.errors import NotFoundError

router = APIRouter(include_in_schema=False)

Device = Annotated[Caller, Depends(basic.authenticate)]
OcsVersion = Literal["1", "2"]

_MAJOR = 32
"""The release whose protocol is served. From 33, clients take more for granted."""
_STATUS = {
    "installed": True,
    "maintenance": False,
    "needsDbUpgrade": False,
    "version": f"{_MAJOR}.0.0.0",
    "versionstring": f"{_MAJOR}.0.0",
    "edition": "",
    "productname": "Strongroom",
    "extendedSupport": False,
}
_VERSION = {"major": _MAJOR, "minor": 0, "micro": 0, "string": f"{_MAJOR}.0.0", "edition": ""}
# Clients take sharing to be on unless they are told, and the Android app needs all these keys.
_CAPABILITIES = {
    "core": {"pollinterval": 30, "webdav-root": "remote.php/webdav", "status": _STATUS},
    "dav": {"chunking": "1.0"},
    "checksums": {"supportedTypes": ["SHA1", "SHA256", "MD5"], "preferredUploadType": "SHA1"},
    "files": {"bigfilechunking": True, "undelete": False, "versioning": False, "comments": False},
    "files_sharing": {"api_enabled": False, "resharing": False, "public": {"enabled": False}},
}


@router.get("/status.php")
async def status() -> JSONResponse:
    return JSONResponse(_STATUS)


@router.get("/index.php/204", status_code=204)
async def probe() -> None:
    """Without this, the apps take the network for a captive portal, and upload nothing."""


@router.get("/ocs/v{version}.php/cloud/capabilities")
async def capabilities(version: OcsVersion, request: Request) -> Response:
    if basic.has_credentials(request):  # A client learns here that its token is wrong.
        await basic.authenticate(request)
    return _ocs(version, {"version": _VERSION, "capabilities": _CAPABILITIES})


@router.get("/ocs/v{version}.php/cloud/user")
async def user(version: OcsVersion, caller: Device, request: Request) -> Response:
    spaces = await file_systems(request).describe(caller.actor)
    used, quota = (spaces[0].used or 0, spaces[0].quota) if spaces else (0, None)
    room: dict[str, float] = {
        "used": used,
        "free": UNLIMITED,
        "total": UNLIMITED,
        "relative": 0,
        "quota": UNLIMITED,
    }
    if quota is not None:
        share = round(100 * used / quota, 2) if quota else 100
        room |= {"free": max(quota - used, 0), "total": quota, "relative": share, "quota": quota}
    name = caller.account.name
    names = {"id": name, "display-name": name, "displayname": name}
    return _ocs(version, names | {"enabled": True, "email": None, "groups": [], "quota": room})


@router.get("/ocs/v{version}.php/cloud/users/{name}")
async def user_named(version: OcsVersion, name: str, caller: Device, request: Request) -> Response:
    if not is_same_name(name, caller.account.name):
        raise NotFoundError("A client is told only of its own account.")
    return await user(version, caller, request)


@router.delete("/ocs/v{version}.php/core/apppassword")
async def sign_out(version: OcsVersion, caller: Device, store: OpenStore) -> Response:
    """A client ends its token when its user removes the account."""
    note(detail=f"token {caller.credential.id.hex()}")
    await tokens.revoke(store, caller, caller.credential.id)
    return _ocs(version, [])


def _ocs(version: OcsVersion, data: Any) -> Response:
    """The JSON must be compact: the desktop client finds the status code by a pattern."""
    meta = {"status": "ok", "statuscode": 100 if version == "1" else 200, "message": "OK"}
    return JSONResponse({"ocs": {"meta": meta, "data": data}})
