"""Which of a backup's runs a catalogue descends from.

Two copies of an installation have the same keys, so each can back up into the other's place. A
catalogue therefore lists the runs that it made or was restored from, and prunes only those.
"""

from typing import TypedDict

from sqlalchemy import Connection

from app.db.catalogue import Catalogue
from app.runtime.errors import DamagedError
from app.store import jobs, snapshots
from app.store.snapshots import Head
from app.vault.vault import Vault

_JOB = "backup runs"


class _Lineage(TypedDict):
    runs: list[str]
    unlisted_until: int | None
    """Runs whose head has no `kind` are in no list.

    They count as ours up to this time, or all if None.
    """


def add(db: Connection, run: str) -> None:
    lineage = _read(db)
    jobs.record(db, _JOB, {**lineage, "runs": [*lineage["runs"], run]})


def change(db: Connection, kept: set[str], pruned: set[str]) -> None:
    """After a pruning. The runs that it kept count as ours, those that were abandoned too."""
    lineage = _read(db)
    jobs.record(db, _JOB, {**lineage, "runs": sorted({*lineage["runs"], *kept} - pruned)})


def begin_at(db: Connection, head: Head) -> None:
    """Start the lineage of a catalogue that was just loaded from this snapshot."""
    if head.kind is None:
        jobs.record(db, _JOB, {"runs": [], "unlisted_until": head.taken_at})
    if head.is_run:
        add(db, head.name)


def disown_all(db: Connection) -> None:
    """Empty the lineage, since the catalogue may lack files that any of the runs has."""
    jobs.record(db, _JOB, {"runs": [], "unlisted_until": 0})


def foreign(catalogue: Catalogue, backup: Vault, runs: list[str]) -> list[str]:
    """Those of `runs` that the catalogue doesn't descend from."""
    lineage = catalogue.read_now(_read)
    listed, until = set(lineage["runs"]), lineage["unlisted_until"]

    def is_from_before_lists(run: str) -> bool:
        try:
            head = snapshots.peek(backup, run)
        except DamagedError:
            return False
        return head.kind is None and (until is None or head.taken_at <= until)

    return [run for run in runs if run not in listed and not is_from_before_lists(run)]


def _read(db: Connection) -> _Lineage:
    result = noted.result if (noted := jobs.last(db, _JOB)) else {}
    return {"runs": result.get("runs", []), "unlisted_until": result.get("unlisted_until")}
