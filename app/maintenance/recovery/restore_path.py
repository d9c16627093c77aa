"""Brings one file or folder from a backup's run into a live store, through the file system.

It only adds. Where something else has taken a path, that stays, and the backup's item comes beside
it. A file that is there already is left out, so a restore that was cut short can be run again.
"""

import asyncio
import contextlib
import hashlib
import itertools
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from app.access.actors import Actor, Mount
from app.access.rights import Right
from app.audit.rows import record_command
from app.content import ciphers
from app.content.blob_reader import Chunk
from app.db import spaces
from app.fs import renaming
from app.fs.filesystem import FileSystem
from app.fs.item import Item
from app.fs.mounting import FileSystems
from app.fs.paths import TreePath
from app.fs.preconditions import Precondition
from app.fs.tree import whole_space
from app.fs.writing import Content, content_of
from app.maintenance import inventory
from app.maintenance.progress import Progress
from app.maintenance.recovery import restore, run_contents
from app.maintenance.recovery.backup import open_backup, take_lease
from app.maintenance.recovery.run_contents import FullPath, RunContents
from app.runtime.clock import as_datetime
from app.runtime.errors import (
    ConflictError,
    DamagedError,
    LimitError,
    LockedError,
    NotFoundError,
    QuotaError,
    StartError,
    TooManyItemsError,
)
from app.store.snapshots import Head
from app.store.store import Store
from app.vault.keyring import KeyRing
from offload.suites import SUITES

_NAMES_SHOWN = 20


@dataclass
class Summary:
    snapshot: Head
    target: FullPath
    damaged: int
    restored: int = 0
    """Files, with those that came beside another."""
    beside: int = 0
    unchanged: int = 0
    refused: int = 0


class _OperatorActor(Actor):
    """Whoever runs a command with the master key. Its versions have no account as their author."""

    def __init__(self, space_id: bytes) -> None:
        self.id = self.default_space_id = space_id

    def mount(self, db: Connection, ring: KeyRing, mount_id: bytes) -> Mount:
        if not run_contents.has_space(db, mount_id):
            raise NotFoundError("The account or team has just been deleted.")
        return whole_space(mount_id)


def restore_path(
    store: Store,
    place: str,
    run: str | None,
    source: FullPath,
    to: FullPath | None,
    progress: Progress,
    *,
    dry_run: bool,
) -> Summary:
    with take_lease(store, progress):  # No pruning takes the run away meanwhile.
        store.keys.look()
        backup, _ = open_backup(place, store.settings, store.vault.ring)
        head, passed_over = restore.choose_run(backup, run, place, progress)
        with run_contents.opened(backup, head, store.settings.data) as contents:
            space_id, top = _find(store, contents, backup.ring, source, head)
            target_id, target = _target(store, space_id, source, to)
            fs = FileSystems(store, lambda _: None).at(
                FileSystem, _OperatorActor(target_id), target_id, None
            )
            summary = Summary(head, target, passed_over)
            work = _Restore(fs, contents, space_id, summary, progress, dry_run=dry_run)
            try:
                asyncio.run(work.run(top, may_enter=to is not None))
            finally:
                if summary.restored and not dry_run:
                    detail = f"{source} of the run {head.name} to {summary.target}"
                    record_command(store, "backup.restore", f"{detail}: {summary.restored} files")
    return summary


def _find(
    store: Store, contents: RunContents, ring: KeyRing, source: FullPath, head: Head
) -> tuple[bytes, Item]:
    """A team may be named as it was then, or as it is now."""
    space_id = contents.catalogue.read_now(lambda db: source.space_in(db, ring))
    space_id = space_id or store.catalogue.read_now(
        lambda db: source.space_in(db, store.vault.ring)
    )
    if not (
        space_id and contents.catalogue.read_now(lambda db: run_contents.has_space(db, space_id))
    ):
        raise StartError(f"The run {head.name} has no {source.about_owner}.")
    item, missing = contents.find(space_id, source.path)
    if missing:
        names = [repr(each.name) for each in contents.children(space_id, item)]
        shown = ", ".join(names[:_NAMES_SHOWN] + ["..."] * (len(names) > _NAMES_SHOWN))
        holds = f"holds {shown or 'nothing'}" if item.is_folder else "is a file"
        raise StartError(
            f"The run {head.name} has no {source}. There, {source._replace(path=item.path)} "
            f"{holds}. To choose another run, see --list and --snapshot."
        )
    return space_id, item


def _target(
    store: Store, space_id: bytes, source: FullPath, to: FullPath | None
) -> tuple[bytes, FullPath]:
    """A space is followed by its id, since its name may have passed to someone else."""

    def look(db: Connection) -> tuple[bytes, FullPath]:
        ring = store.vault.ring
        found = space_id if to is None else to.space_in(db, ring)
        if found is not None and run_contents.has_space(db, found):
            return found, FullPath(*inventory.owner_of(db, ring, found), (to or source).path)
        if to is not None:
            raise StartError(f"--to: There is no {to.about_owner}.")
        raise StartError(
            f"The {source.about_owner} of that run has been deleted. Say where the files go with "
            "--to, such as --to homes/ACCOUNT/FOLDER."
        )

    return store.catalogue.read_now(look)


