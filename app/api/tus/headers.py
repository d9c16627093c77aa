"""Reads and writes the headers of tus 1.0."""

import base64
import hashlib
import re
from collections.abc import AsyncIterable, AsyncIterator
from email.utils import formatdate

from pydantic import BaseModel, ValidationError
from starlette.datastructures import Headers

from app.api.rest.schemas import FileTime, Id
from app.content import ciphers
from app.fs import paths
from app.fs.upload_records import Plan, State
from app.http import conditions
from app.http.body import digest_field
from app.runtime.clock import SECOND, as_moment
from app.runtime.errors import ChecksumError, InvalidNameError, InvalidRequestError, TusVersionError
from app.runtime.settings import Settings
from offload import new_key
from offload.devices.contract import Kind
from offload.format import Buffer

VERSION = "1.0.0"
BODY_TYPE = "application/offset+octet-stream"
TRAILER_REFUSAL = "Send Upload-Checksum as a header, not as a trailer."
_ALGORITHMS = ("sha1", "sha256", "sha512", "md5")
_EXTENSIONS = "creation,creation-with-upload,creation-defer-length,termination,expiration,checksum"
_HEADERS = {
    f"upload-{name}" for name in ("length", "defer-length", "metadata", "offset", "checksum")
}
_DESCRIPTIVE_KEYS = {"name", "type", "filename", "filetype", "relativePath", "absolutePath"}
"""Uppy sends these by itself. They describe the sender's file, and are kept for HEAD."""
_PATH_KEYS = ("relativePath", "filename", "name")
"""Without `path`, the first of these that has a value says where the file goes."""


class _UploadMetadata(BaseModel):
    path: str
    cipher: str | None = None
    device: Kind | None = None
    modified_at: FileTime | None = None
    overwrite: bool = True
    item_id: Id | None = None
    sender: str | None = None
    """Only for a drop link."""


def abilities(settings: Settings) -> dict[str, str]:
    return {
        "tus-version": VERSION,
        "tus-extension": _EXTENSIONS,
        "tus-checksum-algorithm": ",".join(_ALGORITHMS),
        "tus-max-size": str(int(settings.max_file_size)),
    }


