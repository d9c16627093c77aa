"""An account as the file system sees it: its roles and grants, narrowed by its token's scope."""

from sqlalchemy import Connection

from app.access import grants, members
from app.access.actors import Actor, Mount
from app.access.rights import OF_GRANT, OF_ROLE, OF_TOKEN, UNLIMITED, Right
from app.accounts import credentials
from app.accounts.credentials import Credential
from app.accounts.records import Account
from app.fs.shared_folders import shared_folders
from app.fs.tree import Tree, whole_space
from app.runtime.errors import ForbiddenError, NotFoundError
from app.vault.keyring import KeyRing

_TOKEN_REFUSALS = {
    "read": "This token may only read.",
    "add": "This token may only add new files and folders.",
    "write": "This token may not delete for good. Do that in the browser, or with a full token.",
}
_SHARED_REFUSALS = (
    (OF_GRANT["write"], "This folder is shared with you only to read."),
    (Right.SHARE, "This folder is shared with you, and only its owner may share it further."),
    (Right.MOVE_OUT, "Only its owner may move items out of a shared folder. Copy, then delete."),
    (Right.PURGE, "Only the owner of a shared folder may delete for good."),
)


class AccountActor(Actor):
    def __init__(self, account: Account, credential: Credential) -> None:
        self.id = account.id
        self.credential_id = self._credential_id = credential.id
        self.home_id: bytes = account.home_id
        self.default_space_id = credential.space_id or account.home_id
        self.is_s3_key = credential.kind == "s3"
        self.is_limited_to_a_space = credential.space_id is not None
        self._scope = credential.scope

    def mount(self, db: Connection, ring: KeyRing, mount_id: bytes) -> Mount:
        scope = credentials.require_live(db, ring, self._credential_id)[0].scope
        whole = scope.space_id in (None, mount_id) and mount_of(
            db, ring, self.id, self.home_id, mount_id
        )
        if not whole:
            raise NotFoundError("There is no such space.")
        space_id, root_id, rights, history_start = whole
        # The owner may have moved a token's folder out of the one that is shared.
        if scope.folder_id and root_id != space_id and not _holds(db, ring, whole, scope.folder_id):
            raise NotFoundError("The folder that this access is limited to is gone.")
        rights &= OF_TOKEN[scope.rights]
        return Mount(space_id, scope.folder_id or root_id, rights, history_start)

    def mount_ids(self, db: Connection, ring: KeyRing) -> list[bytes]:
        if (only := self._scope.space_id) is not None:
            whole = mount_of(db, ring, self.id, self.home_id, only)
            is_gone = whole and whole.space_id != only and not self._has_folder(db, ring, whole)
            return [only] if whole and not is_gone else []
        teams = [team_id for _, team_id, _ in members.teams_of(db, ring, self.id)]
        shared = [each.id for each, _ in shared_folders(db, ring, self.id)]
        return [self.home_id, *teams, *shared]

    def _has_folder(self, db: Connection, ring: KeyRing, whole: Mount) -> bool:
        return _holds(db, ring, whole, self._scope.folder_id or whole.root_id)

    def may_leave(self, grantee_id: bytes) -> bool:
        return grantee_id == self.id and self._scope == UNLIMITED

    def refusal(self, missing: Right, *, is_shared: bool) -> Exception:
        if missing & ~OF_TOKEN[self._scope.rights]:
            return ForbiddenError(_TOKEN_REFUSALS[self._scope.rights])
        if is_shared:
            return ForbiddenError(next(why for lack, why in _SHARED_REFUSALS if missing & lack))
        if missing & OF_ROLE["write"]:
            return ForbiddenError("You may only read this team's folder.")
        if Right.MOVE_OUT in missing:
            return ForbiddenError(
                "Only a team's managers may move items out of it. Copy the item, then delete it."
            )
        return ForbiddenError("Only a team's managers may delete for good.")


def mount_of(
    db: Connection, ring: KeyRing, account_id: bytes, home_id: bytes, mount_id: bytes
) -> Mount | None:
    """All that the account has of a space, or by a grant."""
    if role := "manage" if mount_id == home_id else members.role(db, ring, account_id, mount_id):
        return Mount(mount_id, mount_id, OF_ROLE[role])
    grant = grants.held(db, ring, account_id, mount_id)
    return grant.mount if grant else None


def _holds(db: Connection, ring: KeyRing, mount: Mount, folder_id: bytes) -> bool:
    folder = Tree(db, ring, whole_space(mount.space_id)).locate(folder_id)
    return folder is not None and any(each.id == mount.root_id for each in folder.lineage())
