"""The flags that the client's commands share."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.options import flag
from app.client.errors import ClientError

RETRY_SECONDS = 60


def short(letters: str, name: str, text: str, **more: Any) -> Any:
    option = flag(name, text, **more)
    option.param_decls = tuple(f"-{letter}" for letter in letters)
    return option


def _refuse_variable(dry_run: bool) -> bool:
    """Most flags have a variable, and whoever takes this one for such must not get a real run."""
    if not dry_run and os.environ.get("STRONGROOM_DRY_RUN"):
        raise ClientError(
            "usage", "STRONGROOM_DRY_RUN makes no dry run. Unset it, or add --dry-run."
        )
    return dry_run


Url = Annotated[str | None, flag("url", "The server, instead of the one logged in to.")]
Token = Annotated[str | None, flag("token", "An API token, instead of the saved one.")]
Space = Annotated[str | None, flag("space", "A team or a shared folder, instead of your home.")]
AsJson = Annotated[bool, flag("json", "Print the result as JSON.")]
Quiet = Annotated[bool, short("q", "quiet", "Show no progress bars and no summary.")]
Jobs = Annotated[int, short("j", "jobs", "How many files at once.", min=1, max=32)]
RetryFor = Annotated[
    int, flag("retry-for", "Seconds to keep trying without progress.", min=0, max=10**6)
]
IgnoredRecursive = Annotated[
    bool, short("rR", "recursive", "Does nothing: folders always go whole.")
]
PasswordStdin = Annotated[bool, flag("password-stdin", "Read the password from standard input.")]
AllowSkips = Annotated[
    bool, flag("allow-skips", "Exit with 0 although links or special files were left out.")
]
# These read no variable: one left in the environment would have a backup leave files out unseen.
DryRun = Annotated[
    bool,
    typer.Option("--dry-run", "-n", help="Only tell what would change.", callback=_refuse_variable),
]
Exclude = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERN", help="Leave out what matches, as in .gitignore. Repeatable."),
]
ExcludeFrom = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="Read such patterns, one to a line.")
]
FollowLinks = Annotated[
    bool, typer.Option("--follow-links", "-L", help="Take what symbolic links lead to.")
]


def argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text, show_default=False)
