"""Tells a store's folder from what its path leads to once its volume is unmounted.

That may be nothing, an empty mount point, or an old copy that the volume was hiding. So the guard
remembers the mount and the store that it first saw. The volume may come back as another device.
"""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from app.runtime.errors import UnavailableError
from app.vault import mounts
from app.vault.keyring import Header

RINGS_FOLDER = "rings"
"""The folder that every store has."""


class MountGuard:
    """As a context, it checks before and after: only then does a miss mean a missing object."""

    def __init__(self, root: Path, on_change: Callable[[], None]) -> None:
        self._root = root
        self._rings_folder = f"{root}/{RINGS_FOLDER}"
        self._on_change = on_change
        self._seen: tuple[int, int, int] | None = None
        self._mount_point: Path | None = None
        self._store_ids: set[bytes] = set()

    def __enter__(self) -> None:
        self.check()

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error is None or isinstance(error, OSError):
            self.check()

    def check(self, *, writing: bool = False) -> None:
        """Raises `UnavailableError`. A place that never held a store may be read, and is empty."""
        try:
            found = os.stat(self._rings_folder)  # noqa: PTH116
        except OSError as error:
            if self._seen is None and not writing:
                return
            raise self._unavailable(f"{self._rings_folder}: {error.strerror}") from None
        if (seen := (found.st_dev, found.st_ino, found.st_mtime_ns)) != self._seen:
            self._require_same_store()
            self._on_change()
            self._seen = seen

    def _require_same_store(self) -> None:
        mount_point, rings = mounts.of(self._root).point, []
        if self._mount_point not in (None, mount_point):
            raise self._unavailable(
                f"{self._root} was on {self._mount_point}, and is on {mount_point}"
            )
        for ring in Path(self._rings_folder).glob("[0-9]*"):
            with contextlib.suppress(OSError):
                rings.append(ring.read_bytes())
        store_ids = {header.store_id for header in Header.of_each(rings)}
        if store_ids and self._store_ids and not store_ids & self._store_ids:
            raise self._unavailable(f"{self._root} holds another store")
        self._mount_point, self._store_ids = mount_point, self._store_ids or store_ids

    def _unavailable(self, reason: str) -> UnavailableError:
        return UnavailableError("The object store can't be used.", f"{reason}. Is it mounted?")
