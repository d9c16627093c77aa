"""Making, listing and revoking the keys of S3 clients."""

from fastapi import APIRouter

from app.accounts import tokens
from app.accounts.s3_keys import access_key
from app.api.accounts.schemas import IssuedS3Key, NewS3Key, S3KeyInfo, S3KeyList
from app.api.audit_trail import note
from app.api.auth import SignedIn
from app.http.context import OpenStore
from app.http.ids import parse_id

router = APIRouter(prefix="/api/v1", tags=["accounts"])


@router.get("/s3-keys")
async def list_s3_keys(caller: SignedIn, store: OpenStore) -> S3KeyList:
    return S3KeyList(
        items=[
            S3KeyInfo.of_token(each, b"", access_key=access_key(each.credential.id))
            for each in await tokens.s3_keys(store, caller)
        ]
    )


@router.post("/s3-keys", status_code=201)
async def create_s3_key(
    caller: SignedIn, store: OpenStore, form: NewS3Key | None = None
) -> IssuedS3Key:
    """A key that is made with a token ends with that token."""
    made, secret = await tokens.create(store, caller, (form or NewS3Key()).as_request())
    note(detail=made.summary())
    return IssuedS3Key.of_token(
        made, b"", access_key=access_key(made.credential.id), secret_key=secret
    )


@router.delete("/s3-keys/{key_id}", status_code=204)
async def revoke_s3_key(key_id: str, caller: SignedIn, store: OpenStore) -> None:
    chosen = parse_id(key_id, "key")
    note(detail=f"S3 key {access_key(chosen)}")
    await tokens.revoke(store, caller, chosen, "s3")
