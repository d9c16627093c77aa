"""Works out the steps that put a folder back.

They concern whatever was in the folder then or is in it now, wherever it was at the other time,
with all that it holds. That rule reads the same both ways, so a rewind can be undone by another.
The folder itself keeps its name and its place. If it was deleted and made again, as S3 does with a
folder that runs empty, the new one takes what the old one held.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, NamedTuple

from sqlalchemy import select

from app.db import schema, versions
from app.fs import editor_names
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.rewind import past, present
from app.fs.rewind.past import Then
from app.fs.tree import Tree
from app.runtime.clock import SECOND, as_datetime, now
from app.runtime.errors import CursorExpiredError, InvalidRequestError
from app.runtime.ids import new_id

Action = Literal["restore", "move", "revert", "remove"]
Reason = Literal["gone", "version_gone", "locked", "in_the_way", "was_away"]

_CLOCKS_DIFFER_BY = 300 * SECOND


class Step(NamedTuple):
    action: Action
    item_id: bytes
    is_folder: bool
    path: TreePath
    """Where the item goes. For `remove`, where it is."""
    source: TreePath | None = None
    """Where it is, for `move`."""
    parent_id: bytes = b""
    content: tuple[bytes, int] | None = None
    """For `revert`: the version and the file's time."""
    is_new: bool = False
    """Whether a folder that was deleted for good is made again, for what was once in it."""


class Failure(NamedTuple):
    path: TreePath
    reason: Reason


@dataclass(slots=True)
class Plan:
    folder: Item
    made_at: int
    """Rewinding to this time undoes the plan."""
    steps: list[Step] = field(default_factory=list)
    """Each folder comes ahead of its contents, and removals come last."""
    failures: list[Failure] = field(default_factory=list)


def make(tree: Tree, folder: Item, moment: int) -> Plan:
    made_at = max(now(), tree.read_space().clock)
    if moment > made_at + _CLOCKS_DIFFER_BY:
        raise InvalidRequestError("That moment lies in the future.")
    if moment < (start := earliest(tree)):
        when = f"{as_datetime(start):%Y-%m-%d %H:%M:%S} UTC"
        raise CursorExpiredError(f"This folder's history goes back only to {when}.")
    plan = Plan(folder, made_at)
    _Planner(tree, plan, moment).run()
    return plan


def earliest(tree: Tree) -> int:
    start = select(schema.spaces.c.log_start).where(schema.spaces.c.id == tree.space_id)
    return max(int(tree.db.execute(start).scalar_one()), tree.history_start)


