"""Translates between the space and path that a user names and the ids that a token holds."""

from sqlalchemy import Connection

from app.access.rights import Scope, TokenRights
from app.accounts import teams
from app.accounts.actor import mount_of
from app.accounts.records import Account
from app.fs import paths
from app.fs.tree import Tree
from app.runtime.errors import InvalidRequestError, NotFoundError
from app.vault.keyring import KeyRing

TOP = "/"
LONGEST_PATH = 4096
"""In characters. Normalising takes quadratic time, so a path is measured first."""


def resolve(
    db: Connection,
    ring: KeyRing,
    account: Account,
    rights: TokenRights,
    space: str | None,
    path: str | None,
) -> Scope:
    if space is None and path is None:
        return Scope(rights)
    if "" in (space, path):  # An unset variable in a script must not widen a token.
        raise InvalidRequestError(
            'The space or path is empty. Leave it out, or give "/" for the top folder.'
        )
    names = _parse(path or TOP)
    space_id = account.home_id if space is None else teams.space_named(db, ring, space)
    if not (mount := space_id and mount_of(db, ring, account.id, account.home_id, space_id)):
        raise NotFoundError("There is no such space.")
    return Scope(rights, space_id, Tree(db, ring, mount).folder(names).id)


def present_path(db: Connection, ring: KeyRing, account: Account, scope: Scope) -> str | None:
    """Where a token's folder is now. None if it has none, or the account can't reach it."""
    _, space_id, folder_id = scope
    mount = space_id and mount_of(db, ring, account.id, account.home_id, space_id)
    if not mount or folder_id is None:
        return None
    try:
        path = Tree(db, ring, mount).path_of(folder_id)
    except NotFoundError:  # A shared folder is in its owner's trash.
        return None
    return None if path is None else paths.as_text(path) or TOP


def _parse(path: str) -> paths.TreePath:
    if len(path) > LONGEST_PATH:
        raise InvalidRequestError(f"A token's path has at most {LONGEST_PATH} characters.")
    if path == TOP:
        return ()
    return paths.from_names(path.removeprefix("/").removesuffix("/").split("/"))
