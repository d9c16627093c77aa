"""The last words of the commands that check, copy and bring back a store."""

from typing import TYPE_CHECKING

import typer

from app.runtime.clock import as_datetime
from app.runtime.errors import DamagedError

if TYPE_CHECKING:
    from app.store.snapshots import Head


def time_of(head: "Head") -> str:
    return as_datetime(head.taken_at).isoformat(timespec="seconds")


def revoked(count: int) -> str:
    return f" Applied {count} later changes to access." if count else ""


def unowned(new_accounts: list[str]) -> str:
    return "".join(
        f"\nFiles of unknown owner are in a new account: `strongroom user rescue {name}`."
        for name in new_accounts
    )


def end(text: str, damaged: int) -> None:
    typer.echo(text, err=True)
    if damaged:
        raise DamagedError(f"Damage was found: see the {damaged} lines that begin with `damaged`.")
