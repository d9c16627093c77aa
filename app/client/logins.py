"""Signing in and out, and choosing the server and token that a command uses."""

import contextlib
import os
import re
import socket
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
import typer
from pydantic import BaseModel, Field, ValidationError

from app.client import addresses, names, state
from app.client.console import tell
from app.client.errors import ClientError
from app.client.remote import Remote
from app.client.replies import Session, Token


class Login(BaseModel):
    url: str
    name: str
    token_id: str
    token: str = Field(repr=False)


@contextlib.contextmanager
def connect(
    url: str | None, token: str | None, space: str | None, retry_for: float = 0
) -> Iterator[Remote]:
    url = addresses.normal(url) if url else None
    if not (url and token):
        saved = _saved()
        if saved is None or url not in (None, saved.url):
            where = f" to {url}" if url else ""
            raise ClientError(
                "unauthenticated",
                f"Not logged in{where}. Run `strongroom login`, or give --url and --token.",
            )
        url, token = saved.url, token or saved.token
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise ClientError("usage", "The token has characters that no token has.")
    addresses.warn_if_exposed(url)
    with Remote(url, token, space=space, retry_for=retry_for) as remote:
        remote.check_access()
        yield remote


def log_in(url: str | None, name: str | None, code: str | None, *, password_stdin: bool) -> Login:
    try:
        earlier = _saved()
    except ClientError:
        earlier = None
    url = addresses.normal(url or (earlier.url if earlier else _ask("Server's URL", "its URL")))
    addresses.warn_if_exposed(url)
    name = name or _ask("Name", "--name")
    form = {"name": name, "password": read_password(from_stdin=password_stdin)}
    with Remote(url) as remote:
        reply = _begin_session(remote, form | ({"code": code} if code else {}))
        session = remote.parse(Session, reply)
        # By hand, since the cookie may be marked for the public URL while this is another way in.
        cookies = "; ".join(f"{cookie.name}={cookie.value}" for cookie in reply.cookies.jar)
        headers = {"cookie": cookies, "x-csrf-token": session.csrf_token}
        try:
            label = names.printable(f"Command line on {socket.gethostname()}")[:100]
            # No command needs more, so a stolen token can't purge files or change the account.
            wanted = {"label": label, "rights": "write"}
            reply = remote.once("POST", "tokens", json=wanted, headers=headers)
        finally:
            remote.best_effort("DELETE", "session", headers=headers)
        token = remote.parse(Token, reply)
    login = Login(url=url, name=session.name, token_id=token.id, token=token.token)
    try:
        state.write_private(_path(), login.model_dump_json(indent=2) + "\n")
    except OSError as error:
        _revoke_or_warn(login)
        raise ClientError("local_error", f"Can't write {_path()}: {error.strerror}.") from None
    if earlier is not None:
        _revoke_or_warn(earlier)
    return login


def log_out() -> Login | None:
    login = _saved()
    if login is not None:
        try:
            _revoke(login)
        finally:
            _path().unlink()
    if os.environ.get("STRONGROOM_TOKEN", "").strip() not in ("", login and login.token):
        raise ClientError(
            "token_in_use",
            "No login is saved any more, but the token in STRONGROOM_TOKEN still works. "
            "Revoke it in the browser, or unset the variable.",
        )
    return login


def read_password(*, from_stdin: bool, confirm: bool = False) -> str:
    if not from_stdin:
        return _ask("Password", "--password-stdin", hide_input=True, confirmation_prompt=confirm)
    try:
        password = sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise ClientError("usage", "The password must be UTF-8 text.") from None
    if not password:
        raise ClientError("usage", "Standard input held no password.")
    return password


def _begin_session(remote: Remote, form: dict[str, str]) -> httpx.Response:
    try:
        return remote.once("POST", "session", json=form)
    except UnicodeError:
        raise ClientError("usage", "The name, password and code must be UTF-8 text.") from None
    except ClientError as error:
        if error.code == "not_found":
            raise remote.unexpected_reply() from None
        if error.code != "code_required" or "code" in form:
            raise
        if not sys.stdin.isatty():
            raise ClientError(error.code, "This account needs a code too. Give --code.") from None
    code = _ask("Code from your authenticator, or a recovery code", "--code")
    return _begin_session(remote, form | {"code": code})


def _ask(question: str, instead: str, **how: Any) -> str:
    if not sys.stdin.isatty():
        raise ClientError("usage", f"There is no terminal to ask on. Give {instead}.")
    return str(typer.prompt(question, err=True, **how))


def _revoke_or_warn(login: Login) -> None:
    try:
        _revoke(login)
    except ClientError as error:
        tell(f"Warning: {error.detail}")


def _revoke(login: Login) -> None:
    try:
        with Remote(login.url, login.token) as remote:
            if remote.once("DELETE", names.route("tokens", (login.token_id,))).status_code != 204:
                raise remote.unexpected_reply()
    except ClientError as error:
        if error.code != "unauthenticated":
            advice = "The old token is forgotten here, but not revoked: do that in the browser."
            raise ClientError(error.code, f"{error.detail} {advice}") from None


def _saved() -> Login | None:
    try:
        return Login.model_validate_json(_path().read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        detail = f"{_path()} can't be read. Run `strongroom login`."
        raise ClientError("unauthenticated", detail) from None


def _path() -> Path:
    return state.config_folder() / "login.json"
