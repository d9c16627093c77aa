"""Finds the operation that a request means, and refuses whatever that would leave unheeded.

An operation lists the parameters that it takes. So an unknown subresource is never taken for a
plain PUT or DELETE. Likewise an unknown x-amz- header may ask for a protection, and is refused.
"""

from collections.abc import Awaitable, Callable, Collection
from typing import Literal, NamedTuple

from fastapi import Response

from app.api.s3 import (
    acl,
    buckets,
    completing,
    conditions,
    deleting,
    listings,
    multipart,
    reading,
    tagging,
    writing,
)
from app.api.s3.attributes import METADATA
from app.api.s3.call import Call
from app.api.s3.checksums import ALGORITHMS, header_of
from app.api.s3.errors import S3Error, invalid_argument, not_implemented

Level = Literal["service", "bucket", "object"]


class _Operation(NamedTuple):
    serve: Callable[[Call], Awaitable[Response]]
    parameters: Collection[str] = ()
    headers: Collection[str] = ()
    """The x-amz- headers and the conditions that it heeds, beside those of every request."""


def _amz(*names: str) -> tuple[str, ...]:
    return tuple(f"x-amz-{name}" for name in names)


# The last of these ask for nothing here: no bucket has a requester who pays, or an object lock.
_EVERYWHERE = {
    *_amz("date", "content-sha256", "decoded-content-length", "trailer", "sdk-checksum-algorithm"),
    *map(header_of, ALGORITHMS),
    *_amz("expected-bucket-owner", "user-agent", "api-version", "te", "request-payer"),
    *_amz("bypass-governance-retention", "optional-object-attributes", "checksum-mode"),
}
_IF_ABSENT_OR_SAME = ("if-match", "if-none-match")
_NEW_OBJECT = (
    METADATA,
    *_amz(
        "acl",
        "tagging",
        "storage-class",
        "server-side-encryption",
        "checksum-algorithm",
        "checksum-type",
    ),
)
_SOURCE = _amz(
    "copy-source",
    "source-expected-bucket-owner",
    *(
        f"copy-source-if-{each}"
        for each in ("match", "none-match", "modified-since", "unmodified-since")
    ),
)
_LISTING = ("prefix", "delimiter", "encoding-type")
_PART = ("uploadId", "partNumber")
_VERSION = ("versionId",)
_READ = _Operation(reading.get, ("partNumber", *_VERSION, *reading.OVERRIDES))

