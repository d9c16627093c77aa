"""The commands that check, copy and bring back a store. Each exits with 1 if it meets damage."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import Data, MasterKeyFile, flag, load_settings
from app.cli.progress import ProgressDisplay
from app.client import streams
from app.runtime.errors import DamagedError

if TYPE_CHECKING:
    from app.store.snapshots import Head

Backup = Annotated[str, typer.Argument(help="A folder, or s3://bucket/prefix.")]

_ONLY_THE_BACKUP = (
    "The backup can't know of access that was ended after its last run. If any was, end it again: "
    "see `strongroom user revoke`."
)


def scrub(
    repair_from: Annotated[
        str | None, flag("repair-from", "A backup to take damaged files from.")
    ] = None,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Check every stored byte. Name what is damaged or missing, and list unknown objects."""
    from contextlib import suppress

    from app.maintenance.recovery.backup import open_backup
    from app.maintenance.scrub import Scrub
    from app.maintenance.startup import open_store
    from app.runtime.errors import DiskFullError
    from app.store import jobs

    settings = load_settings(data=data, master_key_file=master_key_file)
    with open_store(settings) as store, ProgressDisplay() as display:
        source = open_backup(repair_from, settings, store.vault.ring)[0] if repair_from else None
        result = Scrub(store, display, source, discreet=False).run()
        with suppress(DiskFullError):
            store.catalogue.write_now(lambda db: jobs.record(db, "scrub", result))
    _end(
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
    _end(f"Took the snapshot {result['name']}.", result["damaged"])


def backup(
    dest: Backup,
    recheck: Annotated[
        bool, flag("recheck", "Also check what earlier runs copied, and mend it.")
    ] = False,
    prune: Annotated[bool, flag("prune", "Then delete all that only earlier runs need.")] = False,
    abandon: Annotated[
        str | None,
        flag("abandon", "Prune up to this run, even if this catalogue doesn't descend from it."),
    ] = None,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Copy what is new since the last backup there. It stays encrypted."""
    from app.maintenance.recovery.backup import back_up
    from app.maintenance.startup import open_store

    settings = load_settings(data=data, master_key_file=master_key_file)
    with open_store(settings) as store, ProgressDisplay() as display:
        done = back_up(store, dest, display, recheck=recheck, prune=prune, abandon=abandon)
    text = f"Backup {done.snapshot} holds {done.versions} versions, of which {done.copied} are new."
    _end(text, done.damaged)


def restore(
    source: Backup,
    snapshot: Annotated[
        str | None, flag("snapshot", "Which run to bring back.", show_default="the last")
    ] = None,
    only_list: Annotated[bool, flag("list", "Only list the runs.")] = False,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Bring a backup back, into a place that has no catalogue."""
    from app.maintenance.recovery.backup import open_backup
    from app.maintenance.recovery.restore import restore
    from app.store import snapshots

    settings = load_settings(data=data, master_key_file=master_key_file)
    if only_list:
        streams.require_output()
        vault, _ = open_backup(source, settings)
        damaged = 0
        for name in snapshots.names(vault.objects):
            try:
                typer.echo(f"{name} {_time(snapshots.check(vault, name))}")
            except DamagedError:
                typer.echo(f"{name} damaged")
                damaged += 1
        if damaged:
            raise DamagedError(f"{damaged} of the runs are damaged.")
        return
    with ProgressDisplay() as display:
        done = restore(settings, source, snapshot, display)
    text = f"Restored {done.versions} versions, as of {_time(done.snapshot)}."
    text += _revoked(done.revocations) + ("" if done.had_store else f" {_ONLY_THE_BACKUP}")
    _end(text + _unowned(done.new_accounts), done.damaged)


def recover(out_dir: Path, data: Data = None, master_key_file: MasterKeyFile = None) -> None:
    """Write every file out in the clear, from the store (or a backup) and the master key alone."""
    from app.maintenance.recovery.recover import recover

    settings = load_settings(data=data, master_key_file=master_key_file)
    with ProgressDisplay() as display:
        done = recover(settings, out_dir, display)
    _end(f"Wrote {done.files} files into {out_dir}. {_basis(done.snapshot)}", done.damaged)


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
    text += _revoked(outcome.revocations)
    if outcome.lost:
        text += "\nLost files stay listed. Mend them with `strongroom scrub --repair-from`."
    _end(text + _unowned(outcome.new_accounts), outcome.damaged)


def transfer(data: Data = None, master_key_file: MasterKeyFile = None) -> None:
    """Move from the data folder to STRONGROOM_DATABASE_URL and STRONGROOM_STORE_URL."""
    from app.maintenance.recovery.transfer import transfer

    with ProgressDisplay() as display:
        places = transfer(load_settings(data=data, master_key_file=master_key_file), display)
    _end(f"Moved to {' and '.join(places)}. Serve with these same settings.", 0)


COMMANDS = (scrub, snapshot, backup, restore, recover, rebuild, transfer)


def _time(head: "Head") -> str:
    from app.runtime.clock import as_datetime

    return as_datetime(head.taken_at).isoformat(timespec="seconds")


def _revoked(count: int) -> str:
    return f" Applied {count} later changes to access." if count else ""


def _unowned(new_accounts: list[str]) -> str:
    return "".join(
        f"\nFiles of unknown owner are in a new account: `strongroom user rescue {name}`."
        for name in new_accounts
    )


def _basis(head: "Head | None") -> str:
    if head is None:
        return "There is no snapshot, so each file has the path that it was uploaded to."
    return (
        f"Paths within a space are those of the snapshot of {_time(head)}. Files that it "
        "doesn't list have the path that they were uploaded to, even if they have been deleted."
    )


def _end(text: str, damaged: int) -> None:
    typer.echo(text, err=True)
    if damaged:
        raise DamagedError(f"Damage was found: see the {damaged} lines that begin with `damaged`.")
