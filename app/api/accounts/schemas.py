"""The shapes of the account routes' requests and replies."""

import json
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictBool, model_validator

from app.access.rights import TokenRights
from app.accounts import passwords, records
from app.accounts.credentials import Credential
from app.accounts.tokens import Token, TokenRequest
from app.http.times import Timestamp
from app.runtime import mail_addresses
from app.runtime.clock import as_datetime, as_moment
from app.runtime.errors import InvalidRequestError

AccountName = Annotated[str, Field(max_length=records.LONGEST_TYPED_NAME)]
Password = Annotated[str, Field(max_length=passwords.LONGEST_TYPED, repr=False)]
NewPassword = Annotated[str, Field(min_length=passwords.SHORTEST, max_length=passwords.LONGEST)]
Quota = Annotated[int, Field(ge=0, lt=2**63, strict=True, description="In bytes.")]
Label = Annotated[str, Field(max_length=100, pattern=r"^[^\x00-\x1f]*$")]
Code = Annotated[str, Field(max_length=256)]
LinkToken = Annotated[str, Field(max_length=256), AfterValidator(str.strip)]
"""What follows the # in an invitation or a password-reset link."""
OwnPassword = Annotated[
    Annotated[str, Field(max_length=passwords.LONGEST_TYPED)] | None,
    Field(repr=False, description="An account that has none signs in afresh instead."),
]


def _address_or_none(text: str | None) -> str | None:
    try:
        return mail_addresses.parse(text) if text and text.strip() else None
    except ValueError as error:
        raise InvalidRequestError(str(error)) from None  # It names the field well enough.


Email = Annotated[
    Annotated[str, Field(max_length=1000)] | None,
    AfterValidator(_address_or_none),
    Field(description="A mail address. Null or empty for none."),
]


def _in_the_future(when: datetime) -> datetime:
    if not datetime.now(UTC) < when <= datetime.max.replace(tzinfo=UTC):
        raise ValueError("It must be in the future, and before the year 10000.")
    return when


Expiry = Annotated[Timestamp, AfterValidator(_in_the_future)]


class Form(BaseModel):
    """Refuses unknown fields, so that a misspelt one can't pass for a change that was made."""

    model_config = ConfigDict(extra="forbid")

    def summary(self) -> str:
        """The fields that were given, for the audit log. A password is only named."""
        return ", ".join(
            name if "password" in name else f"{name} {json.dumps(value, ensure_ascii=False)}"
            for name, value in self.model_dump(mode="json", exclude_unset=True).items()
        )


class _Login(Form):
    name: AccountName
    password: Password


class SignIn(_Login):
    code: str | None = Field(
        None, max_length=256, repr=False, description="A TOTP code or a recovery code."
    )


class SetUp(_Login):
    token: str = Field(max_length=256, repr=False, description="From the set-up link.")


class Session(BaseModel):
    name: str
    csrf_token: str = Field(description="Send it as X-CSRF-Token with every change.")


class AccountInfo(BaseModel):
    id: str
    name: str
    is_admin: bool
    used: int | None = Field(
        description="Bytes stored, with old versions and the trash. "
        "Null for a token that may not read the whole home."
    )
    quota: int | None = Field(description="Null if there is none, or if `used` is null.")
    totp: bool
    recovery_codes_left: int
    email: str | None = Field(description="Null too for a token that is for files alone.")
    has_password: bool
    sso: bool = Field(description="Whether it is connected to single sign-on.")
    sso_name: str | None = Field(description="The provider's name. Null if there is none.")
    sends_mail: bool = Field(description="Whether the server is set up to send mail.")
    requires_second_factor: bool = Field(description="Whether the server does, of everyone.")


class PasswordChange(Form):
    current_password: OwnPassword = None
    new_password: NewPassword = Field(repr=False)
    keep_tokens: StrictBool = False


class Revocation(Form):
    links: StrictBool = Field(
        default=False, description="Also end every link and grant that the account owns."
    )


class OwnRevocation(Revocation):
    password: OwnPassword = None
    new_password: NewPassword | None = Field(default=None, repr=False)


class Revoked(BaseModel):
    """How many of each were ended."""

    sessions: int
    tokens: int
    links: int


