"""An object's tags."""

from fastapi import Response

from app.api.s3 import attributes, xml
from app.api.s3.call import Call
from app.api.s3.errors import malformed


async def get(call: Call) -> Response:
    tags = (await call.buckets.get(call.key)).attributes.get("tags", {})
    listed = [("Tag", {"Key": key, "Value": value}) for key, value in tags.items()]
    return xml.reply("Tagging", xml.fields({"TagSet": listed}))


async def put(call: Call) -> Response:
    root = await call.read_xml("Tagging")
    if root is None or len(sets := xml.children(root, "TagSet")) != 1:
        raise malformed("A Tagging holds one TagSet.")
    given = [xml.texts(tag) for tag in xml.children(sets[0], "Tag")]
    tags = attributes.checked_tags((tag.get("Key", ""), tag.get("Value", "")) for tag in given)
    await call.buckets.change_attributes(call.key, {"tags": tags})
    return Response()


async def delete(call: Call) -> Response:
    await call.buckets.change_attributes(call.key, {"tags": {}})
    return Response(status_code=204)
