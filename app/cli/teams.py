"""The command `team`. It works beside a running server."""

from typing import TYPE_CHECKING, Annotated

import typer

from app.access.rights import Role, may_write
from app.cli.accounts import parse_quota
from app.cli.options import Data, MasterKeyFile, load_settings
from app.client import console
from app.runtime.errors import ConflictError, InvalidRequestError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from app.runtime.settings import Settings

team = typer.Typer(help="Manage teams and their members.", no_args_is_help=True)

# No option here reads a variable: those of the same names are other commands'.
Team = Annotated[str, typer.Argument(metavar="TEAM", help="Its name or id.")]
Quota = Annotated[str | None, typer.Option(help="Such as 500MB or 2GiB, or none.")]
LinksTo = Annotated[
    str | None, typer.Option(metavar="NAME", help="The writer who takes over the member's links.")
]
EndLinks = Annotated[bool, typer.Option("--end-links", help="End the member's links instead.")]


@team.command("add")
def add_team(
    name: str, quota: Quota = None, data: Data = None, master_key_file: MasterKeyFile = None
) -> None:
    """Add a team, with no members."""
    from app.accounts import teams
    from app.audit.rows import record_command
    from app.maintenance.startup import open_store

    settings = load_settings(data=data, master_key_file=master_key_file)
    name, size = teams.check_name(name, settings), _quota(quota)
    with open_store(settings) as store:
        store.catalogue.write_now(lambda db: teams.create(db, store.vault.ring, name, size))
        record_command(store, "team.create", f"{name}: quota {size}")
    console.tell(f"Added the team {name}.")


@team.command("list")
def list_teams(
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """List the teams, with their use and quota in bytes, and their members."""
    from app.accounts import teams
    from app.maintenance.startup import open_store

    with open_store(load_settings(data=data, master_key_file=master_key_file)) as store:
        found = store.catalogue.read_now(lambda db: teams.describe(db, store.vault.ring))
    if as_json:
        console.show_json(
            [
                each._asdict()
                | {"id": each.id.hex(), "members": [member._asdict() for member in each.members]}
                for each in found
            ]
        )
        return
    width = max(len(name) for name in ["NAME", *(each.name for each in found)])
    console.show(f"{'NAME':{width}} {'USED':>14} {'QUOTA':>14}  MEMBERS")
    for each in found:
        members = ", ".join(f"{member.name} ({member.role})" for member in each.members) or "-"
        quota = "-" if each.quota is None else each.quota
        console.show(f"{each.name:{width}} {each.used:14} {quota:>14}  {members}")


@team.command("change")
def change_team(
    which: Team,
    name: Annotated[str | None, typer.Option(help="Its new name.")] = None,
    quota: Quota = None,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Rename a team, or set its quota."""
    from app.accounts import teams
    from app.audit.rows import record_command
    from app.db import spaces
    from app.maintenance.startup import open_store

    if name is None and quota is None:
        raise InvalidRequestError("Give --name or --quota.")
    settings = load_settings(data=data, master_key_file=master_key_file)
    new_name, size = None if name is None else teams.check_name(name, settings), _quota(quota)

    def change(db: "Connection") -> teams.TeamSummary:
        team_id = teams.find(db, ring := store.vault.ring, which)
        if new_name is not None:
            teams.rename(db, ring, team_id, new_name)
        if quota is not None:
            spaces.set_quota(db, team_id, size)
        return teams.describe(db, ring, team_id)[0]

    with open_store(settings) as store:
        changed = store.catalogue.write_now(change)
        record_command(store, "team.change", f"{which}: name {changed.name}, quota {changed.quota}")
    limit = "no quota" if changed.quota is None else f"a quota of {changed.quota:,} bytes"
    console.tell(f"The team {changed.name} has {limit}.")


@team.command("delete")
def delete_team(
    which: Team,
    delete_files: Annotated[
        bool, typer.Option("--delete-files", help="Delete its files and its trash for good.")
    ] = False,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Delete a team."""
    from app.access import revocations
    from app.accounts import teams
    from app.audit.rows import record_command
    from app.fs import purging
    from app.maintenance.startup import open_store

    def delete(db: "Connection") -> str:
        [found] = teams.describe(db, ring := store.vault.ring, teams.find(db, ring, which))
        if not delete_files and purging.holds_anything(db, found.id):
            raise ConflictError(
                f"The team's folder or trash is not empty ({found.used:,} bytes). "
                "Add --delete-files to lose it for good."
            )
        teams.remove(db, ring, found.id, delete_files=True)
        return found.name

    with open_store(load_settings(data=data, master_key_file=master_key_file)) as store:
        name = revocations.commit_now(store, delete)
        record_command(store, "team.delete", name)
    console.tell(f"Deleted the team {name}.")


@team.command("set-member")
def set_member(
    which: Team,
    name: str,
    role: Annotated[Role, typer.Option(case_sensitive=False, help="What the member may do.")],
    links_to: LinksTo = None,
    end_links: EndLinks = False,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Add the account NAME to a team, or give it another role there."""
    settings = load_settings(data=data, master_key_file=master_key_file)
    _set_role(settings, which, name, role, links_to, end_links=end_links)
    console.tell(f"{name} may {role} in {which}.")


@team.command("remove-member")
def remove_member(
    which: Team,
    name: str,
    links_to: LinksTo = None,
    end_links: EndLinks = False,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Remove the account NAME from a team. The files that it wrote stay."""
    settings = load_settings(data=data, master_key_file=master_key_file)
    _set_role(settings, which, name, None, links_to, end_links=end_links)
    console.tell(f"Removed {name} from {which}.")


def _set_role(
    settings: "Settings",
    which: str,
    name: str,
    role: Role | None,
    links_to: str | None,
    *,
    end_links: bool,
) -> None:
    from app.access import revocations
    from app.accounts import records, teams
    from app.audit.rows import record_command
    from app.maintenance.startup import open_store

    if links_to is not None and (end_links or may_write(role)):
        raise InvalidRequestError("--links-to is for a member who loses links. Give it alone.")

    def change(db: "Connection") -> str:
        [found] = teams.describe(db, ring := store.vault.ring, teams.find(db, ring, which))
        account = records.named(db, ring, name)
        links = sum(member.links for member in found.members if member.name == account.name)
        if links and not (may_write(role) or links_to or end_links):
            raise ConflictError(
                f"That would end {account.name}'s links in the team for good: {links} of them. "
                "Add --links-to NAME to hand them to another writer, or --end-links."
            )
        heir_id = None if links_to is None else records.named(db, ring, links_to).id
        teams.set_member(db, ring, found.id, account.id, role, heir_id)
        terms = [f"role {role}"] * bool(role) + [f"links to {links_to}"] * bool(links_to)
        return ", ".join([f"{account.name} in {found.name}", *terms])

    with open_store(settings) as store:
        detail = revocations.commit_now(store, change)
        record_command(store, "member.set" if role else "member.remove", detail)


def _quota(text: str | None) -> int | None:
    return None if text is None or text.strip().lower() == "none" else parse_quota(text)
