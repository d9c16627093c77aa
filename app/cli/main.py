"""The `strongroom` command.

Commands import the service inside their functions, so that `--help` and `bench` start at once.
"""

import re
import sys
from importlib.metadata import version
from itertools import pairwise
from typing import Annotated

import typer

from app.cli import (
    accounts,
    bench,
    crypt,
    devices,
    doctor,
    invitations,
    keys,
    pairs,
    recovery,
    serve,
    service,
    teams,
    virtual_board,
)
from app.cli.remote import COMMANDS, GROUPS
from app.client import console
from app.client.errors import ClientError
from app.runtime import environment, logs
from app.runtime.errors import StartError, StrongroomError
from app.runtime.settings import VARIABLES
from offload import OffloadError

cli = typer.Typer(
    help="A self-hosted file store that encrypts every file and name at rest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # Rich's tracebacks can print keys in local variables.
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"strongroom {version('strongroom')}")
        raise typer.Exit


@cli.callback()
def _common(
    context: typer.Context,
    _: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    try:
        environment.prepare(VARIABLES)  # Before the command's options read their variables.
    except StartError as fault:
        if context.invoked_subcommand != "doctor":
            raise
        context.obj = fault


cli.command()(serve.serve)
cli.add_typer(service.service, name="service")
cli.add_typer(accounts.user, name="user")
cli.add_typer(invitations.invitation, name="invitation")
cli.add_typer(teams.team, name="team")
cli.add_typer(accounts.token, name="token")
cli.add_typer(accounts.s3_key, name="s3-key")
for command in (devices.devices, bench.bench, pairs.pairs, crypt.encrypt, crypt.decrypt):
    cli.command()(command)
cli.command()(virtual_board.virtual_board)
cli.add_typer(keys.key, name="key", rich_help_panel="Upkeep")
for upkeep_command in (doctor.doctor, keys.reencrypt, *recovery.COMMANDS):
    cli.command(rich_help_panel="Upkeep")(upkeep_command)
for client_command in COMMANDS:
    cli.command(rich_help_panel="Files on a server")(client_command)
for group_name, group in GROUPS.items():
    cli.add_typer(group, name=group_name, rich_help_panel="Files on a server")


def main() -> None:
    try:
        _refuse_empty_arguments(sys.argv[1:])
        cli(prog_name="strongroom")
    except (StrongroomError, OffloadError) as error:
        sys.exit(f"strongroom: {error}")
    except OSError as error:
        sys.exit(f"strongroom: Can't use {error.filename or 'a file'}: {error.strerror}.")
    except ClientError as error:
        console.tell(f"strongroom: {error.detail}")
        sys.exit(error.exit_code.value)
    except Exception:
        where = logs.DiscreetFormatter().formatException(sys.exc_info())
        sys.exit(f"strongroom: This is a bug. Traceback:\n{where}")


def _refuse_empty_arguments(arguments: list[str]) -> None:
    """An empty argument is most likely an unset shell variable, not a request for the default.

    This comes before parsing, which turns an empty path into the current folder.
    """
    are_options = True
    for index, (before, argument) in enumerate(pairwise(["strongroom", *arguments])):
        if argument == "--":
            if "--from-command" in arguments[:index]:
                return  # The rest is another program's command line.
            are_options = False
        elif not argument or (are_options and re.fullmatch(r"--[\w-]+=", argument)):
            # Only an option is quoted: any other argument may be a token.
            option = argument or before
            where = f"after {option}" if re.fullmatch(r"-[\w-]+=?", option) else f"no. {index + 1}"
            raise ClientError(
                "usage",
                f"The argument {where} is empty. Leave it out, or write . or / for a top folder.",
            )
