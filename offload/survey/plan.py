"""Which curves are traced on which devices, and how the time is shared among them."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

from offload.devices.contract import Absent, Device
from offload.errors import DeviceError
from offload.measuring import scheduler_of
from offload.scheduler.core import Scheduler
from offload.scheduler.member import DeviceStatus
from offload.suites import SUITES, Suite
from offload.survey import trials
from offload.survey.curves import Curve, trace
from offload.survey.trials import OnDevice, Trial

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
SIZES = tuple(256 * 4**n for n in range(11))
THESIS_SIZES = (4_000_000, 8_000_000, 109_800_000, 697_000_000)
SESSIONS = (4 * KIB, 128 * MIB, GIB)

_DES_SIZES = (256, KIB, 4 * KIB, 16 * KIB, 64 * KIB, 256 * KIB, MIB, *THESIS_SIZES)
_SEAL_SIZES = tuple(4 * KIB * 4**n for n in range(10))
_SELF_TEST_SECONDS = 100
_PLANNED_SECONDS = 210
"""Leaves room within five minutes for a board that hangs until its time-out."""
_LAST_START_SECONDS = 230


class Series(NamedTuple):
    study: Literal["sizes", "des", "seal"]
    device: str
    what: str | int
    """The suite, the cipher, or the bytes for each key."""
    lanes: int = 0
    threads: int = 0


@dataclass
class Survey:
    devices: dict[str, Device] = field(default_factory=dict)
    statuses: dict[str, DeviceStatus] = field(default_factory=dict)
    """Each device's status, with the costs that the scheduler fitted at its start."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why a device was not measured, or not to the end."""
    curves: dict[Series, Curve] = field(default_factory=dict)
    seconds: float = 0
    load: float = 0
    """The machine's load average over the minute before."""


class _Task(NamedTuple):
    series: Series
    trial: Trial
    sizes: Sequence[int]


def take(
    found: Sequence[Device | Absent],
    suites: Sequence[Suite],
    most_for_each: float,
    begin: Callable[[int], None],
    advance: Callable[[], None],
) -> Survey:
    """Trace the curves. `begin` gets their number, and `advance` is called after each."""
    survey, began = Survey(load=os.getloadavg()[0]), time.monotonic()
    survey.left_out = {each.name: each.reason for each in found if isinstance(each, Absent)}
    with ExitStack() as stack:
        present = [each for each in found if isinstance(each, Device)]
        schedulers = {each: stack.enter_context(scheduler_of(each)) for each in present}
        tasks: list[_Task] = []
        for device, scheduler in schedulers.items():
            status = _after_test(device, scheduler, began + _SELF_TEST_SECONDS)
            if status.state == "ready":
                survey.devices[device.name], survey.statuses[device.name] = device, status
                tasks += _tasks(device, OnDevice(device, scheduler), suites)
            else:
                survey.left_out[device.name] = f"it is {status.state}: {status.detail}"
                scheduler.close()  # A test that went on would take cores from those being timed.
        if SUITES["3des"] in suites and (openssl := trials.openssl_3des()):
            tasks.append(_Task(Series("des", "OpenSSL", "3-DES"), openssl, _DES_SIZES))
        begin(len(tasks))
        for done, task in enumerate(tasks):
            spent = time.monotonic() - began
            if spent > _LAST_START_SECONDS:
                survey.left_out.setdefault(task.series.device, "the time ran out")
            allowance = min((_PLANNED_SECONDS - spent) / (len(tasks) - done), most_for_each)
            _trace(task, allowance, survey)
            advance()
    survey.seconds = time.monotonic() - began
    return survey


def _trace(task: _Task, allowance: float, survey: Survey) -> None:
    if task.series.device not in survey.left_out:
        try:
            survey.curves[task.series] = trace(task.trial, task.sizes, allowance)
        except DeviceError as error:
            survey.left_out[task.series.device] = str(error)


def _after_test(device: Device, scheduler: Scheduler, deadline: float) -> DeviceStatus:
    scheduler.wake()
    while True:
        status = next(each for each in scheduler.devices() if each.name == device.name)
        if status.state != "testing" or time.monotonic() > deadline:
            return status
        time.sleep(0.05)


def _tasks(device: Device, on: OnDevice, suites: Sequence[Suite]) -> Iterator[_Task]:
    name = device.name
    for suite in suites:
        if suite.name not in device.suites:
            continue
        yield _Task(Series("sizes", name, suite.name), partial(on.seal, suite), SIZES)
        if suite.name == "3des":
            for cipher, key_size in (("DES", 8), ("3-DES", 24)):
                trial = partial(on.encrypt, suite, key_size, None)
                yield _Task(Series("des", name, cipher), trial, _DES_SIZES)
        elif suite.name == "seal":
            yield from _seal_tasks(device, on, suite)


def _seal_tasks(device: Device, on: OnDevice, suite: Suite) -> Iterator[_Task]:
    most = device.concurrency
    counts = sorted({1, most, *(n for n in (2, 4, 8, 16) if n < most)})
    for session in SESSIONS:
        if device.name != "cpu":
            trial = partial(on.encrypt, suite, suite.key_size, session)
            yield _Task(Series("seal", device.name, session), trial, _SEAL_SIZES)
            continue
        for lanes in trials.seal_lanes():
            for threads in counts:
                trial = partial(trials.seal_keystream, lanes, threads, session)
                # Threads share nothing below a few MiB, which would bend the line.
                sizes = [size for size in _SEAL_SIZES if size >= 4 * MIB]
                yield _Task(Series("seal", "cpu", session, lanes, threads), trial, sizes)