def progress(state: State) -> dict[str, str]:
    headers = {"upload-offset": str(state.received)}
    if state.finished:
        return headers | {"etag": f'"{state.version_id.hex()}"'}
    return headers | {"upload-expires": formatdate(state.expires_at // SECOND, usegmt=True)}


def description(state: State) -> dict[str, str]:
    headers = progress(state) | {"upload-metadata": state.plan.metadata}
    if state.length is None:
        return headers | {"upload-defer-length": "1"}
    return headers | {"upload-length": str(state.length)}


def check_understood(headers: Headers) -> None:
    """Refuse unknown extensions and conditions: ignoring one could store the wrong thing."""
    if headers.get("tus-resumable") != VERSION:
        raise TusVersionError(f"Send Tus-Resumable: {VERSION}.", {"tus-version": VERSION})
    if "upload-concat" in headers:
        raise InvalidRequestError(
            "Upload-Concat is not supported. Send the file as one upload, not in parallel parts."
        )
    for name in headers:
        unknown = name.startswith("upload-") and name not in _HEADERS
        if unknown or name == "if-unmodified-since":
            raise InvalidRequestError(f"Resumable uploads don't support the header {name[:40]}.")
    conditions.for_change(headers)
    if "upload-checksum" in headers.get("trailer", "").lower():
        raise InvalidRequestError(TRAILER_REFUSAL)


def check_as_created(headers: Headers, plan: Plan) -> None:
    """Clients repeat their headers on every request, but can't change an upload's terms."""
    asked = conditions.for_change(headers)
    for name, tags, planned in (
        ("If-Match", asked.if_match, plan.if_match),
        ("If-None-Match", asked.if_none_match, plan.if_none_match),
    ):
        if tags not in (None, planned):
            raise InvalidRequestError(f"Send {name} when the upload is created. It can't change.")
    if headers.get("upload-metadata", plan.metadata) != plan.metadata:
        raise InvalidRequestError("Send Upload-Metadata at creation. It can't change.")


def carries_bytes(headers: Headers) -> bool:
    return headers.get("content-type", "").partition(";")[0].strip().lower() == BODY_TYPE


def number(headers: Headers, name: str) -> int | None:
    values = headers.getlist(name)
    if values and (len(values) > 1 or not re.fullmatch(r"[0-9]{1,30}", values[0])):
        raise InvalidRequestError(f"{name} must be a whole number, and not a negative one.")
    return int(values[0]) if values else None


def length_at_creation(headers: Headers) -> int | None:
    length, deferred = number(headers, "Upload-Length"), headers.get("upload-defer-length")
    if deferred != ("1" if length is None else None):
        raise InvalidRequestError("Send either Upload-Length or Upload-Defer-Length: 1.")
    return length


def plan(headers: Headers, settings: Settings) -> Plan:
    metadata = ",".join(headers.getlist("upload-metadata"))
    try:
        asked = _UploadMetadata.model_validate(_pairs(metadata))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidRequestError(f"Upload-Metadata: {fault['loc'][0]}: {fault['msg']}") from None
    precondition = conditions.for_change(headers)
    return Plan(
        path=paths.parse(asked.path),
        cipher=ciphers.choose(settings, asked.cipher).name,
        device=asked.device,
        modified_at=None if asked.modified_at is None else as_moment(asked.modified_at),
        overwrite=asked.overwrite,
        metadata=metadata,
        file_key=new_key(),
        item_id=None if asked.item_id is None else bytes.fromhex(asked.item_id),
        if_match=precondition.if_match,
        if_none_match=precondition.if_none_match,
    )


def sender(plan: Plan) -> str | None:
    return _pairs(plan.metadata).get("sender")


def checked(
    headers: Headers, body: AsyncIterable[Buffer]
) -> tuple[AsyncIterable[Buffer], dict[str, str]]:
    """Give the body, wrapped so that it raises at its end on a wrong checksum, and the checksum."""
    if "upload-checksum" not in headers:
        return body, {}
    algorithm, _, encoded = headers["upload-checksum"].partition(" ")
    if algorithm.lower() not in _ALGORITHMS:
        raise InvalidRequestError(f"Upload-Checksum must use one of: {', '.join(_ALGORITHMS)}.")
    running, expected = hashlib.new(algorithm.lower()), _decode(encoded, "Upload-Checksum")

    async def chunks() -> AsyncIterator[Buffer]:
        async for chunk in body:
            running.update(chunk)
            yield chunk
        if running.digest() != expected:
            raise ChecksumError("The body doesn't match its Upload-Checksum. None of it was kept.")

    return chunks(), dict([digest_field(running.name, expected)])


def _pairs(metadata: str) -> dict[str, str]:
    found: dict[str, bytes] = {}
    for pair in filter(None, map(str.strip, metadata.split(","))):
        key, _, encoded = pair.partition(" ")
        if key in found:
            raise InvalidRequestError("Upload-Metadata has a key twice.")
        if key not in _UploadMetadata.model_fields and key not in _DESCRIPTIVE_KEYS:
            keys = ", ".join(_UploadMetadata.model_fields)
            raise InvalidRequestError(f"Upload-Metadata has an unknown key. It takes: {keys}.")
        found[key] = _decode(encoded, "A value in Upload-Metadata")
        if key in ("item_id", "overwrite") and not found[key]:
            raise InvalidRequestError(f"{key} in Upload-Metadata is empty.")
    if found.get("relativePath") in (b"null", b"undefined"):  # Uppy's file is in no folder.
        del found["relativePath"]
    if "path" not in found:
        found["path"] = next(filter(None, map(found.get, _PATH_KEYS)), b"").lstrip(b"/")
    try:
        return {key: found[key].decode() for key in _UploadMetadata.model_fields if found.get(key)}
    except UnicodeDecodeError:
        raise InvalidNameError("The path in Upload-Metadata must be UTF-8 text.") from None


def _decode(encoded: str, what: str) -> bytes:
    try:
        return base64.b64decode(encoded.strip(), validate=True)
    except ValueError:
        raise InvalidRequestError(f"{what} is not base64.") from None
