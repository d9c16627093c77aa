"""The shapes of the link routes' requests and replies."""

from datetime import datetime
from typing import Annotated, Literal, Self
from urllib.parse import quote

from pydantic import BaseModel, Field, model_validator

from app.api.accounts.schemas import Expiry, Form
from app.fs import paths
from app.http.archive import TOP_FOLDER_NAME
from app.links import drops, passwords
from app.links.records import Kind, Share
from app.links.service import Link
from app.runtime.clock import as_datetime

DEFAULT_DROP_BYTES = 2**30

Count = Annotated[int, Field(ge=1, lt=2**53)]
Password = Annotated[str, Field(min_length=1, max_length=passwords.LONGEST)]


class NewShare(Form):
    path: str
    item_id: str | None = Field(
        None, pattern="^[0-9a-f]{32}$", description="412 if the path now names another item."
    )
    kind: Kind = "download"
    expires_at: Expiry | None = None
    password: Password | None = Field(None, repr=False)
    max_downloads: Count | None = Field(None, description="For a download link.")
    max_bytes: Count | None = Field(None, description="For a drop link. The default is 1 GiB.")

    @model_validator(mode="after")
    def _limit_fits_kind(self) -> Self:
        if self.max_downloads if self.kind == "drop" else self.max_bytes:
            raise ValueError("max_downloads is for download links, and max_bytes for drop links.")
        return self


class ShareChange(Form):
    """What is left out stays as it is, and null removes it."""

    expires_at: Expiry | None = None
    password: Password | None = Field(None, repr=False)

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("Give expires_at, password or both.")
        return self


class ShareInfo(BaseModel):
    id: str
    url: str | None = Field(description="The link's page. Null if the caller may not see it.")
    download_url: str | None = Field(description="The bytes themselves. Null for a drop link.")
    kind: Kind
    path: str | None = Field(description="Null while the item is in the trash.")
    trashed_path: str | None = Field(description="Its path, while the item is in the trash.")
    space: str
    type: Literal["file", "folder"]
    owner: str
    has_password: bool
    expires_at: datetime | None
    max_downloads: int | None
    downloads: int
    max_bytes: int | None
    received_bytes: int
    received_files: int
    unfinished_uploads: int
    unfinished_bytes: int = Field(description="How much of a drop link's room those hold.")
    created_at: datetime

    @classmethod
    def of(cls, link: Link, root_url: str) -> Self:
        share, path, secret, trashed_path, unfinished = link
        downloadable = secret and share.kind == "download"
        return cls(
            id=share.id.hex(),
            url=secret and f"{root_url}/s/{_last_step(secret)}",
            download_url=f"{root_url}/api/v1/links/{secret}/{_named(link)}"
            if downloadable
            else None,
            kind=share.kind,
            path=None if path is None else paths.as_text(path),
            trashed_path=None if trashed_path is None else paths.as_text(trashed_path),
            space=share.space_id.hex(),
            type=share.type,
            owner=share.owner,
            has_password=share.password_hash is not None,
            expires_at=expiry_of(share),
            max_downloads=share.max_downloads,
            downloads=share.downloads,
            max_bytes=share.max_bytes,
            received_bytes=share.received_bytes,
            received_files=share.received_files,
            unfinished_uploads=unfinished[0],
            unfinished_bytes=unfinished[1],
            created_at=as_datetime(share.created_at),
        )


class ShareList(BaseModel):
    items: list[ShareInfo]


class DropNotice(BaseModel):
    link: str = Field(description="The drop link's id.")
    sender: str | None = Field(description="The name that the sender typed, if any.")
    space: str
    path: str = Field(description="The folder that the files are in.")
    files: int
    size: int
    last_at: datetime

    @classmethod
    def of(cls, notice: drops.Notice, space_id: bytes) -> Self:
        return cls(
            link=notice.share_id.hex(),
            sender=notice.sender,
            space=space_id.hex(),
            path=paths.as_text(notice.path),
            files=notice.files,
            size=notice.size,
            last_at=as_datetime(notice.last_at),
        )


class DropNoticeList(BaseModel):
    items: list[DropNotice]


class LinkInfo(BaseModel):
    kind: Kind
    type: Literal["file", "folder"]
    name: str | None = Field(default=None, description="Null for a drop link.")
    size: int | None = Field(default=None, description="Null unless the link is to a file.")
    expires_at: datetime | None
    downloads_left: int | None = Field(description="Null where there is no limit.")
    bytes_left: int | None = Field(default=None, description="What a drop link still takes.")


class Unlock(Form):
    password: Password = Field(repr=False)


class Dropped(BaseModel):
    size: int


def expiry_of(share: Share) -> datetime | None:
    return None if share.expires_at is None else as_datetime(share.expires_at)


def _named(link: Link) -> str:
    """wget and `curl -O` name a file after the end of its address."""
    name = (link.path or link.trashed_path or [TOP_FOLDER_NAME])[-1]
    return "as/" + _last_step(name if link.share.type == "file" else f"{name}.zip")


def _last_step(text: str) -> str:
    """Chat programs leave out an address's last character unless it is a letter or a digit."""
    encoded = quote(text, safe="")
    return encoded if encoded[-1].isalnum() else f"{encoded[:-1]}%{ord(encoded[-1]):02X}"
