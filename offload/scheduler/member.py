"""A device as the scheduler holds it: with a lane, costs, a state and a count of its work."""

import contextlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from concurrent.futures import InvalidStateError
from dataclasses import dataclass, field

from offload.devices.contract import Absent, Device, Kind
from offload.scheduler.costs import Cost, Work
from offload.scheduler.health import State
from offload.scheduler.lane import Call, Done, Job, Lane


@dataclass(frozen=True, slots=True)
class DeviceStatus:
    name: str
    kind: Kind
    state: State
    detail: str
    """What the device is, or why it is not ready."""
    suites: tuple[str, ...] = ()
    bytes_done: int = 0
    fitted: Mapping[Work, Cost] = field(default_factory=dict)
    costs: Mapping[Work, Cost] = field(default_factory=dict)
    """`fitted`, as real batches have corrected it."""
    waiting: int = 0
    """Batches in its queue."""

    @classmethod
    def of_absent(cls, device: Absent) -> "DeviceStatus":
        return cls(device.name, device.kind, "absent", device.reason)


class Member(ABC):
    def __init__(self, device: Device, state: State) -> None:
        self.device = device
        self.state = state
        self.trouble = ""
        self.lane = Lane(device, self._serve)
        self.fitted: dict[Work, Cost] = {}
        self.costs: dict[Work, Cost] = {}
        self._bytes_done = 0
        self._lock = threading.Lock()

    def status(self) -> DeviceStatus:
        device = self.device
        return DeviceStatus(
            device.name,
            device.kind,
            self.state,
            self.trouble or device.detail,
            tuple(device.suites),
            self._bytes_done,
            dict(self.fitted),
            dict(self.costs),
            self.lane.waiting,
        )

    def record(self, work: Work, size: int, seconds: float) -> None:
        self.count(size)
        self.correct(work, size, seconds)

    def count(self, size: int) -> None:
        with self._lock:
            self._bytes_done += size

    def correct(self, work: Work, size: int, seconds: float) -> None:
        if cost := self.costs.get(work):  # Of two threads' corrections, one may be lost.
            self.costs[work] = cost.corrected(size, seconds)

    @abstractmethod
    def _serve(self, call: Call) -> None:
        """Do a call's jobs, on one of the lane's threads."""


def sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."


def settle(job: Job, outcome: Done | Exception) -> None:
    with contextlib.suppress(InvalidStateError):  # The job's stream has cancelled it.
        if isinstance(outcome, Exception):
            job.future.set_exception(outcome)
        else:
            job.future.set_result(outcome)
