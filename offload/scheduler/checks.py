"""Recomputes an accelerator's work on the CPU, since a fault can hide under a valid tag."""

from collections.abc import Callable
from typing import Literal

from offload.devices.contract import Batch, Output
from offload.errors import DamagedFrameError, WrongResultError

Verify = Literal["twin", "all"]
"""With `twin`, work is not recomputed if its device makes the keystream twice."""


def verify_named(name: object) -> Verify:
    name = name.strip().lower() if isinstance(name, str) else name
    if name not in ("twin", "all"):
        raise ValueError(
            f"{name!r} is not a way to verify. Every frame from an accelerator is checked, since "
            "a sample lets wrong bytes through. Leave the setting out, or give 'twin' or 'all'."
        )
    return "twin" if name == "twin" else "all"


def check(batch: Batch, output: Output, on_cpu: Callable[[Batch], Output]) -> None:
    try:
        expected = on_cpu(batch)
    except DamagedFrameError:
        raise WrongResultError(f"it opened a damaged {batch.suite.name} frame") from None
    # Compare bytes, since memoryviews are compared an element at a time.
    if bytes(output.data) != bytes(expected.data) or output.crc != expected.crc:
        raise WrongResultError(f"its {batch.suite.name} output differed from the CPU's")
