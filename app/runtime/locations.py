"""Reads the places that people type. A refusal never quotes one: it may hold a password."""

import os
import re
from pathlib import Path

BUCKET = re.compile(r"s3://[\w.-]+(/[\w-][\w.-]*)*/?", re.ASCII)

_REMOTE = re.compile(r"[^/]*:|\\\\")
"""A URL, scp's host:path, rclone's remote:path, or a Windows share."""


def local(place: str | Path) -> Path:
    """The absolute path. Raises `ValueError` for what would become a local folder by mistake."""
    text = os.path.expanduser(place)  # noqa: PTH111 - `Path` raises for an unknown user.
    is_share = text.startswith("//") and not Path(*Path(text).parts[:2]).exists()
    if _REMOTE.match(text) or is_share:
        raise ValueError(
            "That is an address, and only a path on this machine will do. Mount a remote disk "
            "first. If a local name has a colon, give its full path."
        )
    if text.strip() in ("", "-") or text.startswith("~"):
        raise ValueError("That is no path. Give the full path.")
    return Path(text).absolute()


def of_backup(place: str) -> str | Path:
    """A bucket's address, or a folder. Raises `ValueError` for anything else."""
    address = re.sub(r"(?i)^s3://", "s3://", place.strip())
    if BUCKET.fullmatch(address):
        return address.rstrip("/")
    try:
        return local(place)
    except ValueError:
        raise ValueError(
            "A backup's place is a folder on this machine, or s3://bucket/prefix at the service in "
            "the STRONGROOM_BACKUP_S3_* settings. To reach another machine, mount its disk (NFS, "
            "SMB, sshfs). If a local folder's name has a colon, give its full path."
        ) from None
