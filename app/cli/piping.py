"""The input and output of a command that turns one file or pipe into another."""

import contextlib
import os
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

from rich import progress
from rich.console import Console

from app.errors import AlreadyExistsError
from app.vault import durable

STANDARD = "-"


class _Counted:
    """Read as a pipe is. Rich's own wrapper needs a size, which a pipe doesn't have."""

    def __init__(self, file: BinaryIO, advance: Callable[[int], None]) -> None:
        self._file = file
        self._advance = advance

    def seekable(self) -> bool:
        return False

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        self._advance(len(data))
        return data


@contextlib.contextmanager
def reading(name: str, description: str, *, quiet: bool) -> Iterator[BinaryIO]:
    """Open a file or standard input, with a progress bar if standard error is a terminal."""
    with contextlib.ExitStack() as stack:
        file = sys.stdin.buffer if name == STANDARD else stack.enter_context(Path(name).open("rb"))
        if quiet or not sys.stderr.isatty():
            yield file
            return
        bar = progress.Progress(
            progress.TextColumn(description),
            progress.BarColumn(),
            progress.DownloadColumn(binary_units=True),
            progress.TransferSpeedColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            redirect_stdout=False,
        )
        status = os.fstat(file.fileno())
        task = bar.add_task("", total=status.st_size if stat.S_ISREG(status.st_mode) else None)
        with bar:
            yield cast("BinaryIO", _Counted(file, partial(bar.advance, task)))


@contextlib.contextmanager
def writing(name: str, *, replace: bool) -> Iterator[BinaryIO]:
    """A file appears whole and synced or not at all. A pipe or device is written as it is."""
    if name == STANDARD:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if Path(name).exists() and not Path(name).is_file():
        with Path(name).open("wb") as file:
            yield file
        return
    path = Path(name).resolve()
    _refuse_if_taken(path, replace)
    try:
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".strongroom-")
    except OSError as error:
        raise OSError(error.errno, error.strerror, name) from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            durable.sync(descriptor)
        _refuse_if_taken(path, replace)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    durable.sync_folder(path.parent)


def _refuse_if_taken(path: Path, replace: bool) -> None:
    if path.exists() and not replace:
        raise AlreadyExistsError(f"{path} exists already. Add --force to replace it.")
