"""The file system that a path lies on, and how long that keeps what it is given."""

import enum
import os
import re
from pathlib import Path
from typing import NamedTuple

_MOUNTED = Path("/proc/self/mountinfo")
_FSTAB = Path("/etc/fstab")
_CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))
_FOR_MOUNTING = tuple(map(Path, ("/mnt", "/media", "/run/media", "/Volumes")))


class Lifetime(enum.IntEnum):
    MEMORY = enum.auto()
    CONTAINER = enum.auto()
    DISK = enum.auto()


class Mount(NamedTuple):
    point: Path
    kind: str
    """The file system's type, such as ext4. It is empty except on Linux."""
    is_subtree: bool = False
    """The mount shows one folder of its file system, like a layer under Docker's btrfs or vfs."""

    @property
    def lifetime(self) -> Lifetime:
        if self.kind in ("tmpfs", "ramfs", "devtmpfs"):
            return Lifetime.MEMORY
        may_be_layer = self.point == Path("/") and (self.is_subtree or self.kind == "zfs")
        if self.kind in ("overlay", "fuse.fuse-overlayfs", "aufs") or (
            may_be_layer and any(mark.exists() for mark in _CONTAINER_MARKS)
        ):
            return Lifetime.CONTAINER
        return Lifetime.DISK


def of(path: Path) -> Mount:
    """The mount that the path lies on. The path need not exist."""
    path = path.resolve()
    if not _MOUNTED.exists():
        return Mount(next(filter(os.path.ismount, (path, *path.parents))), "")
    rows = [line.split(b" ") for line in _MOUNTED.read_bytes().splitlines()]
    above = [
        (row[0], row[1], Mount(point, row[row.index(b"-") + 1].decode(), row[3] != b"/"))
        for row in rows
        if path.is_relative_to(point := _unescape(row[4]))
    ]
    leads_to = {
        row[0]: (row[2], _unescape(row[3]) / path.relative_to(point))
        for row in rows
        if path.is_relative_to(point := _unescape(row[4]))
    }
    # Down the tree as the kernel goes: of a mount's children, the one nearest the root hides the
    # others. A chroot lists no mount for its own root.
    ids = {own for own, _, _ in above}
    found = Mount(Path("/"), "")
    children = [row for row in above if row[1] not in ids or row[0] == row[1]]
    while children:
        current, parent, mount = min(children, key=lambda row: len(row[2].point.parts))
        # systemd binds a service's writable folders onto themselves. That is no other disk.
        if current == parent or leads_to[current] != leads_to.get(parent):
            found = mount
        children = [row for row in above if row[1] == current != row[0]]
    return found


def absent_above(path: Path) -> Path | None:
    """The folder above or at `path` where a disk belongs, if none is mounted there.

    That is one that fstab lists, or an empty or missing one in a place such as /mnt.
    """
    path = path.resolve()
    present = of(path).point
    for point in _listed():
        if path.is_relative_to(point) and present in point.parents:
            return point
    nearest = next(each for each in (path, *path.parents) if each.is_dir())
    for top in _FOR_MOUNTING:
        if path.is_relative_to(top) and present in top.parents:
            if nearest == top or nearest in top.parents:
                return Path(*path.parts[: len(top.parts) + 1])
            if _is_empty(nearest):
                return nearest
    return None


def _is_empty(folder: Path) -> bool:
    return os.access(folder, os.R_OK) and not any(folder.iterdir())


def _listed() -> list[Path]:
    lines = _FSTAB.read_bytes().splitlines() if os.access(_FSTAB, os.R_OK) else []
    rows = (line.split() for line in lines if not line.lstrip().startswith(b"#"))
    return [_unescape(row[1]).resolve() for row in rows if row[1:] and row[1].startswith(b"/")]


def _unescape(field: bytes) -> Path:
    """Both files write a space as \\040."""
    return Path(os.fsdecode(re.sub(rb"\\([0-3][0-7]{2})", lambda m: bytes([int(m[1], 8)]), field)))
