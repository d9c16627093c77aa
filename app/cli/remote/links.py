"""The command `share`."""

from typing import Annotated

from app.cli.options import flag
from app.cli.remote.options import AsJson, PasswordStdin, Space, Token, Url, argument
from app.client.errors import ClientError


def share(
    path: Annotated[str | None, argument("[PATH]", "A file or folder on the server.")] = None,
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
