"""The shapes of the requests and replies by which administrators manage accounts."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, StrictBool, model_validator

from app.api.accounts.schemas import Form, NewPassword, Quota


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
    password: NewPassword | None = Field(default=None, repr=False)
    totp: Literal[False] | None = Field(default=None, description="Only its owner can turn it on.")
    keep_tokens: StrictBool = Field(
        default=False, description="Otherwise a new password, or enabling it, ends its tokens."
    )

    @model_validator(mode="after")
    def _keeps_from_something(self) -> Self:
        if self.keep_tokens and self.password is None and self.disabled is not False:
            raise ValueError("keep_tokens goes with a password, or with disabled: false.")
        return self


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
