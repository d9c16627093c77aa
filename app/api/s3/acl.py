"""Access control lists. Everything is private, and only that can be asked for."""

from fastapi import Response

from app.access.rights import Right
from app.api.s3 import xml
from app.api.s3.call import Call
from app.api.s3.errors import not_implemented

_USER = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:type="CanonicalUser"'


async def get(call: Call) -> Response:
    await _require_subject(call)
    grantee = f"<Grantee {_USER}>{xml.fields(call.owner)}</Grantee>"
    grant = xml.Markup(f"<Grant>{grantee}<Permission>FULL_CONTROL</Permission></Grant>")
    return xml.reply(
        "AccessControlPolicy", xml.fields({"Owner": call.owner, "AccessControlList": grant})
    )


async def put(call: Call) -> Response:
    await call.fs.confirm(Right.WRITE)
    await _require_subject(call)
    if (root := await call.read_xml("AccessControlPolicy")) is not None:
        grants = [grant for each in xml.children(root, "AccessControlList") for grant in each]
        given = [
            (xml.texts(grantee).get("ID"), xml.texts(grant).get("Permission"))
            for grant in grants
            for grantee in xml.children(grant, "Grantee")
        ]
        if given != [(call.owner["ID"], "FULL_CONTROL")]:
            raise not_implemented("ACLs other than private")
    return Response()


async def _require_subject(call: Call) -> None:
    await (call.buckets.get(call.key) if call.key_text else call.buckets.require(call.bucket))
