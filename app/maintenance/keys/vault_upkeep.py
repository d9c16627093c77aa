"""Keeps a store whose key comes from Vault able to start again.

The token is renewed, and the master key is wrapped anew once the transit key has been rotated. The
master key itself stays, so exports and backups go on working.
"""

import asyncio
import contextlib
import logging
import threading

from app.db import locks
from app.db.locks import InUseError
from app.runtime.errors import StrongroomError, UnavailableError
from app.store.store import Store
from app.vault import master, rings
from app.vault.keyring import Header

log = logging.getLogger(__name__)

_EVERY_SECONDS = 3600
_AFTER_FAILURE_SECONDS = 60
_SHORT_LIFE_SECONDS = 24 * 3600


async def run_forever(store: Store) -> None:
    """The thread is a daemon, so that a Vault that hangs can't hold up the server's stop."""
    if not store.settings.vault_url:
        return
    stopped = threading.Event()
    threading.Thread(target=_keep_up, args=[store, stopped], name="vault", daemon=True).start()
    try:
        await asyncio.Event().wait()
    finally:
        stopped.set()


def _keep_up(store: Store, stopped: threading.Event) -> None:
    pause, complaints = 0.0, dict[object, str]()
    while not stopped.wait(pause):
        waits = []
        for chore in (_renew_token, _rewrap):
            try:
                waits.append(chore(store))
                complaints.pop(chore, None)
            except (StrongroomError, OSError) as error:
                if complaints.get(chore) != str(error):
                    log.warning("%s", error)
                complaints[chore] = str(error)
                waits.append(_AFTER_FAILURE_SECONDS if chore is _renew_token else _EVERY_SECONDS)
        pause = min(waits)


def _renew_token(store: Store) -> float:
    """Give the seconds until it is due again."""
    from app.vault import transit

    seconds, is_renewable = transit.token_life(store.settings)
    before = seconds
    if is_renewable:
        seconds = transit.renew_token(store.settings)
    is_ending = not is_renewable or seconds < before
    if is_ending and 0 < seconds < _SHORT_LIFE_SECONDS:
        log.warning(
            "Vault's token ends in %d seconds, and can't be renewed further. The next start will "
            "need a new one. A periodic token lasts.",
            seconds,
        )
    return min(max(seconds / 3, 1), _EVERY_SECONDS) if seconds else _EVERY_SECONDS


def _rewrap(store: Store) -> float:
    objects, source = store.vault.objects, master.Transit(store.settings)
    if not any(map(source.is_outdated, Header.of_each(rings.copies(objects)))):
        return _EVERY_SECONDS
    try:
        lease = store.locks.take(locks.LEASE)
    except InUseError:
        return _AFTER_FAILURE_SECONDS
    with lease:
        old = master.unlock_newest(objects, store.settings, source)
        rings.mend(objects, old.sealed)
        how = source.wrap(old.master_key)
        sealed = old.ring.seal(old.master_key, how, resealing=old.header.resealing)
        if master.unlock(sealed, objects, store.settings, source).ring != old.ring:
            raise UnavailableError("The key ring that was wrapped anew fails its check.")
        lease.check()
        rings.rewrite(objects, sealed)
        with contextlib.suppress(UnavailableError):
            objects.drop_history("rings", of_deleted=False)
    log.info("The master key is now wrapped by the newest version of Vault's transit key.")
    return _EVERY_SECONDS
