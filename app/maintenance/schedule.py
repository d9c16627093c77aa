"""The snapshots, scrubs and backups that a server runs on a schedule.

Each is long Python work, so it gets a process of its own, which ends with the server. It is
handed the key ring, since the server's master key may have been changed since it started.
"""

import asyncio
import contextlib
import json
import logging
import os
import sys
import threading
import time
from collections.abc import Coroutine
from functools import partial
from pathlib import Path
from typing import Any

from app.maintenance import catalogue_check, outcomes
from app.maintenance.progress import Progress
from app.maintenance.recovery import scheduled_backup
from app.maintenance.scrub import Scrub
from app.maintenance.startup import open_store
from app.runtime import cores, logs, process
from app.runtime.errors import StrongroomError
from app.runtime.settings import Settings
from app.store import deletions, jobs, snapshots
from app.store.store import Store
from app.vault.keyring import KeyRing

log = logging.getLogger("app.maintenance")

_SO_FAR = "scrub so far"
_NOTE_SECONDS = 60


def tasks(store: Store) -> list[Coroutine[Any, Any, None]]:
    hours = {"snapshot": store.settings.snapshot_hours, "scrub": 24 * store.settings.scrub_days}
    found = [
        jobs.repeat(store, name, 3600 * every, partial(_in_own_process, store, name))
        for name, every in hours.items()
        if every
    ]
    if (place := store.settings.backup_to) and (every := store.settings.backup_hours):
        job, is_due = outcomes.backup_job(place), partial(scheduled_backup.is_due, store.settings)
        work = partial(_back_up, store, place)
        found.append(jobs.repeat_when_due(store, job, 3600 * every, is_due, work))
    return found


async def _back_up(store: Store, place: str) -> jobs.Result:
    """The server notes a failure, since the job's process may have been killed."""
    try:
        return await _in_own_process(store, "backup")
    except (OSError, StrongroomError) as error:
        await store.on_thread(outcomes.note_backup_problem, store, place, outcomes.about(error))
        raise


def take_snapshot(store: Store, progress: Progress) -> jobs.Result:
    """While the catalogue is damaged the oldest snapshots stay, since they may be sound."""
    objects, kept = store.vault.objects, store.settings.snapshots_kept
    name = store.catalogue.read_now(partial(snapshots.take, store.vault))
    snapshots.check(store.vault, name)
    damaged = catalogue_check.report(store.catalogue, store.vault, progress)
    names = snapshots.names(objects)
    for outdated in names[1:-kept] if damaged else names[kept:]:
        objects.delete(snapshots.key_of(outdated))
    deletions.drop_outdated(objects)
    return {"name": name, "damaged": damaged}


def scrub(store: Store, progress: Progress) -> jobs.Result:
    """Resume a scrub that was cut short, or a server that restarts often would finish none."""
    catalogue, due = store.catalogue, time.monotonic() + _NOTE_SECONDS

    def note(so_far: jobs.Result) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _NOTE_SECONDS
            with contextlib.suppress(StrongroomError):
                catalogue.write_now(lambda db: jobs.record(db, _SO_FAR, so_far))

    noted, finished = catalogue.read_now(
        lambda db: (jobs.last(db, _SO_FAR), jobs.last(db, "scrub"))
    )
    so_far = None
    if (
        noted is not None
        and noted.finished_at > (finished.finished_at if finished else 0)
        and jobs.within(noted.finished_at, 86400 * store.settings.scrub_days)
    ):
        so_far = noted.result
        progress.tell("Going on with the scrub that was cut short.")
    result = Scrub(store, progress, discreet=True).run(so_far, note)
    outcomes.note_scrub(store, result)
    return result


async def _in_own_process(store: Store, name: str) -> jobs.Result:
    ring, packages = store.vault.ring, str(Path(__file__).parents[2])
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__, name),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | store.settings.as_environment() | {"PYTHONPATH": packages},
        start_new_session=True,  # Ctrl-C is for the server.
    )
    cores.unpin(child.pid)
    assert child.stdin is not None
    assert child.stdout is not None
    try:
        child.stdin.write(ring.store_id.hex().encode() + ring.encode() + b"\n")
        output = await child.stdout.read()
    finally:
        child.stdin.close()
    await child.wait()
    if not output:
        raise StrongroomError("Its process failed. See the server's log.")
    result: jobs.Result = json.loads(output)
    if "failure" in result:
        raise StrongroomError(result["failure"])
    return result


class _Logged:
    def __init__(self, job: str) -> None:
        self._job = job.capitalize()

    def begin(self, title: str, total: int) -> None:
        log.info("%s has begun, on %d versions.", self._job, total)

    def advance(self, count: int = 1) -> None:
        """Log nothing, since the job's result says how far it came."""

    def tell(self, text: str) -> None:
        log.info("%s", text)

    def found(self, text: str) -> None:
        level = logging.ERROR if text.startswith(("damaged", "problem")) else logging.INFO
        log.log(level, "%s: %s", self._job, text)


def _end_with_server() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _main(name: str) -> None:
    settings = Settings()
    logs.configure(settings.log_format)
    process.prepare()
    os.nice(10)
    handed = sys.stdin.buffer.readline()
    ring = KeyRing.decode(bytes.fromhex(handed[:32].decode()), handed[32:])
    threading.Thread(target=_end_with_server, daemon=True).start()
    try:
        with open_store(settings, ring=ring) as store:
            work = {"scrub": scrub, "snapshot": take_snapshot, "backup": scheduled_backup.run}
            result = work[name](store, _Logged(name))
    except (OSError, StrongroomError) as error:
        log.error("The %s failed: %s", name, error)
        sys.stdout.write(json.dumps({"failure": outcomes.about(error)}))
    except Exception:
        log.exception("The %s failed.", name)
    else:
        log.info("The %s is done: %s", name, result)
        sys.stdout.write(json.dumps(result))


if __name__ == "__main__":
    _main(sys.argv[1])
