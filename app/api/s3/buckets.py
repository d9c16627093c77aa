"""ListBuckets, CreateBucket, HeadBucket, GetBucketLocation and DeleteBucket."""

import re
from urllib.parse import quote

from fastapi import Response

from app.api.s3 import xml
from app.api.s3.call import Call
from app.api.s3.errors import S3Error, not_implemented
from app.fs.object_keys import NoSuchBucketError
from app.http.xml import text
from app.runtime.errors import ConflictError

_FIRST_REGION = "us-east-1"
_NAME = re.compile(r"(?!\d+\.\d+\.\d+\.\d+\Z)(?!.*(\.\.|\.-|-\.))[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]")
_MOST_LISTED = 10_000


async def list_buckets(call: Call) -> Response:
    limit = call.number("max-buckets", _MOST_LISTED, _MOST_LISTED) or 1
    prefix, after = call.query.get("prefix"), call.query.get("continuation-token", "")
    folders = await call.buckets.names(prefix or "", after, limit + 1)
    listed = [
        ("Bucket", {"Name": folder.name, "CreationDate": xml.time(folder.modified_at)})
        for folder in folders[:limit]
    ]
    token = folders[limit - 1].name if len(folders) > limit else None
    about = {"Owner": call.owner, "Buckets": listed, "ContinuationToken": token, "Prefix": prefix}
    return xml.reply("ListAllMyBucketsResult", xml.fields(about))


async def create(call: Call) -> Response:
    """As on AWS, making a bucket again is an error except in the first region."""
    wishes = await call.read_xml("CreateBucketConfiguration")
    if wishes is not None and xml.texts(wishes).keys() - {"LocationConstraint"}:
        raise not_implemented("a bucket's tags, location or type")
    if not _NAME.fullmatch(call.bucket):
        try:
            await call.buckets.require(call.bucket)  # A folder of any name serves as a bucket.
        except NoSuchBucketError:
            detail = "A new bucket's name is 3 to 63 small letters, digits, dots and hyphens."
            raise S3Error("InvalidBucketName", detail) from None
    try:
        _, is_new = await call.fs.mkdir((call.bucket,))
    except ConflictError:
        raise S3Error("BucketAlreadyExists", "A file has this name.", 409) from None
    if not is_new and call.signature.region != _FIRST_REGION:
        raise S3Error("BucketAlreadyOwnedByYou", "You have this bucket already.", 409)
    return Response(headers={"location": f"/{quote(call.bucket)}"})


async def head(call: Call) -> Response:
    """A bucket is in whichever region the client signs for."""
    await call.buckets.require(call.bucket)
    return Response(headers={"x-amz-bucket-region": quote(call.signature.region)})


async def location(call: Call) -> Response:
    await call.buckets.require(call.bucket)
    region = call.signature.region
    return xml.reply("LocationConstraint", "" if region == _FIRST_REGION else text(region))


async def delete(call: Call) -> Response:
    await call.buckets.remove(call.bucket)
    return Response(status_code=204)
