"""The snapshots and scrubs that a server runs on a schedule.

Each is long Python work, so it gets a process of its own, which ends with the server. That is
handed the key ring, since the server's master key may have been changed since it started.
"""

import asyncio
import json
import logging
import os
import sys
import threading
from collections.abc import Coroutine
from functools import partial
from pathlib import Path
from typing import Any

from app import cores, logs, process
from app.audit import rows as audit_rows
from app.errors import StrongroomError
from app.recovery.scrub import Scrub
from app.settings import Settings
from app.storage import jobs, snapshots
from app.storage.startup import open_store
from app.storage.store import Store
from app.vault.keyring import KeyRing

log = logging.getLogger("app.recovery")


def tasks(store: Store) -> list[Coroutine[Any, Any, None]]:
    hours = {"snapshot": store.settings.snapshot_hours, "scrub": 24 * store.settings.scrub_days}
    return [
        jobs.repeat(store, name, 3600 * every, partial(_in_own_process, store, name))
        for name, every in hours.items()
        if every
    ] + [jobs.repeat(store, "audit", 3600, partial(audit_rows.prune, store))]


def take_snapshot(store: Store) -> jobs.Result:
    name = store.catalogue.read_now(partial(snapshots.take, store.vault))
    snapshots.check(store.vault, name)
    snapshots.keep_newest(store.vault.objects, store.settings.snapshots_kept)
    return {"name": name}


async def _in_own_process(store: Store, name: str) -> jobs.Result:
    ring, packages = store.vault.ring, str(Path(__file__).parents[2])
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__, name),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | store.settings.as_environment() | {"PYTHONPATH": packages},
        start_new_session=True,  # Ctrl-C is for the server.
    )
    cores.roam(child.pid)
    assert child.stdin is not None
    assert child.stdout is not None
    try:
        child.stdin.write(ring.store_id.hex().encode() + ring.encode() + b"\n")
        output = await child.stdout.read()
    finally:
        child.stdin.close()
    await child.wait()
    if not output:
        raise StrongroomError("Its process failed.")
    result: jobs.Result = json.loads(output)
    return result


class _Logged:
    def begin(self, title: str, total: int) -> None:
        log.info("Scrub has begun, on %d versions.", total)

    def advance(self, count: int = 1) -> None:
        """The result says how far it came."""

    def tell(self, text: str) -> None:
        log.info("%s", text)

    def found(self, text: str) -> None:
        log.log(logging.ERROR if text.startswith("damaged") else logging.INFO, "Scrub: %s", text)


def _end_with_server() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _main(name: str) -> None:
    logs.configure()
    process.prepare()
    os.nice(10)
    handed = sys.stdin.buffer.readline()
    ring = KeyRing.decode(bytes.fromhex(handed[:32].decode()), handed[32:])
    threading.Thread(target=_end_with_server, daemon=True).start()
    try:
        with open_store(Settings(), ring=ring) as store:
            if name == "scrub":
                result = Scrub(store, _Logged(), discreet=True).run()
            else:
                result = take_snapshot(store)
    except (OSError, StrongroomError) as error:
        log.error("The %s failed: %s", name, error)
    except Exception:
        log.exception("The %s failed.", name)
    else:
        log.info("The %s is done: %s", name, result)
        sys.stdout.write(json.dumps(result))


if __name__ == "__main__":
    _main(sys.argv[1])
