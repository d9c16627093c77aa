"""An account as the file system sees it: its roles, narrowed by its token's scope."""

from sqlalchemy import Connection

from app.access import members
from app.access.actors import Actor, Mount
from app.access.rights import OF_ROLE, OF_TOKEN, Right, Role
from app.accounts import credentials
from app.accounts.credentials import Credential
from app.accounts.records import Account
from app.runtime.errors import ForbiddenError, NotFoundError
from app.vault.keyring import KeyRing

_TOKEN_REFUSALS = {
    "read": "This token may only read.",
    "add": "This token may only add new files and folders.",
    "write": "This token may not delete for good. Do that in the browser, or with a full token.",
}


class AccountActor(Actor):
    def __init__(self, account: Account, credential: Credential) -> None:
        self.id = account.id
        self.credential_id = self._credential_id = credential.id
        self.home_id: bytes = account.home_id
        self.default_space_id = credential.space_id or account.home_id
        self.is_s3_key = credential.kind == "s3"
        self._scope = credential.scope

    def mount(self, db: Connection, ring: KeyRing, space_id: bytes) -> Mount:
        scope = credentials.require_live(db, ring, self._credential_id)[0].scope
        if scope.space_id not in (None, space_id) or not (role := self.role(db, ring, space_id)):
            raise NotFoundError("There is no such space.")
        return Mount(space_id, scope.folder_id or space_id, OF_ROLE[role] & OF_TOKEN[scope.rights])

    def role(self, db: Connection, ring: KeyRing, space_id: bytes) -> Role | None:
        return "manage" if space_id == self.home_id else members.role(db, ring, self.id, space_id)

    def space_ids(self, db: Connection, ring: KeyRing) -> list[bytes]:
        teams = [team_id for _, team_id, _ in members.teams_of(db, ring, self.id)]
        return [each for each in (self.home_id, *teams) if self._scope.space_id in (None, each)]

    def refusal(self, missing: Right) -> Exception:
        if missing & ~OF_TOKEN[self._scope.rights]:
            return ForbiddenError(_TOKEN_REFUSALS[self._scope.rights])
        if missing & OF_ROLE["write"]:
            return ForbiddenError("You may only read this team's folder.")
        if Right.MOVE_OUT in missing:
            return ForbiddenError(
                "Only a team's managers may move items out of it. Copy the item, then delete it."
            )
        return ForbiddenError("Only a team's managers may delete for good.")
