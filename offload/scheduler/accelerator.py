"""A GPU or a board in the scheduler. It is tested first, checked always, and never waited on.

Its supervisor is a thread that starts the self-test, watches for calls that take too long, and
brings the device back after a rest. A call that hangs keeps its thread and its buffers, its jobs go
elsewhere, and the device is not probed until it has let go.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from offload.devices.contract import Batch, Device, Output
from offload.errors import (
    DamagedFrameError,
    DeviceError,
    DeviceUnavailableError,
    FatalDeviceError,
    WrongResultError,
)
from offload.scheduler import calibration, health, selftest
from offload.scheduler.checks import Verify, check
from offload.scheduler.costs import Cost, Work, work_of
from offload.scheduler.host import Host
from offload.scheduler.lane import Call, Done, Fetch, Flow, Job
from offload.scheduler.member import Member, sentence, settle
from offload.suites import SUITES

log = logging.getLogger("offload")

_PATIENCE_SECONDS = 0.2
_TIMEOUT_FACTOR = 10
_LOG_LEVELS = {"lied": logging.ERROR, "broke": logging.ERROR, "dismissed": logging.INFO}
_HAND_OFF_SECONDS = 60e-6
"""About the CPU time of queueing a call and waking two threads, which calibration doesn't see."""


@dataclass(frozen=True, slots=True)
class Timing:
    """How long the supervisor waits for each thing, in seconds."""

    least_timeout: float = 2
    test_timeout: float = 120
    """The time allowed for the self-test of each suite."""
    first_rest: float = 1
    longest_rest: float = 300
    """Each failure doubles the rest. Working for this long starts the count anew."""
    search: float = 2
    """The time between looks for a device that is absent, and between polls of an idle one."""
    memory: float = 30
    """An unused device's corrections are dropped after this, or it might never be tried again."""
    tick: float = 0.1