class _Planner:
    def __init__(self, tree: Tree, plan: Plan, moment: int) -> None:
        self._tree = tree
        self._plan = plan
        self._top = plan.folder
        self._above = {each.id for each in plan.folder.lineage()} - {plan.folder.id}
        self._folders = past.folders(tree, moment)
        self._remade: dict[bytes, bytes] = {}
        self._claimed: dict[TreePath, bytes] = {}
        self._find = cache(lambda node_id: present.find(tree, node_id))
        self._is_inside = cache(self._was_or_is_inside)
        self._is_affected = cache(self._lies_under_what_is_inside)
        self._targets: dict[bytes | None, TreePath | None] = {None: None}
        lineage = (self._folders.get(each.id) for each in plan.folder.lineage())
        if any(then and then.came_from_another_space for then in lineage):
            raise CursorExpiredError("The folder has come from another space since that moment.")
        top = self._folders.get(self._top.id)
        self._is_new = top is not None and not top.existed
        self._predecessor = self._find_predecessor() if self._is_new else None
        self._files = past.files(tree, moment, self._is_affected)

    def run(self) -> None:
        lineage = (self._folders.get(each.id) for each in self._top.lineage())
        if any(then and then.has_been_away for then in lineage):
            self._plan.failures.append(Failure(self._top.path, "was_away"))
        if self._is_new:  # What came with it has no entry of its own.
            for child in self._tree.children(self._top):
                known = self._folders if child.is_folder else self._files
                if (then := known.get(child.id)) is None or then.parent_id == self._top.id:
                    known[child.id] = Then(self._top.id, child.name, existed=False)
        if self._predecessor is not None:
            self._take_over(self._predecessor)
        for node_id, then in self._folders.items():
            if node_id != self._top.id and self._is_affected(node_id):
                self._consider(node_id, then, self._target(node_id), is_folder=True)
        for node_id, then in self._files.items():
            if self._concerns_file(node_id):
                self._target(then.parent_id)
                self._consider(node_id, then, self._place_of(node_id, then), is_folder=False)
        self._plan.steps.sort(key=lambda step: (step.action == "remove", len(step.path), step.path))
        self._plan.failures.sort()

    def _find_predecessor(self) -> Item | None:
        """The folder that had the top's path, if it is in the trash now."""
        path = self._top.path
        if (found := past.folder_at(self._tree, self._folders, path)) in (None, self._top.id):
            return None
        if (item := self._find(found)) is not None and present.is_trashed(item):
            return item
        self._plan.failures.append(Failure(path, "in_the_way" if item else "gone"))
        return None

    def _take_over(self, old: Item) -> None:
        for child in self._tree.children(old):
            known = self._folders if child.is_folder else self._files
            known.setdefault(child.id, Then(old.id, child.name))
        self._folders.pop(old.id, None)
        for then in (*self._folders.values(), *self._files.values()):
            if then.parent_id == old.id:
                then.parent_id = self._top.id

    def _consider(
        self, node_id: bytes, then: Then, target: TreePath | None, *, is_folder: bool
    ) -> None:
        item, steps = self._find(node_id), self._plan.steps
        if target is None:
            if item and item.parent and self._is_affected(item.parent.id):
                self._remove(item, item.parent)
            return
        if editor_names.is_temporary(target) and (item is None or present.is_trashed(item)):
            return
        if item is None or node_id in self._above:
            if not then.was_merged and (item or self._find(then.parent_id)):
                self._plan.failures.append(Failure(target, "in_the_way" if item else "gone"))
            return
        if then.has_been_away:
            self._plan.failures.append(Failure(target, "was_away"))
        if item.parent is None or (item.parent.id, item.name) != (then.parent_id, then.name):
            source = None if present.is_trashed(item) else item.path
            action: Action = "restore" if source is None else "move"
            steps.append(Step(action, node_id, is_folder, target, source, self._parent(then)))
        if then.content is not None and tuple(then.content) != (item.etag, item.modified_at):
            version_id, modified_at = bytes.fromhex(then.content[0]), then.content[1]
            if self._has_version(node_id, version_id):
                content = version_id, modified_at
                steps.append(Step("revert", node_id, False, target, content=content))
            else:
                self._plan.failures.append(Failure(target, "version_gone"))

    def _remove(self, item: Item, folder: Item) -> None:
        """Unless its folder goes to the trash, or stays there."""
        if (within := self._target(folder.id)) is not None:
            self._plan.steps.append(Step("remove", item.id, item.is_folder, (*within, item.name)))

    def _parent(self, then: Then) -> bytes:
        """The id of the folder that the item returns to, which is made again if it is gone."""
        missing: list[bytes] = []
        at = then.parent_id or b""
        while at not in self._remade and self._find(at) is None:
            missing.append(at)
            at = self._folders[at].parent_id or b""
        at = self._remade.get(at, at)
        for gone in reversed(missing):
            made = self._remade[gone] = new_id()
            path = self._target(gone) or ()
            self._plan.steps.append(Step("restore", made, True, path, None, at, is_new=True))
            at = made
        return at

    def _has_version(self, file_id: bytes, public_id: bytes) -> bool:
        this = schema.versions.c.node_id == file_id, versions.is_known_as(public_id)
        return self._tree.db.scalar(select(schema.versions.c.id).where(*this)) is not None

    def _concerns_file(self, file_id: bytes) -> bool:
        """Not if it has only passed through, or was made here and then moved elsewhere."""
        if (then := self._files.get(file_id)) is None:
            return False
        item = self._find(file_id)
        is_here = bool(item and item.parent and self._is_affected(item.parent.id))
        return is_here or (then.existed and self._is_affected(then.parent_id))

    def _place_of(self, node_id: bytes, then: Then | None) -> TreePath | None:
        """Its folder's target must be known. Outside, it returns only to a free name."""
        if then is None or not then.existed or (within := self._targets[then.parent_id]) is None:
            return None
        path = (*within, then.name)
        if not self._is_affected(then.parent_id):
            other = self._tree.find(path)
            stays = other and not (
                self._is_affected(other.id) if other.is_folder else self._concerns_file(other.id)
            )
            if stays or self._claimed.setdefault(path, node_id) != node_id:
                return None
        return path

    def _target(self, folder_id: bytes | None) -> TreePath | None:
        """A folder's path after the rewind. None if it will not be in the mount's tree."""
        targets, climbed, at = self._targets, list[bytes](), folder_id
        while at is not None and at not in targets:
            targets[at] = None
            if at == self._top.id or at in self._above or not self._is_affected(at):
                targets[at] = self._tree.path_of(at)
            else:
                climbed.append(at)
                at = self._folders[at].parent_id if at in self._folders else None
        for each in reversed(climbed):
            targets[each] = self._place_of(each, self._folders.get(each))
        return targets[folder_id]

    def _lies_under_what_is_inside(self, folder_id: bytes | None) -> bool:
        return folder_id is not None and any(map(self._is_inside, self._lineages(folder_id)))

    def _was_or_is_inside(self, folder_id: bytes) -> bool:
        if self._predecessor is not None and folder_id == self._predecessor.id:
            return True
        return folder_id not in self._above and self._top.id in self._lineages(folder_id)

    def _lineages(self, folder_id: bytes) -> Iterator[bytes]:
        """The folder and those above it, then and now."""
        at: bytes | None = folder_id
        seen = set()
        while at is not None and at not in seen:
            seen.add(at)
            yield at
            then = self._folders.get(at)
            at = then.parent_id if then and then.existed else None
        if (item := self._find(folder_id)) is not None:
            yield from (each.id for each in item.lineage())