class PasswordConfirmation(Form):
    password: OwnPassword = None


class EmailChange(PasswordConfirmation):
    email: Email


class CodeConfirmation(Form):
    code: str = Field(max_length=256, repr=False)


class TotpSecret(BaseModel):
    secret: str = Field(description="In base 32, for typing into an app.")
    uri: str = Field(description="An otpauth: URI.")
    qr: str = Field(description="The URI's QR code, as a data: URI of an SVG.")


class RecoveryCodes(BaseModel):
    recovery_codes: list[str] = Field(description="Shown this once. Each works once.")


class _NewCredential(Form):
    label: Label = ""
    expires_at: Expiry | None = None
    space: str | None = Field(
        default=None, description="Limit it to this space: a team's name or id, or the home's id."
    )
    path: str | None = Field(
        default=None, description="Limit it to this existing folder, in `space` or in the home."
    )

    def _as_request(self, rights: TokenRights) -> TokenRequest:
        expires_at = None if self.expires_at is None else as_moment(self.expires_at)
        return TokenRequest(self.label, rights, self.space, self.path, expires_at)


class NewS3Key(_NewCredential):
    rights: TokenRights = Field(
        default="write", description="As for a token. No S3 key can delete for good."
    )

    def as_request(self) -> TokenRequest:
        return self._as_request(self.rights)._replace(kind="s3")


class NewToken(_NewCredential):
    rights: TokenRights = Field(
        default="full",
        description="`read` lists and downloads. `add` makes new files and folders, and reads "
        "nothing. `write` works with files and links, but deletes nothing for good.",
    )
    read_only: StrictBool = Field(default=False, description="The same as `rights: read`.")

    @model_validator(mode="after")
    def _rights_agree(self) -> Self:
        both_given = {"rights", "read_only"} <= self.model_fields_set
        if both_given and self.read_only != (self.rights == "read"):
            raise ValueError("read_only contradicts rights. Give only one of them.")
        return self

    def as_request(self) -> TokenRequest:
        return self._as_request("read" if self.read_only else self.rights)


class _CredentialInfo(BaseModel):
    id: str
    label: str
    created_at: datetime
    last_used_at: datetime | None = Field(description="To the minute.")
    expires_at: datetime | None
    current: bool = Field(description="Whether this request was made with it.")

    @classmethod
    def of(cls, credential: Credential, current_id: bytes, **more: Any) -> Self:
        used, expires = credential.last_used_at, credential.expires_at
        return cls(
            id=credential.id.hex(),
            label=credential.label,
            created_at=as_datetime(credential.created_at),
            last_used_at=None if used is None else as_datetime(used),
            expires_at=None if expires is None else as_datetime(expires),
            current=credential.id == current_id,
            **more,
        )


class SessionInfo(_CredentialInfo):
    label: str = Field(description="The browser and its system.")
    address: str | None = Field(description="The network address from which it signed in.")


class SessionList(BaseModel):
    items: list[SessionInfo]


class TokenInfo(_CredentialInfo):
    rights: TokenRights
    read_only: bool = Field(description="Whether `rights` is `read`.")
    space: str | None = Field(description="The id of the space that it is limited to.")
    path: str | None = Field(
        description='Where its folder is now; "/" is the top. Null if it is not limited to one, '
        'or the folder is gone. A token sees its own folder as "/".'
    )
    parent_id: str | None = Field(description="The token that made it, and with which it ends.")

    @classmethod
    def of_token(cls, listed: Token, current_id: bytes, **more: Any) -> Self:
        credential = listed.credential
        return cls.of(
            credential,
            current_id,
            rights=credential.rights,
            read_only=credential.rights == "read",
            space=credential.space_id.hex() if credential.space_id else None,
            path=listed.path,
            parent_id=credential.parent_id.hex() if credential.parent_id else None,
            **more,
        )


class IssuedToken(TokenInfo):
    token: str = Field(description="Shown this once.")


class TokenList(BaseModel):
    items: list[TokenInfo]


class S3KeyInfo(TokenInfo):
    access_key: str


class IssuedS3Key(S3KeyInfo):
    secret_key: str = Field(description="Shown this once.")


class S3KeyList(BaseModel):
    items: list[S3KeyInfo]
