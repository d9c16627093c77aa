"""The properties that a PROPFIND asks for, and how each resource's answer is written."""

from collections.abc import Mapping
from functools import reduce
from operator import or_

from fastapi import Request

from app.api.webdav import xml
from app.api.webdav.live import Live, Resource
from app.api.webdav.xml import DAV
from app.fs.scanning import Detail
from app.runtime.errors import InvalidRequestError, TooLargeError

_KINDS = (f"{DAV}prop", f"{DAV}allprop", f"{DAV}propname")
_MOST_NAME_BYTES = 16 << 10
"""The reply repeats the names for each item."""


class Selection:
    def __init__(
        self, table: Mapping[str, Live], names: list[str], *, takes_all: bool, has_values: bool
    ) -> None:
        self.names = names
        usual = [name for name, live in table.items() if live.is_in_allprop or not has_values]
        wanted = dict.fromkeys([*usual, *names] if takes_all else names)
        self._live = [
            (table[name].value, *xml.tags(name), xml.empty(name) if name in names else "")
            for name in wanted
            if name in table
        ]
        self._dead = {name: xml.empty(name) for name in wanted if name not in table}
        self._takes_all, self._has_values = takes_all, has_values
        self.details = reduce(
            or_,
            (table[name].needs for name in wanted if name in table),
            Detail.PROPERTIES if takes_all or self._dead else Detail(0),
        )

    @classmethod
    async def read(cls, request: Request, table: Mapping[str, Live]) -> "Selection":
        if (root := await xml.read(request, "propfind")) is None:
            return cls(table, [], takes_all=True, has_values=True)
        kinds = [each.tag.removeprefix(DAV) for each in root if each.tag in _KINDS]
        if len(kinds) != 1:
            raise InvalidRequestError("A propfind holds one of prop, allprop and propname.")
        holder = f"{DAV}prop/*" if kinds == ["prop"] else f"{DAV}include/*"
        names = list(dict.fromkeys(each.tag for each in root.iterfind(holder)))
        if sum(len(name) + 20 for name in names) > _MOST_NAME_BYTES:
            raise TooLargeError("Ask for fewer properties.")
        return cls(table, names, takes_all=kinds != ["prop"], has_values=kinds != ["propname"])

    def response(self, resource: Resource) -> str:
        """Those that were found come first, since several clients read no further."""
        found, missing, kept = [], [], resource.item.properties or {}
        for value_of, start, end, if_missing in self._live:
            if (value := value_of(resource)) is not None:
                found.append(f"{start}{value if self._has_values else ''}{end}")
            elif if_missing:
                missing.append(if_missing)
        if self._takes_all:
            found += kept.values() if self._has_values else map(xml.empty, kept)
        elif kept:
            found += [kept[name] for name in self._dead if name in kept]
        missing += [tag for name, tag in self._dead.items() if name not in kept]
        propstats = xml.propstat(found, 200) if found or not missing else ""
        if missing:
            propstats += xml.propstat(missing, 404)
        return xml.response(resource.href + "/" * resource.item.is_folder, propstats)
