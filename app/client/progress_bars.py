"""Progress bars: one for each file on its way, and one for them all."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from rich import progress
from rich.console import Console
from rich.table import Column

from app.client.console import tell
from app.client.names import printable

OnProgress = Callable[[int], None]
"""Is told a transfer's position in bytes. After a retry that may go back."""

_SMALLEST_WITH_BAR = 256 << 10
"""Adding a bar redraws the screen, which takes longer than sending a smaller file."""


class ProgressBars:
    def __init__(self, *, quiet: bool) -> None:
        self._lock = threading.Lock()
        self._files = self._files_done = self._bytes = 0
        self._shown = not quiet and sys.stderr.isatty()
        console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        console.width -= 3  # Else the echo of Ctrl-C wraps, and a line of the bars stays behind.
        name = Column(ratio=1, no_wrap=True, overflow="ellipsis")
        self._progress = progress.Progress(
            progress.TextColumn("{task.description}", markup=False, table_column=name),
            progress.BarColumn(bar_width=20),
            progress.DownloadColumn(table_column=Column(no_wrap=True)),
            progress.TransferSpeedColumn(table_column=Column(no_wrap=True)),
            progress.TimeRemainingColumn(),
            console=console,
            expand=True,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            refresh_per_second=5,
        )
        self._all = self._progress.add_task("", visible=False)

    def __enter__(self) -> Self:
        if self._shown:
            self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            self._progress.stop()

    def tell(self, line: str) -> None:
        if self._shown:
            self._progress.console.print(printable(line), soft_wrap=True)
        else:
            with self._lock:
                tell(line)

    def expect(self, size: int) -> None:
        if not self._shown:
            return
        with self._lock:
            self._files += 1
            self._bytes += size
            self._count()

    @contextmanager
    def bar(self, name: str, size: int | None) -> Iterator[OnProgress]:
        if not self._shown:
            yield lambda _: None
            return
        task: progress.TaskID | None = None
        reached = 0

        def move(position: int) -> None:
            nonlocal task, reached
            self._progress.advance(self._all, position - reached)
            reached = position
            if task is not None:
                self._progress.update(task, completed=position)
            elif size is None or size >= _SMALLEST_WITH_BAR:
                task = self._progress.add_task(printable(name), total=size, completed=position)

        try:
            yield move
        finally:
            if task is not None:
                self._progress.remove_task(task)
            self._progress.advance(self._all, (size or 0) - reached)
            with self._lock:
                self._files_done += 1
                self._count()

    def _count(self) -> None:
        self._progress.update(
            self._all,
            description=f"{self._files_done:,} of {self._files:,} files",
            total=self._bytes,
            visible=self._files > 1,
        )
