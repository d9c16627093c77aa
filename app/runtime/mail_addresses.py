"""Reads a mail address as a person types or pastes it."""

import re

LONGEST = 254
_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_ADDRESS = re.compile(rf"{_ATOM}(\.{_ATOM})*@[a-z0-9-]+(\.[a-z0-9-]+)*")


def parse(text: str) -> str:
    """Give the bare address in ASCII. `Name <address>` and `mailto:address` are read too."""
    text = text.strip()
    if named := re.fullmatch(r"[^<>@\r\n]*<([^<>]*)>", text):
        text = named[1].strip()
    local, _, domain = text.removeprefix("mailto:")[: LONGEST + 1].rpartition("@")
    try:
        address = f"{local}@{domain.lower().encode('idna').decode()}"
    except UnicodeError:
        address = ""
    # A mail library would decode "=?", and send to another address than the one that is shown.
    if len(address) > LONGEST or not _ADDRESS.fullmatch(address) or "=?" in address:
        raise ValueError("Write one mail address, like ann@example.org, with no accents before @.")
    return address
