"""Shows long work: a bar on a terminal, and otherwise a line now and then."""

import sys
import time
from typing import Self

_LINE_SECONDS = 5


class ProgressDisplay:
    """Findings go to standard output, and all else to standard error."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            disable=not sys.stderr.isatty(),
            redirect_stdout=sys.stdout.isatty(),
        )
        self._title, self._done, self._total, self._due = "", 0, 0, 0.0

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def begin(self, title: str, total: int) -> None:
        self._task = self._bar.add_task(title, total=total)
        self._title, self._done, self._total, self._due = title, 0, total, 0.0
        self.advance(0)

    def advance(self, count: int = 1) -> None:
        self._bar.advance(self._task, count)
        self._done += count
        if self._bar.disable and (self._done == self._total or time.monotonic() > self._due):
            self._due = time.monotonic() + _LINE_SECONDS
            self.tell(f"{self._title}: {self._done} of {self._total}")

    def tell(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    def found(self, text: str) -> None:
        """Print a finding, escaped: a stray object's name could hold a terminal's control codes."""
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
        print(text, flush=True)
