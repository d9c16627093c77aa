"""The scheduler: batches in, results out."""

import os
import threading
import weakref
from collections.abc import Iterable
from dataclasses import replace
from typing import Self, get_args

from offload.devices.contract import FULL_BATCH, Batch, Device, Kind
from offload.devices.discovery import host_devices
from offload.devices.fpga import boards_at
from offload.devices.fpga.builds import DEFAULT_BAUD
from offload.devices.gpu import find_gpus
from offload.errors import DeviceUnavailableError
from offload.scheduler.accelerator import Accelerator, Timing
from offload.scheduler.checks import Verify, verify_named
from offload.scheduler.costs import Work, work_of
from offload.scheduler.host import Host
from offload.scheduler.lane import Done, Fetch, Flow, Job
from offload.scheduler.member import DeviceStatus, Member, sentence, settle
from offload.scheduler.policy import AS_NAMED, FASTEST, Offer, Policy, Rule
from offload.scheduler.registry import DeviceRegistry, Found
from offload.suites import Suite

_MOST_JOBS = 64
"""Batches that all streams together may hold ahead of their callers."""
_CPU_ONLY_BATCHES = 32
"""Where no accelerator pays, weighing them for every batch would itself cost a twentieth."""
_WAKE_AFTER_BYTES = 64 << 20
"""Waking a GPU takes seconds and memory, so first this much work must come that it could take."""


