"""The folders that are shared with an account, as the tree has them now."""

from sqlalchemy import Connection

from app.access import grants
from app.access.grants import Grant
from app.fs.item import Item
from app.fs.tree import Tree, whole_space
from app.vault.keyring import KeyRing


def shared_folders(db: Connection, ring: KeyRing, account_id: bytes) -> list[tuple[Grant, Item]]:
    """The oldest grant first. A folder that is in the trash is left out."""
    return [
        (grant, folder)
        for grant in grants.of_account(db, ring, account_id)
        if (folder := Tree(db, ring, whole_space(grant.space_id)).locate(grant.node_id))
    ]
