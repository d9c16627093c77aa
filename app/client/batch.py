"""A command's work on many files: some at once, each with its own outcome, and one exit code."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import typer

from app.client import console, outcomes
from app.client.errors import ClientError, Exit, StoppedError
from app.client.outcomes import Subject, name_of
from app.client.progress_bars import OnProgress, ProgressBars
from app.client.remote import Remote

Transfer = Callable[[OnProgress], int]
"""Moves one file, and gives its size."""

_SECONDS_TO_UNWIND = 3


class Batch:
    def __init__(
        self, remote: Remote, *, jobs: int = 1, as_json: bool, quiet: bool, dry_run: bool = False
    ) -> None:
        """In a dry run, transfers are recorded and not made. A plan leaves out its own changes."""
        self.remote = remote
        self.dry_run = dry_run
        self._jobs = jobs
        self._as_json = as_json
        self._quiet = quiet
        self._bars = ProgressBars(quiet=quiet or dry_run)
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
        self.enqueue(lambda: self.transfer_now(subject, status, size, transfer))

    def expect(self, size: int) -> None:
        """Count a file in the progress bar, ahead of its `transfer_now`."""
        self._bars.expect(size)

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
            if is_unchanged():
                self.record(subject, "unchanged", size=size)
            else:
                self._bars.expect(size)
                self.transfer_now(subject, status, size, transfer)

        self.add_job(subject, job)

    def add_job(self, subject: Subject, job: Callable[[], object]) -> None:
        """For work that records its own outcome, if it has one."""

        def attempt() -> None:
            with self.attempt(subject):
                job()

        self.enqueue(attempt)

    def wait(self) -> None:
        """Return when all that has been added is done."""
        self._join(None)
        self.remote.check_running()
        self._workers.clear()

    def enqueue(self, job: Callable[[], None]) -> None:
        self._queue.put(job)
        if len(self._workers) < self._jobs:
            # A daemon, so that Ctrl-C needn't wait for a server that has gone silent.
            worker = threading.Thread(target=self._serve, daemon=True)
            worker.start()
            self._workers.append(worker)

    def transfer_now(
        self, subject: Subject, status: str, size: int | None, transfer: Transfer
    ) -> None:
        if self.dry_run:
            self.record(subject, status, size=size)
            return
        self.remote.check_running()
        self.finish(subject, status, size, transfer)

    def finish(self, subject: Subject, status: str, size: int | None, rest: Transfer) -> None:
        """As `transfer_now`, even if the run is being stopped."""
        name = name_of(subject).rpartition("/")[2]
        with self._recording_failure(subject), self._bars.bar(name, size) as on_progress:
            self.record(subject, status, size=rest(on_progress))

    def attempt(self, subject: Subject) -> AbstractContextManager[None]:
        """Record a failure against this file and go on, unless every file would fail alike."""
        self.remote.check_running()
        return self._recording_failure(subject)

    @contextmanager
    def _recording_failure(self, subject: Subject) -> Iterator[None]:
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
            self._bars.tell(f"strongroom: {name_of(subject)}: {error.detail}")

    def skip(self, subject: Subject, reason: str, *, allowed: bool) -> None:
        self.record(subject, "skipped", detail=reason)
        if not allowed:
            self._exit_codes.add(Exit.FAILED)
            reason += " Add --allow-skips if that is no failure."
        self.tell(f"Skipped {name_of(subject)}: {reason}")

    def tell(self, line: str) -> None:
        self._bars.tell(line)

    def record(self, subject: Subject, status: str, **more: object) -> None:
        marks = {"dry_run": True} if self.dry_run else {}
        with self._lock:
            self._outcomes.append(subject | {"status": status, **more, **marks})
            if status in outcomes.DIFFERENCES:
                self._exit_codes.add(Exit.FAILED)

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
            recorded = sorted(self._outcomes, key=name_of)
        if self._as_json:
            console.show_json(recorded)
            return
        for line in outcomes.lines(recorded):
            console.show(line)
        if recorded and not self._quiet:
            console.tell(outcomes.summary(recorded))
