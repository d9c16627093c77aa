"""The commands `put`, `get` and `check`."""

import sys
from contextlib import closing
from typing import Annotated

import typer

from app.cli.options import flag
from app.cli.remote.options import (
    RETRY_SECONDS,
    AllowSkips,
    AsJson,
    DryRun,
    Exclude,
    ExcludeFrom,
    FollowLinks,
    IgnoredRecursive,
    Jobs,
    Quiet,
    RetryFor,
    Space,
    Token,
    Url,
    argument,
    short,
)
from app.client import streams
from app.client.errors import ClientError
from offload.devices.contract import Kind


def put(
    paths: Annotated[
        list[str], argument("LOCAL... [REMOTE]", "- is standard input. REMOTE/ means inside it.")
    ],
    cipher: Annotated[str | None, flag("cipher", "Instead of the server's default.")] = None,
    device: Annotated[Kind | None, flag("device", "The kind of device to encrypt on.")] = None,
    force: Annotated[
        bool, short("f", "force", "Send every file, whatever the server holds.")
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
    allow_skips: AllowSkips = False,
    follow_links: FollowLinks = False,
    exclude: Exclude = None,
    exclude_from: ExcludeFrom = None,
    dry_run: DryRun = False,
    recursive: IgnoredRecursive = False,
    jobs: Jobs = 4,
    retry_for: RetryFor = RETRY_SECONDS,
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
    from app.client.excludes import Excludes
    from app.client.local_tree import LocalTree
    from app.client.put import Put
    from app.client.sender import Sender

    excludes = Excludes(exclude or (), exclude_from or ())
    command = _command(paths) if from_command else None
    sealing = {name: value for name, value in (("cipher", cipher), ("device", device)) if value}
    with logins.connect(url, token, space, retry_for) as remote:
        batch = Batch(remote, jobs=jobs, as_json=as_json, quiet=quiet, dry_run=dry_run)
        with closing(Baselines(remote, batch.tell, read_only=dry_run)) as baselines:
            tree = LocalTree(batch, excludes, follow_links=follow_links, allow_skips=allow_skips)
            sender = Sender(batch, baselines, sealing, force=force, recheck=recheck)
            work = Put(batch, tree, sender, allow_empty=allow_empty)
            if command:
                batch.run(lambda: work.plan_command(command, paths[0]))
            else:
                batch.run(lambda: work.plan(*_split(paths)))


def get(
    paths: Annotated[
        list[str], argument("REMOTE... [LOCAL]", "- is standard output. LOCAL/ means inside it.")
    ],
    force: Annotated[bool, short("f", "force", "Replace local files, whatever they hold.")] = False,
    exclude: Exclude = None,
    exclude_from: ExcludeFrom = None,
    dry_run: DryRun = False,
    recursive: IgnoredRecursive = False,
    jobs: Jobs = 4,
    retry_for: RetryFor = RETRY_SECONDS,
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
    from app.client.excludes import Excludes
    from app.client.get import Get

    excludes = Excludes(exclude or (), exclude_from or ())
    sources, destination = _split(paths)
    to_output = streams.is_standard_output(destination)
    if to_output and as_json:
        raise ClientError("usage", "Standard output can take the file or --json, not both.")
    with logins.connect(url, token, space, retry_for) as remote:
        batch = Batch(remote, jobs=jobs, as_json=as_json, quiet=quiet or to_output, dry_run=dry_run)
        with closing(Baselines(remote, batch.tell, read_only=dry_run)) as baselines:
            batch.run(
                lambda: Get(batch, baselines, excludes, force=force).plan(sources, destination)
            )


def check(
    local: Annotated[str, argument("LOCAL", "A file or folder on this machine.")],
    remote_path: Annotated[str, argument("[REMOTE]", "Its copy, named as for put.")] = ".",
    one_way: Annotated[bool, flag("one-way", "Ignore what only the server has.")] = False,
    allow_skips: AllowSkips = False,
    follow_links: FollowLinks = False,
    exclude: Exclude = None,
    exclude_from: ExcludeFrom = None,
    jobs: Jobs = 4,
    quiet: Quiet = False,
    as_json: AsJson = False,
    space: Space = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Compare local files with the server's by their checksums. Exits with 1 if any differ."""
    from app.client import logins
    from app.client.baselines import Baselines
    from app.client.batch import Batch
    from app.client.check import Check
    from app.client.excludes import Excludes
    from app.client.local_tree import LocalTree

    excludes = Excludes(exclude or (), exclude_from or ())
    with logins.connect(url, token, space, RETRY_SECONDS) as remote:
        batch = Batch(remote, jobs=jobs, as_json=as_json, quiet=quiet)
        tree = LocalTree(batch, excludes, follow_links=follow_links, allow_skips=allow_skips)
        with closing(Baselines(remote, batch.tell, read_only=True)) as baselines:
            batch.run(
                lambda: Check(batch, tree, baselines, one_way=one_way).plan(local, remote_path)
            )


def _command(paths: list[str]) -> list[str]:
    """Without `--` in front, some of the command's flags would be taken for ours."""
    command = paths[1:]
    if not command or sys.argv[-len(paths) :] != ["--", *command]:
        raise ClientError("usage", "Write it as: put --from-command REMOTE -- COMMAND...")
    return command


def _split(paths: list[str]) -> tuple[list[str], str]:
    """The sources and the destination."""
    return (paths, ".") if len(paths) == 1 else (paths[:-1], paths[-1])
