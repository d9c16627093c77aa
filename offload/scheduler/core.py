"""The scheduler: batches in, futures out."""

import logging
import os
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal, NamedTuple, Self

from offload.devices.contract import Absent, Batch, Device, Kind, Output
from offload.devices.discovery import host_devices
from offload.devices.reference import ReferenceDevice
from offload.errors import DamagedFrameError, DeviceError, DeviceUnavailableError
from offload.scheduler.lane import Lane
from offload.scheduler.selftest import check_known_answers
from offload.suites import Suite

log = logging.getLogger("offload")

State = Literal["absent", "testing", "ready", "resting", "retired"]
_QUEUED_BATCHES = 16


class Done(NamedTuple):
    output: Output
    length: int
    kind: Kind


@dataclass(frozen=True, slots=True)
class DeviceStatus:
    name: str
    kind: Kind
    state: State
    suites: tuple[str, ...]
    detail: str
    bytes_done: int


@dataclass(slots=True, eq=False)
class _Member:
    device: Device
    lane: Lane
    bytes_done: int = 0


class Scheduler:
    """Shares devices among any number of streams and threads."""

    def __init__(self, devices: Iterable[Device | Absent] | None = None) -> None:
        self._members: list[_Member] = []
        self._unused: list[DeviceStatus] = []
        self._lock = threading.Lock()
        for device in host_devices() if devices is None else devices:
            self._admit(device)
        if slow := self.why_slow():
            log.warning(slow)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for member in self._members:
            member.lane.close()

    def devices(self) -> list[DeviceStatus]:
        ready = [
            DeviceStatus(d.name, d.kind, "ready", tuple(d.suites), d.detail, member.bytes_done)
            for member in self._members
            for d in [member.device]
        ]
        return ready + self._unused

    def why_slow(self) -> str | None:
        """A sentence for the operator, if the reference device has to stand in for the CPU's."""
        for status in self._unused:
            if status.name == "cpu":
                return f"Encryption is slow, on the reference device, because {status.detail}."
        return None

    def require(self, suite: Suite, kind: Kind | None) -> None:
        """Raise `DeviceUnavailableError` unless a device of that kind is ready for the suite."""
        self._candidates(suite, kind)

    def depth(self, suite: Suite, kind: Kind | None) -> int:
        """How many batches one stream should keep in the works."""
        return self._candidates(suite, kind)[0].device.depth

    def run(self, batch: Batch, kind: Kind | None = None) -> Done:
        """Wait for a batch. If its device is free, the caller's thread does the work."""
        member = self._candidates(batch.suite, kind)[0]
        if not member.lane.enter():
            return self.submit(batch, kind).result()
        try:
            return self._work(member, batch)
        finally:
            member.lane.leave()

    def submit(self, batch: Batch, kind: Kind | None = None) -> Future[Done]:
        """Queue a batch, blocking while the queue is full."""
        member = self._candidates(batch.suite, kind)[0]
        future: Future[Done] = Future()
        member.lane.put(partial(self._complete, member, batch, future))
        return future

    def _admit(self, device: Device | Absent) -> None:
        if isinstance(device, Absent):
            self._leave_out(device, "absent", device.reason)
            return
        try:
            if not isinstance(device, ReferenceDevice):
                check_known_answers(device)
        except Exception as error:
            self._leave_out(device, "retired", f"{device.name} failed its self-test ({error})")
        else:
            lane = Lane(f"offload-{device.name}", device.concurrency, _QUEUED_BATCHES)
            self._members.append(_Member(device, lane))

    def _leave_out(self, device: Device | Absent, state: State, why: str) -> None:
        self._unused.append(DeviceStatus(device.name, device.kind, state, (), why, 0))

    def _candidates(self, suite: Suite, kind: Kind | None) -> list[_Member]:
        found = [
            member
            for member in self._members
            if suite.name in member.device.suites and kind in (None, member.device.kind)
        ]
        if not found:
            raise DeviceUnavailableError(f"No {kind or 'device'} is ready for {suite.name}.")
        return found

    def _complete(self, member: _Member, batch: Batch, future: Future[Done]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(self._work(member, batch))
            except Exception as error:
                future.set_exception(error)

    def _work(self, member: _Member, batch: Batch) -> Done:
        try:
            output = member.device.run(batch)
        except DamagedFrameError:
            raise
        except Exception as error:
            log.warning("Device %s failed a batch: %r", member.device.name, error)
            candidates = self._candidates(batch.suite, None)
            if member is candidates[-1]:
                raise DeviceError("Every device failed this batch.") from error
            return self._work(candidates[candidates.index(member) + 1], batch)
        with self._lock:
            member.bytes_done += batch.length
        return Done(output, batch.length, member.device.kind)


@cache
def shared_scheduler() -> Scheduler:
    """The scheduler of callers that bring none."""
    return Scheduler()


os.register_at_fork(after_in_child=shared_scheduler.cache_clear)  # Its threads stay behind.
