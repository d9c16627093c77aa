"""PROPPATCH: all of its changes are made, or none."""

from dataclasses import dataclass, field

from fastapi import Response

from app.access.rights import Right
from app.api.webdav import headers, xml
from app.api.webdav.call import Call
from app.api.webdav.live import WINDOWS
from app.api.webdav.xml import DAV, NC, OC, Element
from app.fs.properties import MOST_BYTES
from app.fs.scanning import Detail
from app.runtime.errors import InvalidRequestError, PropertiesTooLargeError

_TIMES = (f"{DAV}getlastmodified", f"{DAV}lastmodified", f"{WINDOWS}Win32LastModifiedTime")
"""What clients set a modification time by. rclone uses the second, and Explorer the third."""
_RESTATED = f"{OC}checksums"
"""rclone sends it again with a new time, since Nextcloud would forget it. We don't."""


@dataclass(slots=True)
class _Update:
    names: list[str] = field(default_factory=list)
    modified_at: int | None = None
    changes: dict[str, str | None] = field(default_factory=dict)
    refusals: dict[str, int] = field(default_factory=dict)
    size: int = 0

    def add(self, element: Element, *, is_set: bool, is_live: bool) -> None:
        self.names.append(name := element.tag)
        if is_set and name in _TIMES:
            if (moment := headers.moment(element.text or "")) is None:
                self.refusals[name] = 409
            self.modified_at = moment
        elif is_set and name == _RESTATED:
            pass
        elif is_live or name.startswith((DAV, OC, NC)):
            # Clients obey these. `oc:downloadURL` would send a colleague's token elsewhere.
            self.refusals[name] = 403
        elif self.size > 4 * MOST_BYTES:  # Each value repeats all the namespaces of the request.
            self.refusals[name] = 507
        else:
            self.changes[name] = value = xml.as_text(element) if is_set else None
            self.size += len(value or "")


async def proppatch(call: Call) -> Response:
    update, place = await _read(call), call.place
    await call.heed_if()
    await place.fs.confirm(Right.WRITE)
    item = await place.fs.stat(place.path, details=Detail.LOCKS)
    if all(name.startswith(WINDOWS) for name in update.names):  # Office may not show its lock.
        place.fs.context.lock_ids |= {lock.id for lock in item.locks}
    if not update.refusals:
        try:
            await place.fs.set_attributes(
                place.path,
                call.precondition(),
                modified_at=update.modified_at,
                changes=update.changes,
                folder=None,
            )
        except PropertiesTooLargeError:
            update.refusals = {name: 507 for name, value in update.changes.items() if value}
    by_status: dict[int, list[str]] = {}
    for name in dict.fromkeys(update.names):
        status = update.refusals.get(name, 424) if update.refusals else 200
        by_status.setdefault(status, []).append(xml.empty(name))
    propstats = "".join(xml.propstat(names, status) for status, names in by_status.items())
    return xml.multistatus([xml.response(call.href + "/" * item.is_folder, propstats)])


async def _read(call: Call) -> _Update:
    root, update = await xml.read(call.request, "propertyupdate"), _Update()
    for order in () if root is None else root.iterchildren(f"{DAV}set", f"{DAV}remove"):
        for element in order.iterfind(f"{DAV}prop/*"):
            is_live = element.tag in call.dialect.properties
            update.add(element, is_set=order.tag == f"{DAV}set", is_live=is_live)
    if not update.names:
        raise InvalidRequestError("The propertyupdate sets and removes nothing.")
    if sum(map(len, update.names)) > 4 * MOST_BYTES:
        raise InvalidRequestError("Change fewer properties at once.")
    return update
