"""Translates between the space and path that a user names and the ids that a token holds."""

from sqlalchemy import Connection

from app.access import members
from app.access.rights import Scope, TokenRights
from app.accounts import teams
from app.accounts.records import Account
from app.fs import paths
from app.fs.tree import Tree, whole_space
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
    if space_id is None or members.role(db, ring, account.id, space_id) is None:
        raise NotFoundError("There is no such space.")
    return Scope(rights, space_id, Tree(db, ring, whole_space(space_id)).folder(names).id)


def present_path(db: Connection, ring: KeyRing, account: Account, scope: Scope) -> str | None:
    """Where a token's folder is now. None if it has none, or the account can't reach it."""
    _, space_id, folder_id = scope
    if space_id is None or folder_id is None or not members.role(db, ring, account.id, space_id):
        return None
    path = Tree(db, ring, whole_space(space_id)).path_of(folder_id)
    return None if path is None else paths.as_text(path) or TOP


def _parse(path: str) -> paths.TreePath:
    if len(path) > LONGEST_PATH:
        raise InvalidRequestError(f"A token's path has at most {LONGEST_PATH} characters.")
    if path == TOP:
        return ()
    return paths.from_names(path.removeprefix("/").removesuffix("/").split("/"))
