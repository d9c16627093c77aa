"""`strongroom backup` and `strongroom restore`. Each exits with 1 if it meets damage."""

from typing import TYPE_CHECKING, Annotated

import typer

from app.cli import summaries
from app.cli.options import Data, MasterKeyFile, flag, load_settings
from app.cli.progress import ProgressDisplay
from app.client import streams
from app.runtime.errors import DamagedError, StartError
from app.runtime.settings import Settings

if TYPE_CHECKING:
    from app.maintenance.recovery.keep_rules import KeepRules

Backup = Annotated[
    str | None,
    typer.Argument(help="A folder, or s3://bucket/prefix.", show_default="STRONGROOM_BACKUP_TO"),
]

_ONLY_THE_BACKUP = (
    "The backup can't know of access that was ended after its last run. If any was, end it again: "
    "see `strongroom user revoke`."
)


def backup(
    dest: Backup = None,
    recheck: Annotated[
        bool, flag("recheck", "Also check what earlier runs copied, and mend it.")
    ] = False,
    prune: Annotated[
        bool, flag("prune", "Then delete the earlier runs that no rule keeps, and their files.")
    ] = False,
    # No variables: the settings' rules are for one place, and must not prune another.
    keep_daily: Annotated[
        int | None, typer.Option(min=0, help="Prune, and keep the last run of this many days.")
    ] = None,
    keep_weekly: Annotated[
        int | None, typer.Option(min=0, help="Prune, and keep the last run of this many weeks.")
    ] = None,
    keep_monthly: Annotated[
        int | None, typer.Option(min=0, help="Prune, and keep the last run of this many months.")
    ] = None,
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
    place = _place(dest, settings)
    rules = _rules(place, settings, daily=keep_daily, weekly=keep_weekly, monthly=keep_monthly)
    prune = prune or any(rules)
    with open_store(settings) as store, ProgressDisplay() as display:
        done = back_up(
            store, place, display, recheck=recheck, prune=prune, rules=rules, abandon=abandon
        )
    text = f"Backup {done.snapshot} holds {done.versions} versions, of which {done.copied} are new."
    summaries.end(text + f" Pruned {done.pruned} earlier runs." * bool(done.pruned), done.damaged)
    if done.problem is not None:
        raise StartError(done.problem)


def restore(
    source: Backup = None,
    snapshot: Annotated[
        str | None, flag("snapshot", "Which run to bring back.", show_default="the last")
    ] = None,
    only_list: Annotated[bool, flag("list", "Only list the runs.")] = False,
    # No variables: one left in the environment would change what is restored, and where.
    path: Annotated[
        str | None,
        typer.Option(help="Add only this to a live store: homes/ACCOUNT/PATH or teams/TEAM/PATH."),
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(help="The path that --path gets.", show_default="the one that it had"),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only list what --path would add.")
    ] = False,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Bring a whole backup into a place that has no catalogue, or a folder into a live store."""
    from app.maintenance.recovery.restore import restore

    settings = load_settings(data=data, master_key_file=master_key_file)
    place, snapshot = _place(source, settings), snapshot and snapshot.strip().lower()
    if path is None and (to is not None or dry_run):
        raise StartError("--to and --dry-run need --path. Nothing was changed.")
    if only_list and path is not None:
        raise StartError("--list shows the runs. To see what --path would add, use --dry-run.")
    if only_list:
        _list_runs(place, settings)
    elif path is not None:
        _restore_path(place, settings, snapshot, path, to, dry_run=dry_run)
    else:
        with ProgressDisplay() as display:
            done = restore(settings, place, snapshot, display)
        text = f"Restored {done.versions} versions, as of {summaries.time_of(done.snapshot)}."
        text += summaries.revoked(done.revocations) + f" {_ONLY_THE_BACKUP}" * (not done.had_store)
        summaries.end(text + summaries.unowned(done.new_accounts), done.damaged)


def _place(given: str | None, settings: Settings) -> str:
    from app.maintenance.recovery import backup_place

    if (place := given or settings.backup_to) is None:
        raise StartError("Name the backup's folder or bucket, or set STRONGROOM_BACKUP_TO.")
    return backup_place.canonical(place, settings)


def _rules(place: str, settings: Settings, **given: int | None) -> "KeepRules":
    from app.maintenance.recovery.keep_rules import KeepRules

    rules = KeepRules.of(settings) if place == settings.backup_to else KeepRules()
    return rules._replace(**{name: count for name, count in given.items() if count is not None})


def _list_runs(place: str, settings: Settings) -> None:
    from app.maintenance.recovery.backup import open_backup
    from app.store import snapshots

    streams.require_output()
    vault, _ = open_backup(place, settings)
    damaged = 0
    for name in snapshots.names(vault.objects):
        try:
            typer.echo(f"{name} {summaries.time_of(snapshots.check(vault, name))}")
        except DamagedError:
            typer.echo(f"{name} damaged")
            damaged += 1
    if damaged:
        raise DamagedError(f"{damaged} of the runs are damaged.")


def _restore_path(
    place: str, settings: Settings, run: str | None, path: str, to: str | None, *, dry_run: bool
) -> None:
    from app.maintenance.recovery.restore_path import restore_path
    from app.maintenance.recovery.run_contents import FullPath
    from app.maintenance.startup import open_store

    source = FullPath.parse(path, "--path")
    target = None if to is None else FullPath.parse(to, "--to")
    with open_store(settings) as store, ProgressDisplay() as display:
        done = restore_path(store, place, run, source, target, display, dry_run=dry_run)
    text = (
        f"{'Would restore' if dry_run else 'Restored'} {done.restored} files to {done.target}, as "
        f"of {summaries.time_of(done.snapshot)}."
    )
    text += f" {done.unchanged} were there already." * bool(done.unchanged)
    text += f" {done.beside} items go beside others that have their paths." * bool(done.beside)
    summaries.end(text, done.damaged)
    if done.refused:
        raise StartError(
            f"Not all is back: see the {done.refused} lines that begin with `refused`."
        )
