"""The little that the client keeps between runs, in files that only their owner can read."""

import contextlib
import hashlib
import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any

from app.vault import durable

_NOTE_SECONDS = 90 * 86400


def config_folder() -> Path:
    return _folder("XDG_CONFIG_HOME", "~/.config")


def state_folder() -> Path:
    return _folder("XDG_STATE_HOME", "~/.local/state")


def write_private(path: Path, text: str) -> None:
    durable.make_folder(path.parent)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


class ResumeNote:
    """What a later run needs to resume one transfer. It holds no file's name.

    Losing it costs only time, so a transfer goes on where it can't be read or written.
    """

    def __init__(self, *key: object) -> None:
        self._path = _notes_folder() / digest(*key)

    def read(self) -> dict[str, Any]:
        try:
            fields = json.loads(self._path.read_bytes())
        except (OSError, ValueError):
            return {}
        return fields if isinstance(fields, dict) else {}

    def write(self, **fields: object) -> None:
        with contextlib.suppress(OSError):
            write_private(self._path, json.dumps(fields))

    def drop(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()


def drop_old_notes() -> None:
    with contextlib.suppress(OSError):
        for path in _notes_folder().iterdir():
            if time.time() - path.stat().st_mtime > _NOTE_SECONDS:
                path.unlink()


def _notes_folder() -> Path:
    return state_folder() / "transfers"


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute() / "strongroom"
