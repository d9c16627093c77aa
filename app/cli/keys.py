"""`strongroom key` and `strongroom reencrypt`. All work beside running servers."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import Data, MasterKeyFile, flag, load_settings
from app.cli.progress import ProgressDisplay
from app.client import streams
from app.runtime.errors import StartError, StrongroomError
from app.runtime.settings import secret_from

key = typer.Typer(help="Save or change the master key.", no_args_is_help=True)


@key.command()
def export(
    file: Annotated[
        str | None, typer.Argument(help="A new file. Without it, standard output.")
    ] = None,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Save the master key as a key file, which opens the store wherever the key came from."""
    from app.maintenance import key_export, startup
    from app.store import backends, places
    from app.vault import key_file, master

    settings = load_settings(data=data, master_key_file=master_key_file)
    if settings.store_url is None and (settings.data / startup.MOVED["store_url"]).exists():
        raise StartError("The store has moved, and may have a new key. Set STRONGROOM_STORE_URL.")
    unlocked = master.unlock_newest(backends.objects(settings), settings)
    if file is None or file == streams.STANDARD:
        with streams.printing() as show:
            show(unlocked.master_key.hex())
    else:
        streams.require_file_name(file)
        path = places.local(Path(file))
        startup.require_apart(path, settings)
        places.require_fit_for_key(path, settings)
        if not key_file.create_if_absent(path, unlocked.master_key):
            raise StartError(f"{path} exists, and a key file is never overwritten.")
        typer.echo(f"Saved in {path}. Keep it apart from the data and its backups.", err=True)
    try:
        key_export.note(settings, unlocked)
    except StrongroomError as error:  # The key matters most when all else is broken.
        typer.echo(f"The key is exported, but the admin page won't show that. {error}", err=True)


@key.command()
def rotate(
    in_place: Annotated[
        bool, flag("in-place", "Put a new key into the key file, and keep the old one beside it.")
    ] = False,
    new_key_file: Annotated[
        Path | None, flag("new-key-file", "Or another key file. It is made if absent.")
    ] = None,
    new_passphrase_file: Annotated[
        Path | None, flag("new-passphrase-file", "Or a file that holds a new passphrase.")
    ] = None,
    new_vault: Annotated[
        bool, flag("new-vault", "Or a new key, wrapped by the Vault in the settings.")
    ] = False,
    deep: Annotated[
        bool, flag("deep", "Also make a new root key, and reseal manifests and names.")
    ] = False,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Change the master key. If it is cut short, run the same command again."""
    from app.maintenance.keys.rotation import NewMaster, rotate
    from app.store import places
    from app.vault import master

    settings = load_settings(data=data, master_key_file=master_key_file)
    choices = [NewMaster(master.Transit(settings))] if new_vault else []
    if in_place:
        choices.append(NewMaster.in_place(settings.master_key_file))
    if new_key_file is not None:
        path = places.local(new_key_file)
        choices.append(NewMaster(master.in_file(path), path))
    if (passphrase := secret_from(None, new_passphrase_file)) is not None:
        choices.append(NewMaster(master.Passphrase(passphrase, "The new passphrase")))
    if len(choices) > 1 or not (choices or deep):
        raise StartError(
            "Give one of --in-place, --new-key-file, --new-passphrase-file and --new-vault."
        )
    with ProgressDisplay() as display:
        outcome = rotate(settings, choices[0] if choices else None, display, deep=deep)
    if deep:
        typer.echo("The root key is new. The next backup takes it up.", err=True)
    if outcome.has_new_master:
        source = master.in_file(settings.master_key_file) if in_place else choices[0].source
        typer.echo(
            f"{source.name} now opens the store, and the old key no longer does.\n"
            "Running servers go on, but need the new key when they next start. Save a copy now.\n"
            "Warning: old backups still need the old key. Keep it for as long as you keep them.",
            err=True,
        )
    elif choices:
        typer.echo(
            "An earlier run had put the store under that key, and is now finished. If the key may "
            "have leaked since, change to another. Keep the key before it for old backups.",
            err=True,
        )
    if outcome.damaged:
        raise StartError(
            f"{outcome.damaged} damaged records stay under an old root key. Run scrub."
        )


def reencrypt(
    cipher: Annotated[
        str | None, typer.Option(help="The suite to write in. By default each file keeps its own.")
    ] = None,
    from_cipher: Annotated[
        str | None, flag("from-cipher", "Rewrite only the files in this suite.")
    ] = None,
    # No variables: one left in the environment would skip files, or end uploads, unasked.
    resume: Annotated[
        bool, typer.Option("--resume", help="Skip what a run that did not finish has rewritten.")
    ] = False,
    cancel_uploads: Annotated[
        bool,
        typer.Option("--cancel-uploads", help="End unfinished uploads that have an old key."),
    ] = False,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Rewrite files under new file keys. If it is cut short, run it again with --resume."""
    from app.content import ciphers
    from app.maintenance.keys.reencrypt import reencrypt
    from app.maintenance.startup import open_store
    from offload.suites import suite_named

    settings = load_settings(data=data, master_key_file=master_key_file)
    only = suite_named(from_cipher) if from_cipher else None
    to = ciphers.choose(settings, cipher) if cipher else None
    with open_store(settings) as store, ProgressDisplay() as display:
        store.vault.objects.require_deletable()
        summary = reencrypt(store, only, to, display, resume=resume, cancel_uploads=cancel_uploads)
    typer.echo(f"Rewrote {summary.rewritten} versions.", err=True)
    problems = []
    if summary.failed:
        problems.append(f"{summary.failed} versions are as they were. Run scrub.")
    if summary.unfinished:
        problems.append(
            f"{summary.unfinished} unfinished uploads keep their keys and ciphers. Run this again "
            "with --resume once they have ended, or with --resume --cancel-uploads."
        )
    if problems:
        raise StartError("\n".join(problems))
