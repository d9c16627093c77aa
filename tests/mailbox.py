"""A real mail server on loopback, which keeps what it is sent."""

import email
import email.policy
import queue
import re

from aiosmtpd.controller import Controller

from tests.support import free_port

PUBLIC_URL = "https://files.example.org"


class Mailbox:
    def __init__(self, **options):
        """`options` are aiosmtpd's."""
        self.waiting = queue.SimpleQueue()
        self._server = Controller(self, "127.0.0.1", free_port(), server_hostname="mail", **options)

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    def settings(self, **more):
        ours = {"smtp_host": "127.0.0.1", "smtp_port": self._server.port, "smtp_security": "none"}
        return ours | {"smtp_from": "files@example.org", "public_url": PUBLIC_URL} | more

    def next(self):
        """Wait for a mail. Its `recipients` are the envelope's."""
        return self.waiting.get(timeout=30)

    def next_link(self):
        return re.search(r"https?://\S+", self.next().get_content())[0]

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.recipients = envelope.rcpt_tos
        self.waiting.put(message)
        return "250 OK"