class Accelerator(Member):
    def __init__(
        self,
        device: Device,
        host: Host,
        timing: Timing,
        reroute: Callable[[Job], None],
        verify: Verify,
    ) -> None:
        super().__init__(device, "standby" if device.on_demand else "testing")
        self.twinned = device.twinned if verify == "twin" else ()
        """The suites whose frames the CPU need not recompute."""
        self.tested = threading.Event()
        """Set once the first self-test has ended, whether or not it passed."""
        self._host = host
        self._timing = timing
        self._reroute = reroute
        self._rest = 0.0
        self._changed_at = self._used_at = self._polled_at = time.monotonic()
        self._closed = threading.Event()

    def start(self) -> None:
        threading.Thread(
            target=self._supervise, name=f"supervise-{self.device.name}", daemon=True
        ).start()

    def wake(self) -> None:
        if self.state == "standby":
            self._used_at = time.monotonic()
            self._note("wanted", "")

    def start_fetch(self, batch: Batch, flow: Flow) -> Fetch:
        fetch = Fetch(batch, flow, seconds=self.costs[work_of(batch)].seconds(batch.length))
        try:
            self.lane.put(fetch, admitted=True)
        except DeviceUnavailableError:
            fetch.end(None)
        if self.state != "ready":  # The device failed just now, and may have no thread left.
            self._send_jobs_elsewhere()
        return fetch

    def apply(self, fetch: Fetch, batch: Batch) -> Done | None:
        """Do a batch with keystream that was fetched for it, on the caller's thread."""
        if fetch.keystream is None or self.state != "ready":
            return None
        try:
            output = fetch.keystream.apply(batch)
        except WrongResultError as error:
            self._note_failure(error)
            return None
        if output is None:
            return None
        self.count(batch.length)
        return Done(output, self.device.kind)

    def close(self) -> None:
        self._closed.set()
        self.tested.set()
        self.lane.close()
        self._send_jobs_elsewhere()
        self.device.close()

    def dismiss(self) -> None:
        """Send the device's work elsewhere and release it, without waiting."""
        self._note("dismissed", "the process is stopping")

    def _serve(self, call: Call) -> None:
        jobs = call.jobs
        if not all(job.future.cancelled() for job in jobs) and self.state == "ready":
            self._used_at = time.monotonic()
            try:
                if isinstance(jobs[0], Fetch):
                    self._fetch(call, jobs[0])
                else:
                    self._run_jobs(call, jobs)
            except Exception as error:
                self._note_failure(error)
        for job in self.lane.claim(call):
            if not job.future.cancelled():
                self._reroute(job)

    def _fetch(self, call: Call, fetch: Fetch) -> None:
        keystream, work = self.device.fetch(fetch.batch), work_of(fetch.batch)
        if keystream is not None:
            applying = self.fitted[work].cpu_per_byte * fetch.batch.length
            self.correct(work, fetch.batch.length, time.perf_counter() - call.began + applying)
        if self.lane.claim(call):
            fetch.end(keystream)

    def _run_jobs(self, call: Call, jobs: list[Job]) -> None:
        batches = [job.batch for job in jobs]
        outcomes, size = self._run(batches), sum(batch.length for batch in batches)
        self.record(work_of(batches[0]), size, time.perf_counter() - call.began)
        for job, outcome in zip(self.lane.claim(call), outcomes, strict=False):
            settle(job, outcome)

    def _run(self, batches: list[Batch]) -> list[Done | DamagedFrameError]:
        if batches[0].bare:
            return [self._verify(batch, self.device.run_bare(batch)) for batch in batches]
        results = zip(batches, self.device.run_many(batches), strict=True)
        return [self._verify(batch, result) for batch, result in results]

    def _verify(self, batch: Batch, result: Output | DamagedFrameError) -> Done | DamagedFrameError:
        if isinstance(result, DamagedFrameError):
            try:
                self._host.recompute(batch)
            except DamagedFrameError as confirmed:
                return confirmed
            raise WrongResultError(f"it refused a good {batch.suite.name} frame")
        if batch.bare or batch.suite.name not in self.twinned:
            check(batch, result, self._host.recompute)
        return Done(result, self.device.kind)

    def _supervise(self) -> None:
        tester: threading.Thread | None = None
        while self.state != "retired" and not self._closed.is_set():
            busy = bool(self.lane.calls()) or (tester is not None and tester.is_alive())
            if self.state == "resting" and not busy and self._since_change() > self._rest:
                self._note("rested", self.trouble)
                tester = None
            due = self.state == "absent" and not busy and self._unused_for() > self._timing.search
            if due or (self.state == "testing" and tester is None):
                self._used_at = time.monotonic()
                tester = threading.Thread(target=self._test, name="offload-test", daemon=True)
                tester.start()
            self._watch()
            if self.state == "ready" and not busy:
                self._poll()
            self.device.tidy()
            self._closed.wait(self._timing.tick)
        self.device.close()
        if tester is not None:  # The tester may have opened the device again.
            tester.join(self._timing.test_timeout)
            self.device.close()
        while not self._closed.wait(self._timing.tick):
            if not self.lane.calls():
                with suppress(Exception):  # After a fatal error, only the process's end frees.
                    self.device.free()
                return

    def _poll(self) -> None:
        if time.monotonic() - max(self._polled_at, self._used_at) > self._timing.search:
            try:
                self.device.poll()
            except Exception as error:
                self._note_failure(error)
            self._polled_at = time.monotonic()

    def _connect(self) -> bool:
        try:
            self.device.connect()
        except Exception as error:
            self._used_at = time.monotonic()
            if self.device.on_demand:  # It was found before, so this is a fault and not an absence.
                self._note_failure(error)
            else:
                self._note("missed", _describe(error))
            return False
        self._note("found", "")
        return True

    def _test(self) -> None:
        if not self._connect():
            return
        fitted: dict[Work, Cost] = {}
        try:
            for name in self.device.suites:
                selftest.check_known_answers(self.device, [name])
                selftest.check_random_batches(self.device, name, self._host.recompute)
                fitted |= self._calibrate(name)
                self._used_at = time.monotonic()
                if self._closed.is_set() or self.state == "retired":
                    return
        except Exception as error:
            self._note_failure(error)
        else:
            self.fitted, self.costs = fitted, dict(fitted)
            self._note("passed", "")

    def _calibrate(self, name: str) -> dict[Work, Cost]:
        """The costs include all that the host does for a call, and its checks."""
        spent, is_twinned = 0.0, name in self.twinned

        def run(batch: Batch) -> Output:
            nonlocal spent
            before = time.thread_time()
            output = self.device.run(batch)
            spent += time.thread_time() - before + _HAND_OFF_SECONDS
            self._verify(batch, output)
            if not is_twinned:  # The check may run on other threads, whose time this can't see.
                spent += self._host.fitted[work_of(batch)].cpu_seconds(batch.length)
            return output

        sizes = calibration.TWIN_SIZES if is_twinned else calibration.SIZES
        return calibration.fit(run, SUITES[name], _PATIENCE_SECONDS, lambda: spent, sizes)

    def _since_change(self) -> float:
        return time.monotonic() - self._changed_at

    def _unused_for(self) -> float:
        return time.monotonic() - self._used_at

    def _watch(self) -> None:
        for call in self.lane.calls():
            limit = max(self._timing.least_timeout, _TIMEOUT_FACTOR * call.seconds)
            limit += self.device.grace
            if time.perf_counter() - call.began > limit:
                self._note("failed", f"it gave no answer in {limit:.1f} s")
        unused = self._unused_for()
        if self.state == "testing" and unused > self._timing.test_timeout:
            self._note("failed", "its self-test did not end")
        elif self.state == "ready" and unused > self._timing.memory:
            self._used_at, self.costs = time.monotonic(), dict(self.fitted)

    def _note_failure(self, error: Exception) -> None:
        if self._closed.is_set():
            return
        if isinstance(error, WrongResultError | DamagedFrameError):
            self._note("lied", str(error))
        elif isinstance(error, FatalDeviceError):
            self._note("broke", f"{_describe(error).rstrip('.')}. Only a restart brings it back")
        else:
            self._note("failed", _describe(error))

    def _note(self, event: health.Event, trouble: str) -> None:
        with self._lock:
            state = health.after(self.state, event)
            if state == self.state and (event != "missed" or trouble == self.trouble):
                return
            now, timing = time.monotonic(), self._timing
            if state == "resting":
                served_long = self.state == "ready" and self._since_change() > timing.longest_rest
                doubled = 0 if served_long else min(2 * self._rest, timing.longest_rest)
                self._rest = max(doubled, timing.first_rest)
            self.state, self.trouble, self._changed_at = state, trouble, now
        if state == "ready":
            log.info("Device %s is ready: %s.", self.device.name, self.device.detail)
        elif state != "testing":
            level = _LOG_LEVELS.get(event, logging.WARNING)
            log.log(level, "Device %s is %s: %s", self.device.name, state, sentence(trouble))
            self._send_jobs_elsewhere()
        if event != "wanted":
            self.tested.set()

    def _send_jobs_elsewhere(self) -> None:
        for job in self.lane.evict():
            self._reroute(job)


def _describe(error: Exception) -> str:
    text = str(error) if isinstance(error, DeviceError) else f"{type(error).__name__}: {error}"
    return text.partition("\n")[0]
