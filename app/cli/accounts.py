"""`strongroom user` and `strongroom token`. Both work beside a running server."""

import sys
from typing import Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from app.cli.options import Data, MasterKeyFile, announce_new_store, flag, load_settings
from app.errors import InvalidRequestError, NotFoundError
from app.settings import Size

user = typer.Typer(help="Manage accounts.", no_args_is_help=True)
token = typer.Typer(help="Manage API tokens.", no_args_is_help=True)


@user.command("add")
def add_user(
    name: str,
    password_stdin: Annotated[
        bool, flag("password-stdin", "Read the password from standard input, instead of asking.")
    ] = False,
    admin: Annotated[bool, flag("admin", "Make it an administrator.")] = False,
    quota: Annotated[str | None, flag("quota", "Such as 10, 500MB or 2GiB.")] = None,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Add an account. An empty data folder becomes a new store."""
    from app.accounts import passwords, records
    from app.storage.startup import open_store

    settings = load_settings(data=data, master_key_file=master_key_file)
    name, size = records.check_name(name), None if quota is None else _size(quota)
    if password_stdin:
        password = _first_line()
    else:
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    hashed = passwords.hash_new(password)
    with open_store(settings, announce_new_store) as store:
        store.catalogue.write_now(
            lambda db: records.create(db, name, hashed, is_admin=admin, quota=size)
        )
    typer.echo(f"Added the account {name}.", err=True)


@token.command("create")
def create_token(name: str, data: Data = None, master_key_file: MasterKeyFile = None) -> None:
    """Make an API token for the account NAME, and print nothing else."""
    from app.accounts import credentials, records
    from app.storage.startup import open_store

    with open_store(load_settings(data=data, master_key_file=master_key_file)) as store:
        found = store.catalogue.read_now(lambda db: records.find(db, name))
        if found is None:
            raise NotFoundError(f"There is no account {name}. Add it with `strongroom user add`.")
        _, secret = store.catalogue.write_now(
            lambda db: credentials.issue(db, found[0].id, "token", "command line")
        )
    typer.echo(secret)


def _first_line() -> str:
    try:
        return sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise InvalidRequestError("The password must be UTF-8 text.") from None


def _size(text: str) -> int:
    try:
        return int(TypeAdapter(Size).validate_python(text))
    except ValidationError:
        raise InvalidRequestError("--quota: Write a size like 10, 500MB or 2GiB.") from None
