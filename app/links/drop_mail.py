"""Mails a drop link's owner, once its senders have paused. No file's or folder's name is mailed."""

import asyncio
import logging
from collections import Counter
from functools import partial

from sqlalchemy import Connection, func, select, update

from app.accounts import mail
from app.db.schema import drops, shares
from app.links import records
from app.links.drops import sender_of
from app.runtime.clock import SECOND, now
from app.runtime.errors import StrongroomError
from app.store.store import Store
from app.vault.keyring import KeyRing

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 15
_PAUSE = 60 * SECOND
"""Files that follow each other within this are one delivery."""
_BETWEEN_MAILS = 15 * 60 * SECOND
"""For each link, so that a stranger can't flood its owner."""
_MOST_LINKS = 50
_MOST_SENDERS = 20


async def run_forever(store: Store) -> None:
    while mail.is_set_up(store.settings):
        try:
            await send_due(store)
        except (OSError, StrongroomError) as error:
            log.warning("Mail about drop links will be tried again: %s", error)
        await asyncio.sleep(_INTERVAL_SECONDS)


async def send_due(store: Store) -> None:
    """Each is marked before it is sent, so no two processes send it, and a failed one is lost."""
    if await store.catalogue.read(_due):
        for owner_id, senders in await store.catalogue.write(partial(_claim, store.vault.ring)):
            subject = f"{_files(senders.total()).capitalize()} came through your drop link"
            mail.notify(store, owner_id, subject, _text(senders, store.settings.public_url))


def _due(db: Connection) -> list[bytes]:
    untold = select(drops.c.share_id).where(drops.c.mailed_at.is_(None), ~drops.c.is_seen)
    query = (
        select(drops.c.share_id)
        .where(drops.c.share_id.in_(untold))
        .group_by(drops.c.share_id)
        .having(func.max(drops.c.last_at) <= now() - _PAUSE)
        .having(func.coalesce(func.max(drops.c.mailed_at), 0) <= now() - _BETWEEN_MAILS)
    )
    return list(db.scalars(query.limit(_MOST_LINKS)))


def _claim(ring: KeyRing, db: Connection) -> list[tuple[bytes, Counter[str | None]]]:
    claimed = []
    for share_id in _due(db):
        untold = drops.c.share_id == share_id, drops.c.mailed_at.is_(None), ~drops.c.is_seen
        senders = Counter[str | None]()
        for row in db.execute(select(drops).where(*untold)).all():
            senders[sender_of(ring, row.id, row.sealed_sender)] += row.files
        db.execute(update(drops).where(*untold).values(mailed_at=now()))
        claimed += [
            (each.owner_id, senders) for each in records.where(db, ring, shares.c.id == share_id)
        ]
    return claimed


def _text(senders: Counter[str | None], public_url: str | None) -> str:
    lines = [
        f"{f'“{sender}”' if sender else 'Someone'} sent {_files(count)}."
        for sender, count in senders.most_common(_MOST_SENDERS)
    ]
    if len(senders) > _MOST_SENDERS:
        lines.append("Others sent the rest.")
    closing = f"Senders type their own names. See what came at {public_url}/#links"
    return "\n".join([*lines, "", closing, ""])


def _files(count: int) -> str:
    return "a file" if count == 1 else f"{count} files"
