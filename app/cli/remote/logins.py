"""The commands `login` and `logout`."""

from typing import Annotated

from app.cli.options import flag
from app.cli.remote.options import AsJson, PasswordStdin, argument
from app.client import console


def login(
    server: Annotated[str | None, argument("[URL]", "The default is the last one used.")] = None,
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
