"""The command `invitation`. It works beside a running server."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.accounts import parse_quota
from app.cli.options import Data, MasterKeyFile, flag, load_settings
from app.client import console, streams
from app.runtime import mail_addresses
from app.runtime.errors import ConflictError, InvalidRequestError, StrongroomError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from app.accounts.password_links import Link
    from app.store.store import Store

invitation = typer.Typer(help="Invite people to make their accounts.", no_args_is_help=True)

PublicUrl = Annotated[str | None, flag("public-url", "The server's address, for the link.")]
NoMail = Annotated[bool, typer.Option("--no-mail", help="Only print the link.")]


@invitation.command("create")
def create_invitation(
    name: str,
    email: Annotated[str | None, typer.Option(help="Where to mail the link.")] = None,
    admin: Annotated[bool, flag("admin", "Make it an administrator.")] = False,
    quota: Annotated[str | None, flag("quota", "Such as 10, 500MB or 2GiB.")] = None,
    no_mail: NoMail = False,
    public_url: PublicUrl = None,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Add the account NAME, and print the link with which its owner chooses a password."""
    from app.access import revocations
    from app.accounts import password_links, records
    from app.audit.rows import record_command
    from app.maintenance.startup import open_store

    settings = load_settings(data=data, master_key_file=master_key_file, public_url=public_url)
    size = None if quota is None else parse_quota(quota)
    try:
        address = None if email is None else mail_addresses.parse(email)
    except ValueError as error:
        raise InvalidRequestError(f"--email: {error}") from None

    def add(db: "Connection") -> "Link":
        if not admin and not records.any_exist(db):  # Any account ends the set-up link.
            raise ConflictError("The first account must be an administrator. Add --admin.")
        ring = store.vault.ring
        return password_links.add_invited(db, ring, name, address, is_admin=admin, quota=size)

    with streams.printing() as show, open_store(settings) as store:
        link = revocations.commit_now(store, add)
        record_command(store, "account.invite", f"{link.account.name}: admin {admin}, quota {size}")
        _hand_out(store, link, show, no_mail=no_mail)


@invitation.command("list")
def list_invitations(data: Data = None, master_key_file: MasterKeyFile = None) -> None:
    """List the accounts that can't sign in yet, and until when their links work."""
    from app.accounts import password_links
    from app.maintenance.startup import open_store
    from app.runtime.clock import as_datetime

    with open_store(load_settings(data=data, master_key_file=master_key_file)) as store:
        found = store.catalogue.read_now(password_links.invited)
    for name, expires_at in found:
        until = expires_at and f"until {console.local_time(as_datetime(expires_at))}"
        console.show(f"{name}  {until or 'expired or withdrawn'}")


@invitation.command("renew")
def renew_invitation(
    name: str,
    no_mail: NoMail = False,
    public_url: PublicUrl = None,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Print a new link for NAME, and end the old one. For an account in use, it is a reset link."""
    from app.access import revocations
    from app.accounts import password_links
    from app.audit.rows import record_command
    from app.maintenance.startup import open_store

    settings = load_settings(data=data, master_key_file=master_key_file, public_url=public_url)
    with streams.printing() as show, open_store(settings) as store:
        ring = store.vault.ring
        link = revocations.commit_now(store, lambda db: password_links.replace(db, ring, name))
        record_command(store, "password.link", link.account.name)
        _hand_out(store, link, show, no_mail=no_mail)


@invitation.command("revoke")
def revoke_invitation(name: str, data: Data = None, master_key_file: MasterKeyFile = None) -> None:
    """End the invitation or the reset link of NAME. The account stays."""
    from app.access import revocations
    from app.accounts import password_links
    from app.audit.rows import record_command
    from app.maintenance.startup import open_store

    with open_store(load_settings(data=data, master_key_file=master_key_file)) as store:
        revocations.commit_now(
            store, lambda db: password_links.withdraw(db, store.vault.ring, name)
        )
        record_command(store, "password.withdraw", name)
    console.tell(f"No link lets anyone choose a password for {name} now.")


def _hand_out(
    store: "Store", link: "Link", show: Callable[[str], object], *, no_mail: bool
) -> None:
    from app.accounts import mail, password_links
    from app.runtime.clock import as_datetime

    settings = store.settings
    show(link.url(settings.public_url or f"http://localhost:{settings.port}"))
    kind = "invitation" if link.is_invitation else "reset link"
    until = console.local_time(as_datetime(link.expires_at))
    console.tell(f"This {kind} for {link.account.name} works once, until {until}.")
    if settings.public_url is None:
        console.tell("If the server has another address, put that in front of /password.")
    if no_mail or link.email is None:
        return
    if not mail.is_set_up(settings):
        console.tell("It was not mailed, since no mail server is set up. Pass it on yourself.")
        return
    delivery = asyncio.run(password_links.deliver(store, link, "An administrator"))
    if delivery.mail_error:
        raise StrongroomError(f"The link works, but was not mailed. {delivery.mail_error}")
    console.tell(f"Mailed it to {delivery.mailed_to}.")
