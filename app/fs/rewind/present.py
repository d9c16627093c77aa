"""Where an item is now, in the tree or in the trash, as far as the mount may know."""

from app.fs import trash_records
from app.fs.item import PLACE, Item
from app.fs.tree import Row, Tree


def find(tree: Tree, node_id: bytes) -> Item | None:
    """None if it was deleted for good or has left the mount. See also `is_trashed`."""
    if (item := tree.locate(node_id)) is not None:
        return item
    below: dict[bytes, Row] = {}
    while (row := tree.row(node_id)) and tree.is_placed(row) and node_id not in below:
        below[node_id] = row
        node_id = row[PLACE][0]
    if (trashed := trash_records.top(tree, node_id)) is None:
        return None
    item = trashed.item
    for row in reversed(below.values()):
        item = Item.from_row(row, tree.name_in(row), item)
    return item


def is_trashed(item: Item) -> bool:
    """Such an item's lineage ends at the one that was deleted."""
    return not any(each.is_root for each in item.lineage())
