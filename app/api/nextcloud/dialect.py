"""The addresses, properties and headers that Nextcloud adds to WebDAV."""

import base64
from collections.abc import Sequence

from app.access.rights import Right
from app.accounts.records import is_same_name
from app.api.auth import Caller
from app.api.webdav import live
from app.api.webdav.call import Dialect
from app.api.webdav.headers import CHECKSUM_TYPES
from app.api.webdav.live import Live, Resource
from app.api.webdav.xml import DAV, NC, OC
from app.content.checksums import Checksums
from app.fs.item import Item
from app.fs.numbers import number_of
from app.fs.scanning import Detail
from app.http.conditions import etag
from app.thumbnails.service import has_thumbnail

UNLIMITED = -3
"""What Nextcloud gives for a quota, or for the free room, where there is no limit."""


def is_under(names: Sequence[str], folder: str, caller: Caller) -> bool:
    """Whether the names begin `remote.php/dav/FOLDER/ACCOUNT`."""
    return (
        len(names) >= 4
        and list(names[:3]) == ["remote.php", "dav", folder]
        and is_same_name(names[3], caller.account.name)
    )


def checksum_list(checksums: Checksums | None) -> list[str]:
    digests = checksums.digests if checksums else {}
    return [
        f"{kind}:{base64.b64decode(digests[name]).hex()}"
        for kind, name in CHECKSUM_TYPES.items()
        if name in digests
    ]


def _depth_of_top(names: Sequence[str], caller: Caller) -> int | None:
    if list(names[:2]) == ["remote.php", "webdav"]:
        return 2
    return 4 if is_under(names, "files", caller) else None


def _id(item: Item) -> str:
    """Clients take the digits in front for the number."""
    return f"{number_of(item):08d}sr{item.id[:9].hex()}"


def _permissions(resource: Resource) -> str:
    """Read (G), delete (D), rename (N), move (V), write (W), and add files (C) or folders (K)."""
    item = resource.item
    if Right.WRITE not in resource.mount.rights:
        return "G"
    return "GCK" if item.is_root else "GDNVCK" if item.is_folder else "GDNVW"


def _checksums(resource: Resource) -> str | None:
    found = checksum_list(resource.item.checksums)
    return f"<oc:checksum>{' '.join(found)}</oc:checksum>" if found else None


def _fingerprint(resource: Resource) -> str | None:
    """Every folder has it, since any can be the top of a synced folder."""
    return resource.mount.fingerprint.hex() if resource.item.is_folder else None


def _available(resource: Resource) -> str | None:
    free = resource.mount.room.free
    return str(UNLIMITED if free is None else free) if resource.item.is_folder else None


def _mount_type(resource: Resource) -> str | None:
    return "shared" if resource.mount.is_shared else "group" if resource.is_in_team else None


def _headers(item: Item) -> dict[str, str]:
    return {"oc-fileid": _id(item), "oc-etag": etag(item)}


# A property is left out rather than left empty, which the phone apps can't read.
_PROPERTIES = live.PROPERTIES | {
    f"{DAV}quota-available-bytes": Live(_available),
    f"{OC}id": Live(lambda resource: _id(resource.item)),
    f"{OC}fileid": Live(lambda resource: str(number_of(resource.item))),
    f"{OC}permissions": Live(_permissions),
    f"{OC}size": Live(lambda resource: str(resource.item.size)),
    f"{OC}checksums": Live(_checksums, Detail.CHECKSUMS),
    f"{OC}data-fingerprint": Live(_fingerprint),
    f"{NC}has-preview": Live(lambda resource: str(has_thumbnail(resource.item)).lower()),
    f"{NC}mount-type": Live(_mount_type),
}

NEXTCLOUD = Dialect(_depth_of_top, _PROPERTIES, _headers)
