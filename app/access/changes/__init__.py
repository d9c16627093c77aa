"""The changes that end access, each as a value that can be replayed on an older catalogue.

A replay never deletes a file: a backup may be restored just to get a deleted account back.
"""

from typing import Annotated

from pydantic import Field

from app.access.changes.files import HandOver, MovedItem, MoveToSpace, RestoreVersions, TrashedItem
from app.access.changes.sharing import (
    CountDownloads,
    CountDropped,
    EndLink,
    EndLinks,
    OutdateFolders,
    SetGrant,
    SetLinkTerms,
    TrashLinkedItem,
)
from app.access.changes.sign_in import (
    AddPasskey,
    EndCredential,
    EndCredentials,
    EndPasskeys,
    EndPasswordLinks,
    SetEmail,
    SetIdentity,
    SetSignIn,
)
from app.access.changes.spaces import CloseAccount, CloseTeam, SetRetention, SetRole

__all__ = [
    "AccessChange",
    "AddPasskey",
    "CloseAccount",
    "CloseTeam",
    "CountDownloads",
    "CountDropped",
    "EndCredential",
    "EndCredentials",
    "EndLink",
    "EndLinks",
    "EndPasskeys",
    "EndPasswordLinks",
    "HandOver",
    "MoveToSpace",
    "MovedItem",
    "OutdateFolders",
    "RestoreVersions",
    "SetEmail",
    "SetGrant",
    "SetIdentity",
    "SetLinkTerms",
    "SetRetention",
    "SetRole",
    "SetSignIn",
    "TrashLinkedItem",
    "TrashedItem",
]

AccessChange = Annotated[
    EndCredential
    | EndCredentials
    | SetSignIn
    | SetEmail
    | EndPasswordLinks
    | AddPasskey
    | EndPasskeys
    | SetIdentity
    | EndLink
    | EndLinks
    | SetLinkTerms
    | CountDownloads
    | CountDropped
    | SetGrant
    | TrashLinkedItem
    | OutdateFolders
    | RestoreVersions
    | MoveToSpace
    | HandOver
    | SetRole
    | SetRetention
    | CloseAccount
    | CloseTeam,
    Field(discriminator="change"),
]
