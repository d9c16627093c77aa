"""The commands `trash`, `versions` and `rewind`."""

from contextlib import closing
from typing import Annotated

import typer

from app.cli.remote.options import (
    RETRY_SECONDS,
    AsJson,
    DryRun,
    Quiet,
    Space,
    Token,
    Url,
    argument,
    short,
)
from app.client import streams
from app.client.errors import ClientError

trash = typer.Typer(help="List, restore and empty the trash on a server.", no_args_is_help=True)
versions = typer.Typer(help="List, fetch and restore a file's versions.", no_args_is_help=True)

File = Annotated[str, argument("PATH", "A file on the server.")]
Version = Annotated[str, argument("VERSION", "Its id, the start of that, or the word previous.")]
_WHEN = "Such as 2h, 7d, 2031-05-17 or 2031-05-17T09:30."


@trash.command("list")
def list_trash(
    folder: Annotated[str, argument("[PATH]", "Only what was deleted at or under it.")] = "",
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """List what is in the trash, the latest deletion first."""
    from app.client import logins
    from app.client.trash import list_items

    with logins.connect(url, token, space, RETRY_SECONDS) as remote:
        list_items(remote, folder, as_json=as_json)


@trash.command("restore")
def restore_from_trash(
    items: Annotated[list[str], argument("ITEM...", "The path that each had, or its id.")],
    to: Annotated[
        str | None, typer.Option(metavar="PATH", help="Another place. PATH/ means inside it.")
    ] = None,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Put items back from the trash, with their versions. It replaces nothing."""
    from app.client import logins
    from app.client.batch import Batch
    from app.client.trash import restore

    with logins.connect(url, token, space, RETRY_SECONDS) as remote:
        batch = Batch(remote, as_json=as_json, quiet=True)
        batch.run(lambda: restore(batch, items, to))


@trash.command("empty")
def empty_trash(
    before: Annotated[
        str | None, typer.Option(metavar="TIME", help=f"Spare what was deleted since. {_WHEN}")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask first.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Delete for good what is in the trash. It needs a token with full rights."""
    from app.client import logins, typed_times
    from app.client.trash import empty

    moment = None if before is None else typed_times.back(before, "--before")
    with logins.connect(url, token, space, RETRY_SECONDS) as remote:
        empty(remote, moment, yes=yes, dry_run=dry_run, as_json=as_json)


@versions.command("list")
def list_file_versions(
    path: File,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """List a file's versions, the current one first."""
    from app.client import logins, names
    from app.client.versions import list_versions

    with logins.connect(url, token, space, RETRY_SECONDS) as remote:
        list_versions(remote, names.parse(path), as_json=as_json)


@versions.command("fetch")
def fetch_version(
    path: File,
    version: Version,
    local: Annotated[str, argument("LOCAL", "- is standard output. LOCAL/ means inside it.")],
    force: Annotated[bool, short("f", "force", "Replace a local file, whatever it holds.")] = False,
    quiet: Quiet = False,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Download one version of a file."""
    from app.client import logins, names
    from app.client.baselines import Baselines
    from app.client.batch import Batch
    from app.client.excludes import Excludes
    from app.client.get import Get
    from app.client.versions import choose

    to_output = streams.is_standard_output(local)
    if to_output and as_json:
        raise ClientError("usage", "Standard output can take the file or --json, not both.")
    with logins.connect(url, token, space, RETRY_SECONDS) as remote:
        chosen = choose(remote, file := names.parse(path), version)
        batch = Batch(remote, as_json=as_json, quiet=quiet or to_output)
        with closing(Baselines(remote, batch.tell)) as baselines:
            work = Get(batch, baselines, Excludes(), force=force)
            batch.run(lambda: work.plan_version(file, chosen, local))


@versions.command("restore")
def restore_version(
    path: File,
    version: Version,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Make an old version the current one. The one that it replaces stays as a version."""
    from app.client import logins, names
    from app.client.versions import restore

    with logins.connect(url, token, space, RETRY_SECONDS) as remote:
        restore(remote, names.parse(path), version, as_json=as_json)


def rewind(
    folder: Annotated[str, argument("FOLDER", "A folder on the server. / is the whole space.")],
    to: Annotated[
        str | None, typer.Option(metavar="TIME", help=f"The moment to go back to. {_WHEN}")
    ] = None,
    listing: Annotated[
        bool, typer.Option("--list", help="List the latest changes, each with its time for --to.")
    ] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Put a folder back as it was. What has come since goes to the trash, or stays as a version."""
    from app.client import logins, names, typed_times
    from app.client import rewind as work

    if listing == (to is not None):
        raise ClientError("usage", "Give either --to TIME, or --list to see the times.")
    moment = None if to is None else typed_times.back(to, "--to")
    with logins.connect(url, token, space, RETRY_SECONDS) as remote:
        if moment is None:
            work.list_changes(remote, names.parse(folder), as_json=as_json)
        else:
            work.rewind(remote, names.parse(folder), moment, dry_run=dry_run, as_json=as_json)
