"""The commands that list, move and remove what is on the server."""

from typing import Annotated

import typer

from app.cli.options import flag
from app.cli.remote.options import RETRY_SECONDS, AsJson, DryRun, Space, Token, Url, argument, short
from app.client.errors import ClientError


def ls(
    path: Annotated[str, argument("[PATH]", "The default is the top folder.")] = "",
    long: Annotated[bool, short("l", "long", "With sizes, times and ciphers.")] = False,
    recursive: Annotated[bool, short("rR", "recursive", "With all that is below.")] = False,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """List a folder on the server, or one file."""
    from app.client import logins, path_commands

    with logins.connect(url, token, space, RETRY_SECONDS) as remote:
        path_commands.list_path(remote, path, long=long, recursive=recursive, as_json=as_json)


def mv(
    sources: Annotated[list[str], argument("SOURCE...", "Files or folders on the server.")],
    destination: Annotated[str, argument("TARGET", "The new path, or a folder to move into.")],
    force: Annotated[bool, short("f", "force", "Move what is in the way to the trash.")] = False,
    from_space: Annotated[
        str | None, flag("from-space", "The space that SOURCE is in, instead of --space.")
    ] = None,
    to_space: Annotated[
        str | None, flag("to-space", "The space that TARGET is in, instead of --space.")
    ] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Move or rename files and folders on the server, also between spaces."""
    from app.client import logins, path_commands
    from app.client.batch import Batch

    with logins.connect(url, token, space, RETRY_SECONDS) as remote:
        batch = Batch(remote, as_json=as_json, quiet=True, dry_run=dry_run)
        batch.run(
            lambda: path_commands.move(
                batch, sources, destination, from_space=from_space, to_space=to_space, force=force
            )
        )


def rm(
    paths: Annotated[list[str], argument("PATH...", "Files or folders on the server.")],
    recursive: Annotated[bool, short("rR", "recursive", "Folders too, with all in them.")] = False,
    force: Annotated[bool, short("f", "force", "Ignore what isn't there.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Move files and folders on the server to its trash."""
    from app.client import logins, path_commands
    from app.client.batch import Batch

    with logins.connect(url, token, space, RETRY_SECONDS) as remote:
        batch = Batch(remote, as_json=as_json, quiet=True, dry_run=dry_run)
        batch.run(lambda: path_commands.remove(batch, paths, recursive=recursive, force=force))


def du(
    path: Annotated[str, argument("[PATH]", "The default is the top folder.")] = "",
    depth: Annotated[int, short("d", "depth", "How many levels of folders.", min=0, max=100)] = 1,
    human: Annotated[bool, short("h", "human", "Sizes in kB, MB and so on.")] = False,
    # No variable: STRONGROOM_QUOTA is a size.
    quota: Annotated[
        bool, typer.Option("--quota", help="Show what counts towards the space's quota instead.")
    ] = False,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Show the bytes and the number of files in a folder on the server, and in its subfolders."""
    from app.client import logins, names, usage

    if quota and names.parse(path):
        raise ClientError("usage", "--quota is about a whole space. Leave out the path.")
    with logins.connect(url, token, space, RETRY_SECONDS) as remote:
        if quota:
            usage.show_quota(remote, human=human, as_json=as_json)
        else:
            usage.show_sizes(remote, path, depth=depth, human=human, as_json=as_json)


def spaces(as_json: AsJson = False, url: Url = None, token: Token = None) -> None:
    """List your home, your teams and the folders that are shared with you."""
    from app.client import logins, usage

    with logins.connect(url, token, None, RETRY_SECONDS) as remote:
        usage.list_spaces(remote, as_json=as_json)
