"""The commands that check, copy and bring back a store. Each exits with 1 if it meets damage."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from app.cli import summaries
from app.cli.backups import backup, restore
from app.cli.options import Data, MasterKeyFile, flag, load_settings
from app.cli.progress import ProgressDisplay

if TYPE_CHECKING:
    from app.store.snapshots import Head


def scrub(
    repair_from: Annotated[
        str | None, flag("repair-from", "A backup to take damaged files from.")
    ] = None,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Check every stored byte. Name what is damaged or missing, and list unknown objects."""
    from app.maintenance import outcomes
    from app.maintenance.recovery.backup import open_backup
    from app.maintenance.scrub import Scrub
    from app.maintenance.startup import open_store

    settings = load_settings(data=data, master_key_file=master_key_file)
    with open_store(settings) as store, ProgressDisplay() as display:
        source = open_backup(repair_from, settings, store.vault.ring)[0] if repair_from else None
        result = Scrub(store, display, source, discreet=False).run()
        outcomes.note_scrub(store, result)
    summaries.end(
        "Checked {versions} versions, {bytes} bytes: {damaged} damaged, {repaired} repaired, "
        "{unknown} unknown objects.".format(**result),
        result["damaged"],
    )


def snapshot(data: Data = None, master_key_file: MasterKeyFile = None) -> None:
    """Put a sealed copy of the catalogue into the store now."""
    from app.maintenance.schedule import take_snapshot
    from app.maintenance.startup import open_store
    from app.store import jobs

    settings = load_settings(data=data, master_key_file=master_key_file)
    with open_store(settings) as store, ProgressDisplay() as display:
        result = take_snapshot(store, display)
        store.catalogue.write_now(lambda db: jobs.record(db, "snapshot", result))
    summaries.end(f"Took the snapshot {result['name']}.", result["damaged"])


def recover(out_dir: Path, data: Data = None, master_key_file: MasterKeyFile = None) -> None:
    """Write every file out in the clear, from the store (or a backup) and the master key alone."""
    from app.maintenance.recovery.recover import recover

    settings = load_settings(data=data, master_key_file=master_key_file)
    with ProgressDisplay() as display:
        done = recover(settings, out_dir, display)
    summaries.end(f"Wrote {done.files} files into {out_dir}. {_basis(done.snapshot)}", done.damaged)


def rebuild(
    keep: Annotated[
        bool, flag("keep", "Keep the catalogue that is there, and add the files that it lacks.")
    ] = False,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Make a new catalogue from the store and the master key alone."""
    from app.maintenance.recovery.rebuild import catch_up, rebuild

    settings = load_settings(data=data, master_key_file=master_key_file)
    with ProgressDisplay() as display:
        if keep:
            outcome = catch_up(settings, display)
            text = f"Added {outcome.adopted} versions to the catalogue."
        else:
            head, outcome = rebuild(settings, display)
            text = f"The catalogue is rebuilt. {_basis(head)}"
    text += summaries.revoked(outcome.revocations)
    if outcome.lost:
        text += "\nLost files stay listed. Mend them with `strongroom scrub --repair-from`."
    summaries.end(text + summaries.unowned(outcome.new_accounts), outcome.damaged)


def transfer(data: Data = None, master_key_file: MasterKeyFile = None) -> None:
    """Move from the data folder to STRONGROOM_DATABASE_URL and STRONGROOM_STORE_URL."""
    from app.maintenance.recovery.transfer import transfer

    with ProgressDisplay() as display:
        places = transfer(load_settings(data=data, master_key_file=master_key_file), display)
    summaries.end(f"Moved to {' and '.join(places)}. Serve with these same settings.", 0)


COMMANDS = (scrub, snapshot, backup, restore, recover, rebuild, transfer)


def _basis(head: "Head | None") -> str:
    if head is None:
        return "There is no snapshot, so each file has the path that it was uploaded to."
    return (
        f"Paths within a space are those of the snapshot of {summaries.time_of(head)}. Files "
        "that it doesn't list have the path that they were uploaded to, even if they have been "
        "deleted."
    )
