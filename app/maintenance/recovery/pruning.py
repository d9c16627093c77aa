"""Deletes a backup's runs, and then the objects that no remaining run lists.

The snapshots go first, so a kill leaves every run that is still listed whole. What it leaves over
goes at the next pruning. A manifest goes before its blobs, since a backup trusts a version whose
manifest is there.
"""

import contextlib

from app.db.locks import Lock
from app.maintenance.recovery import lineage
from app.maintenance.recovery.keep_rules import KeepRules
from app.runtime.clock import as_datetime
from app.runtime.errors import ConflictError, DamagedError, DiskFullError, StartError
from app.store import snapshots
from app.store.store import Store
from app.vault.vault import Vault, version_of

SUSPECT = "suspect"
"""A marker for each version that was damaged when it was copied. The next run tries it again."""
_BATCH = 1000


def prune(
    store: Store, backup: Vault, lease: Lock, rules: KeepRules, last: str, abandon: str | None
) -> int:
    """Keep the run `last` and those that the rules keep, and give the number of the others.

    The runs up to `abandon` may go even if they are damaged, or another catalogue made them.
    """
    others = [run for run in snapshots.names(backup.objects) if run != last]
    abandoned = _up_to(abandon, others)
    _require_own(store, backup, [run for run in others if run not in abandoned], rules)
    kept = _kept(backup, [last, *others], rules, abandoned) if any(rules) else {last}
    needed = set[bytes]()
    for run in kept:
        needed.update(snapshots.version_ids(backup, run))
    dropped = [run for run in others if run not in kept]
    for run in dropped:
        lease.check()
        backup.objects.delete(snapshots.key_of(run))
    with contextlib.suppress(DiskFullError):
        store.catalogue.write_now(lambda db: lineage.change(db, kept, set(dropped)))
    _delete_all_but(backup, lease, {last, *others}, needed)
    return len(dropped)


def make_room(
    store: Store,
    backup: Vault,
    lease: Lock,
    rules: KeepRules,
    abandon: str | None,
    *,
    met_damage: bool,
) -> int:
    """Prune though a run has failed, or fewer runs could never be kept on a disk that is full.

    If no run would go, what the failed run has copied stays for the next. After a run that
    `met_damage` only abandoned ones go, since the others may hold the last sound copies.
    """
    runs = snapshots.names(backup.objects)
    abandoned = _up_to(abandon, runs[1:])
    unasked = [run for run in runs if run not in abandoned]
    if not any(rules) or lineage.foreign(store.catalogue, backup, unasked):
        return 0
    if not (dropped := set(runs) - _kept(backup, runs, rules, abandoned)):
        return 0
    if met_damage and (held := dropped - abandoned):
        raise StartError(
            "The backup's disk is full, and nothing is pruned, since the last run met damage. Make "
            "room. Or give up the runs that may hold the last sound copies: run `strongroom "
            f"backup` once with --abandon {max(held)} {rules.as_options()}."
        )
    return prune(store, backup, lease, rules, runs[0], abandon)


def _up_to(abandon: str | None, runs: list[str]) -> set[str]:
    return {run for run in runs if abandon is not None and run <= abandon}


def _require_own(store: Store, backup: Vault, runs: list[str], rules: KeepRules) -> None:
    if foreign := lineage.foreign(store.catalogue, backup, runs):
        raise StartError(
            f"this catalogue doesn't descend from the run {foreign[0]}, which may hold the only "
            "copy of some files. If this is a second copy of an installation, give it a backup "
            "place of its own, and back up the live one again. If you have gone back to an "
            "earlier state, or the other copy is of no more use, run `strongroom backup` once "
            f"with --abandon {foreign[0]} {rules.as_options()}."
        )


def _kept(backup: Vault, runs: list[str], rules: KeepRules, abandoned: set[str]) -> set[str]:
    """A run that can't be read now may be sound, and so is not given up unasked."""
    times = {}
    for run in runs:
        try:
            times[run] = as_datetime(snapshots.check(backup, run).taken_at).astimezone()
        except DamagedError as error:
            if run not in abandoned:
                raise StartError(
                    f"the rules can't be applied. {error.detail} To give that run up, run "
                    f"`strongroom backup` once with --abandon {run} {rules.as_options()}."
                ) from None
    return rules.kept(times)


def _delete_all_but(backup: Vault, lease: Lock, runs: set[str], needed: set[bytes]) -> None:
    """The lease doesn't hold off a second copy of the installation, so watch for its runs."""
    found = map(version_of, backup.objects.keys(""))
    unneeded = sorted({each for each in found if each is not None and each not in needed})
    for start in range(0, len(unneeded), _BATCH):
        lease.check()
        if new := set(snapshots.names(backup.objects)) - runs:
            raise ConflictError(
                f"Another copy of this installation has just made the run {max(new)} here. Give "
                "each copy a backup place of its own."
            )
        backup.delete_many(unneeded[start : start + _BATCH], have_blobs=True)
    if markers := set(backup.objects.keys(SUSPECT)):
        markers.difference_update(f"{SUSPECT}/{each.hex()}" for each in needed)
        backup.objects.delete_many(markers)
