"""The shapes of the requests and replies by which administrators manage accounts."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field, StrictBool

from app.accounts.schemas import Form, NewPassword, Quota


class NewAccount(Form):
    name: str = Field(max_length=256)
    password: NewPassword = Field(repr=False)
    is_admin: StrictBool = False
    quota: Quota | None = None


class AccountChange(Form):
    """What is left out stays as it is."""

    is_admin: StrictBool | None = None
    disabled: StrictBool | None = None
    quota: Quota | None = Field(default=None, description="Null for none.")
    password: NewPassword | None = Field(default=None, repr=False, description="Ends its sessions.")
    totp: Literal[False] | None = Field(default=None, description="Only its owner can turn it on.")


class ManagedAccount(BaseModel):
    id: str
    name: str
    is_admin: bool
    disabled: bool
    totp: bool
    used: int
    quota: int | None
    created_at: datetime


class AccountList(BaseModel):
    items: list[ManagedAccount]
