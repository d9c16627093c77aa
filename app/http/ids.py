"""Ids as they appear in URLs."""

import re

from app.runtime.errors import NotFoundError


def parse_id(text: str, what: str) -> bytes:
    """A malformed id gets 404, like any other id that names nothing."""
    if not re.fullmatch(r"[0-9a-f]{32}", text):
        raise NotFoundError(f"There is no such {what}.")
    return bytes.fromhex(text)
