"""The shapes of the requests and replies by which administrators manage accounts."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, StrictBool, model_validator

from app.accounts.administration import AccountSummary, AccountUpdate
from app.api.accounts.schemas import AccountName, Email, Form, NewPassword, Quota
from app.runtime.clock import as_datetime


class NewAccount(Form):
    name: AccountName
    password: NewPassword = Field(repr=False)
    email: Email = None
    is_admin: StrictBool = False
    quota: Quota | None = None


class AccountChange(Form):
    """What is left out stays as it is."""

    is_admin: StrictBool | None = None
    disabled: StrictBool | None = None
    quota: Quota | None = Field(default=None, description="Null for none.")
    password: NewPassword | None = Field(default=None, repr=False)
    totp: Literal[False] | None = Field(default=None, description="Only its owner can turn it on.")
    email: Email = None
    passkeys: Literal[False] | None = Field(default=None, description="Removes them all.")
    sso: Literal[False] | None = Field(default=None, description="Disconnects single sign-on.")
    keep_tokens: StrictBool = Field(
        default=False, description="Otherwise a new password, or enabling it, ends its tokens."
    )

    @model_validator(mode="after")
    def _keep_tokens_applies(self) -> Self:
        if self.keep_tokens and self.password is None and self.disabled is not False:
            raise ValueError("keep_tokens goes with a password, or with disabled: false.")
        return self

    def as_update(self) -> AccountUpdate:
        return AccountUpdate(
            is_admin=self.is_admin,
            disabled=self.disabled,
            sets_quota="quota" in self.model_fields_set,
            quota=self.quota,
            turns_totp_off=self.totp is False,
            keep_tokens=self.keep_tokens,
            sets_email="email" in self.model_fields_set,
            email=self.email,
            ends_passkeys=self.passkeys is False,
            disconnects_sso=self.sso is False,
        )


class ManagedAccount(BaseModel):
    id: str
    name: str
    is_admin: bool
    disabled: bool
    totp: bool
    used: int
    quota: int | None
    created_at: datetime
    email: str | None
    has_password: bool
    passkeys: int
    sso: bool
    link_expires_at: datetime | None = Field(
        description="When its invitation or password-reset link expires, if it has one."
    )

    @classmethod
    def of(cls, account: AccountSummary) -> Self:
        shown = {"id": account.id.hex(), "created_at": as_datetime(account.created_at)}
        if account.link_expires_at is not None:
            shown["link_expires_at"] = as_datetime(account.link_expires_at)
        return cls.model_validate(account._asdict() | shown)


class AccountList(BaseModel):
    items: list[ManagedAccount]


class HandOverOrder(Form):
    to: AccountName = Field(description="The account that gets the files.")


class HandOverOutcome(BaseModel):
    """The counts are of what this request moved."""

    folder: str | None = Field(description="The folder in the new owner's home, if one was needed.")
    files: int
    trashed: int = Field(description="Items that went from the one trash to the other.")
    links: int
    grants: int
