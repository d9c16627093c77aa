"""A manifest: all that is needed to read one version of a file, without the catalogue."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from offload import crc


class _Record(BaseModel):
    # Fields that a later release adds must survive a rewrite by this one.
    model_config = ConfigDict(
        extra="allow",
        frozen=True,
        ser_json_bytes="hex",
        val_json_bytes="hex",
        hide_input_in_errors=True,
    )


class BlobEntry(_Record):
    id: bytes
    header: bytes
    length: int
    crc32: int
    embedded: tuple[int, int] | None = None
    """The offset and size of the blob in the manifest's tail, if it is no object of its own."""


class Contents(_Record):
    file_id: bytes
    space_id: bytes
    path: str = Field(repr=False)
    created_at: datetime
    modified_at: datetime | None = None
    file_key: bytes = Field(repr=False)
    blobs: tuple[BlobEntry, ...]
    digests: dict[str, str] = Field(default={}, repr=False)
    """Those that the sender gave and that were verified."""
    first_id: bytes | None = None
    """In a version that was written anew, the id that users know it by."""
    properties: dict[str, str] | None = Field(default=None, repr=False)
    """The file's, if they were changed while this version was current."""
    attributes: dict[str, Any] | None = Field(default=None, repr=False)
    """What S3 keeps with an object."""
    key: tuple[str, ...] | None = Field(default=None, repr=False)
    """The last names of the path, as an S3 client spelt them."""
    parts: list[Any] | None = Field(default=None, repr=False)


class Manifest:
    def __init__(self, manifest_id: bytes, contents: Contents, tail: bytes = b"") -> None:
        self.id = manifest_id
        self.contents = contents
        self.tail = tail

    @classmethod
    def decode(cls, manifest_id: bytes, data: bytes) -> Self:
        end = 4 + int.from_bytes(data[:4])
        return cls(manifest_id, Contents.model_validate_json(data[4:end]), data[end:])

    @property
    def size(self) -> int:
        return sum(blob.length for blob in self.contents.blobs)

    @property
    def crc32(self) -> int:
        """Of the whole content."""
        whole = 0
        for blob in self.contents.blobs:
            whole = crc.join(whole, blob.crc32, blob.length)
        return whole

    def encode(self) -> bytes:
        text = self.contents.model_dump_json(exclude_defaults=True).encode()
        return b"".join([len(text).to_bytes(4), text, self.tail])

    def changed(self, **fields: object) -> Self:
        return type(self)(self.id, self.contents.model_copy(update=fields), self.tail)
