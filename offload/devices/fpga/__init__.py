"""FPGA boards on serial lines, as devices. docs/reference/fpga-protocol.md has the protocol."""

from collections.abc import Iterable

from offload.devices.contract import Device

__all__ = ["boards_at"]


def boards_at(addresses: Iterable[str], baud: int) -> list[Device]:
    """A device for each port or pyserial URL. None is opened before its `connect`."""
    if not (distinct := list(dict.fromkeys(addresses))):
        return []
    from offload.devices.fpga.device import FpgaDevice
    from offload.devices.fpga.sharing import board_at

    return [FpgaDevice(f"fpga{n}", board_at(address, baud)) for n, address in enumerate(distinct)]
