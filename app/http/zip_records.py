"""The records of a zip whose members are stored as they are, after PKWARE's APPNOTE 6.3.

Each member's size and CRC-32 go ahead of its bytes, so that the zip can be unpacked from a pipe.

stream-zip would do this, but 0.0.84 ends the zip early, with no error, when a header ends at the
edge of one of its chunks. It also keeps the central directory in memory, and no time after 2038.
"""

import stat
from struct import pack
from typing import NamedTuple

from app.runtime.clock import SECOND, as_datetime

_FULL_16, _FULL_32 = 0xFFFF, 0xFFFF_FFFF
"""In a field, these say that its value is in a ZIP64 record."""
_PLAIN, _ZIP64 = 20, 45
_MADE_ON_UNIX = 3 << 8
_UTF8 = 1 << 11
_STORED = 0
_FILE = (stat.S_IFREG | 0o644) << 16
_FOLDER = (stat.S_IFDIR | 0o755) << 16 | stat.FILE_ATTRIBUTE_DIRECTORY

_FIRST_DOS_SECOND, _LAST_DOS_SECOND = 315_532_800, 4_354_819_199  # 1980 and 2107
_SECONDS_FROM_1601 = 11_644_473_600

LONGEST_NAME = 0xFFFF


class Member(NamedTuple):
    name: bytes
    """The name in UTF-8. A folder's name ends in a slash."""
    modified_at: int
    size: int
    crc32: int


def local_header(member: Member) -> bytes:
    wide = [member.size] * 2 if member.size >= _FULL_32 else []
    fields, extra = _shared(member, wide)
    return b"".join([b"PK\3\4", fields, member.name, extra])


def directory_entry(member: Member, offset: int) -> bytes:
    """`offset` is that of the member's local header."""
    wide = [member.size, member.size, offset] if max(member.size, offset) >= _FULL_32 else []
    fields, extra = _shared(member, wide)
    attributes = _FOLDER if member.name.endswith(b"/") else _FILE
    place = pack("<3H2I", 0, 0, 0, attributes, _FULL_32 if wide else offset)
    made_by = pack("<H", _MADE_ON_UNIX | _ZIP64)
    return b"".join([b"PK\1\2", made_by, fields, place, member.name, extra])


def ending(count: int, start: int, stop: int) -> bytes:
    """What follows a central directory of `count` entries, which lies from `start` to `stop`."""
    size = stop - start
    narrow = [min(count, _FULL_16)] * 2 + [min(size, _FULL_32), min(start, _FULL_32)]
    end = pack("<4s4H2IH", b"PK\5\6", 0, 0, *narrow, 0)
    if count < _FULL_16 and stop < _FULL_32:
        return end
    wide = pack("<2H2I4Q", _MADE_ON_UNIX | _ZIP64, _ZIP64, 0, 0, count, count, size, start)
    locator = pack("<4sIQI", b"PK\6\7", 0, stop, 1)
    return b"".join([b"PK\6\6", pack("<Q", len(wide)), wide, locator, end])


def _shared(member: Member, wide: list[int]) -> tuple[bytes, bytes]:
    """The fields that both of a member's records have, and their extra fields."""
    extra = _extra(0x0001, pack(f"<{len(wide)}Q", *wide)) if wide else b""
    extra += _exact_time(member.modified_at)
    size = _FULL_32 if wide else member.size
    kind = pack("<3H", _ZIP64 if wide else _PLAIN, _UTF8, _STORED)
    lengths = pack("<3I2H", member.crc32, size, size, len(member.name), len(extra))
    return kind + _dos_time(member.modified_at) + lengths, extra


def _dos_time(moment: int) -> bytes:
    when = as_datetime(min(max(moment // SECOND, _FIRST_DOS_SECOND), _LAST_DOS_SECOND) * SECOND)
    time = when.hour << 11 | when.minute << 5 | when.second // 2
    return pack("<2H", time, (when.year - 1980) << 9 | when.month << 5 | when.day)


def _exact_time(moment: int) -> bytes:
    """Unix's field is the most widely read. Readers differ on its sign, so NTFS's backs it up."""
    second = moment // SECOND
    unix = _extra(0x5455, pack("<BI", 1, second)) if 0 <= second < 2**32 else b""
    if 0 <= second < 2**31:
        return unix
    ticks = max((moment + _SECONDS_FROM_1601 * SECOND) * 10, 1)
    return unix + _extra(0x000A, pack("<I2H3Q", 0, 1, 24, ticks, ticks, ticks))


def _extra(tag: int, data: bytes) -> bytes:
    return pack("<2H", tag, len(data)) + data
