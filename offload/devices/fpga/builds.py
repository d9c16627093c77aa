"""The named builds: which suites a bitstream, or a virtual board, holds."""

from collections.abc import Iterable

from offload.suites import SUITES

DEFAULT_BAUD = 3_000_000
"""The most that the ULX3S's USB chip does."""

VIRTUAL_CLOCK_HZ = 2 * DEFAULT_BAUD
"""The virtual board's clock, in simulated time. It spends only two clocks on a bit."""

BUILDS: dict[str, tuple[str, ...]] = {
    "default": ("aes-256-gcm", "3des", "seal"),
    "aead": ("aes-256-gcm", "aes-128-gcm", "aes-128-ccm", "chacha20-poly1305"),
    "cbc": ("aes-256-gcm", "aes-128-cbc", "aes-256-cbc"),
    "all": tuple(SUITES),
}


def suite_mask(names: Iterable[str]) -> int:
    """The top module's `SUITES`: bit n - 1 stands for suite number n."""
    return sum(1 << SUITES[name].number - 1 for name in names)


def suites_in(mask: int) -> tuple[str, ...]:
    return tuple(name for name in SUITES if mask & suite_mask([name]))
