"""An administrator hands a leaver's files, links and shared folders over to another account."""

import asyncio
import math
from collections import Counter
from typing import NamedTuple

from sqlalchemy import Connection, select

from app.access import members
from app.accounts import administration, records
from app.accounts.callers import Caller
from app.db import spaces, upload_rows
from app.db.schema import nodes, trash, uploads, versions
from app.fs import hand_over, paths, purging, renaming
from app.fs.hand_over import Progress, Terms
from app.fs.retention_policy import Policy, own_of
from app.runtime.errors import ConflictError, InvalidRequestError, QuotaError, TooManyItemsError
from app.store.store import Store

_PAUSE_SECONDS = 0.02
"""Writers in other processes poll for their turn, and get it only in a pause."""


class HandedOver(NamedTuple):
    folder: str | None
    files: int
    trashed: int
    links: int
    grants: int


async def hand_over_account(store: Store, caller: Caller, name: str, to: str) -> HandedOver:
    """All that can be known to stand in the way is checked before anything changes.

    The leaver is disabled. Their devices would delete their own copies of the files, or upload into
    folders that have just gone, and so scatter them over numbered ones.
    """
    terms = await store.catalogue.read(lambda db: _terms(db, store, caller, name, to))

    def step(db: Connection) -> Progress:
        if _terms(db, store, caller, name, to) != terms:
            raise ConflictError("One of the two accounts has just been replaced. Try again.")
        if not records.is_disabled(db, terms.leaver_id):
            administration.disable(db, store.vault.ring, records.named(db, store.vault.ring, name))
        return hand_over.step(db, store.vault.ring, terms)

    counts = Counter[str]()
    while not (progress := await caller.change(store, step)).is_done:
        counts += progress.counts
        await asyncio.sleep(_PAUSE_SECONDS)
    folder = None if progress.folder is None else paths.as_text(progress.folder)
    return HandedOver(folder, *(counts[each] for each in HandedOver._fields[1:]))


def _terms(db: Connection, store: Store, caller: Caller, name: str, to: str) -> Terms:
    ring, most_bytes = store.vault.ring, store.settings.max_name_size
    leaver, heir = records.named(db, ring, name), records.named(db, ring, to)
    if leaver.id == heir.id:
        raise InvalidRequestError("Hand the files over to another account than their own.")
    if leaver.id == caller.account.id:
        raise ConflictError("A hand-over disables the account. Ask another administrator to do it.")
    if records.is_disabled(db, heir.id):
        raise ConflictError(f"{heir.name} is disabled, so the links would not work.")
    folder = renaming.tagged(f"From {leaver.name}", "", most_bytes)
    terms = Terms(
        leaver.id, leaver.home_id, heir.id, heir.home_id, folder, most_bytes, caller.account.id
    )
    if closed := hand_over.teams_closed_to_heir(db, ring, terms):
        teams = ", ".join(sorted(members.team_name(db, ring, each) or "?" for each in closed))
        raise ConflictError(
            f"{leaver.name} has links or shared folders in teams where {heir.name} can't write: "
            f"{teams}. Make {heir.name} a writer there, or remove {leaver.name} from those teams "
            "and give the links to another member."
        )
    if purging.holds_anything(db, leaver.home_id) and not _fits(db, terms):
        raise ConflictError(
            f"The quota of {heir.name} has no room for all that {leaver.name} has, with old "
            "versions and the trash. Raise it, and try again."
        )
    if cut_short := _kept_less_by_heir(db, store, terms):
        raise ConflictError(
            f"The retention of {heir.name} keeps less of {cut_short} than that of {leaver.name}, "
            "and might delete some for good at once. Give both the same retention, and try again."
        )
    return terms


def _kept_less_by_heir(db: Connection, store: Store, terms: Terms) -> str | None:
    own, heirs = (
        Policy.of(store.settings, own_of(db, each)) for each in (terms.home_id, terms.heir_home_id)
    )
    trashed = select(trash.c.node_id).where(trash.c.space_id == terms.home_id)
    is_old = nodes.c.space_id == terms.home_id, versions.c.replaced_at.is_not(None)
    old = select(versions.c.id).join_from(versions, nodes).where(*is_old)
    for what, rows, limit, heirs_limit in (
        ("the trash", trashed, own.trash_days, heirs.trash_days),
        ("the old versions", old, own.version_days, heirs.version_days),
        ("the old versions", old, own.max_old_versions, heirs.max_old_versions),
    ):
        is_less = heirs_limit is not None and heirs_limit < (math.inf if limit is None else limit)
        if is_less and db.scalar(rows.limit(1)) is not None:
            return what
    return None


def _fits(db: Connection, terms: Terms) -> bool:
    home, heirs = spaces.state(db, terms.home_id), spaces.state(db, terms.heir_home_id)
    staying = (uploads.c.sender_id == terms.leaver_id) & (uploads.c.space_id == terms.home_id)
    try:
        heirs.check_room(home.used - upload_rows.reserved(db, staying))
        heirs.check_items(home.items + 1)
    except (QuotaError, TooManyItemsError):
        return False
    return True
