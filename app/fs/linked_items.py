"""What moving or deleting an item means for the links and tokens that are tied to folders."""

from collections.abc import Collection

from sqlalchemy import Select, select

from app.access import members
from app.access.changes import EndLink, OutdateFolders, TrashLinkedItem
from app.access.rights import may_write
from app.db import upload_rows
from app.db.access_rows import CREDENTIALS, SHARES, UPLOADS
from app.db.schema import credentials, nodes, shares, uploads
from app.fs.edit import Edit
from app.fs.item import Item
from app.fs.tree import Tree


def note_move(edit: Edit, item: Item, old_parent: Item | None, new_parent: Item | None) -> None:
    """Record what an older catalogue must not undo of a move within a space.

    With no new parent, the item goes to the trash. One that comes from there has no parent of its
    own, and `old_parent` is the folder that it was deleted from.
    """
    db, links = edit.db, _links_within(edit, item)
    link_ids = [link_id for link_id, shows_a_folder in links.items() if shows_a_folder]
    if new_parent is None or item.parent is None:
        for link_id in links.keys() - link_ids:
            edit.revoke(TrashLinkedItem(id=link_id, is_back=new_parent is not None))
    token_ids = []
    if item.is_folder:
        tokens = select(credentials.c.id, credentials.c.folder_id.label("node_id"))
        token_ids += _within(edit, item, tokens.where(credentials.c.space_id == edit.space_id))
    if left := _lineage(old_parent) - _lineage(new_parent):
        showing = shares.c.node_id.in_(left), shares.c.kind == "download"
        link_ids += db.scalars(select(shares.c.id).where(*showing))
        if new_parent is not None:  # A token that reads a folder also sees its trash.
            reading = credentials.c.folder_id.in_(left), credentials.c.rights != "add"
            token_ids += db.scalars(select(credentials.c.id).where(*reading))
    if link_ids or token_ids:
        edit.revoke(OutdateFolders(link_ids=tuple(link_ids), token_ids=tuple(token_ids)))


def _lineage(folder: Item | None) -> set[bytes]:
    return {each.id for each in folder.lineage()} if folder else set()


def follow_to_space(source: Edit, target: Edit, item: Item, mover_id: bytes) -> None:
    """Call it before the move. A link whose owner can't write there passes to the mover.

    If its owner is disabled it ends instead, since passing it on would make it work again.
    """
    db, ring = source.db, source.ring
    for link in SHARES.rows(db, ring, shares.c.id.in_(_links_within(source, item))):
        keeps = may_write(members.role(db, ring, link.owner_id, target.space_id))
        if not keeps and not may_write(members.role(db, ring, link.owner_id, source.space_id)):
            source.revoke(EndLink(id=link.id))
            continue
        owner_id = link.owner_id if keeps else mover_id
        SHARES.reseal(db, ring, link, space_id=target.space_id, owner_id=owner_id)
        if reserved := upload_rows.reserved(db, uploads.c.sender_id == link.id):
            source.charge(-reserved)
            target.charge(reserved)
        UPLOADS.update(db, ring, uploads.c.sender_id == link.id, space_id=target.space_id)


def follow_to_folder(edit: Edit, old: Item, new: Item) -> None:
    """For a folder that is merged into another."""
    SHARES.update(edit.db, edit.ring, shares.c.node_id == old.id, node_id=new.id)
    CREDENTIALS.update(edit.db, edit.ring, credentials.c.folder_id == old.id, folder_id=new.id)


def has_token(tree: Tree, folder_id: bytes) -> bool:
    limited = select(credentials.c.id).where(credentials.c.folder_id == folder_id)
    return tree.db.scalar(limited.limit(1)) is not None


def is_in_use(tree: Tree, item: Item) -> bool:
    """Whether a link or a token is tied to the item itself."""
    link = tree.db.scalar(select(shares.c.id).where(shares.c.node_id == item.id).limit(1))
    return link is not None or (item.is_folder and has_token(tree, item.id))


def end_links(edit: Edit, node_ids: Collection[bytes]) -> None:
    for link_id in edit.db.scalars(select(shares.c.id).where(shares.c.node_id.in_(node_ids))).all():
        edit.revoke(EndLink(id=link_id))


def _links_within(edit: Edit, item: Item) -> dict[bytes, bool]:
    """The links to the item or to anything in it, and whether each shows a folder's contents."""
    if not item.is_folder:
        own = select(shares.c.id).where(shares.c.node_id == item.id)
        return dict.fromkeys(edit.db.scalars(own), False)
    links = select(shares.c.id, shares.c.node_id).where(shares.c.space_id == edit.space_id)
    shows_a_folder = (shares.c.kind == "download") & nodes.c.version_id.is_(None)
    query = select(shares.c.id, shows_a_folder).join_from(shares, nodes)
    found = edit.db.execute(query.where(shares.c.id.in_(_within(edit, item, links))))
    return {link_id: bool(shows) for link_id, shows in found}


def _within(edit: Edit, folder: Item, holders: Select[bytes, bytes]) -> list[bytes]:
    """Those holders whose `node_id` is in the folder.

    It climbs from each, since a space has far fewer links and tokens than a folder may have files.
    """
    start = holders.cte(recursive=True)
    above = start.union(select(start.c.id, nodes.c.parent_id).where(nodes.c.id == start.c.node_id))
    return list(edit.db.scalars(select(above.c.id).where(above.c.node_id == folder.id)))
