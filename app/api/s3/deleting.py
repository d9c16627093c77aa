"""DeleteObject and DeleteObjects."""

from fastapi import Response

from app.access.rights import Right
from app.api.s3 import conditions, xml
from app.api.s3.call import Call
from app.api.s3.errors import invalid_argument, malformed, translated
from app.fs.buckets import Deletion
from app.fs.object_keys import Key
from app.runtime.errors import StrongroomError

_MOST_KEYS = 1000
_FIELDS = {"Key", "VersionId", "ETag", "Size", "LastModifiedTime"}


async def delete(call: Call) -> Response:
    names = "if-match", "x-amz-if-match-size", "x-amz-if-match-last-modified-time"
    check = conditions.for_deletion(*map(call.headers.get, names))
    [refusal] = await call.buckets.delete(call.bucket, [Deletion(call.key, check)])
    if refusal is not None:
        raise refusal
    return Response(status_code=204)


async def delete_many(call: Call) -> Response:
    await call.fs.confirm(Right.WRITE)
    root = await call.read_xml("Delete", _MOST_KEYS)
    asked = [] if root is None else [xml.texts(each) for each in xml.children(root, "Object")]
    if root is None or not 0 < len(asked) <= _MOST_KEYS:
        raise malformed(f"A Delete names 1 to {_MOST_KEYS} objects.")
    has_markup = root.find("*/*/*") is not None
    if has_markup or any("Key" not in each or each.keys() - _FIELDS for each in asked):
        raise malformed(f"An Object has a Key, and nothing but {', '.join(sorted(_FIELDS))}.")
    read = [_deletion(call.bucket, each) for each in asked]
    met = iter(
        await call.buckets.delete(
            call.bucket, [each for each in read if isinstance(each, Deletion)]
        )
    )
    is_quiet, results = xml.texts(root).get("Quiet", "").strip().lower() == "true", []
    for fields, each in zip(asked, read, strict=True):
        named = {"Key": fields["Key"], "VersionId": fields.get("VersionId")}
        if (refusal := next(met) if isinstance(each, Deletion) else each) is not None:
            error = translated(refusal)
            results.append(("Error", named | {"Code": error.code, "Message": error.detail}))
        elif not is_quiet:
            results.append(("Deleted", named))
    return xml.reply("DeleteResult", xml.fields(results))


def _deletion(bucket: str, fields: dict[str, str]) -> Deletion | StrongroomError:
    try:
        if fields.get("VersionId", "") not in ("", "null"):
            raise invalid_argument("An object's only version is null.")
        check = conditions.for_deletion(*map(fields.get, ("ETag", "Size", "LastModifiedTime")))
        return Deletion(Key.parse(bucket, fields["Key"]), check)
    except StrongroomError as error:
        return error
