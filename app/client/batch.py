"""A command's work on many files: some at once, each with its own outcome, and one exit code."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import typer
from rich.filesize import decimal

from app.client import console
from app.client.errors import ClientError, Exit, StoppedError
from app.client.progress_bars import OnProgress, ProgressBars
from app.client.remote import Remote

Subject = dict[str, Any]
"""Says which file an outcome is about. Its first value names it in messages."""
Transfer = Callable[[OnProgress], int]
"""Moves one file, and gives its size."""

_SECONDS_TO_UNWIND = 3


class Batch:
    def __init__(self, remote: Remote, *, jobs: int = 1, as_json: bool, quiet: bool) -> None:
        self.remote = remote
        self._jobs = jobs
        self._as_json = as_json
        self._quiet = quiet
        self._bars = ProgressBars(quiet=quiet)
        self._queue: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._workers: list[threading.Thread] = []
        self._lock = threading.Lock()
        self._outcomes: list[Subject] = []
        self._exit_codes: set[Exit] = set()
        self._ending: BaseException | None = None

    def run(self, plan: Callable[[], None]) -> None:
        """Run `plan` and the transfers that it adds, then report. Raises if anything failed."""
        try:
            with self._bars:
                self._work(plan)
        except KeyboardInterrupt:
            console.tell("Interrupted.")
            raise
        finally:
            self._report()
        if self._ending is not None:
            raise self._ending
        if self._exit_codes:
            code = self._exit_codes.pop() if len(self._exit_codes) == 1 else Exit.FAILED
            raise typer.Exit(code.value)

    def add(self, subject: Subject, status: str, size: int, transfer: Transfer) -> None:
        self._bars.expect(size)
        self._enqueue(lambda: self.transfer_now(subject, status, size, transfer))

    def add_unless(
        self,
        is_unchanged: Callable[[], bool],
        subject: Subject,
        status: str,
        size: int,
        transfer: Transfer,
    ) -> None:
        """A worker calls `is_unchanged` first, so that several files' checks run at once."""

        def job() -> None:
            with self.attempt(subject):
                if is_unchanged():
                    self.record(subject, "unchanged", size=size)
                else:
                    self._bars.expect(size)
                    self.transfer_now(subject, status, size, transfer)

        self._enqueue(job)

    def _enqueue(self, job: Callable[[], None]) -> None:
        self._queue.put(job)
        if len(self._workers) < self._jobs:
            # A daemon, so that Ctrl-C needn't wait for a server that has gone silent.
            worker = threading.Thread(target=self._serve, daemon=True)
            worker.start()
            self._workers.append(worker)

    def transfer_now(
        self, subject: Subject, status: str, size: int | None, transfer: Transfer
    ) -> None:
        name = _name(subject).rpartition("/")[2]
        with self.attempt(subject), self._bars.bar(name, size) as on_progress:
            self.record(subject, status, size=transfer(on_progress))

    @contextmanager
    def attempt(self, subject: Subject) -> Iterator[None]:
        """Record a failure against this file and go on, unless every file would fail alike."""
        self.remote.check_running()
        try:
            yield
        except (ClientError, OSError, UnicodeError) as raised:
            error = raised if isinstance(raised, ClientError) else ClientError.of_local(raised)
            if isinstance(raised, BrokenPipeError):
                raise
            self.record(subject, "failed", code=error.code, detail=error.detail)
            if error.stops_all:
                self._stop(error)
                raise StoppedError from None
            self._exit_codes.add(error.exit_code)
            self._bars.tell(f"strongroom: {_name(subject)}: {error.detail}")

    def skip(self, subject: Subject, reason: str, *, allowed: bool) -> None:
        self.record(subject, "skipped", detail=reason)
        if not allowed:
            self._exit_codes.add(Exit.FAILED)
            reason += " Add --allow-skips if that is no failure."
        self.tell(f"Skipped {_name(subject)}: {reason}")

    def tell(self, line: str) -> None:
        self._bars.tell(line)

    def record(self, subject: Subject, status: str, **more: object) -> None:
        with self._lock:
            self._outcomes.append(subject | {"status": status, **more})

    def _work(self, plan: Callable[[], None]) -> None:
        try:
            self._guarded(plan)
            self._join(None)
        finally:
            self.remote.stopping.set()
            self._join(time.monotonic() + _SECONDS_TO_UNWIND)

    def _join(self, deadline: float | None) -> None:
        for _ in self._workers:
            self._queue.put(None)
        for worker in self._workers:
            while worker.is_alive() and (deadline is None or time.monotonic() < deadline):
                if deadline is None and self.remote.stopping.is_set():
                    return
                worker.join(0.2)

    def _serve(self) -> None:
        while not self.remote.stopping.is_set() and (job := self._queue.get()):
            self._guarded(job)

    def _guarded(self, job: Callable[[], None]) -> None:
        try:
            job()
        except StoppedError:
            pass
        except Exception as error:
            self._stop(error)

    def _stop(self, error: Exception) -> None:
        with self._lock:
            if not self.remote.stopping.is_set():
                self._ending = error
            self.remote.stopping.set()

    def _report(self) -> None:
        with self._lock:
            outcomes = sorted(self._outcomes, key=_name)
        if self._as_json:
            console.show_json(outcomes)
        elif outcomes and not self._quiet:
            console.tell(_summary(outcomes))


def _name(subject: Subject) -> str:
    return str(next(iter(subject.values()))) or "/"


def _summary(outcomes: list[Subject]) -> str:
    counts = Counter(outcome["status"] for outcome in outcomes)
    parts = []
    for status in ("sent", "fetched", "made", "unchanged", "skipped", "failed"):
        if count := counts[status]:
            parts.append(f"{count:,} {status}")
            if status in ("sent", "fetched"):
                size = sum(each["size"] for each in outcomes if each["status"] == status)
                parts[-1] += f" ({decimal(size)})"
            elif status == "made":
                parts[-1] = f"{count:,} empty folder{'s' * (count > 1)} made"
    return ", ".join(parts) + "."
