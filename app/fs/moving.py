"""Moving and renaming. No object changes, since none depends on its path."""

from app.fs import linked_items, trash
from app.fs.paths import TreePath
from app.fs.tree import Node, Tree
from app.runtime.errors import AlreadyExistsError, ConflictError, NotFoundError


def move(tree: Tree, source: TreePath, target: TreePath, *, overwrite: bool) -> Node:
    """Move a file or folder. What it replaces goes to the trash."""
    node = tree.find(source)
    if node is None:
        raise NotFoundError("There is no file or folder to move at that path.")
    if source == target:
        return node
    if target[: len(source)] == source:
        raise ConflictError("Nothing can be moved into itself.")
    replaced = tree.find(target)
    if replaced is not None:
        if not overwrite:
            raise AlreadyExistsError('That path is taken. Send "overwrite": true to replace it.')
        if source[: len(target)] == target:
            raise ConflictError("Nothing can replace a folder that it is in.")
        if (replaced.version is None) != (node.version is None):
            raise ConflictError("A file and a folder can't replace each other.")
        trash.put(tree, target, replaced)
    tree.detach(node)
    tree.attach(node.id, target)
    linked_items.note_move(tree, node)
    return node
