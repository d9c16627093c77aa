"""Recomputes all an accelerator's work on the CPU, since a fault can hide under a valid tag."""

from collections.abc import Callable
from typing import Literal

from offload.devices.contract import Batch, Output
from offload.errors import DamagedFrameError, DeviceError

Verify = Literal["all"]


class WrongResultError(DeviceError):
    """The device gave wrong bytes, opened a damaged frame or refused a good one."""


def verify_named(name: object) -> Verify:
    if name != "all":
        raise ValueError(
            f"{name!r} is not a way to verify. Every frame from an accelerator is checked, since "
            "a sample lets wrong bytes through. Leave the setting out, or give 'all'."
        )
    return "all"


def check(batch: Batch, output: Output, on_cpu: Callable[[Batch], Output]) -> None:
    try:
        expected = on_cpu(batch)
    except DamagedFrameError:
        raise WrongResultError(f"it opened a damaged {batch.suite.name} frame") from None
    # Compare bytes, since memoryviews are compared an element at a time.
    if bytes(output.data) != bytes(expected.data) or output.crc != expected.crc:
        raise WrongResultError(f"its {batch.suite.name} output differed from the CPU's")
