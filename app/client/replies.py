"""The parts of the server's replies that the client relies on. `--json` passes on the rest."""

import base64
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, NonNegativeInt

SECOND = 1_000_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def moment_of(nanoseconds: int) -> datetime:
    """A file's time as the server keeps it: to the microsecond."""
    return _EPOCH + nanoseconds // 1000 * _MICROSECOND


def nanoseconds_of(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND * 1000


class Reply(BaseModel):
    model_config = ConfigDict(extra="allow")


class Problem(Reply):
    code: str
    detail: str


class Session(Reply):
    name: str
    csrf_token: str


class Token(Reply):
    id: str
    token: str


class Account(Reply):
    id: str
    name: str


class Space(Reply):
    rights: str
    id: str = ""
    kind: str = "home"
    name: str | None = None
    owner: str | None = None


class Spaces(Reply):
    items: list[Space]


class Stored(Reply):
    size: int
    etag: str


class StoredFiles(Reply):
    items: list[Stored]


class Content(Reply):
    size: NonNegativeInt
    modified_at: AwareDatetime
    etag: str | None = None
    cipher: str | None = None
    legacy: bool = False
    crc32: Annotated[str, Field(pattern=r"^[0-9a-f]{8}$")] | None = None
    """Listings give it, and lists of versions don't."""
    digests: dict[str, str] | None = None

    @property
    def sha256(self) -> bytes | None:
        """If the server has verified one."""
        encoded = (self.digests or {}).get("sha-256")
        return None if encoded is None else base64.b64decode(encoded)

    def is_sealed_as(self, sealing: dict[str, str]) -> bool:
        return sealing.get("cipher", self.cipher) == self.cipher


class Version(Content):
    version: str
    created_at: AwareDatetime
    author: str | None = None


class Item(Content):
    name: str
    type: Literal["file", "folder"]
    files: int | None = None


class PlacedItem(Item):
    path: str


class Matches(Reply):
    items: list[PlacedItem]
    next_cursor: str | None


class TrashItem(Item):
    id: str
    path: str
    deleted_at: AwareDatetime


class Trash(Reply):
    items: list[TrashItem]
    next_cursor: str | None


class Placed(Reply):
    path: str


class Usage(Reply):
    used: int
    quota: int | None
    files: int
    versions: int
    trash: int
    uploads: int


class Burst(Reply):
    before: AwareDatetime
    author: str | None
    is_rewind: bool
    counts: dict[str, int]
    first: list[Placed]


class Activity(Reply):
    items: list[Burst]


class RewindStep(Placed):
    action: str


class RewindFailure(Placed):
    detail: str


class Rewound(Reply):
    counts: dict[str, int]
    items: list[RewindStep]
    failed: int
    failures: list[RewindFailure]
    undo_to: AwareDatetime | None


class Folder(Reply):
    id: str


class Listing(Folder):
    items: list[Item]
    next_cursor: str | None


class Versions(Reply):
    items: list[Version]


class Share(Reply):
    id: str
    url: str | None
    kind: str
    path: str | None
    has_password: bool
    expires_at: AwareDatetime | None
    max_downloads: int | None
    downloads: int


class Shares(Reply):
    items: list[Share]
