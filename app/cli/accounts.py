"""The commands `user`, `token` and `s3-key`. All work beside a running server."""

import sys
from typing import Annotated

import typer

from app.access.rights import TokenRights
from app.cli.options import Data, MasterKeyFile, announce_new_store, flag, load_settings
from app.client import streams
from app.runtime.errors import InvalidRequestError, NotFoundError
from app.runtime.sizes import parse_size

user = typer.Typer(help="Manage accounts.", no_args_is_help=True)
token = typer.Typer(help="Manage API tokens.", no_args_is_help=True)
s3_key = typer.Typer(help="Manage the keys of S3 clients.", no_args_is_help=True)

PasswordStdin = Annotated[
    bool, flag("password-stdin", "Read the password from standard input, instead of asking.")
]


@user.command("add")
def add_user(
    name: str,
    password_stdin: PasswordStdin = False,
    admin: Annotated[bool, flag("admin", "Make it an administrator.")] = False,
    quota: Annotated[str | None, flag("quota", "Such as 10, 500MB or 2GiB.")] = None,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Add an account. An empty data folder becomes a new store."""
    from app.accounts import passwords, records
    from app.audit.rows import record_command
    from app.maintenance.startup import open_store

    settings = load_settings(data=data, master_key_file=master_key_file)
    name, size = records.check_name(name), None if quota is None else parse_quota(quota)
    hashed = passwords.hash_new(_password(from_stdin=password_stdin))
    with open_store(settings, announce_new_store) as store:
        store.catalogue.write_now(
            lambda db: records.create(
                db, store.vault.ring, name, hashed, is_admin=admin, quota=size
            )
        )
        record_command(store, "account.create", name)
    typer.echo(f"Added the account {name}.", err=True)


@user.command("list")
def list_users(data: Data = None, master_key_file: MasterKeyFile = None) -> None:
    """List the accounts, with their use and quota in bytes."""
    from app.accounts import administration
    from app.maintenance.startup import open_store

    with open_store(load_settings(data=data, master_key_file=master_key_file)) as store:
        found = store.catalogue.read_now(lambda db: administration.describe(db, store.vault.ring))
    width = max(len(name) for name in ["NAME", *(account.name for account in found)])
    with streams.printing() as show:
        show(f"{'NAME':{width}} {'USED':>14} {'QUOTA':>14}  STATE")
        for account in found:
            marks = {"admin": account.is_admin, "totp": account.totp, "disabled": account.disabled}
            state = ",".join(mark for mark, holds in marks.items() if holds) or "-"
            quota = "-" if account.quota is None else account.quota
            show(f"{account.name:{width}} {account.used:14} {quota:>14}  {state}")


@user.command("rescue")
def rescue_user(
    name: str,
    password_stdin: PasswordStdin = False,
    admin: Annotated[bool, flag("admin", "Also make it an administrator.")] = False,
    keep_tokens: Annotated[bool, flag("keep-tokens", "Let its API tokens go on working.")] = False,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Let a locked-out account in again: enabled, with only a new password.

    Its TOTP, passkeys and tokens end.
    """
    from app.access import revocations
    from app.accounts import administration, passwords, records
    from app.audit.rows import record_command
    from app.maintenance.startup import open_store

    with open_store(load_settings(data=data, master_key_file=master_key_file)) as store:
        if store.catalogue.read_now(lambda db: records.row_named(db, name)) is None:
            raise NotFoundError(f"There is no account {name}. See `strongroom user list`.")
        hashed = passwords.hash_new(_password(from_stdin=password_stdin))
        revocations.commit_now(
            store,
            lambda db: administration.rescue(
                db, store.vault.ring, name, hashed, promote=admin, keep_tokens=keep_tokens
            ),
        )
        record_command(store, "account.rescue", name)
    tokens = "still work" if keep_tokens else "have ended"
    typer.echo(f"{name} can sign in with the new password. Its API tokens {tokens}.", err=True)


@user.command("revoke")
def revoke_user(
    name: str,
    links: Annotated[bool, flag("links", "Also end its links and shared folders.")] = False,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """End all of an account's sessions and tokens. Its password stays."""
    from app.access import revocations
    from app.accounts import records, revocation
    from app.audit.rows import record_command
    from app.maintenance.startup import open_store

    with open_store(load_settings(data=data, master_key_file=master_key_file)) as store:
        ring = store.vault.ring
        account = store.catalogue.read_now(lambda db: records.named(db, ring, name))
        revoked = revocations.commit_now(
            store, lambda db: revocation.revoke_all(db, ring, account.id, links=links)
        )
        record_command(store, "account.revoke", f"{name}: {revoked}")
    typer.echo(f"Ended for {name}: {revoked}.", err=True)


@token.command("create")
def create_token(
    name: str,
    # These read no variable: STRONGROOM_SPACE is the client's, and an empty one counts as unset.
    rights: Annotated[TokenRights, typer.Option(help="What the token may do.")] = "full",
    space: Annotated[str | None, typer.Option(help="Limit it to a team, by name or id.")] = None,
    path: Annotated[str | None, typer.Option(help="Limit it to an existing folder.")] = None,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Make an API token for the account NAME, and print nothing else."""
    from app.accounts import tokens
    from app.audit.rows import record_command
    from app.maintenance.startup import open_store

    settings = load_settings(data=data, master_key_file=master_key_file)
    wanted = tokens.TokenRequest("command line", rights, space, path)
    with streams.printing() as show, open_store(settings) as store:
        made, secret = tokens.create_as_operator(store, name, wanted)
        record_command(store, "token.create", f"{name}: {made.summary()}")
        show(secret)


@s3_key.command("create")
def create_s3_key(
    name: str,
    label: Annotated[str, typer.Option(help="What it is for.")] = "command line",
    rights: Annotated[TokenRights, typer.Option(help="What the key may do.")] = "write",
    space: Annotated[str | None, typer.Option(help="Give it a team, by name or id.")] = None,
    path: Annotated[str | None, typer.Option(help="Limit it to an existing folder.")] = None,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Make an S3 key for the account NAME, and print it as two environment variables."""
    from app.accounts import s3_keys, tokens
    from app.audit.rows import record_command
    from app.maintenance.startup import open_store

    if len(label) > 100 or not label.isprintable():
        raise InvalidRequestError("--label is one line of at most 100 characters.")
    settings = load_settings(data=data, master_key_file=master_key_file)
    wanted = tokens.TokenRequest(label, rights, space, path, kind="s3")
    with streams.printing() as show, open_store(settings) as store:
        made, secret = tokens.create_as_operator(store, name, wanted)
        record_command(store, "token.create", f"{name}: {made.summary()}")
        show(f"AWS_ACCESS_KEY_ID={s3_keys.access_key(made.credential.id)}")
        show(f"AWS_SECRET_ACCESS_KEY={secret}")


@s3_key.command("list")
def list_s3_keys(name: str, data: Data = None, master_key_file: MasterKeyFile = None) -> None:
    """List the S3 keys of the account NAME: the access key, the rights and the label."""
    from app.accounts import credentials, records, s3_keys
    from app.maintenance.startup import open_store

    settings = load_settings(data=data, master_key_file=master_key_file)
    with streams.printing() as show, open_store(settings) as store:
        account = store.catalogue.read_now(lambda db: records.named(db, store.vault.ring, name))
        for key in store.catalogue.read_now(lambda db: credentials.live(db, account.id, "s3")):
            show(f"{s3_keys.access_key(key.id)}\t{key.rights}\t{key.label}")


@s3_key.command("revoke")
def revoke_s3_key(
    name: str, access_key: str, data: Data = None, master_key_file: MasterKeyFile = None
) -> None:
    """End the S3 key ACCESS_KEY of the account NAME."""
    from app.access import revocations
    from app.accounts import credentials, records, s3_keys
    from app.audit.rows import record_command
    from app.maintenance.startup import open_store

    key_id = s3_keys.id_of(access_key.strip().upper()) or b""
    with open_store(load_settings(data=data, master_key_file=master_key_file)) as store:
        ring = store.vault.ring
        account = store.catalogue.read_now(lambda db: records.named(db, ring, name))
        revocations.commit_now(
            store, lambda db: credentials.revoke(db, ring, account.id, "s3", key_id)
        )
        record_command(store, "token.revoke", f"{name}: S3 key {s3_keys.access_key(key_id)}")


def _password(*, from_stdin: bool) -> str:
    if not from_stdin:
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    try:
        return sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise InvalidRequestError("The password must be UTF-8 text.") from None


def parse_quota(text: str) -> int:
    try:
        return parse_size(text)
    except ValueError as error:
        raise InvalidRequestError(f"--quota: {error}") from None
