"""S3's keys as paths in the tree. A bucket is a folder at the top of the mount.

The tree holds names in NFC, and S3 gives each key back byte for byte. So a node whose name came in
another form keeps that *spelling* beside it. S3 finds a node only by its spelling.

A folder that was made just to hold a key is *implied*, and goes with its last key. One that was
put as `dir/` is a *marker*, and is a key itself. So is any empty folder.
"""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple, Self

from sqlalchemy import update

from app.db import names
from app.db.schema import nodes
from app.fs import paths
from app.fs.edit import Edit
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.tree import Tree
from app.runtime.errors import InvalidNameError, NotFoundError, TooLargeError
from app.runtime.text import normalize
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing

IMPLIED, MARKER = "implied", "marker"
LONGEST_KEY = 1024


class NoSuchBucketError(NotFoundError):
    def __init__(self) -> None:
        super().__init__("There is no such bucket.")


class NoSuchKeyError(NotFoundError):
    def __init__(self) -> None:
        super().__init__("There is no such key.")


class KeyTooLongError(TooLargeError):
    pass


class Key(NamedTuple):
    path: TreePath
    """It begins with the bucket."""
    spelling: tuple[str, ...]
    """The names after the bucket, as they were sent."""
    is_marker: bool

    @classmethod
    def parse(cls, bucket: str, text: str) -> Self:
        if len(text.encode()) > LONGEST_KEY:
            raise KeyTooLongError(f"A key has at most {LONGEST_KEY} bytes.")
        spelling = tuple(text.removesuffix("/").split("/"))
        try:
            path = paths.from_names(spelling)
        except InvalidNameError:
            raise InvalidNameError(
                'A key is a path here. Its names can\'t be empty, "." or "..", or hold control '
                "characters."
            ) from None
        return cls((bucket_name(bucket), *path), spelling, text.endswith("/"))

    @property
    def text(self) -> str:
        return "/".join(self.spelling) + "/" * self.is_marker


def bucket_name(given: str) -> str:
    try:
        return paths.from_names([given])[0]
    except InvalidNameError:
        raise NoSuchBucketError from None


def bucket(tree: Tree, name: str) -> Item:
    if (folder := tree.child(tree.root, name)) is None or not folder.is_folder:
        raise NoSuchBucketError
    return folder


def spelt(ring: KeyRing, item: Item) -> str:
    return spelling_of(ring, item.id, item.name, item.sealed_spelling)


def spelling_of(ring: KeyRing, node_id: bytes, name: str, sealed: bytes | None) -> str:
    """A spelling lapses when its node gets another name."""
    if sealed is not None:
        with contextlib.suppress(EnvelopeError):
            spelling = ring.envelopes.open("spelling", node_id, sealed).rstrip(b"\0").decode()
            if normalize(spelling) == name:
                return spelling
    return name


def descend(tree: Tree, key: Key) -> tuple[Item, int, bool]:
    """The last item on the key's way, how many names are left, and whether all are spelt so."""
    item, is_exact = bucket(tree, key.path[0]), True
    for depth, (name, spelling) in enumerate(zip(key.path[1:], key.spelling, strict=True)):
        if not item.is_folder or (child := tree.child(item, name)) is None:
            return item, len(key.spelling) - depth, is_exact
        item, is_exact = child, is_exact and spelt(tree.ring, child) == spelling
    return item, 0, is_exact


def at_path(tree: Tree, key: Key) -> Item | None:
    """The file or, for a marker, the folder. A folder may be there and yet be no key."""
    item, left, is_exact = descend(tree, key)
    return item if is_exact and not left and item.is_folder == key.is_marker else None


def find(tree: Tree, key: Key) -> Item | None:
    item = at_path(tree, key)
    return item if item and (not item.is_folder or is_key(tree, item)) else None


def is_key(tree: Tree, folder: Item) -> bool:
    return folder.s3_role == MARKER or (not folder.files and tree.is_empty(folder))


def require_room_for(tree: Tree, key: Key) -> None:
    """Raise unless the tree can hold the key beside those that it has."""
    item, left, is_exact = descend(tree, key)
    if not is_exact:
        raise InvalidNameError(
            "A file or folder here has the same name in another Unicode form. Only one of the two "
            "can be kept."
        )
    if item.is_folder != (bool(left) or key.is_marker):
        raise InvalidNameError(
            "A key is a path here, so one key can't be both a file and the folder of other keys."
        )


def note_new(edit: Edit, item: Item, spelling: Sequence[str], *, is_new: bool) -> None:
    """Give the nodes that this edit has made for a key their spellings, and their roles."""
    for each, name in zip(item.lineage(), reversed(spelling), strict=False):
        if not (edit.has_made(each) or (each is item and is_new)):
            continue
        if each.s3_role is not None:  # An earlier upload in the same edit has made it.
            continue
        if each.is_folder or name != each.name:
            each.s3_role = IMPLIED if each.is_folder else None
            if name != each.name:
                each.sealed_spelling = names.seal(edit.ring, "spelling", each.id, name)
            fields = {"s3_role": each.s3_role, "sealed_spelling": each.sealed_spelling}
            edit.write_rows()
            edit.db.execute(update(nodes).where(nodes.c.id == each.id).values(fields))


def note_stand_in(edit: Edit, folder: Item, original: Item) -> None:
    """A folder is made for a restore. S3 must find the restored key in it, as it was spelt."""
    if original.s3_role is not None:
        note_new(edit, folder, [spelt(edit.ring, original)], is_new=True)


def set_role(edit: Edit, folder: Item, role: str) -> None:
    edit.require_unlocked(folder)
    edit.write_rows()
    edit.db.execute(update(nodes).where(nodes.c.id == folder.id).values(s3_role=role))
