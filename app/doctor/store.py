"""Checks of the data folder and the store."""

import os
import time
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from shlex import quote

from app.doctor.findings import SkippedError, Verdict, bad, good, warning
from app.doctor.installation import Installation
from app.maintenance import startup
from app.runtime.errors import DiskFullError, UndeletableError
from app.store import backends, places
from app.vault import mounts, rings
from app.vault.folder import FolderStore
from app.vault.mounts import Lifetime

_MOST_ENTRIES = 20_000


def data_folder(site: Installation) -> Verdict:
    settings = site.settings()
    startup.require_not_moved(settings)
    places.require_usable_data(settings)
    if not (data := settings.data).is_dir():
        advice = "Give this command the server's settings, or make a store with `strongroom serve`."
        return bad(f"There is no folder {data}.", advice)
    site.may_write.value = True
    parts = (data / places.CATALOGUE, data / "reserve", data)
    owner = next(part for part in parts if part.exists()).stat().st_uid
    for entry in islice(_entries(data), _MOST_ENTRIES):
        if _owner(entry) not in (owner, None) and not os.path.ismount(entry):
            return bad(
                f"{entry.path} belongs to another user, so the server may be unable to use it.",
                f"Stop the server, and run: sudo chown -R {owner} {quote(str(data))}",
            )
    return good(f"{data} belongs to this user.")


def _entries(top: Path) -> Iterator[os.DirEntry[str]]:
    """The upper levels come first, since they hold what every request needs."""
    folders = deque([str(top)])
    while folders:
        try:
            with os.scandir(folders.popleft()) as listing:
                for entry in (each for each in listing if each.name != "lost+found"):
                    yield entry
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
        except FileNotFoundError:
            continue


def _owner(entry: os.DirEntry[str]) -> int | None:
    try:
        return entry.stat().st_uid
    except FileNotFoundError:
        return None


def reachable(site: Installation) -> Verdict:
    objects = backends.objects(site.settings())
    copies = rings.copies(objects)
    if not copies:
        return bad(
            f"There is no store in {objects.where}, or its key ring is missing.",
            "Check the settings, and that the disk is mounted. If only rings/ is lost, copy that "
            "folder from a backup.",
        )
    site.objects.value = objects
    if isinstance(objects, FolderStore):
        mount = mounts.of(objects.root)
        if mount.lifetime != Lifetime.DISK:
            where = "in memory" if mount.lifetime == Lifetime.MEMORY else "in a container's layer"
            return warning(f"{objects.where} lies {where}.", "Put it on a disk or a volume.")
    return good(f"{objects.where} holds a store.")


def versioning(site: Installation) -> Verdict:
    objects = site.objects()
    if isinstance(objects, FolderStore):
        raise SkippedError("The store is no bucket.")
    from app.vault.bucket import BucketStore

    if not (isinstance(objects, BucketStore) and objects.keeps_versions()):
        return good("The bucket keeps no old versions.")
    try:
        objects.require_deletable()
    except UndeletableError as error:
        return bad(error.detail, error.reason)
    return good("The bucket keeps versions, and Strongroom may delete them.")


def writable(site: Installation) -> Verdict:
    objects, key, content = site.objects(), f"tmp/doctor-{os.urandom(8).hex()}", os.urandom(64)
    if isinstance(objects, FolderStore):
        site.may_write()
    try:
        objects.require_deletable()
    except UndeletableError:
        raise SkippedError("A test object could not be removed again.") from None
    began = time.monotonic()
    try:
        objects.put(key, content)
    except DiskFullError as error:
        return bad("The store's disk is full.", error.detail)
    seconds = time.monotonic() - began
    try:
        is_intact = objects.get(key) == content
    except FileNotFoundError:
        is_intact = False
    finally:
        objects.delete(key)
    if not is_intact:
        advice = "Use a disk or a service whose writes can be read as soon as they are done."
        return bad("A test object did not come back as it was written.", advice)
    return good(f"A test object was written and synced in {1000 * seconds:.0f} ms, and removed.")