class _Restore:
    def __init__(
        self,
        fs: FileSystem,
        contents: RunContents,
        space_id: bytes,
        summary: Summary,
        progress: Progress,
        *,
        dry_run: bool,
    ) -> None:
        self._fs = fs
        self._store = fs.context.store
        self._contents = contents
        self._space_id = space_id
        self._summary = summary
        self._progress = progress
        self._dry_run = dry_run
        self._tag = f" (restored {as_datetime(summary.snapshot.taken_at).astimezone():%Y-%m-%d})"

    async def run(self, top: Item, *, may_enter: bool) -> None:
        """A first pass finds what is to be added, so that a refusal comes before any change.

        With `may_enter`, a file whose target is a folder goes into that.
        """
        target = self._summary.target
        there = await self._find(target.path)
        if may_enter and there and there.is_folder and not top.is_folder:
            target = self._summary.target = target._replace(path=(*target.path, top.name))
        for depth in range(1, len(target.path)):
            if (above := await self._find(target.path[:depth])) and not above.is_folder:
                raise StartError(
                    f"{target._replace(path=above.path)} is a file now. Choose a place with --to."
                )
        size = count = 0
        async for item, _, is_there in self._placed(top, target.path, exactly=False):
            if not is_there:
                size, count = size + (0 if item.is_folder else item.size), count + 1
        if count:
            await self._require_room(size, count)
        self._progress.begin("Checking files" if self._dry_run else "Restoring files", top.files)
        try:
            await self._restore_all(top)
        except (QuotaError, TooManyItemsError) as error:
            raise StartError(
                f"Stopped after {self._summary.restored} files. {error} Make room, and run this "
                "again."
            ) from None

    async def _require_room(self, size: int, count: int) -> None:
        target = self._summary.target
        space = await self._store.catalogue.read(
            partial(spaces.state, space_id=self._fs.context.space_id)
        )
        try:
            space.check_room(size)
            space.check_items(count)
        except (QuotaError, TooManyItemsError) as error:
            raise StartError(
                f"The {target.about_owner} has no room for {size} more bytes in {count} items. "
                f"{error} Raise the quota, or choose another place with --to. Nothing was changed."
            ) from None

    async def _restore_all(self, top: Item) -> None:
        summary, times = self._summary, list[tuple[TreePath, int]]()
        async for item, path, is_there in self._placed(top, summary.target.path, exactly=True):
            shown = summary.target._replace(path=path)
            try:
                if is_there:
                    summary.unchanged += not item.is_folder
                    continue
                if not self._dry_run:
                    await self._add(item, path)
                    times += [(path, item.modified_at)] * item.is_folder
                wanted = summary.target.path[-1] if item is top else item.name
                if is_beside := path[-1] != wanted:
                    self._progress.found(f"beside: {shown}")
                elif self._dry_run:
                    self._progress.found(f"new: {shown}{'/' * item.is_folder}")
                summary.beside += is_beside
                summary.restored += not item.is_folder
            except DamagedError as error:
                self._progress.found(f"damaged: {shown}: {error.detail}")
                summary.damaged += 1
            except (ConflictError, LimitError, LockedError) as error:
                self._progress.found(f"refused: {shown}: {error.detail}")
                summary.refused += 1
            finally:
                if not item.is_folder:
                    self._progress.advance()
        for path, moment in times:  # Last, since adding to a folder changes its time.
            with contextlib.suppress(NotFoundError, LockedError):
                await self._fs.set_attributes(path, modified_at=moment, folder=True)

    async def _placed(
        self, top: Item, path: TreePath, *, exactly: bool
    ) -> AsyncIterator[tuple[Item, TreePath, bool]]:
        """Each item after its folder, with its path and whether it is there already.

        Unless `exactly`, a file of the right size counts as being there, and no content is read.
        """
        waiting = [(top, path, set[str]())]
        while waiting:
            item, path, siblings = waiting.pop()
            for choice in self._choices(path, siblings):
                found = await self._find(choice)
                if found is None or await self._is_same(item, found, exactly=exactly):
                    break
            yield item, choice, found is not None
            if item.is_folder:
                children = self._contents.children(self._space_id, item)
                names = {child.name for child in children}
                waiting += [(child, (*choice, child.name), names) for child in reversed(children)]

    def _choices(self, path: TreePath, siblings: set[str]) -> Iterator[TreePath]:
        yield path
        for number in itertools.count(1):
            tag = self._tag + f" ({number})" * (number > 1)
            name = renaming.tagged(path[-1], tag, self._store.settings.max_name_size)
            if name not in siblings:
                yield (*path[:-1], name)

    async def _find(self, path: TreePath) -> Item | None:
        return await self._fs.context.read(lambda tree: tree.find(path), Right.READ)

    async def _is_same(self, item: Item, found: Item, *, exactly: bool) -> bool:
        if item.is_folder or found.is_folder:
            return item.is_folder == found.is_folder
        if item.size != found.size:
            return False
        if not exactly:
            return True
        with contextlib.suppress(DamagedError, NotFoundError):
            async with content_of(self._store, found) as live:
                digest = await _digest(live)  # Even of the same version, which may be damaged.
            return item.etag == found.etag or digest == await _digest(self._content(item))
        return False

    async def _add(self, item: Item, path: TreePath) -> None:
        if item.is_folder:
            await self._fs.mkdir(path)
        else:
            await self._fs.write(path, self._content(item), Precondition(overwrite=False))
        if values := self._contents.properties(item):
            await self._fs.set_attributes(path, changes=values, folder=item.is_folder)

    def _content(self, file: Item) -> Content:
        assert file.version is not None
        manifest, suite = self._contents.manifest(file), SUITES[file.version.cipher]

        async def chunks() -> AsyncIterator[Chunk]:
            for chunk in self._contents.chunks(manifest):
                yield chunk

        return Content(
            chunks(),
            file.size,
            manifest.contents.digests,
            cipher=suite.name if suite in ciphers.allowed(self._store.settings) else None,
            modified_at=file.modified_at,
            fields={"attributes": manifest.contents.attributes},
        )


async def _digest(content: Content) -> bytes:
    digest = hashlib.sha256()
    async for chunk in content.chunks:
        digest.update(chunk)
    return digest.digest()
