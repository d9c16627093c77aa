"""The client's commands and their flags. Each imports its work only when it runs."""

import sys
from contextlib import closing
from typing import Annotated, Any

import typer

from app.cli.options import flag
from app.client import console, streams
from app.client.errors import ClientError
from offload.devices.contract import Kind

_RETRY_SECONDS = 60


def _short(letters: str, name: str, text: str, **more: Any) -> Any:
    option = flag(name, text, **more)
    option.param_decls = tuple(f"-{letter}" for letter in letters)
    return option


Url = Annotated[str | None, flag("url", "The server, instead of the one logged in to.")]
Token = Annotated[str | None, flag("token", "An API token, instead of the saved one.")]
Space = Annotated[str | None, flag("space", "A team's folder, instead of your home.")]
AsJson = Annotated[bool, flag("json", "Print the result as JSON.")]
Quiet = Annotated[bool, _short("q", "quiet", "Show no progress bars and no summary.")]
Jobs = Annotated[int, _short("j", "jobs", "How many files at once.", min=1, max=32)]
RetryFor = Annotated[
    int, flag("retry-for", "Seconds to keep trying without progress.", min=0, max=10**6)
]
IgnoredRecursive = Annotated[
    bool, _short("rR", "recursive", "Does nothing: folders always go whole.")
]
PasswordStdin = Annotated[bool, flag("password-stdin", "Read the password from standard input.")]


def _paths(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text, show_default=False)


def login(
    server: Annotated[str | None, _paths("[URL]", "The default is the last one used.")] = None,
    name: Annotated[str | None, flag("name", "Your account's name.")] = None,
    password_stdin: PasswordStdin = False,
    code: Annotated[str | None, flag("code", "A TOTP or recovery code.")] = None,
    url: Annotated[str | None, flag("url", "The same as URL.")] = None,
    as_json: AsJson = False,
) -> None:
    """Sign in to a server, and keep a token for the other commands."""
    from app.client import logins

    made = logins.log_in(server or url, name, code, password_stdin=password_stdin)
    if as_json:
        console.show_json({"url": made.url, "name": made.name})
    else:
        console.tell(f"Logged in to {made.url} as {made.name}.")


def logout() -> None:
    """Revoke the saved token, and forget it."""
    from app.client import logins

    ended = logins.log_out()
    console.tell(f"Logged out of {ended.url}." if ended else "You weren't logged in.")


