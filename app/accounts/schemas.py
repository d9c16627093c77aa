"""The shapes of the account routes' requests and replies."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field

from app.accounts.credentials import Credential
from app.storage.schema import as_datetime


class SignIn(BaseModel):
    name: str = Field(max_length=256)
    password: str = Field(max_length=4096, repr=False)


class SetUp(SignIn):
    token: str = Field(max_length=256, repr=False, description="From the set-up link.")


class Session(BaseModel):
    name: str
    csrf_token: str = Field(description="Send it as X-CSRF-Token with every change.")


class AccountInfo(BaseModel):
    name: str
    is_admin: bool
    used: int = Field(description="Bytes stored, with old versions and the trash.")
    quota: int | None


class NewToken(BaseModel):
    label: str = Field("", max_length=100, pattern=r"^[^\x00-\x1f]*$")


class TokenInfo(BaseModel):
    id: str
    label: str
    created_at: datetime

    @classmethod
    def of(cls, credential: Credential, **more: str) -> Self:
        created_at = as_datetime(credential.created_at)
        return cls(id=credential.id.hex(), label=credential.label, created_at=created_at, **more)


class IssuedToken(TokenInfo):
    token: str = Field(description="Shown this once.")


class TokenList(BaseModel):
    items: list[TokenInfo]
