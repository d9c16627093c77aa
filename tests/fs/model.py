"""A plain model of the file system, for `test_model`.

An operation is a generator that yields between its transactions. So two operations can be
interleaved in every way that the real ones may be. Most are one transaction. One that takes content
first notes its folder by id, and a copy first notes its source.
"""

import itertools
from typing import NamedTuple

_ids = itertools.count()


class RefusedError(Exception):
    pass


def require(condition):
    if not condition:
        raise RefusedError


class Version(NamedTuple):
    id: int
    data: bytes
    modified_at: int | None


class Node(NamedTuple):
    space: str
    parent: object
    name: str
    versions: tuple[Version, ...] = ()
    """The current one, then the others from the newest. A folder has none."""
    last_move: int | None = None


class Deletion(NamedTuple):
    folder: object
    path: tuple[str, ...]
    id: int


class Target(NamedTuple):
    space: str
    path: tuple[str, ...]
    folder: object = None
    depth: int = 0


class StandIn(NamedTuple):
    """The id of the folder that is made in place of one in the trash."""

    folder: object
    stay: object


class Model:
    """A space's name is also the id of its top folder."""

    def __init__(self, quotas):
        self.quotas = quotas
        self.nodes = {space: Node(space, None, "") for space in quotas}
        self.trash = {}
        self.uploads = {}

    def clone(self):
        other = Model(self.quotas)
        other.nodes, other.trash = dict(self.nodes), dict(self.trash)
        other.uploads = dict(self.uploads)
        return other

    def step(self, operation):
        """Run the next transaction. Gives None while there are more, then whether all worked."""
        before = self.clone()
        try:
            next(operation)
        except StopIteration:
            return True
        except RefusedError:
            vars(self).update(vars(before))
            return False
        return None

    def children(self, folder):
        return {node.name: each for each, node in self.nodes.items() if node.parent == folder}

    def below(self, top, path=()):
        """The node and all that is under it, by path."""
        found = {path: top}
        for name, child in self.children(top).items():
            found |= self.below(child, (*path, name))
        return found

    def is_file(self, node):
        return bool(self.nodes[node].versions)

    def descend(self, node, path):
        while path and path[0] in (children := self.children(node)):
            node, path = children[path[0]], path[1:]
        return node, path

    def find(self, space, path):
        node, missing = self.descend(space, path)
        return None if missing else node

    def file(self, space, path):
        require((node := self.find(space, path)) is not None and self.is_file(node))
        return node

    def path_of(self, space, node):
        return next((path for path, each in self.below(space).items() if each == node), None)

    def totals(self, top):
        files = [self.nodes[each] for each in self.below(top).values() if self.is_file(each)]
        return sum(len(file.versions[0].data) for file in files), len(files)

    def used(self, space):
        nodes = [node for node in self.nodes.values() if node.space == space]
        reserved = sum(len(data) for to, data in self.uploads.values() if to.space == space)
        return reserved + sum(len(each.data) for node in nodes for each in node.versions)

    def trash_of(self, space):
        return [each for each in reversed(self.trash) if self.nodes[each].space == space]

    def describe(self, space):
        """In the form of `Observer.describe`."""
        tree = {}
        for path, each in self.below(space).items():
            versions = [(v.data, v.modified_at) for v in self.nodes[each].versions]
            tree[path] = self.totals(each), versions, isinstance(each, StandIn)
        trash = [(self._restored_path(each), self.totals(each)) for each in self.trash_of(space)]
        nodes = [node for node in self.nodes.values() if node.space == space]
        count = sum(len(node.versions) or 1 for node in nodes) - 1
        return {"tree": tree, "trash": trash, "used": self.used(space), "items": count}

    def write(self, space, path, data):
        target = self._hold(Target(space, path), len(data))
        yield
        self._store(target, data)

    def write_many(self, space, folder, files):
        held, missing = self.descend(space, folder)
        targets = [
            Target(space, folder + path, held, len(folder) - len(missing)) for path, _ in files
        ]
        yield from self._stage(targets, [data for _, data in files])
        for target, (_, data) in zip(targets, files, strict=True):
            self._store(target, data)

    def begin_upload(self, key, space, path, data):
        self.uploads[key] = self._hold(Target(space, path), len(data)), data
        yield from ()

    def finish_upload(self, key):
        """An upload that is refused is then cancelled."""
        target, data = self.uploads[key]

        def finish():
            held = self._hold(target, 0)
            yield
            del self.uploads[key]
            self._store(held, data)

        yield from self._or_else(finish(), lambda: self.uploads.pop(key))

    def mkdir(self, space, path):
        self._make_folders(space, path)
        yield from ()

    def set_time(self, space, path, moment):
        current, *old = self.nodes[file := self.file(space, path)].versions
        self._change(file, versions=(current._replace(modified_at=moment), *old))
        yield from ()

    def restore_version(self, space, path, version):
        versions = self.nodes[file := self.file(space, path)].versions
        require(wanted := [each for each in versions if each.id == version])
        self._set_versions(file, wanted[0], versions)
        yield from ()

    def purge_version(self, space, path, version):
        current, *old = self.nodes[file := self.file(space, path)].versions
        require(version in [each.id for each in old])
        self._set_versions(file, current, [each for each in old if each.id != version])
        yield from ()

    def delete(self, space, path):
        require((node := self.find(space, path)) is not None)
        self._to_trash(node, path)
        yield from ()

    def move(self, origin, source, space, path, overwrite):
        require((node := self.find(origin, source)) is not None)
        if (replaced := self.find(space, path)) == node:
            return
        require(origin != space or not _are_nested(source, path))
        if replaced is not None:
            require(overwrite and self.is_file(node) == self.is_file(replaced))
            self._to_trash(replaced, path)
        self._attach(node, self._make_folders(space, path[:-1]), path[-1])
        for each in self.below(node).values():
            self._change(each, space=space)
        self._require_room(space)
        yield from ()

    def copy(self, origin, source, space, path, overwrite):
        require((node := self.find(origin, source)) is not None)
        require(origin != space or not _are_nested(source, path))
        listing = {at: self.nodes[each].versions[:1] for at, each in self.below(node).items()}
        size = self.totals(node)[0]
        yield
        if (existing := self.find(space, path)) is not None:
            require(overwrite)
            for at, versions in listing.items():
                there = self.find(space, path + at)
                require(there is None or self.is_file(there) == bool(versions))
        self._require_room(space, size)
        folder, missing = self.descend(space, path[:-1])
        target = Target(space, path, folder, len(path) - 1 - len(missing))
        yield
        if listing[()]:
            target = self._hold(target, size, overwrite)
            yield
            self._store(target, *listing[()][0][1:], overwrite)
        elif existing is not None:
            yield from self._merge_copy(Target(space, path, existing, len(path)), listing)
        else:
            yield from self._copy_folder(target, listing)

    def restore(self, space, node, to):
        require(node in self.trash_of(space))
        if to is not None:
            self._attach(node, self._make_folders(space, to[:-1]), to[-1])
        elif self.path_of(space, stand_in := self._stand_in(space, node)) is not None:
            _, parent, name, *_ = self.nodes[stand_in]
            self._change(stand_in, parent=None)
            self._attach(node, parent, name)
            self._merge(stand_in, node)
        else:
            folder, missing = self._way_back(node)
            for name, lost in missing[:-1]:
                new = self._stand_in(space, lost)
                folder = self._make_folders(folder, (name,), None if new in self.nodes else new)
            self._attach(node, folder, missing[-1][0])
        del self.trash[node]
        yield from ()

    def purge(self, space, node):
        require(node in self.trash_of(space))
        self._drop(node)
        yield from ()

    def empty(self, space):
        seen = {node: self.trash[node] for node in self.trash_of(space)}
        yield
        for node, deletion in seen.items():
            if node in self.trash and self.trash[node].id == deletion.id:
                self._drop(node)

    def _change(self, node, **fields):
        self.nodes[node] = self.nodes[node]._replace(**fields)

    def _set_versions(self, file, current, others):
        old = sorted(set(others) - {current}, reverse=True)
        self._change(file, versions=(current, *old))

    def _require_room(self, space, size=0):
        require(self.quotas[space] is None or self.used(space) + size <= self.quotas[space])

    def _attach(self, node, folder, name):
        require(name not in self.children(folder))
        self._change(node, parent=folder, name=name, last_move=next(_ids))

    def _make_folders(self, start, path, new_id=None):
        folder, missing = self.descend(start, path)
        require(not self.is_file(folder))
        for name in missing:
            self.nodes[new := new_id or next(_ids)] = Node(self.nodes[folder].space, folder, name)
            folder = new
        return folder

    def _start(self, target):
        if self.path_of(target.space, target.folder) is None:
            return target.space, target.path
        return target.folder, target.path[target.depth :]

    def _hold(self, target, size, overwrite=True):
        """Check a file's place, and note the last folder on the way that exists."""
        start, path = self._start(target)
        folder, missing = self.descend(start, path[:-1])
        require(not self.is_file(folder))
        current = self.find(start, path)
        require(current is None or (overwrite and self.is_file(current)))
        self._require_room(target.space, size)
        return target._replace(folder=folder, depth=len(target.path) - 1 - len(missing))

    def _stage(self, targets, contents):
        for at, size in enumerate(itertools.accumulate(map(len, contents))):
            yield
            targets[at] = self._hold(targets[at], size)
        yield

    def _store(self, target, data, modified_at=None, overwrite=True):
        start, path = self._start(self._hold(target, len(data), overwrite))
        self._add_version(self._make_folders(start, path[:-1]), path[-1], data, modified_at)

    def _add_version(self, folder, name, data, modified_at):
        if (file := self.children(folder).get(name)) is None:
            self.nodes[file := next(_ids)] = Node(self.nodes[folder].space, folder, name)
        self._set_versions(file, Version(next(_ids), data, modified_at), self.nodes[file].versions)

    def _merge_copy(self, top, listing):
        files = {at: versions[0] for at, versions in listing.items() if versions}
        targets = [top._replace(path=top.path + at) for at in files]
        if len(listing) > 1:
            yield from self._stage(targets, [version.data for version in files.values()])
        require(self.path_of(top.space, top.folder) is not None)
        for at in listing.keys() - files.keys():
            self._make_folders(top.folder, at)
        for target, version in zip(targets, files.values(), strict=True):
            self._store(target, version.data, version.modified_at)

    def _copy_folder(self, target, listing):
        self.nodes[top := next(_ids)] = Node(target.space, None, "")
        for at, versions in listing.items():
            folder = self._make_folders(top, at[:-1] if versions else at)
            for version in versions:
                self._add_version(folder, at[-1], version.data, version.modified_at)
        self._require_room(target.space)

        def reveal():
            yield
            start, path = self._start(target)
            self._attach(top, self._make_folders(start, path[:-1]), path[-1])

        yield from self._or_else(reveal(), lambda: self._drop(top))

    def _or_else(self, operation, clean_up):
        """Run the steps. If one is refused, clean up in a transaction of its own."""
        while (worked := self.step(operation)) is None:
            yield
        if not worked:
            yield
            clean_up()
            yield
            raise RefusedError

    def _to_trash(self, node, path):
        self.trash[node] = Deletion(self.nodes[node].parent, path, next(_ids))
        self._change(node, parent=None)

    def _drop(self, top):
        self.trash.pop(top, None)
        for node in self.below(top).values():
            del self.nodes[node]

    def _merge(self, source, target):
        for name, child in self.children(source).items():
            if (other := self.children(target).get(name)) is None:
                self._attach(child, target, name)
            else:
                require(not self.is_file(child) and not self.is_file(other))
                self._merge(child, other)
        for node, deletion in self.trash.items():
            if deletion.folder == source and self.nodes[node].space == self.nodes[target].space:
                self.trash[node] = deletion._replace(folder=target)
        del self.nodes[source]

    def _stand_in(self, space, folder):
        """None unless the folder is in the space's trash, by itself or inside another."""
        top = folder
        while top in self.nodes and self.nodes[top].parent is not None:
            top = self.nodes[top].parent
        if top not in self.trash_of(space):
            return None
        return StandIn(folder, (top, self.nodes[top].last_move))

    def _way_back(self, node):
        """The last folder in the tree on a trashed node's way back, and the names from there."""
        space, (folder, path, _) = self.nodes[node].space, self.trash[node]
        above, missing = self._way_to(space, folder) or (
            space,
            [(name, None) for name in path[:-1]],
        )
        return above, [*missing, (path[-1], node)]

    def _way_to(self, space, folder):
        for each in (folder, self._stand_in(space, folder)):
            if self.path_of(space, each) is not None:
                return each, []
        if folder in self.trash_of(space):
            return self._way_back(folder)
        node = self.nodes.get(folder)
        if node and node.parent is not None and (way := self._way_to(space, node.parent)):
            return way[0], [*way[1], (node.name, folder)]
        return None

    def _restored_path(self, node):
        space, (folder, missing) = self.nodes[node].space, self._way_back(node)
        way = self.path_of(space, folder) + tuple(name for name, _ in missing)
        return self.path_of(space, self._stand_in(space, node)) or way


def _are_nested(one, other):
    return one[: len(other)] == other[: len(one)]
