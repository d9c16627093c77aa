"""One device's bounded, fair queue, and the threads that serve it.

It is weighted fair queueing. The lane keeps a clock in bytes. A job's tag is where the clock would
stand once its stream had been served up to the job's end, and the lowest tag goes first. So a small
transfer passes the queued batches of a big one, and big ones take turns.
"""

import contextlib
import heapq
import os
import sys
import threading
import time
from bisect import insort
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from offload.devices.contract import Batch, Device, Keystream, Kind, Output
from offload.errors import DeviceUnavailableError
from offload.scheduler.costs import work_of

CAPACITY = 96


class Done(NamedTuple):
    output: Output
    kind: Kind
    """The kind of device that did the batch."""


@dataclass(slots=True)
class Flow:
    """What the scheduler knows of one stream."""

    kind: Kind | None = None
    lent: bool = False
    """Whether its input may change once the result is in, though a hung device still has it."""
    cpu_only: int = 0
    """How many more of its batches go to the CPU without weighing the others again."""
    tags: dict["Lane", float] = field(default_factory=dict)


@dataclass(slots=True, eq=False, weakref_slot=True)
class Job:
    batch: Batch
    flow: Flow
    future: Future[Done] = field(default_factory=Future)
    seconds: float = 0
    tag: float = 0


@dataclass(slots=True, eq=False)
class Fetch(Job):
    """A job for keystream alone, whose batch has no pieces. No other device takes it over."""

    keystream: Keystream | None = None
    ended: threading.Event = field(default_factory=threading.Event)

    def end(self, keystream: Keystream | None) -> None:
        self.keystream = keystream
        self.ended.set()
        if self.future.cancelled():
            self.drop()

    def drop(self) -> None:
        self.future.cancel()
        if self.keystream is not None:
            self.keystream.release()


@dataclass(slots=True, eq=False)
class Call:
    """A call into the device. Whoever takes its jobs with `Lane.claim` owes them their result."""

    jobs: list[Job]
    seconds: float
    began: float = field(default_factory=time.perf_counter)


class Lane:
    def __init__(self, device: Device, serve: Callable[[Call], None]) -> None:
        self._device = device
        self._cores = os.sched_getaffinity(0) if sys.platform == "linux" else None
        self._serve = serve
        self._waiting: list[Job] = []
        self._running: list[Call] = []
        self._clock = 0.0
        self._threads = 0
        self._closed = False
        self._lock = threading.Lock()
        self._has_work = threading.Condition(self._lock)
        self._has_room = threading.Condition(self._lock)

    def wait(self, flow: Flow, size: int) -> float:
        """The seconds until a batch would begin, if it were put in now."""
        with self._lock:
            now, tag = time.perf_counter(), self._tag(flow, size)
            # A call that is late is expected to be as late again.
            free_in = [abs(call.began + call.seconds - now) for call in self._running]
            ahead = [job.seconds for job in self._waiting if job.tag <= tag]
        free_in = sorted(free_in + [0.0] * (self._device.concurrency - len(free_in)))
        for seconds in ahead:
            heapq.heapreplace(free_in, free_in[0] + seconds)
        return free_in[0]

    def put(self, job: Job, *, admitted: bool = False) -> None:
        """Queue the job, waiting for room unless it was `admitted` to another lane before."""
        with self._lock:
            while len(self._waiting) >= CAPACITY and not (admitted or self._closed):
                self._has_room.wait()
            if self._closed:
                raise DeviceUnavailableError("The scheduler is closed.")
            self._add_thread()
            job.tag = job.flow.tags[self] = self._tag(job.flow, job.batch.length)
            insort(self._waiting, job, key=lambda each: each.tag)
            self._has_work.notify()

    def enter(self, seconds: float) -> Call | None:
        """Take a place for work on the caller's own thread, if that needs no waiting."""
        with self._lock:
            if self._waiting or len(self._running) >= self._device.concurrency or self._closed:
                return None
            call = Call([], seconds)
            self._running.append(call)
            return call

    def leave(self, call: Call) -> None:
        with self._lock:
            self._running.remove(call)
            if self._waiting:
                self._has_work.notify()

    def claim(self, call: Call) -> list[Job]:
        """The call's jobs, unless they were evicted while it ran."""
        with self._lock:
            jobs, call.jobs = call.jobs, []
            return jobs

    def evict(self) -> list[Job]:
        """Take back every job, queued or running. A running call keeps its place and buffers."""
        with self._lock:
            jobs = [job for call in self._running for job in call.jobs] + self._waiting
            self._waiting = []
            for call in self._running:
                call.jobs = []
            self._has_room.notify_all()
            return jobs

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def calls(self) -> list[Call]:
        with self._lock:
            return list(self._running)

    def close(self) -> None:
        """Take no more jobs. The threads end once the queue is empty."""
        with self._lock:
            self._closed = True
            self._has_work.notify_all()
            self._has_room.notify_all()

    def _add_thread(self) -> None:
        if self._threads < self._device.concurrency:
            name = f"offload-{self._device.name}"
            try:
                threading.Thread(target=self._work, name=name, daemon=True).start()
            except RuntimeError as error:
                if not self._threads:
                    raise DeviceUnavailableError(f"No thread can be had for {name}.") from error
            else:
                self._threads += 1

    def _tag(self, flow: Flow, size: int) -> float:
        return max(self._clock, flow.tags.get(self, 0)) + size

    def _work(self) -> None:
        if sys.platform == "linux" and self._cores:
            with contextlib.suppress(OSError):  # The parent thread may be pinned to fewer cores.
                os.sched_setaffinity(0, self._cores)
        while call := self._take():
            try:
                self._serve(call)
            finally:
                self.leave(call)

    def _take(self) -> Call | None:
        with self._lock:
            while not (self._waiting and len(self._running) < self._device.concurrency):
                if self._closed and not self._waiting:
                    self._has_work.notify_all()
                    return None
                self._has_work.wait()
            flows = len({id(job.flow) for job in self._waiting})
            jobs = self._next_jobs()
            self._clock += (sum(job.batch.length for job in jobs) + 1) / flows
            self._running.append(Call(jobs, sum(job.seconds for job in jobs)))
            self._has_room.notify(len(jobs))
            return self._running[-1]

    def _next_jobs(self) -> list[Job]:
        """The first job, and what can share its launch, leaving work for the idle threads."""
        most = -(-len(self._waiting) // (self._device.concurrency - len(self._running)))
        jobs = [self._waiting.pop(0)]
        room = self._device.merges_up_to - jobs[0].batch.length
        for job in list(self._waiting):
            if len(jobs) == most or room <= 0:
                break
            if _can_merge(job, jobs[0]) and job.batch.length <= room:
                self._waiting.remove(job)
                jobs.append(job)
                room -= job.batch.length
        return jobs


def _can_merge(one: Job, other: Job) -> bool:
    alone = any(job.batch.bare or isinstance(job, Fetch) for job in (one, other))
    return not alone and work_of(one.batch) == work_of(other.batch)
