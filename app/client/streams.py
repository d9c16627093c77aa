"""The input and output of a command that turns one file or pipe into another."""

import contextlib
import errno
import io
import os
import select
import signal
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from app.runtime.errors import AlreadyExistsError, InvalidRequestError, StrongroomError
from app.vault import durable

STANDARD = "-"

_MOST_LINKS = 40
"""As many symbolic links as Linux follows in one path."""


class _Input:
    """An unseekable input that reports its progress. A read is empty only at the end."""

    def __init__(self, file: io.FileIO) -> None:
        self._file = file
        self.advance: Callable[[int], None] = lambda _: None

    def seekable(self) -> bool:
        return False

    def read(self, size: int) -> bytes:
        data = None
        while data is None:  # What a pipe gives for "not yet" if its maker set O_NONBLOCK.
            # With a time-out, since a signal that comes just before a wait doesn't end it.
            if select.select([self._file], [], [], 0.2)[0]:
                data = self._file.read(size)
        self.advance(len(data))
        return data


@contextlib.contextmanager
def reading(name: str, description: str, *, quiet: bool) -> Iterator[BinaryIO]:
    """Open a file or standard input, with a progress bar if standard error is a terminal."""
    inherited = _descriptor(sys.stdin) if name == STANDARD else descriptor_named(name)
    with io.FileIO(name if inherited is None else inherited, closefd=inherited is None) as file:
        source = _Input(file)
        if quiet or not sys.stderr.isatty():
            yield cast("BinaryIO", source)
            return
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.TextColumn(description),
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TransferSpeedColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            redirect_stdout=False,
        )
        status = os.fstat(file.fileno())
        task = bar.add_task("", total=status.st_size if stat.S_ISREG(status.st_mode) else None)
        source.advance = partial(bar.advance, task)
        with bar:
            yield cast("BinaryIO", source)


@contextlib.contextmanager
def writing(name: str, *, replace: bool) -> Iterator[BinaryIO]:
    """A file appears whole and synced or not at all. A pipe or device is written as it is."""
    inherited = _descriptor(sys.stdout) if name == STANDARD else descriptor_named(name)
    if inherited is not None:
        # Not sys.stdout.buffer, which under PYTHONUNBUFFERED may take only part of a write.
        with os.fdopen(inherited, "wb", closefd=False) as file:
            yield file
        return
    require_file_name(name)
    if Path(name).exists() and not Path(name).is_file():
        _refuse_if_taken(Path(name), replace or not Path(name).is_block_device())
        with Path(name).open("wb") as file:
            yield file
            if Path(name).is_block_device():  # Else a write could fail after we have exited.
                file.flush()
                durable.sync(file.fileno())
        return
    path = Path(name).resolve()
    _refuse_if_taken(path, replace)
    for ending in (signal.SIGTERM, signal.SIGHUP):  # Unwind, so that the draft is removed.
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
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


@contextlib.contextmanager
def printing() -> Iterator[Callable[[str], object]]:
    """For lines that are a command's result. Fails at once if standard output is closed."""
    with explaining_failures(), writing(STANDARD, replace=True) as output:
        yield lambda line: output.write(f"{line}\n".encode(sys.stdout.encoding, "backslashreplace"))


def descriptor_named(name: str) -> int | None:
    """The number of the open descriptor that a path such as /dev/stdout or /dev/fd/3 stands for.

    Following such a path leads to the file behind the descriptor. Replacing or reopening that file
    would lose what others write through the descriptor, and the `>>` that it was opened with.
    """
    path, descriptors = Path(name), os.path.realpath("/dev/fd")
    with contextlib.suppress(OSError):
        for _ in range(_MOST_LINKS):
            if os.path.realpath(path.parent) == descriptors and path.exists():
                return int(path.name) if path.name.isdecimal() else None
            path = path.parent / path.readlink()
    return None


def is_stream(name: str) -> bool:
    return name == STANDARD or descriptor_named(name) is not None


def is_standard_output(name: str) -> bool:
    return name == STANDARD or descriptor_named(name) == 1


def require_output() -> None:
    """Call before printing a result: Typer and Rich drop it silently if there is no stream."""
    with explaining_failures():
        _descriptor(sys.stdout)


def require_file_name(name: str) -> None:
    """`Path` would drop the end of `new/`, and a file would get the folder's name."""
    if name.rpartition("/")[2] in ("", ".", ".."):
        raise InvalidRequestError(f'"{name}" is not the name of a file. Add one to it.')


@contextlib.contextmanager
def explaining_failures() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # Typer ends quietly, as a filter should.
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise StrongroomError(f"{where}{error.strerror}.") from None


def _descriptor(stream: TextIO | None) -> int:
    if stream is None:  # The process was started with it closed.
        raise OSError(errno.EBADF, "A standard stream is closed")
    return stream.fileno()


def _refuse_if_taken(path: Path, replace: bool) -> None:
    if path.exists() and not replace:
        raise AlreadyExistsError(f"{path} exists already. Add --force to replace it.")
