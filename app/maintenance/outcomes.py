"""What the catalogue remembers of backups and scrubs, whether a server or a command ran them."""

import contextlib
from typing import NamedTuple

from sqlalchemy import Connection

from app.runtime.errors import StrongroomError
from app.store import jobs
from app.store.store import Store

_GOOD_BACKUP = "good backup"
_BACKUP_PROBLEM = "backup problem"
_GOOD_SCRUB = "good scrub"


class Outcomes(NamedTuple):
    good_backup_at: int | None
    backup_problem: str | None
    """What went wrong in the last attempt, if anything did."""
    good_scrub_at: int | None
    scrub: jobs.Run | None
    snapshot: jobs.Run | None


def read(db: Connection) -> Outcomes:
    backup, problem = jobs.last(db, _GOOD_BACKUP), jobs.last(db, _BACKUP_PROBLEM)
    scrub = jobs.last(db, "scrub")
    good_scrub = jobs.last(db, _GOOD_SCRUB)
    if good_scrub is None and scrub and not scrub.result.get("damaged"):
        good_scrub = scrub  # An earlier release noted only the last one.
    return Outcomes(
        backup.finished_at if backup else None,
        problem.result["text"] if problem else None,
        good_scrub.finished_at if good_scrub else None,
        scrub,
        jobs.last(db, "snapshot"),
    )


def backup_job(place: str) -> str:
    """The job that has finished whenever a run has been made in that place."""
    return f"backup to {place}"


def met_damage(db: Connection, place: str) -> bool:
    """Whether the last run that was made in that place did."""
    run = jobs.last(db, backup_job(place))
    return bool(run and run.result.get("damaged"))


def note_backup(store: Store, place: str, damaged: int) -> None:
    def write(db: Connection) -> None:
        jobs.record(db, backup_job(place), {"damaged": damaged})
        if not damaged:
            jobs.record(db, _GOOD_BACKUP, {})

    with contextlib.suppress(StrongroomError):
        store.catalogue.write_now(write)


def note_backup_problem(store: Store, place: str, text: str | None) -> None:
    """A backup to another place than the server's own neither hides its trouble nor adds any."""
    if store.settings.backup_to in (None, place):
        with contextlib.suppress(StrongroomError):
            store.catalogue.write_now(lambda db: jobs.record(db, _BACKUP_PROBLEM, {"text": text}))


def note_scrub(store: Store, result: jobs.Result) -> None:
    def write(db: Connection) -> None:
        jobs.record(db, "scrub", result)
        if not result["damaged"]:
            jobs.record(db, _GOOD_SCRUB, {})

    with contextlib.suppress(StrongroomError):
        store.catalogue.write_now(write)


def about(error: OSError | StrongroomError) -> str:
    if isinstance(error, OSError):
        return f"Can't use {error.filename or 'a file'}: {error.strerror}."
    return str(error)
