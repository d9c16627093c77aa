"""The properties that the server works out, and `Resource`, which they are worked out from."""

from collections.abc import Callable
from typing import NamedTuple

from app.access.rights import Right
from app.api.webdav import headers, xml
from app.api.webdav.xml import DAV
from app.fs.drive import MountState
from app.fs.item import Item, Lock
from app.fs.scanning import Detail
from app.http.conditions import http_date
from app.http.download import content_type
from app.runtime.clock import SECOND, now

WINDOWS = "{urn:schemas-microsoft-com:}"

_SUPPORTED_LOCKS = "".join(
    f"<d:lockentry><d:lockscope><d:{scope}/></d:lockscope>"
    "<d:locktype><d:write/></d:locktype></d:lockentry>"
    for scope in ("exclusive", "shared")
)


class Resource(NamedTuple):
    item: Item
    href: str
    """With no slash at its end."""
    name: str
    mount: MountState
    is_in_team: bool
    etag: str

    @classmethod
    def of(
        cls, item: Item, href: str, name: str, mount: MountState, is_in_team: bool
    ) -> "Resource":
        """A folder's ETag changes with the rights too. A sync client reads them only then."""
        is_marked = item.version is None and Right.WRITE not in mount.rights
        return cls(item, href, name, mount, is_in_team, f"{item.etag}r" if is_marked else item.etag)


class Live(NamedTuple):
    value: Callable[[Resource], str | None]
    """As XML. None if the resource doesn't have the property."""
    needs: Detail = Detail(0)
    is_in_allprop: bool = False


def active_lock(lock: Lock, href: str) -> str:
    """`href` is that of the item that the lock covers."""
    seconds = max(round((lock.expires_at - now()) / SECOND), 1)
    root = href.rsplit("/", lock.levels_up)[0] + "/" if lock.levels_up else href
    return (
        f"<d:activelock><d:lockscope><d:{'shared' if lock.is_shared else 'exclusive'}/>"
        "</d:lockscope><d:locktype><d:write/></d:locktype>"
        f"<d:depth>{'infinity' if lock.is_deep else '0'}</d:depth>"
        f"{lock.owner or f'<d:owner>{xml.text(lock.holder)}</d:owner>'}"
        f"<d:timeout>Second-{seconds}</d:timeout>"
        f"<d:locktoken><d:href>{headers.lock_token(lock.id)}</d:href></d:locktoken>"
        f"<d:lockroot><d:href>{root}</d:href></d:lockroot></d:activelock>"
    )


def _of_file(value: Callable[[Item], str]) -> Callable[[Resource], str | None]:
    return lambda resource: None if resource.item.version is None else value(resource.item)


def _modified(resource: Resource) -> str:
    return http_date(resource.item.modified_at // SECOND)


def _locks(resource: Resource) -> str:
    locks = resource.item.locks
    return "".join([active_lock(lock, resource.href) for lock in locks]) if locks else ""


def _used(resource: Resource) -> str | None:
    return str(resource.mount.room.used) if resource.item.is_folder else None


def _available(resource: Resource) -> str | None:
    """RFC 4331 lets it be left out where there is no limit."""
    free = resource.mount.room.free
    return str(free) if resource.item.is_folder and free is not None else None


def _usual(value: Callable[[Resource], str | None], needs: Detail = Detail(0)) -> Live:  # noqa: B008
    return Live(value, needs, is_in_allprop=True)


PROPERTIES = {
    f"{DAV}resourcetype": _usual(lambda r: "<d:collection/>" if r.item.version is None else ""),
    f"{DAV}displayname": _usual(lambda r: xml.text(r.name)),
    f"{DAV}getcontentlength": _usual(_of_file(lambda file: str(file.size))),
    f"{DAV}getcontenttype": _usual(_of_file(lambda file: content_type(file.name))),
    f"{DAV}getetag": _usual(lambda r: f'"{r.etag}"'),
    f"{DAV}getlastmodified": _usual(_modified),
    f"{DAV}supportedlock": _usual(lambda _: _SUPPORTED_LOCKS),
    f"{DAV}lockdiscovery": _usual(_locks, Detail.LOCKS),
    f"{DAV}quota-used-bytes": Live(_used),
    f"{DAV}quota-available-bytes": Live(_available),
    f"{WINDOWS}Win32LastModifiedTime": Live(_modified),
}
