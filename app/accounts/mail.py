"""Sends mail by SMTP. A link in a mail starts with the public URL, and never with a `Host`."""

import asyncio
import logging
import smtplib
import ssl
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from sqlalchemy import Connection

from app.accounts import records
from app.runtime import cores
from app.runtime.errors import ConflictError, OtherServerError, StrongroomError
from app.runtime.settings import Settings, secret_from
from app.store.store import Store

log = logging.getLogger(__name__)

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_MOST_WAITING = 200

# Threads of their own, so that a slow mail server delays only other mail.
_threads = ThreadPoolExecutor(2, "mail", cores.unpin)
_waiting: set[asyncio.Task[None]] = set()


def is_set_up(settings: Settings) -> bool:
    """If so, `settings.public_url` is set too."""
    return settings.smtp_host is not None


async def send(settings: Settings, to: str, subject: str, text: str) -> None:
    """Return once the mail server has taken the mail. Any user's text is safe in it."""
    if not is_set_up(settings):
        raise ConflictError("This server is not set up to send mail.")
    loop = asyncio.get_running_loop()
    try:
        await loop.run_in_executor(_threads, _deliver, settings, to, subject, text)
    except OSError as error:
        reason = _explain(error)
        log.warning("A mail was not sent: %s (%s)", reason, type(error).__name__)
        raise OtherServerError(reason) from None


def notify(store: Store, account_id: bytes, subject: str, text: str) -> None:
    """Mail an account in the background, if mail is set up and it is enabled and has an address."""

    def address(db: Connection) -> str | None:
        is_enabled = not records.is_disabled(db, account_id)
        return records.email_of(db, store.vault.ring, account_id) if is_enabled else None

    async def look_up_and_send() -> None:
        if to := await store.catalogue.read(address):
            await send(store.settings, to, subject, text)

    if is_set_up(store.settings):
        in_background(look_up_and_send())


def in_background(sending: Coroutine[None, None, None]) -> None:
    """For mail that no request waits for. A failure is only logged."""

    async def run() -> None:
        try:
            await sending
        except OtherServerError:
            pass  # `send` has logged it.
        except StrongroomError as error:
            log.warning("A mail was not sent: %s", error.detail)

    if len(_waiting) >= _MOST_WAITING:
        sending.close()
        log.warning("A mail was not sent: %d others are waiting.", _MOST_WAITING)
        return
    _waiting.add(task := asyncio.create_task(run()))
    task.add_done_callback(_waiting.discard)


def _deliver(settings: Settings, to: str, subject: str, text: str) -> None:
    sender = Address("Strongroom", addr_spec=settings.smtp_from)
    message = EmailMessage()
    message["From"], message["To"] = sender, Address(addr_spec=to)
    # The library would decode "=?" in a header, and so let a line break back in.
    message["Subject"] = " ".join(subject.replace("=?", "= ?").split())
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain=sender.domain)
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(text, cte="quoted-printable")

    security, timeout = settings.smtp_security, settings.backend_timeout
    host, port = settings.smtp_host or "", settings.smtp_port or _PORTS[security]
    with (
        smtplib.SMTP_SSL(
            host, port, sender.domain, timeout=timeout, context=ssl.create_default_context()
        )
        if security == "tls"
        else smtplib.SMTP(host, port, sender.domain, timeout=timeout)
    ) as server:
        if security == "starttls":
            server.starttls(context=ssl.create_default_context())
        if settings.smtp_user is not None:
            password = secret_from(settings.smtp_password, settings.smtp_password_file)
            server.login(settings.smtp_user, password or "")
        server.send_message(message)


def _explain(error: OSError) -> str:
    """The server's own words are left out, since they may quote an address."""
    match error:
        case ssl.SSLCertVerificationError():
            return f"The mail server's certificate is not trusted: {error.verify_message}."
        case ssl.SSLError() | smtplib.SMTPNotSupportedError():
            return "The mail server doesn't offer the encryption or the sign-in that is set."
        case smtplib.SMTPAuthenticationError():
            return "The mail server refused this server's user name or password."
        case smtplib.SMTPRecipientsRefused():
            return "The mail server refused the recipient's address."
        case smtplib.SMTPResponseException():
            return f"The mail server refused the mail, with the code {error.smtp_code}."
    return "The mail server can't be reached."