_OPERATIONS: dict[tuple[Level, str, str], _Operation] = {
    ("service", "GET", ""): _Operation(
        buckets.list_buckets, ("max-buckets", "continuation-token", "prefix", "bucket-region")
    ),
    ("bucket", "PUT", ""): _Operation(
        buckets.create, (), _amz("acl", "bucket-object-lock-enabled", "object-ownership")
    ),
    ("bucket", "HEAD", ""): _Operation(buckets.head),
    ("bucket", "DELETE", ""): _Operation(buckets.delete),
    ("bucket", "GET", "location"): _Operation(buckets.location),
    ("bucket", "GET", ""): _Operation(
        listings.list_objects,
        (
            *_LISTING,
            "max-keys",
            "marker",
            "list-type",
            "continuation-token",
            "start-after",
            "fetch-owner",
        ),
    ),
    ("bucket", "GET", "versions"): _Operation(
        listings.list_versions, (*_LISTING, "max-keys", "key-marker", "version-id-marker")
    ),
    ("bucket", "GET", "uploads"): _Operation(
        multipart.list_uploads, (*_LISTING, "max-uploads", "key-marker", "upload-id-marker")
    ),
    ("bucket", "POST", "delete"): _Operation(deleting.delete_many),
    ("bucket", "GET", "acl"): _Operation(acl.get),
    ("bucket", "PUT", "acl"): _Operation(acl.put, (), _amz("acl")),
    ("object", "GET", ""): _READ,
    ("object", "HEAD", ""): _READ,
    ("object", "GET", "attributes"): _Operation(
        reading.get_attributes,
        _VERSION,
        _amz("object-attributes", "max-parts", "part-number-marker"),
    ),
    ("object", "PUT", ""): _Operation(writing.put, (), (*_NEW_OBJECT, *_IF_ABSENT_OR_SAME)),
    ("object", "COPY", ""): _Operation(
        writing.copy,
        (),
        (
            *_NEW_OBJECT,
            *_IF_ABSENT_OR_SAME,
            *_SOURCE,
            *_amz("metadata-directive", "tagging-directive"),
            *_amz("object-annotation-directive"),  # No object here has annotations to copy.
        ),
    ),
    ("object", "DELETE", ""): _Operation(
        deleting.delete,
        _VERSION,
        ("if-match", *_amz("if-match-size", "if-match-last-modified-time")),
    ),
    ("object", "GET", "tagging"): _Operation(tagging.get, _VERSION),
    ("object", "PUT", "tagging"): _Operation(tagging.put, _VERSION),
    ("object", "DELETE", "tagging"): _Operation(tagging.delete, _VERSION),
    ("object", "GET", "acl"): _Operation(acl.get, _VERSION),
    ("object", "PUT", "acl"): _Operation(acl.put, _VERSION, _amz("acl")),
    ("object", "POST", "uploads"): _Operation(multipart.create, (), _NEW_OBJECT),
    ("object", "PUT", "uploadId"): _Operation(multipart.upload_part, _PART, _NEW_OBJECT),
    ("object", "COPY", "uploadId"): _Operation(
        multipart.copy_part, _PART, (*_NEW_OBJECT, *_SOURCE, *_amz("copy-source-range"))
    ),
    ("object", "POST", "uploadId"): _Operation(
        completing.complete, (), (*_NEW_OBJECT, *_IF_ABSENT_OR_SAME, *_amz("mp-object-size"))
    ),
    ("object", "GET", "uploadId"): _Operation(
        multipart.list_parts, ("max-parts", "part-number-marker")
    ),
    ("object", "DELETE", "uploadId"): _Operation(multipart.abort),
}
_SUBRESOURCES = {subresource for _, _, subresource in _OPERATIONS}
_ONLY_VALUES = {
    "x-amz-acl": (("private",), "ACLs other than private"),
    "x-amz-server-side-encryption": (("AES256",), "encryption under a key that a client names"),
    "x-amz-bucket-object-lock-enabled": (("false", "False"), "object lock"),
    "x-amz-object-ownership": (("BucketOwnerEnforced",), "ACLs other than private"),
}


async def serve(call: Call) -> Response:
    level: Level = "object" if call.key_text else "bucket" if call.bucket else "service"
    method = "COPY" if call.method == "PUT" and "x-amz-copy-source" in call.headers else call.method
    subresource, parameters = _subresource_and_parameters(call.query)
    operation = _OPERATIONS.get((level, method, subresource))
    if operation is None or call.method == "COPY":
        if subresource or parameters:
            raise not_implemented(f"{call.method} ?{(parameters or [subresource])[0][:40]}")
        raise S3Error("MethodNotAllowed", f"{call.method} is not allowed here.", 405)
    for name in parameters:
        if name not in operation.parameters:
            raise not_implemented(f"{call.method} ?{name[:40]}")
    if call.query.get("versionId", "null") != "null":
        raise invalid_argument("An object's only version is null.")
    _check_headers(call, operation)
    return await operation.serve(call)


def _subresource_and_parameters(query: dict[str, str]) -> tuple[str, list[str]]:
    subresource, parameters = "", []
    for name in query:
        if name in _SUBRESOURCES and not subresource:
            subresource = name
        # SDKs add x-id, and S3 lets anyone add a parameter that begins with x- for its logs.
        elif not name.startswith("x-"):
            parameters.append(name)
    return subresource, parameters


def _check_headers(call: Call, operation: _Operation) -> None:
    if call.method not in ("GET", "HEAD"):
        conditions.refuse_others(call.headers, *operation.headers)
    for name, value in call.headers.items():
        if not name.startswith("x-amz-") or name in _EVERYWHERE:
            continue
        if (METADATA if name.startswith(METADATA) else name) not in operation.headers:
            raise not_implemented(f"the header {name[:80]} on this request")
        if name in _ONLY_VALUES and value not in _ONLY_VALUES[name][0]:
            raise not_implemented(_ONLY_VALUES[name][1])
        if name == "x-amz-storage-class" and value not in ("STANDARD", "REDUCED_REDUNDANCY"):
            raise S3Error("InvalidStorageClass", "The only storage class is STANDARD.")