class Scheduler:
    """Shares this machine's devices among any number of streams and threads."""

    def __init__(
        self,
        _devices: Found | None = None,
        _timing: Timing | None = None,
        /,
        *,
        policy: Policy = "fastest",
        verify: Verify = "twin",
        spill_delay: float = 0.1,
        fpga: str | Iterable[str] = (),
        fpga_baud: int = DEFAULT_BAUD,
    ) -> None:
        if policy not in get_args(Policy):
            raise ValueError('policy is "fastest" or "spare-cpu".')
        self.verify = verify_named(verify)
        if fpga_baud <= 0:
            raise ValueError("fpga_baud is a positive number.")

        def make_accelerator(device: Device, host: Host) -> Accelerator:
            return Accelerator(device, host, _timing or Timing(), self._reroute, verify)

        self._rule = (
            Rule(spare_cpu=True, patience=spill_delay) if policy == "spare-cpu" else FASTEST
        )
        self._jobs: weakref.WeakSet[Job] = weakref.WeakSet()
        self._missed_bytes = 0
        found = host_devices() if _devices is None else _devices
        boards = boards_at([fpga] if isinstance(fpga, str) else fpga, fpga_baud)
        self._registry = DeviceRegistry([*found, *boards], make_accelerator)
        if _devices is None:
            self._registry.search(find_gpus)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._registry.close()

    def dismiss_slow_devices(self) -> None:
        """Hand the slow devices' work to the CPU, so that the process can end soon."""
        for accelerator in self._registry.accelerators:
            if accelerator.device.slow:
                accelerator.dismiss()

    def devices(self) -> list[DeviceStatus]:
        return self._registry.statuses()

    def wake(self) -> None:
        for accelerator in self._registry.accelerators:
            accelerator.wake()

    def wait_until_tested(self, kind: Kind | None = None) -> None:
        """Wake the accelerators, and wait until each has passed or failed its first self-test."""
        self._registry.wait_until_tested(kind)

    def why_slow(self) -> str | None:
        """A sentence for the operator, if the reference device has to stand in for the CPU's."""
        return self._registry.why_slow()

    def require(self, suite: Suite, kind: Kind | None) -> None:
        """Raise `DeviceUnavailableError` unless a device of that kind is ready for the suite.

        It doesn't wait. A device on standby is woken, and the stream will wait for its self-test.
        """
        if kind in (None, "cpu") or self._woken(suite, kind):
            return
        if len(self._candidates((suite.name, "seal"), kind)) == 1:
            reasons = [
                f" {each.name} is {each.state}: {sentence(each.detail)}"
                for each in self.devices()
                if each.kind == kind and each.state not in ("ready", "standby")
            ]
            raise DeviceUnavailableError(f"No {kind} is ready for {suite.name}.{''.join(reasons)}")

    def depth(self, batch: Batch, flow: Flow, held: int) -> int:
        """How many batches a stream that holds `held` should keep in the works."""
        if flow.cpu_only:
            flow.cpu_only -= 1
            return 1
        work, members = work_of(batch), self._candidates_for(batch, flow)
        if len(members) == 1:
            wanted = members[0].device.depth
        else:
            offers = [Offer(m.costs[work], m.device.concurrency, m.device.depth) for m in members]
            wanted = self._rule_for(flow).depth(offers)
        if wanted == 1 and flow.kind is None:
            flow.cpu_only = _CPU_ONLY_BATCHES
        slow = flow.kind is not None and any(member.device.slow for member in members)
        if wanted == 1 or (batch.length < FULL_BATCH // 4 and not held and not slow):
            return 1
        # Take at most half of what other streams leave, so that new ones get some too.
        return max(1, min(wanted, (_MOST_JOBS - len(self._jobs) + held) // 2))

    def maker_of_keystream(self, like: Batch, flow: Flow, size: int) -> Accelerator | None:
        """The accelerator, if any, that should make keystream for `size` more bytes of a stream."""
        name, work = like.suite.name, work_of(like)
        able = [each for each in self._registry.accelerators if name in each.twinned]
        if not able or flow.kind == "cpu":
            return None
        if flow.kind is None and any(each.state == "standby" for each in able):
            self._missed_bytes += size
            if self._missed_bytes >= _WAKE_AFTER_BYTES:
                for each in able:
                    each.wake()
        ready = self._candidates_for(like, flow)
        able = [each for each in able if each in ready]
        offers = [_offer(each, work, flow, size) for each in (self._registry.host, *able)]
        chosen = self._rule_for(flow).choose(offers, size)
        return able[chosen - 1] if chosen else None

    def patience(self, batch: Batch, flow: Flow) -> float | None:
        """How long a batch may wait for keystream, before the CPU does it. None is no limit."""
        if flow.kind is not None:
            return None
        return self._rule.patience + _seconds(self._registry.host, batch)

    def run(self, batch: Batch, flow: Flow) -> Done:
        """Wait for a batch. If it falls to a CPU with a free place, this thread does the work."""
        member, host = self._choose(batch, flow), self._registry.host
        call = host.lane.enter(_seconds(host, batch)) if member is host else None
        if call is None:
            return self._queue(member, Job(batch, flow)).future.result()
        try:
            return host.do(batch)
        finally:
            host.lane.leave(call)

    def submit(self, batch: Batch, flow: Flow) -> Job:
        """Queue a batch, blocking while the queue is full. It is held while its job lives."""
        job = Job(batch, flow)
        self._jobs.add(job)
        return self._queue(self._choose(batch, flow), job)

    def _queue(self, member: Member, job: Job, *, admitted: bool = False) -> Job:
        job.seconds = _seconds(member, job.batch)
        if job.flow.lent and member is not self._registry.host:
            job.batch = replace(job.batch, pieces=[b"".join(job.batch.pieces)])
        member.lane.put(job, admitted=admitted)
        if member.state != "ready":  # The device failed just now, and may have no thread left.
            for stranded in member.lane.evict():
                self._reroute(stranded)
        return job

    def _reroute(self, job: Job) -> None:
        if isinstance(job, Fetch):
            job.end(None)
            return
        try:
            self._queue(self._choose(job.batch, job.flow), job, admitted=True)
        except DeviceUnavailableError as closed:
            settle(job, closed)

    def _choose(self, batch: Batch, flow: Flow) -> Member:
        if flow.cpu_only:
            return self._registry.host
        work, members = work_of(batch), self._candidates_for(batch, flow)
        if len(members) == 1:
            return members[0]
        offers = [_offer(member, work, flow, batch.length) for member in members]
        return members[self._rule_for(flow).choose(offers, batch.length)]

    def _woken(self, suite: Suite, kind: Kind | None) -> list[Accelerator]:
        """Wake what is on standby for a stream that names it. Give those whose test goes on."""
        waking = [
            each
            for each in self._registry.accelerators
            if each.device.on_demand and not each.tested.is_set()
            if each.device.kind == kind and suite.name in each.device.suites
        ]
        for each in waking:
            each.wake()
        return waking

    def _candidates_for(self, batch: Batch, flow: Flow) -> list[Member]:
        if flow.kind is not None:
            for each in self._woken(batch.suite, flow.kind):
                each.tested.wait()
        return self._candidates(work_of(batch), flow.kind)

    def _candidates(self, work: Work, kind: Kind | None) -> list[Member]:
        """The CPU, which is the fallback in every case, and then the accelerators that would do."""
        members: list[Member] = [self._registry.host]
        for each in self._registry.accelerators:
            if each.state == "ready" and work in each.costs and kind in (None, each.device.kind):
                members.append(each)
        return members

    def _rule_for(self, flow: Flow) -> Rule:
        return self._rule if flow.kind is None else AS_NAMED


def _offer(member: Member, work: Work, flow: Flow, size: int) -> Offer:
    device = member.device
    return Offer(member.costs[work], device.concurrency, device.depth, member.lane.wait(flow, size))


def _seconds(member: Member, batch: Batch) -> float:
    return member.costs[work_of(batch)].seconds(batch.length)


class _Shared:
    """The scheduler of callers that bring none."""

    def __init__(self) -> None:
        self.forget()
        os.register_at_fork(after_in_child=self.forget)  # Threads don't survive a fork.

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._scheduler: Scheduler | None = None

    def __call__(self) -> Scheduler:
        with self._lock:
            self._scheduler = self._scheduler or Scheduler()
            return self._scheduler


shared_scheduler = _Shared()


def scheduler_for(given: Scheduler | None, kind: Kind | None) -> Scheduler:
    """A program that names an accelerator would rather wait for its self-test than be refused."""
    scheduler = given or shared_scheduler()
    if kind not in (None, "cpu"):
        scheduler.wait_until_tested(kind)
    return scheduler
