"""What moving or deleting an item means for the links to it, and to what is under it."""

from sqlalchemy import Row, select

from app.access import revocations
from app.access.changes import EndLink, MoveLinkedItem
from app.db.schema import nodes, shares
from app.fs.tree import Node, Tree


def note_move(tree: Tree, node: Node, *, to_trash: bool = False) -> None:
    for link_id, shows_a_folder in _links(tree, node):
        change = MoveLinkedItem(id=link_id, to_trash=to_trash, shows_a_folder=shows_a_folder)
        revocations.enact_in(tree, change)


def end_links(tree: Tree, node: Node) -> None:
    for link_id, _ in _links(tree, node):
        revocations.enact_in(tree, EndLink(id=link_id))


def _links(tree: Tree, node: Node) -> list[Row[bytes, bool]]:
    """Found by climbing from the space's links, which are fewer than a large folder's items."""
    shows_a_folder = (shares.c.kind == "download") & nodes.c.version_id.is_(None)
    links = select(shares.c.id, shows_a_folder.label("shows_a_folder")).join_from(shares, nodes)
    if node.version is not None:
        return list(tree.db.execute(links.where(shares.c.node_id == node.id)))
    first = links.add_columns(shares.c.node_id).where(shares.c.space_id == tree.space_id)
    start = first.cte(recursive=True)
    step = select(start.c.id, start.c.shows_a_folder, nodes.c.parent_id)
    above = start.union(step.where(nodes.c.id == start.c.node_id))
    query = select(above.c.id, above.c.shows_a_folder).where(above.c.node_id == node.id)
    return list(tree.db.execute(query))
