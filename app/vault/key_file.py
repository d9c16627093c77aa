"""A key's file, such as the master key's: 32 bytes as one line of text."""

import base64
import errno
import itertools
import os
import re
import stat
import tempfile
from pathlib import Path

from app.runtime.errors import StartError
from app.vault import durable

_SIZE = 32


def read(path: Path) -> bytes:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(4096)
    except OSError as error:
        raise StartError(f"Can't read the key file {path}: {error.strerror}.") from error
    return parse(text, str(path))


def parse(text: str, origin: str) -> bytes:
    """Read 64 hex digits or 44 characters of base64, however an editor has spaced them."""
    text = "".join(text.removeprefix("\ufeff").split())
    if re.fullmatch(r"[0-9a-fA-F]{64}", text):
        return bytes.fromhex(text)
    if re.fullmatch(r"[A-Za-z0-9+/]{43}=", text):
        return base64.b64decode(text)
    raise StartError(
        f"{origin} is not a key file's text. That is UTF-8, and holds 64 hex digits "
        "(or 32 bytes in base64) and nothing else."
    )


def create_if_absent(path: Path, key: bytes | None = None, *, like: Path | None = None) -> bool:
    """Save `key`, or a new one, with mode 0600. Returns False if the file exists.

    With `like`, it gets that file's owner and mode, so that the same server can read it.
    """
    if os.path.lexists(path):
        return False
    try:
        durable.make_folder(path.parent)
        with durable.locked(path.parent):
            if os.path.lexists(path):
                return False
            _write(path, key or os.urandom(_SIZE), like)
    except OSError as error:
        raise StartError(
            f"Can't make the key file {path}: {error.strerror}. Choose another place."
        ) from error
    return True


def pending(path: Path) -> Path:
    """Where the next key waits while a rotation in place is under way."""
    return Path(f"{path.resolve()}.pending")


def keep_copy(path: Path, key: bytes | None = None) -> Path:
    """Save the file's key, or `key`, as PATH.old-N, unless such a file holds it already."""
    path, key = path.resolve(), key or read(path)
    copies = (Path(f"{path}.old-{number}") for number in itertools.count(1))
    return next(
        copy for copy in copies if create_if_absent(copy, key, like=path) or read(copy) == key
    )


def replace(path: Path, key: bytes) -> None:
    try:
        _write(path.resolve(), key, like=path)
    except OSError as error:
        raise StartError(f"Can't replace the key file {path}: {error.strerror}.") from error


def make_lasting(path: Path) -> None:
    """Sync a key file that another program has written, before anything depends on it."""
    try:
        with path.open("rb") as file:
            durable.sync(file.fileno())
        durable.sync_folder(path.resolve().parent)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EROFS, errno.EACCES):  # A mount of secrets.
            raise StartError(f"Can't use the key file {path}: {error.strerror}.") from error


def _write(path: Path, key: bytes, like: Path | None) -> None:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")  # Made with mode 0600.
    try:
        with os.fdopen(descriptor, "w") as file:
            if like is not None:
                _copy_access(like.stat(), descriptor)
            file.write(key.hex() + "\n")
            file.flush()
            durable.sync(descriptor)
        Path(draft).rename(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    durable.sync_folder(path.parent)


def _copy_access(model: os.stat_result, descriptor: int) -> None:
    made = os.fstat(descriptor)
    if model.st_uid != made.st_uid or (model.st_gid != made.st_gid and model.st_mode & 0o070):
        os.fchown(descriptor, model.st_uid, model.st_gid)
    if model.st_mode != made.st_mode:
        os.fchmod(descriptor, stat.S_IMODE(model.st_mode))