def ls(
    path: Annotated[str, _paths("[PATH]", "The default is the top folder.")] = "",
    long: Annotated[bool, _short("l", "long", "With sizes, times and ciphers.")] = False,
    recursive: Annotated[bool, _short("rR", "recursive", "With all that is below.")] = False,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """List a folder on the server, or one file."""
    from app.client import logins, path_commands

    with logins.connect(url, token, space, _RETRY_SECONDS) as remote:
        path_commands.list_path(remote, path, long=long, recursive=recursive, as_json=as_json)


def put(
    paths: Annotated[
        list[str], _paths("LOCAL... [REMOTE]", "- is standard input. REMOTE/ means inside it.")
    ],
    cipher: Annotated[str | None, flag("cipher", "Instead of the server's default.")] = None,
    device: Annotated[Kind | None, flag("device", "The kind of device to encrypt on.")] = None,
    force: Annotated[
        bool, _short("f", "force", "Send every file, whatever the server holds.")
    ] = False,
    recheck: Annotated[
        bool, flag("recheck", "Read unchanged files back, and send those that are damaged again.")
    ] = False,
    # No variable: one left in the environment would have paths taken for a command.
    from_command: Annotated[
        bool,
        typer.Option(
            "--from-command",
            help="With REMOTE -- COMMAND...: run it, and store its output only if it succeeds.",
        ),
    ] = False,
    allow_empty: Annotated[
        bool, flag("allow-empty", "Store a pipe's or a command's output even if it is empty.")
    ] = False,
    allow_skips: Annotated[
        bool, flag("allow-skips", "Exit with 0 although links or special files were left out.")
    ] = False,
    recursive: IgnoredRecursive = False,
    jobs: Jobs = 4,
    retry_for: RetryFor = _RETRY_SECONDS,
    quiet: Quiet = False,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Upload files and folders. Run it again to resume, or to send what has changed."""
    from app.client import logins
    from app.client.baselines import Baselines
    from app.client.batch import Batch
    from app.client.put import AddOnlyPut, Put

    command = _command(paths) if from_command else None
    sealing = {name: value for name, value in (("cipher", cipher), ("device", device)) if value}
    with logins.connect(url, token, space, retry_for) as remote:
        batch = Batch(remote, jobs=jobs, as_json=as_json, quiet=quiet)
        with closing(Baselines(remote, batch.tell)) as baselines:
            work = (AddOnlyPut if remote.is_add_only else Put)(
                batch,
                baselines,
                sealing,
                force=force,
                recheck=recheck,
                allow_empty=allow_empty,
                allow_skips=allow_skips,
            )
            if command:
                batch.run(lambda: work.plan_command(command, paths[0]))
            else:
                batch.run(lambda: work.plan(*_split(paths)))


def get(
    paths: Annotated[
        list[str], _paths("REMOTE... [LOCAL]", "- is standard output. LOCAL/ means inside it.")
    ],
    force: Annotated[
        bool, _short("f", "force", "Replace local files, whatever they hold.")
    ] = False,
    recursive: IgnoredRecursive = False,
    jobs: Jobs = 4,
    retry_for: RetryFor = _RETRY_SECONDS,
    quiet: Quiet = False,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Download files and folders. Run it again to resume, or to fetch what has changed."""
    from app.client import logins
    from app.client.baselines import Baselines
    from app.client.batch import Batch
    from app.client.get import Get

    sources, destination = _split(paths)
    to_output = streams.is_standard_output(destination)
    if to_output and as_json:
        raise ClientError("usage", "Standard output can take the file or --json, not both.")
    with logins.connect(url, token, space, retry_for) as remote:
        batch = Batch(remote, jobs=jobs, as_json=as_json, quiet=quiet or to_output)
        with closing(Baselines(remote, batch.tell)) as baselines:
            batch.run(lambda: Get(batch, baselines, force=force).plan(sources, destination))


def mv(
    sources: Annotated[list[str], _paths("SOURCE...", "Files or folders on the server.")],
    destination: Annotated[str, _paths("TARGET", "The new path, or a folder to move into.")],
    force: Annotated[bool, _short("f", "force", "Move what is in the way to the trash.")] = False,
    from_space: Annotated[
        str | None, flag("from-space", "The team that SOURCE is in, instead of --space.")
    ] = None,
    to_space: Annotated[
        str | None, flag("to-space", "The team that TARGET is in, instead of --space.")
    ] = None,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Move or rename files and folders on the server, also between spaces."""
    from app.client import logins, path_commands
    from app.client.batch import Batch

    with logins.connect(url, token, space, _RETRY_SECONDS) as remote:
        batch = Batch(remote, as_json=as_json, quiet=True)
        batch.run(
            lambda: path_commands.move(
                batch, sources, destination, from_space=from_space, to_space=to_space, force=force
            )
        )


def rm(
    paths: Annotated[list[str], _paths("PATH...", "Files or folders on the server.")],
    recursive: Annotated[bool, _short("rR", "recursive", "Folders too, with all in them.")] = False,
    force: Annotated[bool, _short("f", "force", "Ignore what isn't there.")] = False,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Move files and folders on the server to its trash."""
    from app.client import logins, path_commands
    from app.client.batch import Batch

    with logins.connect(url, token, space, _RETRY_SECONDS) as remote:
        batch = Batch(remote, as_json=as_json, quiet=True)
        batch.run(lambda: path_commands.remove(batch, paths, recursive=recursive, force=force))


def share(
    path: Annotated[str | None, _paths("[PATH]", "A file or folder on the server.")] = None,
    expires: Annotated[str | None, flag("expires", "Such as 12h, 7d or 2031-05-17.")] = None,
    ask_password: Annotated[bool, flag("ask-password", "Ask for a password to set.")] = False,
    password_stdin: PasswordStdin = False,
    max_downloads: Annotated[int | None, flag("max-downloads", "Then it stops.", min=1)] = None,
    drop: Annotated[bool, flag("drop", "Let strangers upload here, and see nothing.")] = False,
    max_bytes: Annotated[str | None, flag("max-bytes", "For --drop. Such as 500MB.")] = None,
    listing: Annotated[bool, flag("list", "List your links, or those to PATH.")] = False,
    revoke: Annotated[str | None, flag("revoke", "End the link with this id or URL.")] = None,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Make a link to a file or folder and print it, or list or revoke links."""
    from app.client import logins, share_links

    has_terms = any((expires, ask_password, password_stdin, max_downloads, drop, max_bytes))
    if revoke is not None:
        is_clear = not (has_terms or listing or path is not None)
    else:
        is_clear = not has_terms if listing else bool(path)
    if not is_clear:
        raise ClientError("usage", "Give a PATH with its terms, --list [PATH], or --revoke LINK.")
    if max_downloads if drop else max_bytes:
        raise ClientError("usage", "--max-bytes goes with --drop, and --max-downloads without.")
    terms: dict[str, object] = {
        "kind": "drop" if drop else "download",
        "expires_at": None if expires is None else share_links.expiry(expires),
        "max_downloads": max_downloads,
        "max_bytes": None if max_bytes is None else share_links.size(max_bytes),
    }
    with logins.connect(url, token, space) as remote:
        if revoke is not None:
            share_links.revoke(remote, revoke, as_json=as_json)
        elif listing or path is None:
            share_links.list_links(remote, path, as_json=as_json)
        else:
            if ask_password or password_stdin:
                terms["password"] = logins.read_password(from_stdin=password_stdin, confirm=True)
            share_links.create(remote, path, terms, as_json=as_json)


def _command(paths: list[str]) -> list[str]:
    """Without `--` in front, some of the command's flags would be taken for ours."""
    command = paths[1:]
    if not command or sys.argv[-len(paths) :] != ["--", *command]:
        raise ClientError("usage", "Write it as: put --from-command REMOTE -- COMMAND...")
    return command


def _split(paths: list[str]) -> tuple[list[str], str]:
    """The sources and the destination."""
    return (paths, ".") if len(paths) == 1 else (paths[:-1], paths[-1])


COMMANDS = (login, logout, ls, put, get, mv, rm, share)
