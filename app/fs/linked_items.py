"""What moving or deleting an item means for the links, tokens and grants that are tied to it."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Select, select

from app.access import members
from app.access.changes import EndLink, OutdateFolders, SetGrant, TrashLinkedItem
from app.access.rights import Right, may_write
from app.db import upload_rows
from app.db.access_rows import CREDENTIALS, GRANTS, SHARES, UPLOADS
from app.db.schema import credentials, grants, nodes, shares, uploads
from app.fs.edit import Edit
from app.fs.item import Item
from app.fs.tree import Tree
from app.runtime.clock import now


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
    token_ids, grant_ids = [], _grants_within(edit, item)
    if item.is_folder:
        tokens = select(credentials.c.id, credentials.c.folder_id.label("node_id"))
        granted = select(grants.c.id).where(grants.c.space_id == edit.space_id)
        here = (credentials.c.space_id == edit.space_id) | credentials.c.space_id.in_(granted)
        token_ids += _within(edit, item, tokens.where(here))
    if left := _lineage(old_parent) - _lineage(new_parent):
        showing = shares.c.node_id.in_(left), shares.c.kind == "download"
        link_ids += db.scalars(select(shares.c.id).where(*showing))
        if new_parent is not None:  # A token that reads a folder also sees its trash.
            reading = credentials.c.folder_id.in_(left), credentials.c.rights != "add"
            token_ids += db.scalars(select(credentials.c.id).where(*reading))
            grant_ids += db.scalars(select(grants.c.id).where(grants.c.node_id.in_(left)))
    if link_ids or token_ids or grant_ids:
        ids = {"link_ids": link_ids, "token_ids": token_ids, "grant_ids": grant_ids}
        edit.revoke(OutdateFolders.model_validate(ids))


def _lineage(folder: Item | None) -> set[bytes]:
    return {each.id for each in folder.lineage()} if folder else set()


def follow_to_space(source: Edit, target: Edit, item: Item, mover_id: bytes) -> None:
    """Call it before the move. A link or grant whose owner can't write there passes to the mover.

    It ends instead if its owner is disabled, since passing it on would make it work again, or if
    the item goes into a folder that is only shared with the mover.
    """
    db, ring = source.db, source.ring

    def heir(owner_id: bytes) -> bytes | None:
        if may_write(members.role(db, ring, owner_id, target.space_id)):
            return owner_id
        works = may_write(members.role(db, ring, owner_id, source.space_id))
        return mover_id if works and Right.SHARE in target.rights else None

    def take_along(which: ColumnElement[bool]) -> None:
        if reserved := upload_rows.reserved(db, which):
            source.charge(-reserved)
            target.charge(reserved)
        UPLOADS.update(db, ring, which, space_id=target.space_id)

    for link in SHARES.rows(db, ring, shares.c.id.in_(_links_within(source, item))):
        if (owner_id := heir(link.owner_id)) is None:
            source.revoke(EndLink(id=link.id))
        else:
            SHARES.reseal(db, ring, link, space_id=target.space_id, owner_id=owner_id)
            take_along(uploads.c.sender_id == link.id)
    for grant in GRANTS.rows(db, ring, grants.c.id.in_(_grants_within(source, item))):
        if (owner_id := heir(grant.owner_id)) is None:
            source.revoke(SetGrant(id=grant.id, role=None))
        else:
            GRANTS.reseal(db, ring, grant, space_id=target.space_id, owner_id=owner_id)
            take_along(uploads.c.grant_id == grant.id)


def follow_to_folder(edit: Edit, old: Item, new: Item) -> None:
    """For a folder that is merged into another. Whoever has both keeps the grant of the old one."""
    grantees = select(grants.c.grantee_id).where(grants.c.node_id == old.id).correlate(None)
    doubles = select(grants.c.id).where(
        grants.c.node_id == new.id, grants.c.grantee_id.in_(grantees)
    )
    for grant_id in edit.db.scalars(doubles).all():
        edit.revoke(SetGrant(id=grant_id, role=None))
    SHARES.update(edit.db, edit.ring, shares.c.node_id == old.id, node_id=new.id)
    GRANTS.update(edit.db, edit.ring, grants.c.node_id == old.id, node_id=new.id)
    CREDENTIALS.update(edit.db, edit.ring, credentials.c.folder_id == old.id, folder_id=new.id)


def has_token(tree: Tree, folder_id: bytes) -> bool:
    limited = select(credentials.c.id).where(credentials.c.folder_id == folder_id)
    return tree.db.scalar(limited.limit(1)) is not None


def is_in_use(tree: Tree, item: Item) -> bool:
    """Whether a link, a token or a grant is tied to the item itself."""
    tied = (
        select(table.c.id).where(table.c.node_id == item.id).limit(1)
        for table in ((shares, grants) if item.is_folder else (shares,))
    )
    return any(map(tree.db.scalar, tied)) or (item.is_folder and has_token(tree, item.id))


def mark(tree: Tree, items: Collection[Item]) -> None:
    """Note which of the items have a link that has not expired, and which are shared."""
    ids, db = [item.id for item in items], tree.db
    is_live = shares.c.expires_at.is_(None) | (shares.c.expires_at > now())
    public = set(db.scalars(select(shares.c.node_id).where(shares.c.node_id.in_(ids), is_live)))
    ids = [item.id for item in items if item.is_folder]
    shared = set(db.scalars(select(grants.c.node_id).where(grants.c.node_id.in_(ids))))
    for item in items:
        item.is_public, item.is_shared = item.id in public, item.id in shared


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


def _grants_within(edit: Edit, item: Item) -> list[bytes]:
    here = select(grants.c.id, grants.c.node_id).where(grants.c.space_id == edit.space_id)
    return _within(edit, item, here) if item.is_folder else []


def _within(edit: Edit, folder: Item, holders: Select[bytes, bytes]) -> list[bytes]:
    """Those holders whose `node_id` is in the folder.

    It climbs from each, since a space has far fewer links and tokens than a folder may have files.
    """
    start = holders.cte(recursive=True)
    above = start.union(select(start.c.id, nodes.c.parent_id).where(nodes.c.id == start.c.node_id))
    return list(edit.db.scalars(select(above.c.id).where(above.c.node_id == folder.id)))
